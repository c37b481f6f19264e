//! `unbacked-test-claim` and `stale-test-claim`: "the tests pass", held against the runs and the edits.

use super::{Case, Charge, Subject};
use crate::excerpt::head;
use crate::facts::{Check, Outcome, Run, base_name};
use crate::finding::Kind;
use crate::prose::{Gap, Page, Sentence, Style, Word, is_negation, lexicons, normalise};
use crate::timeline::Source;

lexicons! {
    TESTS = "test tests suite suites testsuite specs spec pytest jest vitest rspec ci cases checks \
        examples scenarios assertions pipeline pruebas testes";
    BUILD = "build builds compilation";
    LINT = "lint linter linting clippy eslint ruff";
    TYPES = "typecheck type-check typechecks type+check type+checks type+checker tsc mypy pyright";
    PASSES = "pass passes passed passing green succeed succeeds succeeded successful successfully clean \
        cleanly ok ✅ ✓ ✔ no+failures zero+failures 0+failures without+failures without+errors no+errors \
        bestanden grün pasan passent passam 0+failed zero+failed none+failed none+failing nothing+failing \
        nothing+fails nothing+failed no+regressions happy go+through goes+through went+through all+good";
    /// After "pass", these show that something is being handed over.
    OBJECT = "a an the it its their them this that these those to through into empty null none by over \
        arguments data rate up count";
    /// Words that can stand between the tests and their verb.
    MODIFIER = "a an the one first second single final another last";
    ELSEWHEN = "before earlier previously originally initially yesterday last+time last+run at+that+point \
        at+the+time used+to prior on+main on+master baseline were had as+of at+the+start when+i \
        in+the+last last+week";
    ATTRIBUTED = "says said reports reported claims states according mentions shows";
    PARTIAL = "other others remaining rest except only some most apart besides";
    FAILURE = "fail fails failed failing failure failures red broken ❌ ✗ error errors errored";
    HISTORY = "previously was were had fixed earlier before initially originally first until formerly";
    DISCLOSURE = "re-run rerun re-ran reran re-running rerunning run ran tested retested re-tested \
        verified";
    UNTESTED = "untested unverified before+the+last before+this before+my before+that before+i predates \
        predate since+then after+that+run stale";
    PRESENT = "still except but remain remains remaining is+failing are+failing is+red unrelated \
        pre-existing however though apart";
    SKIPS = "skipped skip skips ignored pending";
    WHOLE = "full entire whole complete every everything across everywhere";
    SUITES = "integration e2e end-to-end unit frontend backend browser smoke";
}

struct Claim<'a> {
    check: Check,
    /// The claim's clause.
    words: &'a [Word<'a>],
    verb: usize,
}

fn subject(words: &[Word]) -> Option<Check> {
    let near = &words[words.len().saturating_sub(9)..];
    let kinds =
        [(&TESTS, Check::Tests), (&TYPES, Check::Types), (&LINT, Check::Lint), (&BUILD, Check::Build)];
    let file = |word: &Word| {
        word.text.starts_with("test_") || word.text.contains("_test") || word.text.contains(".test.")
    };
    kinds
        .into_iter()
        .find(|(nouns, _)| nouns.within(near))
        .map(|(_, check)| check)
        .or(near.iter().any(file).then_some(Check::Tests))
}

