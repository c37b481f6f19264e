//! One settings file of the user's: changed in one step, and restored to the byte if nobody else has touched it.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use counterfoil_local::{Home, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use serde::{Deserialize, Serialize};

const BOM: &str = "\u{feff}";

pub struct Settings {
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

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let old = match exact_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(|error| unreadable(&path, &error.to_string()))?),
        };
        let new = old.as_deref().unwrap_or("").trim_start_matches(BOM).into();
        Ok(Self { path, old, new })
    }

    pub fn edit(&mut self, change: impl FnOnce(&str) -> Result<String, String>) -> Result<()> {
        self.new = change(&self.new).map_err(|cause| unreadable(&self.path, &cause))?;
        Ok(())
    }

    /// What the file said before `setup` first changed it.
    pub fn original(&self) -> String {
        let backup = backup_file(&self.path)
            .and_then(|file| serde_json::from_slice::<Backup>(&fs::read(file).ok()?).ok());
        backup.map_or(self.old.clone(), |backup| backup.original).unwrap_or_default()
    }

    /// Returns the path if the file changed.
    pub fn write(self, is_removal: bool) -> Result<Option<PathBuf>> {
        let (old, backup_file) = (self.old.as_deref().unwrap_or(""), backup_file(&self.path));
        if old.trim_start_matches(BOM) == self.new {
            let _ = backup_file.filter(|_| is_removal).map(fs::remove_file);
            return Ok(None);
        }
        let backup = backup_file
            .as_ref()
            .and_then(|file| serde_json::from_slice::<Backup>(&fs::read(file).ok()?).ok());
        let has_been_edited =
            backup.as_ref().is_some_and(|backup| backup.written_sha256 != sha256(old.as_bytes()));
        let mark = if old.starts_with(BOM) { BOM } else { "" };
        let mut new = Some(format!("{mark}{}", self.new)).filter(|_| !matches!(self.new.trim(), "" | "{}"));
        let original = backup.map(|backup| backup.original);
        // Settings that held our entries before there was a backup, as in a clone, have no original.
        let is_clean = |original: &Option<String>| {
            original.as_deref().is_none_or(|text| !super::json::mentions_foil(text))
        };
        if let Some(original) =
            original.clone().filter(|original| is_removal && !has_been_edited && is_clean(original))
        {
            new = original;
        }
        let failed = |error: io::Error| {
            Error::new(ErrorCode::Io, format!("cannot write {}: {error}", self.path.display()))
        };
        match &new {
            Some(text) => replace(&self.path, text.as_bytes(), 0o666).map_err(failed)?,
            None if self.path.is_symlink() => {
                replace(&self.path, self.new.as_bytes(), 0o666).map_err(failed)?
            }
            None => {
                fs::remove_file(&self.path).map_err(failed)?;
                let _ = self.path.parent().filter(|_| !self.path.ends_with(".mcp.json")).map(fs::remove_dir);
            }
        }
        match (backup_file, new) {
            (Some(file), Some(text)) if !is_removal => {
                let backup = Backup {
                    original: original.filter(|_| !has_been_edited).unwrap_or(self.old),
                    written_sha256: sha256(text.as_bytes()),
                };
                let _ = file
                    .parent()
                    .map(|folder| fs::DirBuilder::new().recursive(true).mode(0o700).create(folder));
                let _ = replace(&file, &serde_json::to_vec(&backup)?, 0o600);
            }
            (file, _) => drop(file.map(fs::remove_file)),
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

/// Whether `setup` wrote to this file, and has not been told to remove that.
pub fn was_set_up(path: &Path) -> bool {
    backup_file(path).is_some_and(|file| file.exists())
}

fn unreadable(path: &Path, cause: &str) -> Error {
    Error::new(
        ErrorCode::BadSettings,
        format!("cannot read {}: {}", path.display(), user_file::complaint(cause)),
    )
    .hint("nothing was changed; mend it first")
}

/// Writes through a link, and keeps the file's permissions.
fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Ok(about) = fs::metadata(&path) {
        file.as_file().set_permissions(about.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failed| failed.error)
}
