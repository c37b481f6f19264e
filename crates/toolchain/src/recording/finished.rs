//! What a finished run left behind. The run could write all of it, so no link or special file is opened.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Tree;

/// Room for about a million tests. A record that is cut short reads as unfinished.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub(crate) struct Finished<'a> {
    pub folder: &'a Path,
    pub root: &'a Path,
    /// Both streams, without colours.
    pub output: &'a str,
    pub tree: &'a dyn Tree,
}

impl Finished<'_> {
    /// The records whose names end in `.extension`.
    pub fn record_files(&self, extension: &str) -> Vec<PathBuf> {
        let found = fs::read_dir(self.folder.join("records")).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == extension));
        files.sort();
        files
    }

    pub fn records(&self, extension: &str) -> Vec<String> {
        self.record_files(extension).iter().filter_map(|file| self.text(file)).collect()
    }

    /// A plain file in the checkout or among the records. A relative path starts at the root.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let file = self.root.join(path).canonicalize().ok().filter(|file| file.is_file())?;
        [self.root, self.folder].iter().find(|place| file.starts_with(place))?;
        let mut bytes = Vec::new();
        fs::File::open(file).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A file's path from the root. None if it is not in the checkout.
    pub fn relative(&self, path: impl AsRef<Path>) -> Option<String> {
        let file = self.root.join(path).canonicalize().ok()?;
        Some(file.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }

    /// A title or a message, less the place of this checkout.
    pub fn portable(&self, text: &str) -> String {
        let root = self.root.to_string_lossy();
        text.replace(&format!("{root}/"), "").replace(&*root, ".")
    }

    /// The first line of a runner's message.
    pub fn message(&self, text: &str) -> String {
        const MAX_CHARS: usize = 300;
        let text = counterfoil_model::text::strip_ansi(text);
        let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        self.portable(first).chars().take(MAX_CHARS).collect()
    }
}
