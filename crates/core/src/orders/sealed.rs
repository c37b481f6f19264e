//! Stores sealed tests in the key folder, which sandboxes and hooks hide from agents. The gate runs them.
//!
//! ```text
//! teams/<ledger>/sealed/<digest>.tar     the files
//! teams/<ledger>/sealed/<place>.json     a folder that they were read from, which is hidden too
//! ```

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use counterfoil_gate::{SealedFile, is_junk};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::home::Source;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk, user_file};
use counterfoil_model::error::{Cause, Error, ErrorCode, Result};
use counterfoil_model::id::{abbreviate, sha256};
use counterfoil_model::order::Order;
use counterfoil_model::team::Role;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;

/// The tests of one order.
pub(super) struct SealedTests {
    pub digest: String,
    pub files: Vec<SealedFile>,
    /// None if they are already stored.
    source: Option<Source>,
}

impl SealedTests {
    /// A placeholder for an amendment that keeps the tests and runs nothing, which any machine can make.
    pub(super) fn unread(digest: &str) -> Self {
        Self { digest: digest.into(), files: Vec::new(), source: None }
    }
}

pub(super) fn read_tests(session: &Session, given: &Path) -> Result<SealedTests> {
    let bad = |cause: Cause| {
        Error::caused_by(ErrorCode::BadSealed, format!("cannot seal {}", given.display()), cause).hint(
            "name a folder of its own, outside the repository, with the tests at their paths from the \
             repository's root, such as DIR/tests/test_hidden.py",
        )
    };
    let folder = session.paths.dir.join(given).canonicalize().map_err(|error| bad(error.into()))?;
    let overlaps = |other: &Path| {
        other.canonicalize().is_ok_and(|other| folder.starts_with(&other) || other.starts_with(&folder))
    };
    let checkouts = session.paths.worktrees().into_iter().map(|worktree| worktree.root);
    let mut exposed = checkouts.chain([session.paths.common.clone(), session.home.cache.clone()]);
    if let Some(other) = exposed.find(|other| overlaps(other)) {
        return Err(bad(format!("it overlaps {}, where agents work", other.display()).into()));
    }
    if overlaps(&session.home.dir) {
        return Err(bad("it overlaps the key folder".into()));
    }
    // Otherwise a worker's own order could have a check read them.
    let actor = session.actor()?;
    let is_foreign = |source: &Source| source.by != actor.name && overlaps(&source.folder);
    let foreign = session.home.sources().into_iter().find(is_foreign);
    if let Some(source) = foreign.filter(|_| actor.role != Role::Operator) {
        return Err(bad(format!("it contains tests that {} has sealed", source.by).into()));
    }
    let files = read_folder(&folder).map_err(|error| bad(error.into()))?;
    let paths = files.iter().map(|file| file.path.clone()).collect();
    let source = Some(Source { folder, files: paths, by: actor.name });
    Ok(SealedTests { digest: digest(&files), files, source })
}

/// Call this before recording the event that names the tests, so that no order is ever without them.
pub(super) fn store_tests(ledger: &Ledger, sealed: &SealedTests) -> Result<()> {
    let Some(source) = &sealed.source else { return Ok(()) };
    let store = ledger.home.sealed(&ledger.team()?.ledger);
    Home::make_private(&store)?;
    let archive = store.join(format!("{}.tar", sealed.digest));
    pack(&sealed.files).and_then(|packed| disk::put(&archive, &[&packed])).at("write", &archive)?;
    let source_file =
        store.join(format!("{}.json", &sha256(source.folder.as_os_str().as_encoded_bytes())[..16]));
    disk::save(&source_file, source).at("write", &source_file)
}

/// The order's sealed tests, if it has any. Fails on a machine that lacks them.
pub(super) fn load_tests(ledger: &Ledger, order: &Order) -> Result<Option<SealedTests>> {
    let (id, Some(wanted)) = (&order.id, &order.spec.sealed) else { return Ok(None) };
    let archive = ledger.home.sealed(&ledger.team()?.ledger).join(format!("{wanted}.tar"));
    let is_digest = wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
    let state = match is_digest.then(|| unpack(&archive)) {
        Some(Ok(files)) if digest(&files) == *wanted => {
            return Ok(Some(SealedTests { digest: wanted.clone(), files, source: None }));
        }
        Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => "not on this machine",
        Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => "hidden from this process",
        _ => "damaged on this machine",
    };
    Err(Error::new(ErrorCode::SealedMissing, format!("the sealed tests of {id} are {state}")).hint(format!(
        "a gate that has them evaluates the submitted work. To give them to this one, the order's author runs: \
         foil gate {id} --sealed DIR"
    )))
}

