//! Instruments a run so that its test runners write records, and turns those into results.
//!
//! The hooks are in a folder outside the project, and reach a runner only through environment variables. A hook
//! removes that folder from the variables before the first test, so that a run nested in a test writes no record.

mod events;
mod reports;

use std::path::{Path, PathBuf};
use std::{fs, io};

use counterfoil_model::log::OrLog;
use counterfoil_model::text::strip_ansi;

use crate::Tree;
use crate::ecosystems::recordings;
use crate::recording::{FinishedRun, Hooks, Variables};
use crate::results::Results;

/// Records one run of one command.
pub struct Recorder {
    folder: PathBuf,
    root: PathBuf,
    old_reports: reports::Stamps,
    injected: Vec<PathBuf>,
}

impl Recorder {
    /// Call this last before the run, with the job's final variables.
    ///
    /// `folder` is emptied and filled with hooks; the command must be able to write there. `root` is the checkout,
    /// and `places` are the files and folders in it that may contain a report.
    pub fn start(folder: &Path, root: &Path, places: &[PathBuf], env: &mut Variables) -> io::Result<Self> {
        match folder.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(folder)?,
            Ok(_) => fs::remove_file(folder)?,
            Err(_) => {}
        }
        fs::create_dir_all(folder.join("records"))?;
        let (folder, root) = (folder.canonicalize()?, root.canonicalize()?);
        let mut hooks = Hooks { folder: &folder, root: &root, variables: env, injected: Vec::new() };
        recordings().try_for_each(|recording| (recording.prepare)(&mut hooks))?;
        let injected = hooks.injected;
        Ok(Self { old_reports: reports::before_run(&root, places), folder, root, injected })
    }

    /// Call this before anything else touches the checkout. `exit` is None when the command was killed,
    /// `output` contains both streams, and `tree` is what was checked out.
    pub fn finish(self, exit: Option<i32>, output: &str, places: &[PathBuf], tree: &dyn Tree) -> Results {
        let output = strip_ansi(output);
        let run = FinishedRun { folder: &self.folder, root: &self.root, output: &output, tree };
        let mut results = Results::default();
        events::read(&run, &mut results);
        recordings().for_each(|recording| (recording.read)(&run, &mut results));
        reports::read(&run, places, &self.old_reports, &mut results);
        recordings().for_each(|recording| (recording.conclude)(&run, &mut results));
        if results.is_recorded {
            results.is_unfinished |= exit.is_none();
            results.has_other_failure |=
                exit != Some(0) && !results.has_red() && !results.is_unfinished && !results.tests.is_empty();
        }
        results
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        for file in &self.injected {
            // The run may have replaced a folder with a link. A file that is left behind is harmless.
            if file.canonicalize().is_ok_and(|real| real == *file) {
                fs::remove_file(file).or_log("remove a test runner's hook");
            }
        }
    }
}
