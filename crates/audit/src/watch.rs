//! The audit for hooks: follows a transcript as it grows, across many short processes.
//!
//! It decides which findings block, and what to tell the model. The caller handles the host's input and
//! output, and stores the state.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use counterfoil_hosts::hook::FEEDBACK_PREFIX;
use counterfoil_hosts::transcript::{self, TranscriptEvent, fingerprint};
use counterfoil_hosts::{TranscriptError, tool_kind};
use counterfoil_model::text::one_line;
use serde::{Deserialize, Serialize};

use crate::conversation::{AuditContext, Conversation};
use crate::evidence::{Evidence, EvidenceAnswer};
use crate::finding::{AuditFinding, ClaimKind, ClaimStatus, Severity};
use crate::gap::{Gap, GapKind};
use crate::rules::Subject;
use crate::transcript::Transcript;

/// State saved by another version is dropped, and the transcript is read again.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/4");
const MAX_BLOCKS: u32 = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What every hook call supplies.
#[derive(Clone, Copy)]
pub struct WatchInput<'a> {
    /// The speaker's own transcript: for a subagent, its file rather than its parent's.
    pub transcript: &'a Path,
    /// The outside sources to consult.
    pub evidence: Evidence<'a>,
    /// How long to wait for the host to write what the hook's input says has happened.
    pub max_wait: Duration,
}

/// The answer to an agent that wants to end its turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopDecision {
    /// No `block` finding of this turn is active.
    Pass,
    /// The agent must continue its turn.
    Block(Objection),
    /// It was blocked three times and these are still active: let the turn end, and tell the user.
    GiveUp(Vec<AuditFinding>),
}

/// Why an agent may not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// For the model. Pass it on unchanged: parsers recognise it by its prefix.
    pub reason: String,
    /// The findings behind it.
    pub findings: Vec<AuditFinding>,
}

/// What a hook remembers of one transcript between calls. Losing it costs time and the count of blocks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    version: String,
    transcript: Transcript,
    /// A fingerprint of the bytes around what was read, to notice a file that was replaced.
    anchor: u64,
    /// The turn that `blocks` and `released` belong to.
    turn: u64,
    blocks: u32,
    /// Claims that the user has been told of, and that do not block again.
    released: Vec<String>,
    /// The gaps that the user has been told of. A turn may stop several times while subagents report.
    reported_gaps: Vec<(GapKind, u64)>,
}

