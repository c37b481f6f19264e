//! Replay validates commits one by one, and adds each to an index.
//!
//! A commit is valid if it is signed by the key that the roster gives its actor at that position, it adds
//! exactly the files that it lists, and the rules allow its event. Any other commit has no effect.

use std::sync::mpsc;
use std::thread;

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, VERSION};
use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use counterfoil_model::rules::Changes;
use counterfoil_model::team::{Role, Team};
use counterfoil_model::text::one_line;
use gix::ObjectId;
use gix::objs::Kind;
use jiff::Timestamp;

use super::commit::Commit;
use super::error::{StoreError, damaged, lost_object};
use super::objects::Objects;
use super::tree::{self, EVENT_FILE};
use crate::index::{Head, Index};

/// Fewer commits than this are not worth threads, or opening every pack.
const BULK_THRESHOLD: usize = 64;
/// Consecutive commits that one thread examines. Neighbours share most of their trees.
const CHUNK_COMMITS: usize = 1024;
/// Examined commits are passed on in batches. These three limits bound their memory.
const BATCH_COMMITS: usize = 64;
const BATCH_BYTES: usize = 256 << 10;
const BATCHES_AHEAD: usize = CHUNK_COMMITS / BATCH_COMMITS;
/// Beyond this, the bottleneck is the single thread that runs the rules and the index.
const MAX_THREADS: usize = 8;
/// A tree with more changes is not examined until its signer is known to be a member.
const MAX_UNTRUSTED_CHANGES: usize = 64;

/// The commits after `known` up to `tip`, oldest first, and whether `known` was met on the way.
/// If it was not, they are the whole history.
pub fn new_commits(
    objects: &Objects,
    tip: ObjectId,
    known: Option<ObjectId>,
) -> Result<(Vec<ObjectId>, bool)> {
    let (mut commits, mut in_bulk) = (Vec::new(), None);
    let mut next = Some(tip);
    while let Some(id) = next.filter(|id| Some(*id) != known) {
        commits.push(id);
        if commits.len() == BULK_THRESHOLD {
            in_bulk = Some(objects.in_bulk()()?);
        }
        next = Commit::read(in_bulk.as_ref().unwrap_or(objects), id)?.parents.first().copied();
    }
    commits.reverse();
    Ok((commits, next == known))
}

/// Called with an event's changes, before they are in the index.
type OnChange<'a> = &'a mut dyn FnMut(&Changes) -> Result<()>;

/// Adds the commits to the index, inside the caller's transaction.
pub fn replay(
    objects: &Objects,
    index: &Index,
    commits: &[ObjectId],
    on_change: OnChange,
    progress: &dyn Fn(usize),
) -> Result<()> {
    let (mut head, mut entered) = (index.head()?, 0);
    let mut enter = |commit: Result<Examined>| {
        apply_commit(objects, index, &mut head, commit?, on_change)?;
        entered += 1;
        if entered % CHUNK_COMMITS == 0 {
            progress(entered);
        }
        Ok(())
    };
    if commits.len() < BULK_THRESHOLD {
        examine_all(objects, commits).try_for_each(enter)?;
    } else {
        index.widen_cache()?;
        examine_on_all_cores(&objects.in_bulk()()?, commits, &mut enter)?;
    }
    index.set_head(&head)
}

/// All that can be found out about a commit without the state before it.
struct Examined {
    id: ObjectId,
    tree: ObjectId,
    author: Option<(String, Timestamp)>,
    signed: Result<Signed>,
    /// The tree that its files were compared with, and the result.
    files: Option<(ObjectId, Result<()>)>,
    bytes: usize,
}

/// A commit with a valid signature, from a key that may not be on the roster.
struct Signed {
    key: String,
    /// None if the event is of a later format.
    event: Option<Event>,
}

