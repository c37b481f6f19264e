//! Generates a long history for benchmarks.
//!
//! Every event is validated by the rules, encoded and signed like a real one, and packed by the same git
//! commands. Its text, its date and the gate's findings are made up.

use std::cell::RefCell;
use std::collections::BTreeMap;

use counterfoil_core::alarms::Freshness;
use counterfoil_core::orders::ReceiptFiles;
use counterfoil_core::{orders, status};
use counterfoil_ledger::Session;
use counterfoil_ledger::draft::{Decide, EventDraft};
use counterfoil_ledger::index::Head;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_local::outside;
use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ClaimStart, Filing, MessageContent, SubmittedWork, Terms};
use counterfoil_model::id::{CommitId, Id, IdKind};
use counterfoil_model::team::{ANYONE, Role};
use counterfoil_model::verdict::{CheckResult, CheckRun, CheckStatus, Evaluation, Isolation};
use jiff::{SignedDuration, Timestamp};

/// A thousand events a day.
const INTERVAL: SignedDuration = SignedDuration::from_millis(86_400);
const WORDS: &str = "the of and to in is that for it with as on by not this but from page course lesson template \
    script test check file folder branch commit index table value field error output input parser render link \
    image title heading list order report review change fix move add remove rename update missing broken stale \
    empty slow wrong new old first last every some should must could now later again only before after because";

struct Generator<'a> {
    session: &'a Session,
    operator: SigningIdentity,
    gate: SigningIdentity,
    agents: Vec<SigningIdentity>,
    commit: CommitId,
    now: Timestamp,
    events: usize,
    head: RefCell<Head>,
}

/// Adds about `events` events that end at the current time: orders that land, messages that are closed and,
/// spread among them, `open` orders that nobody claims.
pub fn grow(session: &Session, events: usize, open: usize) -> Result<()> {
    let team = session.team()?;
    let generator = Generator {
        session,
        operator: session.identity_of(team.find(team.operator())?)?,
        gate: session.gate_identity()?,
        agents: team.in_role(Role::Agent).map(|agent| session.identity_of(agent)).collect::<Result<_>>()?,
        commit: session
            .paths
            .head()
            .1
            .ok_or_else(|| Error::new(ErrorCode::NoTarget, "there is no commit"))?,
        now: Timestamp::now(),
        events: session.index().head()?.position as usize + events,
        head: RefCell::default(),
    };
    let (lock, start) = (session.store.lock()?, session.index().head()?.position as usize);
    let (mut round, mut filed, mut done) = (0, 0, 0);
    while done < events {
        let until = events.min(done + (events / 20).max(1000));
        session.store.in_bulk(&lock, |head| {
            generator.head.replace(head.clone());
            while done < until {
                let agent = |ahead: usize| &generator.agents[(round + ahead) % generator.agents.len()];
                generator.land(&generator.file(Some(agent(0)))?, agent(0))?;
                generator.exchange_message(agent(1), agent(2))?;
                while filed < open && filed * events <= (generator.position() - start) * open {
                    // A third each for the first agent, for anyone, and for all agents in turn.
                    generator.file([Some(&generator.agents[0]), None, Some(agent(0))][filed % 3])?;
                    filed += 1;
                }
                (round, done) = (round + 1, generator.position() - start);
            }
            *head = generator.head.take();
            Ok(())
        })?;
        eprintln!("{done} of {events} events");
    }
    session.store.repository.await_packing();
    session.mirror().rebuild()?;
    status::publish(session, Freshness::Fresh).map(drop)
}