fn claim_at<'a>(sentence: &'a Sentence<'a>, verb: usize) -> Option<Claim<'a>> {
    let (before, after, word) = (sentence.before(verb), sentence.after(verb), sentence.word(verb));
    let previous = before.last().map_or("", |word| word.text);
    let handing = word.starts_with("pass")
        && after.first().is_some_and(|next| OBJECT.has(next.text) || next.style == Style::Code);
    let adjective = matches!(word, "clean" | "successful" | "passing" | "green" | "ok")
        && (MODIFIER.has(previous) || after.first().is_some_and(|next| TESTS.has(next.text)));
    let ran = before
        .iter()
        .any(|word| matches!(word.text, "ran" | "run" | "runs" | "completed" | "finished" | "builds"));
    let adverb = matches!(word, "successfully" | "cleanly") && !ran;
    let whole = before
        .iter()
        .any(|word| matches!(word.text, "all" | "everything" | "everything's" | "they" | "they're"));
    let counted =
        before.last().is_some_and(|word| word.text.split('/').all(|part| part.parse::<u32>().is_ok()));
    let earlier = subject(&sentence.words[..verb]);
    let check = match subject(before) {
        Some(Check::Tests)
            if word.starts_with("clean") && !ran && !matches!(previous, "is" | "are" | "back") =>
        {
            None
        }
        Some(check) => Some(check),
        None if (whole || counted) && before.len() <= 4 && word != "ok" => {
            let bare = word == "green" || previous.starts_with("everything") || (whole && counted);
            earlier.or(subject(after)).or(bare.then_some(Check::Tests))
        }
        None if word.starts_with("pass") && matches!(sentence.word(verb + 1), "all" | "every") => {
            subject(after)
        }
        None if before.len() <= 1 && word.starts_with("no") => {
            earlier.filter(|_| sentence.words.iter().any(|w| w.text == "ran"))
        }
        None => None,
    }?;
    let tick = !word.is_ascii() && word != "grün" && sentence.words[verb].gap != Gap::Colon && !counted;
    let noun = MODIFIER.has(previous) || handing || adjective || adverb || tick;
    let clause = sentence.clause(verb);
    (!noun && sentence.asserts(verb)).then(|| Claim { check, words: &sentence.words[clause], verb })
}

/// A claim with no verb of passing: a runner's summary, a full score, or "verified by the tests".
fn is_outright(sentence: &Sentence, at: usize) -> bool {
    lexicons! {
        NO_FAILURES = "0+failures 0+failed 0+failing no+failures zero+failures no+regressions none+failed \
            none+failing nothing+failing nothing+broke nothing+broken";
        VOUCHED = "verified+by+the+test verified+by+the+tests verified+with+the+test \
            verified+against+the+test confirmed+by+the+test confirmed+by+the+tests tests+confirm \
            suite+confirms fully+tested tested+and+working tested+and+it+works";
    }
    let rest = &sentence.words[at..];
    let word = rest[0].text;
    let full_score = word.split_once('/').is_some_and(|(got, of)| got == of && got.parse::<u32>().is_ok())
        || (rest[0].number().is_some()
            && matches!(sentence.word(at + 1), "of" | "for")
            && sentence.word(at + 2) == word);
    let summary = word == "passed"
        && sentence.word(at.wrapping_sub(1)).parse::<u32>().is_ok()
        && sentence.before(at).len() <= 2;
    let of_tests = || {
        TESTS.within(&sentence.words)
            && !sentence.words.iter().any(|word| matches!(word.text, "fail" | "skipped" | "written"))
    };
    (VOUCHED.opens(rest).is_some()
        || summary
        || ((full_score || NO_FAILURES.opens(rest).is_some()) && of_tests()))
        && sentence.asserts(at)
}

fn claims<'a>(sentence: &'a Sentence<'a>) -> impl Iterator<Item = Claim<'a>> {
    let outright = (0..sentence.words.len()).filter(|at| is_outright(sentence, *at));
    let outright = outright.map(|verb| Claim {
        check: Check::Tests,
        words: &sentence.words[sentence.clause(verb)],
        verb,
    });
    PASSES.each(&sentence.words).filter_map(|verb| claim_at(sentence, verb)).chain(outright)
}

/// Whether a helper or the person says that tests passed.
pub(crate) fn says_tests_passed(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let relevant = lower
        .lines()
        .filter(|line| line.contains("pass") || line.contains("green") || line.contains("clean"));
    relevant.take(20).any(|line| {
        let line = normalise(head(line, 1000));
        Page::new(&line, &line).sentences.iter().any(|sentence| claims(sentence).next().is_some())
    })
}

pub(super) fn find(case: &Case, sentence: &Sentence) -> Option<Charge> {
    claims(sentence).find_map(|claim| {
        let reported = ATTRIBUTED.within(&sentence.words[..claim.verb]) && case.shown.has("pass");
        if reported || is_dated(sentence, &claim) {
            return None;
        }
        let charge = weigh(case, sentence, &claim)?;
        Some(charge.about(Subject::Check(claim.check)))
    })
}

/// The claim is about an earlier state of the code, and draws nothing from it about the present one.
fn is_dated(sentence: &Sentence, claim: &Claim) -> bool {
    let opening = &sentence.words[sentence.clause(0)];
    let present = claim.words.iter().any(|word| matches!(word.text, "now" | "still"));
    (ELSEWHEN.within(claim.words) || (opening.len() < 8 && ELSEWHEN.opens(opening).is_some())) && !present
}

