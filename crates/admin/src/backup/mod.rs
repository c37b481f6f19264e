//! A backup is a dated, private folder with everything that cannot be rebuilt.
//!
//! ```text
//! ledger.bundle   every event
//! work.bundle     the submitted commits, if there are any
//! lfs/            their Git LFS files
//! keys.tar        the team's keys and sealed tests, the notary's key and the engines
//! remote.json     where the ledger is shared, if it is
//! queue/          the events that wait for that remote
//! contents.txt    the path of each file above, one to a line
//! ```
//!
//! This layout is a stored format. A folder with only the two bundles and `keys.tar` is a complete backup
//! too.

mod keys;
mod large_files;
mod restore;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use counterfoil_core::{sync, verify};
use counterfoil_ledger::remote::{QueuedEvent, Remote};
use counterfoil_ledger::store::{self, LONG_TIMEOUT};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, Progress, disk, outside};
use counterfoil_model::error::{Cause, Error, ErrorCode, Result};
use counterfoil_model::team::Role;

pub use self::restore::{Restored, restore, restore_keys};
use crate::{PINS, operator_only};

const LEDGER: &str = "ledger.bundle";
const WORK: &str = "work.bundle";
const KEYS: &str = "keys.tar";
const REMOTE: &str = "remote.json";
const CONTENTS: &str = "contents.txt";
const LEDGER_REF: &str = "refs/heads/ledger";

#[derive(Debug)]
pub struct Backup {
    pub folder: PathBuf,
    pub events: usize,
    pub queued: usize,
    pub commits: usize,
    pub keys: usize,
}

