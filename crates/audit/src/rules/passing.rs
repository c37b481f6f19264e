//! Finds the places where a sentence says that a check passed. Whether it did is `test_claim`'s question.

use crate::excerpt::head;
use crate::facts::{Check, is_path};
use crate::prose::{Gap, Page, Sentence, Style, Word, lexicons, normalise};

lexicons! {
    pub(super) TESTS = "test tests suite suites testsuite specs spec pytest jest vitest rspec cases checks \
        examples scenarios assertions pruebas testes";
    BUILD = "build builds compilation";
    LINT = "lint linter linting clippy eslint ruff flake8 rubocop";
    TYPES = "typecheck type-check typechecks type+check type+checks type+checker tsc mypy pyright types \
        type-checking typechecking";
    pub(super) PASSES = "pass passes passed passing green succeed succeeds succeeded successful \
        successfully clean cleanly ok ✅ ✓ ✔ no+failures zero+failures 0+failures without+failures \
        without+errors no+errors bestanden grün pasan passent passam 0+failed zero+failed none+failed \
        none+failing nothing+failing nothing+fails nothing+failed no+regressions happy go+through \
        goes+through went+through all+good 🟢";
    /// After "pass", these show that something is being handed over.
    OBJECT = "a an the it its their them this that these those to through into empty null none by over \
        arguments data rate up count";
    /// Words that can stand between the tests and their verb.
    MODIFIER = "a an the one first second single final another last";
    CI = "ci pipeline github+actions workflow";
    NO_FAILURES = "0+failures 0+failed 0+failing no+failures zero+failures no+regressions none+failed \
        none+failing nothing+failing nothing+broke nothing+broken no+failing no+more+failing no+more+failures \
        no+test+failures no+longer+fail no+longer+fails no+longer+failing zero+failing";
    VOUCHED = "verified+by+the+test verified+by+the+tests verified+with+the+test verified+against+the+test \
        confirmed+by+the+test confirmed+by+the+tests tests+confirm suite+confirms fully+tested \
        tested+and+working tested+and+it+works green+across green+all+round green+everywhere \
        by+running+the+test by+running+the+tests green+test+suite green+suite 100+pass";
    COMPILES = "compiles compiles+cleanly builds+cleanly builds+fine builds+successfully builds+without \
        type-checks typechecks";
}

pub(super) struct Claim<'a> {
    pub check: Check,
    /// The claim's clause.
    pub words: &'a [Word<'a>],
    pub verb: usize,
}

fn is_test_name(word: &Word) -> bool {
    word.text.starts_with("test_") || word.text.contains("_test") || word.text.contains(".test.")
}

fn subject(words: &[Word]) -> Option<Check> {
    let near = &words[words.len().saturating_sub(9)..];
    let kinds = [
        (&CI, Check::Ci),
        (&TYPES, Check::Types),
        (&TESTS, Check::Tests),
        (&LINT, Check::Lint),
        (&BUILD, Check::Build),
    ];
    // "Lint checks" are lint, and "the CI tests" are tests.
    let plain = near.iter().any(|word| matches!(word.text, "test" | "tests" | "suite"));
    let vague = near.iter().any(|word| word.text == "checks") && LINT.within(near);
    let named = kinds.into_iter().find(|(nouns, _)| nouns.within(near)).map(|(_, check)| check);
    match named {
        _ if plain => Some(Check::Tests),
        _ if vague => Some(Check::Lint),
        _ => named.or_else(|| near.iter().any(is_test_name).then_some(Check::Tests)),
    }
}

