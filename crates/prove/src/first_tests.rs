//! A project's first tests come with the files that run them. Without those files any test would be red on the
//! base, and with them in the change it would have altered its own judge. So they count as part of the base.

use counterfoil_gate::{Gate, Work};
use counterfoil_model::error::Result;
use counterfoil_model::spec::{Check, Criterion, Spec};

use crate::cannot_tell;
use crate::change::Change;
use crate::plan::Plan;
use crate::scratch::Scratch;

/// The base with those files. None if there are none, or the change is nothing else.
pub(super) fn prepared_base(
    gate: &Gate,
    scratch: &Scratch,
    change: &Change,
    plan: &Plan,
) -> Result<Option<String>> {
    if plan.new_projects.is_empty() {
        return Ok(None);
    }
    let judges = |commands: Vec<&String>| {
        let test = |command: &&String| Criterion {
            text: String::new(),
            check: Some(Check::Test { command: (*command).clone() }),
        };
        let spec = Spec {
            files: vec!["**".into()],
            acceptance: commands.iter().map(test).collect(),
            ..Spec::default()
        };
        let work = Work::new(&spec, change.base.as_deref(), &change.commit);
        if commands.is_empty() { Ok(Vec::new()) } else { gate.tampered(&work).map_err(cannot_tell) }
    };
    let is_new = |command: &&String| plan.new_projects.iter().any(|project| project.tests.contains(command));
    let (new, old) = plan.commands.iter().partition(is_new);
    let (mut wanted, forbidden) = (judges(new)?, judges(old)?);
    wanted.extend(plan.new_projects.iter().filter_map(|project| project.manifest.clone()));

    let changes = gate.repo.changes(change.base.as_deref(), &change.commit)?;
    let laid: Vec<_> =
        changes.iter().filter(|one| wanted.contains(&one.path) && !forbidden.contains(&one.path)).collect();
    (!laid.is_empty() && laid.len() < changes.len())
        .then(|| scratch.commit(change.base.as_deref(), &laid))
        .transpose()
}
