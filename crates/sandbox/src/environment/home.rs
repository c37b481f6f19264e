//! Writes into the private home.
//!
//! Earlier checks could write there too, and this code runs outside the sandbox. So it follows no
//! link that it finds: one could lead to the user's own files.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::Error;

pub(super) struct Home {
    private: PathBuf,
}

impl Home {
    pub(super) fn under(private: &Path) -> Result<Self, Error> {
        let canonical = fs::create_dir_all(private).and_then(|()| private.canonicalize());
        Ok(Self { private: canonical.map_err(at(private))? })
    }

    pub(super) fn temporary(&self) -> Result<PathBuf, Error> {
        real_folder(self.private.join("tmp"))
    }

    /// Creates a folder, given relative to the home, and returns its full path.
    pub(super) fn folder(&self, relative: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let home = real_folder(self.private.join("home"))?;
        relative.as_ref().iter().try_fold(home, |above, name| real_folder(above.join(name)))
    }

    /// Replaces a file or, given `None`, removes it: what one check left there must not affect the next.
    pub(super) fn set(&self, relative: impl AsRef<Path>, text: Option<&str>) -> Result<(), Error> {
        let relative = relative.as_ref();
        let folder = self.folder(relative.parent().unwrap_or(Path::new("")))?;
        let file = folder.join(relative.file_name().unwrap_or_default());
        remove(&file)?;
        let Some(text) = text else { return Ok(()) };
        fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())).map_err(at(&file))
    }

    /// Creates a link to `target` in the home. A folder that is already there belongs to a tool, and stays.
    pub(super) fn link(&self, relative: &Path, target: &Path) -> Result<(), Error> {
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
        let parts = relative.parent().zip(relative.file_name()).filter(|_| is_plain && target.exists());
        let Some((above, name)) = parts else { return Ok(()) };
        let link = self.folder(above)?.join(name);
        if link.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        remove(&link)?;
        std::os::unix::fs::symlink(target, &link).map_err(at(&link))
    }
}

/// Ensures that there is an accessible folder at `path`, replacing whatever else is there.
pub(super) fn real_folder(path: PathBuf) -> Result<PathBuf, Error> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() && found.permissions().mode() & 0o700 == 0o700 => Ok(()),
        Ok(found) if found.is_dir() => fs::set_permissions(&path, fs::Permissions::from_mode(0o700)),
        _ => remove(&path).map(|()| fs::create_dir(&path))?,
    }
    .map_err(at(&path))?;
    Ok(path)
}

pub(super) fn remove(path: &Path) -> Result<(), Error> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map_err(at(path)),
        Ok(_) => fs::remove_file(path).map_err(at(path)),
        Err(_) => Ok(()),
    }
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::PrivateHome { path: path.to_owned(), source }
}
