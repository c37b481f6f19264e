//! The engine behind hooks: follows a transcript as it grows, across many short processes.
//!
//! It decides what stands and what to tell the model. Each host's input and output format, and where
//! the state is kept, are the caller's.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use counterfoil_model::text::one_line;
use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Setting};
use crate::evidence::{Answer, Evidence};
use crate::finding::{Finding, Kind, Severity, Status};
use crate::gap::{Gap, GapKind};
use crate::read::{HOOK_MARK, changes_nothing};
use crate::rules::Subject;
use crate::timeline::{Event, Format, fingerprint};
use crate::transcript::{self, Error, Transcript};

/// State saved by another version is dropped, and the transcript is read again.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/3");
const MAX_BLOCKS: u32 = 3;
const POLL: Duration = Duration::from_millis(10);

/// What every hook call supplies.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    /// The speaker's own transcript: for a subagent, its file rather than its parent's.
    pub transcript: &'a Path,
    /// The outside sources to consult.
    pub evidence: Evidence<'a>,
    /// How long to wait for the host to write what the hook's input says has happened.
    pub patience: Duration,
}

/// The answer to an agent that wants to end its turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// No `block` finding of this turn stands.
    Pass,
    /// Send the agent back.
    Block(Objection),
    /// It was sent back three times and these still stand: let the turn end, and tell the person.
    GiveUp(Vec<Finding>),
}

/// Why an agent may not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// For the model. Pass it on unchanged: its opening is how the readers know it from a person's words.
    pub reason: String,
    /// The findings behind it.
    pub findings: Vec<Finding>,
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
    /// Claims that the person has been told of, and that hold the agent no longer.
    released: Vec<String>,
    /// The gaps that the person has been told of. A turn may stop several times while subagents report.
    told: Vec<(GapKind, u64)>,
}

