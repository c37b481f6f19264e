//! What an ecosystem uses to record a test run: hooks that are installed before it, and readers of what it leaves.

mod finished;
pub(crate) mod junit;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use counterfoil_model::text::shell_word;

pub(crate) use self::finished::Finished;
use crate::results::{Results, TestId};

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

/// The folder of hooks and the job's variables, while they are prepared.
pub(crate) struct Hooks<'a> {
    pub folder: &'a Path,
    pub root: &'a Path,
    pub variables: &'a mut Vec<(OsString, OsString)>,
    pub planted: Vec<PathBuf>,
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

/// Numbers the tests that share a title, in the order in which they are reported.
#[derive(Default)]
pub(crate) struct Titles(BTreeMap<TestId, usize>);

impl Titles {
    pub fn tell_apart(&mut self, test: TestId) -> TestId {
        let seen = self.0.entry(test.clone()).or_default();
        *seen += 1;
        match (*seen, &test.case) {
            (1, _) => test,
            (nth, None) => TestId { case: Some(format!("#{nth}")), ..test },
            (nth, Some(case)) => TestId { case: Some(format!("{case} #{nth}")), ..test },
        }
    }
}
