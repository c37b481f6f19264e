//! Gives cargo a private home that starts with everything that the user has downloaded.
//!
//! Cargo has no read-only cache, so each download is linked, file by file. New ones are stored next to the links.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::home::{Home, at, real_folder, remove};
use super::scrub;
use crate::Error;
use crate::user_env::{UserEnv, Variables};

const STORES: [&str; 3] = ["registry/cache", "registry/index", "git/db"];

/// The user's folders that [`configure`] links to.
pub(super) fn shared_paths(user: &UserEnv) -> Vec<PathBuf> {
    let Some(users) = user.tool_home("CARGO_HOME", ".cargo") else { return Vec::new() };
    let [cache, index, repositories] = STORES.map(|store| users.join(store));
    let objects = entries(&repositories).into_keys().map(|name| repositories.join(name).join("objects"));
    objects.chain([cache, index]).collect()
}

pub(super) fn configure(user: &UserEnv, home: &Home, variables: &mut Variables) -> Result<(), Error> {
    let own = home.folder(".cargo")?;
    variables.insert("CARGO_HOME".into(), own.clone().into());
    let users = user.tool_home("CARGO_HOME", ".cargo").filter(|users| users.is_dir());
    let files = users.iter().flat_map(|users| [users.join("config"), users.join("config.toml")]);
    let file = files.into_iter().find(|file| file.is_file());
    let settings = file.as_ref().and_then(|file| fs::read_to_string(file).ok());
    // Cargo also reads `.cargo` in every parent folder, and would concatenate the lists of two copies.
    let is_in_parent =
        users.as_ref().is_some_and(|it| own.ancestors().any(|above| above.join(".cargo") == *it));
    let found_anyway = is_in_parent && file.is_some_and(|file| scrub::is_free_of_credentials(&file));
    let copy = settings.as_deref().filter(|_| !found_anyway).map(scrub::settings);
    home.set(".cargo/config", None)?;
    home.set(".cargo/config.toml", copy.as_deref())?;
    if found_anyway && settings.is_some_and(|text| text.lines().any(scrub::moves_output)) {
        for name in ["CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            variables.insert(name.into(), "target".into());
        }
    }
    let is_separate = |users: &PathBuf| users.canonicalize().is_ok_and(|real| real != own);
    let Some(users) = users.filter(is_separate) else { return Ok(()) };
    for store in STORES {
        mirror(&users.join(store), &home.folder(Path::new(".cargo").join(store))?, store == "git/db")?;
    }
    Ok(())
}

/// Adds the files that are missing from `own`. In a git repository only objects are linked: the rest is rewritten.
fn mirror(users: &Path, own: &Path, copy: bool) -> Result<(), Error> {
    let (theirs, ours) = (entries(users), entries(own));
    // Cargo would try to download through a link whose target the user has since cleaned away.
    for (name, kind) in ours.iter().filter(|(name, _)| !theirs.contains_key(*name)) {
        if kind.is_symlink() {
            remove(&own.join(name))?;
        } else if kind.is_dir() {
            mirror(&users.join(name), &own.join(name), copy)?;
        }
    }
    // FETCH_HEAD names the address that was fetched from, with its credentials.
    for (name, kind) in theirs.iter().filter(|(name, _)| *name != "FETCH_HEAD") {
        if kind.is_dir() {
            let copy = (copy || name == ".git") && name != "objects";
            mirror(&users.join(name), &real_folder(own.join(name))?, copy)?;
        } else if !ours.contains_key(name) {
            let (from, to) = (users.join(name), own.join(name));
            let added = if copy || name == "config.json" {
                fs::copy(from, &to).map(drop)
            } else {
                std::os::unix::fs::symlink(from, &to)
            };
            // The user's own cargo may be running, and its lock files come and go.
            if !added.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
                added.map_err(at(&to))?;
            }
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> BTreeMap<OsString, FileType> {
    crate::entries(folder).filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect()
}
