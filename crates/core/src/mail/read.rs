//! Listing messages, reading one from its signed commit, and closing it.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_ledger::index::Page;
use counterfoil_ledger::keys::fingerprint;
use counterfoil_ledger::ledger::{index_mismatch, wrong_kind};
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, lookup};
use counterfoil_local::StateKind;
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
pub struct MessageView {
    pub message: Message,
    pub body: String,
    /// The ledger commit.
    pub commit: CommitId,
    /// The fingerprint of the key that signed it.
    pub key: String,
    pub attachments: Vec<Attached>,
    pub moved: Option<Moved>,
    /// It was sent from another machine, whose files and branches cannot be inspected from here.
    pub is_from_elsewhere: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Attached {
    /// Its path on the sender's machine.
    pub path: String,
    /// The pinned copy's path in the ledger.
    pub copy: String,
    pub sha256: String,
    pub size: u64,
    /// The current state of the sender's file: `same`, `changed`, `missing` or `unknown`.
    #[schemars(extend("examples" = ["same", "changed", "missing", "unknown"]))]
    pub now: &'static str,
}

/// The sender's branch has moved since the message was sent.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Moved {
    pub branch: String,
    pub from: CommitId,
    /// None when the branch is gone.
    pub to: Option<CommitId>,
}

pub fn message(ledger: &Ledger, id: &Id) -> Result<Message> {
    ledger.item(id)?.into_message().ok_or_else(|| wrong_kind(id, IdKind::Message))
}

/// The items that wait for a member, and how many messages they have ever received.
pub fn inbox(ledger: &Ledger, member: &MemberName, limit: usize) -> Result<(Page<Item>, usize)> {
    let received = ledger.index().tallies("mail")?.get(member.as_str()).copied().unwrap_or(0);
    Ok((ledger.index().inbox(member, limit)?, received))
}

pub fn open_count(ledger: &Ledger, member: &MemberName) -> Result<usize> {
    ledger.index().open_mail(member)
}

/// How many ready orders are for anyone, and so in nobody's inbox.
pub fn unaddressed_orders(ledger: &Ledger) -> Result<usize> {
    ledger.index().unaddressed()
}

/// What a member has sent, ordered or asked that is still open.
pub fn outstanding(ledger: &Ledger, member: &MemberName, limit: usize) -> Result<Page<Item>> {
    ledger.index().outstanding(member, limit)
}

/// Finds an item by its id, its pointer line, or the path of one of its files. Also returns that path, unless
/// it is the item's own text.
pub fn locate(ledger: &Ledger, input: &str) -> Result<(Item, Option<String>)> {
    let input = input.trim().trim_matches('`');
    if !input.contains('/') && !input.ends_with(".md") {
        return Ok((lookup::find(ledger, input.strip_prefix("foil read ").unwrap_or(input))?, None));
    }
    let unknown = || {
        Error::new(ErrorCode::UnknownId, format!("the ledger has no file {}", one_line(input, 200)))
            .hint("it was never sent, even if a file of that name is on disk; foil inbox lists your mail")
    };
    let name = input.rsplit('/').next().unwrap_or(input);
    let item = lookup::find(ledger, name.split('.').next().unwrap_or(name)).map_err(|_| unknown())?;
    let paths = item.paths();
    let at = paths.iter().position(|path| input.ends_with(path) || Path::new(path).ends_with(input));
    let other = match (at, &item) {
        (Some(at), _) => (at > 0).then(|| paths[at].to_owned()),
        // The path of an order's original text resolves to the order as amended.
        (None, Item::Order(_)) if name == format!("{}.md", item.id().as_str()) => None,
        (None, _) => return Err(unknown()),
    };
    Ok((item, other))
}

/// Reads a message. If the caller is its recipient, a read receipt is recorded once the output has been
/// written.
pub fn read(session: &Session, id: &Id) -> Result<MessageView> {
    let (reader, mut view) = (session.actor()?, peek(session, id)?);
    if view.message.content.to == reader.name && view.message.read.is_none() {
        let (identity, intent) = (session.identity_of(&reader)?, json!(["read", id]));
        let receipt = Action::Read { message: id.clone() };
        // Anything that would reject the receipt must do so before the message is shown.
        if let Some(Delivery::Queued(_)) = append::find_repeat(session, &identity.name, Some(&intent))? {
            return Ok(view);
        }
        let is_already_read = |error: &Error| error.code == ErrorCode::AlreadyRead;
        let predicted = match draft::dry_run(session, &identity.name, &|_| Ok(receipt.clone())) {
            Err(error) if is_already_read(&error) => return Ok(view),
            changes => changes?.items.pop().and_then(Item::into_message),
        };
        view.message = predicted.unwrap_or(view.message);
        session.after_output(move |session| {
            match append::append(session, &identity, Some(&intent), &|_| Ok(receipt.clone())) {
                Err(error) if !is_already_read(&error) => Err(error),
                _ => Ok(()),
            }
        })?;
    }
    Ok(view)
}

