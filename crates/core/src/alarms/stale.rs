//! Alarms for orders whose Inputs have changed on the target since they were pinned.

use std::collections::BTreeMap;

use counterfoil_ledger::Ledger;
use counterfoil_local::StateKind;
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint, HintCommand};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::orders::Inputs;
use crate::{orders, target};

/// The target's object at each pinned path, cached until the target moves.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Observed {
    target: String,
    /// Each path's object, and when it was first seen there.
    objects: BTreeMap<String, (String, Timestamp)>,
}

pub(super) fn stale_inputs(ledger: &Ledger) -> Result<Vec<Alarm>> {
    let paths = ledger.index().pinned_paths()?;
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let target = target::current(ledger)?;
    let mut observed: Observed = ledger.local.load(StateKind::Notes, "inputs");
    if observed.target != target.fingerprint()
        || paths.iter().any(|path| !observed.objects.contains_key(path))
    {
        let (inputs, mut objects) = (Inputs::on(ledger, &target), BTreeMap::new());
        for path in &paths {
            let object = inputs.current(path)?.unwrap_or_default();
            let known = observed.objects.remove(path).filter(|(known, _)| *known == object);
            objects.insert(path.clone(), known.unwrap_or((object, Timestamp::now())));
        }
        observed = Observed { target: target.fingerprint(), objects };
        ledger.local.save(StateKind::Notes, "inputs", &observed);
    }
    let mut changed: BTreeMap<Id, Vec<&String>> = BTreeMap::new();
    for path in &paths {
        for id in ledger.index().pinned_otherwise(path, &observed.objects[path].0)? {
            changed.entry(id).or_default().push(path);
        }
    }
    let mut alarms = Vec::new();
    for (id, mut paths) in changed {
        let order = ledger.order(&id)?;
        paths.retain(|path| {
            !(orders::may_change(&order, path) && orders::works_on_target(ledger, &order, &target))
        });
        let Some(since) = paths.iter().map(|path| observed.objects[*path].1).min() else { continue };
        let episode: String = paths.iter().map(|path| &*observed.objects[*path].0).collect();
        let names = one_line(&paths.iter().map(|path| path.as_str()).collect::<Vec<_>>().join(", "), 80);
        let worker = order.worker().or(order.to.as_ref());
        let alarm = Alarm::new(AlarmCode::StaleInput, id.as_str(), &episode, since).with_message(
            format!("{names} changed on {} under {id} ({})", target.name, one_line(&order.spec.title, 50)),
            Hint::from(worker.map_or("whoever claims it", MemberName::as_str))
                .and(" sees the change with: ")
                .and(HintCommand::Read(id.clone())),
        );
        alarms.push(Alarm { agent: worker.cloned(), ..alarm });
    }
    Ok(alarms)
}
