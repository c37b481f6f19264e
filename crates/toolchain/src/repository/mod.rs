//! A view of a commit for finding projects: the folders that may be projects, and the files in each.

mod ci;
mod commands;
pub(crate) mod makefile;
mod project;

use std::collections::BTreeSet;

use counterfoil_model::text::{decode_lossy, shell_word};
use counterfoil_syntax::path::{file_name, folder_of, relative, try_join};
use counterfoil_syntax::words::among;

use self::ci::Step;
pub(crate) use self::commands::{arguments, commands, is_literal, option_values};
pub use self::project::{Machine, Project, Setup, distinct};
use crate::{Tree, documents};

/// Folders that contain data, samples or third-party code.
const FOREIGN: &str = "node_modules vendor vendored _vendor third_party third-party thirdparty 3rdparty external \
                       site-packages venv fixtures fixture __fixtures__ testdata test_data test-data test-fixtures \
                       example examples sample samples demo demos template templates playground";
/// Folders that may contain a project's tests, but whose manifests do not define a project.
const AUXILIARY: &str = "test tests testing __tests__ spec e2e doc docs bench benches benchmark benchmarks fuzz \
                         requirements";

pub(crate) struct Repository<'a> {
    tree: &'a dyn Tree,
    pub machine: &'a dyn Machine,
    files: BTreeSet<String>,
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub(crate) struct Folder<'a> {
    pub repository: &'a Repository<'a>,
    /// Empty for the root.
    pub path: &'a str,
}

impl<'a> Repository<'a> {
    pub fn new(tree: &'a dyn Tree, machine: &'a dyn Machine) -> Self {
        // A name with control characters cannot be used in a command.
        let files = tree.files_at("").into_iter().filter(|path| !path.contains(char::is_control)).collect();
        let mut repository = Self { tree, machine, files, steps: Vec::new() };
        repository.steps = ci::steps(&repository);
        repository
    }

    pub fn folder(&'a self, path: &'a str) -> Folder<'a> {
        Folder { repository: self, path }
    }

    /// The folders that contain a manifest, outermost first.
    pub fn folders_with(&'a self, is_manifest: impl Fn(&str) -> bool) -> Vec<Folder<'a>> {
        let manifests = self.folder("").own_files().filter(|path| is_manifest(file_name(path)));
        let folders: BTreeSet<&str> = manifests.map(folder_of).collect();
        let is_auxiliary = |path: &str| path.split('/').any(|name| among(name, AUXILIARY));
        folders.into_iter().filter(|path| !is_auxiliary(path)).map(|path| self.folder(path)).collect()
    }

    pub fn missing(&self, program: &'static str) -> Option<&'static str> {
        (!self.machine.has_program(program)).then_some(program)
    }
}

impl<'a> Folder<'a> {
    /// The path of `name` relative to the repository's root.
    pub fn path_of(&self, name: &str) -> String {
        try_join(self.path, name).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.repository.files.contains(&self.path_of(name))
    }

    pub fn exists(&self, name: &str) -> bool {
        let inner = try_join(self.path, name);
        self.has(name) || inner.is_some_and(|path| self.repository.folder(&path).files().next().is_some())
    }

    /// The first of these files that exists.
    pub fn first(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// Empty if there is no such file.
    pub fn text(&self, name: &str) -> String {
        let bytes = self.has(name).then(|| self.repository.tree.read(&self.path_of(name))).flatten();
        decode_lossy(&bytes.unwrap_or_default())
    }

    /// Null if there is no such file, or it does not parse.
    pub fn toml(&self, name: &str) -> serde_json::Value {
        documents::toml(&self.text(name)).unwrap_or_default()
    }

    /// Null if there is no such file, or it does not parse.
    pub fn yaml(&self, name: &str) -> serde_json::Value {
        serde_saphyr::from_str(&self.text(name)).unwrap_or_default()
    }

    /// Every file below, by its path from this folder.
    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = if self.path.is_empty() { String::new() } else { format!("{}/", self.path) };
        self.repository.files.range(prefix.clone()..).map_while(move |path| path.strip_prefix(&prefix))
    }

    /// As [`Self::files`], without hidden folders, fixtures, examples and vendored code.
    pub fn own_files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_foreign = |name: &str| name.starts_with('.') || among(name, FOREIGN);
        self.files().filter(move |path| !folder_of(path).split('/').any(is_foreign))
    }

    /// The enclosing folders, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<'a> {
        let outer = |it: &Self| (!it.path.is_empty()).then(|| Self { path: folder_of(it.path), ..*it });
        std::iter::successors(outer(self), outer)
    }

    /// The path from this folder to one within it.
    pub fn path_to(&self, inner: &Folder<'a>) -> Option<&'a str> {
        relative(inner.path, self.path).filter(|path| !path.is_empty())
    }

    /// The commands that each job of CI runs in this folder.
    pub fn ci_jobs(&self) -> Vec<Vec<&'a [String]>> {
        let jobs = self.repository.steps.chunk_by(|a, b| a.job == b.job);
        let here = |job: &'a [Step]| {
            job.iter().filter(|step| step.folder == self.path).map(|step| step.words.as_slice()).collect()
        };
        jobs.map(here).collect()
    }

    /// The CI commands in this folder that run `program` with one of the space-separated `subcommands`.
    pub fn ci_commands(&self, program: &str, subcommands: &str) -> Vec<&'a [String]> {
        let is_match =
            |words: &&[String]| words.len() > 1 && words[0] == program && among(&words[1], subcommands);
        self.ci_jobs().into_iter().flatten().filter(is_match).collect()
    }

    /// A project here, with the commands that run its tests from this folder.
    pub fn project(&self, manifest: Option<&str>, tests: impl IntoIterator<Item = String>) -> Project {
        Project {
            folder: self.path.to_owned(),
            manifest: manifest.map(|name| self.path_of(name)),
            tests: distinct(tests.into_iter().map(|command| self.enter(&command))),
            ..Project::default()
        }
    }

    /// `command` runs in this folder, and fails without the files that it `needs`.
    pub fn setup<T: AsRef<str>>(&self, command: &str, needs: impl IntoIterator<Item = T>) -> Setup {
        let command =
            if self.path.is_empty() { command.to_owned() } else { format!("({})", self.enter(command)) };
        Setup { command, needs: needs.into_iter().map(|name| self.path_of(name.as_ref())).collect() }
    }

    fn enter(&self, command: &str) -> String {
        match self.path {
            "" => command.to_owned(),
            path if path.starts_with('-') => format!("cd {} && {command}", shell_word(&format!("./{path}"))),
            path => format!("cd {} && {command}", shell_word(path)),
        }
    }
}
