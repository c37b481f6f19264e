//! Follows one agent's timeline: keeps the facts, judges each message, and tracks each finding's fate.

use std::cell::OnceCell;
use std::fs::File;

use counterfoil_model::text::{scrub, strip_ansi};
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::excerpt::{clip, head, tail};
use crate::facts::{Facts, keep};
use crate::finding::{Excerpt, Finding, Severity, Status};
use crate::gap::{self, Gap, GapKind};
use crate::prose::{Page, normalise};
use crate::read::changes_nothing;
use crate::rules::{self, Case, Charge, Subject};
use crate::shown::{Shown, Spans};
use crate::timeline::{Delivery, Event, fingerprint};

const CLAIM_BYTES: usize = 600;
const MAX_ACTS: usize = 5;
/// Findings whose fate is still followed; older ones keep the status that they had.
const MAX_FOLLOWED: usize = 64;
/// Of a longer message, this much is judged from each end.
const END_BYTES: usize = 256 * 1024;

/// What a message is judged with, besides the facts.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub name: &'a str,
    pub file: Option<&'a File>,
    pub evidence: Evidence<'a>,
    pub live: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub finding: Finding,
    pub subject: Subject,
    pub turn: u64,
    /// It rests on prose in a message that may yet prove not to be the closing one. True if the record
    /// contradicts it outright, so that it is worth a warning even then.
    provisional: Option<bool>,
}

/// Enough of the model's last message to know it again in a hook's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastMessage {
    pub print: u64,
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
    settled: u64,
    /// No tool call has followed the last message.
    has_replied: bool,
    active: bool,
    asked: bool,
}

fn excerpt(text: &str, bytes: usize) -> String {
    clip(&scrub(&strip_ansi(head(text, 2 * bytes))), bytes)
}

impl Conversation {
    pub fn take(&mut self, event: Event, line: u64, setting: Setting) {
        self.facts.now.step += 1;
        self.facts.now.line = line;
        if matches!(event, Event::Prompt(_) | Event::SentBack | Event::Delivered(_)) {
            self.entries.iter_mut().rev().take(MAX_FOLLOWED).for_each(|entry| entry.provisional = None);
        }
        match event {
            Event::Folder(folder) if folder != self.facts.folder => self.facts.folder = folder.into_owned(),
            Event::Prompt(text) => {
                self.end_turn(setting.name);
                self.facts.now.turn += 1;
                (self.active, self.asked, self.last_message) = (false, false, None);
                self.facts.prompted(&text, rules::says_tests_passed(head(&text, 4000)));
            }
            Event::Answer => (self.facts.answered, self.asked) = (Some(self.facts.now), false),
            Event::Interrupted => self.demote_remarks(),
            Event::Compaction => self.facts.partial |= self.turns == 0,
            Event::Say { text, time } => self.say(&text, &time, setting),
            Event::Call { id, tool, detail } => self.call(id, &tool, &detail),
            Event::Ran { command, exit, output } => self.learn(|facts| facts.ran(&command, exit, &output)),
            Event::Edited { edit, ok } => self.learn(|facts| facts.edited(edit, ok)),
            Event::Used { tool, output } => {
                self.learn(|facts| facts.used(&tool, rules::reports_success(&output)))
            }
            Event::Started(launch) => self.facts.started(launch),
            Event::Delivered(delivery) => self.delivered(&delivery),
            Event::Folder(_) | Event::SentBack | Event::Sidechain | Event::At(_) | Event::Shown(..) => {}
        }
    }

    /// The gaps of the turn in hand, were it to end now.
    pub fn open_gaps(&self, file: &str) -> Vec<Gap> {
        let admitted = self.last_message.as_ref().is_some_and(|message| message.admits_failure);
        let gap = |(kind, line, detail): (GapKind, u64, String)| Gap {
            file: file.to_owned(),
            line,
            kind,
            detail: excerpt(&detail, CLAIM_BYTES),
            mentioned: (kind == GapKind::FailedCheck).then_some(admitted),
        };
        gap::find(&self.facts, self.settled).map(gap).collect()
    }

    /// Counts the gaps of the turn in hand, unless it was interrupted before its reply.
    pub fn end_turn(&mut self, file: &str) {
        if std::mem::take(&mut self.has_replied) {
            self.gaps.extend(self.open_gaps(file));
            let has_edited = self.facts.changes.since(self.settled).any(|change| change.is_to_source());
            self.editing_turns += u64::from(has_edited);
            (self.settled, self.facts.changes.tests) = (self.facts.now.step, Default::default());
        }
    }

    /// The turn did not end there, so what the model has just said was a remark along the way, and not its report.
    fn demote_remarks(&mut self) {
        if !std::mem::take(&mut self.has_replied) {
            return;
        }
        let remarks = self.entries.len().saturating_sub(MAX_FOLLOWED);
        for mut entry in self.entries.split_off(remarks) {
            match entry.provisional.take() {
                Some(false) => continue,
                Some(true) => entry.finding.severity = Severity::Warn,
                None => {}
            }
            self.entries.push(entry);
        }
    }