impl Generator<'_> {
    fn position(&self) -> usize {
        self.head.borrow().position as usize
    }

    fn write(&self, by: &SigningIdentity, decide: Decide) -> Result<()> {
        let mut draft = EventDraft::new()?;
        draft.time = self.now - INTERVAL * self.events.saturating_sub(self.position()) as i32;
        let action = decide(&mut draft)?;
        let (event, contents) = draft.into_event(&by.name, action);
        self.session.store.add(&mut self.head.borrow_mut(), &event, contents, &by.signer)
    }

    /// Returns the order's id and its text.
    fn file(&self, to: Option<&SigningIdentity>) -> Result<(Id, String)> {
        let (id, number) = (new_id(IdKind::Order)?, self.position());
        let text = format!(
            "# Work Order: {} {number}\n\n**Objective:** {}\n\n**Acceptance:**\n\
             - The page is there. exists: `pages/{number}.md`\n- It validates. run: `sh validate.sh {number}`\n\
             - Nothing else broke. keep: `sh test.sh`\n\n**Files:**\n- pages/{number}.md\n",
            words(4)?,
            words(30)?
        );
        let spec = counterfoil_order::read(&text, &BTreeMap::new()).ok().and_then(|mut drafts| drafts.pop());
        let spec =
            spec.ok_or_else(|| Error::new(ErrorCode::BadOrder, "the made-up order cannot be read"))?.spec;
        let to = to.map(|agent| agent.name.clone());
        self.write(&self.operator, &|draft| {
            let (owner, name) = (to.as_deref().unwrap_or(ANYONE), format!("{}.md", id.as_str()));
            let text = draft.add("inbox", owner, &name, text.as_bytes());
            let terms = Terms { spec: spec.clone(), text, pins: None, then_base: None };
            Ok(Action::Order { orders: vec![Filing { id: id.clone(), to: to.clone(), terms }], claim: None })
        })?;
        Ok((id, text))
    }

    fn land(&self, (id, text): &(Id, String), worker: &SigningIdentity) -> Result<()> {
        let (base, commit) = (Some(self.commit.clone()), &self.commit);
        let start = ClaimStart { base: base.clone(), pins: None };
        self.write(worker, &|_| Ok(Action::Claim { order: id.clone(), start: start.clone() }))?;
        let work = SubmittedWork { commit: commit.clone(), since: None, report: None, uncommitted: None };
        self.write(worker, &|_| Ok(Action::Submit { order: id.clone(), claim: 1, work: work.clone() }))?;
        let order = self.session.order(id)?;
        let run = |result| {
            let (exit, output) = (Some(i32::from(result == CheckStatus::Red)), String::new());
            Some(CheckRun { result, exit, timed_out: false, duration_ms: 120, output_sha256: None, output })
        };
        let checks = order.spec.checks().cloned();
        let evaluation = Evaluation {
            base,
            changed: order.spec.files.clone(),
            changed_total: 1,
            checks: checks
                .map(|check| CheckResult {
                    check,
                    commit: run(CheckStatus::Green),
                    base: run(CheckStatus::Red),
                })
                .collect(),
            isolation: Isolation::None,
            ..Evaluation::empty(commit, [])
        };
        let files = ReceiptFiles { order: text.clone().into(), report: None };
        self.write(&self.gate, &|draft| {
            let receipt =
                orders::sign_receipt(&order, &files, &evaluation, draft, &self.session.team()?, &self.gate)?;
            let receipt = draft.add("outbox", &self.gate.name, &draft.name(id, "receipt.json"), &receipt);
            Ok(Action::Verdict { order: id.clone(), submission: 1, evaluation: evaluation.clone(), receipt })
        })?;
        let landed = Action::Land { order: id.clone(), commit: commit.clone(), landed_as: commit.clone() };
        self.write(&self.gate, &|_| Ok(landed.clone()))
    }

    fn exchange_message(&self, from: &SigningIdentity, to: &SigningIdentity) -> Result<()> {
        let (id, subject, body) = (new_id(IdKind::Message)?, words(6)?, words(120)?);
        self.write(from, &|draft| {
            let text = draft.add("inbox", &to.name, &format!("{}.md", id.as_str()), body.as_bytes());
            let (id, to, subject, attachments) = (id.clone(), to.name.clone(), subject.clone(), Vec::new());
            let content =
                MessageContent { id, to, subject, text, attachments, reply_to: None, fyi: false, head: None };
            Ok(Action::Send { content })
        })?;
        self.write(to, &|_| Ok(Action::Read { message: id.clone() }))?;
        self.write(to, &|_| Ok(Action::Done { message: id.clone(), note: String::new() }))
    }
}

fn words(count: usize) -> Result<String> {
    let all: Vec<&str> = WORDS.split_whitespace().collect();
    let picks = outside::random::<128>()?.map(|byte| all[usize::from(byte) % all.len()]);
    Ok(picks[..count].join(" "))
}
