//! Turns the outbox into commits on the ledger's tip. Each event is checked against the rules again, and
//! signed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Console, Silent, disk};
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Attachment, Event, MessageContent};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::message::MAX_ATTACHMENTS;
use counterfoil_model::team::{MemberName, Role};

use crate::delivery::Delivery;
use crate::draft::{self, Decide, EventDraft, Intent};
use crate::idempotency::find_repeat;
use crate::keys::Signer;
use crate::ledger::Ledger;
use crate::remote::{self, Entry, Outbox, Receipt};
use crate::session::{Session, SigningIdentity};
use crate::store::{Lock, Speculation};

const MAX_EVENTS: usize = 500;
const MAX_BYTES: u64 = 32 << 20;

/// The event of the command that is running.
pub(crate) struct OwnEvent<'a> {
    pub id: &'a Id,
    pub by: &'a SigningIdentity,
    /// None for an event in the outbox. An exclusive event is decided again on each new tip.
    pub exclusive: Option<(Intent<'a>, Decide<'a>)>,
}

impl OwnEvent<'_> {
    /// The recorded event: this one, or that of a concurrent command with the same idempotency key.
    pub fn recorded(&self, session: &Session) -> Result<Option<Event>> {
        match (session.index().commit_of(self.id)?, self.exclusive) {
            (Some(commit), _) => Ok(Some(session.store.signed_event(&commit)?.event)),
            (None, Some((intent, _))) => {
                find_repeat(session, &self.by.name, intent)?.map(Delivery::recorded).transpose()
            }
            (None, None) => Ok(None),
        }
    }
}

/// State that one exchange keeps across lost races.
#[derive(Default)]
pub struct BatchBuilder {
    signers: BTreeMap<MemberName, Option<Signer>>,
    /// By event, whether the remote accepted its submitted commit.
    pub(super) pins: BTreeMap<Id, Result<()>>,
    /// How many events were found in the ledger, and so left the outbox.
    pub delivered: usize,
    /// How many events were returned to their authors or set aside.
    pub returned: usize,
}

/// The id of the notice that replaces a refused event. It is derived, so the notice is recorded only once.
fn notice_id(event: &Id) -> Id {
    Id::derived(IdKind::Event, &["returned", event.as_str()])
}

/// Whether a queued event is in the ledger, itself or as a notice to its author.
pub fn has_arrived(ledger: &Ledger, event: &Id) -> Result<bool> {
    Ok(ledger.index().commit_of(event)?.is_some() || ledger.index().commit_of(&notice_id(event))?.is_some())
}

impl BatchBuilder {
    /// Removes the events that are recorded or cannot be trusted, and returns the rest, oldest first.
    pub(crate) fn prune_outbox(&mut self, session: &Session, _: &Lock) -> Result<Vec<Entry>> {
        let (outbox, team, mut waiting) = (Outbox::of(&session.paths), session.team()?, Vec::new());
        for path in outbox.paths() {
            let entry = match Entry::read(path.clone()) {
                Err(error) if error.kind() == ErrorKind::InvalidData => None,
                read => Some(read.at("read", &path)?),
            };
            let is_in = |id: &Id| session.index().commit_of(id).map(|commit| commit.is_some());
            match entry {
                Some(entry) if is_in(&entry.event.id)? => {
                    outbox.remove(&entry).map(|()| self.delivered += 1)?
                }
                Some(entry) if is_in(&notice_id(&entry.event.id))? => {
                    outbox.remove(&entry).map(|()| self.returned += 1)?;
                }
                Some(entry) if entry.is_authentic(&team) => {
                    outbox.receipts.issue(&path, &entry.event).or_log("write a receipt for a queued event");
                    waiting.push(entry);
                }
                _ => {
                    let what = disk::load::<Receipt>(&outbox.receipts.path(&path)).what();
                    let why = "its file in the outbox is malformed, or is not signed by its actor";
                    outbox.set_aside(&path, &format!("{what} was not recorded: {why}"))?;
                    self.returned += 1;
                }
            }
        }
        Ok(waiting)
    }

    /// Loads the authors' keys. It may ask for a passphrase, so the ledger must not be locked.
    pub(crate) fn load_keys(&mut self, session: &Session, entries: &[Entry], may_ask: bool) -> Result<()> {
        let team = session.team()?;
        let console: &dyn Console = if may_ask { &*session.console } else { &Silent };
        for member in entries.iter().filter_map(|entry| team.member(&entry.event.actor)) {
            let known = self.signers.get(&member.name);
            if known.is_none_or(|signer| signer.as_ref().is_some_and(|signer| signer.public != member.key)) {
                let signer =
                    session.keys(&team).signer(member, console).or_log("load the key for a queued event");
                self.signers.insert(member.name.clone(), signer);
            }
        }
        Ok(())
    }