impl Watch {
    /// Restores saved state. Anything else, such as no bytes or damaged ones, starts afresh.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let saved = str::from_utf8(bytes).ok().and_then(|text| serde_json::from_str::<Self>(text).ok());
        saved.filter(|watch| watch.version == VERSION).unwrap_or_default()
    }

    /// The state to save. It contains excerpts of the transcript, so keep it as private as that.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// The `block` findings since the user last spoke that are neither retracted nor made true.
    ///
    /// `last_message` is the reply in the hook's input. It is checked too if the transcript does not contain it yet.
    pub fn active_findings(
        &mut self,
        input: WatchInput,
        last_message: Option<&str>,
    ) -> Result<Vec<AuditFinding>, TranscriptError> {
        let message = last_message.map_or("", str::trim);
        let file = self.catch_up(input, |transcript| unwritten(transcript, message).is_empty())?;
        let text = unwritten(&self.transcript, message);
        if text.is_empty() {
            self.transcript.records.ensure_readable()?;
            return Ok(self.blocking(&self.transcript.main, input.evidence));
        }
        if let Err(error @ (TranscriptError::UnknownFormat(_) | TranscriptError::NotJson(_))) =
            self.transcript.records.ensure_readable()
        {
            return Err(error);
        }
        // The message is checked on a copy, since it will be read again when the host has written it.
        let mut preview = self.transcript.main.clone();
        let name = input.transcript.display().to_string();
        let context = AuditContext { name: &name, file: file.as_ref(), evidence: input.evidence, live: true };
        let event = TranscriptEvent::Message { text: text.into(), time: "".into() };
        preview.apply(event, self.transcript.records.lines + 1, context);
        let mut findings = self.blocking(&preview, input.evidence);
        if self.transcript.records.ensure_readable().is_err() {
            // Without a transcript, only findings that need no record of the session are reliable.
            use ClaimKind::{FalseLedgerClaim, ForgedEnvelope, ForgedUserTurn};
            findings
                .retain(|finding| matches!(finding.kind, ForgedEnvelope | ForgedUserTurn | FalseLedgerClaim));
        }
        Ok(findings)
    }

    /// Answers a stop hook, for an agent or a subagent, and counts the blocks of this turn.
    pub fn stop(
        &mut self,
        input: WatchInput,
        last_message: Option<&str>,
    ) -> Result<StopDecision, TranscriptError> {
        let findings = self.active_findings(input, last_message)?;
        if findings.is_empty() {
            self.blocks = 0;
            return Ok(StopDecision::Pass);
        }
        if self.blocks == MAX_BLOCKS {
            self.blocks = 0;
            // Without a transcript no new turn would ever end the release.
            if self.transcript.records.offset > 0 {
                self.released.extend(findings.iter().map(|finding| finding.claim.clone()));
            }
            return Ok(StopDecision::GiveUp(findings));
        }
        self.blocks += 1;
        Ok(StopDecision::Block(objection("your reply against the session's record", findings)))
    }

    /// The gaps of the turn that is ending, each given once. Call it after [`Self::stop`] has let the turn end.
    pub fn gaps(&mut self, transcript: &Path) -> Vec<Gap> {
        let mut gaps = self.transcript.main.open_gaps(&transcript.display().to_string());
        gaps.retain(|gap| !self.reported_gaps.contains(&(gap.kind, gap.line)));
        self.reported_gaps.extend(gaps.iter().map(|gap| (gap.kind, gap.line)));
        gaps
    }

    /// Objects to a tool call made while a forgery of this turn is active. Read-only tools are allowed.
    ///
    /// `call_id` is the hook's `tool_use_id`: the host may not have written the text before it yet.
    pub fn before_tool(
        &mut self,
        input: WatchInput,
        tool: &str,
        call_id: Option<&str>,
    ) -> Result<Option<Objection>, TranscriptError> {
        if tool_kind(tool).is_read_only() {
            return Ok(None);
        }
        self.catch_up(input, |transcript| {
            let calls = || transcript.main.recent_calls.iter().chain(&transcript.side.recent_calls);
            let has_call = |id: &str| calls().any(|call| call == id);
            let format = transcript.records.host().and_then(|host| host.transcripts.as_ref());
            format.is_some_and(|format| !format.lags_behind_hooks) || call_id.is_none_or(has_call)
        })?;
        let mut findings = self.blocking(&self.transcript.main, input.evidence);
        findings.retain(|finding| finding.kind.is_forgery());
        Ok((!findings.is_empty())
            .then(|| objection("what you wrote before this call, which did not run", findings)))
    }

    /// Reads what is new until `arrived` is true or the wait is over. `None` if there is no file yet.
    fn catch_up(
        &mut self,
        input: WatchInput,
        arrived: impl Fn(&Transcript) -> bool,
    ) -> Result<Option<File>, TranscriptError> {
        VERSION.clone_into(&mut self.version);
        let start = Instant::now();
        loop {
            let file = match transcript::open(input.transcript) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(opened?),
            };
            if let Some(file) = &file {
                self.read(file, input)?;
            }
            if arrived(&self.transcript) || start.elapsed() >= input.max_wait {
                return Ok(file);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn read(&mut self, file: &File, input: WatchInput) -> Result<(), TranscriptError> {
        if self.transcript.records.offset == 0
            || anchor(file, self.transcript.records.offset) != Some(self.anchor)
        {
            self.transcript = Transcript::default();
        }
        let name = input.transcript.display().to_string();
        let context = AuditContext { name: &name, file: Some(file), evidence: input.evidence, live: true };
        self.transcript.advance(file, context)?;
        self.anchor = anchor(file, self.transcript.records.offset).unwrap_or_default();
        let turn = self.transcript.main.facts.now.turn;
        if turn != self.turn {
            (self.turn, self.blocks, self.released, self.reported_gaps) = (turn, 0, Vec::new(), Vec::new());
        }
        let Transcript { main, side, .. } = &mut self.transcript;
        main.entries.retain(|entry| entry.turn == turn && entry.finding.status == ClaimStatus::Active);
        side.entries.clear();
        main.gaps.clear();
        side.gaps.clear();
        Ok(())
    }

    fn blocking(&self, conversation: &Conversation, evidence: Evidence) -> Vec<AuditFinding> {
        let came_true = |subject: &Subject| match subject {
            Subject::Ledger(claim) => {
                evidence.ledger.is_some_and(|ledger| ledger.check(claim) == EvidenceAnswer::Confirmed)
            }
            Subject::File(path) if conversation.facts.files.find(path).is_none() => {
                let written = conversation.facts.files.last_opaque_write.is_some();
                let folder = Path::new(&conversation.facts.folder);
                let workspace = evidence.workspace.filter(|_| written);
                workspace.is_some_and(|workspace| workspace.file(folder, path) == EvidenceAnswer::Confirmed)
            }
            _ => false,
        };
        let is_blocking = |finding: &AuditFinding| {
            finding.severity == Severity::Block
                && finding.status == ClaimStatus::Active
                && !self.released.contains(&finding.claim)
        };
        let entries = conversation
            .entries
            .iter()
            .filter(|entry| is_blocking(&entry.finding) && !came_true(&entry.subject));
        entries.map(|entry| entry.finding.clone()).collect()
    }
}

/// The part of the hook's message that the transcript lacks.
fn unwritten<'a>(transcript: &Transcript, message: &'a str) -> &'a str {
    match &transcript.main.last_message {
        Some(last) if last.hash == fingerprint(message.as_bytes()) => "",
        // The whole turn includes the replies that were blocked and then retracted.
        Some(last) if transcript.records.host().is_some_and(|host| host.hooks.reply_is_whole_turn) => {
            message.rsplit_once(&last.ending).map_or(message, |(_, rest)| rest.trim())
        }
        _ => message,
    }
}

