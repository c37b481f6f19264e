//! A project's first tests come with the files that run them. Without those files any test would be red on the
//! base, and as part of the change they would count as tampering. So they are treated as part of the base.

use counterfoil_gate::{Gate, Work, proof_spec};
use counterfoil_model::error::Result;
use counterfoil_model::id::CommitId;

use crate::change::Change;
use crate::plan::Plan;
use crate::prove_error;
use crate::scratch::Scratch;

/// The base with those files. None if there are none, or if the change has nothing else.
pub(super) fn prepared_base(
    gate: &Gate,
    scratch: &Scratch,
    change: &Change,
    plan: &Plan,
) -> Result<Option<CommitId>> {
    if plan.new_projects.is_empty() {
        return Ok(None);
    }
    let base = change.base.as_ref();
    let used_by = |commands: Vec<String>| match &commands[..] {
        [] => Ok(Vec::new()),
        _ => gate.tampered(&Work::new(&proof_spec(&commands), base, &change.commit)).map_err(prove_error),
    };
    let is_new = |command: &String| plan.new_projects.iter().any(|project| project.tests.contains(command));
    let (new, old) = plan.commands.iter().cloned().partition(is_new);
    let (mut wanted, forbidden) = (used_by(new)?, used_by(old)?);
    wanted.extend(plan.new_projects.iter().filter_map(|project| project.manifest.clone()));

    let changes = gate.repo.changes(change.base.as_deref(), &change.commit)?;
    let added: Vec<_> =
        changes.iter().filter(|it| wanted.contains(&it.path) && !forbidden.contains(&it.path)).collect();
    let is_part = !added.is_empty() && added.len() < changes.len();
    is_part.then(|| scratch.commit(change.base.as_deref(), &added)).transpose()
}
