//! The mounts that give a job its own view of the file system, in the order to make them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::toolchains;
use crate::layout::{Access, Layout};
use crate::process::Job;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Mount {
    /// What the machine has at this path.
    Real {
        writable: bool,
    },
    /// An empty folder that cannot be written.
    EmptyFolder,
    /// Something that can be neither opened nor connected to.
    DeadFile,
    /// An empty, writable folder that vanishes with the job.
    Scratch,
    /// Only the harmless devices: root could read the keys from a disk.
    Devices,
    Link(PathBuf),
}

/// Parents come before their children.
pub(super) type View = BTreeMap<PathBuf, Mount>;

pub(super) fn of(job: &Job, layout: &Layout) -> View {
    let mut wanted = View::from([("/dev".into(), Mount::Devices)]);
    if layout.access(Path::new("/tmp")) == Access::Read {
        wanted.insert("/tmp".into(), Mount::Scratch);
        for path in toolchains::in_tmp(job) {
            expose(&path, layout, &mut wanted);
        }
    }
    if layout.access(Path::new("/var/tmp")) == Access::Read && is_unused("/var/tmp", job) {
        wanted.insert("/var/tmp".into(), Mount::Scratch);
    }
    for (path, access) in &layout.rules {
        let mount = match access {
            Access::Hidden if path.is_dir() => Mount::EmptyFolder,
            Access::Hidden => Mount::DeadFile,
            Access::Read | Access::Write => Mount::Real { writable: *access == Access::Write },
        };
        wanted.insert(path.clone(), mount);
    }
    without_redundant(wanted)
}

fn is_unused(folder: &str, job: &Job) -> bool {
    let mut named =
        job.env.iter().flat_map(|(_, value)| std::env::split_paths(value)).chain([job.dir.clone()]);
    Path::new(folder).canonicalize().is_ok_and(|real| real == *folder)
        && !named.any(|path| path.starts_with(folder))
}

/// Makes a path readable under the name it was given, unless the walls say otherwise.
fn expose(path: &Path, layout: &Layout, wanted: &mut View) {
    let Ok(real) = path.canonicalize() else { return };
    for link in path.ancestors().filter(|above| above.is_symlink()) {
        let folder = link.parent().and_then(|parent| parent.canonicalize().ok());
        if let (Some(folder), Some(name), Ok(target)) = (folder, link.file_name(), link.canonicalize()) {
            wanted.insert(folder.join(name), Mount::Link(target));
        }
    }
    if layout.access(&real) == Access::Read {
        wanted.entry(real).or_insert(Mount::Real { writable: false });
    }
}

/// Each mount costs time, and a needless one would stop renames across it.
fn without_redundant(wanted: View) -> View {
    let mut view = View::new();
    for (path, mount) in wanted {
        let outer = path.ancestors().find_map(|above| view.get(above));
        let needed = match (&mount, outer) {
            (Mount::Link(_), outer) => outer == Some(&Mount::Scratch),
            (Mount::EmptyFolder | Mount::DeadFile, Some(Mount::EmptyFolder)) => false,
            (mount, outer) => outer != Some(mount),
        };
        if needed {
            view.insert(path, mount);
        }
    }
    view
}
