//! A project found in a repository, and the machine that will run its commands.

use counterfoil_syntax::Language;

/// What is installed where the commands will run.
pub trait Machine {
    fn has_program(&self, name: &str) -> bool;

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
    /// The name by which other projects' manifests refer to it.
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
        match &*self.folder {
            "" => self.kind.to_owned(),
            folder => format!("{} in {folder}/", self.kind),
        }
    }
}

/// Removes duplicates, keeping the order.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
