//! Remembers results, so that one run of a command on a tree serves from filing to landing.
//!
//! They are kept for a day, because tools change under an unchanged key. The folder lies beside the
//! slots, where checks cannot reach.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use counterfoil_model::id::sha256;
use counterfoil_model::verdict::{Colour, Run};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::Results;
use serde::{Deserialize, Serialize};

use super::{Bench, Ran, Request};
use crate::error::At;
use crate::{Error, logs, slot};

const LIFETIME: Duration = Duration::from_hours(24);
const MAX_FILES: usize = 1000;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

/// The place of one command's result on one tree.
pub(super) struct Stored {
    folder: PathBuf,
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    run: Run,
    had_no_tests: bool,
    results: Results,
    /// The order's scope, which tells a red check from a broken one.
    files: Vec<String>,
    /// Set if the command looked at git, so that another commit of the same tree might fare otherwise.
    commit: Option<String>,
}

impl Stored {
    pub(super) fn of(bench: &mut Bench, request: &Request) -> Result<Self, Error> {
        let (surroundings, tree, gate) = (bench.surroundings()?, bench.tree(request.version)?, bench.gate);
        let report = request.report.map(sha256);
        let key = (surroundings.digest, surroundings.tools, &gate.rules, tree, request.command, report);
        Ok(Self { folder: gate.slots.join("results"), name: sha256(format!("{key:?}").as_bytes()) })
    }

    pub(super) fn recall(&self, request: &Request) -> Option<Ran> {
        let path = Some(self.folder.join(&self.name)).filter(|_| request.may_reuse && !request.is_secret)?;
        fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok().filter(|age| *age < LIFETIME)?;
        let Record { run, had_no_tests, results, files, commit } =
            serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let reading = match run.result {
            Colour::Green => RunOutcome::Green,
            // Work that failed may have met an outage, so it always gets another run.
            _ if !request.version.is_landed || files != request.files.patterns() => return None,
            _ if had_no_tests => RunOutcome::NoTests,
            _ => RunOutcome::Red,
        };
        (commit.is_none() || commit == request.version.commit).then_some(Ran {
            run,
            reading,
            results,
            failed_setup: None,
            advice: None,
        })
    }

    /// The latest run counts, so one that is not worth keeping removes the last.
    pub(super) fn remember(&self, request: &Request, ran: &Ran, used_git: bool) -> Result<(), Error> {
        // A time-out or a kill may say more about the machine's load than about the tree.
        let ended_by_itself =
            !ran.run.timed_out && ran.run.exit.is_some_and(|exit| !(129..160).contains(&exit));
        let counts = match ran.run.result {
            Colour::Green => true,
            Colour::Red => request.version.is_landed && ran.advice.is_none(),
            _ => false,
        };
        if !counts || !ended_by_itself || ran.failed_setup.is_some() {
            return slot::remove(&self.folder.join(&self.name));
        }
        let names_git = request.command.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "git");
        let record = Record {
            run: ran.run.clone(),
            had_no_tests: ran.reading == RunOutcome::NoTests,
            results: ran.results.clone(),
            files: request.files.patterns().to_vec(),
            commit: request.version.commit.clone().filter(|_| used_git || names_git),
        };
        let text = serde_json::to_vec(&record).map_err(io::Error::from).at(&self.folder)?;
        logs::write_private(&self.folder, &self.name, &text)?;
        logs::prune(&self.folder, MAX_FILES, MAX_TOTAL_BYTES);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use counterfoil_model::scope::Scope;

    use super::*;
    use crate::version::Version;

    #[test]
    fn a_run_that_ended_by_itself_is_recalled_for_a_day_and_a_red_only_on_the_base() {
        let folder = tempfile::tempdir().unwrap();
        let (stored, files) =
            (Stored { folder: folder.path().into(), name: "a".into() }, Scope::new(&[]).unwrap());
        let (base, work) = (Version::landed(Some("a")), Version::at(Some("a")));
        let request = |version| Request {
            version,
            place: "",
            what: "",
            command: "make",
            report: None,
            files: &files,
            may_reuse: true,
            timeout: None,
            is_secret: false,
        };
        for (version, result, exit, timed_out, is_kept) in [
            (&base, Colour::Red, Some(1), false, true),
            (&work, Colour::Red, Some(1), false, false),
            (&base, Colour::Red, None, false, false),
            (&base, Colour::Red, Some(137), false, false),
            (&base, Colour::Red, Some(1), true, false),
            (&base, Colour::Broken, Some(127), false, false),
            (&work, Colour::Green, Some(0), false, true),
        ] {
            let run =
                Run { result, exit, timed_out, duration_ms: 0, output_sha256: None, output: String::new() };
            let (reading, results) = (RunOutcome::Red, Results::default());
            let ran = Ran { run: run.clone(), reading, results, failed_setup: None, advice: None };
            stored.remember(&request(version), &ran, false).unwrap();
            assert_eq!(stored.recall(&request(version)).map(|ran| ran.run), is_kept.then_some(run));
        }
        assert!(stored.recall(&Request { may_reuse: false, ..request(&work) }).is_none());
        for (hours, is_kept) in [(23, true), (25, false)] {
            let file = fs::File::open(folder.path().join("a")).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
            assert_eq!(stored.recall(&request(&work)).is_some(), is_kept);
        }
    }
}
