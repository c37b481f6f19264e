//! Sending a message. Everything is checked first, so a refusal records nothing.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use counterfoil_ledger::{Delivery, Ledger, Session, append, ledger, lookup};
use counterfoil_local::StateKind;
use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Cause, Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Attachment, CheckoutState, MessageContent};
use counterfoil_model::id::{IdKind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::message::{MAX_ATTACHMENTS, MAX_BYTES, Message};
use counterfoil_model::text::one_line;
use serde_json::json;

use super::read;

/// A message to send.
#[derive(Debug, Default)]
pub struct NewMessage<'a> {
    pub to: &'a str,
    pub subject: Option<&'a str>,
    pub body: &'a str,
    /// Relative to the folder that the command runs in.
    pub attachments: &'a [PathBuf],
    pub reply_to: Option<&'a str>,
    pub fyi: bool,
}

pub fn send(session: &Session, new: &NewMessage) -> Result<Delivery<Message>> {
    let (identity, to) = (session.identity()?, session.team()?.recipient(new.to)?.name.clone());
    if new.body.trim().is_empty() && new.attachments.is_empty() {
        return Err(Error::new(ErrorCode::EmptyMessage, "the message is empty, so nothing was sent")
            .hint("give its text with -m, as a file, or on stdin with -"));
    }
    let parent = new.reply_to.map(|given| lookup::find(session, given)).transpose()?;
    let attached = attachments(session, new)?;
    let subject = subject(new, parent.as_ref());
    let reply_to = parent.map(|item| item.id().clone());
    let digests: Vec<_> = attached.iter().map(|(source, content)| (source, sha256(content))).collect();
    let intent = json!(["send", to, subject, sha256(new.body.as_bytes()), digests, reply_to, new.fyi]);
    let (branch, commit) = session.paths.head();
    let (id, head) = (new_id(IdKind::Message)?, commit.map(|commit| CheckoutState { commit, branch }));
    let is_detached = head.as_ref().is_some_and(|head| head.branch.is_none());
    if is_detached || !attached.is_empty() {
        session.local.save(StateKind::SentFrom, id.as_str(), &session.paths.here.root);
    }
    let delivery = append::append(session, &identity, Some(&intent), &|draft| {
        let text = draft.add("inbox", &to, &format!("{}.md", id.as_str()), new.body.as_bytes());
        let attachments = attached.iter().enumerate().map(|(number, (source, content))| {
            let name = format!("{}.{}.{}", id.as_str(), number + 1, safe_name(source));
            Attachment { source: source.clone(), copy: draft.add("outbox", &identity.name, &name, content) }
        });
        let (id, to, subject, reply_to) = (id.clone(), to.clone(), subject.clone(), reply_to.clone());
        let (attachments, fyi, head) = (attachments.collect(), new.fyi, head.clone());
        let content = MessageContent { id, to, subject, text, attachments, reply_to, fyi, head };
        Ok(Action::Send { content })
    })?;
    delivery.and_then(|event| match event.action {
        Action::Send { content } => read::message(session, &content.id),
        _ => Err(ledger::index_mismatch()),
    })
}

/// Each attachment's path as the message records it, and its content.
fn attachments(ledger: &Ledger, new: &NewMessage) -> Result<Vec<(String, Vec<u8>)>> {
    if new.attachments.len() > MAX_ATTACHMENTS {
        let message = format!("a message may have at most {MAX_ATTACHMENTS} attachments");
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    let too_large = || {
        let message =
            format!("the message is over the limit of {} MiB, attachments included", MAX_BYTES >> 20);
        Error::new(ErrorCode::TooLarge, message).hint("commit large files, and name the commit")
    };
    let mut remaining = MAX_BYTES.checked_sub(new.body.len() as u64).ok_or_else(too_large)?;
    let mut attached = Vec::new();
    for given in new.attachments {
        let refused = |cause: Cause| {
            Error::caused_by(ErrorCode::BadAttachment, format!("cannot attach {}", given.display()), cause)
                .hint("nothing was sent; check the attachment's path")
        };
        let path = ledger.paths.dir.join(given).canonicalize().map_err(|error| refused(error.into()))?;
        if !path.is_file() {
            return Err(refused("it is not a file".into()));
        }
        if ledger.home.dir.canonicalize().is_ok_and(|keys| path.starts_with(keys)) {
            return Err(refused(
                "it is in the key folder, and nothing can be removed from the ledger".into(),
            ));
        }
        if ledger.home.sealed_sources().iter().any(|folder| path.starts_with(folder)) {
            return Err(refused("it is a sealed test, and nothing can be removed from the ledger".into()));
        }
        let mut content = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(remaining + 1).read_to_end(&mut content));
        let size = read.map_err(|error| refused(error.into()))? as u64;
        remaining = remaining.checked_sub(size).ok_or_else(too_large)?;
        let source = path.strip_prefix(&ledger.paths.here.root).unwrap_or(&path);
        let source = source.to_str().ok_or_else(|| refused("its path is not valid UTF-8".into()))?;
        attached.push((source.into(), content));
    }
    Ok(attached)
}

fn subject(new: &NewMessage, parent: Option<&Item>) -> String {
    if let Some(given) = new.subject.map(str::trim).filter(|given| !given.is_empty()) {
        return given.into();
    }
    if let Some(parent) = parent {
        return format!("Re: {}", one_line(parent.subject().trim_start_matches("Re: "), 100));
    }
    let first_line =
        new.body.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty());
    let first_file = || new.attachments.first().map(|path| path.to_string_lossy().into_owned());
    one_line(&first_line.map(Into::into).or_else(first_file).unwrap_or_default(), 80)
}

/// The last 100 characters of a file's name, restricted to those that ledger paths allow.
fn safe_name(source: &str) -> String {
    let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' }).collect();
    plain[plain.len().saturating_sub(100)..].into()
}
