//! Confinement on Linux, three ways.
//!
//! bubblewrap builds a `view` of the file system and adds a process namespace. Without it, the child
//! builds the same view itself (`mounts`) and Landlock keeps it from changing that view or reaching
//! other processes. Where namespaces are forbidden, as in most containers, Landlock works alone
//! (`ruleset`), with the limits listed there.

mod bubblewrap;
mod mounts;
mod ruleset;
mod toolchains;
mod view;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use crate::Error;
use crate::layout::Layout;
use crate::process::{Job, Outcome, Restraint};
pub(crate) use bubblewrap::wrap as bubblewrap;

/// Landlock confinement, prepared in the parent and entered by the child.
///
/// Restricting a thread of `foil` instead would put that thread, and so the memory that holds the
/// gate's key, within the job's reach.
pub(crate) struct Cell {
    mounts: Option<mounts::Mounts>,
    ruleset: OwnedFd,
}

impl Cell {
    pub(crate) fn with_mounts(job: &Job, layout: &Layout) -> io::Result<Self> {
        let mounts = mounts::Mounts::prepare(&view::of(job, layout), &job.dir)?;
        Ok(Self { mounts: Some(mounts), ruleset: ruleset::over_mounts()? })
    }

    pub(crate) fn alone(job: &Job, layout: &Layout) -> io::Result<Self> {
        Ok(Self { mounts: None, ruleset: ruleset::enforcing(job, layout)? })
    }

    /// Runs between fork and exec, so it must not allocate.
    #[expect(unsafe_code, reason = "the landlock crate does not promise that its wrapper never allocates")]
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        self.mounts.iter_mut().try_for_each(mounts::Mounts::enter)?;
        // This also stops root from getting its capabilities back at exec.
        set_no_new_privs(true)?;
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        // SAFETY: the call takes an open descriptor and flags, and no memory.
        match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

pub(crate) fn run_in(
    cell: io::Result<Cell>,
    job: &Job,
    on_output: &mut dyn FnMut(&[u8]),
) -> Result<Outcome, Error> {
    let cell = Some(cell.map_err(Error::preparing(&job.dir))?);
    job.run_restrained(Restraint { cell, ..Restraint::untrusted() }, on_output)
}
