//! A project found in a repository, and the machine that will run its commands.

use counterfoil_syntax::Language;

/// What is installed where the commands will run.
pub trait Machine {
    fn has_program(&self, name: &str) -> bool;

    /// Whether `python3` can import the module.
    fn has_python_module(&self, name: &str) -> bool;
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
