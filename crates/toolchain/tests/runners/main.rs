//! Runs test runners under the recorder, on the sample projects in `cases/` and in `tests/real-runners/cases/`.
//!
//! A case is a text file of sections. `-- file PATH --` is a committed file of the project. `-- run COMMAND --` is
//! followed by the results that it must give; with none, it shares those of the next run. `-- same COMMAND --` must
//! print the same with and without the recorder, digits aside. With `FOIL_BLESS=1`, results are written into the case.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use counterfoil_model::scope::Scope;
use counterfoil_toolchain::recorder::Recorder;
use counterfoil_toolchain::results::Results;
use counterfoil_toolchain::{Tree, outcome};

struct Project {
    top: tempfile::TempDir,
    files: BTreeMap<String, String>,
}

impl Tree for Project {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).map(|text| text.clone().into_bytes())
    }

    fn files_at(&self, path: &str) -> Vec<String> {
        self.files.keys().filter(|name| Path::new(name).starts_with(path)).cloned().collect()
    }
}

impl Project {
    fn root(&self) -> PathBuf {
        self.top.path().join("project")
    }

    fn add(&mut self, path: &str, text: &str) {
        let file = self.root().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self.files.insert(path.to_owned(), text.to_owned());
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        const PASSED: [&str; 6] =
            ["GOCACHE", "JAVA_HOME", "PYENV_ROOT", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "TOOLS"];
        let mut variables: Vec<_> =
            env::vars_os().filter(|(name, _)| PASSED.iter().any(|one| name == one)).collect();
        let path = format!("{}/bin:{}", self.root().display(), env::var("PATH").unwrap());
        let own = [("PATH", &*path), ("CI", "1"), ("TERM", "dumb"), ("PYTHONDONTWRITEBYTECODE", "1")];
        variables.extend(own.map(|(name, value)| (name.into(), value.into())));
        variables.push(("HOME".into(), self.top.path().into()));
        variables
    }

    #[expect(clippy::disallowed_methods, reason = "this crate does not depend on the sandbox")]
    fn execute(&self, command: &str, variables: Vec<(OsString, OsString)>) -> (Option<i32>, String) {
        let log = self.top.path().join("log");
        let file = fs::File::create(&log).unwrap();
        let mut bash = std::process::Command::new("bash");
        bash.args(["-o", "pipefail", "-c", command]).current_dir(self.root()).env_clear().envs(variables);
        let status =
            bash.stdin(std::process::Stdio::null()).stderr(file.try_clone().unwrap()).stdout(file).status();
        (status.unwrap().code(), fs::read_to_string(log).unwrap())
    }

    /// The results as a case writes them, and the output.
    fn record(&self, command: &str) -> (String, String) {
        let (mut variables, places) = (self.variables(), [self.root().canonicalize().unwrap()]);
        let recorder =
            Recorder::start(&self.top.path().join("the hooks"), &self.root(), &places, &mut variables)
                .unwrap();
        let (exit, output) = self.execute(command, variables);
        let results = recorder.finish(exit, &output, &places, self);
        let reading = outcome::read(command, exit, &output, &results, &Scope::new(&[]).unwrap(), self);
        (format!("{reading:?}{}", listing(&results)), output)
    }
}

fn listing(results: &Results) -> String {
    let flags = [
        (!results.is_recorded, ", not recorded"),
        (results.is_unfinished, ", unfinished"),
        (results.stopped_early, ", stopped early"),
        (results.has_other_failure, ", other failure"),
    ];
    let mut text: String =
        flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| *flag).chain(["\n"]).collect();
    let mut places: Vec<&str> = results.load_errors.iter().map(|error| &*error.place).collect();
    places.sort();
    for place in places {
        writeln!(text, "Not loaded {place}").unwrap();
    }
    for (test, outcome) in &results.tests {
        let groups: String = test.groups.iter().map(|group| format!("{group} > ")).collect();
        writeln!(text, "{:?} {}: {groups}{test}", outcome.status, test.file.as_deref().unwrap_or("?"))
            .unwrap();
        assert!(!outcome.message.contains('\n'), "{outcome:?}");
    }
    text
}

fn check(case: &str) {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join(case);
    let text = fs::read_to_string(&case).unwrap();
    let mut sections: Vec<(&str, &str, String)> = Vec::new();
    for line in text.lines() {
        match line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")?.split_once(' ')) {
            Some((kind, subject)) => sections.push((kind, subject, String::new())),
            None => writeln!(sections.last_mut().unwrap().2, "{line}").unwrap(),
        }
    }
    let mut project = Project { top: tempfile::tempdir().unwrap(), files: BTreeMap::new() };
    let (mut blessed, mut faults) = (String::new(), String::new());
    for (at, (kind, subject, body)) in sections.iter().enumerate() {
        let mut body = body.clone();
        match *kind {
            "file" => project.add(subject, &body),
            "run" => {
                let expected =
                    sections[at..].iter().map(|(.., body)| body).find(|body| !body.is_empty()).unwrap();
                let (found, output) = project.record(subject);
                if found != *expected {
                    writeln!(faults, "$ {subject}\n{output}\n== expected\n{expected}== found\n{found}")
                        .unwrap();
                }
                body = if body.is_empty() { body } else { found };
            }
            "same" => {
                let outputs = [project.execute(subject, project.variables()).1, project.record(subject).1];
                let [bare, recorded] =
                    outputs.map(|output| output.replace(|c: char| c.is_ascii_digit() || c == '.', ""));
                if bare != recorded {
                    writeln!(faults, "$ {subject}\n== bare\n{bare}== recorded\n{recorded}").unwrap();
                }
            }
            _ => panic!("no such kind of section: {kind}"),
        }
        write!(blessed, "-- {kind} {subject} --\n{body}").unwrap();
    }
    if env::var_os("FOIL_BLESS").is_some() {
        fs::write(case, blessed).unwrap();
    }
    assert!(faults.is_empty(), "{faults}");
}

macro_rules! cases {
    ($folder:literal, $($(#[$attribute:meta])* $name:ident)*) => {
        $(#[test] $(#[$attribute])* fn $name() {
            super::check(concat!($folder, stringify!($name), ".txt"));
        })*
    };
}

/// With the machine's own tools, and with output that was recorded from the rest.
mod everywhere {
    cases!("tests/runners/cases/", cargo recorded_go recorded_jvm junit
        #[ignore = "needs python3"] unittest #[ignore = "needs node"] node_test);
}

/// `tests/real-runners/run` installs the runners, and then runs these.
mod installed {
    cases!("../../tests/real-runners/cases/",
        #[ignore = "needs pytest"] pytest #[ignore = "needs jest"] jest #[ignore = "needs vitest"] vitest
        #[ignore = "needs mocha"] mocha #[ignore = "needs go"] go #[ignore = "needs nextest"] nextest
        #[ignore = "needs maven"] maven #[ignore = "needs gradle"] gradle);
}
