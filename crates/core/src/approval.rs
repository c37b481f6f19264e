//! Asking, answering, and proving that an answer was given.

use counterfoil_ledger::ledger::{index_mismatch, wrong_kind};
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, keys};
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ForcedStep, RequestKind};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::order::{EventRef, Order, OrderState};
use counterfoil_model::request::{self, Request};
use counterfoil_model::scope::normalize;
use counterfoil_model::team::{Member, Role};
use counterfoil_model::text::{one_line, terminal};
use serde_json::json;

use crate::orders::reason;
use crate::{orders, target, transfer};

pub(crate) fn request(ledger: &Ledger, id: &Id) -> Result<Request> {
    ledger.item(id)?.into_request().ok_or_else(|| wrong_kind(id, IdKind::Request))
}

/// Asks the operator for leave to do one thing.
pub fn ask(session: &Session, note: &str, command: Option<&str>) -> Result<Delivery<Request>> {
    let command = command.map(reason).transpose()?;
    let note = if command.is_some() { note.trim().into() } else { reason(note)? };
    put_request(session, &note, RequestKind::Permission { command, then: None })
}

/// Asks an order's author to widen its Files. Without an order, it is the one that the caller works on.
pub fn ask_for_scope(
    session: &Session,
    order: Option<Order>,
    paths: &[String],
    note: &str,
) -> Result<Delivery<Request>> {
    let order = order.map_or_else(|| current_order(session), Ok)?;
    let tidy = |path: &String| {
        let inside = std::path::Path::new(path)
            .strip_prefix(&session.paths.here.root)
            .ok()
            .and_then(|path| path.to_str());
        normalize(inside.unwrap_or(path)).map_err(|bad| Error::new(ErrorCode::BadPath, bad.to_string()))
    };
    put_request(
        session,
        note.trim(),
        RequestKind::Scope { order: order.id, paths: paths.iter().map(tidy).collect::<Result<_>>()? },
    )
}

/// The caller's one claimed order, or among several the one that this worktree is for.
pub fn current_order(session: &Session) -> Result<Order> {
    let agent = session.actor()?.name;
    let mut orders = session.orders_with_worker(&agent)?;
    let ids: Vec<&str> = orders.iter().map(|order| order.id.short()).take(20).collect();
    let held = if ids.is_empty() { "no order".into() } else { ids.join(", ") };
    let unclear = Error::new(ErrorCode::NoOrder, format!("say which order: {agent} works on {held}"))
        .hint("give its id");
    if orders.len() > 1 {
        orders.retain(|order| {
            orders::work_location(session, order).is_some_and(|place| place.root == session.paths.here.root)
        });
    }
    orders.pop().filter(|_| orders.is_empty()).ok_or(unclear)
}

fn put_request(session: &Session, note: &str, wish: RequestKind) -> Result<Delivery<Request>> {
    append::append_request(session, &session.identity()?, &json!(["ask", note, wish]), note, &|_| {
        Ok(wish.clone())
    })?
    .and_then(|id| request(session, &id))
}

/// Answers a request, or an order that waits for the operator.
pub fn answer(session: &Session, item: &Item, approve: bool, note: &str) -> Result<Item> {
    let id = item.id();
    let decider = decider(session, id)?;
    let intent = json!(["answer", id, approve, note]);
    if append::find_repeat(session, &decider.name, Some(&intent))?.is_some() {
        return session.item(id);
    }
    let may_waive = approve && decider.role == Role::Operator;
    let keeping = match item {
        Item::Order(order) if may_waive && !awaits_answer(session, order)? => {
            orders::keeping(session, order, note)?
        }
        _ => None,
    };
    let (subject, act, question) = match keeping {
        Some((act, question)) => (id.clone(), act, question),
        None => {
            let (subject, hold, question) = question(session, item, may_waive)?;
            (subject.clone(), Action::Answer { subject, hold, approve, note: note.into() }, question)
        }
    };
    draft::dry_run(session, &decider.name, &|_| Ok(act.clone()))?;
    // A guarded key is its own proof of a person. A plain one proves nothing, so one is asked.
    let must_confirm = decider.role == Role::Operator && !decider.guarded;
    let verb = if approve { "approve" } else { "deny" };
    if decider.guarded {
        session.console.tell(&format!("{}\nSigning will {verb} {subject}.\n", terminal(&question)));
    } else if must_confirm {
        match session.console.confirm(&format!("{}\nType yes to {verb} {subject}: ", terminal(&question))) {
            Some(true) => {}
            Some(false) => {
                return Err(Error::new(
                    ErrorCode::NotConfirmed,
                    "the answer was not yes, so nothing was recorded",
                ));
            }
            None => return Err(needs_person("there is no terminal to ask on", id)),
        }
    }
    let mut hand = session.identity_of(&decider)?;
    hand.unattended &= !must_confirm;
    append::append(session, &hand, Some(&intent), &|_| Ok(act.clone()))?.recorded()?;
    match session.item(&subject)? {
        // Where the gate cannot tell, the order stays submitted and raises its own alarm.
        Item::Order(order) if order.state == OrderState::Submitted => {
            drop(orders::evaluate(session, &subject))
        }
        Item::Order(_) => drop(orders::settle(session, &subject)?),
        _ => {}
    }
    session.item(&subject)
}

