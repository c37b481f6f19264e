//! Handing work in, and trying it first.

use std::time::Duration;

use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft};
use counterfoil_local::disk;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::id::sha256;
use counterfoil_model::message::MAX_BYTES;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::Judgement;
use serde_json::json;

use super::{base, claim, judge, withheld};
use crate::{target, wait};

/// What a worker says that they hand in. By default it is the HEAD of where they work.
#[derive(Debug, Default)]
pub struct SubmitOptions<'a> {
    pub commit: Option<&'a str>,
    pub range: Option<&'a str>,
    pub report: Option<&'a [u8]>,
}

impl SubmitOptions<'_> {
    /// The work as its event records it, with the report among the event's files.
    pub fn record(
        &self,
        work: &SubmittedWork,
        order: &Order,
        worker: &MemberName,
        draft: &mut EventDraft,
    ) -> SubmittedWork {
        let name = draft.name(&order.id, "report.md");
        SubmittedWork {
            report: self.report.map(|report| draft.add("outbox", worker, &name, report)),
            ..work.clone()
        }
    }
}

/// Records the submission and asks the gate. Where the gate cannot tell, the order stays submitted.
pub fn submit(session: &Session, order: &Order, handing: &SubmitOptions) -> Result<Order> {
    let (hand, id) = (session.identity()?, &order.id);
    let worktree = where_work_is(session, order)?;
    let work = gather(session, order, &worktree, handing)?;
    let intent = json!(["submit", id, work.commit, work.since, handing.report.map(sha256)]);
    let claim = order.claim.as_ref().map_or(0, |claim| claim.number);
    let decide = |draft: &mut EventDraft| {
        Ok(Action::Submit { order: id.clone(), claim, work: handing.record(&work, order, &hand.name, draft) })
    };
    // Taken first, so that the order never looks as if it waited for a gate.
    let judging = session.local.begin("gate", id.as_str())?;
    let mut pinned = Ok(());
    if append::find_repeat(session, &hand.name, Some(&intent))?.map(Delivery::recorded).transpose()?.is_none()
    {
        draft::dry_run(session, &hand.name, &decide)?;
        base::base_of(session, order, &work, &target::target(session)?)?;
        // A host's sandbox may keep git's refs read-only. A gate outside it pins the commit then.
        pinned = target::pin(session, id.as_str(), &work.commit).map_err(|error| {
            Error::new(
                ErrorCode::GateCannotTell,
                format!(
                    "git's refs cannot be written here ({})",
                    one_line(error.message.rsplit("': ").next().unwrap_or(""), 200)
                ),
            )
            .hint(format!("foil gate judges it outside this sandbox, as a hook does; then: foil wait {id}"))
        });
        append::append(session, &hand, Some(&intent), &decide)?.recorded()?;
        claim::take_up(
            session,
            order,
            &worktree,
            claim::worktree_of(session, order).as_ref() == Some(&worktree),
        );
        session.local.touch("freed", &hand.name);
    }
    let judged = pinned.and_then(|()| judge::judge_held(session, id, judging)).map_err(|error| {
        let message = format!("{id} is submitted, and has no verdict yet: {}", error.message);
        error
            .with_message(message)
            .detail("id", id)
            .detail("state", OrderState::Submitted)
            .detail("commit", &work.commit)
            .detail("findings", json!([]))
    })?;
    wait::saw(session, &judged.clone().into());
    Ok(judged)
}

/// What the gate would find if the working tree were committed as it stands. Nothing is recorded.
pub fn check(session: &Session, order: &Order, report: Option<&[u8]>) -> Result<Judgement> {
    let is_worker = session.known_actor().is_some_and(|actor| order.worker() == Some(&actor.name));
    let _progress = is_worker.then(|| session.local.begin("check", order.id.as_str()).ok());
    let worktree = where_work_is(session, order)?;
    let (git, target) = (worktree.git(), target::target(session)?);
    let commit = counterfoil_gate::snapshot(&git)?;
    let mut work = SubmittedWork { commit, since: None, report: None, uncommitted: None };
    let on_target = worktree.branch().as_ref() == Some(&target.name);
    let base = match git.commit("HEAD")?.filter(|_| on_target) {
        Some(head) => {
            base::base_of(session, order, &SubmittedWork { commit: head, ..work.clone() }, &target)?
        }
        None => base::base_of(session, order, &work, &target)?,
    };
    // Only what git ignores can be missing from a commit of everything.
    work.uncommitted = counterfoil_gate::uncommitted(&git, &order.spec, &work.commit)?;
    judge::findings_on(session, order, &work, &base, report)
}

