//! Parses shell command lines, and reports what they would run, read and write. Nothing is run here.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod effects;
pub mod launch;
pub mod parse;
pub mod trace;

/// The files of one commit.
pub trait Tree {
    /// The content at a path from the repository's root. None for a folder, or when nothing is there.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The file at a path, or all files below it. The empty path is the root.
    fn files_at(&self, path: &str) -> Vec<String>;
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Whether `word` is in the space-separated `list`.
pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
