//! Finds the projects in a commit, and for each how to install it and run its tests.
//!
//! Each ecosystem has a [`Finder`]. The commands are built from templates, so a repository's own text
//! reaches them only as quoted names and arguments.

#[cfg(test)]
mod cases;
mod ci;
mod make;
mod repository;
mod touched;

use counterfoil_model::text::shell_word;

pub(crate) use self::ci::commands;
pub(crate) use self::make::recipe;
pub(crate) use self::repository::{Folder, Repository, is_within, join};
pub use self::touched::touched;
use crate::syntax::Language;
use crate::{Tree, ecosystem};

/// What is installed where the commands will run.
pub trait Machine {
    fn has_program(&self, name: &str) -> bool;

    /// Whether `python3` can import the module.
    fn has_python_module(&self, name: &str) -> bool;
}

/// One ecosystem's way to find its projects.
pub(crate) struct Finder {
    /// "Python", for example.
    pub kind: &'static str,
    pub looks_for: &'static str,
    pub find: fn(&Repository) -> Vec<Project>,
}

/// One ecosystem's code in one folder.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Project {
    /// "Python", for example.
    pub kind: &'static str,
    /// Empty for the repository's root.
    pub folder: String,
    /// None for tests that no manifest describes.
    pub manifest: Option<String>,
    pub setup: Option<Setup>,
    /// Each runs from the repository's root. Empty if the project has no tests.
    pub tests: Vec<String>,
    /// Folders worth keeping between runs, as policy `cache` writes them.
    pub cache: Vec<String>,
    /// A program that the commands need, and that the machine lacks.
    pub missing: Option<&'static str>,
    /// What other projects' manifests call it.
    pub(crate) name: Option<String>,
    /// The folders of the projects that it depends on.
    pub(crate) uses: Vec<String>,
    pub(crate) languages: &'static [Language],
}

/// How a project's dependencies are installed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setup {
    /// Runs from the repository's root, and can be joined to another by `&&`.
    pub command: String,
    /// The files without which it fails.
    pub needs: Vec<String>,
}

impl Project {
    /// "Python in api/", or "Python" at the root.
    pub fn title(&self) -> String {
        if self.folder.is_empty() {
            self.kind.to_owned()
        } else {
            format!("{} in {}/", self.kind, self.folder)
        }
    }
}

/// The projects, outermost first. Where any has tests, those with none are left out unless they stand
/// alone at the root: they are packaging and tooling.
pub fn find(tree: &dyn Tree, machine: &dyn Machine) -> Vec<Project> {
    let repository = Repository::new(tree, machine);
    let mut projects = Vec::new();
    for ecosystem in ecosystem::ALL {
        let (kind, languages) = (ecosystem.projects.kind, ecosystem.languages);
        let found = (ecosystem.projects.find)(&repository);
        projects.extend(found.into_iter().map(|project| Project { kind, languages, ..project }));
    }
    projects.extend(make::find(&repository, &projects));
    touched::link(&repository, &mut projects);
    if projects.iter().any(|project| !project.tests.is_empty()) {
        let is_root_tested = projects.iter().any(|project| {
            project.folder.is_empty() && !project.tests.is_empty() && project.kind != make::KIND
        });
        projects
            .retain(|project| !project.tests.is_empty() || (project.folder.is_empty() && !is_root_tested));
    }
    projects.sort_by(|a, b| a.folder.cmp(&b.folder));
    projects
}

/// What [`find`] looks for, one line to an ecosystem.
pub fn looked_for() -> Vec<String> {
    let finders =
        ecosystem::ALL.iter().map(|ecosystem| (ecosystem.projects.kind, ecosystem.projects.looks_for));
    finders.chain([(make::KIND, make::LOOKS_FOR)]).map(|(kind, signs)| format!("{kind}: {signs}")).collect()
}

/// One command that runs each of these once.
pub fn chain<'a>(commands: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let commands = distinct(commands);
    (!commands.is_empty()).then(|| commands.join(" && "))
}

/// The items in their order, less repeats.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// Each word, quoted where a shell needs that, with a space before it.
pub(crate) fn arguments<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| format!(" {}", shell_word(word.as_ref()))).collect()
}

/// The values that a command gives an option, as `--name value` or `--name=value`.
pub(crate) fn option_values<'w>(words: &'w [String], names: &[&str]) -> Vec<&'w str> {
    let value = |(at, word): (usize, &'w String)| match word.split_once('=') {
        Some((name, value)) if names.contains(&name) => Some(value),
        _ if names.contains(&word.as_str()) => words.get(at + 1).map(String::as_str),
        _ => None,
    };
    words.iter().enumerate().filter_map(value).filter(|value| is_literal(value)).collect()
}

/// Whether a word means the same without the variables of CI, make or tox.
pub(crate) fn is_literal(word: &str) -> bool {
    !word.contains(['$', '{', '`'])
}
