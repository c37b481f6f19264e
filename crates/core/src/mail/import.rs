//! Bringing in a hand-kept mailbox. Its files are only read, and nothing in them is vouched for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_ledger::draft::{EventDraft, SecretGuard};
use counterfoil_ledger::{Session, append, draft};
use counterfoil_local::user_file;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ImportedMessage, MessageContent};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::message::MAX_BYTES;
use counterfoil_model::team::Team;
use counterfoil_model::text;
use serde_json::json;

use super::mailbox;

const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 1_000_000;
/// One event takes this many letters, or about one message's worth of bytes.
const BATCH: usize = 500;

#[derive(Debug, Default)]
pub struct Import {
    pub files: usize,
    /// Each new message, and whether it is open.
    pub imported: Vec<(Id, bool)>,
    /// Letters that an earlier import brought in.
    pub known: usize,
    /// Letters that were left behind, and why.
    pub skipped: Vec<(String, String)>,
}

struct Found {
    id: Id,
    source: String,
    text: String,
    letter: mailbox::Letter,
}

pub fn import(session: &Session, dir: &Path) -> Result<Import> {
    let (hand, team, guard) = (session.identity()?, session.team()?, draft::secret_guard(session)?);
    let root = session.paths.dir.join(dir).canonicalize().ok().filter(|root| root.is_dir());
    let root =
        root.ok_or_else(|| Error::new(ErrorCode::BadFolder, format!("{} is not a folder", dir.display())))?;
    let _alone = session.local.begin("lock", "import")?;
    session.refresh()?;
    let (mut import, mut ids, mut batch) = (Import::default(), BTreeSet::new(), Vec::new());
    let mut files = files_under(&root)?.into_iter().peekable();
    while let Some(file) = files.next() {
        let source = file.strip_prefix(root.parent().unwrap_or(&root)).unwrap_or(&file).to_string_lossy();
        import.files += 1;
        match letter_in(&file, &source, &team, &guard) {
            Ok(None) => {}
            Ok(Some(found))
                if !ids.insert(found.id.clone()) || session.index().item(&found.id)?.is_some() =>
            {
                import.known += 1;
            }
            Ok(Some(found)) => batch.push(found),
            Err(cause) => import.skipped.push((source.into_owned(), cause)),
        }
        let bytes: usize = batch.iter().map(|found| found.text.len()).sum();
        if !batch.is_empty() && (files.peek().is_none() || batch.len() >= BATCH || bytes as u64 >= MAX_BYTES)
        {
            // One key stands for one event, so it goes with the first.
            let intent = json!(["import", batch.iter().map(|found| &found.id).collect::<Vec<_>>()]);
            append::append(session, &hand, import.imported.is_empty().then_some(&intent), &|draft| {
                Ok(Action::Import { letters: batch.iter().map(|found| found.record(draft)).collect() })
            })?
            .recorded()?;
            import.imported.extend(batch.drain(..).map(|found| (found.id, found.letter.open)));
        }
    }
    Ok(import)
}

impl Found {
    fn record(&self, draft: &mut EventDraft) -> ImportedMessage {
        let mailbox::Letter { to, from, subject, open, .. } = self.letter.clone();
        let text = draft.add("inbox", &to, &format!("{}.md", self.id.as_str()), self.text.as_bytes());
        let (id, attachments) = (self.id.clone(), Vec::new());
        let letter = MessageContent {
            id,
            to: to.into(),
            subject,
            text,
            attachments,
            reply_to: None,
            fyi: false,
            head: None,
        };
        ImportedMessage {
            letter,
            from: from.as_deref().unwrap_or("unknown").into(),
            source: self.source.clone(),
            open,
        }
    }
}

fn letter_in(file: &Path, source: &str, team: &Team, guard: &SecretGuard) -> Result<Option<Found>, String> {
    let names: Vec<String> = team.names().into_iter().map(ToString::to_string).collect();
    // The name alone says whether it could be a letter, so other files are never opened.
    if mailbox::read(source, "From: someone", &names).is_none() {
        return Ok(None);
    }
    let bytes = user_file::bytes_within(file, MAX_BYTES).map_err(|error| error.to_string())?;
    let text = text::decode(&bytes).map_err(|error| error.to_string())?;
    let Some(mut letter) = mailbox::read(source, &text, &names) else { return Ok(None) };
    // Otherwise the writer would refuse the whole batch for one letter.
    guard.check("it", &text).and_then(|()| guard.check("its name", source)).map_err(|error| error.message)?;
    if source.contains(char::REPLACEMENT_CHARACTER) && file.to_str().is_none() {
        return Err("its name is not valid UTF-8".into());
    }
    letter.to =
        team.recipient(&letter.to).map_err(|no| format!("{} ({})", no.message, no.hint))?.name.to_string();
    // A letter stays the same letter when its folder moves or its status is edited.
    let words: String = text.lines().filter(|line| !line.to_lowercase().contains("status")).collect();
    let id = Id::derived(IdKind::Message, &[&letter.to, source.rsplit('/').next().unwrap_or(source), &words]);
    Ok(Some(Found { id, source: source.into(), text, letter }))
}

/// Links to folders are not followed, and neither are hidden folders or installed packages.
fn files_under(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![(root.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        let unreadable =
            |error| Error::new(ErrorCode::BadFolder, format!("cannot read {}: {error}", folder.display()));
        for entry in fs::read_dir(&folder).map_err(unreadable)?.flatten() {
            let name = entry.file_name();
            let is_passed_over = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
            match entry.file_type() {
                _ if is_passed_over => {}
                Ok(kind) if kind.is_dir() && depth < MAX_DEPTH => folders.push((entry.path(), depth + 1)),
                _ => files.extend(Some(entry.path()).filter(|path| path.is_file())),
            }
        }
        if files.len() > MAX_FILES {
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("{} holds over {MAX_FILES} files", root.display()),
            )
            .hint("name the mailbox folder itself"));
        }
    }
    files.sort();
    Ok(files)
}
