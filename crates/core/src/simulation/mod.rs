//! A seeded simulation. The production code that appends, replays and syncs runs on real files, with a
//! simulated clock, network and power supply, and crashes at every step of a write.
//!
//! `FOIL_SEEDS=500` runs that many seeds, `FOIL_SEEDS=17..18` runs one of them, and a failure prints its trace.

mod audit;
mod commands;
mod network;
mod power;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use self::world::{Flaw, World};

const QUICK_BATCH: Range<u64> = 0..30;
const COMMANDS: usize = 14;

/// Returns the final world, and the invariants that it violates.
fn simulate(seed: u64, flaw: Option<Flaw>) -> (World, Result<(), String>) {
    World::new(seed, flaw).during(|| {
        commands::create_team().map_err(|error| format!("creating the team: {error:?}"))?;
        (0..COMMANDS).for_each(|_| commands::run_one());
        audit::settle_and_check()
    })
}

fn seeds() -> Range<u64> {
    let Ok(typed) = std::env::var("FOIL_SEEDS") else { return QUICK_BATCH };
    let (start, end) = typed.split_once("..").unwrap_or(("0", &typed));
    let number = |text: &str| text.parse().expect("FOIL_SEEDS is a count, or a range such as 17..18");
    number(start)..number(end)
}

#[test]
fn nothing_is_lost_doubled_or_owned_twice() {
    let (seeds, tally, failures) =
        (seeds(), Mutex::new(BTreeMap::<String, u64>::new()), Mutex::new(Vec::new()));
    let next = AtomicU64::new(seeds.start);
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < seeds.end)
        {
            let (world, result) = simulate(seed, None);
            if let Err(failure) = result {
                eprintln!("{}\nFOIL_SEEDS={seed}..{}: {failure}\n", world.trace.join("\n"), seed + 1);
                failures.lock().unwrap().push(seed);
            }
            for (what, count) in world.tally {
                *tally.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work)))
    });
    let tally = tally.into_inner().unwrap();
    tally.iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    assert_eq!(failures.into_inner().unwrap(), [0; 0], "these seeds failed");
    if seeds.end - seeds.start >= QUICK_BATCH.end {
        let crashes =
            tally.keys().filter_map(|what| Some(format!("died before: {}", what.strip_prefix("came to: ")?)));
        let faults = [
            "power cut",
            "clock jump",
            "partition",
            "push lost a race",
            "push arrived unheard",
            "push arrived late",
        ];
        let outcomes = ["recorded", "queued", "refused", "returned to its author"];
        let untried: Vec<String> = crashes
            .chain(faults.into_iter().chain(outcomes).map(Into::into))
            .filter(|what| !tally.contains_key(what))
            .collect();
        assert_eq!(untried, [""; 0], "the batch never got there");
    }
}

/// With these seeds a process crashes just before a sync, the next builds on what it left, and then the power
/// fails.
#[test]
fn what_a_dead_process_left_unsynced_is_synced_before_it_is_relied_on() {
    for seed in [622, 835, 4486] {
        assert_eq!(simulate(seed, None).1, Ok(()), "{seed}");
    }
}

#[test]
fn a_seed_reproduces_its_trace() {
    let trace = |seed| simulate(seed, None).0.trace;
    let first = trace(1);
    assert_eq!(first, trace(1));
    assert_ne!(first, trace(2));
}

#[test]
fn the_audit_detects_each_injected_flaw() {
    for (flaw, expected) in [
        (Flaw::RemoteTakesAnyPush, "was acknowledged, and is not in the ledger"),
        (Flaw::DiskIgnoresSyncs, "was acknowledged, and is not in the ledger"),
        (Flaw::OutboxIsLost, "was queued, and is neither in the ledger nor returned"),
        (Flaw::IndexIsEdited, "differs from a replay"),
    ] {
        let is_detected =
            |seed| simulate(seed, Some(flaw)).1.is_err_and(|failure| failure.contains(expected));
        assert!(QUICK_BATCH.into_iter().any(is_detected), "{flaw:?}");
    }
}
