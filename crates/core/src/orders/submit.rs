//! Submitting work, and checking it beforehand.

use std::time::Duration;

use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft};
use counterfoil_local::paths::Worktree;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use counterfoil_model::message::MAX_BYTES;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::Evaluation;
use serde_json::json;

use super::{base, location, verdict, withheld};
use crate::{news, target};

/// What a worker submits. The default is the HEAD of the worktree that they work in.
#[derive(Debug, Default)]
pub struct SubmitOptions<'a> {
    pub commit: Option<&'a str>,
    pub range: Option<&'a str>,
    pub report: Option<&'a [u8]>,
}

impl SubmitOptions<'_> {
    /// The work as its event records it, with the report among the event's files.
    pub(super) fn record(
        &self,
        work: &SubmittedWork,
        order: &Order,
        worker: &MemberName,
        draft: &mut EventDraft,
    ) -> SubmittedWork {
        let name = draft.name(&order.id, "report.md");
        let report = self.report.map(|report| draft.add("outbox", worker, &name, report));
        SubmittedWork { report, ..work.clone() }
    }
}

/// Records the submission and evaluates it. If the gate cannot tell, the order stays submitted.
pub fn submit(session: &Session, order: &Order, options: &SubmitOptions) -> Result<Order> {
    let (identity, id) = (session.identity()?, &order.id);
    let worktree = worktree_to_submit(session, order)?;
    let work = collect_work(session, order, &worktree, options)?;
    let intent = json!(["submit", id, work.commit, work.since, options.report.map(sha256)]);
    let claim = order.claim.as_ref().map_or(0, |claim| claim.number);
    let decide = |draft: &mut EventDraft| {
        let work = options.record(&work, order, &identity.name, draft);
        Ok(Action::Submit { order: id.clone(), claim, work })
    };
    // Locked first, so that the order never appears to be waiting for a gate.
    let lock = session.local.begin(StateKind::Gate, id.as_str())?;
    let mut pinned = Ok(());
    let repeated = append::find_repeat(session, &identity.name, Some(&intent))?;
    if repeated.map(Delivery::recorded).transpose()?.is_none() {
        draft::dry_run(session, &identity.name, &decide)?;
        base::base_of(session, order, &work, &target::current(session)?)?;
        // A host's sandbox may keep git's refs read-only. A gate outside it pins the commit then.
        pinned = target::pin(session, id.as_str(), &work.commit).map_err(|error| {
            let cause = one_line(error.message.rsplit("': ").next().unwrap_or(""), 200);
            let message = format!("git's refs cannot be written here ({cause})");
            let hint =
                format!("foil gate evaluates it outside this sandbox, as a hook does; then: foil wait {id}");
            Error::new(ErrorCode::GateCannotTell, message).hint(hint)
        });
        append::append(session, &identity, Some(&intent), &decide)?.recorded()?;
        let is_own = location::worktree_of(session, order).as_ref() == Some(&worktree);
        location::save_location(session, order, &worktree, is_own);
        session.local.touch(StateKind::Freed, &identity.name);
    }
    let evaluated = pinned.and_then(|()| verdict::evaluate_locked(session, id, lock)).map_err(|error| {
        let message = format!("{id} is submitted, and has no verdict yet: {}", error.message);
        error
            .with_message(message)
            .detail("id", id)
            .detail("state", OrderState::Submitted)
            .detail("commit", &work.commit)
            .detail("findings", json!([]))
    })?;
    news::mark_seen(session, &evaluated.clone().into());
    Ok(evaluated)
}

/// What the gate would find if the working tree were committed as it stands. Nothing is recorded.
pub fn check(session: &Session, order: &Order, report: Option<&[u8]>) -> Result<Evaluation> {
    let is_worker = session.known_actor().is_some_and(|actor| order.worker() == Some(&actor.name));
    let _progress =
        is_worker.then(|| session.local.begin(StateKind::Check, order.id.as_str()).or_log("note the check"));
    let worktree = worktree_to_submit(session, order)?;
    let (git, target) = (worktree.git(), target::current(session)?);
    let commit = counterfoil_gate::snapshot(&git)?;
    let mut work = SubmittedWork { commit, since: None, report: None, uncommitted: None };
    let on_target = worktree.branch().as_ref() == Some(&target.name);
    let head = git.commit("HEAD")?.filter(|_| on_target).unwrap_or(work.commit.clone());
    let base = base::base_of(session, order, &SubmittedWork { commit: head, ..work.clone() }, &target)?;
    // Only what git ignores can be missing from a commit of everything.
    work.uncommitted = counterfoil_gate::uncommitted(&git, &order.spec, &work.commit)?;
    verdict::evaluate_work(session, order, &work, &base, report)
}

