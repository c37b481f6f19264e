//! Events and requests in one line of words, for commit subjects, logs and prompts.

use crate::event::{Act, Blocker, Step, Wish};
use crate::id::abbreviate;
use crate::request::Request;
use crate::text::one_line;
use crate::verdict::{Code, Finding};

/// What an act does, as an imperative. The result may hold its actor's raw text.
fn raw(act: &Act) -> String {
    match act {
        Act::Init { .. } => "start the ledger".into(),
        Act::Enrol { member } => format!("enrol {} {}", member.role, member.name),
        Act::Rotate { name, .. } => format!("rotate the key of {name}"),
        Act::Revoke { name } => format!("revoke {name}"),
        Act::Policy { key, value } => format!("set policy {key} to \"{value}\""),
        Act::Repair { commits, notes } => format!("repair {} fault(s)", commits.len() + notes.len()),
        Act::Leave { departure } => format!("move the ledger to {}", departure.place()),
        Act::Settle => "go on with the ledger here".into(),
        Act::Order { orders, claim } => match &orders[..] {
            [one] if claim.is_some() => format!("start {}: {}", one.id, one.terms.spec.title),
            [one] => format!("order {}: {}", one.id, one.terms.spec.title),
            many => format!("file {} orders", many.len()),
        },
        Act::Amend { order, .. } => format!("amend {order}"),
        Act::Claim { order, .. } => format!("claim {order}"),
        Act::Repin { order, .. } => format!("read the changed Inputs of {order}"),
        Act::Submit { order, work, .. } => format!("submit {order} at {}", abbreviate(&work.commit)),
        Act::Verdict { order, judgement, .. } => {
            format!(
                "verdict on {order} at {}: {}",
                abbreviate(&judgement.commit),
                colour(&judgement.findings)
            )
        }
        Act::Review { order, commit, pass, note, .. } => {
            let outcome = if *pass { "pass" } else { "fail" };
            noted(format!("review {order} at {}: {outcome}", abbreviate(commit)), note)
        }
        Act::Land { order, landed_as, .. } => format!("land {order} as {}", abbreviate(landed_as)),
        Act::LandFailed { order, findings, .. } => format!("cannot land {order}: {}", colour(findings)),
        Act::Arrived { order, .. } => format!("find {order} on the target, unverified"),
        Act::ThenHeld { order, reason, .. } => noted(format!("hold the Then of {order}"), reason),
        Act::KeepWork { order, commit, note } => {
            noted(format!("keep the work of {order} as it is at {}", abbreviate(commit)), note)
        }
        Act::ThenStarted { order } => format!("start the Then of {order}"),
        Act::ThenFinished { order, run } => format!("finish the Then of {order}: {}", run.result),
        Act::Recheck { order, findings, .. } => format!("recheck {order}: {}", colour(findings)),
        Act::Attempt { order, attempt } => format!("attempt {order} {attempt}"),
        Act::Halt { order, note } => noted(format!("halt {order}"), note),
        Act::Route { order, to, note } => noted(format!("route {order} to {to}"), note),
        Act::Requeue { order, blocker: by } => format!("requeue {order}, blocked by {}", blocker(by)),
        Act::Release { order } => format!("release {order}"),
        Act::Resume { order } => format!("resume {order}"),
        Act::Force { order, step: forced, reason } => {
            noted(format!("force {order} ({})", step(forced)), reason)
        }
        Act::Send { letter } => format!("send {} to {}: {}", letter.id, letter.to, letter.subject),
        Act::Import { letters } => format!("import {} unverified message(s)", letters.len()),
        Act::Read { message } => format!("read {message}"),
        Act::Done { message, note } => noted(format!("close {message}"), note),
        Act::Refuse { subject, note } => noted(format!("refuse {subject}"), note),
        Act::Cancel { subject, note } => noted(format!("cancel {subject}"), note),
        Act::Ask { request, note, wish: wished } => format!("ask {request}: {}", wish(wished, note)),
        Act::Answer { subject, approve: true, note, .. } => noted(format!("approve {subject}"), note),
        Act::Answer { subject, note, .. } => noted(format!("deny {subject}"), note),
        Act::Use { request } => format!("use the approval of {request}"),
        Act::Ack { alarm, code, note, .. } => noted(format!("acknowledge {alarm} ({code})"), note),
        Act::Raise { alarm } => format!("raise {}: {}", alarm.code, alarm.message),
        Act::Clear { alarm, code, .. } => format!("clear {alarm} ({code})"),
        Act::Unknown => "an event of a kind that this version skips".into(),
    }
}

/// What an act does, in one safe line.
pub fn act(act: &Act) -> String {
    one_line(&raw(act), 160)
}

/// What a request asks for, whole. The caller makes it safe to show.
pub fn request(request: &Request) -> String {
    wish(&request.wish, &request.asked.note)
}

fn wish(wish: &Wish, note: &str) -> String {
    match wish {
        Wish::Permission { command: None, .. } => note.into(),
        Wish::Permission { command: Some(command), .. } => noted(format!("run `{command}`"), note),
        Wish::Scope { order, paths } => {
            noted(format!("add {} to the Files of {order}", paths.join(", ")), note)
        }
        Wish::Act { act } => noted(raw(act), note),
        Wish::Unknown(kind) => noted(kind.to_string(), note),
    }
}

pub fn step(step: &Step) -> String {
    match step {
        Step::Claim { .. } => "claim".into(),
        Step::Submit { work } => format!("submit {}", abbreviate(&work.commit)),
        Step::Route { to } => format!("route to {to}"),
        Step::Land => "land".into(),
        Step::Unknown(kind) => kind.to_string(),
    }
}

pub fn blocker(blocker: &Blocker) -> String {
    match blocker {
        Blocker::Order(id) => id.to_string(),
        Blocker::Note(note) => format!("\"{note}\""),
        Blocker::Unknown(kind) => kind.to_string(),
    }
}

/// "green", or the distinct codes of the findings.
pub fn colour(findings: &[Finding]) -> String {
    let mut codes: Vec<String> = findings.iter().map(|finding| finding.code.to_string()).collect();
    codes.sort();
    codes.dedup();
    if codes.is_empty() { "green".into() } else { codes.join(", ") }
}

/// What halted work does, as in "the commit weakens tests".
pub fn halt(findings: &[Finding]) -> String {
    let mut reasons: Vec<String> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.needs_operator()) {
        let reason = match finding.code {
            Code::TestsWeakened => "weakens tests".into(),
            Code::ExpectationChanged => "changes what tests expect".into(),
            Code::SpecialCased => "hard-codes the answers to tests".into(),
            code => format!("has the finding {code}"),
        };
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    reasons.join(" and ")
}

fn noted(line: String, note: &str) -> String {
    if note.is_empty() { line } else { format!("{line}: {note}") }
}