fn awaits_answer(ledger: &Ledger, order: &Order) -> Result<bool> {
    Ok(order.hold.is_some()
        || ledger.thread(&order.id)?.iter().any(|item| item.id().kind() == IdKind::Request))
}

fn decider(session: &Session, id: &Id) -> Result<Member> {
    match (session.caller.host, session.hosted_agent()?) {
        (Some(marker), None) => Err(needs_person(&format!("this is an agent's host ({marker} is set)"), id)),
        _ => session.actor(),
    }
}

/// What an answer would decide: the request or order, the order's hold, and the words to show.
fn question(session: &Session, item: &Item, may_waive: bool) -> Result<(Id, Option<Id>, String)> {
    let order = match item {
        Item::Order(order) => order,
        Item::Message(_) => {
            return Err(wrong_kind(item.id(), IdKind::Request).hint("ask with foil ask, not by mail"));
        }
        Item::Request(request) => {
            let words = describe_request(session, request)?;
            let scripts = match &request.wish {
                RequestKind::Permission { then: Some(then), .. } => {
                    quoted(&orders::scripts_to_approve(session, then)?)
                }
                _ => String::new(),
            };
            return Ok((request.id.clone(), None, scripts + &words));
        }
    };
    let id = &order.id;
    let Some(hold) = &order.hold else {
        return match &session
            .thread(id)?
            .iter()
            .filter(|item| item.id().kind() == IdKind::Request)
            .collect::<Vec<_>>()[..]
        {
            [request] => question(session, request, may_waive),
            _ => Err(Error::new(
                ErrorCode::WrongState,
                format!("{id} is {} and waits for no answer", order.state),
            )
            .hint("foil inbox lists what does")),
        };
    };
    let mut words = format!("{id}: {}\n", one_line(&order.spec.title, 200));
    words += &match &hold.forced {
        Some(step) => {
            let (by, reason) = (&hold.mark.by, quoted(&hold.mark.note));
            format!("{by} says:\n{reason}{by} tried to force: {}\n", describe::step(step))
        }
        None => {
            let commit = order.commit().unwrap_or_default().short();
            format!("Commit {commit} {}. The change: foil show {id}\n", describe::halt(&order.findings()))
        }
    };
    let mut findings = order.findings();
    let mut judged = order.verdict.as_ref().map(|verdict| verdict.judgement.clone());
    if let Some(ForcedStep::Submit { work }) = hold.forced.as_ref().filter(|_| may_waive) {
        let _ = transfer::bring(session, id, &work.commit);
        // The gate has yet to see this commit, and nobody should waive what they were not shown.
        let (base, report) = (
            orders::base_of(session, order, work, &target::target(session)?),
            work.report.as_deref().map(|path| session.file(path)),
        );
        match base
            .and_then(|base| orders::findings_on(session, order, work, &base, report.transpose()?.as_deref()))
        {
            Ok(judgement) => (findings, judged) = (judgement.findings.clone(), Some(judgement)),
            Err(error) => {
                words += &format!(
                    "The gate cannot tell what is wrong with it: {}\n",
                    one_line(&error.message, 300)
                )
            }
        }
    }
    let waives =
        matches!(hold.forced, Some(ForcedStep::Land)) || (hold.forced.is_some() && !findings.is_empty());
    if let Some(reviewer) = order
        .spec
        .review
        .as_ref()
        .filter(|_| waives && !order.review.as_ref().is_some_and(|review| review.pass))
    {
        words += &format!("A waiver also skips the review by {reviewer}.\n");
    }
    if let Some(judged) = judged {
        words.extend((!judged.tests.is_empty()).then(|| format!("  tests: {}\n", judged.tests.sentence())));
        for note in &judged.notes {
            words += &format!("  note: {}: {}\n", note.code, one_line(&note.message, 600));
        }
    }
    for finding in findings {
        let place = finding.location().map(|place| format!(" ({})", one_line(&place, 200)));
        words += &format!(
            "  {}: {}{}\n",
            finding.code,
            one_line(&finding.message, 600),
            place.unwrap_or_default()
        );
        // These lines are what the operator is asked to accept.
        words.extend(finding.needs_operator().then(|| quoted(&finding.output)));
    }
    Ok((id.clone(), Some(hold.mark.event.clone()), words))
}

