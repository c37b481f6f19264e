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

enum Step {
    /// Leaves the machine's tree for an empty one.
    NewRoot,
    MakeFolder,
    MakeFile,
    MakeLink(CString),
    Fresh {
        system: &'static CStr,
        options: &'static CStr,
    },
    /// `copy` is taken before any mount covers the source.
    Bind {
        source: CString,
        attributes: u64,
        copy: Option<OwnedFd>,
    },
    Seal {
        recursive: bool,
    },
}

pub(super) struct Mounts {
    steps: Vec<(CString, Step)>,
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
        let mut mounts = Self { steps: Vec::new(), identity, dir: text(dir)? };
        for (path, mount) in view {
            mounts.plan(path, mount)?;
        }
        if view.get(Path::new("/")) == Some(&Mount::EmptyFolder) {
            mounts.bind(Path::new("/proc"), Path::new("/proc"), 0)?;
        }
        for (path, _) in view.iter().filter(|(_, mount)| **mount == Mount::EmptyFolder) {
            mounts.push(path, Step::Seal { recursive: false })?;
        }
        // Root needs no capability to change kernel settings there.
        mounts.push("/proc", Step::Seal { recursive: true })?;
        Ok(mounts)
    }

    fn plan(&mut self, path: &Path, mount: &Mount) -> io::Result<()> {
        let parents: Vec<&Path> = path.ancestors().skip(1).collect();
        parents.iter().rev().try_for_each(|parent| self.push(parent, Step::MakeFolder))?;
        match mount {
            Mount::Real { writable: true } if path == "/" => Ok(()),
            Mount::Real { writable: false } if path == "/" => self.push(path, Step::Seal { recursive: true }),
            // Any folder will do to hold the new root for a moment.
            Mount::EmptyFolder if path == "/" => self.push("/dev", Step::NewRoot),
            Mount::Real { writable } => self.bind(path, path, if *writable { 0 } else { READ_ONLY }),
            Mount::DeadFile => self.bind(Path::new("/dev/null"), path, READ_ONLY | libc::MOUNT_ATTR_NODEV),
            Mount::EmptyFolder => self.fresh(path, c"tmpfs", c"mode=755"),
            Mount::Scratch => self.fresh(path, c"tmpfs", c"mode=1777"),
            Mount::Link(target) => self.push(path, Step::MakeLink(text(target)?)),
            Mount::Devices => {
                self.fresh(path, c"tmpfs", c"mode=755")?;
                for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
                    self.bind(device, device, READ_ONLY)?;
                }
                for (link, target) in DEVICE_LINKS {
                    self.push(link, Step::MakeLink(text(target)?))?;
                }
                self.push("/dev/shm", Step::MakeFolder)?;
                self.fresh(Path::new("/dev/pts"), c"devpts", c"newinstance,ptmxmode=0666,mode=620")
            }
        }
    }

    fn bind(&mut self, source: &Path, path: &Path, attributes: u64) -> io::Result<()> {
        self.push(path, if source.is_dir() { Step::MakeFolder } else { Step::MakeFile })?;
        self.push(path, Step::Bind { source: text(source)?, attributes, copy: None })
    }

    fn fresh(&mut self, path: &Path, system: &'static CStr, options: &'static CStr) -> io::Result<()> {
        self.push(path, Step::MakeFolder)?;
        self.push(path, Step::Fresh { system, options })
    }

    fn push(&mut self, path: impl AsRef<Path>, step: Step) -> io::Result<()> {
        self.steps.push((text(path)?, step));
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
        // Nothing done below may show on the machine.
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        for (_, step) in &mut self.steps {
            if let Step::Bind { source, attributes, copy } = step {
                let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
                let tree = mount::open_tree(CWD, &**source, flags | OpenTreeFlags::AT_RECURSIVE)?;
                restrict(tree.as_fd(), c"", *attributes, true)?;
                *copy = Some(tree);
            }
        }
        self.steps.iter().try_for_each(|(path, step)| step.take(path))?;
        // The folder entered before the mounts belongs to the old view.
        Ok(rustix::process::chdir(&*self.dir)?)
    }
}

impl Step {
    fn take(&self, path: &CStr) -> io::Result<()> {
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
            Self::Fresh { system, options } => {
                mount::mount(*system, path, *system, MountFlags::NOSUID, *options)?
            }
            Self::Bind { copy, .. } => {
                let copy = copy.as_ref().ok_or(io::ErrorKind::NotFound)?;
                mount::move_mount(copy, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
            }
            Self::Seal { recursive } => restrict(CWD, path, READ_ONLY, *recursive)?,
        }
        Ok(())
    }
}

fn text(path: impl AsRef<Path>) -> io::Result<CString> {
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
    match unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &raw const change, size)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
