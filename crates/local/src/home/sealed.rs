//! Where the key folder keeps sealed tests, and notes the folders that they were read from.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_model::team::MemberName;
use serde::{Deserialize, Serialize};

use super::Home;
use crate::disk;

/// A folder that sealed tests were read from. It is its owner's to delete.
#[derive(Default, Serialize, Deserialize)]
pub struct Source {
    pub folder: PathBuf,
    /// Once none of these is left, the folder is an ordinary one again.
    pub files: Vec<String>,
    pub by: MemberName,
}

impl Home {
    pub fn sealed(&self, ledger: &str) -> PathBuf {
        self.team(ledger).join("sealed")
    }

    /// Where this machine keeps sealed tests, for each team.
    pub fn sealed_stores(&self) -> Vec<PathBuf> {
        entries(&self.dir.join("teams"))
            .map(|team| team.join("sealed"))
            .filter(|store| store.exists())
            .collect()
    }

    /// The folders outside the home that still hold sealed tests.
    pub fn sealed_sources(&self) -> Vec<PathBuf> {
        self.sources().into_iter().map(|source| source.folder).collect()
    }

    pub fn sources(&self) -> Vec<Source> {
        let stores = self.sealed_stores();
        let notes = stores.iter().flat_map(|store| entries(store));
        let sources =
            notes.filter(|note| note.extension() == Some("json".as_ref())).map(|note| disk::load(&note));
        sources
            .filter(|source: &Source| source.files.iter().any(|file| source.folder.join(file).exists()))
            .collect()
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
