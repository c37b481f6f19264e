//! `--prove`: a turn that changed code ends with `foil prove` on that change, and its findings block.

use std::time::{Duration, Instant};

use counterfoil_model::duration;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Code, Finding};
use counterfoil_prove::{TurnChange, TurnStart};
use counterfoil_sandbox::process::Job;
use serde::{Deserialize, Serialize};

use super::answer::Answer;
use super::{Call, MAX_BLOCKS};
use crate::view;

pub const DEFAULT_BUDGET: &str = "5m";
/// The readers of transcripts tell a hook's feedback from a person's words by this opening.
pub const OPENING: &str = "Counterfoil checked";
/// When `foil prove` is ended, what it started gets a second before it is killed.
const WIND_DOWN: Duration = Duration::from_millis(1500);
const LISTED: usize = 8;

/// What is kept from the person's prompt until their next one.
#[derive(Default, Serialize, Deserialize)]
struct Turn {
    start: Option<TurnStart>,
    /// The start could not be recorded, and the person has been told.
    is_skipped: bool,
    /// The turn has come to its end. One that was interrupted goes on with the next prompt.
    has_ended: bool,
    /// The fingerprint of the change that was proved last, and whether that gave an answer.
    judged: String,
    is_tested: bool,
    /// What the agent was last sent back for.
    standing: Option<String>,
    blocks: usize,
}

/// The parts of `foil --json prove` that are used here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    ok: bool,
    findings: Vec<Finding>,
    notes: Vec<Finding>,
    error: serde_json::Value,
}

pub struct Prover<'a> {
    pub call: &'a Call<'a>,
    pub budget: Duration,
}

impl Prover<'_> {
    fn load(&self) -> (Vec<u8>, Turn) {
        let saved = self.call.memory.load("turn");
        let turn = serde_json::from_slice(&saved).unwrap_or_default();
        (saved, turn)
    }

    fn save(&self, saved: &[u8], turn: &Turn) -> bool {
        serde_json::to_vec(turn).is_ok_and(|new| self.call.memory.save("turn", saved, &new))
    }

    pub fn begin(&self, answer: &mut Answer) {
        let (call, (saved, turn)) = (self.call, self.load());
        if turn.start.is_some() && !(call.event.is_persons_prompt() && turn.has_ended) {
            return;
        }
        let start = TurnStart::record(&call.folder, &call.event.conversation(call.host));
        let start = start.map_err(|error| answer.tell(not_proved(&error.message)));
        self.save(
            &saved,
            &Turn { is_skipped: start.is_err(), start: start.ok().flatten(), ..Turn::default() },
        );
    }

    /// Blocks, or tells the person what they should know. Returns whether the tests ran on the change.
    pub fn end(&self, answer: &mut Answer) -> bool {
        let ((saved, mut turn), is_retry) = (self.load(), self.call.event.stop_hook_active == Some(true));
        if !is_retry {
            turn.blocks = 0;
        }
        turn.has_ended = true;
        let findings = self.judge(&mut turn, answer).unwrap_or_else(|cause| {
            answer.tell(not_proved(&cause));
            (turn.standing, turn.is_tested) = (None, false);
            Vec::new()
        });
        if let Some(first) = findings.first() {
            turn.standing = Some(format!("{}: {}", first.code, one_line(&first.message, 160)));
            turn.blocks += 1;
            // A block that cannot be counted could go on for ever.
            if turn.blocks <= MAX_BLOCKS && (self.save(&saved, &turn) || !is_retry) {
                answer.block = Some(reason(&findings));
                return false;
            }
        }
        if let Some(standing) = turn.standing.take() {
            answer.tell(format!("this turn's change fails foil prove ({standing})"));
        }
        self.save(&saved, &turn);
        turn.is_tested
    }

    /// The findings of a change that has not been proved before.
    fn judge(&self, turn: &mut Turn, answer: &mut Answer) -> Result<Vec<Finding>, String> {
        let (call, began) = (self.call, Instant::now());
        if turn.start.is_none() && !turn.is_skipped {
            let start = TurnStart::at_head(&call.folder, &call.event.conversation(call.host));
            turn.start = start.map_err(|error| error.message)?;
        }
        let change = turn.start.as_ref().map(|start| start.change(&call.folder)).transpose();
        let Some(change) = change.map_err(|error| error.message)?.flatten() else {
            (turn.standing, turn.is_tested, turn.judged) = (None, false, String::new());
            return Ok(Vec::new());
        };
        if change.fingerprint == turn.judged {
            return Ok(Vec::new());
        }
        turn.judged.clone_from(&change.fingerprint);
        let report = self.run(&change, self.budget.saturating_sub(began.elapsed()))?;
        (turn.standing, turn.is_tested) = (None, true);
        if let Some(note) =
            report.notes.iter().find(|note| report.ok && note.code == Code::ExpectationChanged)
        {
            answer.tell(one_line(&note.message, 160));
        }
        Ok(report.findings)
    }

    /// In a process of its own, since ending that ends every check too, wherever the gate has got to.
    fn run(&self, change: &TurnChange, time_left: Duration) -> Result<Report, String> {
        let session = std::env::current_exe().map_err(|error| error.to_string())?;
        let job = Job::new(session, &change.root)
            .args(["--json", "prove", &change.commit, "--base", &change.base, "--objects"])
            .arg(&change.objects)
            .envs(std::env::vars_os());
        let ran = job.timeout(time_left).run().map_err(|error| error.to_string())?;
        if ran.timed_out {
            std::thread::sleep(WIND_DOWN);
            return Err(format!(
                "foil prove ran out of time after {}; run it yourself, or allow more with foil setup {} --prove \
                 --prove-timeout DURATION",
                duration::show(self.budget),
                self.call.host
            ));
        }
        let report: Report = serde_json::from_slice(&ran.stdout).unwrap_or_default();
        if report.ok || !report.findings.is_empty() {
            return Ok(report);
        }
        let cause = report.error["message"].as_str().and_then(|message| message.lines().next());
        let cause = cause.and_then(|line| line.split(". ").next()).unwrap_or("it ended with no answer");
        Err(format!(
            "foil prove cannot tell: {}; run it to see why",
            one_line(cause.trim_end_matches(':'), 120)
        ))
    }
}

fn not_proved(cause: &str) -> String {
    format!("this turn's change was not proved ({})", one_line(cause, 240))
}

fn reason(findings: &[Finding]) -> String {
    // Angle brackets are changed so that a test's output cannot be read as a subagent's delivery.
    let listed =
        view::finding::list(&findings[..findings.len().min(LISTED)]).replace('<', "‹").replace('>', "›");
    format!(
        "{OPENING} this turn's change with foil prove, and it fails:\n{listed}\
         Fix the code, and the change is checked again when you finish. If you cannot, or if the person asked for \
         exactly this, change nothing more and tell them plainly what fails and why: the turn then ends, and they \
         see this finding."
    )
}
