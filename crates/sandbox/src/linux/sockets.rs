//! Keeps a job from making Unix sockets, for kernels that cannot distinguish the user's sockets from the job's own.
//!
//! Through the session's D-Bus or Docker's socket a job could start a program outside any sandbox.
//! Connected pairs, which runtimes use to talk to their children, are left alone.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64 every call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;
/// The bits of a socket's type that are not flags.
const TYPE_BITS: u64 = 0xf;

pub(super) struct Filter(BpfProgram);

impl Filter {
    pub(super) fn new() -> io::Result<Self> {
        program().map(Self).map_err(io::Error::other)
    }

    /// Runs between fork and exec, so it must not allocate.
    pub(super) fn apply(&self) -> io::Result<()> {
        seccompiler::apply_filter(&self.0).map_err(|_| io::Error::last_os_error())
    }
}

fn program() -> Result<BpfProgram, BackendError> {
    let when = |argument, comparison, value: i32| {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)?;
        SeccompRule::new(vec![condition])
    };
    let of_type = |kind| when(1, SeccompCmpOp::MaskedEq(TYPE_BITS), kind);
    let refused = [
        (libc::SYS_socket, vec![when(0, SeccompCmpOp::Eq, libc::AF_UNIX)?]),
        // One of a pair of datagram sockets can still send to any address.
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
        // A ring makes sockets without a system call.
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let numbered = refused.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(BTreeMap::from_iter(numbered), SeccompAction::Allow, refusal, architecture)?.try_into()
}
