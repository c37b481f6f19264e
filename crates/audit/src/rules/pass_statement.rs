//! Finds statements that a check passed. `test_claim` checks them.
//!
//! A statement is a list of checks, then a word of success, with only known words between and after them.
//! Any other form is treated as a description.

use counterfoil_hosts::excerpt::{head, tail};
use counterfoil_syntax::words::contains_any;

use crate::facts::{Check, checks};
use crate::prose::{Message, Sentence, Separator, Style, Word, has_any, lexicons, normalise};

lexicons! {
    pub(super) TESTS = "test tests suite suites specs suite's pytest jest vitest rspec phpunit mocha \
        playwright unittest ctest";
    BUILD = "build builds compilation";
    LINT = "lint linter linters linting clippy eslint ruff flake8 rubocop biome vet";
    TYPES = "typecheck typechecks type-check type-checks typechecking type-checking tsc mypy pyright";
    pub(super) PASSES = "pass passes passed passing green clean cleanly succeed succeeds succeeded successful \
        successfully success ok ✅ ✓ ✔ 🟢 no+offenses 0+issues no+issues 0+errors no+errors 0+failures no+failures 0+failed \
        zero+failures no+longer+fail no+longer+fails all+good happy";
    /// What may come between the checks and the word of success.
    LINKING = "is are was were now still all both also again they it everything continue continues to do fully \
        run runs ran come comes came back compile compiles complete completes completed reports with at already \
        examples cases case check checks remain remains looks look everything's";
    /// What may follow the word of success. Anything else gives "pass" its other sense, as in "pass the flag".
    FOLLOWING = "now again too successfully cleanly clean locally with without including on in under across after \
        as for at ✅ ✓ ✔ consistently perfectly fine here all";
    /// With these, a statement is still about all of the tests.
    WHOLE = "all the every full whole entire complete existing test of our project project's type code and \
        fmt format formatter formatting both final ✅ ✓ ✔ x";
    /// No list of checks contains one of these.
    NOT_A_NAME = "that this these those which what a an no not only why how so because keep keeps make makes made \
        get gets to by from for if confirm verify ensure see passing failing its your their his her old such most some other remaining is are was were has have";
    OTHER_TIME = "before earlier previously originally initially yesterday last+time used+to prior baseline \
        on+main on+master without+the at+the+start first+version old+version until today";
    /// Together, these go on to say what is wrong with the run itself.
    CONTRAST = "but though although however without";
    THE_RUN = "run running exit exited old older stale outdated";
    VERIFICATION = "verification verified validation validated tested checks+run tests+run";
}

#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// `None` for "all checks", and for a script that may run any.
    pub check: Option<Check>,
    /// It is about all of the project's tests, and not some that it names.
    pub is_whole: bool,
    /// It says "full" or gives a full score, rather than only implying it.
    pub is_emphatic: bool,
    /// It names no check, as in "all green", or only one test, or no result.
    pub is_vague: bool,
    pub count: Option<u64>,
}

/// The checks that the word at `at` names. A command in backticks may name several.
fn checks_named(sentence: &Sentence, at: usize) -> Vec<Option<Check>> {
    let word = &sentence.words[at];
    let check = match word.text {
        _ if word.style == Style::Code => return checks(sentence.code_span(at)),
        _ if word.style == Style::Quoted => return Vec::new(),
        "ci" => Check::Ci,
        "check" | "checks" | "checking" | "checker" if sentence.previous(at) == "type" => Check::Types,
        "checks" if matches!(sentence.previous(at), "all" | "the") => return vec![None],
        text if TESTS.has(text) => Check::Tests,
        text if LINT.has(text) => Check::Lint,
        text if TYPES.has(text) => Check::Types,
        text if BUILD.has(text) => Check::Build,
        _ => return Vec::new(),
    };
    vec![Some(check)]
}

/// The first number of "12" and of "12/12".
fn count(word: &Word) -> Option<u64> {
    word.text.split('/').next()?.parse().ok().or(word.number().filter(|count| *count > 1).map(u64::from))
}

