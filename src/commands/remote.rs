//! `foil remote`, `foil join` and `foil sync`.

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::join::{JoinOptions, Joined};
use counterfoil_core::{integrity, join, remotes, sync};
use counterfoil_ledger::remote::QueuedEvent;
use counterfoil_ledger::sharing;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_local::RepoPaths;
use counterfoil_model::team::Role;
use counterfoil_model::text::shell_word;

use super::prelude::*;
use crate::input::LedgerBranch;

commands! {
    Remote:

    /// Put the ledger on a git remote, so that other machines can join
    Add(Add) => run,
    /// Show the remote, the root, and the events waiting to be pushed
    Show(Show) => run,
    /// Stop sharing. The remote keeps its copy, closed to further events
    Remove(Remove) => run,
    /// Take an event out of the outbox
    Withdraw(Withdraw) => run,
}

#[derive(Serialize, JsonSchema)]
pub struct Sharing {
    remote: RemoteStatus,
    /// The ledger's first commit
    root: String,
}

fn describe(session: &Session, remote: RemoteStatus, heading: &str) -> Result<Reply<Sharing>> {
    let root = join::root(session)?;
    let text = format!("{heading}\n{}{}", field("ref", &remote.reference), field("root", &root));
    Ok(Reply::new(Sharing { remote, root }, text))
}

fn not_closed(cause: String) -> String {
    format!(
        "the ledger could not be closed where it was, so stop any machine that still works there: {cause}"
    )
}

#[derive(clap::Args)]
pub struct Add {
    /// A remote of this repository, or a URL
    remote: String,
    #[command(flatten)]
    location: LedgerBranch,
}

