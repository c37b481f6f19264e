//! Finds orders whose Files overlap while neither waits for the other, so that their work may conflict.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_ledger::Ledger;
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::scope::overlap;
use counterfoil_model::spec::Spec;

/// The limit on pairs compared and Afters followed. This only produces warnings, and must not slow down filing.
const MAX_STEPS: usize = 200_000;

/// Compares orders about to be filed with the unfinished ones, and with each other.
pub(super) fn overlaps(ledger: &Ledger, new: &[(&Id, &Spec)], limit: usize) -> Result<Vec<String>> {
    let specs: BTreeMap<&Id, &Spec> = new.iter().copied().collect();
    let mut earlier = ledger.index().open_scopes()?;
    let (mut steps, mut warnings) = (0, Vec::new());
    for (id, spec) in new {
        for (other, files) in &earlier {
            steps += 1;
            if steps > MAX_STEPS || warnings.len() >= limit {
                return Ok(warnings);
            }
            let Some((mine, theirs)) = overlap(&spec.files, files) else { continue };
            if !waits_for(ledger, id, other, &specs, &mut steps)?
                && !waits_for(ledger, other, id, &specs, &mut steps)?
            {
                let shared = if mine == theirs { mine } else { format!("{mine} and {theirs}") };
                warnings.push(format!("the Files of {id} overlap those of {other}: {shared}"));
            }
        }
        earlier.push(((*id).clone(), spec.files.clone()));
    }
    Ok(warnings)
}

/// Whether a chain of Afters leads from one order to the other.
fn waits_for(
    ledger: &Ledger,
    from: &Id,
    to: &Id,
    new: &BTreeMap<&Id, &Spec>,
    steps: &mut usize,
) -> Result<bool> {
    let (mut pending, mut seen) = (vec![from.clone()], BTreeSet::new());
    while let Some(id) = pending.pop() {
        *steps += 1;
        let after: Vec<Id> = match new.get(&id) {
            Some(spec) => spec.after.iter().filter_map(|after| after.clone().try_into().ok()).collect(),
            None => ledger.order(&id)?.waiting_for,
        };
        if after.contains(to) {
            return Ok(true);
        }
        pending.extend(after.into_iter().filter(|next| seen.insert(next.clone())));
    }
    Ok(false)
}
