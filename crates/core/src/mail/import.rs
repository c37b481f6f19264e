//! Importing a mailbox that was kept by hand. Its files are only read, and their content is not authenticated.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_ledger::draft::{EventDraft, SecretGuard};
use counterfoil_ledger::{Session, append, draft};
use counterfoil_local::{StateKind, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ImportedMessage, MessageContent};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::message::MAX_BYTES;
use counterfoil_model::team::Team;
use counterfoil_model::text;
use serde_json::json;

use super::mailbox::{self, MailboxMessage};

const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 1_000_000;
/// One event imports at most this many messages, or about one message's limit in bytes.
const BATCH_SIZE: usize = 500;

#[derive(Debug, Default)]
pub struct Import {
    pub files: usize,
    /// Each new message, and whether it is open.
    pub imported: Vec<(Id, bool)>,
    /// The number of messages that had been imported before.
    pub known: usize,
    /// The files that were skipped, each with the reason.
    pub skipped: Vec<(String, String)>,
}

struct MailboxFile {
    id: Id,
    source: String,
    text: String,
    message: MailboxMessage,
}

pub fn import(session: &Session, dir: &Path) -> Result<Import> {
    let (identity, team, guard) = (session.identity()?, session.team()?, draft::secret_guard(session)?);
    let root = session.paths.dir.join(dir).canonicalize().ok().filter(|root| root.is_dir());
    let root =
        root.ok_or_else(|| Error::new(ErrorCode::BadFolder, format!("{} is not a folder", dir.display())))?;
    let _lock = session.local.begin(StateKind::Lock, "import")?;
    session.refresh()?;
    let (mut import, mut ids, mut batch) = (Import::default(), BTreeSet::new(), Vec::new());
    let mut files = files_under(&root)?.into_iter().peekable();
    while let Some(file) = files.next() {
        let source = file.strip_prefix(root.parent().unwrap_or(&root)).unwrap_or(&file).to_string_lossy();
        import.files += 1;
        match parse_file(&file, &source, &team, &guard) {
            Ok(None) => {}
            Ok(Some(parsed))
                if !ids.insert(parsed.id.clone()) || session.index().item(&parsed.id)?.is_some() =>
            {
                import.known += 1;
            }
            Ok(Some(parsed)) => batch.push(parsed),
            Err(cause) => import.skipped.push((source.into_owned(), cause)),
        }
        let bytes: usize = batch.iter().map(|parsed| parsed.text.len()).sum();
        if !batch.is_empty()
            && (files.peek().is_none() || batch.len() >= BATCH_SIZE || bytes as u64 >= MAX_BYTES)
        {
            // An idempotency key covers exactly one event, so only the first batch uses it.
            let intent = json!(["import", batch.iter().map(|parsed| &parsed.id).collect::<Vec<_>>()]);
            append::append(session, &identity, import.imported.is_empty().then_some(&intent), &|draft| {
                Ok(Action::Import { messages: batch.iter().map(|parsed| parsed.record(draft)).collect() })
            })?
            .recorded()?;
            import.imported.extend(batch.drain(..).map(|parsed| (parsed.id, parsed.message.open)));
        }
    }
    Ok(import)
}

impl MailboxFile {
    fn record(&self, draft: &mut EventDraft) -> ImportedMessage {
        let MailboxMessage { to, from, subject, open } = self.message.clone();
        let text = draft.add("inbox", &to, &format!("{}.md", self.id.as_str()), self.text.as_bytes());
        let (id, to, attachments) = (self.id.clone(), to.into(), Vec::new());
        let content =
            MessageContent { id, to, subject, text, attachments, reply_to: None, fyi: false, head: None };
        let from = from.as_deref().unwrap_or("unknown").into();
        ImportedMessage { content, from, source: self.source.clone(), open }
    }
}

fn parse_file(
    file: &Path,
    source: &str,
    team: &Team,
    guard: &SecretGuard,
) -> Result<Option<MailboxFile>, String> {
    let names: Vec<String> = team.names().into_iter().map(ToString::to_string).collect();
    // The name alone shows whether it could be a message, so other files are never opened.
    if mailbox::read(source, "From: someone", &names).is_none() {
        return Ok(None);
    }
    let bytes = user_file::bytes_within(file, MAX_BYTES).map_err(|error| error.to_string())?;
    let text = text::decode(&bytes).map_err(|error| error.to_string())?;
    let Some(mut message) = mailbox::read(source, &text, &names) else { return Ok(None) };
    // Otherwise one message with a secret would make the whole batch fail.
    guard.check("it", &text).and_then(|()| guard.check("its name", source)).map_err(|error| error.message)?;
    if source.contains(char::REPLACEMENT_CHARACTER) && file.to_str().is_none() {
        return Err("its name is not valid UTF-8".into());
    }
    let to = team.recipient(&message.to).map_err(|error| format!("{} ({})", error.message, error.hint))?;
    message.to = to.name.to_string();
    // The id must not change when the folder moves or the status is edited.
    let stable_text: String = text.lines().filter(|line| !line.to_lowercase().contains("status")).collect();
    let name = source.rsplit('/').next().unwrap_or(source);
    let id = Id::derived(IdKind::Message, &[&message.to, name, &stable_text]);
    Ok(Some(MailboxFile { id, source: source.into(), text, message }))
}

/// Skips symlinked folders, hidden entries and installed packages.
fn files_under(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![(root.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        let unreadable = |error| {
            Error::caused_by(ErrorCode::BadFolder, format!("cannot read {}", folder.display()), error)
        };
        for entry in fs::read_dir(&folder).map_err(unreadable)?.flatten() {
            let name = entry.file_name();
            let is_skipped = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
            match entry.file_type() {
                _ if is_skipped => {}
                Ok(kind) if kind.is_dir() && depth < MAX_DEPTH => folders.push((entry.path(), depth + 1)),
                _ => files.extend(Some(entry.path()).filter(|path| path.is_file())),
            }
        }
        if files.len() > MAX_FILES {
            let message = format!("{} contains over {MAX_FILES} files", root.display());
            return Err(Error::new(ErrorCode::TooLarge, message).hint("name the mailbox folder itself"));
        }
    }
    files.sort();
    Ok(files)
}
