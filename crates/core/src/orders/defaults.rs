//! The defaults of an order that is started in one command.

use counterfoil_ledger::Session;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::text::one_line;

/// An order that its author will work on, with defaults for the checks, the files and the reviewer.
pub fn default_spec(
    session: &Session,
    objective: &str,
    mut checks: Vec<Check>,
    files: &[String],
    reviewer: Option<&str>,
) -> Result<Spec> {
    let (team, actor) = (session.team()?, session.actor()?.name);
    if checks.is_empty() {
        let command = all_of(&team.policy.required()).ok_or_else(|| {
            Error::new(ErrorCode::Usage, "there is no check: give --test, --run or --keep").hint(
                "for a fix or for new tests, --test CMD; for a refactor, --keep CMD. Or the operator sets a \
                     default: foil policy set required CMD",
            )
        })?;
        checks.push(Check::Test { command });
    }
    let is_refactor = checks.iter().all(|check| matches!(check, Check::Keep { .. }));
    let review = reviewer.map(String::from).or_else(|| is_refactor.then(|| team.operator().to_string()));
    if review.as_ref().is_some_and(|name| team.find(name).is_ok_and(|member| member.name == actor)) {
        let message = match reviewer {
            Some(_) => "--review: you cannot review your own work",
            None => "--keep cannot fail without the work, so someone else has to review it",
        };
        return Err(Error::new(ErrorCode::ReviewerIsWorker, message).hint("name a teammate: --review AGENT"));
    }
    Ok(Spec {
        title: one_line(objective, 100),
        objective: objective.into(),
        acceptance: checks
            .into_iter()
            .map(|check| Criterion { text: String::new(), check: Some(check) })
            .collect(),
        files: if files.is_empty() { vec!["**".into()] } else { files.into() },
        review,
        ..Spec::default()
    })
}

/// One command, since each `test:` has to be red without the work, and a linter among them would not be.
fn all_of(commands: &[String]) -> Option<String> {
    let grouped = |command: &String| format!("({command}{})", if command.contains('#') { "\n" } else { "" });
    match commands {
        [] => None,
        [one] => Some(one.clone()),
        several => Some(several.iter().map(grouped).collect::<Vec<_>>().join(" && ")),
    }
}