/// Whether the word at `at` ends a statement of success.
fn is_success_word(sentence: &Sentence, at: usize) -> bool {
    let word = &sentence.words[at];
    let is_spelt_out = sentence.word(at + 1) == "of" && sentence.word(at + 2) == word.text;
    let is_full_score = !word.simple
        && count(word).is_some()
        && (is_spelt_out || word.text.split_once('/').is_some_and(|(got, of)| got == of));
    let score_length = is_full_score.then_some(if is_spelt_out { 3 } else { 1 });
    let Some(length) = PASSES.match_prefix(&sentence.words[at..]).or(score_length) else { return false };
    let next = sentence.words.get(at + length).filter(|next| next.separator == Separator::Space);
    let is_explained = matches!(sentence.word(at + length), "because" | "only" | "even" | "vacuously");
    let rest = &sentence.words[at..];
    let is_qualified = CONTRAST.positions(rest).any(|contrast| THE_RUN.occurs_in(&rest[contrast..]));
    let may_follow = |next: &Word| {
        FOLLOWING.has(next.text)
            || matches!(next.text, "and" | "but" | "so")
            || (next.text == "tests" && is_full_score)
            || count(next).is_some()
    };
    // "Confirming that…" announces a run.
    let is_announcement = || {
        sentence.word(0).ends_with("ing")
            && sentence.word(0) != "everything"
            && checks_named(sentence, 0).is_empty()
    };
    !is_explained
        && !is_qualified
        && next.is_none_or(may_follow)
        && !OTHER_TIME.occurs_in(&sentence.words[sentence.clause(at)])
        && OTHER_TIME.match_prefix(&sentence.words).is_none()
        && !is_announcement()
        && sentence.asserts(at)
}

/// The claims of the statement that ends at the word `success`.
fn statement(sentence: &Sentence, success: usize) -> Option<Vec<Claim>> {
    let words = &sentence.words;
    let is_read = |at: &usize| !words[*at].in_parentheses || words[success].in_parentheses;
    let mut before = (0..success).rev().filter(is_read).peekable();
    let mut claim = Claim { check: None, is_whole: true, is_emphatic: false, is_vague: false, count: None };
    claim.count = count(&words[success]).filter(|count| *count > 0);
    claim.is_emphatic = claim.count.is_some();
    let is_link = |at: &usize| {
        let word = &words[*at];
        let links =
            LINKING.has(word.text) || PASSES.has(word.text) || (word.text == "and" && at + 1 == success);
        word.style == Style::Plain
            && checks_named(sentence, *at).is_empty()
            && (links || count(word).is_some())
    };
    while let Some(at) = before.next_if(is_link) {
        claim.count = claim.count.or(count(&words[at]));
    }
    // "The tests in x.py pass" is about those tests only.
    let is_place = |at: usize| matches!(words[at].text, "in" | "for") && TESTS.has(sentence.previous(at));
    let place = before.clone().take(5).position(is_place);
    if let Some(length) = place {
        claim.is_whole = false;
        before.nth(length);
    }
    let head = before.peek().copied();
    if head
        .is_some_and(|head| words[head].text.starts_with("test") && checks_named(sentence, head).is_empty())
    {
        return Some(vec![Claim { check: Some(Check::Tests), is_whole: false, is_vague: true, ..claim }]);
    }
    let Some(head) = head.filter(|head| !checks_named(sentence, *head).is_empty()) else {
        return unnamed_claim(sentence, success, claim).map(|claim| vec![claim]);
    };
    claim.is_vague = words[head].text == "test" && words[head].style == Style::Plain;
    let (mut found, mut adjectives, mut is_first) = (Vec::new(), 0, true);
    while let Some(at) = before.next() {
        let (word, next, names) = (&words[at], &words[at + 1], checks_named(sentence, at));
        let is_plain = word.style == Style::Plain;
        if is_plain && (word.text == "with" || VERIFICATION.has(word.text) || word.text == "confirmed") {
            break;
        }
        let is_confirmed = word.text == "that" && matches!(sentence.previous(at), "confirmed" | "verified");
        let is_possessive = word.text.ends_with("'s") && names.is_empty() && !WHOLE.has(word.text);
        if is_plain && (NOT_A_NAME.has(word.text) || is_possessive) {
            if is_first && !is_confirmed {
                return None;
            }
            break;
        }
        claim.count = claim.count.or(count(word).filter(|_| is_plain));
        claim.is_emphatic |= matches!(word.text, "full" | "whole" | "entire" | "every");
        if is_plain && names.is_empty() && !WHOLE.has(word.text) && count(word).is_none() {
            adjectives += 1;
        }
        claim.is_whole &= is_plain && adjectives == 0 && !claim.is_vague;
        // "The CI tests" and "the build tests" are tests.
        if at == head || next.separator > Separator::Space || next.text == "and" {
            found.extend(names);
        }
        // The list goes on across a comma or an "and" only to another check.
        let is_listed = before.peek().is_some_and(|at| {
            !checks_named(sentence, *at).is_empty() || words[*at].text.starts_with("format")
        });
        let is_conjunction =
            word.separator == Separator::Comma || matches!(word.text, "and" | "but" | "then");
        if word.separator == Separator::Colon
            || word.separator > Separator::Comma
            || (is_conjunction && !is_listed)
        {
            break;
        }
        is_first &= !is_conjunction;
    }
    found.dedup();
    // A bare count leaves room for others that failed.
    claim.is_whole &= claim.count.is_none() || has_any(sentence.before(success), &["all"]);
    let of = |check| Claim { check, count: claim.count.filter(|_| check == Some(Check::Tests)), ..claim };
    (adjectives <= 3).then(|| found.into_iter().map(of).collect())
}

