//! Finds changes to configuration and scripts that can make fewer tests run or fail.
//!
//! Both commits are reduced to the same form: the tools that the commands start, each with its settings from the
//! command line and from its files. So it does not matter where or how a setting is written.

#[cfg(test)]
mod cases;
mod compare;
mod lockfiles;
mod selection;
mod settings;
mod steps;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use counterfoil_model::text::shell_word;
use counterfoil_shell::trace::Trace;
use counterfoil_syntax::path::{file_name, folders, is_within, join};
use counterfoil_syntax::words::{among, before};

use self::compare::Sides;
pub use self::lockfiles::redirected_packages;
use self::settings::Run;
use crate::scripts::runners::is_runner;
use crate::tool::Tool;
use crate::{Tree, ecosystems};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tampering {
    pub path: String,
    /// What the change does, as in "leaves out tests/test_a.py".
    pub reason: String,
}

/// Two commits, and the paths in which they differ.
pub struct ConfigChange<'a> {
    base: Cached<'a>,
    work: Cached<'a>,
    paths: BTreeSet<&'a str>,
}

impl<'a> ConfigChange<'a> {
    pub fn new(base: &'a dyn Tree, work: &'a dyn Tree, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let cached = |tree| Cached { tree, files: RefCell::default() };
        Self { base: cached(base), work: cached(work), paths: paths.into_iter().collect() }
    }

    /// Tampering with the scripts and tasks that a command runs.
    pub fn scripts(&self, command: &str) -> Vec<Tampering> {
        let traces = self.traces(command);
        let mut found = steps::compare(self, command, &traces);
        found.extend(self.sides([&traces], false).compare(self));
        found
    }

    /// Tampering with the configuration that the commands read.
    ///
    /// If they start no recognisable test runner, every runner that the project configures is considered.
    pub fn configuration(&self, commands: &[&str]) -> Vec<Tampering> {
        let mut traces: Vec<[Trace; 2]> = commands.iter().map(|command| self.traces(command)).collect();
        let started = || traces.iter().flat_map(|[base, _]| &base.commands).map(|command| &command.words);
        let any_runner = !started().any(|words| is_runner(words));
        let spans_packages = started().any(|words| spans_packages(words));
        let mut found = Vec::new();
        for folder in self.packages().into_iter().filter(|_| any_runner || spans_packages) {
            let command = format!("cd {} && npm test", shell_word(&format!("./{folder}")));
            let pair = self.traces(&command);
            if crate::runs_tests(&command, &self.base) {
                found.extend(steps::compare(self, &command, &pair));
                traces.push(pair);
            }
        }
        let mut sides = self.sides(&traces, true);
        for (tool, folder) in self.configured() {
            let is_near = |run: &Run| is_within(folder, &run.folder) || is_within(&run.folder, folder);
            let is_run = |run: &Run| run.tool.name == tool.name && run.folder == folder;
            let reads = |run: &Run| run.tool.name == tool.name || among(tool.name, run.tool.starts);
            let is_read =
                any_runner && !tool.is_optional || sides.base.iter().any(|run| reads(run) && is_near(run));
            if is_read && !sides.base.iter().chain(&sides.work).any(is_run) {
                sides.base.push(Run::implied(tool, folder, &self.base, &self.base));
                sides.work.push(Run::implied(tool, folder, &self.work, &self.base));
            }
        }
        found.extend(sides.compare(self));
        found.extend(sides.interference(self, any_runner));
        found
    }

    /// Also true if the file is reached through a symbolic link.
    fn alters(&self, path: &str) -> bool {
        self.paths.contains(path) || self.base.read(path) != self.work.read(path)
    }

    fn traces(&self, command: &str) -> [Trace; 2] {
        [Trace::of(command, &self.base), Trace::of(command, &self.work)]
    }

    fn sides<'t>(&self, traces: impl IntoIterator<Item = &'t [Trace; 2]>, with_files: bool) -> Sides {
        let mut sides = Sides { counts_configuration: with_files, ..Sides::default() };
        for [base, work] in traces {
            sides.base.extend(Run::all(base, &self.base, &self.base));
            sides.work.extend(Run::all(work, &self.work, &self.base));
            sides.files.extend([base, work].iter().flat_map(|trace| steps::files(trace)));
        }

        sides
    }

    /// The tools whose configuration changed, each with the folder that it applies to.
    fn configured(&self) -> Vec<(&'static Tool, &'a str)> {
        let paths = self.paths.iter().filter(|path| !is_sample(path));
        let tools = |path| ecosystems::tools().filter_map(move |tool| Some((tool, tool.folder_of(path)?)));
        paths.copied().flat_map(tools).collect()
    }

    /// The folders of npm packages whose manifest, or whose runner's configuration, changed.
    fn packages(&self) -> BTreeSet<&'a str> {
        let folders = self.configured().into_iter().map(|(_, folder)| folder);
        folders.filter(|folder| self.base.read(&join(folder, "package.json")).is_some()).collect()
    }
}

/// Whether a test runner may take settings from the file.
pub fn is_configuration(path: &str) -> bool {
    ecosystems::tools().any(|tool| tool.folder_of(path).is_some())
}

/// Whether a package manager is told to run a script in other packages than the nearest.
fn spans_packages(words: &[String]) -> bool {
    let has = |list| words.iter().any(|word| among(before(word, '='), list));
    among(file_name(&words[0]), "turbo lerna nx")
        || among(file_name(&words[0]), "npm pnpm yarn bun")
            && has("-r --recursive -w --workspace --workspaces -ws --filter -F workspace workspaces")
}

/// Whether the path belongs to a sample or vendored project.
fn is_sample(path: &str) -> bool {
    const FOLDERS: &str = "testdata test_data test-data fixtures __fixtures__ node_modules vendor example examples \
        samples templates";
    folders(path).any(|folder| among(folder, FOLDERS))
}

/// Reading a commit's file may cost a process, so each is read once.
struct Cached<'a> {
    tree: &'a dyn Tree,
    files: RefCell<BTreeMap<String, Option<Vec<u8>>>>,
}

impl Tree for Cached<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.borrow_mut().entry(path.to_owned()).or_insert_with(|| self.tree.read(path)).clone()
    }

    fn files_at(&self, path: &str) -> Vec<String> {
        self.tree.files_at(path)
    }
}
