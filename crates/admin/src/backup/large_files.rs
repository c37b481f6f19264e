//! `lfs/`: the Git LFS files of submitted work, by their SHA-256. A bundle holds only their pointers.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use counterfoil_ledger::store::LONG_TIMEOUT;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::error::Result;
use sha2::{Digest, Sha256};

use super::PINS;

const FOLDER: &str = "lfs";

/// Where git-lfs stores the file, if `id` is a valid object id.
fn stored(paths: &RepoPaths, id: &str) -> Option<PathBuf> {
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| paths.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id))
}

/// Copies the files that submitted commits add to the target, as far as this machine has them.
pub(super) fn pack(paths: &RepoPaths, target: &str, backup: &Path) -> Result<()> {
    if !paths.common.join("lfs/objects").is_dir() {
        return Ok(());
    }
    let (git, pins) = (paths.git().with_timeout(LONG_TIMEOUT), format!("--glob={PINS}*"));
    let landed = git.commit(&format!("refs/heads/{target}"))?.map(|tip| format!("^{tip}"));
    // A pointer is smaller than 1,024 bytes.
    let mut list = vec!["rev-list", "--objects", "--no-object-names", "--filter=blob:limit=1024", &pins];
    list.extend(landed.as_deref());
    let contents = git.run_with_input(&["cat-file", "--batch"], &git.run(&list)?)?;
    let contents = String::from_utf8_lossy(&contents);
    let ids: BTreeSet<&str> = contents.lines().filter_map(|line| line.strip_prefix("oid sha256:")).collect();
    for id in ids {
        if let Some(file) = stored(paths, id).filter(|file| file.exists()) {
            let folder = backup.join(FOLDER);
            fs::create_dir_all(&folder)
                .and_then(|()| fs::copy(&file, folder.join(id)))
                .at("back up", &file)?;
        }
    }
    Ok(())
}

/// Adds the files that the repository lacks. Returns those that are damaged in the backup, by their paths there.
pub(super) fn unpack(paths: &RepoPaths, backup: &Path) -> Result<Vec<String>> {
    let mut damaged = Vec::new();
    for entry in fs::read_dir(backup.join(FOLDER)).into_iter().flatten().flatten() {
        let id = entry.file_name().to_string_lossy().into_owned();
        let is_intact = |file: &Path| digest(file).is_ok_and(|digest| digest == id);
        let Some(file) = stored(paths, &id).filter(|file| !is_intact(file)) else { continue };
        if is_intact(&entry.path()) {
            copy(&entry.path(), &file).at("write", &file)?;
        } else {
            damaged.push(format!("{FOLDER}/{id}"));
        }
    }
    Ok(damaged)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(from)?, &mut temporary)?;
    temporary.as_file().sync_all()?;
    temporary.persist(to)?;
    disk::sync(folder)
}

fn digest(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(file)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        reader.consume(length);
    }
    Ok(counterfoil_model::id::hex(&hasher.finalize()))
}
