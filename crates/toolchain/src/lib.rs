//! What Counterfoil knows about test runners and package managers: how to install a project and run its tests, what
//! a run's output means, and whether a change to configuration or scripts weakens a check.
//!
//! Nothing here starts a process. The shared types (`repository`, `tool`, `lockfile`, `documents`, `recording`) are
//! at the bottom. Each module of `ecosystems` builds on them, and the public modules reach those through its
//! registry.

pub mod caching;
pub mod config;
mod documents;
mod ecosystems;
mod lockfile;
pub mod outcome;
pub mod project;
pub mod recorder;
mod recording;
mod repository;
pub mod results;
pub mod scripts;
mod tool;

use counterfoil_syntax::words::among;

pub mod tests {
    pub use counterfoil_syntax::test_files::is_test_file;
}

pub use counterfoil_shell::Tree;
pub use scripts::{ends_with_tests, runs_tests};

fn read_text(tree: &dyn Tree, path: &str) -> Option<String> {
    tree.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a word of this file or script name says that it judges other code.
fn sounds_like_a_judge(name: &str) -> bool {
    const WORDS: &str = "test tests testing unittest spec specs check checks typecheck lint validate validation \
                         verify assert asserts e2e ci coverage smoke";
    name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| among(&word.to_ascii_lowercase(), WORDS))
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

#[cfg(test)]
mod fixture {
    use super::Tree;

    /// Paths with their content.
    pub struct Files<'a>(pub &'a [(&'a str, &'a str)]);

    impl Tree for Files<'_> {
        fn read(&self, path: &str) -> Option<Vec<u8>> {
            self.0.iter().find(|(name, _)| *name == path).map(|(_, text)| text.as_bytes().to_vec())
        }

        fn files_at(&self, path: &str) -> Vec<String> {
            let names = self.0.iter().map(|(name, _)| (*name).to_owned());
            names.filter(|name| std::path::Path::new(name).starts_with(path)).collect()
        }
    }
}
