//! Sending a message. Everything is checked first, so a refusal records nothing.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use counterfoil_ledger::{Delivery, Ledger, Session, append, ledger, lookup};
use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Attachment, CheckoutState, MessageContent};
use counterfoil_model::id::{IdKind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::message::{MAX_ATTACHMENTS, MAX_BYTES, Message};
use counterfoil_model::text::one_line;
use serde_json::json;

use super::read;

/// A message as its sender gives it.
#[derive(Debug, Default)]
pub struct Outgoing<'a> {
    pub to: &'a str,
    pub subject: Option<&'a str>,
    pub body: &'a str,
    /// Relative to the folder that the command runs in.
    pub attachments: &'a [PathBuf],
    pub reply_to: Option<&'a str>,
    pub fyi: bool,
}

pub fn send(session: &Session, outgoing: &Outgoing) -> Result<Delivery<Message>> {
    let (hand, to) = (session.identity()?, session.team()?.recipient(outgoing.to)?.name.clone());
    if outgoing.body.trim().is_empty() && outgoing.attachments.is_empty() {
        return Err(Error::new(ErrorCode::EmptyMessage, "the message is empty, so nothing was sent")
            .hint("give its text with -m, as a file, or on stdin with -"));
    }
    let earlier = outgoing.reply_to.map(|typed| lookup::find(session, typed)).transpose()?;
    let attached = attachments(session, outgoing)?;
    let subject = subject(outgoing, earlier.as_ref());
    let reply_to = earlier.map(|item| item.id().clone());
    let digests: Vec<_> = attached.iter().map(|(source, content)| (source, sha256(content))).collect();
    let intent =
        json!(["send", to, subject, sha256(outgoing.body.as_bytes()), digests, reply_to, outgoing.fyi]);
    let (branch, commit) = session.paths.head();
    let (id, head) = (new_id(IdKind::Message)?, commit.map(|commit| CheckoutState { commit, branch }));
    let is_detached = head.as_ref().is_some_and(|head| head.branch.is_none());
    if is_detached || !attached.is_empty() {
        session.local.save("sent-from", id.as_str(), &session.paths.here.root);
    }
    let delivery = append::append(session, &hand, Some(&intent), &|draft| {
        let text = draft.add("inbox", &to, &format!("{}.md", id.as_str()), outgoing.body.as_bytes());
        let attachments = attached.iter().enumerate().map(|(number, (source, content))| {
            let name = format!("{}.{}.{}", id.as_str(), number + 1, plain_name(source));
            Attachment { source: source.clone(), copy: draft.add("outbox", &hand.name, &name, content) }
        });
        let (id, to, subject, reply_to) = (id.clone(), to.clone(), subject.clone(), reply_to.clone());
        let (attachments, fyi, head) = (attachments.collect(), outgoing.fyi, head.clone());
        Ok(Action::Send {
            letter: MessageContent { id, to, subject, text, attachments, reply_to, fyi, head },
        })
    })?;
    delivery.and_then(|event| match event.action {
        Action::Send { letter } => read::message(session, &letter.id),
        _ => Err(ledger::index_mismatch()),
    })
}

/// Each attachment's path as the message records it, and its content.
fn attachments(ledger: &Ledger, outgoing: &Outgoing) -> Result<Vec<(String, Vec<u8>)>> {
    if outgoing.attachments.len() > MAX_ATTACHMENTS {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("a message may have {MAX_ATTACHMENTS} attachments"),
        ));
    }
    let too_large = || {
        let message =
            format!("the message is over the limit of {} MiB, attachments included", MAX_BYTES >> 20);
        Error::new(ErrorCode::TooLarge, message).hint("commit large files, and name the commit")
    };
    let mut room = MAX_BYTES.checked_sub(outgoing.body.len() as u64).ok_or_else(too_large)?;
    let mut attached = Vec::new();
    for typed in outgoing.attachments {
        let refused = |cause: String| {
            Error::new(ErrorCode::BadAttachment, format!("cannot attach {}: {cause}", typed.display()))
                .hint("nothing was sent; an attachment is a file that exists")
        };
        let path = ledger.paths.dir.join(typed).canonicalize().map_err(|error| refused(error.to_string()))?;
        if !path.is_file() {
            return Err(refused("it is not a file".into()));
        }
        if ledger.home.dir.canonicalize().is_ok_and(|keys| path.starts_with(keys)) {
            return Err(refused("it is in the folder of the keys, and the ledger never forgets".into()));
        }
        if ledger.home.sealed_sources().iter().any(|folder| path.starts_with(folder)) {
            return Err(refused("it is a sealed test, and the ledger never forgets".into()));
        }
        let mut content = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(room + 1).read_to_end(&mut content));
        room = room
            .checked_sub(read.map_err(|error| refused(error.to_string()))? as u64)
            .ok_or_else(too_large)?;
        let source = path.strip_prefix(&ledger.paths.here.root).unwrap_or(&path);
        let source = source.to_str().ok_or_else(|| refused("its path is not valid UTF-8".into()))?;
        attached.push((source.into(), content));
    }
    Ok(attached)
}

fn subject(outgoing: &Outgoing, earlier: Option<&Item>) -> String {
    if let Some(given) = outgoing.subject.map(str::trim).filter(|given| !given.is_empty()) {
        return given.into();
    }
    if let Some(earlier) = earlier {
        return format!("Re: {}", one_line(earlier.subject().trim_start_matches("Re: "), 100));
    }
    let first_line =
        outgoing.body.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty());
    let first_file = || outgoing.attachments.first().map(|path| path.to_string_lossy().into_owned());
    one_line(&first_line.map(Into::into).or_else(first_file).unwrap_or_default(), 80)
}

/// The end of a file's name, in the characters that ledger paths allow.
fn plain_name(source: &str) -> String {
    let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' }).collect();
    plain[plain.len().saturating_sub(100)..].into()
}
