//! `foil backup` and `foil restore`.

use std::path::PathBuf;

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::join::JoinOptions;
use counterfoil_model::error::Result;
use serde_json::json;

use super::remote::Place;
use super::verify::lines;
use crate::context::Context;
use crate::reply::Reply;
use crate::view::{count, field};

#[derive(clap::Args)]
pub struct Backup {
    /// Where backups are kept, outside the repository. Each one is a new dated folder in it
    folder: PathBuf,
}

impl Backup {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let made = counterfoil_admin::backup(
            &context.dir,
            &self.folder,
            context.caller.clone(),
            context.console.clone(),
        )?;
        let folder = made.folder.to_string_lossy();
        let mut text = format!("backed up to {folder}\n");
        text += &field("ledger", count(made.events, "event"));
        text.extend((made.queued > 0).then(|| field("outbox", count(made.queued, "event"))));
        text += &field("work", count(made.commits, "submitted commit"));
        text += &field(
            "keys",
            format!("{}; keep the folder where no agent can read it", count(made.keys, "private key")),
        );
        let json = json!({
            "folder": folder, "events": made.events, "queued": made.queued, "commits": made.commits, "keys": made.keys,
        });
        Ok(Reply::new(json, text))
    }
}

#[derive(clap::Args)]
#[command(mut_arg("branch", |arg| arg.requires("remote")))]
pub struct Restore {
    /// One of the dated folders that foil backup made
    folder: PathBuf,
    /// Put back only the keys and the engines, and leave the ledger as it is
    #[arg(long, conflicts_with_all = ["remote", "no_remote"])]
    keys_only: bool,
    /// Where the ledger is shared [default: as the backup says, or else a remote of this repository that holds it]
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Look for no remote, because no other machine works on this ledger
    #[arg(long, conflicts_with = "remote")]
    no_remote: bool,
}

impl Restore {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let place = self.remote.as_deref().map(|remote| JoinOptions {
            remote,
            branch: self.place.branch.as_deref(),
            root: None,
        });
        let done = if self.keys_only {
            counterfoil_admin::restore_keys(&context.dir, &self.folder, caller, console)
        } else {
            counterfoil_admin::restore(
                &context.dir,
                &self.folder,
                (place.as_ref(), self.no_remote),
                caller,
                console,
            )
        }?;
        let mut text = format!("restored from {}\n", self.folder.display());
        text += &field("keys", format!("{} put back", count(done.files.len(), "file")));
        text.extend(
            done.kept
                .iter()
                .map(|path| field("kept", format!("{} differs from the backup's", path.display()))),
        );
        text.extend(done.events.map(|events| {
            field(
                "ledger",
                format!("{} put back; it has {}", count(done.objects, "object"), count(events, "event")),
            )
        }));
        text.extend(
            (done.queued > 0).then(|| field("outbox", format!("{} put back", count(done.queued, "event")))),
        );
        text.extend(done.remote.as_ref().map(|remote| field("remote", remote)));
        let ok = done.problems.is_empty();
        if !ok {
            let hint = match (done.problems.iter().any(LedgerProblem::is_loss), &done.remote) {
                (true, None) => {
                    "try a later backup; or move .git/foil away and restore again, which gives up the later events"
                }
                (true, Some(_)) => "foil repair fetches that from the remote",
                (false, _) => "try a later backup, or have the operator put the loss on record: foil repair",
            };
            text += &format!(
                "damaged: {}\n{}hint: {hint}",
                count(done.problems.len(), "problem"),
                lines(&done.problems)
            );
        }
        let shown = |paths: &[PathBuf]| {
            paths.iter().map(|path| path.to_string_lossy().into_owned()).collect::<Vec<_>>()
        };
        let json = json!({
            "ok": ok, "files": shown(&done.files), "kept": shown(&done.kept), "objects": done.objects,
            "queued": done.queued, "events": done.events, "remote": done.remote, "problems": done.problems,
        });
        Ok(Reply::new(json, text).red_if(!ok))
    }
}