pub(super) fn load_files(ledger: &Ledger, order: &Order) -> Result<Vec<SealedFile>> {
    Ok(load_tests(ledger, order)?.map(|sealed| sealed.files).unwrap_or_default())
}

/// Stores a copy of the sealed tests of an order that was filed on another machine.
pub fn import_sealed_tests(session: &Session, order: &Order, folder: &Path) -> Result<()> {
    let (id, sealed) = (&order.id, read_tests(session, folder)?);
    let message = match &order.spec.sealed {
        Some(wanted) if *wanted == sealed.digest => return store_tests(session, &sealed),
        Some(wanted) => {
            let (found, wanted) = (abbreviate(&sealed.digest), abbreviate(wanted));
            format!("{} has the digest {found}, and the sealed tests of {id} have {wanted}", folder.display())
        }
        None => format!("{id} has no sealed tests"),
    };
    Err(Error::new(ErrorCode::BadSealed, message).hint(format!(
        "paths, content and executable bits have to be as filed; to seal other tests: foil amend {id} FILE --sealed DIR"
    )))
}

/// The folder's files, sorted by path, without tools' caches.
fn read_folder(root: &Path) -> io::Result<Vec<SealedFile>> {
    let (mut files, mut folders, mut remaining) = (Vec::new(), vec![root.to_owned()], MAX_BYTES);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let full = entry?.path();
            let inside = full.strip_prefix(root).unwrap_or(&full);
            let refused = |cause: &str| io::Error::other(format!("{} {cause}", inside.display()));
            let path = inside.to_str().ok_or_else(|| refused("has a name that is not UTF-8"))?;
            let metadata = full.symlink_metadata()?;
            if full.ends_with(".git") || is_junk(root, path) {
                continue;
            } else if metadata.is_dir() {
                folders.push(full);
                continue;
            } else if !metadata.is_file() {
                return Err(refused("is a link or a special file"));
            } else if files.len() == MAX_FILES || metadata.len() > remaining {
                let limit = format!("it is over the limit of {MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
                return Err(io::Error::other(limit));
            }
            let content = user_file::bytes_within(&full, remaining)
                .map_err(|error| refused(&format!("cannot be read: {error}")))?;
            remaining -= content.len() as u64;
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            files.push(SealedFile { path: path.into(), is_executable, content });
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    if files.is_empty() { Err(io::Error::other("it contains no files")) } else { Ok(files) }
}

/// The digest is stored in the ledger, so its format must never change.
fn digest(files: &[SealedFile]) -> String {
    let line = |file: &SealedFile| format!("{:o} {} {}\0", mode(file), sha256(&file.content), file.path);
    sha256(files.iter().map(line).collect::<String>().as_bytes())
}

fn mode(file: &SealedFile) -> u32 {
    if file.is_executable { 0o755 } else { 0o644 }
}

fn pack(files: &[SealedFile]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(mode(file));
        header.set_size(file.content.len() as u64);
        archive.append_data(&mut header, &file.path, &file.content[..])?;
    }
    archive.into_inner()
}

fn unpack(archive: &Path) -> io::Result<Vec<SealedFile>> {
    let read = |entry: io::Result<tar::Entry<File>>| {
        let (mut entry, mut content) = (entry?, Vec::new());
        entry.read_to_end(&mut content)?;
        let path = entry.path()?.to_string_lossy().into_owned();
        Ok(SealedFile { path, is_executable: entry.header().mode()? & 0o100 != 0, content })
    };
    tar::Archive::new(File::open(archive)?).entries()?.map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_survive_an_archive_round_trip() {
        let (folder, long) = (tempfile::tempdir().unwrap(), format!("tests/{}.py", "é".repeat(100)));
        for path in [&*long, "run.sh", "tests/__pycache__/a.pyc", ".git/HEAD", ".DS_Store"] {
            disk::put(&folder.path().join(path), &[path.as_bytes()]).unwrap();
        }
        fs::set_permissions(folder.path().join("run.sh"), fs::Permissions::from_mode(0o700)).unwrap();
        let files = read_folder(folder.path()).unwrap();
        let found: Vec<_> = files.iter().map(|file| (&*file.path, file.is_executable)).collect();
        assert_eq!(found, [("run.sh", true), (&*long, false)]);
        let archive = folder.path().join("a.tar");
        fs::write(&archive, pack(&files).unwrap()).unwrap();
        assert_eq!(unpack(&archive).unwrap(), files);
    }
}
