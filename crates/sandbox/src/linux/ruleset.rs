//! Translates a layout into Landlock rules.
//!
//! Landlock can only allow, and a right given to a folder reaches everything below it. So a folder
//! above a hidden one gets no more than the hidden one does, and its other entries get their rights
//! one by one. When Landlock works alone, it follows that:
//!
//! - nothing new can be made directly in such a folder, and the machine's `/tmp` cannot be used at all;
//! - a hidden file can be seen to exist by whoever knows its name, and its mode and times can be changed;
//! - `/dev/shm` and `/dev/pts` are the machine's own, since semaphores and terminals need them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::mounts;
use crate::policy::{Access, Layout, canonical};

/// Older kernels enforce the part that they know.
const NEWEST: ABI = ABI::V9;

type Rights = BitFlags<AccessFs>;
type Rules = BTreeMap<PathBuf, Rights>;

/// Leaves file access to the mounts. Any rule on files forbids changing those, and inspecting other processes.
pub(super) fn over_mounts() -> io::Result<OwnedFd> {
    descriptor(create(AccessFs::MakeBlock | AccessFs::Refer)?)
}

/// Lets files move between folders, which every ruleset forbids unless a rule allows it. The root that this
/// rule is about exists only between fork and exec, so this must not allocate.
#[expect(unsafe_code, reason = "the landlock crate does not promise that its wrapper never allocates")]
pub(super) fn allow_moves(ruleset: &OwnedFd) -> io::Result<()> {
    const PATH_BENEATH: u32 = 1;
    #[repr(C, packed)]
    struct Rule {
        allowed: u64,
        folder: i32,
    }
    let root = rustix::fs::open(c"/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let (rule, ruleset) =
        (Rule { allowed: AccessFs::Refer as u64, folder: root.as_raw_fd() }, ruleset.as_raw_fd());
    // SAFETY: `rule` has the layout of `landlock_path_beneath_attr`, and outlives the call.
    super::checked(unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
    })
}

/// Has no rule on files, and so leaves bubblewrap free to mount.
pub(super) fn scopes_only() -> io::Result<OwnedFd> {
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
    descriptor(ruleset.map_err(io::Error::other)?)
}

pub(super) fn enforcing(layout: &Layout) -> io::Result<OwnedFd> {
    let mut wanted = Rules::new();
    for (path, access) in &layout.rules {
        let around =
            path.ancestors().skip(1).find_map(|above| wanted.get(above)).copied().unwrap_or_default();
        let rights = match access {
            // Denying only connection spares the folders above a socket from being split up.
            Access::Hidden if is_socket(path) => around & !AccessFs::ResolveUnix,
            // Otherwise the open folder around it could not be listed.
            Access::Hidden => around & AccessFs::ReadDir,
            _ => rights(*access),
        };
        wanted.insert(path.clone(), rights);
    }
    let listing = wanted.get(Path::new("/")).map_or(Rights::empty(), |root| *root & AccessFs::ReadDir);
    wanted.extend([("/dev".into(), listing), ("/proc".into(), rights(Access::Read))]);
    wanted.insert("/sys".into(), rights(Access::Read));
    let devices = canonical(mounts::DEVICES.iter().chain(&["/dev/ptmx", "/dev/pts", "/dev/shm"]));
    wanted.extend(devices.into_iter().chain(["/dev/null".into()]).map(|path| (path, rights(Access::Write))));
    let mut ruleset = create(AccessFs::from_all(NEWEST))?;
    grant(&mut ruleset, &wanted, Path::new("/"), Rights::empty())?;
    descriptor(ruleset)
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}

fn rights(access: Access) -> Rights {
    match access {
        Access::Hidden => Rights::empty(),
        Access::Read => AccessFs::from_read(NEWEST) | AccessFs::ResolveUnix,
        Access::Write => AccessFs::from_all(NEWEST),
    }
}

fn create(handled: Rights) -> io::Result<RulesetCreated> {
    let ruleset = Ruleset::default().handle_access(handled).and_then(|it| it.scope(Scope::from_all(NEWEST)));
    ruleset.and_then(Ruleset::create).map_err(io::Error::other)
}

fn descriptor(ruleset: RulesetCreated) -> io::Result<OwnedFd> {
    Option::from(ruleset).ok_or_else(|| io::Error::other("this kernel has no Landlock"))
}

/// Gives `path` the rights that all of its contents share, then descends to give out the rest.
fn grant(ruleset: &mut RulesetCreated, wanted: &Rules, path: &Path, inherited: Rights) -> io::Result<()> {
    let own = wanted.get(path).copied().unwrap_or(inherited);
    let below = || wanted.range(path.to_owned()..).take_while(|(deeper, _)| deeper.starts_with(path));
    let shared = below().fold(own, |shared, (_, rights)| shared & *rights);
    allow(ruleset, path, shared)?;
    let mut children: BTreeSet<PathBuf> = below()
        .filter_map(|(deeper, _)| Some(path.join(deeper.strip_prefix(path).ok()?.iter().next()?)))
        .collect();
    if shared != own {
        children.extend(crate::entries(path).map(|entry| entry.path()));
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
