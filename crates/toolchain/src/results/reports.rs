//! Finds the JUnit reports that a run wrote into the checkout. What was committed or there before does not count.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finished::Finished;
use super::{Results, junit};
use crate::among;

/// Installed packages, and the folders into which builds copy a project's sample files.
const PASSED_OVER: &str = ".git .gradle .nox .tox .venv __pycache__ classes node_modules resources site-packages \
                           test-classes vendor";

/// XML files, each with its inode and the time of its last change.
pub(super) type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) fn before_run(root: &Path) -> Stamps {
    xml_files(root)
}

pub(super) fn read(run: &Finished, older: &Stamps, results: &mut Results) {
    // Beside a runner that was recorded, a report is either that runner's own or a product of its tests.
    if results.is_recorded {
        return;
    }
    for (file, stamp) in xml_files(run.root) {
        if older.get(&file) == Some(&stamp) {
            continue;
        }
        let (Some(path), Some(text)) = (run.relative(&file), run.text(&file)) else { continue };
        if text.contains("<testsuite") && run.tree.read(&path).is_none_or(|bytes| bytes != text.as_bytes()) {
            junit::read(run, &text, results);
        }
    }
}

fn xml_files(root: &Path) -> Stamps {
    let (mut found, mut folders) = (Stamps::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        // Of cargo's large output, only nextest's part holds reports.
        let is_cargos = folder.ends_with("target") && folder.join(".rustc_info.json").exists();
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let name = name.to_string_lossy();
            if kind.is_dir() && !among(&name, PASSED_OVER) && (!is_cargos || name == "nextest") {
                folders.push(entry.path());
            } else if kind.is_file()
                && name.ends_with(".xml")
                && let Ok(file) = entry.metadata()
            {
                found.insert(entry.path(), (file.ino(), file.ctime(), file.ctime_nsec()));
            }
        }
    }
    found
}