/// Passes on the examined commits in their order.
fn examine_on_all_cores(
    objects: &Objects,
    commits: &[ObjectId],
    enter: &mut dyn FnMut(Result<Examined>) -> Result<()>,
) -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let chunks = || commits.chunks(commits.len().div_ceil(cores).min(CHUNK_COMMITS));
    thread::scope(|scope| {
        let start = |number| {
            let ((sender, receiver), open) = (mpsc::sync_channel(BATCHES_AHEAD), objects.in_bulk());
            let work = move || {
                let objects = open().ok()?;
                for chunk in chunks().skip(number).step_by(cores) {
                    let mut examined = examine_all(&objects, chunk);
                    while let Some(batch) = next_batch(&mut examined) {
                        sender.send(batch).ok()?;
                    }
                }
                Some(())
            };
            thread::Builder::new().spawn_scoped(scope, work).or_log("start a replay thread");
            receiver
        };
        let receivers: Vec<_> = (0..cores).map(start).collect();
        for (mut chunk, receiver) in chunks().zip(receivers.iter().cycle()) {
            while !chunk.is_empty() {
                let Ok(batch) = receiver.recv() else { break };
                chunk = &chunk[batch.len()..];
                batch.into_iter().try_for_each(&mut *enter)?;
            }
            // Any remaining commits belong to a thread that could not start.
            examine_all(objects, chunk).try_for_each(&mut *enter)?;
        }
        Ok(())
    })
}

fn next_batch(examined: &mut impl Iterator<Item = Result<Examined>>) -> Option<Vec<Result<Examined>>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_COMMITS && bytes < BATCH_BYTES {
        let Some(commit) = examined.next() else { break };
        bytes += commit.as_ref().map_or(0, |commit| commit.bytes);
        batch.push(commit);
    }
    (!batch.is_empty()).then_some(batch)
}

/// Each commit's files are compared with its parent's, which is right unless that one is invalid.
fn examine_all(objects: &Objects, commits: &[ObjectId]) -> impl Iterator<Item = Result<Examined>> {
    let mut last_tree = None;
    commits.iter().map(move |id| {
        let (commit, mut bytes) = (Commit::read(objects, *id)?, 0);
        let signed = read_signed(objects, &commit, &mut bytes);
        let compare = |before| {
            let event = signed.as_ref().ok()?.event.as_ref()?;
            let compared = check_files(objects, Some(before), commit.tree, event, MAX_UNTRUSTED_CHANGES);
            Some((before, compared.transpose()?))
        };
        let files = last_tree.replace(commit.tree).and_then(compare);
        Ok(Examined { id: *id, tree: commit.tree, author: commit.author(), signed, files, bytes })
    })
}

fn apply_commit(
    objects: &Objects,
    index: &Index,
    head: &mut Head,
    commit: Examined,
    on_change: OnChange,
) -> Result<()> {
    let (id, tree, author) = (commit.id, commit.tree, commit.author.clone());
    let (cause, lost) = match validate(objects, head, commit) {
        Ok(event) => match index.decide(head, &event)? {
            Ok(changes) => {
                on_change(&changes)?;
                return index.insert_event(head, id, tree, &event, &changes);
            }
            // The rules return this only for the operator's events, so no agent can use it to stop the team.
            Err(refusal) if refusal.code == ErrorCode::NeedsUpgrade => {
                return Err(Error::from(StoreError::TooNew).with_message(refusal.message));
            }
            Err(refusal) => (refusal.message, None),
        },
        // These are this process's failures, and do not show that the commit is invalid.
        Err(error) if matches!(error.code, ErrorCode::Io | ErrorCode::LedgerTooNew) => return Err(error),
        Err(error) => (error.to_string(), lost_object(&error)),
    };
    index.insert_invalid(head, id, author, &one_line(&cause, 300), lost)
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(damaged(cause))
}

