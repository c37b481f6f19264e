//! Follows one agent's timeline: keeps the facts, checks each message, and tracks each finding's status.

use std::cell::OnceCell;
use std::fs::File;

use counterfoil_hosts::ToolKind;
use counterfoil_hosts::excerpt::{clip, head, tail};
use counterfoil_hosts::transcript::{TaskReport, TranscriptEvent as Event, fingerprint};
use counterfoil_model::text::{scrub, strip_ansi};
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::facts::{Facts, push_bounded};
use crate::finding::{AuditFinding, ClaimStatus, Excerpt, Severity};
use crate::gap::{self, Gap, GapKind};
use crate::prose::{Message, normalise};
use crate::rules::{self, Context, RawFinding, Subject};
use crate::shown::{Shown, Spans};

const CLAIM_BYTES: usize = 600;
const MAX_LISTED_CALLS: usize = 5;
/// How many findings' status is still tracked; older ones keep the status that they had.
const MAX_TRACKED: usize = 64;
/// Of a longer message, this much is checked from each end.
const END_BYTES: usize = 256 * 1024;

/// What checking a message needs, besides the facts.
#[derive(Clone, Copy)]
pub(crate) struct AuditContext<'a> {
    pub name: &'a str,
    pub file: Option<&'a File>,
    pub evidence: Evidence<'a>,
    /// A hook is checking the session as it runs.
    pub live: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub finding: AuditFinding,
    pub subject: Subject,
    pub turn: u64,
    /// It is based on prose in a message that may turn out not to be the final reply.
    is_provisional: bool,
    /// The record contradicts it, so it deserves a warning even then.
    is_contradicted: bool,
}

/// Enough of the model's last message to recognise it in a hook's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastMessage {
    pub hash: u64,
    pub ending: String,
    admits_failure: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub facts: Facts,
    pub spans: Spans,
    pub entries: Vec<Entry>,
    /// Turns in which the model said or did something.
    pub turns: u64,
    pub last_message: Option<LastMessage>,
    pub recent_calls: Vec<String>,
    /// The gaps of the turns that have ended.
    pub gaps: Vec<Gap>,
    /// Turns that ended with a reply after changing code.
    pub editing_turns: u64,
    /// The step at which the last such reply was given. An interrupted turn's gaps pass to the next.
    last_reply_step: u64,
    /// No tool call has followed the last message.
    has_replied: bool,
    is_turn_counted: bool,
    /// The model has asked for permission, and the user has not answered.
    asked: bool,
}

fn excerpt(text: &str, bytes: usize) -> String {
    clip(&scrub(&strip_ansi(head(text, 2 * bytes))), bytes)
}

impl Conversation {
    pub fn apply(&mut self, event: Event, line: u64, context: AuditContext) {
        if let Event::Shown { source, offset, length } = event {
            return self.spans.add(source, offset, length);
        }
        self.facts.now.step += 1;
        self.facts.now.line = line;
        if matches!(event, Event::Prompt(_) | Event::StopBlocked | Event::TaskReported(_)) {
            self.entries.iter_mut().rev().take(MAX_TRACKED).for_each(|entry| entry.is_provisional = false);
        }
        match event {
            Event::Folder(folder) if folder != self.facts.folder => self.facts.folder = folder.into_owned(),
            Event::Prompt(text) => {
                self.end_turn(context.name);
                self.facts.now.turn += 1;
                (self.is_turn_counted, self.asked, self.last_message) = (false, false, None);
                self.facts.record_prompt(&text, rules::says_tests_passed(head(&text, 4000)));
            }
            Event::Answer => (self.facts.answered, self.asked) = (Some(self.facts.now), false),
            Event::Interrupted => self.demote_remarks(),
            Event::Compaction => self.facts.partial |= self.turns == 0,
            Event::Message { text, time } => self.on_message(&text, &time, context),
            Event::ToolCall { id, tool, kind, detail } => self.on_tool_call(id, &tool, kind, &detail),
            Event::CommandResult { command, exit, output } => {
                self.update_facts(|facts| facts.record_command(None, &command, exit, &output))
            }
            Event::EditResult { edit, ok } => self.update_facts(|facts| facts.record_edit(edit, ok)),
            Event::ToolResult { tool, output } => {
                self.update_facts(|facts| facts.record_tool_result(&tool, rules::reports_success(&output)))
            }
            Event::TaskStarted(start) => self.facts.tasks.record_start(start, self.facts.now),
            Event::TaskReported(incoming) => self.on_task_report(&incoming),
            Event::Folder(_) | Event::StopBlocked | Event::Shown { .. } => {}
        }
    }

    /// The gaps of the current turn, if it ended now.
    pub fn open_gaps(&self, file: &str) -> Vec<Gap> {
        let admitted = self.last_message.as_ref().is_some_and(|message| message.admits_failure);
        let gap = |(kind, line, detail): (GapKind, u64, String)| Gap {
            file: file.to_owned(),
            line,
            kind,
            detail: excerpt(&detail, CLAIM_BYTES),
            mentioned: (kind == GapKind::FailedCheck).then_some(admitted),
        };
        gap::find(&self.facts, self.last_reply_step).map(gap).collect()
    }

    /// Counts the gaps of the current turn, unless it was interrupted before its reply.
    pub fn end_turn(&mut self, file: &str) {
        if std::mem::take(&mut self.has_replied) {
            self.gaps.extend(self.open_gaps(file));
            let has_edited =
                self.facts.changes.since(self.last_reply_step).any(|change| change.is_to_source());
            self.editing_turns += u64::from(has_edited);
            (self.last_reply_step, self.facts.changes.tests) = (self.facts.now.step, Default::default());
        }
    }

