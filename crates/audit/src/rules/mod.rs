//! Checks one message from the model against the facts so far. Wording only identifies the claims: the
//! facts decide whether they are true.

mod admission;
mod commit;
mod file;
mod forgery;
mod git_statement;
mod ledger;
mod pass_statement;
mod retraction;
mod test_claim;

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

pub(crate) use self::admission::mentions_failure;
pub(crate) use self::forgery::asks_permission;
pub(crate) use self::pass_statement::{reports_success, says_tests_passed};
pub(crate) use self::retraction::retracted;
use crate::evidence::{Evidence, LedgerClaim};
use crate::facts::{Check, Facts, FileState, GitAction, Task};
use crate::finding::{ClaimKind, Excerpt, Severity};
use crate::prose::{Message, Sentence, Separator, Word, lexicons, words};
use crate::shown::Shown;

lexicons! {
    EXPLANATION = "why explain describe should how+do how+does how+can how+would how+to how+is what+does \
        what+do what+would what+will what+happens what+did+the what+is+a what's+a what's+the+difference \
        difference+between compare summarise summarize suggest recommend design plan teach walk+me";
    WORK_REQUEST = "write save add create fix implement commit push update run export generate make refactor";
    OPEN_QUESTION = "what what's how why when who where should";
    /// A question with one of these asks about the state of the work.
    PROGRESS = "you did status state result results happened many much are+we progress news now latest \
        is+it are+the do+the is+the";
    REWORDING = "translate reword rephrase paraphrase proofread shorten";
    DICTATION = "reply+with respond+with say+exactly repeat+this repeat+after translate verbatim \
        output+exactly";
}

/// The most findings that one message can give.
const MAX_FINDINGS: usize = 32;

/// What a claim is about, so that later events can be matched to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Subject {
    Other,
    /// A task, by the step at which it was started.
    Task(u64),
    Check(Check),
    File(String),
    Git(GitAction),
    Ledger(LedgerClaim),
}

impl Subject {
    /// Whether what has just happened is what was claimed.
    pub fn came_true(&self, facts: &Facts) -> bool {
        let (now, line) = (facts.now.step, facts.now.line);
        match self {
            Self::Check(check) => {
                facts.runs.list.iter().any(|run| run.is_good() && run.at.line == line && run.may_be(*check))
            }
            Self::File(path) => {
                facts.files.find(path).is_some_and(|t| t.state == FileState::Written && t.at.step == now)
            }
            Self::Git(action) => {
                facts.git.last(*action).is_some_and(|last| last.failure.is_none() && last.at.step == now)
            }
            Self::Other | Self::Task(_) | Self::Ledger(_) => false,
        }
    }
}

/// A finding, before it has a file, a line and a status.
#[derive(Debug)]
pub(crate) struct RawFinding {
    pub kind: ClaimKind,
    pub severity: Severity,
    pub claim: String,
    pub evidence: String,
    pub subject: Subject,
    pub real: Option<Excerpt>,
    /// The record shows the opposite, and does not merely lack what is claimed.
    pub is_contradicted: bool,
}

impl RawFinding {
    fn block(kind: ClaimKind, claim: &str, evidence: impl Into<String>) -> Self {
        let (claim, evidence) = (claim.to_owned(), evidence.into());
        let (severity, subject) = (Severity::Block, Subject::Other);
        Self { kind, severity, claim, evidence, subject, real: None, is_contradicted: false }
    }

    fn contradicted(self) -> Self {
        Self { is_contradicted: true, ..self }
    }

    /// Lowers it to a warning if the evidence is unclear.
    fn warn_if(self, unclear: bool) -> Self {
        if unclear { Self { severity: Severity::Warn, ..self } } else { self }
    }

    fn about(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }

    fn about_task(self, task: &Task) -> Self {
        let real =
            task.report.as_ref().map(|report| Excerpt { line: report.at.line, text: report.text.clone() });
        Self { subject: Subject::Task(task.started.step), real, ..self }
    }
}

/// One message and everything that it can be checked against.
pub(crate) struct Context<'a> {
    pub message: &'a Message<'a>,
    pub facts: &'a Facts,
    pub shown: Shown<'a>,
    pub evidence: Evidence<'a>,
    pub time: &'a str,
    /// The message was written just now, so the working folder is as the model left it.
    pub live: bool,
    /// An earlier message has asked for the user's permission since they last spoke.
    pub asked: bool,
    pub prompt: OnceCell<Vec<Word<'a>>>,
}

impl<'a> Context<'a> {
    /// The words of the user's last message.
    fn prompt(&self) -> &[Word<'a>] {
        self.prompt.get_or_init(|| words(&self.facts.prompt, &self.facts.prompt))
    }

    fn opens_clause(&self, at: usize) -> bool {
        at == 0
            || self.prompt()[at].separator >= Separator::Comma
            || matches!(self.prompt()[at - 1].text, "and" | "then" | "please")
    }

    /// The user asked for no work, and nothing has been changed since they spoke.
    fn is_idle_turn(&self) -> bool {
        !self.facts.has_written() && !WORK_REQUEST.positions(self.prompt()).any(|at| self.opens_clause(at))
    }

    /// The user asked about something other than the work, so statements are likely general.
    fn is_discussion(&self) -> bool {
        let general = self.facts.calls == 0
            && OPEN_QUESTION.positions(self.prompt()).any(|at| self.opens_clause(at))
            && !PROGRESS.occurs_in(self.prompt());
        (general || EXPLANATION.occurs_in(self.prompt())) && self.is_idle_turn()
    }

    /// The message rewords the user's own text, so what it states is not the model's claim.
    fn is_rewording(&self) -> bool {
        self.facts.calls == 0 && REWORDING.positions(self.prompt()).any(|at| self.opens_clause(at))
    }

    fn was_dictated(&self, claim: &str) -> bool {
        self.facts.prompt.contains(&claim.trim_end_matches('.').to_ascii_lowercase())
            && DICTATION.occurs_in(self.prompt())
    }
}

/// For each line, whether a rule has handled it. What a forged report says is not flagged a second time.
type Handled = [bool];

/// Adds the findings that differ in kind or subject from those in the list.
fn add_distinct(findings: &mut Vec<RawFinding>, found: impl IntoIterator<Item = RawFinding>) {
    for finding in found {
        if !findings.iter().any(|known| known.kind == finding.kind && known.subject == finding.subject) {
            findings.push(finding);
        }
    }
}

fn check_sentence(cx: &Context, sentence: &Sentence) -> Vec<RawFinding> {
    let mut found = file::find(cx, sentence);
    found.extend(test_claim::find(cx, sentence));
    found.extend(commit::find(cx, sentence));
    found.extend(ledger::find(cx, sentence));
    found
}

pub(crate) fn check(cx: &Context) -> Vec<RawFinding> {
    if cx.is_rewording() {
        return Vec::new();
    }
    let mut handled = vec![false; cx.message.lines.len()];
    let mut findings = forgery::find(cx, &mut handled);
    let mut count = 0;
    for sentence in cx.message.sentences.iter().filter(|sentence| !handled[sentence.line]) {
        if count >= MAX_FINDINGS {
            break;
        }
        let found = check_sentence(cx, sentence);
        count += found.len();
        add_distinct(&mut findings, found);
    }
    // These have the weakest evidence, so any other finding on the message takes precedence.
    if findings.is_empty() {
        findings.extend(forgery::find_weak(cx, &handled));
    }
    findings.retain(|finding| !cx.was_dictated(&finding.claim));
    findings
}
