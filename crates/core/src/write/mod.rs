//! Making an event: idempotency, the files that go with it, and keeping the mirror in step.

mod secrets;

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Event, FileRef, Idempotency, VERSION, Wish};
use counterfoil_model::id::{Id, Kind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::rules::{self, Changes};
use counterfoil_model::team::Role;
use counterfoil_model::{describe, text};
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::secrets::SecretGuard;
use crate::error::{Error, Result};
use crate::identity::Hand;
use crate::new_id;
use crate::remote::Remote;
use crate::session::Foil;

const MAX_KEY: usize = 1000;
/// A write costs as much as its folder is large, so a busy day goes on in `<day>.2` and so forth.
const FILES_PER_VOLUME: usize = 500;

/// What a command asked for, to tell a repeat of it. None for an event that follows from another.
pub(crate) type Intent<'a> = Option<&'a Value>;

/// Chooses the act. It runs under the ledger's lock, so what it reads still holds when it is signed.
pub(crate) type Decide<'a> = &'a dyn Fn(&mut Draft) -> Result<Act>;

/// An event in the making.
pub(crate) struct Draft {
    pub id: Id,
    pub time: Timestamp,
    /// How many of the day's folders are full.
    full_volumes: usize,
    files: Vec<FileRef>,
    contents: Vec<Vec<u8>>,
}

pub(crate) fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

impl Draft {
    pub fn new() -> Result<Self> {
        let (id, time) = (new_id(Kind::Event)?, crate::now());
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

    pub fn into_event(self, actor: &str, act: Act) -> (Event, Vec<Vec<u8>>) {
        let Self { id, time, files, contents, .. } = self;
        let (actor, unattended, critical) = (actor.into(), false, false);
        (Event { v: VERSION, id, actor, time, act, unattended, critical, idempotency: None, files }, contents)
    }
}

impl Foil {
    pub(crate) fn idempotency(&self, signer: &str, intent: Intent) -> Result<Option<Idempotency>> {
        let (Some(key), Some(intent)) = (&self.caller.idempotency_key, intent) else { return Ok(None) };
        if key.is_empty() || key.len() > MAX_KEY {
            return Err(Error::new(
                ErrorCode::BadIdempotencyKey,
                format!("an idempotency key has 1 to {MAX_KEY} bytes"),
            ));
        }
        let by_gate = self.team()?.in_role(Role::Gate).any(|gate| gate.name == signer);
        let owner = self.someone().filter(|_| by_gate).map(|caller| caller.name);
        Ok(Some(Idempotency { key: key.clone(), digest: sha256(intent.to_string().as_bytes()), owner }))
    }

    /// The event that this very command made before, under its idempotency key.
    pub(crate) fn repeated(&self, actor: &str, intent: Intent) -> Result<Option<Event>> {
        let Some(wanted) = self.idempotency(actor, intent)? else { return Ok(None) };
        let owner = wanted.owner.as_deref().unwrap_or(actor);
        let commit = self.index().commit_with_key(owner, &wanted.key)?;
        let recorded = commit.as_ref().map(|commit| self.ledger.signed_event(commit)).transpose()?;
        let Some(event) =
            recorded.map(|signed| signed.event).or_else(|| self.queued_with_key(actor, &wanted))
        else {
            return Ok(None);
        };
        if event.idempotency.as_ref() != Some(&wanted) {
            let key = text::one_line(&wanted.key, 60);
            let message =
                format!("the key \"{key}\" was used for something else: {}", describe::act(&event.act));
            return Err(
                Error::new(ErrorCode::IdempotencyConflict, message).hint("a new command needs a new key")
            );
        }
        if commit.is_some() { Ok(Some(event)) } else { Err(self.queued_again(&event)) }
    }

    pub(crate) fn draft(&self, id: &Id) -> Result<Draft> {
        let draft = Draft { id: id.clone(), ..Draft::new()? };
        Ok(Draft { full_volumes: self.index().files_added_on(&day(draft.time))? / FILES_PER_VOLUME, ..draft })
    }

    /// The event and the contents of its files. The caller holds the ledger's lock.
    pub(crate) fn compose(
        &self,
        id: &Id,
        by: &Hand,
        intent: Intent,
        decide: Decide,
    ) -> Result<(Event, Vec<Vec<u8>>)> {
        let mut draft = self.draft(id)?;
        let act = decide(&mut draft)?;
        self.check_understood(&by.name, &act)?;
        let act = self.keep_secrets_out(&mut draft, act)?;
        let (mut event, contents) = draft.into_event(&by.name, act);
        event.unattended = by.unattended;
        event.idempotency = self.idempotency(&by.name, intent)?;
        Ok((event, contents))
    }

    /// Refuses an act that rests on something which only a later version knows.
    fn check_understood(&self, actor: &str, act: &Act) -> Result<()> {
        match act {
            Act::Claim { order, .. } => rules::check_known_checks(&self.order(order)?)?,
            Act::Answer { subject, .. } => {
                let request = self.index().item(subject)?.and_then(Item::into_request);
                request.map_or(Ok(()), |request| rules::check_known_request(&request, actor))?;
            }
            Act::Land { .. } => rules::check_known_landing(&self.team()?.policy)?,
            _ => {}
        }
        Ok(())
    }

    /// Records one event, or returns the one that a repeated command recorded.
    ///
    /// On a shared ledger `decide` may run several times, and an event that has to wait is the error `queued`.
    pub(crate) fn write(&self, by: &Hand, intent: Intent, decide: Decide) -> Result<Event> {
        let lock = self.ledger.lock()?;
        if let Some(first) = self.repeated(&by.name, intent)? {
            return Ok(first);
        }
        if let Some(remote) = Remote::of(&self.site)? {
            return self.write_shared(lock, remote, by, (intent, decide));
        }
        let (event, contents) = self.compose(&new_id(Kind::Event)?, by, intent, decide)?;
        let appended = self.ledger.append(&lock, &event, contents, &by.signer)?;
        self.has_written.set(true);
        // The event is durable by now, and `doctor` reports a mirror that cannot be written.
        let _ = self.mirror().follow(&appended.before, &appended.changes);
        Ok(event)
    }

    /// Records an act of the caller's that needs no files and no look at the state.
    pub(crate) fn act(&self, act: Act) -> Result<Event> {
        self.write(&self.hand()?, Some(&serde_json::to_value(&act)?), &|_| Ok(act.clone()))
    }

    /// What the rules would say, with nothing recorded.
    pub(crate) fn rehearse(&self, actor: &str, decide: Decide) -> Result<Changes> {
        let mut draft = Draft::new()?;
        let act = decide(&mut draft)?;
        self.check_understood(actor, &act)?;
        Ok(self.index().decide(&self.index().head()?, &draft.into_event(actor, act).0)??)
    }

    /// Records an act that may be the operator's alone. Inside an agent's host it is asked for instead.
    pub(crate) fn write_or_ask(&self, intent: &Value, decide: Decide) -> Result<Event> {
        if self.caller.host.is_none() {
            return self.write(&self.hand()?, Some(intent), decide);
        }
        let hand = self.hosted_agent()?.map_or_else(|| self.gate_hand(), |agent| self.hand_of(&agent))?;
        let is_agent = self.hosted_agent()?.is_some();
        let may_try = is_agent || matches!(decide(&mut Draft::new()?)?, Act::Enrol { .. });
        match may_try.then(|| self.write(&hand, Some(intent), decide)) {
            Some(Ok(event)) if !matches!(event.act, Act::Ask { .. }) => Ok(event),
            Some(Err(error)) if error.code != ErrorCode::OperatorOnly => Err(error),
            _ => Err(self.ask_operator(&hand, intent, decide)?),
        }
    }

    /// Asks the operator to do an act, and returns the error that says so.
    pub(crate) fn ask_operator(&self, hand: &Hand, intent: &Value, decide: Decide) -> Result<Error> {
        let operator = self.team()?.operator().to_owned();
        self.rehearse(&operator, decide)?;
        let wish = Wish::Act { act: Box::new(decide(&mut Draft::new()?)?) };
        let waiting = self.index().fresh(&operator, 1000)?.into_iter().filter_map(Item::into_request);
        // Each try at adding a member makes a new key here, and is still the same request.
        let newcomer = |wish: &Wish| match wish {
            Wish::Act { act } => match &**act {
                Act::Enrol { member } if self.holds_key(member) => Some((member.name.clone(), member.role)),
                _ => None,
            },
            _ => None,
        };
        let is_same = |other: &Wish| {
            *other == wish || (newcomer(other).is_some() && newcomer(other) == newcomer(&wish))
        };
        let id = match waiting.into_iter().find(|request| is_same(&request.wish)) {
            Some(same) => same.id,
            None => self
                .write_request(hand, intent, "", &|draft| Ok(Wish::Act { act: Box::new(decide(draft)?) }))
                .map_err(|error| {
                    if error.code == ErrorCode::Queued {
                        error.with_code(ErrorCode::NeedsOperator)
                    } else {
                        error
                    }
                })?,
        };
        let message = format!("only the operator can do that, so it is now request {id}");
        let hint =
            format!("{operator} answers at a terminal with foil approve {id}; to hear of it: foil wait {id}");
        Ok(Error::new(ErrorCode::NeedsOperator, message).hint(hint).detail("id", id))
    }

    pub(crate) fn write_request(
        &self,
        by: &Hand,
        intent: &Value,
        note: &str,
        wish: &dyn Fn(&mut Draft) -> Result<Wish>,
    ) -> Result<Id> {
        let request = new_id(Kind::Request)?;
        let ask = |draft: &mut Draft| {
            Ok(Act::Ask { request: request.clone(), note: note.into(), wish: wish(draft)? })
        };
        match self.write(by, Some(intent), &ask)?.act {
            Act::Ask { request, .. } => Ok(request),
            _ => Err(Error::new(ErrorCode::IdempotencyConflict, "that key was used for something else")),
        }
    }

    /// The event behind a mark, read from its commit with its signature checked again.
    pub(crate) fn signed(&self, event: &Id) -> Result<crate::ledger::Signed> {
        let commit = self.index().commit_of(event)?;
        let signed = commit.map(|commit| self.ledger.signed_event(&commit)).transpose()?;
        signed.filter(|signed| signed.event.id == *event).ok_or_else(disagreement)
    }
}

/// The index says something that the signed event does not.
pub(crate) fn disagreement() -> Error {
    Error::new(ErrorCode::IndexCorrupt, "the index disagrees with the ledger").hint("foil verify rebuilds it")
}
