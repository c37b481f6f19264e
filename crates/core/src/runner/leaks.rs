//! Takes the secrets that an engine was given out of the files that it wrote, before they are committed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use counterfoil_git::Git;
use counterfoil_model::text::{Secrets, one_line};

use crate::error::{At, Result};
use crate::{disk, user_file};

const MAX_BYTES: u64 = 256 << 20;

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
        // A link may lead out of the workspace.
        let is_plain = file.canonicalize().is_ok_and(|real| real == file && real.is_file());
        let Some(Ok(content)) = is_plain.then(|| user_file::bytes_within(&file, MAX_BYTES)) else { continue };
        let Some((variable, _)) = secrets.find(&String::from_utf8_lossy(&content)) else { continue };
        let before = base.map(|base| git.blob(base, &name)).transpose()?.flatten().unwrap_or_default();
        let clean = secrets.mask_added(&content, &before);
        if clean != content {
            let permissions = fs::metadata(&file).at("read", &file)?.permissions();
            disk::replace(&file, &clean)
                .and_then(|()| fs::set_permissions(&file, permissions))
                .at("write", &file)?;
            masked.push(format!("the value of ${variable} into {}", one_line(&name, 80)));
        }
    }
    Ok(masked)
}
