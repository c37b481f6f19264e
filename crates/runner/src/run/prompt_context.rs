//! Gathers what an engine is told about an order: its text, its Inputs and the mail about it.

use counterfoil_core::{mail, orders};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::decode;

use crate::prompt::PromptContext;

/// The size limits of all Inputs together, and of any other text.
const INPUT_BYTES: usize = 256 << 10;
const TEXT_BYTES: usize = 64 << 10;
const MAX_FILES: usize = 100;
const MAX_MESSAGES: usize = 20;
const INBOX: usize = 200;

fn truncate(text: &str) -> String {
    let end = text.floor_char_boundary(TEXT_BYTES);
    format!("{}{}", &text[..end], if end < text.len() { "\n[cut here]" } else { "" })
}

/// The caller is the agent. What it is told counts as read. Also returns the messages that are included.
pub(super) fn gather(
    session: &Session,
    order: &Order,
    agent: &MemberName,
    commit: &CommitId,
) -> Result<(PromptContext, Vec<Id>)> {
    let view = orders::read(session, order.clone())?;
    let mut context = PromptContext {
        text: view.body,
        inputs: inputs_at(session, order, commit)?,
        required: session.team()?.policy.required(),
        allows_changelog: orders::may_edit(session, order, "CHANGELOG.md")?,
        ..PromptContext::default()
    };
    if !view.diff.is_empty() {
        context.more.push(("How the Inputs have changed since the order was written".into(), view.diff));
    }
    let mut items = session.thread(&order.id)?;
    items.extend(mail::inbox(session, agent, INBOX)?.0.items);
    let mut included: Vec<Id> = Vec::new();
    let messages = items.into_iter().filter_map(Item::into_message);
    for message in messages.filter(|message| message.content.to == *agent) {
        let names_it = |text: &str| text.contains(&order.id.as_str()[..counterfoil_model::id::MIN_TYPED]);
        let is_about = message.thread == order.id
            || names_it(&message.content.subject)
            || names_it(&String::from_utf8_lossy(&session.file(&message.content.text)?));
        if !is_about || included.contains(message.id()) || included.len() >= MAX_MESSAGES {
            continue;
        }
        let view = mail::read(session, message.id())?;
        let warning = if message.imported.is_some() { " (unverified)" } else { "" };
        let heading = format!("from {}{warning}: {}", message.from, message.content.subject);
        context.mail.push((heading, truncate(&view.body)));
        for file in &view.attachments {
            let text = decode(&session.file(&file.copy)?).unwrap_or_else(|_| "[not text]".into());
            context.mail.push((format!("attachment {}", file.path), truncate(&text)));
        }
        included.push(message.id().clone());
    }
    // The note of a route or a resume says why the order has come to this agent.
    let routed = session.log(Some(&order.id), 10)?.items.into_iter().rfind(|entry| entry.kind == "route");
    context.more.extend(routed.map(|entry| (format!("A note from {}", entry.actor), entry.summary)));
    Ok((context, included))
}

/// The worker's or the reviewer's latest report.
pub(super) fn latest_report(ledger: &Ledger, order: &Order, is_review: bool) -> Result<Option<String>> {
    let attempt = order.effort.attempts.iter().rfind(|earlier| earlier.attempt.is_review == is_review);
    let path = attempt.and_then(|earlier| earlier.attempt.report.as_deref());
    let report = path.map(|path| ledger.file(path)).transpose()?;
    let report = if is_review { report } else { orders::submitted_report(ledger, order)?.or(report) };
    Ok(report.map(|report| truncate(&String::from_utf8_lossy(&report))))
}

fn inputs_at(ledger: &Ledger, order: &Order, commit: &CommitId) -> Result<Vec<(String, String)>> {
    let Some(inputs) = Scope::new(&order.spec.inputs).ok().filter(|_| !order.spec.inputs.is_empty()) else {
        return Ok(Vec::new());
    };
    let (git, mut room, mut texts) = (ledger.paths.git(), INPUT_BYTES, Vec::new());
    let files = git.changes(None, commit)?.into_iter().filter(|file| inputs.contains(&file.path));
    for file in files.take(MAX_FILES) {
        let bytes = git.blob(commit, &file.path)?.filter(|bytes| bytes.len() <= room);
        let text = bytes.and_then(|bytes| decode(&bytes).ok());
        room = room.saturating_sub(text.as_ref().map_or(0, String::len));
        let placeholder = || "[too long to quote, or not text: read it in the folder]".into();
        texts.push((file.path, text.unwrap_or_else(placeholder)));
    }
    Ok(texts)
}
