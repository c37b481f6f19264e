//! Finds the JUnit reports that a run wrote into the checkout. What was committed or there before does not count.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::finished::Finished;
use super::recorder::recordings;
use super::{Results, junit};
use crate::among;

/// Installed packages, and the folders into which builds copy a project's sample files.
const PASSED_OVER: &str = ".git .gradle .nox .tox .venv __pycache__ classes node_modules resources site-packages \
                           test-classes vendor";

/// XML files, each with its inode and the time of its last change.
pub(super) type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) fn before_run(root: &Path) -> Stamps {
    let mut older = xml_files(root);
    // While its reports are there, Gradle takes the tests to be up to date, and writes no new ones.
    older.retain(|file, _| {
        let is_gradles = file.ancestors().nth(2).is_some_and(|folder| folder.ends_with("build/test-results"));
        !(is_gradles && fs::remove_file(file).is_ok())
    });
    older
}

pub(super) fn read(run: &Finished, older: &Stamps, results: &mut Results) {
    let mut others = Vec::new();
    for (file, _) in xml_files(run.root).iter().filter(|(file, stamp)| older.get(*file) != Some(stamp)) {
        let (Some(path), Some(text)) = (run.relative(file), run.text(file)) else { continue };
        if text.contains("<testsuite")
            && run.tree.read(&path).is_none_or(|committed| committed != text.as_bytes())
            && !recordings().any(|recording| (recording.read_report)(run, &path, &text, results))
        {
            others.push(text);
        }
    }
    // Beside a runner that was recorded, another report is either that runner's own or a product of its tests.
    if !results.is_recorded {
        others.iter().for_each(|text| junit::read(run, text, results));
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
