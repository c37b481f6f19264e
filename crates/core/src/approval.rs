//! Asking for approval and answering: requests, and orders that wait for the operator.

use std::path::Path;

use counterfoil_ledger::ledger::wrong_kind;
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft};
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ForcedStep, RequestKind};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{EventRef, Hold, Order, OrderState};
use counterfoil_model::request::{Request, State};
use counterfoil_model::scope::normalize;
use counterfoil_model::team::{Member, Role};
use counterfoil_model::text::{one_line, terminal};
use serde_json::json;

use crate::requests::quoted;
use crate::{orders, requests, target, transfer};

/// Asks the operator for permission to do one thing.
pub fn ask(session: &Session, note: &str, command: Option<&str>) -> Result<Delivery<Request>> {
    let command = command.map(orders::required_reason).transpose()?;
    let note = if command.is_some() { note.trim().into() } else { orders::required_reason(note)? };
    record_request(session, &note, RequestKind::Permission { command, then: None })
}

/// Asks an order's author to widen its Files. The order defaults to the one that the caller is working on.
pub fn ask_for_scope(
    session: &Session,
    order: Option<Order>,
    paths: &[String],
    note: &str,
) -> Result<Delivery<Request>> {
    let order = order.map_or_else(|| orders::current(session), Ok)?;
    let relative = |path: &String| {
        let inside = Path::new(path).strip_prefix(&session.paths.here.root).ok().and_then(Path::to_str);
        normalize(inside.unwrap_or(path)).map_err(|bad| Error::new(ErrorCode::BadPath, bad.to_string()))
    };
    let paths = paths.iter().map(relative).collect::<Result<_>>()?;
    record_request(session, note.trim(), RequestKind::Scope { order: order.id, paths })
}

fn record_request(session: &Session, note: &str, kind: RequestKind) -> Result<Delivery<Request>> {
    let (identity, intent) = (session.identity()?, json!(["ask", note, kind]));
    append::append_request(session, &identity, &intent, note, &|_| Ok(kind.clone()))?
        .and_then(|id| requests::get(session, &id))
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
    let keep = match item {
        Item::Order(order)
            if may_waive && order.hold.is_none() && waiting_requests(session, id)?.is_empty() =>
        {
            orders::keep_action(session, order, note)?
        }
        _ => None,
    };
    let (subject, action, question) = match keep {
        Some((action, question)) => (id.clone(), action, question),
        None => {
            let (subject, hold, question) = question(session, item, may_waive)?;
            (subject.clone(), Action::Answer { subject, hold, approve, note: note.into() }, question)
        }
    };
    draft::dry_run(session, &decider.name, &|_| Ok(action.clone()))?;
    // A guarded key proves that a person is present. An unguarded one does not, so confirmation is required.
    let must_confirm = decider.role == Role::Operator && !decider.guarded;
    let verb = if approve { "approve" } else { "deny" };
    if decider.guarded {
        session.console.notify(&format!("{}\nSigning will {verb} {subject}.\n", terminal(&question)));
    } else if must_confirm {
        let prompt = format!("{}\nType yes to {verb} {subject}: ", terminal(&question));
        let confirmed = session.console.confirm(&prompt);
        if !confirmed.ok_or_else(|| needs_operator_in_person("there is no terminal to ask on", id))? {
            let message = "the answer was not yes, so nothing was recorded";
            return Err(Error::new(ErrorCode::NotConfirmed, message));
        }
    }
    let mut identity = session.identity_of(&decider)?;
    identity.unattended &= !must_confirm;
    append::append(session, &identity, Some(&intent), &|_| Ok(action.clone()))?.recorded()?;
    match session.item(&subject)? {
        // If the gate cannot tell, the order stays submitted and raises its own alarm.
        Item::Order(order) if order.state == OrderState::Submitted => {
            orders::evaluate(session, &subject).or_log("evaluate the approved submission");
        }
        Item::Order(_) => drop(orders::land_if_research(session, &subject)?),
        _ => {}
    }
    session.item(&subject)
}

fn waiting_requests(ledger: &Ledger, order: &Id) -> Result<Vec<Item>> {
    Ok(ledger.thread(order)?.into_iter().filter(|item| item.id().kind() == IdKind::Request).collect())
}

fn decider(session: &Session, id: &Id) -> Result<Member> {
    match (session.caller.host, session.hosted_agent()?) {
        (Some(marker), None) => {
            Err(needs_operator_in_person(&format!("this is an agent's host ({marker} is set)"), id))
        }
        _ => session.actor(),
    }
}

