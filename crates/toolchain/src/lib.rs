//! What the gate knows about scripts and test runners: which files judge the work, what a run's output
//! means, and whether tests were weakened.
//!
//! Everything here reads text and conventions, and runs nothing. Where the text leaves a doubt the work is
//! taken to be honest, because its checks still have to pass.

pub mod caching;
pub mod config;
mod ecosystem;
mod go;
mod javascript;
mod jvm;
pub mod outcome;
pub mod project;
mod python;
pub mod results;
mod ruby;
mod rust;
pub mod scripts;
pub mod source;
pub mod syntax;
#[cfg(test)]
mod table;
pub mod tests;

pub use counterfoil_shell::Tree;
pub use scripts::{ends_with_tests, runs_tests};

/// One changed path. A side is None where the file does not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn read_text(tree: &dyn Tree, path: &str) -> Option<String> {
    tree.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a word of this file or script name says that it judges other code.
fn sounds_like_a_judge(name: &str) -> bool {
    const WORDS: &str = "test tests testing unittest spec specs check checks typecheck lint validate validation \
                         verify assert asserts e2e ci coverage smoke";
    name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| among(&word.to_ascii_lowercase(), WORDS))
}

/// Whether `word` is in a list that is written with spaces between its words.
fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod fixture {
    use super::{Edit, Tree};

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

    /// An edit in which an empty side stands for a file that is not there.
    pub fn edit(path: &str, before: &str, after: &str) -> Edit {
        let side = |text: &str| (!text.is_empty()).then(|| text.as_bytes().to_vec());
        Edit { path: path.to_owned(), before: side(before), after: side(after) }
    }
}
