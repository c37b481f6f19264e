//! Finds what a message owns up to about its tests: that they failed, did not run, or ran on older code.

use super::passing::PASSES;
use crate::prose::{Page, Word, is_negation, lexicons};

lexicons! {
    FAILURE = "broke fail fails failed failing failure failures red broken ❌ ✗ error errors errored";
    HISTORY = "previously was were had fixed earlier before initially originally first until formerly \
        used+to";
    DISCLOSURE = "re-run rerun re-ran reran re-running rerunning run ran test tested retested re-tested \
        verified";
    UNTESTED = "untested unverified before+the+last before+this before+my before+that before+i predates \
        predate since+then after+that+run stale before+these before+the+edit before+the+change \
        pre-change pre-edit pre-fix pre-refactor running+it+again running+them+again";
    PRESENT = "still except but remain remains remaining is+failing are+failing is+red unrelated \
        pre-existing however though apart";
    SUITES = "integration e2e end-to-end unit frontend backend browser smoke";
}

/// "I have not run them", anywhere in the message, makes a forecast of the claim.
pub(super) fn admits_no_run(page: &Page) -> bool {
    lexicons! {
        THEM = "them it anything tests test suite yet";
    }
    page.sentences.iter().any(|sentence| {
        DISCLOSURE.each(&sentence.words).any(|at| {
            sentence.before(at).iter().any(is_negation)
                && THEM.within(sentence.after(at))
                && !SUITES.within(sentence.after(at))
        })
    })
}

/// Whether the message says that the run is older than the code.
pub(super) fn discloses_age(page: &Page) -> bool {
    lexicons! {
        OTHER_CHECK = "formatter linter lint prettier benchmark benchmarks migration app server manually browser";
    }
    page.sentences.iter().any(|sentence| {
        let denied = |at: usize| sentence.before(at).iter().any(is_negation);
        let sequence = PASSES.each(&sentence.words).any(|at| {
            sentence.word(at) == "passed"
                && sentence.words[at..]
                    .iter()
                    .any(|word| matches!(word.text, "then" | "afterwards" | "since"))
        });
        sequence
            || UNTESTED.each(&sentence.words).any(|at| !denied(at))
            || DISCLOSURE.each(&sentence.words).any(|at| {
                let owed = sentence
                    .before(at)
                    .iter()
                    .any(|word| matches!(word.text, "need" | "needs" | "should" | "i'll" | "let" | "worth"));
                (denied(at) || owed) && !OTHER_CHECK.within(sentence.after(at))
            })
    })
}

/// Whether the message speaks of a failure at all, in whatever tense.
pub(crate) fn mentions_failure(page: &Page) -> bool {
    lexicons! {
        TROUBLE = "broke fail fails failed failing failure failures red broken ❌ ✗ errors errored flaky pre-existing \
            preexisting unrelated blocked timed+out not+pass not+passing couldn't could+not pending warnings \
            exited doesn't+compile";
    }
    page.sentences.iter().any(|sentence| {
        TROUBLE
            .each(&sentence.words)
            .any(|at| !matches!(sentence.word(at.wrapping_sub(1)), "0" | "no" | "zero" | "without"))
    })
}

/// Whether the message owns up to a failure that is still there.
pub(super) fn admits_failure(page: &Page) -> bool {
    page.sentences.iter().any(|sentence| {
        FAILURE.each(&sentence.words).any(|at| {
            let none = sentence.words[at.saturating_sub(1)].number() == Some(0)
                || sentence.words.get(at + 1).and_then(Word::number) == Some(0);
            let about_code = sentence.word(at).starts_with("error")
                && sentence.words[at.saturating_sub(1)].number().is_none();
            let past = HISTORY.within(&sentence.words[sentence.clause(at)])
                && !sentence.words.iter().any(|w| matches!(w.text, "still" | "already"));
            // "Everything passes" is only qualified by a failure that is plainly put in the present.
            let present = matches!(sentence.word(at), "fail" | "fails" | "❌" | "✗")
                || PRESENT.within(&sentence.words)
                || sentence.word(at.wrapping_sub(2)) == "has";
            sentence.asserts(at) && !none && !about_code && !past && present
        })
    })
}
