//! What a finished run left behind. The run could write to all of it, so special files and links that lead elsewhere
//! are never opened.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Tree;

/// Enough for about a million tests. A truncated record reads as unfinished.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub(crate) struct FinishedRun<'a> {
    pub folder: &'a Path,
    pub root: &'a Path,
    /// Both streams, without colours.
    pub output: &'a str,
    pub tree: &'a dyn Tree,
}

impl FinishedRun<'_> {
    /// The content of the records with this extension.
    pub fn records(&self, extension: &str) -> Vec<String> {
        let files = files_in(&self.folder.join("records")).into_iter();
        let records = files.filter(|file| file.extension().is_some_and(|it| it == extension));
        records.filter_map(|file| self.text(file)).collect()
    }

    /// A plain file in the checkout or among the records. A relative path starts at the root.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let file = self.root.join(path).canonicalize().ok().filter(|file| file.is_file())?;
        [self.root, self.folder].iter().find(|allowed| file.starts_with(allowed))?;
        let mut bytes = Vec::new();
        fs::File::open(file).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A file's path from the root. None if it is not in the checkout.
    pub fn relative(&self, path: impl AsRef<Path>) -> Option<String> {
        let file = self.root.join(path).canonicalize().ok()?;
        Some(file.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }

    /// A title or message with this checkout's path removed.
    pub fn portable(&self, text: &str) -> String {
        let root = self.root.to_string_lossy();
        text.replace(&format!("{root}/"), "").replace(&*root, ".")
    }

    /// The first line of a runner's message, without colours or this checkout's path.
    pub fn message(&self, text: &str) -> String {
        const MAX_CHARS: usize = 300;
        let text = counterfoil_model::text::strip_ansi(text);
        let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        self.portable(first).chars().take(MAX_CHARS).collect()
    }
}

/// The entries of a folder, sorted. Empty if it cannot be read.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    files.sort();
    files
}
