//! A change that moves its tests can leave the base's command with nothing to run. That is not the change's
//! fault, but it may not choose another command either, so the user has to.

use counterfoil_git::Git;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::spec::Check;
use counterfoil_model::text::shell_word;
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_syntax::test_files::is_test_file;

use crate::plan::Plan;

/// Fails if every finding is a command that looks for tests where they were. A test that was deleted
/// rather than moved has a finding of its own.
pub(super) fn require_matching_command(git: &Git, evaluation: &Evaluation, plan: &Plan) -> Result<()> {
    if evaluation.findings.is_empty() {
        return Ok(());
    }
    let changes = git.changes(evaluation.base.as_deref(), &evaluation.commit)?;
    let removed = changes.iter().filter(|it| it.new.is_none() && is_test_file(&it.path));
    let removed: Vec<&str> = removed.map(|it| it.path.as_str()).collect();
    let Some(mut moved) = removed.first().copied() else { return Ok(()) };

    let mut stale = Vec::new();
    for finding in &evaluation.findings {
        let Some(command) = command_of(finding, plan) else { return Ok(()) };
        let named = removed_path(git, &evaluation.commit, command, &removed)?;
        let is_stale = match finding.code {
            FindingCode::CheckBroken => named.is_some() || !plan.unused.is_empty(),
            FindingCode::CheckFailed => named.is_some() && evaluation.tests.is_empty(),
            _ => false,
        };
        if !is_stale {
            return Ok(());
        }
        moved = named.unwrap_or(moved);
        stale.push(command);
    }

    let message = format!("the change moves {moved}, and `{}` does not find the tests any more", stale[0]);
    let new = plan.unused.iter().filter(|command| !plan.commands.contains(command));
    let mut flags: Vec<String> = new.map(|command| shell_word(command)).collect();
    if flags.is_empty() {
        flags.push("CMD".into());
    }
    flags.extend(plan.commands.iter().filter(|it| !stale.contains(it)).map(|command| shell_word(command)));
    let hint = format!(
        "a change cannot choose its own test command, so name the new one: foil prove --test {}",
        flags.join(" --test ")
    );
    Err(Error::new(ErrorCode::TestsMoved, message).hint(hint))
}

fn command_of<'p>(finding: &Finding, plan: &'p Plan) -> Option<&'p String> {
    let shown = |command: &String| Check::Test { command: command.clone() }.to_string();
    plan.commands.iter().find(|command| finding.check == Some(shown(command)))
}

/// A word of the command that is one of the removed files, or a folder that went with them.
fn removed_path<'c>(git: &Git, commit: &str, command: &'c str, removed: &[&str]) -> Result<Option<&'c str>> {
    for word in command.split(|c: char| c.is_whitespace() || "'\"=:;()".contains(c)) {
        let word = word.trim_start_matches("./").trim_end_matches('/');
        let is_within = |path: &&str| std::path::Path::new(path).starts_with(word);
        if !word.is_empty() && removed.iter().any(is_within) && git.object(commit, word)?.is_none() {
            return Ok(Some(word));
        }
    }
    Ok(None)
}
