//! Builds a view in a mount namespace of the child's own, for machines without bubblewrap.
//!
//! All strings are made beforehand, because `enter` runs between fork and exec.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::view::{Mount, View};

pub(super) const DEVICES: &[&str] =
    &["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];
const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;

enum MountStep {
    /// Replaces the machine's root with an empty one.
    NewRoot,
    MakeFolder,
    MakeFile,
    MakeLink(CString),
    NewFileSystem {
        system: &'static CStr,
        options: &'static CStr,
    },
    /// `copy` is taken before any mount covers the source.
    Bind {
        source: CString,
        attributes: u64,
        copy: Option<OwnedFd>,
    },
    MakeReadOnly {
        recursive: bool,
    },
}

pub(super) struct Mounts {
    steps: Vec<(CString, MountStep)>,
    identity: [(&'static CStr, String); 3],
    dir: CString,
}

impl Mounts {
    pub(super) fn prepare(view: &View, dir: &Path) -> io::Result<Self> {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        let identity = [
            (c"/proc/self/setgroups", "deny".to_owned()),
            (c"/proc/self/uid_map", format!("{user} {user} 1")),
            (c"/proc/self/gid_map", format!("{group} {group} 1")),
        ];
        let mut mounts = Self { steps: Vec::new(), identity, dir: c_path(dir)? };
        for (path, mount) in view {
            mounts.plan(path, mount)?;
        }
        if view.get(Path::new("/")) == Some(&Mount::EmptyFolder) {
            mounts.bind(Path::new("/proc"), Path::new("/proc"), 0)?;
        }
        for (path, _) in view.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder) {
            mounts.push(path, MountStep::MakeReadOnly { recursive: false })?;
        }
        // Root needs no capability to change kernel settings there.
        mounts.push("/proc", MountStep::MakeReadOnly { recursive: true })?;
        Ok(mounts)
    }

    fn plan(&mut self, path: &Path, mount: &Mount) -> io::Result<()> {
        let parents: Vec<&Path> = path.ancestors().skip(1).collect();
        parents.iter().rev().try_for_each(|parent| self.push(parent, MountStep::MakeFolder))?;
        match mount {
            Mount::Bind { writable: true } if path == "/" => Ok(()),
            Mount::Bind { writable: false } if path == "/" => {
                self.push(path, MountStep::MakeReadOnly { recursive: true })
            }
            // Any folder can be the new root's temporary mount point.
            Mount::EmptyFolder if path == "/" => self.push("/dev", MountStep::NewRoot),
            Mount::Bind { writable } => self.bind(path, path, if *writable { 0 } else { READ_ONLY }),
            Mount::BlockedFile => self.bind(Path::new("/dev/null"), path, READ_ONLY | libc::MOUNT_ATTR_NODEV),
            Mount::EmptyFolder => self.mount_new(path, c"tmpfs", c"mode=755"),
            Mount::Scratch => self.mount_new(path, c"tmpfs", c"mode=1777"),
            Mount::Link(target) => self.push(path, MountStep::MakeLink(c_path(target)?)),
            Mount::Devices => {
                self.mount_new(path, c"tmpfs", c"mode=755")?;
                for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
                    self.bind(device, device, READ_ONLY)?;
                }
                for (link, target) in DEVICE_LINKS {
                    self.push(link, MountStep::MakeLink(c_path(target)?))?;
                }
                self.push("/dev/shm", MountStep::MakeFolder)?;
                self.mount_new(Path::new("/dev/pts"), c"devpts", c"newinstance,ptmxmode=0666,mode=620")
            }
        }
    }

    fn bind(&mut self, source: &Path, path: &Path, attributes: u64) -> io::Result<()> {
        self.push(path, if source.is_dir() { MountStep::MakeFolder } else { MountStep::MakeFile })?;
        self.push(path, MountStep::Bind { source: c_path(source)?, attributes, copy: None })
    }

    fn mount_new(&mut self, path: &Path, system: &'static CStr, options: &'static CStr) -> io::Result<()> {
        self.push(path, MountStep::MakeFolder)?;
        self.push(path, MountStep::NewFileSystem { system, options })
    }

    fn push(&mut self, path: impl AsRef<Path>, step: MountStep) -> io::Result<()> {
        self.steps.push((c_path(path)?, step));
        Ok(())
    }

    pub(super) fn enter(&mut self) -> io::Result<()> {
        if unshare(UnshareFlags::NEWNS).is_err() {
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
            for (file, line) in &self.identity {
                let file = rustix::fs::open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, line.as_bytes())?;
            }
        }
        // Nothing below may propagate to the machine's mounts.
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        for (_, step) in &mut self.steps {
            if let MountStep::Bind { source, attributes, copy } = step {
                let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
                let tree = mount::open_tree(CWD, &**source, flags | OpenTreeFlags::AT_RECURSIVE)?;
                restrict(tree.as_fd(), c"", *attributes, true)?;
                *copy = Some(tree);
            }
        }
        self.steps.iter().try_for_each(|(path, step)| step.apply(path))?;
        // The folder entered before the mounts belongs to the old view.
        Ok(rustix::process::chdir(&*self.dir)?)
    }
}

impl MountStep {
    fn apply(&self, path: &CStr) -> io::Result<()> {
        let mode = Mode::from_raw_mode(0o755);
        match self {
            Self::NewRoot => {
                mount::mount(c"tmpfs", path, c"tmpfs", MountFlags::NOSUID, c"mode=755")?;
                rustix::process::chdir(path)?;
                rustix::process::pivot_root(c".", c".")?;
                mount::unmount(c".", mount::UnmountFlags::DETACH)?;
            }
            Self::MakeFolder | Self::MakeFile if rustix::fs::lstat(path).is_ok() => {}
            Self::MakeFolder => rustix::fs::mkdir(path, mode)?,
            Self::MakeFile => rustix::fs::mknodat(CWD, path, FileType::RegularFile, mode, 0)?,
            Self::MakeLink(target) => rustix::fs::symlink(&**target, path)?,
            Self::NewFileSystem { system, options } => {
                mount::mount(*system, path, *system, MountFlags::NOSUID, *options)?
            }
            Self::Bind { copy, .. } => {
                let copy = copy.as_ref().ok_or(io::ErrorKind::NotFound)?;
                mount::move_mount(copy, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
            }
            Self::MakeReadOnly { recursive } => restrict(CWD, path, READ_ONLY, *recursive)?,
        }
        Ok(())
    }
}

fn c_path(path: impl AsRef<Path>) -> io::Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_bytes())?)
}

#[expect(unsafe_code, reason = "rustix marks it unsafe for the sake of one flag, which is not used")]
fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among the things unshared.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces) }?)
}

/// Adds attributes to a mount. Unlike a remount, this need not repeat those that it already has.
#[expect(unsafe_code, reason = "rustix has no mount_setattr")]
fn restrict(from: BorrowedFd, path: &CStr, attributes: u64, recursive: bool) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (from, size) = (from.as_raw_fd(), size_of_val(&change));
    // SAFETY: both pointers are valid for the call, and `size` is that of the structure.
    super::checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &raw const change, size)
    })
}
