//! Three ways to confine a job on Linux.
//!
//! bubblewrap builds a `view` of the file system and adds a process namespace. Without it, the child
//! builds the same view itself (`mounts`) and Landlock keeps it from changing that view or reaching
//! other processes. Where namespaces are forbidden, as in most containers, Landlock works alone
//! (`ruleset`), with the limits listed there.

mod bubblewrap;
mod mounts;
mod ruleset;
mod sockets;
mod view;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

pub(crate) use self::bubblewrap::wrap as bubblewrap;
use crate::policy::Layout;

/// The kernel's version of Landlock, or 0 if it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Abi(pub(crate) i64);

impl Abi {
    /// Linux 5.19. Before it, a job could move no file to another folder, which compilers do.
    const MOVES: Self = Self(2);
    /// Linux 6.2. Before it, a job could empty any of the user's files.
    const TRUNCATION: Self = Self(3);
    /// Linux 6.12: signals, and sockets that have a name but no path.
    pub(crate) const SCOPES: Self = Self(6);
    /// Sockets that have a path.
    pub(crate) const SOCKET_PATHS: Self = Self(9);

    #[expect(unsafe_code, reason = "the landlock crate does not report the version before it restricts")]
    pub(crate) fn current() -> Self {
        const ASK_FOR_VERSION: u32 = 1;
        // SAFETY: with this flag the call reads no memory.
        let version = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION)
        };
        Self(version.max(0))
    }
}

/// Confinement that is prepared in the parent and applied in the child.
///
/// Restricting a thread of `foil` instead would put that thread, and so the memory with the gate's key,
/// within the job's reach.
#[derive(Default)]
pub(crate) struct Restrictions {
    mounts: Option<mounts::Mounts>,
    ruleset: Option<OwnedFd>,
    sockets: Option<sockets::Filter>,
    /// bubblewrap needs its capabilities to mount, and drops them itself.
    is_for_bubblewrap: bool,
}

impl Restrictions {
    /// A view does not cover sockets that have no path, since the network is shared.
    pub(crate) fn for_bubblewrap(abi: Abi) -> io::Result<Self> {
        let ruleset = (abi >= Abi::SCOPES).then(ruleset::scopes_only).transpose()?;
        Ok(Self { ruleset, is_for_bubblewrap: true, ..Self::default() })
    }

    pub(crate) fn with_mounts(dir: &Path, layout: &Layout, abi: Abi) -> io::Result<Self> {
        let ruleset = Some(ruleset::over_mounts()?);
        if abi < Abi::MOVES {
            return Err(io::Error::other("it needs Linux 5.19 or later"));
        }
        let mounts = mounts::Mounts::prepare(&view::of(layout), dir)?;
        Ok(Self { mounts: Some(mounts), ruleset, ..Self::default() })
    }

    pub(crate) fn landlock_only(layout: &Layout, abi: Abi) -> io::Result<Self> {
        let ruleset = Some(ruleset::enforcing(layout)?);
        if abi < Abi::TRUNCATION {
            return Err(io::Error::other("without namespaces it needs Linux 6.2 or later"));
        }
        Ok(Self { ruleset, ..Self::default() })
    }

    pub(crate) fn without_sockets(self) -> io::Result<Self> {
        Ok(Self { sockets: Some(sockets::Filter::new()?), ..self })
    }

    /// Runs between fork and exec, so it must not allocate.
    #[expect(unsafe_code, reason = "the landlock crate does not promise that its wrapper never allocates")]
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        if let (Some(mounts), Some(ruleset)) = (&mut self.mounts, &self.ruleset) {
            mounts.enter()?;
            ruleset::allow_moves(ruleset)?;
        }
        if !self.is_for_bubblewrap {
            let none = CapabilitySet::empty();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        }
        self.sockets.iter().try_for_each(sockets::Filter::apply)?;
        let Some(ruleset) = &self.ruleset else { return Ok(()) };
        // This also stops root from getting its capabilities back at exec.
        set_no_new_privs(true)?;
        // SAFETY: the call takes an open descriptor and flags, and no memory.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
    }
}

/// The result of a raw system call that returns 0 on success.
fn checked(status: libc::c_long) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
