//! Gathers what an engine is told about an order: its text, its Inputs and the mail about it.

use counterfoil_core::{mail, orders};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::engine::instruction::Dossier;
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::decode;

/// Room for the Inputs together, and for any other one text.
const INPUT_BYTES: usize = 256 << 10;
const TEXT_BYTES: usize = 64 << 10;
const MOST_FILES: usize = 100;
const MOST_LETTERS: usize = 20;
const INBOX: usize = 200;

fn cut(text: &str) -> String {
    let end = text.floor_char_boundary(TEXT_BYTES);
    format!("{}{}", &text[..end], if end < text.len() { "\n[cut here]" } else { "" })
}

/// The caller is the agent. What it is told counts as read. Also returns the messages that it holds.
pub(super) fn dossier(
    session: &Session,
    order: &Order,
    agent: &MemberName,
    commit: &CommitId,
) -> Result<(Dossier, Vec<Id>)> {
    let reading = orders::read(session, order.clone())?;
    let mut dossier = Dossier {
        text: reading.body,
        inputs: inputs_at(session, order, commit)?,
        required: session.team()?.policy.required(),
        allows_changelog: orders::may_edit(session, order, "CHANGELOG.md")?,
        ..Dossier::default()
    };
    if !reading.diff.is_empty() {
        dossier.more.push(("How the Inputs have changed since the order was written".into(), reading.diff));
    }
    let mut letters = session.thread(&order.id)?;
    letters.extend(mail::inbox(session, agent, INBOX)?.0.items);
    let mut held: Vec<Id> = Vec::new();
    for message in
        letters.into_iter().filter_map(Item::into_message).filter(|message| message.letter.to == *agent)
    {
        let names_it = |text: &str| text.contains(&order.id.as_str()[..counterfoil_model::id::MIN_TYPED]);
        let is_about = message.thread == order.id
            || names_it(&message.letter.subject)
            || names_it(&String::from_utf8_lossy(&session.file(&message.letter.text)?));
        if !is_about || held.contains(message.id()) || held.len() >= MOST_LETTERS {
            continue;
        }
        let letter = mail::read(session, message.id())?;
        let doubt = if message.imported.is_some() { " (unverified)" } else { "" };
        dossier
            .mail
            .push((format!("from {}{doubt}: {}", message.from, message.letter.subject), cut(&letter.body)));
        for file in &letter.attachments {
            let text = decode(&session.file(&file.copy)?).unwrap_or_else(|_| "[not text]".into());
            dossier.mail.push((format!("attachment {}", file.path), cut(&text)));
        }
        held.push(message.id().clone());
    }
    // The note of a route or a resume says why the order has come to this agent.
    let handed = session.log(Some(&order.id), 10)?.items.into_iter().rfind(|entry| entry.kind == "route");
    dossier.more.extend(handed.map(|entry| (format!("A note from {}", entry.actor), entry.summary)));
    Ok((dossier, held))
}

/// The latest report of the worker's, or of the reviewer's.
pub(super) fn latest_report(ledger: &Ledger, order: &Order, is_review: bool) -> Result<Option<String>> {
    let attempt = order.effort.attempts.iter().rfind(|earlier| earlier.attempt.is_review == is_review);
    let path = attempt.and_then(|earlier| earlier.attempt.report.as_deref());
    let report = path.map(|path| ledger.file(path)).transpose()?;
    let report = if is_review { report } else { orders::submitted_report(ledger, order)?.or(report) };
    Ok(report.map(|report| cut(&String::from_utf8_lossy(&report))))
}

fn inputs_at(ledger: &Ledger, order: &Order, commit: &CommitId) -> Result<Vec<(String, String)>> {
    let Some(inputs) = Scope::new(&order.spec.inputs).ok().filter(|_| !order.spec.inputs.is_empty()) else {
        return Ok(Vec::new());
    };
    let (git, mut room, mut texts) = (ledger.paths.git(), INPUT_BYTES, Vec::new());
    for file in
        git.changes(None, commit)?.into_iter().filter(|file| inputs.contains(&file.path)).take(MOST_FILES)
    {
        let text = git
            .blob(commit, &file.path)?
            .filter(|bytes| bytes.len() <= room)
            .and_then(|bytes| decode(&bytes).ok());
        room = room.saturating_sub(text.as_ref().map_or(0, String::len));
        texts.push((
            file.path,
            text.unwrap_or_else(|| "[too long to quote, or not text: read it in the folder]".into()),
        ));
    }
    Ok(texts)
}