/// What an answer would decide: the request or order, the order's hold, and the text to show.
fn question(session: &Session, item: &Item, may_waive: bool) -> Result<(Id, Option<Id>, String)> {
    let id = item.id();
    match item {
        Item::Message(_) => Err(wrong_kind(id, IdKind::Request).hint("ask with foil ask, not by mail")),
        Item::Request(request) => {
            let mut text = requests::full_text(session, request)?;
            if let RequestKind::Permission { then: Some(then), .. } = &request.kind {
                text.insert_str(0, &quoted(&orders::scripts_to_approve(session, then)?));
            }
            Ok((id.clone(), None, text))
        }
        Item::Order(order) if let Some(hold) = &order.hold => {
            let text = describe_hold(session, order, hold, may_waive)?;
            Ok((id.clone(), Some(hold.mark.event.clone()), text))
        }
        Item::Order(order) => match &waiting_requests(session, id)?[..] {
            [request] => question(session, request, may_waive),
            _ => {
                let message = format!("{id} is {} and is not waiting for an answer", order.state);
                Err(Error::new(ErrorCode::WrongState, message).hint("foil inbox lists what needs an answer"))
            }
        },
    }
}

/// Why an order is halted, with everything that approving it would waive.
fn describe_hold(session: &Session, order: &Order, hold: &Hold, may_waive: bool) -> Result<String> {
    let id = &order.id;
    let mut text = format!("{id}: {}\n", one_line(&order.spec.title, 200));
    text += &match &hold.forced {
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
    let mut evaluation = order.verdict.as_ref().map(|verdict| verdict.evaluation.clone());
    if let Some(ForcedStep::Submit { work }) = hold.forced.as_ref().filter(|_| may_waive) {
        transfer::fetch_commit(session, id, &work.commit).or_log("fetch the forced commit");
        // The gate has not evaluated this commit, and nobody should waive findings that they were not shown.
        let base = orders::base_of(session, order, work, &target::current(session)?);
        let report = work.report.as_deref().map(|path| session.file(path)).transpose();
        match base.and_then(|base| orders::evaluate_work(session, order, work, &base, report?.as_deref())) {
            Ok(found) => (findings, evaluation) = (found.findings.clone(), Some(found)),
            Err(error) => {
                let cause = one_line(&error.message, 300);
                text += &format!("The gate cannot tell what is wrong with it: {cause}\n");
            }
        }
    }
    let waives =
        matches!(hold.forced, Some(ForcedStep::Land)) || (hold.forced.is_some() && !findings.is_empty());
    let is_reviewed = order.review.as_ref().is_some_and(|review| review.pass);
    if let Some(reviewer) = order.spec.review.as_ref().filter(|_| waives && !is_reviewed) {
        text += &format!("A waiver also skips the review by {reviewer}.\n");
    }
    if let Some(evaluation) = evaluation {
        let tests = &evaluation.tests;
        text.extend((!tests.is_empty()).then(|| format!("  tests: {}\n", tests.sentence())));
        for note in &evaluation.notes {
            text += &format!("  note: {}: {}\n", note.code, one_line(&note.message, 600));
        }
    }
    for finding in findings {
        let location = finding.location().map(|location| format!(" ({})", one_line(&location, 200)));
        let message = one_line(&finding.message, 600);
        text += &format!("  {}: {message}{}\n", finding.code, location.unwrap_or_default());
        // These lines are what the operator is asked to accept.
        text.extend(finding.needs_operator().then(|| quoted(&finding.output)));
    }
    Ok(text)
}

/// The operator's approval that the order's current state depends on, if any.
pub fn approval_of<'a>(ledger: &Ledger, order: &'a Order) -> Result<Option<&'a EventRef>> {
    let submitted = order.submission.as_ref().and_then(|submission| submission.approved.as_ref());
    let weakened = order.verdict.as_ref().and_then(|verdict| verdict.weakening_approved.as_ref());
    let events = [order.waiver.as_ref(), weakened, submitted, Some(&order.moved)];
    for event in events.into_iter().flatten().filter(|_| order.hold.is_none()) {
        if requests::is_approval_of(ledger, event, &order.id)? {
            return Ok(Some(event));
        }
    }
    Ok(None)
}

/// Consumes an approval. Of two concurrent callers, only one succeeds.
pub fn consume(session: &Session, id: &Id) -> Result<Request> {
    requests::verified(session, id)?;
    append::append_action(session, Action::Use { request: id.clone() })?.recorded()?;
    requests::get(session, id)
}

/// A request, and its state as an approval of `command`, which is None if it asks for something else.
/// With `use_up`, `Approved` means that this call, or an earlier one with its idempotency key, used it.
pub fn check_request(
    session: &Session,
    id: &Id,
    command: Option<&str>,
    use_up: bool,
) -> Result<(Request, Option<State>)> {
    let request = requests::verified(session, id)?;
    let permission =
        |command: &str| RequestKind::Permission { command: Some(command.trim().into()), then: None };
    if command.is_some_and(|command| request.kind != permission(command)) {
        return Ok((request, None));
    }
    let state = request.state;
    let may_repeat = state == State::Used && session.caller.idempotency_key.is_some();
    if use_up && (state == State::Approved || may_repeat) {
        return Ok((consume(session, id)?, Some(State::Approved)));
    }
    Ok((request, Some(state)))
}

fn needs_operator_in_person(cause: &str, id: &Id) -> Error {
    Error::new(ErrorCode::NeedsPerson, format!("an answer needs the operator in person, and {cause}"))
        .hint(format!("the operator answers in a terminal of their own; to wait for that: foil wait {id}"))
}
