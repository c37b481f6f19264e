//! The gate's findings and checks, in words.

use std::time::Duration;

use counterfoil_model::duration::rough;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{CheckResult, Finding, Isolation, Run};

const PATHS: usize = 10;

/// Each finding with its evidence, and then the next steps.
pub fn list(findings: &[Finding]) -> String {
    let mut text = String::new();
    let mut hints: Vec<&str> = Vec::new();
    for finding in findings {
        text += &format!("  {}: {}\n", finding.code, one_line(&finding.message, 600));
        if !finding.paths.iter().all(|path| finding.message.contains(path)) {
            text.extend(
                finding.paths.iter().take(PATHS).map(|path| format!("    {}\n", one_line(path, 200))),
            );
            if finding.paths.len() > PATHS {
                text += "    … (--json lists more)\n";
            }
        }
        text.extend(super::quoted(&finding.output).lines().map(|line| format!("    {line}\n")));
        if !finding.hint.is_empty() && !hints.contains(&&*finding.hint) {
            hints.push(&finding.hint);
        }
    }
    text.extend(hints.iter().map(|hint| format!("hint: {}\n", one_line(hint, 600))));
    text
}

pub fn run(run: &Run) -> String {
    let mut words = run.result.to_string();
    match run.exit {
        _ if run.timed_out => words += ", timed out",
        Some(exit) if exit != 0 => words += &format!(", exit {exit}"),
        _ => {}
    }
    if run.duration_ms >= 1000 {
        words += &format!(", {}", rough(Duration::from_millis(run.duration_ms)));
    }
    words
}

/// How a check went on the work, and without it.
pub fn outcome(result: &CheckResult) -> String {
    let on_commit = result.commit.as_ref().map_or("not run".into(), run);
    result.base.as_ref().map_or(on_commit.clone(), |base| format!("{on_commit}; {} on the base", base.result))
}

pub fn checks(results: &[CheckResult]) -> String {
    results
        .iter()
        .map(|result| format!("  {} ({})\n", one_line(&result.check.to_string(), 120), outcome(result)))
        .collect()
}

pub fn isolation(isolation: Isolation) -> String {
    match isolation {
        Isolation::None => "no sandbox works on the gate's machine, so the checks ran unconfined".into(),
        Isolation::NotNeeded => "no command ran".into(),
        sandbox => format!("checks ran under {sandbox}"),
    }
}
