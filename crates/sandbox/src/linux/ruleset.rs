//! Spells a layout as Landlock rules.
//!
//! Landlock can only allow, and a right given to a folder reaches everything below it. So a folder
//! above a hidden one gets no more than the hidden one does, and its other entries get their rights
//! one by one. When Landlock works alone, it follows that:
//!
//! - nothing new can be made directly in such a folder (`/tmp`, if a checkout lies below it);
//! - names, sizes and modes in hidden folders can be seen, and modes and times can be changed;
//! - a hidden socket is out of reach only on kernels with Landlock ABI 9 or later.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::{mounts, toolchains};
use crate::layout::{Access, Layout};
use crate::process::Job;

/// Older kernels enforce the part that they know.
const NEWEST: ABI = ABI::V9;

type Rights = BitFlags<AccessFs>;

/// Leaves files to the mounts. Any ruleset forbids changing those, and looking into other processes.
pub(super) fn over_mounts() -> io::Result<OwnedFd> {
    build(&BTreeMap::from([("/".into(), rights(Access::Write))]))
}

pub(super) fn enforcing(job: &Job, layout: &Layout) -> io::Result<OwnedFd> {
    let system = [("/dev", Access::Hidden), ("/proc", Access::Read), ("/sys", Access::Read)];
    let mut wanted: BTreeMap<PathBuf, Rights> =
        system.map(|(path, access)| (path.into(), rights(access))).into();
    let shared = ["/dev/ptmx", "/dev/pts", "/dev/shm", "/tmp", "/var/tmp"];
    for path in mounts::DEVICES.iter().chain(&shared).filter_map(|path| fs::canonicalize(path).ok()) {
        if layout.access(&path) != Access::Hidden {
            wanted.insert(path, rights(Access::Write));
        }
    }
    if layout.access(Path::new("/tmp")) == Access::Read {
        let needed = toolchains::in_tmp(job).into_iter().filter_map(|path| path.canonicalize().ok());
        let read_only = needed.filter(|path| layout.access(path) == Access::Read);
        wanted.extend(read_only.map(|path| (path, rights(Access::Read))));
        // Once /tmp has to be split, nobody can add to it, so its other entries need not be writable.
        let mut below = layout.rules.iter().filter(|(path, _)| path.starts_with("/tmp"));
        if below.any(|(path, access)| *access != Access::Write && !is_socket(path)) {
            wanted.remove(Path::new("/tmp"));
        }
    }
    for (path, access) in &layout.rules {
        // Denying no more than connection keeps the folders above a socket, often /tmp, whole.
        let unreachable = *access == Access::Hidden && is_socket(path);
        let around =
            path.ancestors().skip(1).find_map(|above| wanted.get(above)).copied().unwrap_or_default();
        wanted.insert(
            path.clone(),
            if unreachable { around & !AccessFs::ResolveUnix } else { rights(*access) },
        );
    }
    build(&wanted)
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}

/// Listing is allowed everywhere, because build tools list the folders above the one they run in.
fn rights(access: Access) -> Rights {
    match access {
        Access::Hidden => AccessFs::ReadDir.into(),
        Access::Read => AccessFs::from_read(NEWEST) | AccessFs::ResolveUnix,
        Access::Write => AccessFs::from_all(NEWEST),
    }
}

fn build(wanted: &BTreeMap<PathBuf, Rights>) -> io::Result<OwnedFd> {
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .and_then(Ruleset::create)
        .map_err(io::Error::other)?;
    grant(&mut ruleset, wanted, Path::new("/"), Rights::empty())?;
    Option::from(ruleset).ok_or_else(|| io::Error::other("this kernel has no Landlock"))
}

/// Gives `path` the rights that all of its contents share, then descends to give out the rest.
fn grant(
    ruleset: &mut RulesetCreated,
    wanted: &BTreeMap<PathBuf, Rights>,
    path: &Path,
    inherited: Rights,
) -> io::Result<()> {
    let own = wanted.get(path).copied().unwrap_or(inherited);
    let below = || wanted.range(path.to_owned()..).take_while(|(deeper, _)| deeper.starts_with(path));
    let shared = below().fold(own, |shared, (_, rights)| shared & *rights);
    allow(ruleset, path, shared)?;
    let mut children: BTreeSet<PathBuf> = below()
        .filter_map(|(deeper, _)| Some(path.join(deeper.strip_prefix(path).ok()?.iter().next()?)))
        .collect();
    if shared != own {
        children.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
    }
    children.iter().try_for_each(|child| grant(ruleset, wanted, child, own))
}

/// Links are not followed: one may point into a hidden folder.
fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: Rights) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
    let rights = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
        FileType::Directory => rights,
        FileType::Symlink => return Ok(()),
        _ => rights & AccessFs::from_file(NEWEST),
    };
    if !rights.is_empty() {
        ruleset.add_rule(PathBeneath::new(file, rights)).map_err(io::Error::other)?;
    }
    Ok(())
}
