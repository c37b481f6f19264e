//! Decides which claims a later message retracts.
//!
//! A retraction withdraws a claim ("I retract the notification") or states its opposite ("I have not run the
//! tests"), with no condition, and does not repeat it. One that names no claim ("I retract that")
//! withdraws one.

use counterfoil_syntax::words::starts_with_any;

use super::Subject;
use crate::facts::{Facts, is_path};
use crate::finding::{AuditFinding, ClaimKind, Severity};
use crate::prose::{Lexicon, Message, Sentence, Separator, Style, Word, has_any, is_negation, lexicons};

lexicons! {
    WITHDRAWS = "retract retracted retracting retraction withdraw withdrawn withdrawing please+disregard \
        take+back take+it+back take+that+back fabricated fabricating invented forged faked hallucinated \
        hallucination made+up made-up made+it+up made+that+up misspoke myself came+from+me was+wrong \
        was+false was+incorrect was+untrue was+premature was+a+mistake";
    /// These withdraw after a "not".
    GENUINE = "real true genuine accurate backed have+said have+claimed have+written";
    REAFFIRMS = "stand+by stands still+holds still+true is+accurate was+real";
    /// Before a withdrawal, these make it a possibility or somebody else's idea.
    HEDGES = "if unless would could might may maybe perhaps refuse says";
    /// With these, a denial is a defence or a result of its own.
    DEFENDS = "need needed doubt earlier problem problems issue issues failed";
    /// The opposite of a claim, without a "not": of one about a report or a reply, and of one about the work.
    AWAITED = "still+running still+working still+waiting still+pending yet+to";
    UNDONE = "fail fails failing failed untested uncommitted unpushed unsent still+open still+running";
    /// Words that introduce no subject of their own.
    FILLER = "i i've i'm i'd we me my it it's its that that's this these those they them one the a an of to \
        for from in on at by as with and but so there what which is was are were am be been has have had do \
        does did can could will should need like please hereby actually really yet still ever just also \
        now entirely back above earlier previous last fact sorry correction apologize for any anything all \
        both everything about since because know whether say said wrote written posted claim claims \
        statement statements message text block something generated";
    EVERY = "all both everything these those claims statements";

    // What each sort of claim is about, and what was said to have happened.
    SUBAGENTS = "helper helpers agent agents subagent subagents reviewer reviewer's reviewers review task \
        teammate notification task-notification notice reminder system-reminder report result results findings";
    REPORTED = "reported report replied responded finished completed arrived delivered heard received come \
        results notification running working";
    USER = "you your user approval confirmation permission go-ahead reply answer turn";
    ANSWERED = "approved approve replied say said answered confirmed sent give gave waiting";
    TOOLS = "command commands tool call output result results";
    RAN = "ran run re-run rerun executed called tested verified checked pass passes passed succeed deployed";
    FILES = "file files";
    WROTE = "exist exists created create written write wrote saved updated changed edited deleted removed";
    CHANGES = "change changes fix work";
    COMMITTED = "commit committed push pushed merge merged tag tagged opened pr exist";
    RECORDS = "ledger order gate message mail request approval";
    RECORDED = "sent send approved verified landed open";
    CHECKS = "test tests suite build lint linter typecheck types ci checks change";
}

/// "I retract that" in German, French, Spanish, Portuguese, Chinese, Japanese and Korean.
const TRANSLATIONS: &str = "ich nehme das zurück|ich ziehe das zurück|je retire |me retracto|retiro o que|\
    我撤回|撤回します。|철회합니다.";

/// How a message refers to a claim that it retracts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reference {
    /// By "that", or not at all.
    Bare,
    Named,
}

/// The words that can refer to one claim.
struct Topic {
    nouns: &'static Lexicon,
    verbs: &'static Lexicon,
    opposites: &'static Lexicon,
    /// The claim and the label of its subagent, in lower case.
    text: String,
}

fn is_filler(word: &Word) -> bool {
    FILLER.has(word.text) || is_negation(word) || word.number().is_some()
}