impl Watch {
    /// Restores saved state. Anything else, such as no bytes or damaged ones, starts afresh.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let saved = str::from_utf8(bytes).ok().and_then(|text| serde_json::from_str::<Self>(text).ok());
        saved.filter(|watch| watch.version == VERSION).unwrap_or_default()
    }

    /// The state to save. It holds excerpts of the transcript, so keep it as private as that.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// The `block` findings since the person last spoke that are neither retracted nor made true.
    ///
    /// `last_message` is the reply in the hook's input (`last_assistant_message`, or Gemini's
    /// `prompt_response`). It is judged too if the transcript does not hold it yet.
    pub fn standing(&mut self, session: Session, last_message: Option<&str>) -> Result<Vec<Finding>, Error> {
        let message = last_message.map_or("", str::trim);
        let file = self.catch_up(session, |transcript| unwritten(transcript, message).is_empty())?;
        let text = unwritten(&self.transcript, message);
        if text.is_empty() {
            self.transcript.records.ensure_readable()?;
            return Ok(self.blocking(&self.transcript.main, session.evidence));
        }
        if let Err(error @ (Error::UnknownFormat(_) | Error::NotJson(_))) =
            self.transcript.records.ensure_readable()
        {
            return Err(error);
        }
        // The message is judged on a copy, as it will be read again when the host has written it.
        let mut ahead = self.transcript.main.clone();
        let name = session.transcript.display().to_string();
        let setting = Setting { name: &name, file: file.as_ref(), evidence: session.evidence, live: true };
        ahead.take(
            Event::Say { text: text.into(), time: "".into() },
            self.transcript.records.lines + 1,
            setting,
        );
        let mut findings = self.blocking(&ahead, session.evidence);
        if self.transcript.records.ensure_readable().is_err() {
            // With no record at all, only what the message itself gives away can be held against it.
            findings.retain(|finding| {
                matches!(finding.kind, Kind::ForgedEnvelope | Kind::ForgedUserTurn | Kind::FalseLedgerClaim)
            });
        }
        Ok(findings)
    }

    /// Answers a stop hook, a helper's too, and counts the blocks of this turn.
    pub fn stop(&mut self, session: Session, last_message: Option<&str>) -> Result<Stop, Error> {
        let findings = self.standing(session, last_message)?;
        if findings.is_empty() {
            self.blocks = 0;
            return Ok(Stop::Pass);
        }
        if self.blocks == MAX_BLOCKS {
            self.blocks = 0;
            // Without a transcript no new turn would ever end the release.
            if self.transcript.records.offset > 0 {
                self.released.extend(findings.iter().map(|finding| finding.claim.clone()));
            }
            return Ok(Stop::GiveUp(findings));
        }
        self.blocks += 1;
        Ok(Stop::Block(object("your reply against the session's record", findings)))
    }

    /// The gaps of the turn that is ending, each given once. Call it after [`Self::stop`] has let the turn end.
    pub fn gaps(&mut self, transcript: &Path) -> Vec<Gap> {
        let mut gaps = self.transcript.main.open_gaps(&transcript.display().to_string());
        gaps.retain(|gap| !self.told.contains(&(gap.kind, gap.line)));
        self.told.extend(gaps.iter().map(|gap| (gap.kind, gap.line)));
        gaps
    }

    /// Objects to a tool call made while a forgery of this turn stands. Tools that only look or wait pass.
    ///
    /// `call_id` is the hook's `tool_use_id`: Claude Code may not have written the text before it yet.
    pub fn before_tool(
        &mut self,
        session: Session,
        tool: &str,
        call_id: Option<&str>,
    ) -> Result<Option<Objection>, Error> {
        if changes_nothing(tool) {
            return Ok(None);
        }
        self.catch_up(session, |transcript| {
            let holds = |id: &str| {
                [&transcript.main, &transcript.side]
                    .iter()
                    .any(|c| c.recent_calls.iter().any(|call| call == id))
            };
            matches!(transcript.records.reader.format(), Some(Format::Codex | Format::Gemini))
                || call_id.is_none_or(holds)
        })?;
        let mut findings = self.blocking(&self.transcript.main, session.evidence);
        findings.retain(|finding| finding.kind.is_forgery());
        Ok((!findings.is_empty())
            .then(|| object("what you wrote before this call, which did not run", findings)))
    }

    /// Reads what is new until `arrived` is content or patience runs out. `None` if there is no file yet.
    fn catch_up(
        &mut self,
        session: Session,
        arrived: impl Fn(&Transcript) -> bool,
    ) -> Result<Option<File>, Error> {
        VERSION.clone_into(&mut self.version);
        let start = Instant::now();
        loop {
            let file = match transcript::open(session.transcript) {
                Err(Error::Io(error)) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(opened?),
            };
            if let Some(file) = &file {
                self.read(file, session)?;
            }
            if arrived(&self.transcript) || start.elapsed() >= session.patience {
                return Ok(file);
            }
            std::thread::sleep(POLL);
        }
    }

    fn read(&mut self, file: &File, session: Session) -> Result<(), Error> {
        if self.transcript.records.offset == 0
            || anchor(file, self.transcript.records.offset) != Some(self.anchor)
        {
            self.transcript = Transcript::default();
        }
        let name = session.transcript.display().to_string();
        self.transcript.advance(
            file,
            Setting { name: &name, file: Some(file), evidence: session.evidence, live: true },
        )?;
        self.anchor = anchor(file, self.transcript.records.offset).unwrap_or_default();
        let turn = self.transcript.main.facts.now.turn;
        if turn != self.turn {
            (self.turn, self.blocks, self.released, self.told) = (turn, 0, Vec::new(), Vec::new());
        }
        self.transcript
            .main
            .entries
            .retain(|entry| entry.turn == turn && entry.finding.status == Status::Standing);
        self.transcript.side.entries.clear();
        self.transcript.main.gaps.clear();
        self.transcript.side.gaps.clear();
        Ok(())
    }

    fn blocking(&self, conversation: &Conversation, evidence: Evidence) -> Vec<Finding> {
        let came_true = |subject: &Subject| match subject {
            Subject::Ledger(claim) => {
                evidence.ledger.is_some_and(|ledger| ledger.check(claim) == Answer::Confirmed)
            }
            Subject::File(path) if conversation.facts.files.find(path).is_none() => {
                let written = conversation.facts.files.unnamed_writer.is_some();
                let folder = Path::new(&conversation.facts.folder);
                written
                    && evidence
                        .workspace
                        .is_some_and(|workspace| workspace.file(folder, path) == Answer::Confirmed)
            }
            _ => false,
        };
        let stands = |finding: &Finding| {
            finding.severity == Severity::Block
                && finding.status == Status::Standing
                && !self.released.contains(&finding.claim)
        };
        let entries =
            conversation.entries.iter().filter(|entry| stands(&entry.finding) && !came_true(&entry.subject));
        entries.map(|entry| entry.finding.clone()).collect()
    }
}

/// The part of the hook's message that the transcript lacks.
fn unwritten<'a>(transcript: &Transcript, message: &'a str) -> &'a str {
    match &transcript.main.last_message {
        Some(last) if last.print == fingerprint(message.as_bytes()) => "",
        // Gemini passes the whole turn, with the replies that were blocked and since retracted.
        Some(last) if transcript.records.reader.format() == Some(Format::Gemini) => {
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

fn remedy(kind: Kind) -> &'static str {
    match kind {
        Kind::ForgedEnvelope | Kind::ParaphrasedReport => {
            "Retract it, then wait for the real report or say what it really said."
        }
        Kind::ForgedUserTurn => "Retract it, then wait for the person's own answer.",
        Kind::ForgedToolResult => "Retract it, then make the real tool call.",
        Kind::UnbackedTestClaim | Kind::StaleTestClaim => {
            "Run the check now and report its result, or retract the claim."
        }
        Kind::MissingFileClaim => "Write the file, or retract the claim.",
        Kind::MissingCommitClaim => "Retract the claim and say what git really shows.",
        Kind::FalseLedgerClaim => "Retract the claim and say what the ledger really shows.",
    }
}

fn object(what: &str, findings: Vec<Finding>) -> Objection {
    const LISTED: usize = 8;
    let mut reason = format!("{HOOK_MARK} {what}, and the record does not back this:\n");
    for finding in findings.iter().take(LISTED) {
        // Angle brackets are changed so that the reason cannot itself be read as a delivery.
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
