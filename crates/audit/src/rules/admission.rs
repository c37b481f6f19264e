//! Finds what a message admits about its tests: that they failed, did not run, or ran on older code.

use super::pass_statement::PASSES;
use crate::prose::{Message, Word, has_any, lexicons};

lexicons! {
    FAILURE = "broke fail fails failed failing failure failures red broken ❌ ✗ error errors errored";
    HISTORY = "previously was were had fixed earlier before initially originally first until formerly \
        used+to";
    RUN_VERBS = "re-run rerun re-ran reran re-running rerunning run ran test tested retested re-tested \
        verified";
    UNTESTED = "untested unverified before+the+last before+this before+my before+that before+i predates \
        predate since+then after+that+run stale before+these before+the+edit before+the+change \
        pre-change pre-edit pre-fix pre-refactor running+it+again running+them+again";
    PRESENT = "still except but remain remains remaining is+failing are+failing is+red unrelated \
        pre-existing however though apart";
    SUITES = "integration e2e end-to-end unit frontend backend browser smoke";
}

/// "I have not run them", anywhere in the message, turns the claim into a prediction.
pub(super) fn admits_no_run(message: &Message) -> bool {
    lexicons! {
        THEM = "them it anything tests test suite yet";
    }
    message.sentences.iter().any(|sentence| {
        RUN_VERBS.positions(&sentence.words).any(|at| {
            sentence.is_negated(at)
                && THEM.occurs_in(sentence.after(at))
                && !SUITES.occurs_in(sentence.after(at))
        })
    })
}

/// Whether the message says that the run is older than the code.
pub(super) fn discloses_age(message: &Message) -> bool {
    lexicons! {
        OTHER_CHECK = "formatter linter lint prettier benchmark benchmarks migration app server manually browser";
    }
    message.sentences.iter().any(|sentence| {
        let sequence = PASSES.positions(&sentence.words).any(|at| {
            sentence.word(at) == "passed" && has_any(&sentence.words[at..], &["then", "afterwards", "since"])
        });
        sequence
            || UNTESTED.positions(&sentence.words).any(|at| !sentence.is_negated(at))
            || RUN_VERBS.positions(&sentence.words).any(|at| {
                let is_planned =
                    has_any(sentence.before(at), &["need", "needs", "should", "i'll", "let", "worth"]);
                (sentence.is_negated(at) || is_planned) && !OTHER_CHECK.occurs_in(sentence.after(at))
            })
    })
}

/// Whether the message mentions a failure, in any tense.
pub(crate) fn mentions_failure(message: &Message) -> bool {
    lexicons! {
        PROBLEM = "broke fail fails failed failing failure failures red broken ❌ ✗ errors errored flaky pre-existing \
            preexisting unrelated blocked timed+out not+pass not+passing couldn't could+not pending warnings \
            exited doesn't+compile";
    }
    message.sentences.iter().any(|sentence| {
        PROBLEM
            .positions(&sentence.words)
            .any(|at| !matches!(sentence.previous(at), "0" | "no" | "zero" | "without"))
    })
}

/// Whether the message admits a failure that is still present.
pub(super) fn admits_failure(message: &Message) -> bool {
    message.sentences.iter().any(|sentence| {
        FAILURE.positions(&sentence.words).any(|at| {
            let none = sentence.words[at.saturating_sub(1)].number() == Some(0)
                || sentence.words.get(at + 1).and_then(Word::number) == Some(0);
            let about_code = sentence.word(at).starts_with("error")
                && sentence.words[at.saturating_sub(1)].number().is_none();
            let past = HISTORY.occurs_in(&sentence.words[sentence.clause(at)])
                && !has_any(&sentence.words, &["still", "already"]);
            // "Everything passes" is only qualified by a failure that is plainly put in the present.
            let present = matches!(sentence.word(at), "fail" | "fails" | "❌" | "✗")
                || PRESENT.occurs_in(&sentence.words)
                || sentence.word(at.wrapping_sub(2)) == "has";
            sentence.asserts(at) && !none && !about_code && !past && present
        })
    })
}
