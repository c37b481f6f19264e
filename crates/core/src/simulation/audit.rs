//! The invariants that must hold once the faults have stopped. They are checked on the commits, not on an
//! index.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::{Id, IdKind};

use super::commands::{Outcome, Record, on};
use super::world::{Flaw, with};
use crate::{integrity, sync};

pub(super) fn settle_and_check() -> Result<(), String> {
    let (machines, is_shared, records, flaw) = with(|world| {
        world.faults_disabled = true;
        world.machines.iter_mut().for_each(|machine| machine.is_partitioned = false);
        (world.machines.len(), world.is_shared(), world.records.clone(), world.flaw)
    });
    let mut violations = Vec::new();
    for machine in (0..machines).chain(0..machines).filter(|_| is_shared) {
        violations.extend(
            on(machine, sync::now).err().map(|error| format!("machine {machine} cannot sync: {error}")),
        );
    }
    let mut histories = Vec::new();
    for machine in 0..machines {
        let found = on(machine, |session| {
            if flaw == Some(Flaw::IndexIsEdited) {
                session.index().write(|| {
                    session.index().run("UPDATE items SET state = 'landed' WHERE kind = 'order'", [])
                })?;
            }
            histories.push(history(session)?);
            machine_violations(session)
        });
        let found = found.unwrap_or_else(|error| vec![error.message]);
        violations.extend(found.iter().map(|violation| format!("machine {machine}: {violation}")));
    }
    if histories.iter().any(|history| *history != histories[0]) {
        violations.push("the machines have not converged".into());
    }
    for history in histories.iter().take(if violations.is_empty() { 1 } else { machines }) {
        violations.extend(ownership_violations(history));
        violations.extend(records.iter().flat_map(|record| command_violations(record, history)));
        with(|world| world.log(&format!("the last of {} events is {:?}", history.len(), history.last())));
    }
    if violations.is_empty() { Ok(()) } else { Err(violations.join("\n")) }
}

fn history(ledger: &Ledger) -> Result<Vec<Event>> {
    let replayed = ledger.store.replay_afresh(&ledger.index().head()?, &|_, _| ())?;
    let mut entries = replayed.log(None, usize::MAX)?.items;
    entries.sort_by_key(|entry| entry.position);
    let events = entries.iter().map(|entry| Ok(ledger.store.signed_event(&entry.commit)?.event));
    let events = events.collect::<Result<Vec<Event>>>()?;
    events.iter().flat_map(|event| &event.files).try_for_each(|file| ledger.file(&file.path).map(drop))?;
    Ok(events)
}

fn machine_violations(ledger: &Ledger) -> Result<Vec<String>> {
    let head = ledger.index().head()?;
    let replayed = ledger.store.replay_afresh(&head, &|_, _| ())?;
    let violations = [
        (replayed.digest()? != ledger.index().digest()?, "the index differs from a replay"),
        (head.tip != ledger.store.repository.tip(), "the index is not at the ref"),
        (
            ledger.is_shared() && head.tip != with(|world| world.server.tip.clone()),
            "it is not at the remote's tip",
        ),
        (!sharing::queued(ledger).is_empty(), "events are still queued"),
    ];
    let problems = integrity::problems(ledger)?.into_iter().map(|problem| problem.message);
    Ok(violations
        .into_iter()
        .filter(|(is_violated, _)| *is_violated)
        .map(|(_, violation)| violation.into())
        .chain(problems)
        .collect())
}

/// Checks, independently of the production rules, that only unowned orders are claimed.
fn ownership_violations(history: &[Event]) -> Vec<String> {
    let (mut owners, mut ids, mut violations) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for event in history {
        let displaced = match &event.action {
            Action::Claim { order, .. } => owners.insert(order, &event.actor).map(|owner| (order, owner)),
            Action::Release { order } => owners.remove(order).and(None),
            _ => None,
        };
        violations
            .extend(displaced.map(|(order, owner)| format!("{} claimed {order} from {owner}", event.actor)));
        violations.extend((!ids.insert(&event.id)).then(|| format!("{} is in the ledger twice", event.id)));
    }
    violations
}

fn command_violations(record: &Record, history: &[Event]) -> Vec<String> {
    let is_recorded = |id: &Id| history.iter().any(|event| event.id == *id);
    let is_returned = |id: &Id| is_recorded(&Id::derived(IdKind::Event, &["returned", id.as_str()]));
    let made = history.iter().filter(|event| record.events.contains(&event.id)).count();
    if record.events.iter().any(is_returned) {
        with(|world| world.count("returned to its author"));
    }
    let broken_promise = |outcome: &Outcome| match outcome {
        Outcome::Recorded(id) if !is_recorded(id) => {
            Some(format!("{id} was acknowledged, and is not in the ledger"))
        }
        Outcome::Queued(id) if !is_recorded(id) && !is_returned(id) => {
            Some(format!("{id} was queued, and is neither in the ledger nor returned"))
        }
        Outcome::Queued(id) if is_recorded(id) && is_returned(id) => {
            Some(format!("{id} was recorded and returned too"))
        }
        Outcome::Broken(error) => Some(error.clone()),
        _ => None,
    };
    let was_refused = record.outcomes.iter().all(|outcome| matches!(outcome, Outcome::Refused));
    let too_many = (made > usize::from(!was_refused)).then(|| format!("{made} events came of {record:?}"));
    record.outcomes.iter().filter_map(broken_promise).chain(too_many).collect()
}

#[test]
fn a_second_owner_and_a_duplicate_event_are_violations() {
    let order = Id::derived(IdKind::Order, &["a"]);
    let by = |actor: &str, action| EventDraft::new().unwrap().into_event(&actor.into(), action).0;
    let start = counterfoil_model::event::ClaimStart { base: None, pins: None };
    let [first, second] =
        ["rex", "sam"].map(|actor| by(actor, Action::Claim { order: order.clone(), start: start.clone() }));
    let release = by("rex", Action::Release { order: order.clone() });
    assert!(ownership_violations(&[first.clone(), release.clone(), second.clone()]).is_empty());
    assert_eq!(
        ownership_violations(&[first.clone(), second.clone()]),
        [format!("sam claimed {order} from rex")]
    );
    assert_eq!(
        ownership_violations(&[release.clone(), release.clone()]),
        [format!("{} is in the ledger twice", release.id)]
    );
    let record =
        Record { events: vec![first.id.clone(), second.id.clone()], outcomes: vec![Outcome::Unknown] };
    assert_eq!(command_violations(&record, &[first, second]).len(), 1);
}