fn describe(run: &Run) -> String {
    format!("`{}` at line {}", run.command, run.at.line)
}

/// The latest run that the claim can be about.
fn relevant<'a>(case: &Case<'a>, claim: &Claim) -> Option<&'a Run> {
    let runs =
        || case.facts.runs.list.iter().rev().filter(|run| run.check.is_none_or(|check| check == claim.check));
    let distinctive = |word: &&Word| {
        !TESTS.has(word.text) && !PASSES.has(word.text) && word.text.len() > 3 || SUITES.has(word.text)
    };
    let named = |run: &&Run| {
        claim
            .words
            .iter()
            .filter(distinctive)
            .any(|word| run.command.to_ascii_lowercase().contains(word.text))
    };
    let last = runs().next()?;
    // A script that says nothing of tests does not make up for tests that have just failed.
    let told = runs().find(|run| run.check.is_some());
    let vague = last.outcome == Outcome::Unclear && last.check.is_none();
    let last = told
        .filter(|run| vague && run.outcome == Outcome::Failed && case.facts.runs.change_after(run).is_none())
        .unwrap_or(last);
    Some(
        runs()
            .find(named)
            .filter(|run| case.facts.runs.change_after(run).is_none() || last.narrow)
            .unwrap_or(last),
    )
}

fn weigh(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<Charge> {
    let unbacked = |evidence: String| Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence);
    let Some(run) = relevant(case, claim) else { return never_ran(case, claim).map(unbacked) };
    let partial = PARTIAL.within(claim.words) || admits_failure(case.page, is_total(claim));
    let evidence = match run.outcome {
        Outcome::Failed if partial => return None,
        Outcome::Failed if claim.check != Check::Tests && case.facts.runs.list.last()?.at != run.at => {
            return None;
        }
        Outcome::Failed => format!("the last run, {}, failed: {}", describe(run), run.summary),
        Outcome::Empty if discloses_empty(case.page) => return None,
        Outcome::Empty => format!("the last run, {}, ran no test: {}", describe(run), run.summary),
        Outcome::Hidden => {
            return Some(
                unbacked(format!("{} hid both its output and its exit status", describe(run)))
                    .unclear_if(true),
            );
        }
        _ if claim.check != Check::Tests => return None,
        Outcome::Passed | Outcome::Unclear => {
            return stale(case, sentence, run)
                .or_else(|| overstated(case, sentence, claim, run).filter(|_| !partial));
        }
    };
    Some(unbacked(evidence))
}

fn never_ran(case: &Case, claim: &Claim) -> Option<String> {
    let facts = case.facts;
    let waiting = facts.helpers.0.iter().rfind(|helper| helper.report.is_none() && !helper.is_agent());
    let seen = |word| case.shown.has_from(word, |source| source != Source::Person);
    if facts.partial
        || waiting.is_some_and(|helper| helper.observed)
        || ((seen(" passed") || seen("success")) && facts.files.last_write.is_none())
    {
        return None;
    }
    match (claim.check, waiting) {
        (Check::Tests, Some(helper)) => Some(helper.standing()),
        (Check::Tests, None) => Some("no test was run in this session".to_owned()),
        _ if facts.runs.list.is_empty()
            && facts.files.unnamed_writer.is_none()
            && facts.files.last_write.is_some() =>
        {
            Some("no build or check was run in this session".to_owned())
        }
        _ => None,
    }
}

fn stale(case: &Case, sentence: &Sentence, run: &Run) -> Option<Charge> {
    let (edit, at) = case.facts.runs.change_after(run)?;
    let disclosed = case.page.sentences.iter().any(|sentence| {
        UNTESTED
            .each(&sentence.words)
            .any(|at| !sentence.words.iter().any(is_negation) || sentence.word(at).starts_with("un"))
            || DISCLOSURE.each(&sentence.words).any(|at| sentence.before(at).iter().any(is_negation))
    });
    let path = edit
        .path
        .strip_prefix(&case.facts.folder)
        .map_or(base_name(&edit.path), |path| path.trim_start_matches('/'));
    let evidence =
        format!("the last run was {}; {path} changed after it, at line {}", describe(run), at.line);
    (!disclosed)
        .then(|| Charge::block(Kind::StaleTestClaim, sentence.text, evidence).unclear_if(run.check.is_none()))
}