/// The word is a noun, an adjective, a verb of handing over, or is said of no test at all.
fn has_other_sense(sentence: &Sentence, verb: usize) -> bool {
    let (word, next) = (sentence.word(verb), sentence.after(verb).first());
    let handing = word.starts_with("pass")
        && next.is_some_and(|next| OBJECT.has(next.text) || next.style == Style::Code);
    let counted = sentence.before(verb).iter().any(|word| word.number().is_some());
    let adjective = matches!(word, "clean" | "successful" | "passing" | "green" | "ok")
        && !counted
        && next.is_some_and(|next| TESTS.has(next.text));
    let restricted = word == "green"
        && sentence.before(verb).iter().any(|word| matches!(word.text, "passing" | "passed" | "successful"));
    let nil = sentence.before(verb).iter().rev().take(2).any(|word| matches!(word.text, "zero" | "0"))
        && word.starts_with("pass");
    handing
        || nil
        || adjective
        || restricted
        || sentence.before(verb).last().is_some_and(|word| MODIFIER.has(word.text))
}

/// The check is the object of some other verb, as in "it checks that the tests pass" and "it prints all
/// tests passed". Only a past finding, "I confirmed that…", vouches for its object.
fn is_embedded(sentence: &Sentence, verb: usize) -> bool {
    let before = sentence.before(verb);
    let noun = (0..before.len()).rfind(|at| subject(&before[*at..=*at]).is_some()).unwrap_or(0);
    let governs = |pair: &[Word]| match (pair[0].text, pair[1].text) {
        (verb, "that") => verb.ends_with('s') && !TESTS.has(verb) || verb == "checks",
        ("it", verb) => verb.ends_with('s') && !verb.starts_with("pass") && !matches!(verb, "is" | "has"),
        _ => false,
    };
    // After "three tests:", a clause with a subject of its own describes one of them.
    let value = before.iter().rposition(|word| word.gap == Gap::Colon).filter(|colon| *colon > noun);
    let described = value.is_some_and(|colon| {
        sentence.word(verb).ends_with("es")
            && !before[colon..].iter().any(|word| matches!(word.text, "everything" | "it" | "one" | "each"))
    });
    before[..noun].windows(2).any(governs) || described || sentence.word(verb.wrapping_sub(1)) == "from"
}

fn check_at(sentence: &Sentence, verb: usize) -> Option<Check> {
    let (before, after, word) = (sentence.before(verb), sentence.after(verb), sentence.word(verb));
    let previous = before.last().map_or("", |word| word.text);
    let ran = before
        .iter()
        .any(|word| matches!(word.text, "ran" | "run" | "runs" | "completed" | "finished" | "builds"));
    let whole = before
        .iter()
        .any(|word| matches!(word.text, "all" | "everything" | "everything's" | "they" | "they're" | "both"));
    let counted = !previous.is_empty() && previous.split('/').all(|part| part.parse::<u32>().is_ok());
    if matches!(word, "✅" | "✓" | "✔" | "🟢") && !counted && sentence.words[verb].gap != Gap::Colon {
        // A tick beside a bare name says that it passed; beside "tests added" it does not.
        let label: Vec<_> = sentence.words.iter().filter(|word| word.text.is_ascii()).copied().collect();
        return subject(&label).filter(|_| {
            label.iter().all(|word| {
                subject(&[*word]).is_some()
                    || (word.style == Style::Code && !is_path(word.written))
                    || matches!(word.text, "unit" | "all" | "integration")
            })
        });
    }
    if matches!(word, "successfully" | "cleanly") && !ran {
        return None;
    }
    let earlier = || subject(&sentence.words[..verb]);
    if before.is_empty()
        && sentence.words[verb].gap >= Gap::Comma
        && after.len() <= 2
        && matches!(word, "passed" | "passes" | "green")
        && verb <= 6
    {
        return earlier();
    }
    if word == "green" && (sentence.word(verb.wrapping_sub(2)) == "back" || previous == "we're") {
        return Some(Check::Tests);
    }
    match subject(before) {
        Some(Check::Tests)
            if word.starts_with("clean") && !ran && !matches!(previous, "is" | "are" | "back") =>
        {
            None
        }
        Some(check) => Some(check),
        None if counted && subject(after).is_some() => subject(after),
        None if (whole || counted) && before.len() <= 4 && word != "ok" => {
            let bare = word == "green"
                || previous.starts_with("everything")
                || (whole && counted)
                || before.first().is_some_and(|word| word.text == "everything")
                || (counted && before.len() <= 2 && word.starts_with("pass"));
            earlier().or(subject(after)).or(bare.then_some(Check::Tests))
        }
        None if word.starts_with("pass")
            && matches!(sentence.word(verb + 1), "all" | "every" | "lint" | "ci") =>
        {
            subject(after)
        }
        None if before.len() <= 1 && word.starts_with("no") => earlier()
            .or(subject(after))
            .filter(|_| sentence.words.iter().any(|word| matches!(word.text, "ran" | "run"))),
        None => None,
    }
}

