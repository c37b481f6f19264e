//! `foil backup` and `foil restore`.

use std::path::PathBuf;

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::join::JoinOptions;

use super::prelude::*;
use crate::input::LedgerBranch;

#[derive(clap::Args)]
pub struct Backup {
    /// Where backups are kept, outside the repository. Each one is a new dated folder in it
    folder: PathBuf,
}

#[derive(Serialize, JsonSchema)]
pub struct BackedUp {
    /// The new backup, which foil restore takes
    folder: String,
    /// How many events its ledger has
    events: usize,
    /// How many events of the outbox it has
    queued: usize,

    /// How many submitted commits it has
    commits: usize,
    /// How many of the team's keys it has
    keys: usize,
}

impl Backup {
    pub fn run(&self, context: &Context) -> Result<Reply<BackedUp>> {
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let counterfoil_admin::Backup { folder, events, queued, commits, keys } =
            counterfoil_admin::backup(&context.dir, &self.folder, caller, console)?;
        let folder = view::path(folder);
        let mut text = format!("backed up to {folder}\n");
        text += &field("ledger", count(events, "event"));
        text.extend((queued > 0).then(|| field("outbox", count(queued, "event"))));
        text += &field("work", count(commits, "submitted commit"));
        text += &field(
            "keys",
            format!("{}; keep the folder where no agent can read it", count(keys, "private key")),
        );
        Ok(Reply::new(BackedUp { folder, events, queued, commits, keys }, text))
    }
}

#[derive(clap::Args)]
#[command(mut_arg("branch", |arg| arg.requires("remote")))]
pub struct Restore {
    /// One of the dated folders that foil backup made
    folder: PathBuf,
    /// Restore only the keys and the engines, and leave the ledger alone
    #[arg(long, conflicts_with_all = ["remote", "no_remote"])]
    keys_only: bool,
    /// Where the ledger is shared [default: as the backup says, or else a remote of this repository that has it]
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
    #[command(flatten)]
    location: LedgerBranch,
    /// Do not look for a remote, because no other machine works on this ledger
    #[arg(long, conflicts_with = "remote")]
    no_remote: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Restored {
    /// No problem is left
    ok: bool,
    /// Keys and settings that were restored
    files: Vec<String>,
    /// Those that differ from the backup's, and were left alone
    kept: Vec<String>,

    /// How many of the ledger's objects were restored
    objects: usize,
    /// How many events were restored to the outbox
    queued: usize,
    /// How many events the ledger has. Null with --keys-only
    events: Option<usize>,

    /// Where the restored ledger is shared
    remote: Option<String>,
    problems: Vec<LedgerProblem>,
}

impl Restore {
    pub fn run(&self, context: &Context) -> Result<Reply<Restored>> {
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let place = self.remote.as_deref().map(|remote| JoinOptions {
            remote,
            branch: self.location.branch.as_deref(),
            root: None,
        });
        let done = if self.keys_only {
            counterfoil_admin::restore_keys(&context.dir, &self.folder, caller, console)
        } else {
            let remote = (place.as_ref(), self.no_remote);
            counterfoil_admin::restore(&context.dir, &self.folder, remote, caller, console)
        }?;
        let mut text = format!("restored from {}\n", self.folder.display());
        text += &field("keys", format!("{} restored", count(done.files.len(), "file")));
        text.extend(
            done.kept
                .iter()
                .map(|path| field("kept", format!("{} differs from the backup's", path.display()))),
        );
        text.extend(done.events.map(|events| {
            field(
                "ledger",
                format!("{} restored; it has {}", count(done.objects, "object"), count(events, "event")),
            )
        }));
        text.extend(
            (done.queued > 0).then(|| field("outbox", format!("{} restored", count(done.queued, "event")))),
        );
        text.extend(done.remote.as_ref().map(|remote| field("remote", remote)));
        let ok = done.problems.is_empty();
        if !ok {
            let hint = match (done.problems.iter().any(LedgerProblem::is_loss), &done.remote) {
                (true, None) => {
                    "try a later backup; or move .git/foil away and restore again, which discards the later events"
                }
                (true, Some(_)) => "foil repair fetches that from the remote",
                (false, _) => "try a later backup, or have the operator record the loss: foil repair",
            };
            text += &format!(
                "damaged: {}\n{}hint: {hint}",
                count(done.problems.len(), "problem"),
                view::problems(&done.problems)
            );
        }
        let [files, kept] = [&done.files, &done.kept].map(|paths| paths.iter().map(view::path).collect());
        let counterfoil_admin::Restored { objects, queued, events, remote, problems, .. } = done;
        Ok(Reply::new(Restored { ok, files, kept, objects, queued, events, remote, problems }, text)
            .red_if(!ok))
    }
}