    /// The commit to push, if there is anything to push. A refusal of the command's own event is the error.
    pub(crate) fn pack(
        &mut self,
        session: &Session,
        lock: &Lock,
        entries: &[Entry],
        own: Option<&OwnEvent>,
    ) -> Result<Option<String>> {
        let (outbox, team) = (Outbox::of(&session.paths), session.team()?);
        session.store.speculate(lock, |speculation| {
            // One author's events keep their order, so none overtakes an earlier one whose key is
            // unavailable.
            let (mut blocked, mut bytes) = (BTreeSet::new(), 0);
            for entry in entries.iter().filter(|entry| entry.path().exists()) {
                if speculation.len() >= MAX_EVENTS || bytes >= MAX_BYTES {
                    return speculation.finish();
                }
                let (event, own) = (&entry.event, own.filter(|own| own.by.name == entry.event.actor));
                let author = team.member(&event.actor).filter(|author| !author.revoked);
                let signer =
                    own.map(|own| &own.by.signer).or(self.signers.get(&event.actor).and_then(Option::as_ref));
                let what = format!("\"{}\" by {}", describe::action(&event.action), event.actor);
                let mut set_aside = |why: &str| {
                    self.returned += 1;
                    outbox.set_aside(entry.path(), &format!("{what} was not recorded: {why}"))
                };
                let Some(author) = author else {
                    set_aside("its author has been revoked")?;
                    continue;
                };
                let Some(signer) = signer.filter(|_| !blocked.contains(&event.actor)) else {
                    blocked.insert(&event.actor);
                    continue;
                };
                let Some(contents) = entry.contents()? else {
                    set_aside("its files were changed in the outbox")?;
                    continue;
                };
                bytes += event.files.iter().map(|file| file.size).sum::<u64>();
                let pinned = self.pins.get(&event.id).cloned().unwrap_or(Ok(()));
                let refusal = match pinned.and(same_claim(session, entry)?) {
                    Ok(()) => speculation.add(event, &contents, signer)?.err(),
                    Err(refusal) => Some(refusal),
                };
                match refusal {
                    None => {}
                    Some(refusal) if own.is_some_and(|own| *own.id == event.id) => {
                        return outbox.retract(entry).and(Err(refusal));
                    }
                    // Its command is still running, and will report the refusal itself.
                    Some(_) if entry.is_awaited() => {}
                    Some(refusal) if author.role == Role::Gate => drop(set_aside(&refusal.message)?),
                    Some(refusal) => {
                        return_to_author(session, speculation, (event, &contents), &refusal, signer)?
                    }
                }
            }
            if let Some(OwnEvent { id, by, exclusive: Some((intent, decide)) }) = own {
                let (event, contents) = draft::compose(session, id, by, *intent, *decide)?;
                speculation.add(&event, &contents, &by.signer)??;
            }
            speculation.finish()
        })
    }
}

pub(crate) fn claims_of(ledger: &Ledger, action: &Action) -> Result<Option<u32>> {
    let item = remote::bound_to_claim(action).map(|id| ledger.index().item(id)).transpose()?.flatten();
    Ok(item.and_then(Item::into_order).map(|order| order.claims))
}

/// A release that was meant for one worker must not end the claim of the next.
fn same_claim(ledger: &Ledger, entry: &Entry) -> Result<Result<()>> {
    let order = remote::bound_to_claim(&entry.event.action);
    Ok(match order.filter(|_| entry.claims.is_some()) {
        Some(id) if claims_of(ledger, &entry.event.action)? != entry.claims => {
            Err(Error::new(ErrorCode::OrderMoved, format!("{id} has been claimed since"))
                .hint(format!("foil log {id}")))
        }
        _ => Ok(()),
    })
}

/// Replaces a refused event with a message to its author, with its files attached, so that the author learns
/// of it as of any other mail.
fn return_to_author(
    ledger: &Ledger,
    speculation: &mut Speculation,
    (event, contents): (&Event, &[Vec<u8>]),
    refusal: &Error,
    signer: &Signer,
) -> Result<()> {
    let (author, what) = (&event.actor, describe::action(&event.action));
    let (mut draft, id) =
        (draft::draft(ledger, &notice_id(&event.id))?, Id::derived(IdKind::Message, &[event.id.as_str()]));
    let body = format!(
        "This was queued at {}, and was not recorded:\n\n    {what}\n\nBy the time it could be pushed, it no \
         longer applied: {}\n{}\n",
        event.time.strftime("%Y-%m-%d %H:%M:%S UTC"),
        refusal.message,
        refusal.hint,
    );
    let text = draft.add("inbox", author, &format!("{}.md", id.as_str()), body.as_bytes());
    let whole = serde_json::to_vec_pretty(event)?;
    let files = event.files.iter().map(|file| &*file.path).zip(contents).chain([("event.json", &whole)]);
    let attach = |draft: &mut EventDraft, number: usize, (path, content): (&str, &Vec<u8>)| Attachment {
        source: path.into(),
        copy: draft.add("outbox", author, &format!("{}.{number}", id.as_str()), content),
    };
    // If there are too many files, the first are dropped. The event comes last, and has the terms of every
    // order.
    let skipped = (contents.len() + 1).saturating_sub(MAX_ATTACHMENTS + 2);
    let attachments =
        files.skip(skipped).zip(1..).map(|(file, number)| attach(&mut draft, number, file)).collect();
    let (to, subject) = (author.clone(), format!("Not recorded: {what}"));
    let content =
        MessageContent { id, to, subject, text, attachments, reply_to: None, fyi: true, head: None };
    let (mut notice, contents) = draft.into_event(author, Action::Send { content });
    notice.unattended = ledger.team()?.operator() == author;
    speculation.add(&notice, &contents, signer)?
}
