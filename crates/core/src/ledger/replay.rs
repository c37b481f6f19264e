//! Replay: judging commits one by one, and entering each in an index.
//!
//! A commit counts if it is signed by the key that the roster gives its actor at that position,
//! adds exactly the files that it lists, and the rules allow its event. Any other has no effect.

use counterfoil_model::event::{Act, Event, VERSION};
use counterfoil_model::id::sha256;
use counterfoil_model::team::{Role, Team};
use counterfoil_model::text::one_line;
use gix::ObjectId;
use gix::objs::Kind;

use super::commit::Commit;
use super::objects::Objects;
use super::tree::{self, EVENT_FILE};
use crate::error::{Error, Result};
use crate::index::{Head, Index};

/// Commits whose signatures are checked together, on all cores. It bounds memory.
const CHUNK: usize = 1024;

/// The commits after `known` up to `tip`, oldest first, and whether `known` was met on the way.
/// If it was not, they are the whole history.
pub(super) fn unseen(
    objects: &Objects,
    tip: ObjectId,
    known: Option<ObjectId>,
) -> Result<(Vec<ObjectId>, bool)> {
    let mut commits = Vec::new();
    let mut next = Some(tip);
    while let Some(id) = next.filter(|id| Some(*id) != known) {
        commits.push(id);
        next = Commit::read(objects, id)?.parents.first().copied();
    }
    commits.reverse();
    Ok((commits, next == known))
}

/// Enters the commits in the index, inside the caller's transaction.
pub(super) fn replay(
    objects: &Objects,
    index: &Index,
    commits: &[ObjectId],
    done: &dyn Fn(usize),
) -> Result<()> {
    let mut head = index.head()?;
    for (number, chunk) in commits.chunks(CHUNK).enumerate() {
        let chunk = chunk.iter().map(|id| Commit::read(objects, *id)).collect::<Result<Vec<_>>>()?;
        for (commit, key) in chunk.iter().zip(signing_keys(&chunk)) {
            let judged = match admit(objects, &head, commit, key) {
                Ok(event) => {
                    index.decide(&head, &event)?.map(|changes| (event, changes)).map_err(|no| no.message)
                }
                Err(Unfit::Invalid(cause)) => Err(cause),
                Err(Unfit::TooNew) => return Err(too_new()),
            };
            match judged {
                Ok((event, changes)) => index.enter(&mut head, commit.id, commit.tree, &event, &changes)?,
                Err(cause) => {
                    index.enter_fault(&mut head, commit.id, commit.author(), &one_line(&cause, 300))?
                }
            }
        }
        done(number * CHUNK + chunk.len());
    }
    index.set_head(&head)
}

fn signing_keys(commits: &[Commit]) -> Vec<Result<String, &'static str>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let check = |commits: &[Commit]| commits.iter().map(Commit::signing_key).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let shares = commits.chunks(commits.len().div_ceil(cores).max(1));
        let threads: Vec<_> = shares.map(|share| (share, scope.spawn(move || check(share)))).collect();
        threads
            .into_iter()
            .flat_map(|(share, thread)| thread.join().unwrap_or_else(|_| check(share)))
            .collect()
    })
}

enum Unfit {
    Invalid(String),
    /// The operator has moved the ledger on to rules that this program does not know.
    TooNew,
}

impl From<Error> for Unfit {
    fn from(error: Error) -> Self {
        Self::Invalid(error.message)
    }
}

fn invalid<T>(cause: impl Into<String>) -> Result<T, Unfit> {
    Err(Unfit::Invalid(cause.into()))
}

/// Returns the commit's event if its signature and its tree are in order.
fn admit(objects: &Objects, head: &Head, commit: &Commit, key: Result<String, &str>) -> Result<Event, Unfit> {
    let key = key.or_else(invalid)?;
    if commit.parents.len() > 1 {
        return invalid("it is a merge");
    }
    let is_operators = head.team.in_role(Role::Operator).any(|member| member.key == key);
    let Some(blob) = tree::find(objects, commit.tree, EVENT_FILE)? else {
        return invalid("it holds no event");
    };
    let json = objects.read(blob, Kind::Blob)?;
    let event = serde_json::from_slice::<Event>(&json);
    let version = match &event {
        Ok(event) => Some(u64::from(event.v)),
        Err(_) => {
            serde_json::from_slice::<serde_json::Value>(&json).ok().and_then(|value| value["v"].as_u64())
        }
    };
    let is_newer = version.is_some_and(|version| version > u64::from(VERSION));
    if is_newer || event.as_ref().is_ok_and(|event| event.critical && event.act == Act::Unknown) {
        let is_root = head.position == 0;
        return if is_operators || is_root {
            Err(Unfit::TooNew)
        } else {
            invalid("only the operator raises the version")
        };
    }
    let event = event.or_else(|error| invalid(format!("its event cannot be read: {error}")))?;
    check_signer(head, &event, &key)?;
    if commit.author().is_none_or(|(author, _)| author != event.actor) {
        return invalid(format!("it is signed by {}, and git would show another author", event.actor));
    }
    check_files(objects, head, commit, &event)?;
    Ok(event)
}

fn check_signer(head: &Head, event: &Event, key: &str) -> Result<(), Unfit> {
    let founders;
    let team = match &event.act {
        Act::Init { members, .. } if head.position == 0 => {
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

/// The tree is compared with the last valid one, so that an invalid commit leaves nothing behind.
fn check_files(objects: &Objects, head: &Head, commit: &Commit, event: &Event) -> Result<(), Unfit> {
    let before = head.tree.as_deref().map(|tree| objects.id(tree)).transpose()?;
    let mut added = tree::additions(objects, before, commit.tree)?;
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
    Error::broken(
        "ledger-too-new",
        format!("the ledger has moved past format {VERSION}, which this foil reads"),
    )
    .hint("upgrade Counterfoil")
}
