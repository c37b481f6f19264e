//! Takes the secrets that an engine was given out of the files that it wrote, before they are committed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use counterfoil_git::Git;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{disk, user_file};
use counterfoil_model::error::Result;
use counterfoil_model::text::{Secrets, one_line};

const MAX_BYTES: u64 = 256 << 20;

/// Renames the files whose paths contain a secret. A value that a path on `base` has is the project's own.
pub(super) fn mask_names(
    secrets: &Secrets,
    work: &Path,
    paths: &[u8],
    git: &Git,
    base: Option<&str>,
) -> Result<Vec<String>> {
    const MAX_NAME_BYTES: usize = 200;
    if secrets.find(&String::from_utf8_lossy(paths)).is_none() {
        return Ok(Vec::new());
    }
    let list = |base| git.run(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", base]);
    let before = base.map(list).transpose()?.unwrap_or_default();
    let (work, mut masked) = (work.canonicalize().at("read", work)?, Vec::new());
    for path in paths.split(|byte| *byte == 0) {
        let Some((variable, _)) = secrets.find(&String::from_utf8_lossy(path)) else { continue };
        let (file, clean) = (work.join(OsStr::from_bytes(path)), secrets.mask_added(path, &before));
        if clean == path || !has_no_symlink_parent(&file) {
            continue;
        }
        // It goes into the last folder before the secret, which is there already and is no link.
        let same = path.iter().zip(&clean).take_while(|(a, b)| a == b).count();
        let folder = path[..same].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let name = String::from_utf8_lossy(&clean[folder..]).replace('/', "-");
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let folder = Path::new(OsStr::from_bytes(&path[..folder]));
        let (mut new, mut count) = (folder.join(name), 1);
        while work.join(&new).symlink_metadata().is_ok() {
            count += 1;
            new = folder.join(format!("{name}-{count}"));
        }
        fs::rename(&file, work.join(&new)).at("write", &work.join(&new))?;
        let new = one_line(&new.to_string_lossy(), 80);
        masked.push(format!("the value of ${variable} into the name of {new}"));
    }
    Ok(masked)
}

/// It exists, and none of its folders is a link, which may lead out of the workspace.
fn has_no_symlink_parent(file: &Path) -> bool {
    file.symlink_metadata().is_ok()
        && file.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
}

/// `paths` each end in a NUL. A value that the file had on `base` is the project's own. Returns what was masked.
pub(super) fn mask(
    secrets: &Secrets,
    work: &Path,
    paths: &[u8],
    git: &Git,
    base: Option<&str>,
) -> Result<Vec<String>> {
    let (work, mut masked) = (work.canonicalize().at("read", work)?, Vec::new());
    for path in paths.split(|byte| *byte == 0) {
        let (name, file) = (String::from_utf8_lossy(path), work.join(OsStr::from_bytes(path)));
        if !has_no_symlink_parent(&file) {
            continue;
        }
        // For a symbolic link, git stores its target.
        let content = match fs::read_link(&file) {
            Ok(target) => Some(target.as_os_str().as_bytes().to_vec()),
            Err(_) => file.is_file().then(|| user_file::bytes_within(&file, MAX_BYTES).ok()).flatten(),
        };
        let Some(content) = content else { continue };
        let Some((variable, _)) = secrets.find(&String::from_utf8_lossy(&content)) else { continue };
        let before = base.map(|base| git.blob(base, &name)).transpose()?.flatten().unwrap_or_default();
        let clean = secrets.mask_added(&content, &before);
        if clean == content {
            continue;
        }
        let about = file.symlink_metadata().at("read", &file)?;
        let written = if about.is_symlink() {
            fs::remove_file(&file).and_then(|()| symlink(OsStr::from_bytes(&clean), &file))
        } else {
            disk::replace(&file, &clean).and_then(|()| fs::set_permissions(&file, about.permissions()))
        };
        written.at("write", &file)?;
        masked.push(format!("the value of ${variable} into {}", one_line(&name, 80)));
    }
    Ok(masked)
}
