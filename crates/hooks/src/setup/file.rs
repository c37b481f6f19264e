//! One settings file of the user's: changed atomically, and restored to the byte if nobody else has touched it.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use counterfoil_hosts::hook_settings::has_our_entries;
use counterfoil_hosts::settings::SettingsError;
use counterfoil_local::{Home, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use serde::{Deserialize, Serialize};

const BOM: &str = "\u{feff}";

pub struct SettingsFile {
    path: PathBuf,
    /// None if there is no file.
    old: Option<String>,
    /// Without a byte order mark. Empty when nothing would be left in it.
    new: String,
}

/// What a file was before `setup` first changed it.
#[derive(Serialize, Deserialize)]
struct Backup {
    original: Option<String>,
    written_sha256: String,
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        let old = match exact_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(|error| unreadable(&path, error))?),
        };
        let new = old.as_deref().unwrap_or("").trim_start_matches(BOM).into();
        Ok(Self { path, old, new })
    }

    pub fn edit(&mut self, change: impl FnOnce(&str) -> Result<String, SettingsError>) -> Result<()> {
        self.new = change(&self.new).map_err(|cause| unreadable(&self.path, cause))?;
        Ok(())
    }

    fn backup(&self) -> Option<Backup> {
        serde_json::from_slice(&fs::read(backup_file(&self.path)?).ok()?).ok()
    }

    /// The file's text before `setup` first changed it.
    pub fn original(&self) -> String {
        self.backup().map_or(self.old.clone(), |backup| backup.original).unwrap_or_default()
    }

    /// Returns the path if the file changed. The host's `folder` is removed if that leaves it empty.
    pub fn write(self, is_removal: bool, folder: &Path) -> Result<Option<PathBuf>> {
        let (old, backup_file) = (self.old.as_deref().unwrap_or(""), backup_file(&self.path));
        if old.trim_start_matches(BOM) == self.new {
            remove_backup(backup_file.filter(|_| is_removal));
            return Ok(None);
        }
        let backup = self.backup();
        let has_been_edited =
            backup.as_ref().is_some_and(|backup| backup.written_sha256 != sha256(old.as_bytes()));
        let bom = if old.starts_with(BOM) { BOM } else { "" };
        let mut new = Some(format!("{bom}{}", self.new)).filter(|_| !matches!(self.new.trim(), "" | "{}"));
        let original = backup.map(|backup| backup.original);
        // Settings that held our entries before there was a backup, as in a clone, have no original.
        let is_clean =
            |original: &Option<String>| original.as_deref().is_none_or(|text| !has_our_entries(text));
        if let Some(original) =
            original.clone().filter(|original| is_removal && !has_been_edited && is_clean(original))
        {
            new = original;
        }
        let failed = |error: io::Error| {
            Error::caused_by(ErrorCode::Io, format!("cannot write {}", self.path.display()), error)
        };
        match &new {
            Some(text) => replace(&self.path, text.as_bytes(), 0o666).map_err(failed)?,
            None if self.path.is_symlink() => {
                replace(&self.path, self.new.as_bytes(), 0o666).map_err(failed)?
            }
            None => {
                fs::remove_file(&self.path).map_err(failed)?;
                if self.path.parent() == Some(folder) {
                    fs::remove_dir(folder).or_log("remove the settings folder");
                }
            }
        }
        match (backup_file, new) {
            (Some(file), Some(text)) if !is_removal => {
                let backup = Backup {
                    original: original.filter(|_| !has_been_edited).unwrap_or(self.old),
                    written_sha256: sha256(text.as_bytes()),
                };
                let (parent, content) = (file.parent().unwrap_or(&file), serde_json::to_vec(&backup)?);
                let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(parent);
                created.and_then(|()| replace(&file, &content, 0o600)).or_log("back up a settings file");
            }
            (file, _) => remove_backup(file),
        }
        Ok(Some(self.path))
    }
}

/// The text as it is on disk, since all that is not ours is written back unchanged.
pub fn exact_text(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(user_file::bytes(path)?).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not saved as UTF-8"))
}

fn backup_file(path: &Path) -> Option<PathBuf> {
    let name = sha256(path.as_os_str().as_encoded_bytes());
    Home::from_environment().ok().map(|home| home.dir.join("setup").join(&name[..32]))
}

fn remove_backup(file: Option<PathBuf>) {
    if let Some(file) = file.filter(|file| file.exists()) {
        fs::remove_file(file).or_log("remove the backup of a settings file");
    }
}

/// Whether `setup` wrote to this file, and `setup --remove` has not undone that.
pub fn was_set_up(path: &Path) -> bool {
    backup_file(path).is_some_and(|file| file.exists())
}

fn unreadable(path: &Path, cause: impl ToString) -> Error {
    let message = format!("cannot read {}: {}", path.display(), user_file::parse_error(cause));
    Error::new(ErrorCode::BadSettings, message).hint("nothing was changed; fix it first")
}

/// Writes through a link, and keeps the file's permissions.
fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Ok(metadata) = fs::metadata(&path) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failed| failed.error)
}
