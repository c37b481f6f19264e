//! Keeps builds incremental, although no run starts from what unlanded work built.
//!
//! A command that builds is run once on the base. What it builds on a commit is set aside until that lands.

use std::time::{Duration, SystemTime};

use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use counterfoil_toolchain::caching;

use super::result_cache::CacheEntry;
use super::{CheckOutcome, CheckRunner, RunRequest};
use crate::slot::{Origin, Snapshot};
use crate::{Error, Result, Rules};

/// How long caches are used once the base has moved on by commits that this slot never built.
const REFRESH_AFTER: Duration = Duration::from_hours(1);

/// Commands that build the same things, such as `cargo test` with any filter.
pub(super) struct Family {
    pub(super) name: String,
    /// Whether other commands may use what it built. An agent can write an order whose command poisons a
    /// cache even on landed code. Such a command affects only its own caches.
    is_shared: bool,
}

impl Family {
    pub(super) fn of(command: &str, rules: &Rules) -> Self {
        let runner = caching::plain_runner(command);
        Self {
            name: runner.map_or_else(|| sha256(command.as_bytes()), str::to_owned),
            is_shared: runner.is_some() || rules.required.iter().any(|required| required == command),
        }
    }
}

impl CheckRunner<'_> {
    /// Trusts what was built on a tree that has landed since. Otherwise runs the command on the base, if that
    /// is worth the time.
    pub(super) fn warm_up(&mut self, request: &RunRequest, family: &Family) -> Result<()> {
        let is_trusted = request.version.is_trusted();
        let landed = if is_trusted { Some(request.version.clone()) } else { self.base.clone() };
        let Some(base) = landed else { return Ok(()) };
        let (tree, fingerprint) = (self.tree_id(&base)?, self.fingerprint()?.digest);
        self.snapshots.promote(&tree)?;
        let built = |origin| self.snapshots.newest(&fingerprint, &family.name, origin)?.built.clone();
        let attempt = built(Origin::UnlandedCheck);
        let is_worthwhile = match built(Origin::Landed) {
            None => attempt.is_some() || caching::compiles(request.command()),
            Some((on, time)) => {
                let is_old = time.elapsed().is_ok_and(|age| age > REFRESH_AFTER);
                on != tree && is_old && attempt.is_some_and(|(_, attempted)| attempted > time)
            }
        };
        if !is_worthwhile || is_trusted || request.timeout.is_some() || request.is_secret {
            return Ok(());
        }
        let report = request.report.map(|_| &[][..]);
        let label = "the base, to warm the caches";
        let on_base = RunRequest { version: &base, label, report, ..*request };
        let outcome = match self.run_uncached(&on_base, family) {
            // The requested run reports this.
            Err(Error::Services { .. }) => return Ok(()),
            outcome => outcome?,
        };
        CacheEntry::of(self, &on_base)?.store(&on_base, &outcome, self.workspace().checkout.was_git_used())
    }

    /// Saves what a command has added to the snapshot that it started from, if its version has landed or could.
    pub(super) fn save_caches(
        &mut self,
        request: &RunRequest,
        family: &Family,
        mut snapshot: Snapshot,
        outcome: &CheckOutcome,
        started_at: SystemTime,
    ) -> Result<()> {
        let (version, was_killed) = (request.version, outcome.run.timed_out || outcome.run.exit.is_none());
        let has_report = request.report.is_some_and(|report| !report.is_empty());
        let (is_landed, tree) = (version.is_trusted(), self.tree_id(version)?);
        if !version.overlay.is_empty() || request.is_secret || has_report || was_killed && !is_landed {
            return Ok(());
        }
        let attempt = self.snapshots.newest(&snapshot.fingerprint, &family.name, Origin::UnlandedCheck);
        // Even if nothing was built, the family must not be warmed up again and again.
        let is_warm_up = is_landed && (attempt.is_some() || caching::compiles(request.command()));
        // The work may have left something that cannot be traversed. Then it gets no snapshot.
        let built = || self.workspace().changed_since(started_at, true).or_log("look for build output");
        let has_built = !was_killed && built().is_some_and(|files| !files.is_empty());
        if !has_built && !is_warm_up {
            return Ok(());
        }
        snapshot.family = Some(family.name.clone());
        snapshot.is_shared &= family.is_shared;
        snapshot.origin = if is_landed { Origin::Landed } else { Origin::UnlandedCheck };
        (snapshot.built, snapshot.tree) = (Some((tree.clone(), SystemTime::now())), tree);
        let (workspace, snapshots, _) = self.parts();
        if has_built && !snapshots.try_capture(&mut snapshot, workspace, false) {
            return Ok(());
        }
        snapshots.add(snapshot)
    }
}
