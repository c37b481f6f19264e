//! Replay: judging commits one by one, and entering each in an index.
//!
//! A commit counts if it is signed by the key that the roster gives its actor at that position,
//! adds exactly the files that it lists, and the rules allow its event. Any other has no effect.

use std::sync::mpsc;
use std::thread;

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, VERSION};
use counterfoil_model::id::sha256;
use counterfoil_model::rules::Changes;
use counterfoil_model::team::{Role, Team};
use counterfoil_model::text::one_line;
use gix::ObjectId;
use gix::objs::Kind;
use jiff::Timestamp;

use super::commit::Commit;
use super::objects::Objects;
use super::tree;
use super::tree::EVENT_FILE;
use crate::index::{Head, Index};

/// Fewer commits than this are not worth threads, or opening every pack.
const MANY: usize = 64;
/// Commits in a row that one thread examines. Neighbours share most of their trees.
const SHARE: usize = 1024;
/// Examined commits are handed over in parcels. These three bound the memory that they take.
const PARCEL_COMMITS: usize = 64;
const PARCEL_BYTES: usize = 256 << 10;
const PARCELS_AHEAD: usize = SHARE / PARCEL_COMMITS;
/// Beyond this, the rules and the index are what takes the time, and they have one thread.
const MOST_THREADS: usize = 8;
/// A tree that differs in more is not looked through before its signer is known to be a member.
const MOST_CHANGES_ON_TRUST: usize = 64;

/// The commits after `known` up to `tip`, oldest first, and whether `known` was met on the way.
/// If it was not, they are the whole history.
pub fn unseen(objects: &Objects, tip: ObjectId, known: Option<ObjectId>) -> Result<(Vec<ObjectId>, bool)> {
    let (mut commits, mut in_bulk) = (Vec::new(), None);
    let mut next = Some(tip);
    while let Some(id) = next.filter(|id| Some(*id) != known) {
        commits.push(id);
        if commits.len() == MANY {
            in_bulk = Some(objects.in_bulk()()?);
        }
        next = Commit::read(in_bulk.as_ref().unwrap_or(objects), id)?.parents.first().copied();
    }
    commits.reverse();
    Ok((commits, next == known))
}

/// Is shown what an event changes, before the index has it.
type Foresee<'a> = &'a mut dyn FnMut(&Changes) -> Result<()>;

/// Enters the commits in the index, inside the caller's transaction.
pub fn replay(
    objects: &Objects,
    index: &Index,
    commits: &[ObjectId],
    foresee: Foresee,
    done: &dyn Fn(usize),
) -> Result<()> {
    let (mut head, mut entered) = (index.head()?, 0);
    let mut enter = |commit: Result<Examined>| {
        judge(objects, index, &mut head, commit?, foresee)?;
        entered += 1;
        if entered % SHARE == 0 {
            done(entered);
        }
        Ok(())
    };
    if commits.len() < MANY {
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
    signed: Result<Signed, Unfit>,
    /// The tree that its files were compared with, and how that went.
    files: Option<(ObjectId, Result<(), Unfit>)>,
    bytes: usize,
}

/// A commit with a good signature, by whoever's key.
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
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let shares = || commits.chunks(commits.len().div_ceil(cores).min(SHARE));
    thread::scope(|scope| {
        let start = |number| {
            let ((sender, receiver), open) = (mpsc::sync_channel(PARCELS_AHEAD), objects.in_bulk());
            let work = move || {
                let objects = open().ok()?;
                for share in shares().skip(number).step_by(cores) {
                    let mut examined = examine_all(&objects, share);
                    while let Some(parcel) = parcel(&mut examined) {
                        sender.send(parcel).ok()?;
                    }
                }
                Some(())
            };
            let _ = thread::Builder::new().spawn_scoped(scope, work);
            receiver
        };
        let receivers: Vec<_> = (0..cores).map(start).collect();
        for (mut share, receiver) in shares().zip(receivers.iter().cycle()) {
            while !share.is_empty() {
                let Ok(parcel) = receiver.recv() else { break };
                share = &share[parcel.len()..];
                parcel.into_iter().try_for_each(&mut *enter)?;
            }
            // Whatever is left had a thread that could not start.
            examine_all(objects, share).try_for_each(&mut *enter)?;
        }
        Ok(())
    })
}

fn parcel(examined: &mut impl Iterator<Item = Result<Examined>>) -> Option<Vec<Result<Examined>>> {
    let (mut parcel, mut bytes) = (Vec::new(), 0);
    while parcel.len() < PARCEL_COMMITS && bytes < PARCEL_BYTES {
        let Some(commit) = examined.next() else { break };
        bytes += commit.as_ref().map_or(0, |commit| commit.bytes);
        parcel.push(commit);
    }
    (!parcel.is_empty()).then_some(parcel)
}

