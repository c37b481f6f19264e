//! Reading a message from its signed commit, and closing it.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_ledger::index::Page;
use counterfoil_ledger::keys::fingerprint;
use counterfoil_ledger::ledger::{index_mismatch, wrong_kind};
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, lookup};
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, FileRef, MessageContent};
use counterfoil_model::id::{CommitId, Id, IdKind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::message::Message;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use serde::Serialize;
use serde_json::json;

/// A message, with its signature and digests checked.
#[derive(Debug)]
pub struct Reading {
    pub message: Message,
    pub body: String,
    /// The ledger commit.
    pub commit: String,
    /// The fingerprint of the key that signed it.
    pub key: String,
    pub attachments: Vec<Attached>,
    pub moved: Option<Moved>,
    /// It was sent on another machine, whose files and branches cannot be looked at from here.
    pub is_from_elsewhere: bool,
}

#[derive(Debug, Serialize)]
pub struct Attached {
    /// Where the sender had it.
    pub path: String,
    /// The pinned copy's path in the ledger.
    pub copy: String,
    pub sha256: String,
    pub size: u64,
    /// `same`, `changed`, `missing` or `unknown`: how the sender's file stands now.
    pub now: &'static str,
}

/// The sender's branch has gone on since the message.
#[derive(Debug, Serialize)]
pub struct Moved {
    pub branch: String,
    pub from: CommitId,
    /// None when the branch is gone.
    pub to: Option<CommitId>,
}

pub fn message(ledger: &Ledger, id: &Id) -> Result<Message> {
    ledger.item(id)?.into_message().ok_or_else(|| wrong_kind(id, IdKind::Message))
}

/// What waits for a member, and how many messages they were ever sent.
pub fn inbox(ledger: &Ledger, member: &MemberName, limit: usize) -> Result<(Page<Item>, usize)> {
    let received = ledger.index().tallies("mail")?.get(member.as_str()).copied().unwrap_or(0);
    Ok((ledger.index().inbox(member, limit)?, received))
}

pub fn open_mail(ledger: &Ledger, member: &MemberName) -> Result<usize> {
    ledger.index().open_mail(member)
}

/// How many ready orders are for anyone, and so in nobody's inbox.
pub fn unaddressed(ledger: &Ledger) -> Result<usize> {
    ledger.index().unaddressed()
}

/// What a member has sent, ordered or asked that is still open.
pub fn outstanding(ledger: &Ledger, member: &MemberName, limit: usize) -> Result<Page<Item>> {
    ledger.index().outstanding(member, limit)
}

/// Finds an item by its id, its pointer line, or the path of one of its files. That path comes
/// with it unless it is the item's own text.
pub fn locate(ledger: &Ledger, typed: &str) -> Result<(Item, Option<String>)> {
    let typed = typed.trim().trim_matches('`');
    if !typed.contains('/') && !typed.ends_with(".md") {
        return Ok((lookup::find(ledger, typed.strip_prefix("foil read ").unwrap_or(typed))?, None));
    }
    let unknown = || {
        Error::new(ErrorCode::UnknownId, format!("the ledger has no file {}", one_line(typed, 200)))
            .hint("it was never sent, even if a file of that name is on disk; foil inbox lists what was")
    };
    let name = typed.rsplit('/').next().unwrap_or(typed);
    let item = lookup::find(ledger, name.split('.').next().unwrap_or(name)).map_err(|_| unknown())?;
    let paths = item.paths();
    let at = paths.iter().position(|path| typed.ends_with(path) || Path::new(path).ends_with(typed));
    let other = match (at, &item) {
        (Some(at), _) => (at > 0).then(|| paths[at].to_owned()),
        // The text of an order before it was amended leads to the order as it is now.
        (None, Item::Order(_)) if name == format!("{}.md", item.id().as_str()) => None,
        (None, _) => return Err(unknown()),
    };
    Ok((item, other))
}

/// Reads a message, as it stands with the receipt that its recipient owes once it is shown.
pub fn read(session: &Session, id: &Id) -> Result<Reading> {
    let (reader, mut reading) = (session.actor()?, peek(session, id)?);
    if reading.message.letter.to == reader.name && reading.message.read.is_none() {
        let (hand, intent) = (session.identity_of(&reader)?, json!(["read", id]));
        let receipt = Action::Read { message: id.clone() };
        // What would refuse the receipt does so before anything is shown.
        if let Some(Delivery::Queued(_)) = append::find_repeat(session, &hand.name, Some(&intent))? {
            return Ok(reading);
        }
        let foreseen = draft::dry_run(session, &hand.name, &|_| Ok(receipt.clone()));
        let is_moot = |error: &Error| error.code == ErrorCode::AlreadyRead;
        match foreseen {
            Ok(mut changes) => {
                reading.message = changes.items.pop().and_then(Item::into_message).unwrap_or(reading.message)
            }
            Err(error) => return if is_moot(&error) { Ok(reading) } else { Err(error) },
        }
        session.after_output(move |session| {
            match append::append(session, &hand, Some(&intent), &|_| Ok(receipt.clone())) {
                Err(error) if !is_moot(&error) => Err(error),
                _ => Ok(()),
            }
        })?;
    }
    Ok(reading)
}

/// Reads a message and leaves no receipt.
pub(crate) fn peek(ledger: &Ledger, id: &Id) -> Result<Reading> {
    let message = message(ledger, id)?;
    let signed = ledger.signed_event(&message.sent.event)?;
    let is_as_signed = match &signed.event.action {
        Action::Send { letter } => *letter == message.letter && signed.event.actor == message.from,
        Action::Import { letters } => {
            message.imported.is_some() && letters.iter().any(|old| old.letter == message.letter)
        }
        _ => false,
    };
    let listed =
        |path: &str| signed.event.files.iter().find(|file| file.path == path).ok_or_else(index_mismatch);
    let body = ledger.file(&message.letter.text)?;
    if !is_as_signed || sha256(&body) != listed(&message.letter.text)?.sha256 {
        return Err(index_mismatch());
    }
    let letter = &message.letter;
    let origin = ledger.local.load::<Option<PathBuf>>("sent-from", id.as_str());
    let is_from_elsewhere = origin.is_none()
        && ledger.is_shared()
        && ledger.team()?.member(&message.from).is_some_and(|sender| !ledger.holds_key(sender));
    let origin = origin.and_then(|root| Worktree::at(&root));
    let attachments = letter.attachments.iter().map(|file| {
        let attached = attached(ledger, letter, origin.as_ref(), &file.source, listed(&file.copy)?);
        Ok(if is_from_elsewhere { Attached { now: "unknown", ..attached } } else { attached })
    });
    let moved = letter.head.as_ref().filter(|_| !is_from_elsewhere).and_then(|head| {
        let (branch, to) = match &head.branch {
            Some(branch) => (branch.clone(), ledger.paths.resolve(&format!("refs/heads/{branch}"))),
            None => ("HEAD".into(), origin.as_ref()?.git().commit("HEAD").ok()?),
        };
        let to = to.map(CommitId::from);
        (to.as_ref() != Some(&head.commit)).then(|| Moved { branch, from: head.commit.clone(), to })
    });
    Ok(Reading {
        attachments: attachments.collect::<Result<_>>()?,
        body: String::from_utf8_lossy(&body).into_owned(),
        key: fingerprint(&signed.key),
        commit: signed.commit.clone(),
        moved,
        is_from_elsewhere,
        message,
    })
}

/// The file is looked for where it was sent from, or failing that where its branch is checked out.
fn attached(
    ledger: &Ledger,
    letter: &MessageContent,
    origin: Option<&Worktree>,
    source: &str,
    copy: &FileRef,
) -> Attached {
    let branch = letter.head.as_ref().and_then(|head| head.branch.as_ref());
    let on_branch =
        || ledger.paths.worktrees().into_iter().find(|worktree| worktree.branch().as_ref() == branch);
    let file = origin.cloned().or_else(on_branch).unwrap_or_else(|| ledger.paths.main()).root.join(source);
    let is_same = || fs::read(&file).is_ok_and(|content| sha256(&content) == copy.sha256);
    let now = match fs::metadata(&file) {
        Ok(about) if about.is_file() && about.len() == copy.size && is_same() => "same",
        Ok(_) => "changed",
        Err(_) => "missing",
    };
    Attached {
        path: source.into(),
        copy: copy.path.clone(),
        sha256: copy.sha256.clone(),
        size: copy.size,
        now,
    }
}

/// Closes a message. Nobody's word closes an order.
pub fn done(session: &Session, id: &Id, note: &str) -> Result<Delivery<Message>> {
    match id.kind() {
        IdKind::Order => {
            let message =
                format!("{id} is an order, and only the gate says that an order is done: submit it");
            Err(Error::new(ErrorCode::WrongKind, message).hint(format!("foil submit {id}")))
        }
        IdKind::Message => {
            append::append_action(session, Action::Done { message: id.clone(), note: note.into() })?
                .and_then(|_| message(session, id))
        }
        _ => Err(wrong_kind(id, IdKind::Message)),
    }
}
