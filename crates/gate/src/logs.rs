//! Keeps each run's full output on this machine, named by its digest.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use counterfoil_model::id::sha256;

use crate::Error;
use crate::error::At;

const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 2000;

/// Stores the output and returns its SHA-256.
pub(crate) fn store(folder: &Path, output: &[u8]) -> Result<String, Error> {
    let sha256 = sha256(output);
    write_private(folder, &format!("{sha256}.log"), output)?;
    prune(folder, MAX_FILES, MAX_TOTAL_BYTES);
    Ok(sha256)
}

/// Writes a whole file or none. Only its owner can read it, since output may hold secrets.
pub(crate) fn write_private(folder: &Path, name: &str, content: &[u8]) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(content).at(folder)?;
    file.persist(folder.join(name)).map(drop).map_err(|failed| failed.error).at(folder)
}

/// Removes the oldest files beyond the limits. Another gate may be doing the same, so it cannot fail.
pub(crate) fn prune(folder: &Path, max_files: usize, max_bytes: u64) {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = found
        .filter_map(|file| {
            let about = file.metadata().ok()?;
            Some((about.modified().ok()?, about.len(), file.path()))
        })
        .collect();
    files.sort();
    let mut total_bytes = 0;
    for (newer, (_, bytes, path)) in files.iter().rev().enumerate() {
        total_bytes += bytes;
        if newer >= max_files || total_bytes > max_bytes {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_oldest_files_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for second in 0..4 {
            let name = second.to_string();
            write_private(folder.path(), &name, b"ten bytes.").unwrap();
            let file = fs::File::open(folder.path().join(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        let left = || ["0", "1", "2", "3"].map(|name| folder.path().join(name).exists());
        prune(folder.path(), 3, 1000);
        assert_eq!(left(), [false, true, true, true]);
        prune(folder.path(), 3, 25);
        assert_eq!(left(), [false, false, true, true]);
    }

    #[test]
    fn output_is_kept_under_its_digest_while_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let digest = store(folder.path(), b"ten bytes.").unwrap();
        prune(folder.path(), 1, 10);
        assert_eq!(fs::read(folder.path().join(format!("{digest}.log"))).unwrap(), b"ten bytes.");
    }
}
