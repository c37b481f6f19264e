//! What an ecosystem uses to record a test run: hooks that are installed before it, and readers of what it leaves.

mod finished;
pub(crate) mod junit;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use counterfoil_model::log::OrLog;
use counterfoil_model::text::shell_word;

pub(crate) use self::finished::{FinishedRun, files_in};
use crate::results::{Results, TestId};

pub type Variables = Vec<(OsString, OsString)>;

/// How one ecosystem's runners are recorded.
pub(crate) struct Recording {
    pub prepare: fn(&mut Hooks) -> io::Result<()>,
    /// Adds results that are neither in the hooks' event records nor in a JUnit report.
    pub read: fn(&FinishedRun, &mut Results),
    /// Takes a JUnit report's path and text. False if it is not from a runner of this ecosystem.
    pub read_report: fn(&FinishedRun, &str, &str, &mut Results) -> bool,
    /// Draws conclusions from all the reports together.
    pub conclude: fn(&FinishedRun, &mut Results),
}

impl Recording {
    pub const NONE: Self =
        Self { prepare: |_| Ok(()), read: |_, _| {}, read_report: |_, _, _, _| false, conclude: |_, _| {} };
}

/// The folder of hooks and the job's variables, while they are prepared.
pub(crate) struct Hooks<'a> {
    pub folder: &'a Path,
    pub root: &'a Path,
    pub variables: &'a mut Variables,
    pub injected: Vec<PathBuf>,
}

impl Hooks<'_> {
    /// Writes a file at a path relative to the hooks folder, and returns its full path.
    pub fn write(&self, path: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.folder.join(path);
        fs::create_dir_all(file.parent().unwrap_or(self.folder))?;
        fs::write(&file, text)?;
        Ok(file)
    }

    /// Writes a file among the checkout's installed packages, for this run only.
    pub fn inject(&mut self, file: PathBuf, text: &str) {
        let Some(folder) = file.parent() else { return };
        if folder.canonicalize().is_ok_and(|real| real == folder) {
            // If this fails, the environment variables still load the hook.
            fs::remove_file(&file).or_log("remove a leftover hook");
            let written = fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
            written.or_log("install a test runner's hook");
            self.injected.push(file);
        }
    }

    /// Prepends `entry` to a list-valued variable.
    pub fn prepend(&mut self, name: &str, entry: impl Into<OsString>, separator: &str) {
        let mut value = entry.into();
        if let Some(old) = self.get(name).filter(|old| !old.is_empty()) {
            value.extend([separator.as_ref(), old]);
        }
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value));
    }

    /// Wraps each of `programs` that is on the `PATH` with the bash `script`. The script finds its ecosystem's
    /// folder in `$hooks`, and starts the real program as `"$program"`.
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

/// Numbers the tests that share a title, in the order in which they are reported.
#[derive(Default)]
pub(crate) struct Titles(BTreeMap<TestId, usize>);

impl Titles {
    pub fn disambiguate(&mut self, test: TestId) -> TestId {
        let seen = self.0.entry(test.clone()).or_default();
        *seen += 1;
        let prefix = test.case.as_ref().map_or(String::new(), |case| format!("{case} "));
        if *seen == 1 { test } else { TestId { case: Some(format!("{prefix}#{seen}")), ..test } }
    }
}