impl Add {
    fn run(&self, context: &Context) -> Result<Reply<Warned<Sharing>>> {
        let (session, branch) = (context.session_offline()?, self.location.branch.as_deref());
        let left_open = remotes::add(session, &self.remote, branch)?;
        let remote = sharing::require_remote_status(session)?;
        let (name, root) = (shell_word(&remote.name), join::root(session)?);
        let branch = branch.map(|branch| format!(" --branch {}", shell_word(branch))).unwrap_or_default();
        let next = format!("next: in each other clone, foil join {name} --name NAME --root {root}{branch}");
        let warning = format!(
            "everyone who can read {} can read the mail, with its attachments, all orders and reports, and \
             submitted commits with their history",
            remote.name
        );
        let heading = format!("shared through {}", remote.name);
        let warnings = [warning].into_iter().chain(left_open.map(not_closed));
        Ok(describe(session, remote, &heading)?.line(next).warn(warnings))
    }
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct Outbox {
    #[serde(flatten)]
    sharing: Sharing,
    #[serde(flatten)]
    events: Page<QueuedEvent>,
}

impl Show {
    fn run(&self, context: &Context) -> Result<Reply<Outbox>> {
        let session = context.session()?;
        context.shows_remote();
        let (remote, items) = (sharing::require_remote_status(session)?, sharing::queued(session));
        let mut events = Page { total: items.len(), items };
        events.items.truncate(self.listing.limit());
        let rows = view::rows(&events, |QueuedEvent { event, actor, time, summary }| {
            format!("  {event}  {}  {actor}: {summary}", view::relative(*time))
        });
        let (heading, queued) = (remote.summary(), (events.total > 0).then(|| format!("queued\n{rows}")));
        Ok(describe(session, remote, &heading)?.lines(queued).map(|sharing| Outbox { sharing, events }))
    }
}

#[derive(clap::Args)]
pub struct Remove;

#[derive(Serialize, JsonSchema)]
pub struct Removed {
    name: String,
}

impl Remove {
    fn run(&self, context: &Context) -> Result<Reply<Warned<Removed>>> {
        let session = context.session()?;
        let name = sharing::remote_status(session)?.map(|remote| remote.name).unwrap_or_default();
        let (left_open, text) = (remotes::remove(session)?, format!("no longer shared through {name}"));
        Ok(Reply::new(Removed { name }, text).warn(left_open.map(not_closed)))
    }
}

#[derive(clap::Args)]
pub struct Withdraw {
    /// The event, as foil remote show lists it
    event: String,
}

impl Withdraw {
    fn run(&self, context: &Context) -> Result<Reply<QueuedEvent>> {
        let queued = sharing::withdraw(context.session_offline()?, &self.event)?;
        let text = format!("withdrawn: {} {}", queued.event, queued.summary);
        Ok(Reply::new(queued, text))
    }
}

#[derive(clap::Args)]
pub struct Join {
    /// A remote of this repository, or a URL
    remote: String,
    /// The agent or gate to create a key for. Run the command once for each
    #[arg(long, value_name = "NAME")]
    name: String,
    /// The ledger's first commit, as its operator gives it. Any other ledger is refused
    #[arg(long, value_name = "COMMIT")]
    root: Option<String>,
    /// The key is for a gate
    #[arg(long)]
    gate: bool,
    #[command(flatten)]
    location: LedgerBranch,
}

#[derive(Serialize, JsonSchema)]
pub struct Membership {
    #[serde(flatten)]
    sharing: Sharing,
    name: MemberName,
    /// For the operator to enrol
    pubkey: String,
    /// The key is already on the team
    enrolled: bool,
    events: usize,
}

impl Join {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<Membership>>> {
        let is_first = !RepoPaths::find(&context.dir)?.ledger().exists();
        let options = JoinOptions {
            remote: &self.remote,
            branch: self.location.branch.as_deref(),
            root: self.root.as_deref(),
        };
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let (session, Joined { name, pubkey, member }) =
            join::join_team(&context.dir, &options, &self.name, caller, console)?;
        let session = context.adopt(session);
        let (remote, operator) =
            (sharing::require_remote_status(session)?, session.team()?.operator().clone());
        let events = session.log(None, 0)?.total;
        let is_enrolled = member.as_ref().is_some_and(|member| member.key == pubkey);
        let next = match member {
            Some(member) if is_enrolled && member.role == Role::Gate => {
                "foil run --land evaluates and lands the work".into()
            }
            _ if is_enrolled => format!("{name} is on the team: foil agent bind {name}, then foil inbox"),
            Some(_) => format!(
                "{name} has a key elsewhere; to replace it, {operator} runs:\n  foil agent rotate {name} --pubkey '{pubkey}'"
            ),
            None => {
                let gate = if self.gate { " --gate" } else { "" };
                let then =
                    if self.gate { "foil run --land".into() } else { format!("foil agent bind {name}") };
                let then = format!("\nthen, here: {then}");
                format!(
                    "{operator} runs, on their own machine:\n  foil agent add {name}{gate} --pubkey '{pubkey}'{then}"
                )
            }
        };
        let unpinned = (is_first && self.root.is_none()).then(|| {
            format!(
                "no --root was given, so the remote's ledger was trusted unchecked: compare the root with {operator}'s"
            )
        });
        let heading = format!(
            "joined the team of {operator} through {}: {}, verified",
            remote.name,
            count(events, "event")
        );
        let reply = describe(session, remote, &heading)?.line(format!("next: {next}"));
        Ok(reply
            .map(|sharing| Membership { sharing, name, pubkey, enrolled: is_enrolled, events })
            .warn(unpinned))
    }
}

#[derive(clap::Args)]
pub struct Sync;

#[derive(Serialize, JsonSchema)]
pub struct Synced {
    ok: bool,
    fetched: usize,
    pushed: usize,
    /// Queued events that no longer applied
    returned: usize,
    queued: usize,
    problems: Vec<LedgerProblem>,
    remote: RemoteStatus,
}

impl Sync {
    pub fn run(&self, context: &Context) -> Result<Reply<Synced>> {
        let session = context.session_offline()?;
        context.shows_remote();
        let synced =
            sync::now(session).map_err(|error| error.detail("queued", sharing::queued(session).len()))?;
        let (remote, problems) = (sharing::require_remote_status(session)?, integrity::problems(session)?);
        let mut text = format!(
            "{}: fetched {}, pushed {}\n",
            remote.name,
            count(synced.fetched, "event"),
            synced.pushed
        );
        if synced.returned > 0 {
            text += &format!(
                "{} no longer applied: see the authors' inboxes, and foil status\n",
                count(synced.returned, "queued event")
            );
        }
        if remote.queued > 0 {
            text += &format!(
                "{} still queued, for a key that is locked or not here: foil remote show\n",
                remote.queued
            );
        }
        if !problems.is_empty() {
            text += &format!(
                "damaged:\n{}hint: find out who did it; then the operator runs: foil repair",
                view::problems(&problems)
            );
        }
        let (sync::Synced { fetched, pushed, returned }, queued) = (synced, remote.queued);
        let is_damaged = !problems.is_empty();
        let output =
            Synced { ok: !is_damaged && queued == 0, fetched, pushed, returned, queued, problems, remote };
        Ok(Reply::new(output, text).exit(if queued > 0 { 3 } else { 0 }).red_if(is_damaged))
    }
}