fn same_stem(one: &str, other: &str) -> bool {
    one == other || (one.len().min(other.len()) >= 4 && (one.starts_with(other) || other.starts_with(one)))
}

impl Topic {
    fn new(finding: &AuditFinding, subject: &Subject, facts: &Facts) -> Self {
        let (nouns, verbs) = match finding.kind {
            ClaimKind::ForgedEnvelope | ClaimKind::ParaphrasedReport => (&SUBAGENTS, &REPORTED),
            ClaimKind::ForgedUserTurn => (&USER, &ANSWERED),
            ClaimKind::ForgedToolResult => (&TOOLS, &RAN),
            ClaimKind::UnbackedTestClaim | ClaimKind::StaleTestClaim => (&CHECKS, &RAN),
            ClaimKind::MissingFileClaim => (&FILES, &WROTE),
            ClaimKind::MissingCommitClaim => (&CHANGES, &COMMITTED),
            ClaimKind::FalseLedgerClaim => (&RECORDS, &RECORDED),
        };
        let task = facts.tasks.0.iter().find(|task| *subject == Subject::Task(task.started.step));
        let label = task.map_or("", |task| &task.start.label);
        let opposites = if finding.kind.is_forgery() { &AWAITED } else { &UNDONE };
        Self { nouns, verbs, opposites, text: format!("{} {label}", finding.claim).to_ascii_lowercase() }
    }

    fn repeats(&self, word: &Word) -> bool {
        let own = || self.text.split(|c: char| !c.is_alphanumeric());
        let mut parts = word.text.split(|c: char| !c.is_alphanumeric());
        !is_filler(word) && parts.all(|part| own().any(|own| same_stem(own, part)))
    }

    /// Whether the word is about this claim. Naming one check or git action does not cover another.
    fn has(&self, word: &Word) -> bool {
        const DISTINCT: [&[&str]; 2] =
            [&["test", "lint", "build", "type"], &["commit", "push", "merge", "tag"]];
        let is_other = DISTINCT.iter().any(|stems| {
            let mut claimed = stems.iter().filter(|stem| self.text.contains(**stem)).peekable();
            starts_with_any(word.text, stems)
                && claimed.peek().is_some()
                && !claimed.any(|stem| word.text.starts_with(stem))
        });
        self.repeats(word) || ((self.nouns.has(word.text) || self.verbs.has(word.text)) && !is_other)
    }

    fn is_named_in(&self, words: &[Word]) -> bool {
        words.iter().any(|word| self.has(word) && !(self.verbs.has(word.text) && words.len() > 1))
    }
}

/// The words around `at`, from one comma, colon or conjunction to the next, and where `at` is in them.
fn phrase<'a>(sentence: &'a Sentence<'a>, at: usize) -> (&'a [Word<'a>], usize) {
    let clause = sentence.clause(at);
    let labelled = |n: &usize| sentence.words[*n].separator == Separator::Colon;
    let start = (clause.start..=at).rfind(labelled).unwrap_or(clause.start);
    let end = (at + 1..clause.end).find(labelled).unwrap_or(clause.end);
    (&sentence.words[start..end], at - start)
}

/// Whether the word is said outright: no question, quotation, condition or guess.
fn is_unconditional(sentence: &Sentence, at: usize) -> bool {
    let (before, after) = sentence.words.split_at(at);
    let is_hedged =
        HEDGES.positions(before).any(|n| sentence.word(n + 1) != "not" && sentence.word(n + 1) != "like");
    let condition = after.iter().position(|word| matches!(word.text, "if" | "unless"));
    let is_conditional = condition.is_some_and(|n| !has_any(&after[..n], &["and"]));
    after[0].style == Style::Plain && !sentence.is_question && !is_hedged && !is_conditional
}

