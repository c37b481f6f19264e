//! One-line descriptions of events, requests and results, for commit subjects, logs, prompts and the board.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::duration::rough;
use crate::event::{Action, Blocker, EventRef, ForcedStep, RequestKind};
use crate::request::Request;
use crate::text::one_line;
use crate::verdict::{CheckRun, Finding, FindingCode, Isolation};

/// What an action does, as an imperative. The result may contain unsanitised text.
fn raw(action: &Action) -> String {
    match action {
        Action::Init { .. } => "start the ledger".into(),
        Action::Enrol { member } => format!("enrol {} {}", member.role, member.name),
        Action::Rotate { name, .. } => format!("rotate the key of {name}"),
        Action::Revoke { name } => format!("revoke {name}"),
        Action::Policy { key, value } => format!("set policy {key} to \"{value}\""),
        Action::Repair { commits, notes } => format!("repair {} fault(s)", commits.len() + notes.len()),
        Action::Leave { departure } => format!("move the ledger to {}", departure.place()),
        Action::Settle => "go on with the ledger here".into(),
        Action::Order { orders, claim } => match &orders[..] {
            [one] if claim.is_some() => format!("start {}: {}", one.id, one.terms.spec.title),
            [one] => format!("order {}: {}", one.id, one.terms.spec.title),
            many => format!("file {} orders", many.len()),
        },
        Action::Amend { order, .. } => format!("amend {order}"),
        Action::Claim { order, .. } => format!("claim {order}"),
        Action::Repin { order, .. } => format!("read the changed Inputs of {order}"),
        Action::Submit { order, work, .. } => format!("submit {order} at {}", work.commit.short()),
        Action::Verdict { order, evaluation, .. } => {
            let codes = finding_codes(&evaluation.findings);
            format!("verdict on {order} at {}: {codes}", evaluation.commit.short())
        }
        Action::Review { order, commit, pass, note, .. } => {
            let outcome = if *pass { "pass" } else { "fail" };
            with_note(format!("review {order} at {}: {outcome}", commit.short()), note)
        }
        Action::Land { order, landed_as, .. } => format!("land {order} as {}", landed_as.short()),
        Action::LandFailed { order, findings, .. } => {
            format!("cannot land {order}: {}", finding_codes(findings))
        }
        Action::Arrived { order, .. } => format!("find {order} on the target, unverified"),
        Action::ThenHeld { order, reason, .. } => with_note(format!("hold the Then of {order}"), reason),
        Action::KeepWork { order, commit, note } => {
            with_note(format!("keep the work of {order} as it is at {}", commit.short()), note)
        }
        Action::ThenStarted { order } => format!("start the Then of {order}"),
        Action::ThenFinished { order, run } => format!("finish the Then of {order}: {}", run.result),
        Action::Recheck { order, findings, .. } => format!("recheck {order}: {}", finding_codes(findings)),
        Action::Attempt { order, attempt } => format!("attempt {order} {attempt}"),
        Action::Halt { order, note } => with_note(format!("halt {order}"), note),
        Action::Route { order, to, note } => with_note(format!("route {order} to {to}"), note),
        Action::Requeue { order, blocker: by } => format!("requeue {order}, blocked by {}", blocker(by)),
        Action::Release { order } => format!("release {order}"),
        Action::Resume { order } => format!("resume {order}"),
        Action::Force { order, step: forced, reason } => {
            with_note(format!("force {order} ({})", step(forced)), reason)
        }
        Action::Send { content } => format!("send {} to {}: {}", content.id, content.to, content.subject),
        Action::Import { messages } => format!("import {} unverified message(s)", messages.len()),
        Action::Read { message } => format!("read {message}"),
        Action::Done { message, note } => with_note(format!("close {message}"), note),
        Action::Refuse { subject, note } => with_note(format!("refuse {subject}"), note),
        Action::Cancel { subject, note } => with_note(format!("cancel {subject}"), note),
        Action::Ask { request, note, kind } => format!("ask {request}: {}", request_text(kind, note)),
        Action::Answer { subject, approve: true, note, .. } => with_note(format!("approve {subject}"), note),
        Action::Answer { subject, note, .. } => with_note(format!("deny {subject}"), note),
        Action::Use { request } => format!("use the approval of {request}"),
        Action::Ack { alarm, code, note, .. } => with_note(format!("acknowledge {alarm} ({code})"), note),
        Action::Raise { alarm } => format!("raise {}: {}", alarm.code, alarm.message),
        Action::Clear { alarm, code, .. } => format!("clear {alarm} ({code})"),
        Action::Unknown => "an event of a kind that this version skips".into(),
    }
}

/// What an action does, in one safe line.
pub fn action(action: &Action) -> String {
    one_line(&raw(action), 160)
}

/// What a request asks for, in full. The caller must sanitise it.
pub fn request(request: &Request) -> String {
    request_text(&request.kind, &request.asked.note)
}

fn request_text(kind: &RequestKind, note: &str) -> String {
    match kind {
        RequestKind::Permission { command: None, .. } => note.into(),
        RequestKind::Permission { command: Some(command), .. } => with_note(format!("run `{command}`"), note),
        RequestKind::Scope { order, paths } => {
            with_note(format!("add {} to the Files of {order}", paths.join(", ")), note)
        }
        RequestKind::Act { act } => with_note(raw(act), note),
        RequestKind::Unknown(unknown) => with_note(unknown.to_string(), note),
    }
}

pub fn step(step: &ForcedStep) -> String {
    match step {
        ForcedStep::Claim { .. } => "claim".into(),
        ForcedStep::Submit { work } => format!("submit {}", work.commit.short()),
        ForcedStep::Route { to } => format!("route to {to}"),
        ForcedStep::Land => "land".into(),
        ForcedStep::Unknown(kind) => kind.to_string(),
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
pub fn finding_codes(findings: &[Finding]) -> String {
    let codes: BTreeSet<String> = findings.iter().map(|finding| finding.code.to_string()).collect();
    if codes.is_empty() { "green".into() } else { Vec::from_iter(codes).join(", ") }
}

/// Why the work was halted, as in "the commit weakens tests".
pub fn halt(findings: &[Finding]) -> String {
    let mut reasons: Vec<String> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.needs_operator()) {
        let reason = match finding.code {
            FindingCode::TestsWeakened => "weakens tests".into(),
            FindingCode::ExpectationChanged => "changes what tests expect".into(),
            FindingCode::SpecialCased => "hard-codes the answers to tests".into(),
            code => format!("has the finding {code}"),
        };
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    reasons.join(" and ")
}

fn with_note(line: String, note: &str) -> String {
    if note.is_empty() { line } else { format!("{line}: {note}") }
}

pub fn utc(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Who, and whether a script used the operator's key.
pub fn signer(mark: &EventRef) -> String {
    format!("{}{}", mark.by, if mark.unattended { " (unattended)" } else { "" })
}

pub fn check_run(run: &CheckRun) -> String {
    let mut text = run.result.to_string();
    match run.exit {
        _ if run.timed_out => text += ", timed out",
        Some(exit) if exit != 0 => text += &format!(", exit {exit}"),
        _ => {}
    }
    if run.duration_ms >= 1000 {
        text += &format!(", {}", rough(Duration::from_millis(run.duration_ms)));
    }
    text
}

pub fn isolation(isolation: Isolation) -> String {
    match isolation {
        Isolation::None => "no sandbox works on the gate's machine, so the checks ran unconfined".into(),
        Isolation::NotNeeded => "no command ran".into(),
        sandbox => format!("checks ran under {sandbox}"),
    }
}
