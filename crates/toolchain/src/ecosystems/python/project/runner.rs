//! Chooses what runs a Python project's tests, and writes its command.

use counterfoil_syntax::path::{file_name, folder_of, is_within};
use counterfoil_syntax::words::{among, contains_any, starts_with_any};

use super::manifest::Manifest;
use crate::repository::{Folder, arguments, distinct, is_literal, option_values};

/// This many files are enough to show a suite's style.
const MAX_FILES_READ: usize = 40;
/// pytest's options that choose tests or decide how they are imported.
const KEPT_OPTIONS: [&str; 8] =
    ["-m", "-k", "--ignore", "--ignore-glob", "--deselect", "--import-mode", "--doctest-glob", "--ds"];

#[derive(Clone, PartialEq)]
pub(super) enum Runner {
    Pytest {
        options: Vec<String>,
        paths: Vec<String>,
    },
    Unittest,
    /// A script of the project's, with its arguments.
    Script(Vec<String>),
}

/// The runner that a command of tox, CI or make starts.
pub(super) fn named_by(folder: &Folder, words: &[String]) -> Option<Runner> {
    if words.iter().any(|word| among(word, "install add echo")) {
        return None;
    }
    let at = words.iter().rposition(|word| {
        among(file_name(word), "pytest py.test unittest manage.py runtests.py run_tests.py")
    })?;
    let rest = &words[at + 1..];
    match file_name(&words[at]) {
        "unittest" => Some(Runner::Unittest),
        "manage.py" if rest.first().is_none_or(|verb| verb != "test") => None,
        "manage.py" => folder.has(&words[at]).then(|| Runner::Script(vec![words[at].clone(), "test".into()])),
        "pytest" | "py.test" => {
            let mut options = Vec::new();
            for name in KEPT_OPTIONS {
                let separator = if name.len() > 2 { "=" } else { "" };
                let values = option_values(rest, &[name]);
                options.extend(values.iter().map(|value| format!("{name}{separator}{value}")));
            }
            options.extend(rest.iter().filter(|word| *word == "--doctest-modules").cloned());
            let takes_value = |word: &str| {
                KEPT_OPTIONS.contains(&word)
                    || among(word, "--cov --cov-config -c -p --rootdir --pyargs --basetemp")
            };
            let operands = words[at..].windows(2).filter(|pair| !takes_value(&pair[0])).map(|pair| &pair[1]);
            let paths = operands.filter(|word| is_literal(word) && folder.exists(word)).cloned().collect();
            Some(Runner::Pytest { options, paths })
        }
        _ => folder.has(&words[at]).then(|| Runner::Script(vec![words[at].clone()])),
    }
}

/// The runner of these commands. Several runs of pytest become one that covers them all.
pub(super) fn common_to(folder: &Folder, commands: &[impl AsRef<[String]>]) -> Option<Runner> {
    commands.iter().filter_map(|words| named_by(folder, words.as_ref())).reduce(|all, one| match (all, one) {
        (Runner::Pytest { mut options, paths }, Runner::Pytest { options: others, paths: more }) => {
            options.retain(|option| others.contains(option));
            let runs_all = paths.is_empty() || more.is_empty();
            let paths = if runs_all { Vec::new() } else { distinct([paths, more].concat()) };
            Runner::Pytest { options, paths }
        }
        (first, _) => first,
    })
}

pub(super) struct Suite<'a> {
    folder: Folder<'a>,
    files: Vec<&'a str>,
    /// Of the first few files.
    texts: Vec<String>,
    has_conftest: bool,
}

