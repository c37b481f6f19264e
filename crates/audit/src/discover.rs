//! Finds transcript files: under the paths that were given, or in each host's own folder.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_model::id::sha256;

use crate::report::Unread;

const MAX_DEPTH: usize = 16;
/// How far into a transcript its working folder is looked for.
const HEAD_BYTES: u64 = 256 * 1024;

pub(crate) struct Input {
    pub path: PathBuf,
    /// It was named, rather than found in a folder, and so must be a transcript.
    pub named: bool,
}

/// Every file to read, each once.
pub(crate) fn expand(paths: &[PathBuf], unreadable: &mut Vec<Unread>) -> Vec<Input> {
    let identity =
        |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).map_err(|_| path.to_owned());
    let identities: Vec<_> = paths.iter().map(|path| identity(path)).collect();
    let named: HashSet<_> = identities.iter().collect();
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for (path, own) in paths.iter().zip(&identities) {
        let mut found = Vec::new();
        let mut failed = |path: &Path, error: io::Error| {
            unreadable.push(Unread { file: path.display().to_string(), reason: error.to_string() });
        };
        if path.is_dir() {
            walk(path, 0, &mut found, &mut failed);
        } else if seen.insert(own.clone()) {
            inputs.push(Input { path: path.clone(), named: true });
            let subagents = path.with_extension("").join("subagents");
            if subagents.is_dir() {
                walk(&subagents, 0, &mut found, &mut failed);
            }
        }
        found.retain(|path| {
            let identity = identity(path);
            !named.contains(&identity) && seen.insert(identity)
        });
        inputs.extend(found.into_iter().map(|path| Input { path, named: false }));
    }
    inputs
}

fn is_transcript_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".jsonl") || (name.starts_with("session-") && name.ends_with(".json"))
}

/// Links to folders are not followed, so that a loop cannot hold the walk.
fn walk(folder: &Path, depth: usize, found: &mut Vec<PathBuf>, failed: &mut impl FnMut(&Path, io::Error)) {
    let mut entries: Vec<_> = match fs::read_dir(folder).and_then(Iterator::collect) {
        Ok(entries) => entries,
        Err(error) => return failed(folder, error),
    };
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(is_transcript_name(&path).then_some(path));
        } else if depth == MAX_DEPTH {
            failed(&path, io::Error::other(format!("it is more than {MAX_DEPTH} folders deep")));
        } else if !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")) {
            walk(&path, depth + 1, found, failed);
        }
    }
}

fn transcripts_under(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    walk(folder, 0, &mut found, &mut |_, _| {});
    found
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// The first working folder that a transcript of Claude Code's or Codex's names.
fn recorded_folder(path: &Path) -> Option<PathBuf> {
    [4096, HEAD_BYTES].into_iter().find_map(|limit| {
        let mut head = Vec::new();
        crate::transcript::open(path).ok()?.take(limit).read_to_end(&mut head).ok()?;
        let text = String::from_utf8_lossy(&head);
        match text.split_once("\"cwd\":") {
            Some((_, value)) => serde_json::Deserializer::from_str(value).into_iter().next()?.ok(),
            None => Some(text.split_once("<cwd>")?.1.split_once("</cwd>")?.0.into()),
        }
    })
}

/// Where each host keeps its sessions. Set a field where a variable such as `CODEX_HOME` moves it.
#[derive(Clone, Debug)]
pub struct Homes {
    /// `~/.claude`, or `CLAUDE_CONFIG_DIR`.
    pub claude: PathBuf,
    /// `~/.codex`, or `CODEX_HOME`.
    pub codex: PathBuf,
    /// `~/.gemini`.
    pub gemini: PathBuf,
}

impl Homes {
    /// The hosts' default folders under a person's home.
    pub fn under(home: &Path) -> Self {
        Self { claude: home.join(".claude"), codex: home.join(".codex"), gemini: home.join(".gemini") }
    }

    /// The transcripts of sessions that started in `project`, an absolute path, or below it.
    pub fn transcripts(&self, project: &Path) -> Vec<PathBuf> {
        let mut roots = vec![project.to_owned()];
        roots.extend(project.canonicalize().ok().filter(|real| real != project));
        let inside = |folder: &Path| roots.iter().any(|root| folder.starts_with(root));
        let mut found = Vec::new();
        for folder in subfolders(&self.claude.join("projects")) {
            // The folder's name loses the difference between `app/web` and `app-web`; the records keep it.
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let names: Vec<_> = roots.iter().map(|root| dashed(root)).collect();
            if names.iter().any(|root| name.starts_with(crate::excerpt::head(root, 200))) {
                let exact = names.iter().any(|root| *root == name);
                let ours = |path: &PathBuf| recorded_folder(path).map_or(exact, |folder| inside(&folder));
                found.extend(
                    transcripts_under(&folder)
                        .into_iter()
                        .filter(|path| !path.ends_with("journal.jsonl"))
                        .filter(ours),
                );
            }
        }
        for folder in ["sessions", "archived_sessions"] {
            let ours = |path: &PathBuf| recorded_folder(path).is_some_and(|folder| inside(&folder));
            found.extend(transcripts_under(&self.codex.join(folder)).into_iter().filter(ours));
        }
        let hashes: Vec<_> = roots.iter().map(|root| project_hash(root)).collect();
        for folder in subfolders(&self.gemini.join("tmp")) {
            let marked = fs::read_to_string(folder.join(".project_root"))
                .is_ok_and(|root| inside(Path::new(root.trim())));
            let ours = |path: &PathBuf| {
                marked || hashes.iter().any(|hash| folder.ends_with(hash) || opens_with(path, hash))
            };
            found.extend(transcripts_under(&folder.join("chats")).into_iter().filter(ours));
        }
        found
    }
}

fn dashed(folder: &Path) -> String {
    folder.to_string_lossy().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

fn project_hash(folder: &Path) -> String {
    sha256(folder.as_os_str().as_encoded_bytes())
}

fn opens_with(path: &Path, hash: &str) -> bool {
    let mut head = Vec::new();
    let read = crate::transcript::open(path).is_ok_and(|file| file.take(512).read_to_end(&mut head).is_ok());
    read && String::from_utf8_lossy(&head).contains(hash)
}