/// The tracked files that changed in a shared checkout since a research order was claimed. Anybody may have
/// edited them, so they are not a finding.
pub fn concurrent_edits(ledger: &Ledger, order: &Order) -> Result<Vec<String>> {
    let Some(claim) = order.claim.as_ref().filter(|_| order.spec.is_research()) else {
        return Ok(Vec::new());
    };
    let worktree = worktree_to_submit(ledger, order)?;
    if worktree.is_bare() || location::worktree_of(ledger, order).as_ref() == Some(&worktree) {
        return Ok(Vec::new());
    }
    // File times come from a clock that can lag a little.
    let since = claim.time - Duration::from_secs(1);
    let mut paths = edited(&worktree)?;
    paths.retain(|path| disk::modified(&worktree.root.join(path)).is_none_or(|time| time >= since));
    Ok(paths)
}

/// The order's own worktree if anything was done there, and otherwise this one.
pub(super) fn worktree_to_submit(ledger: &Ledger, order: &Order) -> Result<Worktree> {
    let Some(own) = location::worktree_of(ledger, order).filter(|own| *own != ledger.paths.here) else {
        return Ok(ledger.paths.here.clone());
    };
    let git = own.git();
    let has_commits = match git.commit("HEAD")? {
        Some(head) => !target::current(ledger)?.contains(&head)?,
        None => false,
    };
    let is_used = has_commits || !git.run(&["status", "--porcelain"])?.is_empty();
    Ok(if is_used { own } else { ledger.paths.here.clone() })
}

pub(super) fn collect_work(
    session: &Session,
    order: &Order,
    worktree: &Worktree,
    options: &SubmitOptions,
) -> Result<SubmittedWork> {
    if options.report.is_some_and(|report| report.len() as u64 > MAX_BYTES) {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("a report may be at most {} MiB", MAX_BYTES >> 20),
        ));
    }
    let git = worktree.git();
    let resolve = |rev: &str| {
        let commit = session.paths.git().commit(if rev.is_empty() { "HEAD" } else { rev })?;
        commit.ok_or_else(|| base::unknown_commit(rev).hint("git log --oneline lists the commits"))
    };
    let (since, commit) = match (options.range, options.commit) {
        (Some(range), _) => {
            let malformed = Error::new(ErrorCode::BadRange, "a range is two commits with .. between");
            let ends = range.split_once("..").filter(|(_, to)| !to.starts_with('.'));
            let (from, to) = ends.ok_or(malformed.hint("--range HEAD~2..HEAD"))?;
            (Some(resolve(from)?), resolve(to)?)
        }
        (None, Some(rev)) => (None, resolve(rev)?),
        (None, None) => match git.commit("HEAD")? {
            Some(head) => (None, head),
            // The gate needs a commit, so a repository without any gets an empty one.
            None => (None, git.commit_tree(&git.empty_tree()?, &[], "Nothing is committed yet")?),
        },
    };
    if since.as_ref().map(|since| git.is_ancestor(since, &commit)).transpose()? == Some(false) {
        let message = "the start of the range is not in the history of its end";
        return Err(Error::new(ErrorCode::BadRange, message)
            .hint("the older commit comes first: --range HEAD~2..HEAD"));
    }
    let uncommitted = if worktree.is_bare() {
        None
    } else if order.spec.is_research() {
        let is_own = location::worktree_of(session, order).as_ref() == Some(worktree);
        is_own.then(|| edited(worktree)).transpose()?.and_then(counterfoil_gate::findings::research_edits)
    } else {
        counterfoil_gate::uncommitted(&git, &order.spec, &commit)?
    };
    withheld::screen(session, order, SubmittedWork { commit, since, report: None, uncommitted })
}

/// The tracked files that differ from HEAD. New files are left out, since the report and its drafts are new
/// files.
fn edited(worktree: &Worktree) -> Result<Vec<String>> {
    let options =
        ["--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=untracked"];
    let status = worktree.git().fields(&[&["status"], &options[..]].concat())?;
    let records = status.iter().filter(|record| !record.starts_with('A'));
    Ok(records.filter_map(|record| record.get(3..)).map(str::to_owned).collect())
}
