//! Finds the JUnit reports that a run wrote into the checkout, ignoring those that were committed or already there.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_model::log::OrLog;
use counterfoil_syntax::words::among;

use crate::ecosystems::recordings;
use crate::recording::{FinishedRun, junit};
use crate::results::Results;

/// Installed packages, and the folders into which builds copy a project's sample files.
const IGNORED_FOLDERS: &str = ".git .gradle .nox .tox .venv __pycache__ classes node_modules resources site-packages \
                           test-classes vendor";

/// XML files, each with its inode and the time of its last change.
pub(super) type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) fn before_run(root: &Path, places: &[PathBuf]) -> Stamps {
    let mut older = xml_files(root, places);
    // While its reports exist, Gradle considers the tests up to date and writes no new ones.
    older.retain(|file, _| {
        let is_gradle = file.ancestors().nth(2).is_some_and(|folder| folder.ends_with("build/test-results"));
        !(is_gradle && fs::remove_file(file).or_log("remove an old Gradle report").is_some())
    });
    older
}

pub(super) fn read(run: &FinishedRun, places: &[PathBuf], older: &Stamps, results: &mut Results) {
    let mut others = Vec::new();
    let current = xml_files(run.root, places);
    for (file, _) in current.iter().filter(|(file, stamp)| older.get(*file) != Some(stamp)) {
        let (Some(path), Some(text)) = (run.relative(file), run.text(file)) else { continue };
        if text.contains("<testsuite")
            && run.tree.read(&path).is_none_or(|committed| committed != text.as_bytes())
            && !recordings().any(|recording| (recording.read_report)(run, &path, &text, results))
        {
            others.push(text);
        }
    }
    // If a runner was recorded, any other report is either its own or a by-product of its tests.
    if !results.is_recorded {
        others.iter().for_each(|text| junit::read(run, text, results));
    }
}

fn xml_files(root: &Path, places: &[PathBuf]) -> Stamps {
    let is_ignored = |folder: &Path| {
        let (name, parent) = (folder.file_name().unwrap_or_default(), folder.parent().unwrap_or(root));
        // Of cargo's large output, only nextest's part contains reports.
        among(&name.to_string_lossy(), IGNORED_FOLDERS)
            || parent.ends_with("target") && name != "nextest" && parent.join(".rustc_info.json").exists()
    };
    let is_reached = |place: &&PathBuf| {
        let mut parents = place.ancestors().take_while(|folder| *folder != root);
        place.starts_with(root) && !parents.any(|it| it.is_symlink() || is_ignored(it))
    };
    let (mut found, mut pending) = (Stamps::new(), Vec::from_iter(places.iter().filter(is_reached).cloned()));
    let is_xml = |path: &Path| path.extension().is_some_and(|ending| ending == "xml");
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if metadata.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.filter_map(|entry| {
                let (path, is_folder) = (entry.path(), entry.file_type().ok()?.is_dir());
                let is_wanted = if is_folder { !is_ignored(&path) } else { is_xml(&path) };
                is_wanted.then_some(path)
            }));
        } else if metadata.is_file() && is_xml(&path) {
            found.insert(path, (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
        }
    }
    found
}