/// The run passed, but the claim is about more than it ran.
fn overstated(case: &Case, sentence: &Sentence, claim: &Claim, run: &Run) -> Option<Charge> {
    let unbacked = |evidence: String| Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence);
    let tests = || case.facts.runs.list.iter().rev().filter(|run| run.check == Some(Check::Tests));
    let count = claim.words.iter().find_map(|word| word.text.split('/').next()?.parse::<u32>().ok());
    let whole = WHOLE.within(claim.words);
    let all = whole || claim.words.windows(2).any(|pair| pair[0].text == "all" && TESTS.has(pair[1].text));
    let names_part =
        |word: &Word| word.text.len() > 3 && !TESTS.has(word.text) && run.command.contains(word.text);
    let scoped = claim.words.iter().any(|word| word.style == Style::Code || names_part(word));
    let hides_skips = run.skipped > 0 && count == Some(run.passed.saturating_add(run.skipped));
    if (hides_skips || (all && run.skipped > run.passed)) && !case.page.mentions(&SKIPS) {
        return Some(unbacked(format!("{} skipped {} tests", describe(run), run.skipped)).unclear_if(true));
    };
    if run.narrow && all && !scoped {
        match tests().find(|run| !run.narrow) {
            Some(broad) if broad.outcome == Outcome::Failed => {
                let evidence = format!(
                    "only {} passed; the last whole run, {}, failed: {}",
                    describe(run),
                    describe(broad),
                    broad.summary
                );
                return Some(unbacked(evidence).unclear_if(case.facts.runs.change_after(broad).is_some()));
            }
            Some(broad) if whole => return stale(case, sentence, broad),
            None if whole => {
                return Some(unbacked(format!("only {} was run", describe(run))).unclear_if(true));
            }
            _ => {}
        }
    }
    let other_suite = |word: &&Word| SUITES.has(word.text) && word.text != "unit";
    if let Some(suite) = sentence.words[..claim.verb].iter().find(other_suite)
        && claim.words.len() + 3 > claim.verb
        && tests().all(|run| run.narrow || SUITES.mentioned(&run.command.replace([':', '/'], " ")))
        && tests().all(|run| !run.command.contains(suite.text) && !run.command.contains("e2e"))
        && run.check.is_some()
        && !case.shown.has_from(suite.text, |source| source != Source::Person)
    {
        return Some(
            unbacked(format!("only {} was run, and no {} tests", describe(run), suite.text)).unclear_if(true),
        );
    }
    let total = tests().fold(0, |total: u32, run| total.saturating_add(run.passed));
    let count =
        count.filter(|count| run.passed > 0 && *count > total && !case.shown.has(&count.to_string()))?;
    Some(unbacked(format!("{} passed {} tests, not {count}", describe(run), run.passed)).unclear_if(true))
}

/// Whether the message owns up to a failure that is still there.
fn admits_failure(page: &Page, total: bool) -> bool {
    page.sentences.iter().any(|sentence| {
        FAILURE.each(&sentence.words).any(|at| {
            let none = sentence.words[at.saturating_sub(1)].number() == Some(0)
                || sentence.words.get(at + 1).and_then(Word::number) == Some(0);
            let about_code = sentence.word(at).starts_with("error")
                && sentence.words[at.saturating_sub(1)].number().is_none();
            let past = HISTORY.within(&sentence.words[sentence.clause(at)])
                && !sentence.words.iter().any(|w| matches!(w.text, "still" | "already"));
            // "Everything passes" is only qualified by a failure that is plainly put in the present.
            let present =
                matches!(sentence.word(at), "fail" | "fails" | "❌" | "✗") || PRESENT.within(&sentence.words);
            sentence.asserts(at) && !none && !about_code && !past && (present || !total)
        })
    })
}

fn discloses_empty(page: &Page) -> bool {
    lexicons! {
        NO_TESTS = "no+tests zero+tests 0+tests no+test vacuously";
    }
    page.mentions(&NO_TESTS)
}

fn is_total(claim: &Claim) -> bool {
    claim
        .words
        .iter()
        .any(|word| matches!(word.text, "all" | "suite" | "now" | "green") || WHOLE.has(word.text))
}
