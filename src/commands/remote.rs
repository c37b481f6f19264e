//! `foil remote`, `foil join` and `foil sync`.

use counterfoil_core::join::{JoinOptions, Joined};
use counterfoil_core::{integrity, join, remotes, sync};
use counterfoil_ledger::index::Page;
use counterfoil_ledger::remote::LEDGER_BRANCH;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_ledger::{Session, sharing};
use counterfoil_local::RepoPaths;
use counterfoil_model::error::Result;
use counterfoil_model::team::Role;
use counterfoil_model::text::shell_word;
use serde_json::json;

use crate::context::Context;
use crate::input::Listing;
use crate::reply::Reply;
use crate::view::{self, count, field};

#[derive(clap::Subcommand)]
pub enum Remote {
    /// Put the ledger on a git remote, so that other machines can join
    Add {
        /// A remote of this repository, or a URL
        remote: String,
        #[command(flatten)]
        place: Place,
    },
    /// Show the remote, the root, and the events that wait to be pushed
    Show(Listing),
    /// Stop sharing. The remote keeps its copy, closed to further events
    Remove,
    /// Take an event out of the outbox
    Withdraw {
        /// The event, as foil remote show lists it
        event: String,
    },
}

// Where on a remote the ledger is.
#[derive(clap::Args)]
pub struct Place {
    /// The ledger is on this branch, which a host can protect, and not at refs/foil/ledger
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = LEDGER_BRANCH)]
    pub branch: Option<String>,
}

fn described(session: &Session, view: &RemoteStatus, heading: &str) -> Result<Reply> {
    let root = join::root(session)?;
    let text = format!("{heading}\n{}{}", field("ref", &view.reference), field("root", &root));
    Ok(Reply::new(json!({ "remote": view, "root": root }), text))
}

fn split(cause: String) -> String {
    format!(
        "the ledger could not be closed where it was, so stop any machine that still works there: {cause}"
    )
}

impl Remote {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        match self {
            Self::Add { remote, place } => {
                let session = context.session_offline()?;
                let left_open = remotes::add(session, remote, place.branch.as_deref())?;
                let view = sharing::require_remote_status(session)?;
                let (name, root) = (shell_word(&view.name), join::root(session)?);
                let branch = place.branch.iter().map(|branch| format!(" --branch {}", shell_word(branch)));
                let next = format!("next: in each other clone, foil join {name} --name NAME --root {root}");
                let warning = format!(
                    "everyone who can read {} can read the mail, with its attachments, all orders and reports, and \
                     submitted commits with their history",
                    view.name
                );
                let reply = described(session, &view, &format!("shared through {}", view.name))?;
                Ok(reply
                    .line(next + &branch.collect::<String>())
                    .warning([warning].into_iter().chain(left_open.map(split)).collect()))
            }
            Self::Show(listing) => {
                let session = context.session()?;
                context.shows_view();
                let (view, mut items) = (sharing::require_remote_status(session)?, sharing::queued(session));
                let total = items.len();
                items.truncate(listing.limit());
                let page = Page { items, total };
                let rows = view::rows(&page, |queued| {
                    format!(
                        "  {}  {}  {}: {}",
                        queued.event,
                        view::relative(queued.time),
                        queued.actor,
                        queued.summary
                    )
                });
                let reply = described(session, &view, &view.summary())?
                    .with("items", &page.items)
                    .with("total", total);
                Ok(if total == 0 { reply } else { reply.line(format!("queued\n{rows}")) })
            }
            Self::Remove => {
                let session = context.session()?;
                let name = sharing::remote_status(session)?.map(|view| view.name).unwrap_or_default();
                let left_open = remotes::remove(session)?;
                let reply = Reply::new(json!({ "name": name }), format!("no longer shared through {name}"));
                Ok(reply.warning(left_open.map(split).into_iter().collect()))
            }
            Self::Withdraw { event } => {
                let queued = sharing::withdraw(context.session_offline()?, event)?;
                Ok(Reply::new(json!(queued), format!("withdrawn: {} {}", queued.event, queued.summary)))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Join {
    /// A remote of this repository, or a URL
    remote: String,
    /// The agent or gate to make a key for. Run it again for each further one
    #[arg(long, value_name = "NAME")]
    name: String,
    /// The ledger's first commit, as its operator gives it. Any other ledger is refused
    #[arg(long, value_name = "COMMIT")]
    root: Option<String>,
    /// The key is for a gate
    #[arg(long)]
    gate: bool,
    #[command(flatten)]
    place: Place,
}

impl Join {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let is_first = !RepoPaths::find(&context.dir)?.ledger().exists();
        let joining = JoinOptions {
            remote: &self.remote,
            branch: self.place.branch.as_deref(),
            root: self.root.as_deref(),
        };
        let (session, Joined { name, pubkey, member }) = join::join_team(
            &context.dir,
            &joining,
            &self.name,
            context.caller.clone(),
            context.console.clone(),
        )?;
        let session = context.adopt(session);
        let (view, operator, events) = (
            sharing::require_remote_status(session)?,
            session.team()?.operator().to_owned(),
            session.log(None, 0)?.total,
        );
        let is_enrolled = member.as_ref().is_some_and(|member| member.key == pubkey);
        let next = match member {
            Some(member) if is_enrolled && member.role == Role::Gate => {
                "foil run --land judges and lands".into()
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
                "no --root was given, so the remote was taken at its word: compare the root with {operator}'s"
            )
        });
        let heading = format!(
            "joined the team of {operator} through {}: {}, verified",
            view.name,
            count(events, "event")
        );
        let reply = described(session, &view, &heading)?.line(format!("next: {next}"));
        let reply = reply
            .with("name", name)
            .with("pubkey", pubkey)
            .with("enrolled", is_enrolled)
            .with("events", events);
        Ok(reply.warning(unpinned.into_iter().collect()))
    }
}

pub fn sync(context: &Context) -> Result<Reply> {
    let session = context.session_offline()?;
    context.shows_view();
    let synced =
        sync::now(session).map_err(|error| error.detail("queued", sharing::queued(session).len()))?;
    let (view, problems) = (sharing::require_remote_status(session)?, integrity::problems(session)?);
    let mut text =
        format!("{}: fetched {}, pushed {}\n", view.name, count(synced.fetched, "event"), synced.pushed);
    if synced.returned > 0 {
        text += &format!(
            "{} no longer applied: see the authors' inboxes, and foil status\n",
            count(synced.returned, "queued event")
        );
    }
    if view.queued > 0 {
        text += &format!(
            "{} still queued, for a key that is locked or not here: foil remote show\n",
            view.queued
        );
    }
    if !problems.is_empty() {
        text += &format!(
            "damaged:\n{}hint: find out who did it; then the operator runs: foil repair",
            super::verify::lines(&problems)
        );
    }
    let exit = if !problems.is_empty() {
        1
    } else if view.queued > 0 {
        3
    } else {
        0
    };
    let json = json!({
        "ok": exit == 0, "fetched": synced.fetched, "pushed": synced.pushed, "returned": synced.returned,
        "queued": view.queued, "problems": problems, "remote": view,
    });
    Ok(Reply::new(json, text).exit(exit))
}
