//! Sets a run up so that its test runners leave records, and turns those into results.
//!
//! The hooks lie in a folder outside the project, and reach a runner only through its variables. A hook takes
//! that folder out of the variables before the first test, so that a run within a test leaves no record.

mod events;
mod reports;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use counterfoil_model::text::strip_ansi;

use crate::Tree;
use crate::ecosystems::recordings;
use crate::recording::{Finished, Hooks};
use crate::results::Results;

/// Records one run of one command.
pub struct Recorder {
    folder: PathBuf,
    root: PathBuf,
    older_reports: reports::Stamps,
    planted: Vec<PathBuf>,
}

impl Recorder {
    /// Call this last before the run, with the job's final variables.
    ///
    /// `folder` is emptied and filled with hooks; the command must be able to write there. `root` is the checkout,
    /// and `places` are the files and folders in it that may hold a report.
    pub fn start(
        folder: &Path,
        root: &Path,
        places: &[PathBuf],
        variables: &mut Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        match folder.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(folder)?,
            Ok(_) => fs::remove_file(folder)?,
            Err(_) => {}
        }
        fs::create_dir_all(folder.join("records"))?;
        let (folder, root) = (folder.canonicalize()?, root.canonicalize()?);
        let mut hooks = Hooks { folder: &folder, root: &root, variables, planted: Vec::new() };
        for recording in recordings() {
            (recording.prepare)(&mut hooks)?;
        }
        let planted = hooks.planted;
        Ok(Self { older_reports: reports::before_run(&root, places), folder, root, planted })
    }

    /// Call this before anything else touches the checkout. `exit` is None when the command was killed,
    /// `output` holds both streams, and `tree` is what was checked out.
    pub fn finish(self, exit: Option<i32>, output: &str, places: &[PathBuf], tree: &dyn Tree) -> Results {
        let output = strip_ansi(output);
        let run = Finished { folder: &self.folder, root: &self.root, output: &output, tree };
        let mut results = Results::default();
        events::read(&run, &mut results);
        for recording in recordings() {
            (recording.read)(&run, &mut results);
        }
        reports::read(&run, places, &self.older_reports, &mut results);
        for recording in recordings() {
            (recording.conclude)(&run, &mut results);
        }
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
        for file in &self.planted {
            // The run may have put a link in a folder's place. A file that stays behind does nothing.
            if file.canonicalize().is_ok_and(|real| real == *file) {
                fs::remove_file(file).ok();
            }
        }
    }
}