/// Each commit's files are compared with its parent's, which is right unless that one is invalid.
fn examine_all(objects: &Objects, commits: &[ObjectId]) -> impl Iterator<Item = Result<Examined>> {
    let mut last_tree = None;
    commits.iter().map(move |id| {
        let (commit, mut bytes) = (Commit::read(objects, *id)?, 0);
        let signed = read_signed(objects, &commit, &mut bytes);
        let compare = |before| {
            let event = signed.as_ref().ok()?.event.as_ref()?;
            let compared = check_files(objects, Some(before), commit.tree, event, MOST_CHANGES_ON_TRUST);
            (!matches!(compared, Err(Unfit::Unseen))).then_some((before, compared))
        };
        let files = last_tree.replace(commit.tree).and_then(compare);
        Ok(Examined { id: *id, tree: commit.tree, author: commit.author(), signed, files, bytes })
    })
}

fn judge(
    objects: &Objects,
    index: &Index,
    head: &mut Head,
    commit: Examined,
    foresee: Foresee,
) -> Result<()> {
    let (id, tree, author) = (commit.id, commit.tree, commit.author.clone());
    let judged = match admit(objects, head, commit) {
        Ok(event) => match index.decide(head, &event)? {
            // The rules say this only of what the operator did, so no agent can stop the team with it.
            Err(no) if no.code == ErrorCode::NeedsUpgrade => return Err(too_new().with_message(no.message)),
            decided => decided.map(|changes| (event, changes)).map_err(|no| no.message),
        },
        Err(Unfit::Invalid(cause)) => Err(cause),
        Err(Unfit::Unseen) => Err("its tree is too large".into()),
        Err(Unfit::Failed(error)) => return Err(error),
        Err(Unfit::TooNew) => return Err(too_new()),
    };
    match judged {
        Ok((event, changes)) => {
            foresee(&changes).and_then(|()| index.enter(head, id, tree, &event, &changes))
        }
        Err(cause) => index.enter_fault(head, id, author, &one_line(&cause, 300)),
    }
}

enum Unfit {
    Invalid(String),
    /// Its tree differs in more than was to be looked at.
    Unseen,
    /// The operator has moved the ledger on to rules that this program does not know.
    TooNew,
    /// This process could not look, which says nothing about the commit.
    Failed(Error),
}

impl From<Error> for Unfit {
    fn from(error: Error) -> Self {
        if error.code == ErrorCode::Io { Self::Failed(error) } else { Self::Invalid(error.message) }
    }
}

fn invalid<T>(cause: impl Into<String>) -> Result<T, Unfit> {
    Err(Unfit::Invalid(cause.into()))
}

fn read_signed(objects: &Objects, commit: &Commit, bytes: &mut usize) -> Result<Signed, Unfit> {
    let key = commit.signing_key().or_else(invalid)?;
    if commit.parents.len() > 1 {
        return invalid("it is a merge");
    }
    let Some(blob) = tree::find(objects, commit.tree, EVENT_FILE)? else {
        return invalid("it holds no event");
    };
    let json = objects.read(blob, Kind::Blob)?;
    *bytes = json.len();
    let event = serde_json::from_slice::<Event>(&json);
    let version = match &event {
        Ok(event) => Some(u64::from(event.v)),
        Err(_) => {
            serde_json::from_slice::<serde_json::Value>(&json).ok().and_then(|value| value["v"].as_u64())
        }
    };
    let is_newer = version.is_some_and(|version| version > u64::from(VERSION));
    if is_newer || event.as_ref().is_ok_and(|event| event.critical && event.action == Action::Unknown) {
        return Ok(Signed { key, event: None });
    }
    let event = event.or_else(|error| invalid(format!("its event cannot be read: {error}")))?;
    Ok(Signed { key, event: Some(event) })
}

/// Returns the commit's event if its signer and its tree are in order.
fn admit(objects: &Objects, head: &Head, commit: Examined) -> Result<Event, Unfit> {
    let Signed { key, event } = commit.signed?;
    let Some(event) = event else {
        let is_operators = head.team.in_role(Role::Operator).any(|member| member.key == key);
        return if is_operators || head.position == 0 {
            Err(Unfit::TooNew)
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
        _ => check_files(objects, before, commit.tree, &event, usize::MAX)?,
    }
    Ok(event)
}

fn check_signer(head: &Head, event: &Event, key: &str) -> Result<(), Unfit> {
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

fn check_files(
    objects: &Objects,
    before: Option<ObjectId>,
    tree: ObjectId,
    event: &Event,
    most_changes: usize,
) -> Result<(), Unfit> {
    let mut added = tree::additions(objects, before, tree, most_changes)?.ok_or(Unfit::Unseen)?;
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
    added
        .keys()
        .next()
        .map_or(Ok(()), |path| invalid(format!("it adds {path}, which its event does not list")))
}

fn too_new() -> Error {
    Error::new(
        ErrorCode::LedgerTooNew,
        format!("the ledger has moved past format {VERSION}, which this foil reads"),
    )
    .hint("upgrade Counterfoil")
}
