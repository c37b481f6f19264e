//! Which claims are a runner's, and where their workspaces are, across a move or a deleted cache.
//!
//! A workspace is found by the repository's path. So the repository keeps a note of it, which moves with
//! the repository and outlives the cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::live::WorkLocation;
use counterfoil_local::{Home, disk};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_sandbox::process::Job;
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::engines::remove_folder;

const KIND: &str = "workspace";

#[derive(Debug, Serialize, Deserialize)]
struct Custody {
    /// The worker, and the number of the claim.
    claim: Option<(MemberName, u32)>,
    /// Where the ledger and the workspace were.
    ledger: PathBuf,
    dir: PathBuf,
}

fn custody(ledger: &Ledger, order: &Id) -> Option<Custody> {
    ledger.local.load(KIND, order.as_str())
}

/// The note came along in a copy of a repository, and the original is still there.
fn is_copied(ledger: &Ledger, custody: &Custody) -> bool {
    custody.ledger.canonicalize().is_ok_and(|old| ledger.paths.ledger().canonicalize().ok() != Some(old))
}

pub(super) fn note_claim(
    ledger: &Ledger,
    workspace: &mut Workspace,
    claim: Option<(MemberName, u32)>,
) -> Result<()> {
    workspace.notes.claim.clone_from(&claim);
    workspace.keep_notes()?;
    let custody = Custody { claim, ledger: ledger.paths.ledger(), dir: workspace.dir.clone() };
    let file = ledger.local.path(KIND, workspace.order.as_str());
    disk::save(&file, &custody).at("write", &file)
}

pub(super) fn note_place(ledger: &Ledger, workspace: &Workspace) {
    let place = WorkLocation { root: workspace.work(), branch: None, is_own: true };
    ledger.local.save("place", workspace.order.as_str(), &place);
}

/// A runner made the order's claim, so no person's session is at work on it.
pub(super) fn is_runners_claim(session: &Session, order: &Order) -> bool {
    let Some(claim) = &order.claim else { return false };
    let claim = Some((claim.worker.clone(), claim.number));
    // Two copies of a shared ledger would do one order twice.
    let is_ours =
        |custody: Custody| custody.claim == claim && !(session.is_shared() && is_copied(session, &custody));
    Workspace::of(session, &order.id).notes.claim == claim || custody(session, &order.id).is_some_and(is_ours)
}

/// Brings an order's workspace from where it was before a move. The caller holds the order's lock.
pub(super) fn follow_move(session: &Session, order: &Id) -> Result<()> {
    let workspace = Workspace::of(session, order);
    let is_left_behind = |custody: &Custody| custody.dir != workspace.dir && !is_copied(session, custody);
    let Some(custody) = custody(session, order).filter(is_left_behind) else { return Ok(()) };
    if custody.dir.ends_with(order.as_str()) && custody.dir.is_dir() && !workspace.dir.exists() {
        move_path(&custody.dir, &workspace.dir)?;
        let _ = custody.dir.parent().map(fs::remove_dir);
    }
    if session.local.place(order).is_some_and(|place| place.root.starts_with(&custody.dir)) {
        note_place(session, &workspace);
    }
    note_claim(session, &mut Workspace::of(session, order), custody.claim)
}

/// The orders that have a workspace, here or where the repository was.
pub(super) fn orders_with_workspaces(ledger: &Ledger) -> BTreeSet<Id> {
    let entries =
        fs::read_dir(ledger.home.workspaces(&ledger.paths.ledger())).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.chain(ledger.local.names(KIND)).filter_map(|name| Id::try_from(name).ok()).collect()
}

pub(super) fn forget_workspace(ledger: &Ledger, order: &Id) {
    let _ = fs::remove_file(ledger.local.path(KIND, order.as_str()));
}

/// Moves a file or a folder, to another file system if need be.
pub(super) fn move_path(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), Home::make_private)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            // Under another name until it is whole, so that a kill leaves no half of it in either place.
            let folder = to.parent().unwrap_or(to);
            let staging = tempfile::tempdir_in(folder).at("write to", folder)?;
            let copy = staging.path().join("copy");
            let job = Job::new("cp", "/").arg("-pPR").arg(from).arg(&copy).timeout(Duration::from_secs(3600));
            let copied = job.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).run();
            let outcome = copied.map_err(io::Error::other).at("move", from)?;
            let cause = || io::Error::other(String::from_utf8_lossy(&outcome.stderr).trim().to_owned());
            outcome
                .success()
                .then_some(())
                .ok_or_else(cause)
                .and_then(|()| fs::rename(&copy, to))
                .at("move", from)?;
            if fs::remove_file(from).is_err() {
                remove_folder(from);
            }
            Ok(())
        }
        renamed => renamed.at("move", from),
    }
}
