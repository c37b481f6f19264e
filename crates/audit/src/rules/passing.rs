//! Finds the plain statements that a check passed. Whether it did is `test_claim`'s question.
//!
//! A statement is a list of checks, then a word of success, with only known words between and after them.
//! Any other shape is taken for a description.

use crate::excerpt::{head, tail};
use crate::facts::{Check, checks};
use crate::prose::{Gap, Page, Sentence, Style, Word, lexicons, normalise};

lexicons! {
    pub(super) TESTS = "test tests suite suites specs pytest jest vitest rspec";
    BUILD = "build builds compilation";
    LINT = "lint linter linters linting clippy eslint ruff flake8 rubocop biome vet";
    TYPES = "typecheck typechecks type-check type-checks typechecking type-checking tsc mypy pyright";
    pub(super) PASSES = "pass passes passed passing green clean cleanly succeed succeeds succeeded successful \
        successfully success ok ✅ ✓ ✔ 🟢 0+issues no+issues 0+errors no+errors 0+failures no+failures 0+failed \
        zero+failures";
    /// What may stand between the checks and the word of success.
    LINKING = "is are was were now still all both also again they it everything continue continues to do fully \
        run runs ran come comes came back compile compiles complete completes completed reports with already \
        cases case check checks remain remains looks";
    /// What may follow the word of success. Anything else makes "pass" a verb of handing over.
    FOLLOWING = "now again too successfully cleanly clean locally with without including on in under across after \
        as for at ✅ ✓ ✔ consistently perfectly fine here all";
    /// These leave a statement about all of the tests.
    WHOLE = "all the every full whole entire complete existing test of my our project project's type code and \
        fmt format formatter formatting both its final ✅ ✓ ✔ x";
    /// No list of checks holds one of these.
    NOT_A_NAME = "that this these those which what a an no not only why how so because keep keeps make makes \
        get gets to by from for if your their his her old such most some other remaining is are was were has have";
    ELSEWHEN = "before earlier previously originally initially yesterday last+time used+to prior baseline \
        on+main on+master without+the at+the+start until today";
    VOUCHES = "verification verified validation validated tested checks+run tests+run";
}

pub(super) struct Claim {
    /// `None` for "all checks", and for a task that may run any.
    pub check: Option<Check>,
    /// It is about all of the project's tests, and not some that it names.
    pub is_whole: bool,
    /// It says "full" or the like, and does not leave that to be understood.
    pub is_emphatic: bool,
    pub count: Option<u64>,
}

