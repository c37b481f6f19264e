//! Builds an event: its files, its idempotency key, and the checks that come before signing.

mod secrets;

use counterfoil_local::outside::{self, new_id};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, FileRef, Idempotency, VERSION};
use counterfoil_model::id::{Id, IdKind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::rules::{self, Changes};
use counterfoil_model::team::{MemberName, Role};
use jiff::Timestamp;
use serde_json::Value;

pub use self::secrets::{SecretGuard, mask, secret_guard, secrets};
use crate::index::day;
use crate::ledger::Ledger;
use crate::session::{Session, SigningIdentity};

const MAX_KEY: usize = 1000;
/// A write slows down as its folder grows, so a busy day continues in `<day>.2` and so on.
const FILES_PER_VOLUME: usize = 500;

/// What a command asked for, used to recognise a repeat. None for an event that follows from another.
pub type Intent<'a> = Option<&'a Value>;

/// Chooses the action. It runs under the ledger's lock, so what it reads is still true when the event is
/// signed.
pub type Decide<'a> = &'a dyn Fn(&mut EventDraft) -> Result<Action>;

/// An event that is being built.
pub struct EventDraft {
    pub id: Id,
    pub time: Timestamp,
    /// How many of the day's folders are full.
    full_volumes: usize,
    files: Vec<FileRef>,
    contents: Vec<Vec<u8>>,
}

impl EventDraft {
    pub fn new() -> Result<Self> {
        let (id, time) = (new_id(IdKind::Event)?, outside::now());
        Ok(Self { id, time, full_volumes: 0, files: Vec::new(), contents: Vec::new() })
    }

    /// Adds a file to `inbox` or `outbox`, and returns its path.
    pub fn add(&mut self, mailbox: &str, owner: &str, name: &str, content: &[u8]) -> String {
        let volume =
            if self.full_volumes == 0 { String::new() } else { format!(".{}", self.full_volumes + 1) };
        let path = format!("{mailbox}/{owner}/{}{volume}/{name}", day(self.time));
        self.files.push(FileRef { path: path.clone(), sha256: sha256(content), size: content.len() as u64 });
        self.contents.push(content.into());
        path
    }

    /// A file name for something that an order can have many of.
    pub fn name(&self, order: &Id, ending: &str) -> String {
        format!("{}.{}.{ending}", order.as_str(), &self.id.as_str()[2..])
    }

    pub fn into_event(self, actor: &MemberName, action: Action) -> (Event, Vec<Vec<u8>>) {
        let Self { id, time, files, contents, .. } = self;
        let (actor, unattended, critical, idempotency) = (actor.clone(), false, false, None);
        (Event { v: VERSION, id, actor, time, action, unattended, critical, idempotency, files }, contents)
    }
}

pub fn idempotency(session: &Session, signer: &MemberName, intent: Intent) -> Result<Option<Idempotency>> {
    let (Some(key), Some(intent)) = (&session.caller.idempotency_key, intent) else { return Ok(None) };
    if key.is_empty() || key.len() > MAX_KEY {
        let message = format!("an idempotency key must be 1 to {MAX_KEY} bytes long");
        return Err(Error::new(ErrorCode::BadIdempotencyKey, message));
    }
    let by_gate = session.team()?.in_role(Role::Gate).any(|gate| gate.name == *signer);
    let owner = session.known_actor().filter(|_| by_gate).map(|caller| caller.name);
    Ok(Some(Idempotency { key: key.clone(), digest: sha256(intent.to_string().as_bytes()), owner }))
}

pub(crate) fn draft(ledger: &Ledger, id: &Id) -> Result<EventDraft> {
    let draft = EventDraft::new()?;
    let full_volumes = ledger.index().files_added_on(&day(draft.time))? / FILES_PER_VOLUME;
    Ok(EventDraft { id: id.clone(), full_volumes, ..draft })
}

/// The event and the contents of its files. The caller holds the ledger's lock.
pub(crate) fn compose(
    session: &Session,
    id: &Id,
    by: &SigningIdentity,
    intent: Intent,
    decide: Decide,
) -> Result<(Event, Vec<Vec<u8>>)> {
    let mut draft = draft(session, id)?;
    let action = decide(&mut draft)?;
    check_understood(session, &by.name, &action)?;
    let action = secrets::keep_secrets_out(session, &mut draft, action)?;
    let (mut event, contents) = draft.into_event(&by.name, action);
    event.unattended = by.unattended;
    event.idempotency = idempotency(session, &by.name, intent)?;
    Ok((event, contents))
}

/// Refuses an action that depends on something that only a later version understands.
fn check_understood(ledger: &Ledger, actor: &MemberName, action: &Action) -> Result<()> {
    match action {
        Action::Claim { order, .. } => rules::check_known_checks(&ledger.order(order)?)?,
        Action::Answer { subject, .. } => {
            let request = ledger.index().item(subject)?.and_then(Item::into_request);
            request.map_or(Ok(()), |request| rules::check_known_request(&request, actor))?;
        }
        Action::Land { .. } => rules::check_known_landing(&ledger.team()?.policy)?,
        _ => {}
    }
    Ok(())
}

/// Applies the rules without recording anything.
pub fn dry_run(ledger: &Ledger, actor: &MemberName, decide: Decide) -> Result<Changes> {
    let mut draft = EventDraft::new()?;
    let action = decide(&mut draft)?;
    check_understood(ledger, actor, &action)?;
    Ok(ledger.index().decide(&ledger.index().head()?, &draft.into_event(actor, action).0)??)
}
