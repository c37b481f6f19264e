//! Keeps builds incremental although no run starts from what unlanded work built.
//!
//! A command that builds is run once on the base, and what it builds on a commit is kept until that lands.

use std::time::{Duration, SystemTime};

use counterfoil_model::id::sha256;
use counterfoil_toolchain::caching;

use super::reuse::Stored;
use super::{Bench, Ran, Request, is_trusted};
use crate::slot::{Author, Snapshot};
use crate::{Error, Rules};

/// How long caches serve once the base has moved on by commits that this slot never built.
const REFRESH_AFTER: Duration = Duration::from_hours(1);

/// Commands that build the same things, such as `cargo test` with any filter.
pub(super) struct Family {
    pub(super) name: String,
    /// Whether other commands may use what it built. An agent can write an order, and so a command that
    /// plants something even on landed code. Such a command spoils only its own caches.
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

impl Bench<'_> {
    /// Trusts what was built on a tree that has landed since. Failing that, runs the command on the base if it pays.
    pub(super) fn warm_up(&mut self, request: &Request, family: &Family) -> Result<(), Error> {
        let landed =
            if is_trusted(request.version) { Some(request.version.clone()) } else { self.base.clone() };
        let Some(base) = landed else { return Ok(()) };
        let (tree, surroundings) = (self.tree(&base)?, self.surroundings()?.digest);
        self.snapshots.promote(&tree)?;
        let built = |author| self.snapshots.newest(&surroundings, &family.name, author)?.built.clone();
        let attempt = built(Author::UnlandedCheck);
        let pays = match built(Author::Landed) {
            None => attempt.is_some() || caching::compiles(request.command),
            Some((on, time)) => {
                let is_old = time.elapsed().is_ok_and(|age| age > REFRESH_AFTER);
                on != tree && is_old && attempt.is_some_and(|(_, attempted)| attempted > time)
            }
        };
        if !pays || is_trusted(request.version) || request.timeout.is_some() || request.is_secret {
            return Ok(());
        }
        let report = request.report.map(|_| &[][..]);
        let on_base = Request { version: &base, place: "the base, to warm the caches", report, ..*request };
        match self.run_afresh(&on_base, family) {
            // The run that was asked for will tell.
            Err(Error::Services { .. }) => Ok(()),
            ran => Stored::of(self, &on_base)?.remember(&on_base, &ran?, self.loaded().was_git_used()),
        }
    }

    /// Saves what a command has added to the caches of `start` since it was `begun`, if its version has landed or could.
    pub(super) fn save_caches(
        &mut self,
        request: &Request,
        family: &Family,
        start: Snapshot,
        ran: &Ran,
        begun: SystemTime,
    ) -> Result<(), Error> {
        let is_cut_short = ran.run.timed_out || ran.run.exit.is_none();
        let has_report = request.report.is_some_and(|report| !report.is_empty());
        let (is_landed, tree) = (is_trusted(request.version), self.tree(request.version)?);
        if !request.version.laid.is_empty() || request.is_secret || has_report || is_cut_short && !is_landed {
            return Ok(());
        }
        let attempt = self.snapshots.newest(&start.surroundings, &family.name, Author::UnlandedCheck);
        // Even if nothing was built, the family must not be warmed up again and again.
        let is_awaited = is_landed && (attempt.is_some() || caching::compiles(request.command));
        // The work may have left what cannot be walked. Then it has no snapshot.
        let has_built =
            !is_cut_short && self.loaded().changed_since(begun, true).is_ok_and(|files| !files.is_empty());
        if !has_built && !is_awaited {
            return Ok(());
        }
        let mut snapshot = start;
        snapshot.family = Some(family.name.clone());
        snapshot.is_shared &= family.is_shared;
        snapshot.author = if is_landed { Author::Landed } else { Author::UnlandedCheck };
        (snapshot.built, snapshot.tree) = (Some((tree.clone(), SystemTime::now())), tree);
        let (loaded, snapshots, _) = self.parts();
        if has_built && snapshots.fill(&mut snapshot, loaded, false).is_err() {
            // The verdict stands without a cache. A full disk may be the cause, so free what was copied.
            let _ = snapshots.collect();
            return Ok(());
        }
        snapshots.add(snapshot)
    }
}
