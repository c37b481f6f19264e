//! Sets a run up so that its test runners leave records, and turns those into results.
//!
//! The hooks lie in a folder outside the project, and reach a runner only through its variables. A hook takes
//! that folder out of the variables before the first test, so that a run within a test leaves no record.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use counterfoil_model::text::{shell_word, strip_ansi};

use super::finished::Finished;
use super::{Results, events, reports};
use crate::{Tree, ecosystem};

type Variables = Vec<(OsString, OsString)>;

/// How one ecosystem's runners are recorded.
pub(crate) struct Recording {
    pub prepare: fn(&mut Hooks) -> io::Result<()>,
    /// Adds what is in no record of [`events`] and in no JUnit report.
    pub read: fn(&Finished, &mut Results),
    /// Takes a JUnit report's path and text. False if it is not from a runner of this ecosystem.
    pub read_report: fn(&Finished, &str, &str, &mut Results) -> bool,
    /// Adds what follows from all reports together.
    pub conclude: fn(&Finished, &mut Results),
}

impl Recording {
    pub const NONE: Self =
        Self { prepare: |_| Ok(()), read: |_, _| {}, read_report: |_, _, _, _| false, conclude: |_, _| {} };
}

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

pub(super) fn recordings() -> impl Iterator<Item = &'static Recording> {
    ecosystem::ALL.iter().filter_map(|ecosystem| ecosystem.recording)
}

/// The folder of hooks and the job's variables, while they are prepared.
pub(crate) struct Hooks<'a> {
    pub folder: &'a Path,
    pub root: &'a Path,
    variables: &'a mut Variables,
    planted: Vec<PathBuf>,
}

impl Hooks<'_> {
    /// Writes a file at `place` in the folder, and returns its full path.
    pub fn write(&self, place: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.folder.join(place);
        fs::create_dir_all(file.parent().unwrap_or(self.folder))?;
        fs::write(&file, text)?;
        Ok(file)
    }

    /// Writes a file into what set-up installed in the checkout, for this run only.
    pub fn plant(&mut self, file: PathBuf, text: &str) {
        let Some(folder) = file.parent() else { return };
        if folder.canonicalize().is_ok_and(|real| real == folder) {
            // Where this fails, the variables still carry the hook.
            fs::remove_file(&file).ok();
            fs::File::create_new(&file)
                .and_then(|mut new| io::Write::write_all(&mut new, text.as_bytes()))
                .ok();
            self.planted.push(file);
        }
    }

    /// Puts `entry` first in a variable that is a list.
    pub fn prepend(&mut self, name: &str, entry: impl Into<OsString>, separator: &str) {
        let mut value = entry.into();
        if let Some(old) = self.get(name).filter(|old| !old.is_empty()) {
            value.extend([separator.as_ref(), old]);
        }
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value));
    }

    /// Puts the bash `script` in front of each of `programs` that is on the `PATH`. The script finds its
    /// ecosystem's folder in `$hooks`, and starts the real one as `"$program"`.
    pub fn shim(&mut self, ecosystem: &str, programs: &[&str], script: &str) -> io::Result<()> {
        let Some(bash) = self.find("bash") else { return Ok(()) };
        let hooks = self.folder.join(ecosystem);
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let found: Vec<_> = programs.iter().filter_map(|name| Some((name, self.find(name)?))).collect();
        for (name, real) in &found {
            let head = format!("#!{}\nhooks={}\nprogram={}\n", bash.display(), word(&hooks), word(real));
            let text = [&head, include_str!("shim.bash"), script].concat();
            let file = self.write(&format!("{ecosystem}/bin/{name}"), &text)?;
            fs::set_permissions(file, fs::Permissions::from_mode(0o755))?;
        }
        if !found.is_empty() {
            self.prepend("PATH", hooks.join("bin"), ":");
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.iter().rev().find(|(other, _)| other == name).map(|(_, value)| value.as_os_str())
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.get("PATH")?).filter(|folder| folder.is_absolute());
        let is_program = |found: fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
        folders.map(|folder| folder.join(program)).find(|file| file.metadata().is_ok_and(is_program))
    }
}