fn read_signed(objects: &Objects, commit: &Commit, bytes: &mut usize) -> Result<Signed> {
    let key = commit.signing_key().or_else(invalid)?;
    if commit.parents.len() > 1 {
        return invalid("it is a merge");
    }
    let Some(blob) = tree::find(objects, commit.tree, EVENT_FILE)? else {
        return invalid("it contains no event");
    };
    let json = objects.read(blob, Kind::Blob)?;
    *bytes = json.len();
    let event = serde_json::from_slice::<Event>(&json);
    let raw_version = || serde_json::from_slice::<serde_json::Value>(&json).ok()?["v"].as_u64();
    let version = event.as_ref().map_or_else(|_| raw_version(), |event| Some(event.v.into()));
    let is_newer = version.is_some_and(|version| version > u64::from(VERSION));
    if is_newer || event.as_ref().is_ok_and(|event| event.critical && event.action == Action::Unknown) {
        return Ok(Signed { key, event: None });
    }
    let event = event.or_else(|error| invalid(format!("its event cannot be read: {error}")))?;
    Ok(Signed { key, event: Some(event) })
}

/// Returns the commit's event if its signer and its tree are valid.
fn validate(objects: &Objects, head: &Head, commit: Examined) -> Result<Event> {
    let Signed { key, event } = commit.signed?;
    let Some(event) = event else {
        let is_operators = head.team.in_role(Role::Operator).any(|member| member.key == key);
        return if is_operators || head.position == 0 {
            Err(StoreError::TooNew.into())
        } else {
            invalid("only the operator raises the version")
        };
    };
    check_signer(head, &event, &key)?;
    if commit.author.is_none_or(|(author, _)| author != event.actor) {
        return invalid(format!("it is signed by {}, and git would show another author", event.actor));
    }
    // The tree is compared with the last valid one, so that an invalid commit leaves nothing behind.
    let before = head.tree.as_deref().map(|tree| objects.id(tree)).transpose()?;
    match commit.files {
        Some((compared_with, outcome)) if Some(compared_with) == before => outcome?,
        _ => check_files(objects, before, commit.tree, &event, usize::MAX)?
            .ok_or_else(|| damaged("its tree is too large"))?,
    }
    Ok(event)
}

fn check_signer(head: &Head, event: &Event, key: &str) -> Result<()> {
    let founders;
    let team = match &event.action {
        Action::Init { members, .. } if head.position == 0 => {
            founders = Team { members: members.clone(), ..Team::default() };
            &founders
        }
        _ => &head.team,
    };
    let actor = &event.actor;
    match team.members.iter().find(|member| member.keys().any(|known| known == key)) {
        None => invalid(format!("it is signed by a key that is not on the roster, in the name of {actor}")),
        Some(owner) if owner.name != *actor => {
            invalid(format!("it is signed by {} in the name of {actor}", owner.name))
        }
        Some(owner) if owner.revoked => invalid(format!("it is signed by the revoked key of {actor}")),
        Some(owner) if owner.key != key => {
            invalid(format!("it is signed by a key that {actor} had replaced"))
        }
        Some(_) => Ok(()),
    }
}

/// None if the tree has more than `max_changes` changes, and so was not checked.
fn check_files(
    objects: &Objects,
    before: Option<ObjectId>,
    tree: ObjectId,
    event: &Event,
    max_changes: usize,
) -> Result<Option<()>> {
    let Some(mut added) = tree::additions(objects, before, tree, max_changes)? else { return Ok(None) };
    added.remove(EVENT_FILE);
    for file in &event.files {
        let is_mail = file.path.starts_with("inbox/") || file.path.starts_with("outbox/");
        let Some(blob) = added.remove(&file.path).filter(|_| is_mail) else {
            return invalid(format!("it lists {} and does not add it to a mailbox", file.path));
        };
        let content = objects.read(blob, Kind::Blob)?;
        if content.len() as u64 != file.size || sha256(&content) != file.sha256 {
            return invalid(format!("{} does not match its digest", file.path));
        }
    }
    let unlisted = added.keys().next();
    unlisted.map_or(Ok(Some(())), |path| invalid(format!("it adds {path}, which its event does not list")))
}
