//! Processes that crash in the middle of a write, and power cuts that lose whatever was not synced.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};

use counterfoil_ledger::index::Index;
use counterfoil_local::outside::Risk;

use super::world::{Flaw, World, with};

/// Each file that is not synced, with its durable content.
pub(super) type Unsynced = BTreeMap<PathBuf, (Risk, Option<Vec<u8>>)>;

struct Crash;

pub fn step(next: &'static str) {
    let is_fatal = with(|world| {
        if world.faults_disabled {
            return false;
        }
        world.count(&format!("came to: {next}"));
        if !world.steps.contains(&next) {
            world.steps.push(next);
        }
        // Some steps repeat several times in a row, and the later ones must get to crash too.
        let is_fatal = world.crash_at == Some(next) && world.below(3) > 0;
        if is_fatal {
            world.crash_at = None;
            world.count_and_log(&format!("died before: {next}"));
        }
        is_fatal
    });
    if is_fatal {
        resume_unwind(Box::new(Crash));
    }
}

/// Returns None if the process crashed.
pub(super) fn catch_crash<T>(process: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(process)).map_err(|why| why.downcast::<Crash>().map_err(resume_unwind)).ok()
}

pub fn at_risk(path: &Path, risk: Risk) {
    with(|world| {
        let noted =
            world.machine().unsynced.entry(path.into()).or_insert_with(|| (risk, fs::read(path).ok()));
        noted.0 = risk;
    });
}

/// Syncing a folder makes its entries durable, but not the content of a new file.
pub fn synced(path: &Path) {
    with(|world| {
        let is_durable =
            |file: &Path, risk| file == path || (risk == Risk::Undone && file.parent() == Some(path));
        world.machine().unsynced.retain(|file, (risk, _)| !is_durable(file, *risk));
    });
}

pub(super) fn cut() {
    // Closing an index may call into the world, so it happens outside the borrow.
    drop(with(|world| std::mem::take(&mut world.machine().idle)));
    with(|world| {
        world.count_and_log("power cut");
        let store = world.machine().dir.join(".git/foil");
        // Without a journal, losing these could lose the first event and leave nothing to audit.
        if world.flaw == Some(Flaw::DiskIgnoresSyncs) {
            world.machine().unsynced.clear();
        }
        for (path, (risk, durable)) in std::mem::take(&mut world.machine().unsynced) {
            let left = match world.below(3) {
                0 => continue,
                1 if risk == Risk::UndoneOrEmptied => Some(Vec::new()),
                _ => durable,
            };
            let _ = fs::remove_file(&path);
            left.into_iter().for_each(|content| fs::write(&path, content).unwrap());
        }
        if world.below(2) == 0 {
            Index::remove(&store.join("index.sqlite"));
        }
        if world.below(2) == 0 {
            let _ = fs::remove_file(store.join("live/remote/contact"));
        }
        if let Ok(journal) = fs::File::options().write(true).open(store.join("ledger.git/journal")) {
            journal.write_all_at(b"an-earlier-boot.", 0).unwrap();
        }
        apply_flaw(world, &store);
    });
}

fn apply_flaw(world: &World, store: &Path) {
    let _ = match world.flaw {
        Some(Flaw::DiskIgnoresSyncs) if !world.is_shared() => {
            let first = world.server.tip.clone().unwrap_or_default();
            fs::remove_dir_all(world.home().dir.join("tips"))
                .and(fs::remove_file(store.join("ledger.git/journal")))
                .and(fs::write(store.join("ledger.git/refs/heads/ledger"), first))
        }
        Some(Flaw::OutboxIsLost) => fs::remove_dir_all(store.join("ledger.git/queue")),
        _ => Ok(()),
    };
}
