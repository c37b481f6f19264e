//! Writes into the private home.
//!
//! Earlier checks could write there too, and this code runs outside the sandbox. So it follows no
//! link that it finds: one could lead to the user's own files.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

pub(super) struct Home {
    private: PathBuf,
}

impl Home {
    pub(super) fn under(private: &Path) -> io::Result<Self> {
        let real = fs::create_dir_all(private).and_then(|()| private.canonicalize());
        Ok(Self { private: real.map_err(at(private))? })
    }

    pub(super) fn temporary(&self) -> io::Result<PathBuf> {
        real_folder(self.private.join("tmp"))
    }

    /// Makes a folder, given from the home, and returns its full path.
    pub(super) fn folder(&self, place: impl AsRef<Path>) -> io::Result<PathBuf> {
        let home = real_folder(self.private.join("home"))?;
        place.as_ref().iter().try_fold(home, |above, name| real_folder(above.join(name)))
    }

    /// Replaces a file or, given `None`, removes it: what a check left there must not steer the next one.
    pub(super) fn set(&self, place: impl AsRef<Path>, text: Option<&str>) -> io::Result<()> {
        let place = place.as_ref();
        let folder = self.folder(place.parent().unwrap_or(Path::new("")))?;
        let file = folder.join(place.file_name().unwrap_or_default());
        remove(&file)?;
        let Some(text) = text else { return Ok(()) };
        fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())).map_err(at(&file))
    }

    /// Puts a link to `target` at a place in the home. A folder there is a tool's own, and stays.
    pub(super) fn link(&self, place: &Path, target: &Path) -> io::Result<()> {
        let is_plain = place.components().all(|part| matches!(part, Component::Normal(_)));
        let (Some(above), Some(name), true) =
            (place.parent(), place.file_name(), is_plain && target.exists())
        else {
            return Ok(());
        };
        let link = self.folder(above)?.join(name);
        if link.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        remove(&link)?;
        std::os::unix::fs::symlink(target, &link).map_err(at(&link))
    }
}

/// Puts a usable folder at `path`, in place of whatever else is there.
pub(super) fn real_folder(path: PathBuf) -> io::Result<PathBuf> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() && found.permissions().mode() & 0o700 == 0o700 => Ok(()),
        Ok(found) if found.is_dir() => fs::set_permissions(&path, fs::Permissions::from_mode(0o700)),
        _ => remove(&path).and_then(|()| fs::create_dir(&path)),
    }
    .map_err(at(&path))?;
    Ok(path)
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map_err(at(path)),
        Ok(_) => fs::remove_file(path).map_err(at(path)),
        Err(_) => Ok(()),
    }
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
