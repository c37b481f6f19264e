//! The mounts that give a job its own view of the file system, in the order to make them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::policy::{Access, Layout};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Mount {
    /// What the machine has at this path.
    Bind {
        writable: bool,
    },
    /// An empty folder that cannot be written.
    EmptyFolder,
    /// Something that can be neither opened nor connected to.
    BlockedFile,
    /// An empty, writable folder that vanishes with the job.
    Scratch,
    /// Only the harmless devices: root could read the keys from a disk.
    Devices,
    Link(PathBuf),
}

/// Parents come before their children.
pub(super) type View = BTreeMap<PathBuf, Mount>;

pub(super) fn of(layout: &Layout) -> View {
    let mut view = View::new();
    for (path, access) in &layout.rules {
        let mount = match access {
            Access::Hidden if path.is_dir() => Mount::EmptyFolder,
            Access::Hidden => Mount::BlockedFile,
            Access::Read | Access::Write => Mount::Bind { writable: *access == Access::Write },
        };
        view.insert(path.clone(), mount);
    }
    view.insert("/dev".into(), Mount::Devices);
    for folder in ["/tmp", "/var/tmp"].map(Path::new).into_iter().filter(|folder| !folder.is_symlink()) {
        if layout.access(folder) == Access::Hidden {
            view.insert(folder.into(), Mount::Scratch);
        }
    }
    for (link, end) in layout.links.iter().filter(|(link, _)| layout.access(link) == Access::Hidden) {
        view.insert(link.clone(), Mount::Link(end.clone()));
    }
    view
}
