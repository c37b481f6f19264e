//! Finding transcript files, and telling which project they belong to.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use counterfoil_model::log::OrLog;

const MAX_DEPTH: usize = 16;
/// How far into a transcript its working folder is looked for.
const HEAD_BYTES: u64 = 256 * 1024;

/// Opens a transcript. It must be a regular file, since quotations are checked by reading back.
pub fn open(path: &Path) -> io::Result<File> {
    // Opening a pipe would wait for a writer, so this is checked first.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// At most the first `limit` bytes of a transcript.
pub(crate) fn read_start(path: &Path, limit: u64) -> Option<String> {
    let mut start = Vec::new();
    open(path).and_then(|file| file.take(limit).read_to_end(&mut start)).or_log("read a transcript")?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

fn is_transcript_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".jsonl") || (name.starts_with("session-") && name.ends_with(".json"))
}

/// The files under `folder` that are named like transcripts. Links to folders are not followed, since they may loop.
pub fn walk(folder: &Path, on_error: &mut impl FnMut(&Path, io::Error)) -> Vec<PathBuf> {
    let mut found = Vec::new();
    visit(folder, 0, &mut found, on_error);
    found
}

fn visit(folder: &Path, depth: usize, found: &mut Vec<PathBuf>, on_error: &mut impl FnMut(&Path, io::Error)) {
    let mut entries: Vec<_> = match fs::read_dir(folder).and_then(Iterator::collect) {
        Ok(entries) => entries,
        Err(error) => return on_error(folder, error),
    };
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(is_transcript_name(&path).then_some(path));
        } else if depth == MAX_DEPTH {
            on_error(&path, io::Error::other(format!("it is more than {MAX_DEPTH} folders deep")));
        } else if !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")) {
            visit(&path, depth + 1, found, on_error);
        }
    }
}

pub(crate) fn transcripts_under(folder: &Path) -> Vec<PathBuf> {
    walk(folder, &mut |_, error| {
        Err::<(), _>(error).or_log("list a folder of transcripts");
    })
}

pub(crate) fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// The folder whose sessions are wanted.
pub(crate) struct Project {
    /// Its path as given and, if that differs, with links resolved.
    pub roots: Vec<PathBuf>,
}

impl Project {
    pub fn new(root: &Path) -> Self {
        let resolved = root.canonicalize().ok().filter(|resolved| resolved != root);
        Self { roots: [root.to_owned()].into_iter().chain(resolved).collect() }
    }

    pub fn contains(&self, folder: &Path) -> bool {
        self.roots.iter().any(|root| folder.starts_with(root))
    }

    /// Whether the first `cwd` in a transcript is in the project. None if it records none.
    pub fn owns(&self, transcript: &Path) -> Option<bool> {
        let folder: PathBuf = [4096, HEAD_BYTES].into_iter().find_map(|limit| {
            let text = read_start(transcript, limit)?;
            match text.split_once("\"cwd\":") {
                Some((_, value)) => serde_json::Deserializer::from_str(value).into_iter().next()?.ok(),
                None => Some(text.split_once("<cwd>")?.1.split_once("</cwd>")?.0.into()),
            }
        })?;
        Some(self.contains(&folder))
    }
}
