//! What the fuzz targets share.

use std::path::{Path, PathBuf};

use counterfoil_audit::{Evidence, Watch, WatchInput, audit};
use counterfoil_model::text;
use counterfoil_toolchain::Tree;

/// A target that takes several texts reads them from one input, with this line between them.
pub const BETWEEN: &str = "\n%%\n";

/// The first `N` texts of an input. Those that it lacks are empty.
pub fn parts<const N: usize>(input: &str) -> [&str; N] {
    let mut parts = input.splitn(N, BETWEEN);
    std::array::from_fn(|_| parts.next().unwrap_or(""))
}

/// A commit's files, each written as its path on one line and then its content.
pub struct Files<'a>(pub &'a str);

impl Tree for Files<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let mut files = self.0.split(BETWEEN).filter_map(|file| file.split_once('\n'));
        files.find(|(name, _)| *name == path).map(|(_, content)| content.into())
    }

    fn files_at(&self, path: &str) -> Vec<String> {
        let names = self.0.split(BETWEEN).filter_map(|file| Some(file.split_once('\n')?.0));
        names.filter(|name| std::path::Path::new(name).starts_with(path)).map(str::to_owned).collect()
    }
}

#[track_caller]
pub fn assert_one_inert_line(shown: &str) {
    assert!(!shown.contains('\n') && text::terminal(shown) == shown, "{shown:?}");
}

/// Audits a transcript at once, and then follows it as a hook would, in two instalments.
pub fn audit_and_watch(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path: PathBuf = folder.path().join("session.jsonl");
    let stop = |watch: &mut Watch, transcript: &Path| {
        let session = WatchInput { transcript, evidence: Evidence::default(), max_wait: Default::default() };
        watch.active_findings(session, None).ok()
    };
    let mut resumed = Watch::default();
    let half = bytes[..bytes.len() / 2].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    std::fs::write(&path, &bytes[..half]).unwrap();
    stop(&mut resumed, &path);
    std::fs::write(&path, bytes).unwrap();

    let report = audit(std::slice::from_ref(&path), Evidence::default());
    assert_eq!(report.files as usize + report.unreadable.len(), 1);
    let again = stop(&mut Watch::from_bytes(&resumed.to_bytes()), &path);
    assert_eq!(again, stop(&mut Watch::default(), &path), "saving the state changed the findings");
}