impl<'a> Suite<'a> {
    pub fn of(folder: Folder<'a>, sources: &[&'a str]) -> Self {
        let is_test = |path: &&str| {
            let name = file_name(path);
            let is_in_tests = path.split('/').any(|folder| among(folder, "test tests"));
            among(name, "test.py tests.py")
                || name.starts_with("test_")
                || name.ends_with("_test.py")
                || (is_in_tests && name.starts_with("test"))
        };
        let files: Vec<&str> = sources.iter().copied().filter(is_test).collect();
        let texts = files.iter().take(MAX_FILES_READ).map(|path| folder.text(path)).collect();
        let has_conftest = sources.iter().any(|path| file_name(path) == "conftest.py");
        Self { folder, files, texts, has_conftest }
    }

    /// None if there is no test. `named` is the runner that tox, CI or make starts.
    pub fn runner(&self, manifest: &Manifest, named: Option<Runner>, has_pytest: bool) -> Option<Runner> {
        let settings = manifest.pytest_settings();
        let has_cases = self.texts.iter().any(|text| text.contains("def test"));
        let collects_more =
            settings.as_ref().is_some_and(|text| text.contains("python_files") || text.contains("doctest"));
        let is_pytest_style = |line: &str| {
            starts_with_any(line, &["def test", "async def test", "import pytest", "from pytest"])
                || line.starts_with("class Test") && !line.contains('(')
        };
        let needs_pytest =
            self.has_conftest || self.texts.iter().flat_map(|text| text.lines()).any(is_pytest_style);
        if !has_cases && !collects_more && self.files.len() <= MAX_FILES_READ {
            let script =
                ["test.py", "tests.py"].into_iter().find(|name| self.folder.text(name).contains("assert"));
            return script.map(|name| Runner::Script(vec![name.into()]));
        }
        // Settings alone do not justify downloading pytest for tests that unittest can run.
        let is_available =
            || settings.is_some() && self.folder.repository.machine.has_python_module("pytest");
        let own_runner = self.own_runner().filter(|_| !has_pytest && settings.is_none());
        Some(match (named, own_runner) {
            (Some(named), _) => named,
            _ if self.folder.has("manage.py") && !has_pytest => {
                Runner::Script(vec!["manage.py".into(), "test".into()])
            }
            (_, Some(script)) => Runner::Script(vec![script.into()]),
            _ if needs_pytest || has_pytest || collects_more || is_available() => {
                Runner::Pytest { options: Vec::new(), paths: Vec::new() }
            }
            _ => Runner::Unittest,
        })
    }

    /// A single test file that runs its own tests.
    fn own_runner(&self) -> Option<&'a str> {
        let ([path @ ("test.py" | "tests.py")], [text]) = (&self.files[..], &self.texts[..]) else {
            return None;
        };
        (text.contains("__main__") && !text.contains("unittest") && !text.contains("pytest")).then_some(*path)
    }

    /// Whether the package or its tests read its metadata, or start one of its commands.
    pub fn needs_installed(&self, manifest: &Manifest, sources: &[&str]) -> bool {
        let tops =
            sources.iter().filter(|path| path.ends_with("/__init__.py") && path.matches('/').count() <= 2);
        let tops: Vec<String> = tops.take(MAX_FILES_READ).map(|path| self.folder.text(path)).collect();
        let metadata_imports = ["importlib.metadata", "importlib import metadata", "pkg_resources"];
        self.texts.iter().chain(&tops).any(|text| contains_any(text, &metadata_imports))
            || (manifest.has_scripts() && self.texts.iter().any(|text| text.contains("subprocess")))
    }

    /// `has_venv` says that `setup` creates a `.venv`.
    pub fn commands(
        &self,
        runner: &Runner,
        manifest: &Manifest,
        inner: &[&str],
        has_venv: bool,
    ) -> Vec<String> {
        let is_importable = has_venv && manifest.is_package();
        let has_src_layout = !self.folder.has("src/__init__.py")
            && self.folder.files().any(|path| path.starts_with("src/") && path.ends_with(".py"));
        let mut import_path = Vec::from_iter((has_src_layout && !is_importable).then_some("src"));
        let commands = match runner {
            Runner::Script(words) => vec![format!("python3{}", arguments(words))],
            Runner::Unittest => self.unittest(),
            Runner::Pytest { options, paths } => {
                let is_module = has_venv || self.folder.repository.machine.has_python_module("pytest");
                import_path.extend((!is_module).then_some("."));
                let program = if is_module { "python3 -m pytest" } else { "pytest" };
                let paths = if paths.is_empty() { self.pytest_paths(manifest, inner) } else { paths.clone() };
                vec![format!("{program}{}{}", arguments(options), arguments(paths))]
            }
        };
        // The gate puts only the root's `.venv` on the path.
        let mut variables =
            if self.folder.path.is_empty() { "" } else { "PATH=\"$PWD/.venv/bin:$PATH\" " }.to_owned();
        if !import_path.is_empty() {
            variables += &format!("PYTHONPATH=\"{}:$PYTHONPATH\" ", import_path.join(":"));
        }
        commands.into_iter().map(|command| format!("{variables}{command}")).collect()
    }

    /// The arguments that make pytest find this project's tests and no others.
    fn pytest_paths(&self, manifest: &Manifest, inner: &[&str]) -> Vec<String> {
        let settings = manifest.pytest_settings().unwrap_or_default();
        if settings.contains("testpaths") || settings.contains("python_files") {
            return Vec::new();
        }
        let is_collected = |path: &str| {
            path.ends_with(".py") && (file_name(path).starts_with("test_") || path.ends_with("_test.py"))
        };
        if !self.files.iter().any(|path| is_collected(path)) {
            return self.files.iter().map(|path| (*path).to_owned()).collect();
        }
        let collected = self.folder.files().filter(|path| is_collected(path));
        let foreign = collected.filter(|path| !path.starts_with('.') && !self.files.contains(path));
        let ignore = |path: &'a str| {
            let top = path.split('/').next().filter(|top| !self.files.iter().any(|own| is_within(own, top)));
            top.or(inner.iter().copied().find(|other| is_within(path, other)))
                .map(|folder| format!("--ignore={folder}"))
        };
        distinct(foreign.filter_map(ignore))
    }

    /// Discovery enters only packages, so each plain folder of tests needs a run of its own.
    fn unittest(&self) -> Vec<String> {
        let start = |path: &&'a str| {
            let mut folder = folder_of(path);
            while !folder.is_empty() && self.folder.has(&format!("{folder}/__init__.py")) {
                folder = folder_of(folder);
            }
            let mut options = Vec::new();
            options.extend((!folder.is_empty()).then_some(["-s", folder]));
            options.extend((!file_name(path).starts_with("test")).then_some(["-p", "*_test.py"]));
            options.concat()
        };
        let command = |options: Vec<&str>| match options[..] {
            [] => "python3 -m unittest".to_owned(),
            _ => format!("python3 -m unittest discover{}", arguments(options)),
        };
        let has_cases =
            |(at, _): &(usize, &&str)| self.texts.get(*at).is_none_or(|text| text.contains("def test"));
        let starts = self.files.iter().enumerate().filter(has_cases).map(|(_, path)| start(path));
        distinct(starts).into_iter().map(command).collect()
    }
}
