//! Static analysis of source and test code, built on tree-sitter: which tests a change added, edited or weakened,
//! and whether its source special-cases a test.
//!
//! Nothing here runs code. When the text is inconclusive the change is assumed honest, since its checks must still
//! pass. Each language is one module of `languages`; the analyses reach it through that registry.

#[cfg(test)]
mod cases;
mod declaration;
mod edit;
mod expr;
mod languages;
mod literal;
mod lowering;
pub mod mutants;
pub mod path;
mod source;
pub mod special_cases;
pub mod stubs;
pub mod suppressions;
pub mod test_code;
pub mod test_files;
mod test_id;
pub mod words;

pub use counterfoil_shell::Tree;

pub use self::declaration::{Declaration, Runs};
pub use self::edit::{Edit, changed_lines};
pub use self::source::{Language, MAX_SOURCE_BYTES, Source, children, find_nodes, is_docstring, walk};
pub use self::test_id::TestId;

#[cfg(test)]
mod fixture {
    use super::{Edit, Tree};

    /// An in-memory tree of paths and their content.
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

    /// An empty side means that the file does not exist.
    pub fn edit(path: &str, before: &str, after: &str) -> Edit {
        let side = |text: &str| (!text.is_empty()).then(|| text.as_bytes().to_vec());
        Edit { path: path.to_owned(), before: side(before), after: side(after) }
    }

    /// The edits in a case: `@ path` starts a file, whose lines are those of a diff.
    pub fn edits(case: &str) -> Vec<Edit> {
        let files = case.split("\n@ ").skip(1).map(|file| {
            let (path, diff) = file.split_once('\n').unwrap();
            let side = |other: char| -> String {
                let lines = diff.lines().filter(|line| !line.starts_with(other) && !line.is_empty());
                lines.map(|line| format!("{}\n", &line[1..])).collect()
            };
            edit(path, &side('+'), &side('-'))
        });
        files.collect()
    }
}