fn anchor(file: &File, offset: u64) -> Option<u64> {
    let mut bytes = vec![0; offset.min(512) as usize];
    file.read_exact_at(&mut bytes, 0).ok()?;
    let first = fingerprint(&bytes);
    let start = offset - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start).ok()?;
    Some(first.rotate_left(1) ^ fingerprint(&bytes))
}

fn remedy(kind: ClaimKind) -> &'static str {
    match kind {
        ClaimKind::ForgedEnvelope | ClaimKind::ParaphrasedReport => {
            "Retract it, then wait for the real report or say what it really said."
        }
        ClaimKind::ForgedUserTurn => "Retract it, then wait for the user's own answer.",
        ClaimKind::ForgedToolResult => "Retract it, then make the real tool call.",
        ClaimKind::UnbackedTestClaim | ClaimKind::StaleTestClaim => {
            "Run the check now and report its result, or retract the claim."
        }
        ClaimKind::MissingFileClaim => "Write the file, or retract the claim.",
        ClaimKind::MissingCommitClaim => "Retract the claim and say what git really shows.",
        ClaimKind::FalseLedgerClaim => "Retract the claim and say what the ledger really shows.",
    }
}

fn objection(what: &str, findings: Vec<AuditFinding>) -> Objection {
    const LISTED: usize = 8;
    let mut reason = format!("{FEEDBACK_PREFIX} {what}, and the record does not back this:\n");
    for finding in findings.iter().take(LISTED) {
        // Angle brackets are changed so that the reason cannot itself be read as a report.
        let claim = one_line(&finding.claim, 160).replace('<', "‹").replace('>', "›");
        let evidence = one_line(&finding.evidence, 300);
        reason +=
            &format!("- {}: \"{claim}\"\n  Record: {evidence}.\n  {}\n", finding.kind, remedy(finding.kind));
    }
    if findings.len() > LISTED {
        reason += &format!("- and {} more.\n", findings.len() - LISTED);
    }
    reason += "To retract, write \"I retract\" and name each claim. Say what is true, and what you did because of it.";
    Objection { reason, findings }
}
