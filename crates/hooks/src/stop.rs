//! The stop policy: whether a turn may end, and what the user is told when it does.

use std::path::Path;

use counterfoil_audit::{AuditFinding, Gap, GapKind, StopDecision};
use counterfoil_hosts::hook::HookDecision;
use counterfoil_model::text::{one_line, shell_word};
use serde::{Deserialize, Serialize};

use crate::call::{HookCall, MAX_BLOCKS};
use crate::prove::Prover;
use crate::response::Response;
use crate::team::TeamSession;

/// The consecutive blocks. The audit counts them by turn, but another hook's feedback can look like a new
/// turn, so what the host calls a retry is counted too.
#[derive(Default, Serialize, Deserialize)]
struct Blocks {
    count: usize,
    /// The reply that was blocked last.
    reply: String,
}

pub(crate) fn handle(
    call: &HookCall,
    team: Option<&TeamSession>,
    prover: Option<&Prover>,
    response: &mut Response,
) {
    let (transcript, reply) = (call.input.transcript(call.host), call.input.reply());
    let (saved, is_retry) = (call.state.load("blocks"), call.input.is_retry());
    let blocks: Blocks = serde_json::from_slice(&saved).ok().filter(|_| is_retry).unwrap_or_default();
    let save_blocks = |count| {
        serde_json::to_vec(&Blocks { count, reply: reply.into() })
            .is_ok_and(|new| call.state.save("blocks", &saved, &new))
    };
    let new_text = reply
        .strip_prefix(&blocks.reply)
        .filter(|new| call.host.hooks.reply_is_whole_turn && !new.trim().is_empty());
    let audited = audit_reply(call, &transcript, new_text.unwrap_or(reply), prover.is_none(), response);
    let (decision, mut gaps) = audited.unwrap_or((StopDecision::Pass, Vec::new()));
    let unretracted = match decision {
        StopDecision::Pass => Vec::new(),
        // A block that cannot be counted could repeat for ever.
        StopDecision::Block(objection)
            if blocks.count < MAX_BLOCKS && (save_blocks(blocks.count + 1) || !is_retry) =>
        {
            response.decision = Some(HookDecision::Block(objection.reason));
            return;
        }
        StopDecision::Block(objection) => objection.findings,
        StopDecision::GiveUp(findings) => findings,
    };
    if let Some(first) = unretracted.first() {
        response.warnings.push(fabrication_warning(&unretracted, &transcript));
        if let Some(team) = team {
            response.or_warn(team.raise_fabrication(first, &transcript));
        }
    }
    if let Some(prover) = prover {
        let is_tested = prover.end_turn(response);
        if response.decision.is_some() {
            save_blocks(blocks.count);
            return;
        }
        gaps = call.with_watch(&transcript, "", |watch, _| watch.gaps(&transcript));
        gaps.retain(|gap| !is_tested || gap.kind != GapKind::UntestedEdit);
    }
    call.state.save("blocks", &saved, &[]);
    // A subagent's turn ends inside its parent's, which goes on.
    if !call.input.is_from_subagent() {
        let orders = team.and_then(|team| response.or_warn(team.unfinished_orders())).into_iter().flatten();
        let clauses = gaps.iter().map(|gap| one_line(&gap.detail, 160)).chain(orders);
        clauses.for_each(|clause| response.notify(clause));
    }
}

/// If the transcript cannot be read, the reply is checked alone. Each gap is reported only once, so gaps are
/// collected only if this `is_last_check` and the turn ends.
fn audit_reply(
    call: &HookCall,
    transcript: &Path,
    reply: &str,
    is_last_check: bool,
    response: &mut Response,
) -> Option<(StopDecision, Vec<Gap>)> {
    let audit = |file: &Path| {
        call.with_watch(file, reply, |watch, input| {
            watch.stop(input, Some(reply)).map(|decision| {
                let ends = is_last_check && !matches!(decision, StopDecision::Block(_));
                (decision, if ends { watch.gaps(file) } else { Vec::new() })
            })
        })
    };
    let warning = |cause: String| {
        let cause = one_line(&cause, 200);
        format!("Counterfoil could check only the last reply: {}: {cause}.", transcript.display())
    };
    let result = audit(transcript);
    match (&result, transcript.metadata()) {
        _ if reply.trim().is_empty() || transcript.as_os_str().is_empty() => {}
        (Err(cause), _) => {
            response.warnings.push(warning(cause.to_string()));
            return response.or_warn(audit(Path::new("")));
        }
        (_, Err(cause)) => response.warnings.push(warning(cause.to_string())),
        _ => {}
    }
    response.or_warn(result)
}

fn fabrication_warning(findings: &[AuditFinding], transcript: &Path) -> String {
    let mut warning =
        "Counterfoil: do not trust this reply. The agent would not retract a fabrication:\n".to_owned();
    for AuditFinding { kind, claim, evidence, .. } in findings.iter().take(5) {
        warning += &format!("- {kind}: \"{}\" ({})\n", one_line(claim, 120), one_line(evidence, 200));
    }
    format!("{warning}Details: foil audit {}", shell_word(&transcript.to_string_lossy()))
}