/// The tracked files that changed in a shared checkout since research was claimed. They may be anybody's edits,
/// so they are no finding.
pub fn edits_beside(ledger: &Ledger, order: &Order) -> Result<Vec<String>> {
    let Some(claim) = order.claim.as_ref().filter(|_| order.spec.is_research()) else {
        return Ok(Vec::new());
    };
    let worktree = where_work_is(ledger, order)?;
    if worktree.is_bare() || claim::worktree_of(ledger, order).as_ref() == Some(&worktree) {
        return Ok(Vec::new());
    }
    // File times come from a clock that can lag a little.
    let since = claim.time - Duration::from_secs(1);
    let mut paths = edited(&worktree)?;
    paths.retain(|path| disk::modified(&worktree.root.join(path)).is_none_or(|time| time >= since));
    Ok(paths)
}

/// The order's own worktree if anything was done there, and otherwise this one.
pub(crate) fn where_work_is(ledger: &Ledger, order: &Order) -> Result<Worktree> {
    let Some(own) = claim::worktree_of(ledger, order).filter(|own| *own != ledger.paths.here) else {
        return Ok(ledger.paths.here.clone());
    };
    let git = own.git();
    let has_commits = git
        .commit("HEAD")?
        .map_or(Ok(false), |head| target::target(ledger)?.holds(&head).map(|held| !held))?;
    let is_used = has_commits || !git.run(&["status", "--porcelain"])?.is_empty();
    Ok(if is_used { own } else { ledger.paths.here.clone() })
}

pub(crate) fn gather(
    session: &Session,
    order: &Order,
    worktree: &Worktree,
    handing: &SubmitOptions,
) -> Result<SubmittedWork> {
    if handing.report.is_some_and(|report| report.len() as u64 > MAX_BYTES) {
        return Err(Error::new(ErrorCode::TooLarge, format!("a report may have {} MiB", MAX_BYTES >> 20)));
    }
    let git = worktree.git();
    let resolve = |rev: &str| {
        session.paths.git().commit(if rev.is_empty() { "HEAD" } else { rev })?.ok_or_else(|| {
            Error::new(
                ErrorCode::UnknownCommit,
                format!("\"{}\" names no commit in this repository", one_line(rev, 80)),
            )
            .hint("git log --oneline shows what there is")
        })
    };
    let (since, commit) = match (handing.range, handing.commit) {
        (Some(range), _) => {
            let (from, to) =
                range.split_once("..").filter(|(_, to)| !to.starts_with('.')).ok_or_else(|| {
                    Error::new(ErrorCode::BadRange, "a range is two commits with .. between")
                        .hint("--range HEAD~2..HEAD")
                })?;
            (Some(resolve(from)?), resolve(to)?)
        }
        (None, Some(rev)) => (None, resolve(rev)?),
        (None, None) => match git.commit("HEAD")? {
            Some(head) => (None, head),
            // The gate judges commits, so where there is none yet it gets an empty one.
            None => (None, git.commit_tree(&git.empty_tree()?, &[], "Nothing is committed yet")?),
        },
    };
    if since.as_ref().map(|since| git.is_ancestor(since, &commit)).transpose()? == Some(false) {
        return Err(Error::new(
            ErrorCode::BadRange,
            "the start of the range is not in the history of its end",
        )
        .hint("the older commit comes first: --range HEAD~2..HEAD"));
    }
    let uncommitted = if worktree.is_bare() {
        None
    } else if order.spec.is_research() {
        let is_own = claim::worktree_of(session, order).as_ref() == Some(worktree);
        is_own.then(|| edited(worktree)).transpose()?.and_then(counterfoil_gate::findings::research_edits)
    } else {
        counterfoil_gate::uncommitted(&git, &order.spec, &commit)?
    };
    withheld::screen(session, order, SubmittedWork { commit, since, report: None, uncommitted })
}

/// The tracked files that differ from HEAD. New files are left out, since the report and its drafts are such.
fn edited(worktree: &Worktree) -> Result<Vec<String>> {
    let options =
        ["--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=untracked"];
    let status = worktree.git().run(&[&["status"], &options[..]].concat())?;
    let status = String::from_utf8_lossy(&status);
    let records = status.split_terminator('\0').filter(|record| !record.starts_with('A'));
    Ok(records.filter_map(|record| record.get(3..)).map(str::to_owned).collect())
}