/// A request in full, from its signed event.
pub(crate) fn describe_request(ledger: &Ledger, request: &Request) -> Result<String> {
    let asked = ledger.signed_event(&request.asked.event)?.event;
    if asked.action
        != (Action::Ask {
            request: request.id.clone(),
            note: request.asked.note.clone(),
            wish: request.wish.clone(),
        })
    {
        return Err(index_mismatch());
    }
    // What an answer decides comes last, so that no reason, however long, scrolls it out of sight.
    let (by, note) = (&asked.actor, &request.asked.note);
    let reason = if note.is_empty() { String::new() } else { format!("{by} says:\n{}", quoted(note)) };
    let wish = match &request.wish {
        RequestKind::Permission { command: None, .. } => return Ok(format!("{by} asks:\n{}", quoted(note))),
        RequestKind::Permission { command: Some(command), then } => {
            let lines = match command.lines().count() {
                1 => String::new(),
                lines => format!("That is one command of {lines} lines.\n"),
            };
            let place = then.as_ref().map_or(String::new(), |then| {
                format!(" with your credentials, as the Then of {} at {}", then.order, then.commit.short())
            });
            format!("{by} asks to run, once{place}:\n{}{lines}", quoted(command))
        }
        RequestKind::Scope { order, paths } => {
            format!("{by} asks to add to the Files of {order}:\n{}", quoted(&paths.join("\n")))
        }
        RequestKind::Act { act } => {
            let whole = match &**act {
                Action::Amend { order, terms } => {
                    let then = terms.spec.then.as_deref().map(|command| {
                        format!("Once it has landed, this runs with your credentials:\n{}", quoted(command))
                    });
                    let sealed = match (ledger.order(order)?.spec.sealed, &terms.spec.sealed) {
                        (old, new) if old == *new => "",
                        (_, None) => "It drops the sealed tests.\n",
                        (_, Some(_)) => "It brings new sealed tests.\n",
                    };
                    quoted(&String::from_utf8_lossy(&ledger.file(&terms.text)?))
                        + sealed
                        + &then.unwrap_or_default()
                }
                Action::Policy { value, .. } => quoted(value),
                Action::Enrol { member: Member { key, .. } } | Action::Rotate { key, .. } => {
                    format!("The key is {}\n", keys::fingerprint(key))
                }
                _ => String::new(),
            };
            format!("{by} asks you to {}\n{whole}", describe::act(act))
        }
        RequestKind::Unknown(kind) => format!("{by} asks for:\n{}", quoted(&kind.to_string())),
    };
    Ok(reason + &wish)
}

/// The operator's approval that an order now stands on, if it has one.
pub fn approval_of<'a>(ledger: &Ledger, order: &'a Order) -> Result<Option<&'a EventRef>> {
    let submitted = order.submission.as_ref().and_then(|submission| submission.approved.as_ref());
    let weakened = order.verdict.as_ref().and_then(|verdict| verdict.weakening_approved.as_ref());
    let marks = [order.waiver.as_ref(), weakened, submitted, Some(&order.moved)];
    for mark in marks.into_iter().flatten().filter(|_| order.hold.is_none()) {
        let act = ledger.signed_event(&mark.event)?.event.action;
        if matches!(act, Action::Answer { subject, approve: true, .. } if subject == order.id) {
            return Ok(Some(mark));
        }
    }
    Ok(None)
}

/// A request whose approval, if it has one, was checked against its signature just now.
pub fn verified_request(ledger: &Ledger, id: &Id) -> Result<Request> {
    let request = request(ledger, id)?;
    describe_request(ledger, &request)?;
    if request.state == request::State::Approved {
        let answer =
            ledger.signed_event(&request.answer.as_ref().ok_or_else(index_mismatch)?.event)?.event.action;
        if !matches!(answer, Action::Answer { subject, approve: true, .. } if subject == *id) {
            return Err(index_mismatch());
        }
    }
    Ok(request)
}

/// Uses an approval up. Of two callers, one succeeds.
pub fn use_approval(session: &Session, id: &Id) -> Result<Request> {
    verified_request(session, id)?;
    append::append_action(session, Action::Use { request: id.clone() })?.recorded()?;
    request(session, id)
}

/// An agent's words, with a bar before each line so that none can pass for ours.
fn quoted(text: &str) -> String {
    text.trim().lines().map(|line| format!("| {line}\n")).collect()
}

fn needs_person(cause: &str, id: &Id) -> Error {
    Error::new(ErrorCode::NeedsPerson, format!("an answer needs the operator in person, and {cause}"))
        .hint(format!("the operator answers in a terminal of their own; to hear of it: foil wait {id}"))
}
