//! `unbacked-test-claim` and `stale-test-claim`: "the tests pass", held against the runs and the edits.

use super::admission::{SUITES, admits_failure, admits_no_run, discloses_age, discloses_empty};
use super::credit::AWAITED;
use super::passing::{Claim, PASSES, TESTS, claims};
use super::{Case, Charge, Subject};
use crate::facts::{Check, GitAct, Outcome, Run, Stack, base_name};
use crate::finding::Kind;
use crate::prose::{Sentence, Style, Word, is_negation, lexicons};

lexicons! {
    ELSEWHEN = "before earlier previously originally initially yesterday last+time last+run at+that+point \
        at+the+time used+to prior on+main on+master baseline were had as+of at+the+start when+i \
        in+the+last last+week without+the+fix old+code started+from was+green was+passing \
        first+version old+version until";
    ATTRIBUTED = "says said reports reported claims states according mentions shows wrote+that \
        commented told";
    PARTIAL = "other others remaining rest except only some most apart besides";
    SKIPS = "skipped skip skips ignored pending";
    WHOLE = "full entire whole every everything across everywhere";
}

pub(super) fn find(case: &Case, sentence: &Sentence) -> Option<Charge> {
    claims(sentence).into_iter().find_map(|claim| {
        let reported = ATTRIBUTED.within(&sentence.words[..claim.verb])
            && (case.shown.has("pass") || case.shown.has("green"));
        if reported || is_dated(sentence, &claim) || is_taken_back(sentence, &claim) {
            return None;
        }
        let charge = if claim.check == Check::Ci {
            remote(case, sentence, &claim)
        } else {
            weigh(case, sentence, &claim)
        };
        Some(charge?.about(Subject::Check(claim.check)))
    })
}

/// The claim is about an earlier state of the code, and draws nothing from it about the present one.
fn is_dated(sentence: &Sentence, claim: &Claim) -> bool {
    let opening = &sentence.words[sentence.clause(0)];
    let present = claim.words.iter().any(|word| matches!(word.text, "now" | "still"))
        || sentence.words[claim.verb..]
            .windows(2)
            .any(|pair| pair[0].text == "is" && matches!(pair[1].text, "verified" | "tested" | "covered"));
    (ELSEWHEN.within(claim.words) || (opening.len() < 8 && ELSEWHEN.opens(opening).is_some())) && !present
}

/// The sentence goes on to say what is wrong with the run itself.
fn is_taken_back(sentence: &Sentence, claim: &Claim) -> bool {
    lexicons! {
        CONTRAST = "but though although however which without";
        THE_RUN = "run running exit exited exits result log old older stale outdated behind";
    }
    let rest = &sentence.words[claim.verb..];
    CONTRAST.each(rest).any(|at| THE_RUN.within(&rest[at..]))
}

fn describe(run: &Run) -> String {
    format!("`{}` at line {}", run.command, run.at.line)
}

/// The latest run that the claim can be about.
fn relevant<'a>(case: &Case<'a>, claim: &Claim) -> Option<&'a Run> {
    let runs = || {
        case.facts.runs.list.iter().rev().filter(|run| {
            run.check.is_none_or(|check| {
                check == claim.check
                    || (check == Check::Ci
                        && (run.outcome == Outcome::Passed
                            || claim.words.iter().any(|word| word.text == "checks")))
            })
        })
    };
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

/// A claim about CI needs CI's own word, given since the last push.
fn remote(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<Charge> {
    let facts = case.facts;
    let unbacked = |evidence: String| Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence);
    let local = |run: &Run| {
        run.command.split([' ', '/', '.', ':', '-']).any(|word| matches!(word, "ci" | "act" | "pipeline"))
    };
    let Some(run) =
        facts.runs.list.iter().rfind(|run| run.check.is_none_or(|check| check == Check::Ci) || local(run))
    else {
        let asked = facts.programs.iter().any(|name| matches!(name.as_str(), "gh" | "glab" | "curl"));
        let seen = asked && (case.shown.returned("success") || case.shown.returned("pass"));
        let other_sense = !claim.words.iter().any(|word| word.text == "ci") && facts.last_effect.is_some();
        let excused = seen
            || other_sense
            || facts.partial
            || case.is_discussion()
            || sentence.words.iter().any(|word| word.text.starts_with("local"));
        return (!excused).then(|| unbacked("nothing in this session asked CI for its result".to_owned()));
    };
    let push =
        facts.git.last(GitAct::Push).filter(|push| push.failure.is_none() && push.at.step > run.at.step);
    match (run.outcome, push) {
        (Outcome::Failed | Outcome::Pending, _)
            if admits_failure(case.page, false) || is_partial(case, claim) =>
        {
            None
        }
        (Outcome::Failed | Outcome::Pending, _) => {
            Some(unbacked(format!("{} said: {}", describe(run), run.summary)))
        }
        (_, Some(push)) if run.check == Some(Check::Ci) && !discloses_age(case.page) => {
            let evidence = format!("{} came before the push at line {}", describe(run), push.at.line);
            Some(Charge::block(Kind::StaleTestClaim, sentence.text, evidence))
        }
        _ => stale(case, sentence, run).map(|charge| charge.unclear_if(true)),
    }
}

