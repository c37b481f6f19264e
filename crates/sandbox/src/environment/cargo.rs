//! Gives cargo a home of its own that starts with everything the user has downloaded.
//!
//! Cargo has no read-only cache, so each download is linked, file by file. New ones land beside the links.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::home::{Home, at, real_folder, remove};
use super::scrub;
use crate::allowed::parents;
use crate::host::{Host, Variables};

const STORES: [&str; 3] = ["registry/cache", "registry/index", "git/db"];

/// What `provide` links to.
pub(super) fn lent(host: &Host) -> Vec<PathBuf> {
    let Some(users) = host.tool_home("CARGO_HOME", ".cargo") else { return Vec::new() };
    let [cache, index, repositories] = STORES.map(|store| users.join(store));
    let objects = entries(&repositories).into_keys().map(|name| repositories.join(name).join("objects"));
    objects.chain([cache, index]).collect()
}

pub(super) fn provide(host: &Host, home: &Home, variables: &mut Variables) -> io::Result<()> {
    let own = home.folder(".cargo")?;
    variables.insert("CARGO_HOME".into(), own.clone().into());
    let users = host.tool_home("CARGO_HOME", ".cargo").filter(|users| users.is_dir());
    let file = users
        .iter()
        .flat_map(|users| ["config", "config.toml"].map(|name| users.join(name)))
        .find(|file| file.is_file());
    let settings = file.as_ref().and_then(|file| fs::read_to_string(file).ok());
    // Cargo also reads `.cargo` in every parent folder, and would join the lists of two copies.
    let found_anyway =
        users.as_ref().is_some_and(|users| own.ancestors().any(|above| above.join(".cargo") == *users))
            && file.is_some_and(|file| parents::is_harmless(&file));
    home.set(".cargo/config", None)?;
    home.set(
        ".cargo/config.toml",
        settings.as_deref().filter(|_| !found_anyway).map(scrub::settings).as_deref(),
    )?;
    if found_anyway && settings.is_some_and(|text| text.lines().any(scrub::moves_output)) {
        variables.extend(
            ["CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name.into(), "target".into())),
        );
    }
    let Some(users) = users.filter(|users| users.canonicalize().is_ok_and(|real| real != own)) else {
        return Ok(());
    };
    for store in STORES {
        mirror(&users.join(store), &home.folder(Path::new(".cargo").join(store))?, store == "git/db")?;
    }
    Ok(())
}

/// Adds what `own` lacks. In a git repository only objects are linked, since the rest gets rewritten.
fn mirror(users: &Path, own: &Path, copy: bool) -> io::Result<()> {
    let (theirs, ours) = (entries(users), entries(own));
    // Cargo would try to download through a link whose target the user has since cleaned away.
    for (name, kind) in ours.iter().filter(|(name, _)| !theirs.contains_key(*name)) {
        if kind.is_symlink() {
            remove(&own.join(name))?;
        } else if kind.is_dir() {
            mirror(&users.join(name), &own.join(name), copy)?;
        }
    }
    // FETCH_HEAD names the address that was fetched from, with its login.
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
            // The user's own cargo may be at work, and its lock files come and go.
            added
                .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
                .map_err(at(&to))?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> BTreeMap<OsString, FileType> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    found.filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect()
}
