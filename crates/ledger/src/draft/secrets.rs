//! Keeps secrets out of events, since the ledger never forgets.
//!
//! Text that someone wrote is refused, so that they can fix it. Generated text is masked, so that nothing
//! stalls.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::sha256;
use counterfoil_model::text::{self, Secrets, one_line};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::EventDraft;
use crate::ledger::Ledger;
use crate::session::Session;

/// The fields that contain generated text. The others contain ids, which masking would break.
const PROSE_FIELDS: &[&str] = &[
    "message", "hint", "output", "detail", "note", "notes", "reason", "paths", "changed", "fixed", "broken",
    "added", "edited",
];

/// The secrets that this process could have passed on: the variables of the policy and of engines, and its
/// own.
pub fn secrets(ledger: &Ledger) -> Result<Secrets> {
    let more = ledger.home.engine_variables();
    Ok(in_environment(ledger.team()?.policy.env().iter().chain(&more)))
}

/// For a record that is shown or signed before it is part of an event.
pub fn mask<T: Serialize + DeserializeOwned>(ledger: &Ledger, record: T) -> Result<T> {
    masked(record, &secrets(ledger)?)
}

/// A value that policy spells out is in the ledger already, so it is no reason to refuse.
pub fn secret_guard(ledger: &Ledger) -> Result<SecretGuard> {
    Ok(SecretGuard(in_environment(ledger.team()?.policy.env().iter().filter(|entry| !entry.contains('=')))))
}

/// Every event passes here before it is signed or queued.
pub(crate) fn keep_secrets_out(
    session: &Session,
    draft: &mut EventDraft,
    mut action: Action,
) -> Result<Action> {
    let is_generated = matches!(
        action,
        Action::Verdict { .. }
            | Action::Land { .. }
            | Action::LandFailed { .. }
            | Action::ThenFinished { .. }
            | Action::Recheck { .. }
            | Action::Attempt { .. }
            | Action::Raise { .. }
            | Action::Clear { .. }
            | Action::Repair { .. }
    );
    if is_generated || session.caller.host == Some("foil run") {
        let secrets = secrets(session)?;
        // A verdict's receipt is already signed, and contains no output.
        if !matches!(action, Action::Verdict { .. }) {
            draft.mask_files(&secrets);
        }
        return masked(action, &secrets);
    }
    if let Action::Submit { work, .. } = &mut action {
        work.uncommitted = masked(work.uncommitted.take(), &secrets(session)?)?;
    }
    let guard = secret_guard(session)?;
    for (file, content) in draft.files.iter().zip(&draft.contents) {
        guard.check(&file_label(&action, &file.path), &text::decode_lossy(content))?;
    }
    guard.check("the idempotency key", session.caller.idempotency_key.as_deref().unwrap_or(""))?;
    guard.check_fields("text", &serde_json::to_value(&action)?).map(|()| action)
}

/// Each of `passed` is `NAME` or `NAME=value`.
fn in_environment<'a>(passed: impl Iterator<Item = &'a String>) -> Secrets {
    let passed = passed.filter_map(|entry| match entry.split_once('=') {
        Some((name, value)) => Some((name, value.into())),
        None => Some((&**entry, std::env::var_os(entry)?)),
    });
    Secrets::passed(passed).and(Secrets::marked(std::env::vars_os()))
}

/// Refuses text that holds a secret.
pub struct SecretGuard(Secrets);

impl SecretGuard {
    /// `label` names the text, as in "the order". The error never quotes it.
    pub fn check(&self, label: &str, text: &str) -> Result<()> {
        let by_shape = text::credentials(text).next().map(|found| (found.kind.to_owned(), found.range));
        let by_value = || self.0.find(text).map(|(name, range)| (format!("the value of ${name}"), range));
        let Some((what, range)) = by_shape.or_else(by_value) else { return Ok(()) };
        let (line, label) =
            (text[..range.start].matches('\n').count() + 1, one_line(&self.0.mask(label), 200));
        Err(Error::new(ErrorCode::SecretFound, format!("line {line} of {label} holds {what}"))
            .hint("nothing was recorded, since the ledger never forgets; remove it, or write <TOKEN> in its place")
            .on_line(line, format!("found {what}")))
    }

    fn check_fields(&self, field: &str, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.check(&format!("the {field}"), text),
            Value::Array(list) => list.iter().try_for_each(|value| self.check_fields(field, value)),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(field, value)| self.check_fields(field, value))
            }
            _ => Ok(()),
        }
    }
}

fn file_label(action: &Action, path: &str) -> String {
    match action {
        Action::Send { content } => match content.attachments.iter().find(|attached| attached.copy == path) {
            Some(attached) => format!("the attachment {}", attached.source),
            None => "the message".into(),
        },
        Action::Import { .. } => "a message".into(),
        _ if path.starts_with("inbox/") => "the order".into(),
        _ => "the report".into(),
    }
}

fn masked<T: Serialize + DeserializeOwned>(record: T, secrets: &Secrets) -> Result<T> {
    fn mask(value: &mut Value, is_prose: bool, secrets: &Secrets) {
        match value {
            Value::String(text) if is_prose => *text = secrets.mask(text),
            Value::Array(list) => list.iter_mut().for_each(|value| mask(value, is_prose, secrets)),
            Value::Object(fields) => {
                fields
                    .iter_mut()
                    .for_each(|(field, value)| mask(value, PROSE_FIELDS.contains(&&**field), secrets));
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(&record)?;
    mask(&mut value, false, secrets);
    // A read receipt's `message` is an id, which a variable may happen to hold.
    Ok(serde_json::from_value(value).unwrap_or(record))
}

impl EventDraft {
    fn mask_files(&mut self, secrets: &Secrets) {
        for (file, content) in self.files.iter_mut().zip(&mut self.contents) {
            *content = secrets.mask_bytes(content);
            (file.sha256, file.size) = (sha256(content), content.len() as u64);
        }
    }
}
