//! Standard streams that swallow what is written, and report no error.
//!
//! Before `main`, Rust's runtime opens `/dev/null` in place of a closed stream. After that, std takes a
//! write to a stream that is open only for reading for a success.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;

/// A bit for each descriptor that could not be written to when the process started.
static UNWRITABLE: AtomicU8 = AtomicU8::new(0);

// SAFETY: the loader calls each function in this section once, before the runtime starts. This one needs
// nothing of the runtime.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static AT_START: extern "C" fn() = note_unwritable;

extern "C" fn note_unwritable() {
    for number in [1, 2] {
        // SAFETY: only its flags are asked for, and no other thread exists that could open or close it.
        #[allow(unsafe_code)]
        let flags = fcntl_getfl(unsafe { BorrowedFd::borrow_raw(number) });
        if !flags.is_ok_and(|flags| flags.intersects(OFlags::WRONLY | OFlags::RDWR)) {
            UNWRITABLE.fetch_or(1 << number, Ordering::Relaxed);
        }
    }
}

/// The error that a write to stdout or stderr should have given.
pub fn check_writable(stream: impl AsFd) -> io::Result<()> {
    match UNWRITABLE.load(Ordering::Relaxed) & (1 << stream.as_fd().as_raw_fd()) {
        0 => Ok(()),
        _ => Err(Errno::BADF.into()),
    }
}