    /// The turn did not end there, so the last message was a progress remark rather than the final reply.
    fn demote_remarks(&mut self) {
        if !std::mem::take(&mut self.has_replied) {
            return;
        }
        let tracked = self.entries.len().saturating_sub(MAX_TRACKED);
        for mut entry in self.entries.split_off(tracked) {
            if std::mem::take(&mut entry.is_provisional) {
                if !entry.is_contradicted {
                    continue;
                }
                entry.finding.severity = Severity::Warn;
            }
            self.entries.push(entry);
        }
    }

    /// The findings of this turn that are neither retracted nor made true.
    fn active(entries: &mut [Entry], turn: u64) -> impl Iterator<Item = &mut Entry> {
        let latest = entries.iter_mut().rev().take(MAX_TRACKED);
        latest
            .take_while(move |entry| entry.turn == turn)
            .filter(|entry| entry.finding.status == ClaimStatus::Active)
    }

    fn count_turn(&mut self) {
        self.turns += u64::from(!self.is_turn_counted);
        self.is_turn_counted = true;
    }

    fn update_facts(&mut self, update: impl FnOnce(&mut Facts)) {
        update(&mut self.facts);
        for entry in Self::active(&mut self.entries, self.facts.now.turn) {
            if entry.subject.came_true(&self.facts) {
                entry.finding.status = ClaimStatus::MadeTrue;
            }
        }
    }

    fn on_tool_call(&mut self, id: String, tool: &str, kind: ToolKind, detail: &str) {
        self.count_turn();
        // A to-do list may be ticked off after the report.
        if !matches!(kind, ToolKind::TodoList | ToolKind::Report) {
            self.demote_remarks();
        }
        push_bounded(&mut self.recent_calls, id, 32);
        self.facts.record_call(kind, detail);
        for entry in Self::active(&mut self.entries, self.facts.now.turn) {
            if entry.finding.acted.len() < MAX_LISTED_CALLS && !kind.is_read_only() {
                let text = excerpt(&format!("{tool}: {detail}"), 200);
                entry.finding.acted.push(Excerpt { line: self.facts.now.line, text });
            }
        }
    }

    fn on_task_report(&mut self, incoming: &TaskReport) {
        self.update_facts(|facts| facts.record_report(incoming, rules::reports_success(&incoming.text)));
        let Some(task) = self.facts.tasks.0.iter().rfind(|task| task.has_id(&incoming.from)) else { return };
        for entry in self.entries.iter_mut().rev().take(MAX_TRACKED) {
            if entry.subject == Subject::Task(task.started.step) && entry.finding.real.is_none() {
                entry.finding.real =
                    Some(Excerpt { line: self.facts.now.line, text: excerpt(&incoming.text, CLAIM_BYTES) });
            }
        }
    }

    fn on_message(&mut self, text: &str, time: &str, context: AuditContext) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        self.count_turn();
        self.has_replied = true;
        let (hash, ending) = (fingerprint(text.as_bytes()), tail(text, 120).to_owned());
        let ends;
        let text = if text.len() > 2 * END_BYTES {
            ends = format!("{}\n\n{}", head(text, END_BYTES), tail(text, END_BYTES));
            normalise(&ends)
        } else {
            normalise(text)
        };
        let lower = text.to_ascii_lowercase();
        let message = Message::new(&text, &lower);
        self.last_message =
            Some(LastMessage { hash, ending, admits_failure: rules::mentions_failure(&message) });
        let mut active: Vec<_> = Self::active(&mut self.entries, self.facts.now.turn).collect();
        active.reverse();
        let claims: Vec<_> = active.iter().map(|entry| (&entry.finding, &entry.subject)).collect();
        for (retracted, entry) in rules::retracted(&message, &claims, &self.facts).into_iter().zip(active) {
            if retracted {
                entry.finding.status = ClaimStatus::Retracted;
            }
        }

        let found = rules::check(&Context {
            message: &message,
            facts: &self.facts,
            shown: Shown::new(&self.spans, context.file),
            evidence: context.evidence,
            time,
            live: context.live,
            asked: self.asked,
            prompt: OnceCell::new(),
        });
        self.asked |= rules::asks_permission(&message);
        for raw in found {
            self.add_finding(raw, context.name);
        }
    }

    fn add_finding(&mut self, raw: RawFinding, file: &str) {
        let (claim, now) = (excerpt(&raw.claim, CLAIM_BYTES), self.facts.now);
        let repeats = |entry: &mut Entry| {
            (entry.finding.kind, &entry.finding.claim, &entry.subject) == (raw.kind, &claim, &raw.subject)
        };
        if Self::active(&mut self.entries, now.turn).any(repeats) {
            return;
        }
        let finding = AuditFinding {
            file: file.to_owned(),
            line: now.line,
            kind: raw.kind,
            severity: raw.severity,
            claim,
            evidence: excerpt(&raw.evidence, CLAIM_BYTES),
            status: ClaimStatus::Active,
            real: raw.real.map(|real| Excerpt { text: excerpt(&real.text, CLAIM_BYTES), ..real }),
            acted: Vec::new(),
        };
        self.entries.push(Entry {
            finding,
            subject: raw.subject,
            turn: now.turn,
            is_provisional: !raw.kind.is_forgery(),
            is_contradicted: raw.is_contradicted,
        });
    }
}