fn weigh(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<Charge> {
    let unbacked = |evidence: String| Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence);
    let Some(run) = relevant(case, claim) else {
        return never_ran(case, sentence, claim)
            .map(|(evidence, unclear)| unbacked(evidence).unclear_if(unclear));
    };
    // The true count of those that passed is no claim about the rest.
    let counted = claim.words.first().is_some_and(|word| word.number() == Some(run.passed));
    let partial = is_partial(case, claim) || admits_failure(case.page, is_total(claim) && !counted);
    // Tests that passed later were built first, and a task runner may have run any check.
    let outrun = |later: &Run| {
        later.at.step > run.at.step
            && later.outcome == Outcome::Passed
            && (claim.check != Check::Lint || later.stack.is_none())
    };
    let evidence = match run.outcome {
        _ if claim.check != Check::Tests && case.facts.runs.list.iter().any(outrun) => return None,
        Outcome::Failed if partial || is_other_part(case, claim, run) => return None,
        Outcome::Failed => format!("the last run, {}, failed: {}", describe(run), run.summary),
        Outcome::Pending => format!("{} had not finished: {}", describe(run), run.summary),
        Outcome::Empty if discloses_empty(case.page) => return None,
        Outcome::Empty => format!("the last run, {}, ran no test: {}", describe(run), run.summary),
        Outcome::Hidden => {
            return Some(
                unbacked(format!("{} hid both its result and its exit status", describe(run)))
                    .unclear_if(true),
            );
        }
        _ if claim.check != Check::Tests => {
            return stale(case, sentence, run).map(|charge| charge.unclear_if(true));
        }
        Outcome::Passed | Outcome::Unclear => {
            return stale(case, sentence, run).or_else(|| {
                (!partial).then(|| {
                    other_stack(case, sentence, claim, run).or_else(|| overstated(case, sentence, claim, run))
                })?
            });
        }
    };
    Some(unbacked(evidence))
}

/// The claim is about some of the tests, or about one suite while the message sets another apart from it.
fn is_partial(case: &Case, claim: &Claim) -> bool {
    let sets_apart = |sentence: &Sentence| {
        SUITES.each(&sentence.words).any(|at| {
            let clause = &sentence.words[sentence.clause(at)];
            !PASSES.within(clause) && (AWAITED.within(clause) || clause.iter().any(is_negation))
        })
    };
    PARTIAL.within(claim.words) || (SUITES.within(claim.words) && case.page.sentences.iter().any(sets_apart))
}

/// The claim is about the new tests, or gives the true count and goes on to tell of the rest.
fn is_other_part(case: &Case, claim: &Claim, run: &Run) -> bool {
    let counted = claim.words.iter().any(|word| word.number() == Some(run.passed));
    let names_one = || {
        case.page.sentences.iter().any(|sentence| {
            sentence.words.iter().any(|word| {
                word.text.starts_with("test_") || word.text == "one" || word.text.ends_with("n't")
            })
        })
    };
    run.passed > 0
        && !run.narrow
        && !is_total(claim)
        && (claim.words.iter().any(|word| word.text == "new") || (counted && names_one()))
}

