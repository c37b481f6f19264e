//! Expands the paths that were given into a list of transcript files.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_hosts::subagent_folders;
use counterfoil_hosts::transcript::walk;

use crate::report::UnreadFile;

pub(crate) struct Input {
    pub path: PathBuf,
    /// It was named, rather than found in a folder, and so must be a transcript.
    pub named: bool,
}

/// Every file to read, each once.
pub(crate) fn expand(paths: &[PathBuf], unreadable: &mut Vec<UnreadFile>) -> Vec<Input> {
    let identity =
        |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).map_err(|_| path.to_owned());
    let identities: Vec<_> = paths.iter().map(|path| identity(path)).collect();
    let named: HashSet<_> = identities.iter().collect();
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for (path, own) in paths.iter().zip(&identities) {
        let mut found = Vec::new();
        let mut on_error = |path: &Path, error| unreadable.push(UnreadFile::new(path, error));
        if path.is_dir() {
            found = walk(path, &mut on_error);
        } else if seen.insert(own.clone()) {
            inputs.push(Input { path: path.clone(), named: true });
            for folder in subagent_folders(path).filter(|folder| folder.is_dir()) {
                found.extend(walk(&folder, &mut on_error));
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
