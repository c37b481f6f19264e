//! `--prove`: a turn that changed code ends with `foil prove` on that change, and its findings block.

use std::time::{Duration, Instant};

use counterfoil_hosts::hook::{FEEDBACK_PREFIX, HookDecision};
use counterfoil_model::duration;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Finding, FindingCode};
use counterfoil_prove::{TurnChange, TurnStart};
use counterfoil_sandbox::process::Job;
use serde::{Deserialize, Serialize};

use crate::call::{HookCall, MAX_BLOCKS};
use crate::response::Response;

pub const DEFAULT_BUDGET: &str = "5m";

/// When `foil prove` is terminated, its child processes get a second before they are killed.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(1500);
const MAX_LISTED: usize = 8;

/// What is kept from one prompt of the user's to the next.
#[derive(Default, Serialize, Deserialize)]
struct Turn {
    start: Option<TurnStart>,
    /// The start could not be recorded, and the user has been told.
    is_skipped: bool,
    /// An interrupted turn has not ended: it continues with the next prompt.
    has_ended: bool,
    /// The fingerprint of the change that was proved last.
    #[serde(rename = "judged")]
    last_proved: String,
    /// That proof gave a result.
    is_tested: bool,
    /// Why the stop was last blocked.
    #[serde(rename = "standing")]
    failure: Option<String>,
    blocks: usize,
}

/// The parts of `foil --json prove` that are used here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ProveOutput {
    ok: bool,
    findings: Vec<Finding>,
    notes: Vec<Finding>,
    error: serde_json::Value,
}

pub(crate) struct Prover<'a> {
    pub call: &'a HookCall,
    pub budget: Duration,
}

impl Prover<'_> {
    fn load(&self) -> (Vec<u8>, Turn) {
        let saved = self.call.state.load("turn");
        let turn = serde_json::from_slice(&saved).unwrap_or_default();
        (saved, turn)
    }

    fn save(&self, saved: &[u8], turn: &Turn) -> bool {
        serde_json::to_vec(turn).is_ok_and(|new| self.call.state.save("turn", saved, &new))
    }

    pub fn start_turn(&self, response: &mut Response) {
        let (call, (saved, turn)) = (self.call, self.load());
        if turn.start.is_some() && !(call.input.is_user_prompt() && turn.has_ended) {
            return;
        }
        let start = TurnStart::record(&call.folder, &call.input.conversation(call.host));
        let start = start.map_err(|error| response.notify(not_proved(&error.message)));
        let turn = Turn { is_skipped: start.is_err(), start: start.ok().flatten(), ..Turn::default() };
        self.save(&saved, &turn);
    }

    /// Blocks, or tells the user what they should know. Returns whether the tests ran on the change.
    pub fn end_turn(&self, response: &mut Response) -> bool {
        let ((saved, mut turn), is_retry) = (self.load(), self.call.input.is_retry());
        if !is_retry {
            turn.blocks = 0;
        }
        turn.has_ended = true;
        let findings = self.prove_change(&mut turn, response).unwrap_or_else(|cause| {
            response.notify(not_proved(&cause));
            (turn.failure, turn.is_tested) = (None, false);
            Vec::new()
        });
        if let Some(first) = findings.first() {
            turn.failure = Some(format!("{}: {}", first.code, one_line(&first.message, 160)));
            turn.blocks += 1;
            // A block that cannot be counted could repeat for ever.
            if turn.blocks <= MAX_BLOCKS && (self.save(&saved, &turn) || !is_retry) {
                response.decision = Some(HookDecision::Block(self.block_reason(&findings)));
                return false;
            }
        }
        if let Some(failure) = turn.failure.take() {
            response.notify(format!("this turn's change fails foil prove ({failure})"));
        }
        self.save(&saved, &turn);
        turn.is_tested
    }

    /// The findings of a change that has not been proved before.
    fn prove_change(&self, turn: &mut Turn, response: &mut Response) -> Result<Vec<Finding>, String> {
        let (call, began) = (self.call, Instant::now());
        if turn.start.is_none() && !turn.is_skipped {
            let start = TurnStart::at_head(&call.folder, &call.input.conversation(call.host));
            turn.start = start.map_err(|error| error.message)?;
        }
        let change = turn.start.as_ref().map(|start| start.change(&call.folder)).transpose();
        let Some(change) = change.map_err(|error| error.message)?.flatten() else {
            (turn.failure, turn.is_tested, turn.last_proved) = (None, false, String::new());
            return Ok(Vec::new());
        };
        if change.fingerprint == turn.last_proved {
            return Ok(Vec::new());
        }
        turn.last_proved.clone_from(&change.fingerprint);
        let report = self.run(&change, self.budget.saturating_sub(began.elapsed()))?;
        (turn.failure, turn.is_tested) = (None, true);
        if let Some(note) =
            report.notes.iter().find(|note| report.ok && note.code == FindingCode::ExpectationChanged)
        {
            response.notify(one_line(&note.message, 160));
        }
        Ok(report.findings)
    }

    /// In a process of its own, because terminating that stops every check, whatever stage the gate is at.
    fn run(&self, change: &TurnChange, time_left: Duration) -> Result<ProveOutput, String> {
        let foil = std::env::current_exe().map_err(|error| error.to_string())?;
        let job = Job::new(foil, &change.root)
            .args(["--json", "prove", &change.commit, "--base", &change.base, "--objects"])
            .arg(&change.objects)
            .envs(std::env::vars_os());
        let ran = job.timeout(time_left).run().map_err(|error| error.to_string())?;
        if ran.timed_out {
            std::thread::sleep(SHUTDOWN_GRACE);
            return Err(format!(
                "foil prove ran out of time after {}; run it yourself, or allow more with foil setup {} --prove \
                 --prove-timeout DURATION",
                duration::show(self.budget),
                self.call.host
            ));
        }
        let report: ProveOutput = serde_json::from_slice(&ran.stdout).unwrap_or_default();
        if report.ok || !report.findings.is_empty() {
            return Ok(report);
        }
        let cause = report.error["message"].as_str().and_then(|message| message.lines().next());
        let cause = cause.and_then(|line| line.split(". ").next()).unwrap_or("it ended with no answer");
        let cause = one_line(cause.trim_end_matches(':'), 120);
        Err(format!("foil prove cannot tell: {cause}; run it to see why"))
    }

    fn block_reason(&self, findings: &[Finding]) -> String {
        // Angle brackets are changed so that a test's output cannot be read as a subagent's delivery.
        let listed = (self.call.views.findings)(&findings[..findings.len().min(MAX_LISTED)])
            .replace('<', "‹")
            .replace('>', "›");
        format!(
            "{FEEDBACK_PREFIX} this turn's change with foil prove, and it fails:\n{listed}\
         Fix the code, and the change is checked again when you finish. If you cannot, or if the user asked for \
         exactly this, change nothing more and tell them plainly what fails and why: the turn then ends, and they \
         see this finding."
        )
    }
}

fn not_proved(cause: &str) -> String {
    format!("this turn's change was not proved ({})", one_line(cause, 240))
}
