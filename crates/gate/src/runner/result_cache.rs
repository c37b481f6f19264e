//! Caches results, so that one run of a command on a tree is enough from filing to landing.
//!
//! An entry expires after a day, because tools can change without changing its key. The folder is next to
//! the slots, where checks cannot reach it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_model::id::{CommitId, sha256};
use counterfoil_model::verdict::{CheckRun, CheckStatus};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::Results;
use serde::{Deserialize, Serialize};

use super::{CheckOutcome, CheckRunner, RunRequest};
use crate::{Result, disk};

const LIFETIME: Duration = Duration::from_hours(24);
const MAX_FILES: usize = 1000;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

/// Where the result of one command on one tree is stored.
pub(super) struct CacheEntry {
    folder: PathBuf,
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    run: CheckRun,
    had_no_tests: bool,
    results: Results,
    /// The order's scope, which distinguishes a red check from a broken one.
    files: Vec<String>,
    /// Set if the command used git, and so might end differently on another commit with the same tree.
    commit: Option<CommitId>,
}

impl CacheEntry {
    pub(super) fn of(runner: &mut CheckRunner, request: &RunRequest) -> Result<Self> {
        let (fingerprint, gate) = (runner.fingerprint()?, runner.gate);
        let tree = runner.tree_id(request.version)?;
        let report = request.report.map(sha256);
        let key = (fingerprint.digest, fingerprint.tools, &gate.rules, tree, request.command(), report);
        Ok(Self { folder: gate.slots.join("results"), name: sha256(format!("{key:?}").as_bytes()) })
    }

    pub(super) fn load(&self, request: &RunRequest) -> Option<CheckOutcome> {
        let path = Some(self.folder.join(&self.name)).filter(|_| request.may_reuse && !request.is_secret)?;
        fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok().filter(|age| *age < LIFETIME)?;
        let Record { run, had_no_tests, results, files, commit } = disk::read_json(&path).ok()?;
        let kind = match run.result {
            CheckStatus::Green => RunOutcome::Green,
            // An outage may have made the work fail, so it always gets another run.
            _ if !request.version.is_landed || files != request.files.patterns() => return None,
            _ if had_no_tests => RunOutcome::NoTests,
            _ => RunOutcome::Red,
        };
        (commit.is_none() || commit == request.version.commit).then(|| CheckOutcome::new(run, kind, results))
    }

    /// Only the latest run counts, so one that is not cacheable removes the entry.
    pub(super) fn store(&self, request: &RunRequest, outcome: &CheckOutcome, used_git: bool) -> Result<()> {
        // A time-out or a kill may be caused by the machine's load.
        let exited =
            !outcome.run.timed_out && outcome.run.exit.is_some_and(|exit| !(129..160).contains(&exit));
        let is_cacheable = match outcome.run.result {
            CheckStatus::Green => true,
            CheckStatus::Red => request.version.is_landed && outcome.advice.is_none(),
            _ => false,
        };
        if !is_cacheable || !exited || outcome.failed_setup.is_some() {
            return disk::remove(&self.folder.join(&self.name));
        }
        let names_git =
            request.command().split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "git");
        let record = Record {
            run: outcome.run.clone(),
            had_no_tests: outcome.kind == RunOutcome::NoTests,
            results: outcome.results.clone(),
            files: request.files.patterns().to_vec(),
            commit: request.version.commit.clone().filter(|_| used_git || names_git),
        };
        disk::write_json(&self.folder, &self.name, &record)?;
        disk::prune(&self.folder, MAX_FILES, MAX_TOTAL_BYTES);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use counterfoil_model::scope::Scope;
    use counterfoil_model::spec::Check;

    use super::*;
    use crate::version::Version;

    #[test]
    fn a_run_that_exited_is_cached_for_a_day_and_a_failure_only_on_the_base() {
        let folder = tempfile::tempdir().unwrap();
        let entry = CacheEntry { folder: folder.path().into(), name: "a".into() };
        let (check, files) = (Check::Run { command: "make".into() }, Scope::new(&[]).unwrap());
        let (base, work) = (Version::landed(Some(&"a".into())), Version::at(&"a".into()));
        let request = |version| crate::runner::tests::request(version, &check, &files);
        for (version, result, exit, timed_out, is_kept) in [
            (&base, CheckStatus::Red, Some(1), false, true),
            (&work, CheckStatus::Red, Some(1), false, false),
            (&base, CheckStatus::Red, None, false, false),
            (&base, CheckStatus::Red, Some(137), false, false),
            (&base, CheckStatus::Red, Some(1), true, false),
            (&base, CheckStatus::Broken, Some(127), false, false),
            (&work, CheckStatus::Green, Some(0), false, true),
        ] {
            let run = CheckRun { exit, timed_out, ..crate::empty_run(result) };
            let outcome = CheckOutcome::new(run.clone(), RunOutcome::Red, Results::default());
            entry.store(&request(version), &outcome, false).unwrap();
            assert_eq!(entry.load(&request(version)).map(|outcome| outcome.run), is_kept.then_some(run));
        }
        assert!(entry.load(&RunRequest { may_reuse: false, ..request(&work) }).is_none());
        for (hours, is_kept) in [(23, true), (25, false)] {
            let file = fs::File::open(folder.path().join("a")).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
            assert_eq!(entry.load(&request(&work)).is_some(), is_kept);
        }
    }
}
