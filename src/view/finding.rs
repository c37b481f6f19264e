//! The gate's findings and checks, as text.

pub use counterfoil_model::describe::{check_run as run, isolation};
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{CheckResult, Evaluation, Finding, TestSummary};
use schemars::JsonSchema;
use serde::Serialize;

const PATHS: usize = 10;
const NOTES: usize = 20;

/// Each finding with its evidence, and then the next steps.
pub fn list(findings: &[Finding]) -> String {
    let mut text: String = findings.iter().map(|finding| entry("", finding)).collect();
    let mut hints: Vec<&str> = Vec::new();
    for finding in findings {
        if !finding.hint.is_empty() && !hints.contains(&&*finding.hint) {
            hints.push(&finding.hint);
        }
    }
    text.extend(hints.iter().map(|hint| format!("hint: {}\n", one_line(hint, 600))));
    text
}

/// What was proved, by test name, and the notes.
pub fn proved(evaluation: &Evaluation) -> String {
    let mut text = String::new();
    if !evaluation.tests.is_empty() {
        text += &super::field("tests", evaluation.tests.sentence());
    }
    for note in evaluation.notes.iter().take(NOTES) {
        text += &entry("note: ", note);
        text.extend((!note.hint.is_empty()).then(|| format!("    {}\n", one_line(&note.hint, 600))));
    }
    if evaluation.notes.len() > NOTES {
        text += &format!("  … {} more notes (--json lists all)\n", evaluation.notes.len() - NOTES);
    }
    text
}

#[derive(Default, Serialize, JsonSchema)]
pub struct TestEvidence {
    tests: TestSummary,
    /// What a reader should know. Notes never change the verdict
    notes: Vec<Finding>,
}

impl From<&Evaluation> for TestEvidence {
    fn from(evaluation: &Evaluation) -> Self {
        Self { tests: evaluation.tests.clone(), notes: evaluation.notes.clone() }
    }
}

/// One finding or note, with its evidence.
pub fn entry(label: &str, finding: &Finding) -> String {
    let mut text = format!("  {label}{}: {}\n", finding.code, one_line(&finding.message, 600));
    let location = finding.location();
    if let Some(place) = location.as_ref().filter(|place| !finding.message.contains(*place)) {
        text += &format!("    {}\n", one_line(place, 200));
    }
    let paths = &finding.paths[location.iter().len()..];
    if !paths.iter().all(|path| finding.message.contains(path)) {
        text.extend(paths.iter().take(PATHS).map(|path| format!("    {}\n", one_line(path, 200))));
        if paths.len() > PATHS {
            text += "    … (--json lists more)\n";
        }
    }
    text.extend(super::quoted(&finding.output).lines().map(|line| format!("    {line}\n")));
    text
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