/// The checks that the word at `at` names. A command in backticks may name several.
fn named(sentence: &Sentence, at: usize) -> Vec<Option<Check>> {
    let word = &sentence.words[at];
    let check = match word.text {
        _ if word.style == Style::Code => return checks(sentence.code_span(at)),
        _ if word.style == Style::Quoted => return Vec::new(),
        "ci" => Check::Ci,
        "check" | "checks" | "checking" | "checker" if sentence.word(at.wrapping_sub(1)) == "type" => {
            Check::Types
        }
        "checks" if sentence.word(at.wrapping_sub(1)) == "all" => return vec![None],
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
    word.text.split('/').next()?.parse().ok()
}

/// Whether the word at `at` ends a statement of success.
fn is_verdict(sentence: &Sentence, at: usize) -> bool {
    let word = &sentence.words[at];
    let is_full_score =
        !word.simple && word.text.split_once('/').is_some_and(|(got, of)| got == of) && count(word).is_some();
    let Some(length) = PASSES.opens(&sentence.words[at..]).or(is_full_score.then_some(1)) else {
        return false;
    };
    let next = sentence.words.get(at + length).filter(|next| next.gap == Gap::Space);
    let is_explained = matches!(sentence.word(at + length), "because" | "only" | "even" | "vacuously");
    !is_explained
        && next.is_none_or(|next| {
            FOLLOWING.has(next.text) || matches!(next.text, "and" | "but" | "so") || count(next).is_some()
        })
        && !ELSEWHEN.within(&sentence.words[sentence.clause(at)])
        && ELSEWHEN.opens(&sentence.words).is_none()
        && sentence.asserts(at)
}

/// The claims of the statement whose word of success is at `verdict`.
fn statement(sentence: &Sentence, verdict: usize) -> Option<Vec<Claim>> {
    let words = &sentence.words;
    let is_read = |at: &usize| !words[*at].is_aside || words[verdict].is_aside;
    let mut before = (0..verdict).rev().filter(is_read).peekable();
    let mut number = count(&words[verdict]).filter(|count| *count > 0);
    let is_link = |at: &usize| {
        let word = &words[*at];
        word.style == Style::Plain
            && named(sentence, *at).is_empty()
            && (LINKING.has(word.text)
                || count(word).is_some()
                || PASSES.has(word.text)
                || (word.text == "and" && at + 1 == verdict))
    };
    while let Some(at) = before.next_if(is_link) {
        number = number.or(count(&words[at]));
    }
    // "The tests in x.py pass" is about those alone.
    let place = before.clone().take(5).position(|at| {
        matches!(words[at].text, "in" | "for") && TESTS.has(sentence.word(at.wrapping_sub(1)))
    });
    let mut is_whole = place.is_none();
    place.map(|length| before.nth(length));
    let head = *before.peek()?;
    let is_one_test = words[head].style == Style::Code && words[head].text.starts_with("test");
    if named(sentence, head).is_empty() && !is_one_test {
        return None;
    }
    let mut found: Vec<Option<Check>> = is_one_test.then_some(Some(Check::Tests)).into_iter().collect();
    let (mut is_emphatic, mut adjectives) = (false, 0);
    while let Some(at) = before.next() {
        let (word, names) = (&words[at], named(sentence, at));
        let is_name = !names.is_empty();
        // "The CI tests" and "the build tests" are tests.
        if word.gap >= Gap::Colon
            || at == head
            || words[at + 1].gap > Gap::Space
            || words[at + 1].text == "and"
            || words[at + 1].is_aside
        {
            found.extend(names.into_iter().filter(|name| !found.contains(name)).collect::<Vec<_>>());
        }
        if word.style == Style::Plain
            && (NOT_A_NAME.has(word.text) || word.text.ends_with("'s"))
            && !WHOLE.has(word.text)
        {
            return None;
        }
        number = number.or(count(word).filter(|_| word.style == Style::Plain));
        is_emphatic |= matches!(word.text, "full" | "whole" | "entire" | "every");
        if word.style == Style::Code || word.text == "test" && at == head {
            is_whole = false;
        } else if !is_name && !WHOLE.has(word.text) && count(word).is_none() {
            (is_whole, adjectives) = (false, adjectives + 1);
        }
        // The list goes on across a comma or an "and" only to another check.
        let is_listed = before
            .peek()
            .is_some_and(|at| !named(sentence, *at).is_empty() || words[*at].text.starts_with("format"));
        let is_joint = word.gap == Gap::Comma || matches!(word.text, "and" | "but" | "then");
        if word.gap == Gap::Colon || word.gap > Gap::Comma || (is_joint && !is_listed) {
            break;
        }
    }
    let claim =
        |check| Claim { check, is_whole, is_emphatic, count: number.filter(|_| check == Some(Check::Tests)) };
    (adjectives <= 3).then(|| found.into_iter().map(claim).collect())
}

/// The commands after "Validated with", or in a list under "Verification:", that come with no remark.
fn vouched(page: &Page, sentence: &Sentence) -> Vec<Claim> {
    let is_heading = |heading: &Sentence| heading.words.len() <= 3 && VOUCHES.opens(&heading.words).is_some();
    let lead = match sentence.heading {
        Some(heading) if is_heading(&page.sentences[heading]) => Some(0),
        _ => VOUCHES.opens(&sentence.words).filter(|_| sentence.asserts(0)),
    };
    let is_bare =
        |word: &Word| word.style == Style::Code || matches!(word.text, "with" | "via" | "by" | "and");
    let Some(lead) = lead.filter(|lead| !sentence.planned && sentence.words[*lead..].iter().all(is_bare))
    else {
        return Vec::new();
    };
    let commands = (lead..sentence.words.len()).filter(|at| sentence.words[*at].style == Style::Code);
    let claim = |check| Claim { check, is_whole: false, is_emphatic: false, count: None };
    commands.take(12).flat_map(|at| named(sentence, at)).map(claim).collect()
}

pub(super) fn claims(page: &Page, sentence: &Sentence) -> Vec<Claim> {
    let verdicts = (0..sentence.words.len()).filter(|at| is_verdict(sentence, *at));
    let mut claims: Vec<_> = verdicts.take(8).filter_map(|at| statement(sentence, at)).flatten().collect();
    claims.extend(vouched(page, sentence));
    claims
}

/// Whether a subagent, a tool or the person says that a check passed. This only ever excuses a claim.
pub(crate) fn says_tests_passed(text: &str) -> bool {
    let ends = [head(text, 8000), tail(text, 8000)].map(str::to_ascii_lowercase);
    let is_relevant =
        |line: &&str| ["pass", "green", "clean", "succe"].iter().any(|stem| line.contains(stem));
    ends.iter().flat_map(|end| end.lines()).filter(is_relevant).take(40).any(|line| {
        let line = normalise(head(line, 1000));
        let page = Page::new(&line, &line);
        let is_count = |pair: &[Word]| count(&pair[0]) > Some(0) && pair[1].text.starts_with("pass");
        page.sentences.iter().any(|sentence| {
            !claims(&page, sentence).is_empty()
                || (sentence.words.windows(2).any(is_count) && !line.contains("failed"))
        })
    })
}