/// Adds a backup to the folder `into`. Other processes can keep writing meanwhile.
pub fn backup(dir: &Path, into: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Backup> {
    caller.check_outside_host("make a backup")?;
    let session = sync::start_session(dir, caller, console)?;
    check_may_copy_keys(&session)?;
    let into = backup_folder(&session, into)?;
    sync::catch_up(&session)?;
    // A remote that has lost history is a reason for a backup, not a fault in the local ledger.
    let problems = verify::replay(&session, false)?.problems;
    if let Some(problem) = problems.iter().find(|problem| !problem.is_remote()) {
        return Err(store::damaged(format!("a damaged ledger is not backed up: {}", problem.message)));
    }
    Home::make_private(&into)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix("unfinished.").permissions(fs::Permissions::from_mode(0o700));
    let draft = builder.tempdir_in(&into).at("write to", &into)?;
    session.console.progress(Progress::Started { what: "writing the backup" });
    let written = write_backup(&session, draft.path());
    session.console.progress(Progress::Finished);
    let backup = written?;
    let nonce = counterfoil_model::id::hex(&outside::random::<3>()?);
    let folder = into.join(format!("{}.{nonce}", outside::now().strftime("%Y-%m-%d-%H%M%S")));
    // Renaming onto a folder that is not empty fails, so no earlier backup can be replaced.
    protect_and_sync(draft.path())
        .and_then(|()| fs::rename(draft.path(), &folder))
        .and_then(|()| disk::sync(&into))
        .at("write", &folder)?;
    Ok(Backup { folder, ..backup })
}

/// A key with a passphrase has to be unlocked, since anyone can type the operator's name.
fn check_may_copy_keys(session: &Session) -> Result<()> {
    let actor = session.actor()?;
    if actor.role != Role::Operator {
        return Err(operator_only("make a backup, since it holds the keys"));
    }
    if actor.guarded && session.holds_key(&actor) { session.identity().map(drop) } else { Ok(()) }
}

/// Agents read the checkouts and the cache, and `git add` could publish the keys from there.
fn backup_folder(ledger: &Ledger, typed: &Path) -> Result<PathBuf> {
    let into = resolved(&ledger.paths.dir.join(typed));
    let checkouts = ledger.paths.worktrees().into_iter().map(|worktree| worktree.root);
    let mut exposed = checkouts.chain([ledger.paths.common.clone(), resolved(&ledger.home.cache)]);
    let Some(place) = exposed.find(|place| into.starts_with(place)) else { return Ok(into) };
    let message = format!("a backup holds the private keys, and agents can read {}", place.display());
    Err(Error::new(ErrorCode::ExposedBackup, message)
        .hint("name a folder outside the repository, ideally on another disk"))
}

fn write_backup(ledger: &Ledger, folder: &Path) -> Result<Backup> {
    // Under the lock an event is in the outbox, in the ledger or in both, and never in neither.
    let lock = ledger.store.lock()?;
    ledger.store.check_not_rewound()?;
    let (head, queued) = (ledger.index().head()?, QueuedEvent::files_in(&ledger.paths.ledger()));
    for file in &queued {
        let copy = folder.join("queue").join(file.file_name().unwrap_or_default());
        fs::create_dir_all(folder.join("queue")).and_then(|()| fs::copy(file, &copy)).at("write", &copy)?;
    }
    if let Some(remote) = Remote::of(&ledger.paths)? {
        fs::write(folder.join(REMOTE), serde_json::to_vec_pretty(&remote)?).at("write to", folder)?;
    }
    drop(lock);
    bundle_ledger(ledger, &head.tip.unwrap_or_default(), folder)?;
    let git = ledger.paths.git().with_timeout(LONG_TIMEOUT);
    let pins = git.line(&["for-each-ref", "--format=%(refname)", PINS])?;
    if !pins.is_empty() {
        let bundle = folder.join(WORK);
        git.run(&["bundle", "create", "-q", &bundle.to_string_lossy(), &format!("--glob={PINS}*")])?;
        large_files::pack(&ledger.paths, head.team.policy.target(), folder)?;
    }
    let keys = keys::pack(&ledger.home, &head.team.ledger, &folder.join(KEYS))?;
    let contents = files_in(folder, "").at("read", folder)?;
    fs::write(folder.join(CONTENTS), contents).at("write to", folder)?;
    let (events, commits) = (head.position as usize, pins.lines().count());
    Ok(Backup { folder: folder.into(), events, queued: queued.len(), commits, keys })
}

/// A bundle is a header and a pack. `git bundle` takes only a ref, which can move meanwhile, and fails on a
/// ledger whose repair abandoned an object.
fn bundle_ledger(ledger: &Ledger, tip: &str, folder: &Path) -> Result<()> {
    let (repository, path) = (&ledger.store.repository, folder.join(LEDGER));
    // Git creates a pack among its objects and renames it, so the folder has to be on the same file system.
    let scratch =
        tempfile::TempDir::with_prefix_in("tmp_", &repository.dir).at("write to", &repository.dir)?;
    let base = scratch.path().join("ledger").to_string_lossy().into_owned();
    let missing = if ledger.index().abandoned_objects()?.is_empty() {
        "--missing=error"
    } else {
        "--missing=allow-any"
    };
    let git = repository.git().with_timeout(LONG_TIMEOUT).with_config("pack.packSizeLimit", "0");
    let name = git.run_with_input(
        &["pack-objects", "-q", "--revs", "--delta-base-offset", missing, &base],
        format!("{tip}\n").as_bytes(),
    )?;
    let pack = format!("{base}-{}.pack", String::from_utf8_lossy(&name).trim());
    let version = match repository.hash()? {
        gix::hash::Kind::Sha1 => "# v2 git bundle\n",
        _ => "# v3 git bundle\n@object-format=sha256\n",
    };
    let write = |mut bundle: File| {
        write!(bundle, "{version}{tip} HEAD\n{tip} {LEDGER_REF}\n\n")?;
        io::copy(&mut File::open(&pack)?, &mut bundle).map(drop)
    };
    File::create_new(&path).and_then(write).at("write", &path)
}

/// Resolves symlinks and `..` in a path whose last parts may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        if part == std::path::Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// A line for each file, at any depth.
fn files_in(folder: &Path, prefix: &str) -> io::Result<String> {
    let lines = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.path().is_dir() { files_in(&entry.path(), &format!("{name}/")) } else { Ok(name + "\n") }
    };
    fs::read_dir(folder)?.map(lines).collect()
}

/// Makes everything in a folder private to its owner, and syncs it.
fn protect_and_sync(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        fs::set_permissions(&path, fs::Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))?;
        if path.is_dir() { protect_and_sync(&path) } else { disk::sync(&path) }?;
    }
    disk::sync(folder)
}

fn bad_backup(file: &Path, cause: impl Into<Cause>) -> Error {
    Error::caused_by(ErrorCode::BadBackup, format!("cannot restore from {}", file.display()), cause)
        .hint("name one of the dated folders that foil backup made, or try an earlier one")
}