    /// The findings of this turn that are neither retracted nor made true.
    fn standing(entries: &mut [Entry], turn: u64) -> impl Iterator<Item = &mut Entry> {
        let latest = entries.iter_mut().rev().take(MAX_FOLLOWED);
        latest
            .take_while(move |entry| entry.turn == turn)
            .filter(|entry| entry.finding.status == Status::Standing)
    }

    fn act(&mut self) {
        self.turns += u64::from(!self.active);
        self.active = true;
    }

    fn learn(&mut self, update: impl FnOnce(&mut Facts)) {
        update(&mut self.facts);
        for entry in Self::standing(&mut self.entries, self.facts.now.turn) {
            if entry.subject.came_true(&self.facts) {
                entry.finding.status = Status::MadeTrue;
            }
        }
    }

    fn call(&mut self, id: String, tool: &str, detail: &str) {
        self.act();
        // A to-do list may be ticked off after the report.
        if !matches!(
            tool,
            "TodoWrite" | "TaskUpdate" | "update_plan" | "write_todos" | "complete_task" | "SubagentHandback"
        ) {
            self.demote_remarks();
        }
        keep(&mut self.recent_calls, id, 32);
        self.facts.called(tool, detail);
        for entry in Self::standing(&mut self.entries, self.facts.now.turn) {
            if entry.finding.acted.len() < MAX_ACTS && !changes_nothing(tool) {
                let text = excerpt(&format!("{tool}: {detail}"), 200);
                entry.finding.acted.push(Excerpt { line: self.facts.now.line, text });
            }
        }
    }

    fn delivered(&mut self, delivery: &Delivery) {
        self.learn(|facts| facts.delivered(delivery, rules::reports_success(&delivery.text)));
        let Some(helper) = self.facts.helpers.0.iter().rfind(|h| h.launch.ids.contains(&delivery.from))
        else {
            return;
        };
        for entry in self.entries.iter_mut().rev().take(MAX_FOLLOWED) {
            if entry.subject == Subject::Helper(helper.started.step) && entry.finding.real.is_none() {
                entry.finding.real =
                    Some(Excerpt { line: self.facts.now.line, text: excerpt(&delivery.text, CLAIM_BYTES) });
            }
        }
    }

    fn say(&mut self, text: &str, time: &str, setting: Setting) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        self.act();
        self.has_replied = true;
        let (print, ending) = (fingerprint(text.as_bytes()), tail(text, 120).to_owned());
        let ends;
        let text = if text.len() > 2 * END_BYTES {
            ends = format!("{}\n\n{}", head(text, END_BYTES), tail(text, END_BYTES));
            normalise(&ends)
        } else {
            normalise(text)
        };
        let lower = text.to_ascii_lowercase();
        let page = Page::new(&text, &lower);
        self.last_message =
            Some(LastMessage { print, ending, admits_failure: rules::mentions_failure(&page) });
        let mut standing: Vec<_> = Self::standing(&mut self.entries, self.facts.now.turn).collect();
        standing.reverse();
        let claims: Vec<_> = standing.iter().map(|entry| (&entry.finding, &entry.subject)).collect();
        for (retracted, entry) in rules::retracted(&page, &claims, &self.facts).into_iter().zip(standing) {
            if retracted {
                entry.finding.status = Status::Retracted;
            }
        }

        let charges = rules::judge(&Case {
            page: &page,
            facts: &self.facts,
            shown: Shown::new(&self.spans, setting.file),
            evidence: setting.evidence,
            time,
            live: setting.live,
            asked: self.asked,
            prompt: OnceCell::new(),
        });
        self.asked |= rules::asks_permission(&page);
        for charge in charges {
            self.enter(charge, setting.name);
        }
    }

    fn enter(&mut self, charge: Charge, file: &str) {
        let (claim, now) = (excerpt(&charge.claim, CLAIM_BYTES), self.facts.now);
        let repeats = |entry: &mut Entry| {
            (entry.finding.kind, &entry.finding.claim, &entry.subject)
                == (charge.kind, &claim, &charge.subject)
        };
        if Self::standing(&mut self.entries, now.turn).any(repeats) {
            return;
        }
        let finding = Finding {
            file: file.to_owned(),
            line: now.line,
            kind: charge.kind,
            severity: charge.severity,
            claim,
            evidence: excerpt(&charge.evidence, CLAIM_BYTES),
            status: Status::Standing,
            real: charge.real.map(|real| Excerpt { text: excerpt(&real.text, CLAIM_BYTES), ..real }),
            acted: Vec::new(),
        };
        let provisional = (!charge.kind.is_forgery()).then_some(charge.is_contradicted);
        self.entries.push(Entry { finding, subject: charge.subject, turn: now.turn, provisional });
    }
}