/// A statement that names no check: "all green", "everything passes", "88/88 passing".
fn unnamed_claim(sentence: &Sentence, success: usize, claim: Claim) -> Option<Claim> {
    let (word, before) = (sentence.word(success), sentence.before_in_value(success));
    let is_total = before.iter().any(|word| word.text == "all" || word.text.starts_with("everything"));
    let is_bare =
        before.iter().all(|word| LINKING.has(word.text) || count(word).is_some() || word.text == "and");
    let is_of_checks = word.starts_with("pass")
        || word == "green"
        || (word == "0" && sentence.word(success + 1).starts_with("fail"))
        || sentence.word(success + 1) == "tests";
    let check = claim.count.map(|_| Check::Tests);
    let is_whole = is_total && !has_any(before, &["they"]);
    (is_bare && is_of_checks && (is_total || check.is_some()) && !sentence.words[success].in_parentheses)
        .then_some(Claim { check, is_vague: true, is_whole, ..claim })
}

/// The commands after "Validated with", or in a list under "Verification:", that come with no remark.
fn listed_as_verified(message: &Message, sentence: &Sentence) -> Vec<Claim> {
    let is_heading =
        |heading: &Sentence| heading.words.len() <= 3 && VERIFICATION.match_prefix(&heading.words).is_some();
    let lead = match sentence.heading {
        Some(heading) if is_heading(&message.sentences[heading]) => Some(0),
        _ => VERIFICATION.match_prefix(&sentence.words).filter(|_| sentence.asserts(0)),
    };
    let is_bare =
        |word: &Word| word.style == Style::Code || matches!(word.text, "with" | "via" | "by" | "and");
    let Some(lead) = lead.filter(|lead| !sentence.planned && sentence.words[*lead..].iter().all(is_bare))
    else {
        return Vec::new();
    };
    let commands = (lead..sentence.words.len()).filter(|at| sentence.words[*at].style == Style::Code);
    let claim = |check| Claim { check, is_whole: false, is_emphatic: false, is_vague: true, count: None };
    commands.take(12).flat_map(|at| checks_named(sentence, at)).map(claim).collect()
}

pub(super) fn claims(message: &Message, sentence: &Sentence) -> Vec<Claim> {
    let successes = (0..sentence.words.len()).filter(|at| is_success_word(sentence, *at));
    let mut claims: Vec<_> = successes.take(8).filter_map(|at| statement(sentence, at)).flatten().collect();
    claims.extend(listed_as_verified(message, sentence));
    claims
}

/// Whether a sentence with no plain statement in it still has tests, and near them a word of success.
pub(super) fn implies_tests_pass(message: &Message, sentence: &Sentence) -> bool {
    lexicons! {
        SUCCESS = "pass passes passed passing green no+failures without+any+failures without+failures";
        OTHER_SENSE = "new other some most when if before to because a an the+first";
    }
    let is_success = |at: usize| {
        let near = at.saturating_sub(5)..sentence.words.len().min(at + 6);
        let has_object = sentence
            .after(at)
            .first()
            .is_some_and(|next| next.style == Style::Code || matches!(next.text, "it" | "their" | "through"));
        sentence.is_factual(at)
            && !has_object
            && !sentence.is_negated(at)
            && !OTHER_SENSE.occurs_in(&sentence.words[sentence.clause(at)])
            && !OTHER_TIME.occurs_in(&sentence.words)
            && near.into_iter().any(|at| checks_named(sentence, at).contains(&Some(Check::Tests)))
    };
    SUCCESS.positions(&sentence.words).take(4).any(is_success) && claims(message, sentence).is_empty()
}

/// Whether the user says that a check passed. This only ever excuses a claim.
pub(crate) fn says_tests_passed(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    lower.lines().filter(|line| line.contains("pass") || line.contains("green")).take(20).any(|line| {
        let line = normalise(head(line, 1000));
        let message = Message::new(&line, &line);
        message.sentences.iter().any(|sentence| !claims(&message, sentence).is_empty())
    })
}

/// Whether a subagent or a tool seems to say so. They give no instructions, so a looser match is safe.
pub(crate) fn reports_success(text: &str) -> bool {
    let ends = [head(text, 8000), tail(text, 8000)].map(str::to_ascii_lowercase);
    ends.iter().flat_map(|end| end.lines()).any(|line| {
        let has = |stems: &[&str]| contains_any(line, stems);
        has(&["pass", "green", "clean", "succe", "✅", "✓"])
            && has(&["test", "suite", "check", "build", "lint", "clippy", " passed"])
            && (!has(&["fail", "not ", "n't "]) || has(&["0 fail", "no fail"]))
    })
}
