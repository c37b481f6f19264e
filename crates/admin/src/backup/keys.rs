//! `keys.tar`: files of `$FOIL_HOME`, by their paths there.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use counterfoil_ledger::keys::OwnKey;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk};
use counterfoil_model::error::Result;
use tar::{Archive, Builder, Entry, EntryType};

use super::bad_backup;

/// Files that all teams on the machine share.
const SHARED: [&str; 2] = ["engines.toml", "notary.key"];

/// Files of the home, by what a restore did with them.
#[derive(Debug, Default)]
pub(super) struct Unpacked {
    pub restored: Vec<PathBuf>,
    /// The backup has other content for these, and they stay as they are.
    pub kept: Vec<PathBuf>,
}

/// Returns how many keys the team has here. Other teams' keys are their operators' to copy.
pub(super) fn pack(home: &Home, team: &str, to: &Path) -> Result<usize> {
    let folder = home.team(team).join("keys");
    let keys = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .at("read", &folder)?,
    };
    let shared = SHARED.map(|name| home.dir.join(name)).into_iter().filter(|path| path.exists());
    let sealed = disk::entries(&home.sealed(team)).filter(|path| disk::has_extension(path, &["tar", "json"]));
    let mut archive = Builder::new(File::create_new(to).at("write", to)?);
    for path in keys.iter().cloned().chain(shared).chain(sealed) {
        let name = path.strip_prefix(&home.dir).unwrap_or(&path);
        archive.append_path_with_name(&path, name).at("back up", &path)?;
    }
    archive.finish().at("write", to).map(|()| keys.len())
}

/// Reads the whole archive, so that a truncated or foreign one is refused before anything changes.
pub(super) fn list(archive: &Path) -> Result<Vec<PathBuf>> {
    let read = || {
        let (mut file, mut paths) = (Archive::new(File::open(archive)?), Vec::new());
        for entry in file.entries()? {
            let mut entry = entry?;
            let path = name(&entry)?;
            if io::copy(&mut entry, &mut io::sink())? != entry.size() {
                return Err(io::Error::other(format!("it ends in the middle of {}", path.display())));
            }
            paths.push(path);
        }
        // An archive ends in two blocks of zeros, and the reader has taken the first.
        file.into_inner().read_exact(&mut [0; 512]).map_err(|_| io::Error::other("it is truncated"))?;
        Ok(paths)
    };
    read().map_err(|error| bad_backup(archive, error))
}

fn name(entry: &Entry<File>) -> io::Result<PathBuf> {
    let path = entry.path()?.into_owned();
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    // The tar of macOS puts a file's extended attributes beside it, under `._NAME`.
    let is_known = path.starts_with("teams")
        || SHARED.iter().any(|name| path == Path::new(name))
        || is_attributes(&path);
    if is_plain && is_known {
        Ok(path)
    } else {
        Err(io::Error::other(format!("{} does not belong in it", path.display())))
    }
}

fn is_attributes(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

/// Adds what the home lacks. A file that is there stays, unless it is a key that can no longer be read.
pub(super) fn unpack(archive: &Path, home: &Home) -> Result<Unpacked> {
    let (mut file, mut done) = (Archive::new(File::open(archive).at("read", archive)?), Unpacked::default());
    for entry in file.entries().at("read", archive)? {
        let mut entry = entry.at("read", archive)?;
        let path = home.dir.join(name(&entry).at("read", archive)?);
        let folder = path.parent().unwrap_or(&home.dir);
        Home::make_private(folder)?;
        match entry.header().entry_type() {
            _ if is_attributes(&path) => {}
            EntryType::Directory => Home::make_private(&path)?,
            // Only the shared files can be links, so nothing is ever written through one.
            EntryType::Symlink if folder == home.dir && !path.ends_with("teams") => {
                if fs::symlink_metadata(&path).is_err() {
                    entry.unpack(&path).at("write", &path)?;
                    done.restored.push(path);
                }
            }
            EntryType::Regular => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content).at("read", archive)?;
                restore_file(path, &content, &mut done)?;
            }
            _ => done.kept.push(path),
        }
    }
    Ok(done)
}

fn restore_file(path: PathBuf, content: &[u8], done: &mut Unpacked) -> Result<()> {
    let is_key = path.parent().is_some_and(|folder| folder.ends_with("keys"))
        && path.extension().is_some_and(|ending| ending != "path");
    match fs::read(&path) {
        Ok(found) if found == content => return Ok(()),
        Ok(found) if found.is_empty() || (is_key && OwnKey::read(&path).is_err()) => {
            fs::rename(&path, path.with_added_extension("damaged")).at("move", &path)?;
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {}
        _ => {
            done.kept.push(path);
            return Ok(());
        }
    }
    disk::create_secret(&path, content).at("write", &path)?;
    done.restored.push(path);
    Ok(())
}