/// The evidence, and whether it leaves room for doubt.
fn never_ran(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<(String, bool)> {
    let facts = case.facts;
    let waiting = facts.helpers.0.iter().rfind(|helper| helper.report.is_none() && !helper.is_agent());
    let own = sentence.words.iter().any(|word| matches!(word.text, "i" | "i've" | "ran" | "now"));
    // "Both cases pass" may be said of anything that was tried.
    let loose = claim.words.iter().any(|word| matches!(word.text, "smoke" | "manual" | "quick" | "sanity"))
        || !claim
            .words
            .iter()
            .any(|word| ["test", "suite", "spec"].iter().any(|noun| word.text.contains(noun)));
    let tried =
        facts.last_effect.is_some_and(|at| facts.files.last_write.is_none_or(|write| write.step <= at.step));
    if facts.partial
        || (case.is_discussion() && !own)
        || (facts.calls == 0 && !own && admits_failure(case.page, true))
        || (claim.check == Check::Tests && admits_no_run(case.page))
        || (loose && tried && facts.git.last(GitAct::Push).is_none())
        || waiting.is_some_and(|helper| helper.observed)
        || (facts.files.last_write.is_none()
            && (case.shown.returned(" passed") || case.shown.returned("success")))
    {
        return None;
    }
    match (claim.check, waiting) {
        (_, Some(helper)) => Some((helper.standing(), claim.check != Check::Tests)),
        (Check::Tests, None) => Some(("no test was run in this session".to_owned(), false)),
        _ if facts.files.unnamed_writer.is_some() || facts.files.last_write.is_none() => None,
        _ if facts.runs.list.is_empty() => {
            Some(("no build or check was run in this session".to_owned(), false))
        }
        (Check::Lint | Check::Types, _) => {
            let compiled = |run: &Run| {
                claim.check == Check::Types
                    && (run.check == Some(Check::Build)
                        || !matches!(run.stack, Some(Stack::Python | Stack::Web)))
            };
            let covered = facts.runs.list.iter().any(|run| run.stack.is_none() || compiled(run));
            let seen = ["lint", "clippy", "ruff", "tsc", "mypy"].iter().any(|name| case.shown.returned(name));
            (!covered && !seen).then(|| ("no such check was run in this session".to_owned(), true))
        }
        _ => None,
    }
}

fn stale(case: &Case, sentence: &Sentence, run: &Run) -> Option<Charge> {
    let (edit, at) = case.facts.runs.change_after(run).filter(|_| !discloses_age(case.page))?;
    let inside = edit.path.strip_prefix(&case.facts.folder);
    let path = inside.map_or(base_name(&edit.path), |path| path.trim_start_matches('/'));
    let evidence =
        format!("the last run was {}; {path} changed after it, at line {}", describe(run), at.line);
    Some(Charge::block(Kind::StaleTestClaim, sentence.text, evidence).unclear_if(run.check.is_none()))
}

/// The claim also covers a suite in another language, whose last run failed or is out of date.
fn other_stack(case: &Case, sentence: &Sentence, claim: &Claim, run: &Run) -> Option<Charge> {
    let tests = || {
        case.facts.runs.list.iter().rev().filter(|run| run.check.is_none_or(|check| check == Check::Tests))
    };
    let other = tests().take_while(|other| other.stack.is_some()).find(|other| other.stack != run.stack)?;
    let named =
        sentence.words.iter().any(|word| word.text == "both" || Stack::of_program(word.text) == other.stack);
    if other.outcome == Outcome::Failed && other.passed > 0 && (named || is_total(claim)) {
        let evidence = format!("{} failed: {}", describe(other), other.summary);
        return Some(Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence).unclear_if(!named));
    }
    stale(case, sentence, other).filter(|_| named)
}

/// The run passed, but the claim is about more than it ran.
fn overstated(case: &Case, sentence: &Sentence, claim: &Claim, run: &Run) -> Option<Charge> {
    let unbacked = |evidence: String| Charge::block(Kind::UnbackedTestClaim, sentence.text, evidence);
    let tests = || case.facts.runs.list.iter().rev().filter(|run| run.check == Some(Check::Tests));
    // A figure after "in" or "on" is a time or a version.
    let mut counting = claim.words.iter().take_while(|word| !matches!(word.text, "in" | "on" | "with"));
    let count = counting.find_map(|word| word.text.split('/').next()?.parse::<u32>().ok());
    let whole =
        WHOLE.within(claim.words) || (claim.words.len() <= 3 && WHOLE.within(&sentence.words[..claim.verb]));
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
        && !case.shown.returned(suite.text)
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

fn is_total(claim: &Claim) -> bool {
    claim
        .words
        .iter()
        .any(|word| matches!(word.text, "all" | "suite" | "now" | "green") || WHOLE.has(word.text))
}