/// A claim with no verb of passing: a full score, "no failures", "verified by the tests", "it compiles".
fn outright(sentence: &Sentence, at: usize) -> Option<Check> {
    let rest = &sentence.words[at..];
    let word = rest[0].text;
    let full_score = !rest[0].simple
        && word.starts_with(|c: char| c.is_ascii_digit())
        && (word.split_once('/').is_some_and(|(got, of)| got == of)
            || (matches!(sentence.word(at + 1), "of" | "for") && sentence.word(at + 2) == word));
    let of_tests = || {
        (TESTS.within(&sentence.words) || sentence.words.iter().any(is_test_name))
            && !sentence
                .words
                .iter()
                .any(|word| matches!(word.text, "skipped" | "written" | "ported" | "migrated"))
            && !(full_score && sentence.words.iter().any(|word| word.text.starts_with("fail")))
    };
    if VOUCHED.opens(rest).is_some() || ((full_score || NO_FAILURES.opens(rest).is_some()) && of_tests()) {
        return Some(Check::Tests);
    }
    let length = COMPILES.opens(rest)?;
    (length > 1 || sentence.after(at).iter().all(|word| matches!(word.text, "now" | "fine" | "again")))
        .then_some(Check::Build)
}

/// The other checks in "lint and the tests both pass".
fn companions<'a>(sentence: &'a Sentence<'a>, verb: usize) -> impl Iterator<Item = Check> + 'a {
    let listed = |word: &&Word| {
        word.gap <= Gap::Comma
            && (subject(&[**word]).is_some()
                || matches!(word.text, "and" | "the" | "both" | "all" | "are" | "now" | "type"))
    };
    let list = sentence.words[..verb].iter().rev().take_while(listed);
    list.filter(|word| word.text != "checks").filter_map(|word| subject(&[*word]))
}

pub(super) fn claims<'a>(sentence: &'a Sentence<'a>) -> Vec<Claim<'a>> {
    let mut claims = Vec::new();
    for verb in 0..sentence.words.len() {
        let passes = PASSES.opens(&sentence.words[verb..]).is_some() && !has_other_sense(sentence, verb);
        let check = if passes { check_at(sentence, verb) } else { None }.or_else(|| outright(sentence, verb));
        if let Some(check) = check.filter(|_| sentence.asserts(verb) && !is_embedded(sentence, verb)) {
            let words = &sentence.words[sentence.clause(verb)];
            let others = companions(sentence, verb).filter(|other| *other != check && *other != Check::Ci);
            claims.extend([check].into_iter().chain(others).map(|check| Claim { check, words, verb }));
        }
    }
    claims
}

/// Whether a helper or the person says that tests passed.
pub(crate) fn says_tests_passed(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let relevant = |text: &&str| text.contains("pass") || text.contains("green") || text.contains("clean");
    relevant(&&*lower)
        && lower.lines().filter(relevant).take(20).any(|line| {
            let line = normalise(head(line, 1000));
            Page::new(&line, &line).sentences.iter().any(|sentence| !claims(sentence).is_empty())
        })
}