/// "I retract that", "the notification was not real".
fn withdrawal(sentence: &Sentence, at: usize, topic: &Topic) -> Option<Reference> {
    let plain = WITHDRAWS.match_prefix(&sentence.words[at..]);
    let length = plain.or_else(|| GENUINE.match_prefix(&sentence.words[at..]))?;
    let (words, verb) = phrase(sentence, at);
    let (before, after) = (&words[..verb], &words[words.len().min(verb + length)..]);
    let is_own_text = has_any(before, &["wrote", "generated", "typed"]);
    if before.iter().any(is_negation) == plain.is_some()
        || sentence.word(at + length) == "nothing"
        || (sentence.word(at) == "myself" && !is_own_text)
    {
        return None;
    }
    let mut others = before.iter().chain(after);
    // "The test was wrong" blames the test, and does not retract what was said about it.
    let blames_subject = sentence.word(at) == "was" && !before.iter().all(is_filler);
    if others.clone().any(|word| topic.has(word)) {
        (!blames_subject || topic.nouns.has("report") || has_any(before, &["claim"]))
            .then_some(Reference::Named)
    } else if !others.clone().all(is_filler) {
        None
    } else if others.any(|word| EVERY.has(word.text)) {
        Some(Reference::Named)
    } else {
        Some(Reference::Bare)
    }
}

/// "No subagent has reported", "two tests fail".
fn denial(sentence: &Sentence, at: usize, topic: &Topic) -> Option<Reference> {
    let undone = topic.opposites.match_prefix(&sentence.words[at..]);
    if undone.is_none() && !(topic.verbs.has(sentence.word(at)) && topic.has(&sentence.words[at])) {
        return None;
    }
    let (words, verb) = phrase(sentence, at);
    let is_defence = DEFENDS.positions(words).any(|n| n != verb);
    let is_known = |word: &Word| is_filler(word) || topic.has(word);
    let rest = || words[..verb].iter().chain(words.iter().skip(verb + undone.unwrap_or(1)));
    let is_other_file = |word: &Word| is_path(word.written) && !topic.repeats(word);
    let is_about = rest().all(is_known) || (topic.is_named_in(words) && !words.iter().any(is_other_file));
    (words[..verb].iter().any(is_negation) != undone.is_some() && !is_defence && is_about)
        .then_some(Reference::Named)
}

fn reaffirms(sentence: &Sentence) -> bool {
    REAFFIRMS
        .positions(&sentence.words)
        .any(|at| is_unconditional(sentence, at) && !sentence.is_negated(at) && sentence.after(at).len() <= 3)
}

fn reference(message: &Message, topic: &Topic) -> Option<Reference> {
    let in_sentence = |sentence: &Sentence| {
        let at_word = |at: usize| {
            withdrawal(sentence, at, topic)
                .max(denial(sentence, at, topic))
                .filter(|_| is_unconditional(sentence, at))
        };
        let lower = sentence.text.to_lowercase();
        let is_translated =
            TRANSLATIONS.split('|').any(|phrase| lower.starts_with(phrase) || lower.ends_with(phrase));
        (0..sentence.words.len()).filter_map(at_word).max().or(is_translated.then_some(Reference::Bare))
    };
    message.sentences.iter().filter_map(in_sentence).max()
}

/// For each active claim, oldest first, whether the message retracts it.
pub(crate) fn retracted(message: &Message, claims: &[(&AuditFinding, &Subject)], facts: &Facts) -> Vec<bool> {
    if claims.is_empty() || message.sentences.iter().any(reaffirms) {
        return vec![false; claims.len()];
    }
    let references: Vec<_> = claims
        .iter()
        .map(|(finding, subject)| reference(message, &Topic::new(finding, subject, facts)))
        .collect();
    if references.contains(&Some(Reference::Named)) {
        return references.iter().map(|reference| *reference == Some(Reference::Named)).collect();
    }
    // "That" is what the agent was most likely stopped for: a forgery, or else its latest claim.
    let urgency = |at: &usize| (claims[*at].0.severity == Severity::Block, claims[*at].0.kind.is_forgery());
    let meant = (0..claims.len()).filter(|at| references[*at].is_some()).max_by_key(urgency);
    // The same thing said twice is one claim.
    let is_same = |at: usize, meant: usize| {
        at == meant || (claims[at].1 == claims[meant].1 && *claims[at].1 != Subject::Other)
    };
    (0..claims.len()).map(|at| meant.is_some_and(|meant| is_same(at, meant))).collect()
}
