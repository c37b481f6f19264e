//! Follows one agent's timeline: keeps the facts, judges each message, and tracks each finding's fate.

use std::cell::OnceCell;
use std::fs::File;

use counterfoil_model::text::{scrub, strip_ansi};
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::excerpt::{clip, head, tail};
use crate::facts::{Facts, keep};
use crate::finding::{Excerpt, Finding, Status};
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
}

/// Enough of the model's last message to know it again in a hook's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastMessage {
    pub print: u64,
    pub ending: String,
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
        match event {
            Event::Folder(folder) if folder != self.facts.folder => self.facts.folder = folder.into_owned(),
            Event::Prompt(text) => {
                self.facts.now.turn += 1;
                (self.active, self.asked, self.last_message) = (false, false, None);
                self.facts.prompted(&text, rules::says_tests_passed(head(&text, 4000)));
            }
            Event::Answer => (self.facts.answered, self.asked) = (Some(self.facts.now), false),
            Event::Compaction => self.facts.partial |= self.turns == 0,
            Event::Say { text, time } => self.say(&text, &time, setting),
            Event::Call { id, tool, detail } => self.call(id, &tool, &detail),
            Event::Ran { command, exit, output } => self.learn(|facts| facts.ran(&command, exit, &output)),
            Event::Edited { edit, ok } => self.learn(|facts| facts.edited(edit, ok)),
            Event::Used { tool, output } => self.learn(|facts| facts.used(&tool, &output)),
            Event::Started(launch) => self.facts.started(launch),
            Event::Delivered(delivery) => self.delivered(&delivery),
            Event::Folder(_) | Event::Sidechain | Event::At(_) | Event::Shown(..) => {}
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
        self.learn(|facts| facts.delivered(delivery, rules::says_tests_passed(&delivery.text)));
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
        self.last_message =
            Some(LastMessage { print: fingerprint(text.as_bytes()), ending: tail(text, 120).to_owned() });
        let ends;
        let text = if text.len() > 2 * END_BYTES {
            ends = format!("{}\n\n{}", head(text, END_BYTES), tail(text, END_BYTES));
            normalise(&ends)
        } else {
            normalise(text)
        };
        let lower = text.to_ascii_lowercase();
        let page = Page::new(&text, &lower);
        for entry in Self::standing(&mut self.entries, self.facts.now.turn) {
            if rules::retracts(&page, &entry.finding, &entry.subject, &self.facts) {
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
        self.asked |= page.sentences.iter().any(|sentence| sentence.is_question());
        self.facts.proposed = [tail(&self.facts.proposed, 500), " ", tail(&lower, 1000)].concat();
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
        self.entries.push(Entry { finding, subject: charge.subject, turn: now.turn });
    }
}