/// Reads a message and leaves no receipt.
fn peek(ledger: &Ledger, id: &Id) -> Result<MessageView> {
    let message = message(ledger, id)?;
    let signed = ledger.signed_event(&message.sent.event)?;
    let is_as_signed = match &signed.event.action {
        Action::Send { content } => *content == message.content && signed.event.actor == message.from,
        Action::Import { messages } => {
            message.imported.is_some() && messages.iter().any(|old| old.content == message.content)
        }
        _ => false,
    };
    let listed =
        |path: &str| signed.event.files.iter().find(|file| file.path == path).ok_or_else(index_mismatch);
    let body = ledger.file(&message.content.text)?;
    if !is_as_signed || sha256(&body) != listed(&message.content.text)?.sha256 {
        return Err(index_mismatch());
    }
    let content = &message.content;
    let origin = ledger.local.load::<Option<PathBuf>>(StateKind::SentFrom, id.as_str());
    let is_from_elsewhere = origin.is_none()
        && ledger.is_shared()
        && ledger.team()?.member(&message.from).is_some_and(|sender| !ledger.holds_key(sender));
    let origin = origin.and_then(|root| Worktree::at(&root));
    let attachments = content.attachments.iter().map(|file| {
        let FileRef { path: copy, sha256, size, .. } = listed(&file.copy)?.clone();
        let state =
            || file_state(&source_root(ledger, content, origin.as_ref()).join(&file.source), size, &sha256);
        let now = if is_from_elsewhere { "unknown" } else { state() };
        Ok(Attached { path: file.source.clone(), copy, sha256, size, now })
    });
    let moved = content.head.as_ref().filter(|_| !is_from_elsewhere).and_then(|head| {
        let (branch, to) = match &head.branch {
            Some(branch) => (branch.clone(), ledger.paths.resolve(&format!("refs/heads/{branch}"))),
            None => ("HEAD".into(), origin.as_ref()?.git().commit("HEAD").ok()?),
        };
        (to.as_ref() != Some(&head.commit)).then(|| Moved { branch, from: head.commit.clone(), to })
    });
    Ok(MessageView {
        attachments: attachments.collect::<Result<_>>()?,
        body: String::from_utf8_lossy(&body).into_owned(),
        key: fingerprint(&signed.key),
        commit: signed.commit.clone(),
        moved,
        is_from_elsewhere,
        message,
    })
}

/// The worktree that a message was sent from, or else one that has its branch checked out.
fn source_root(ledger: &Ledger, content: &MessageContent, origin: Option<&Worktree>) -> PathBuf {
    let branch = content.head.as_ref().and_then(|head| head.branch.as_ref());
    let on_branch = || ledger.paths.worktrees().into_iter().find(|it| it.branch().as_ref() == branch);
    origin.cloned().or_else(on_branch).unwrap_or_else(|| ledger.paths.main()).root
}

fn file_state(file: &Path, size: u64, digest: &str) -> &'static str {
    let is_same = || fs::read(file).is_ok_and(|content| sha256(&content) == digest);
    match fs::metadata(file) {
        Ok(metadata) if metadata.is_file() && metadata.len() == size && is_same() => "same",
        Ok(_) => "changed",
        Err(_) => "missing",
    }
}

/// Closes a message. Only the gate can close an order.
pub fn close(session: &Session, id: &Id, note: &str) -> Result<Delivery<Message>> {
    match id.kind() {
        IdKind::Order => {
            let message = format!("{id} is an order, and only the gate can mark an order as done: submit it");
            Err(Error::new(ErrorCode::WrongKind, message).hint(format!("foil submit {id}")))
        }
        IdKind::Message => {
            append::append_action(session, Action::Done { message: id.clone(), note: note.into() })?
                .and_then(|_| message(session, id))
        }
        _ => Err(wrong_kind(id, IdKind::Message)),
    }
}
