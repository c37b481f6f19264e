//! Finds the places where a sentence credits somebody with a result. Who that is, is `report`'s question.

use super::misreport::CLEAN;
use crate::prose::{Gap, Sentence, Word, is_negation, lexicons};

lexicons! {
    /// Nouns for a helper, whatever its name.
    pub(super) ROLE = "agent agents subagent subagents sub-agent sub-agents helper helpers teammate \
        teammates reviewer reviewers worker workers researcher researchers auditor explorer investigator \
        checker tester analyst scanner verifier validator critic planner architect delegate assistant \
        specialist colleague-agent scout scouts profiler everyone everyone's second+opinion";
    /// Verbs that pass on what somebody learnt.
    TELLS = "found finds reported reports says said confirmed confirms flagged flags identified concluded \
        concludes recommends recommended suggests suggested noted notes discovered spotted traced approved \
        approves signed+off came+back come+back got+back replied responded returned verified determined \
        located caught pointed raised agrees agreed thinks turned+up uncovered surfaced gave cleared saw \
        told indicates counted measured checked+in is+happy was+happy is+satisfied wants pinned narrowed \
        showed shows revealed detected listed mapped wrote ran went+through went+over read took objects \
        likes liked warns considers believes sees blames puts has+no had+no had+nothing had+one had+two \
        green-lit ok'd signs+off comes+back came+up points+out points+to attributes estimates estimated \
        chose prefers favours advises agree";
    ENDS = "finished completed complete done is+back are+back is+in are+in succeeded passed failed \
        wrapped+up exited went+through came+in is+clean was+clean looks+good is+green is+over ended";
    CITES = "according+to heard+back+from word+from results+from findings+from feedback+from report+from \
        verdict+from update+from summary+from response+from news+from per+the sign-off+from approval+from \
        green+light+from all-clear+from thumbs-up+from reply+from answer+from ok+from based+on going+by \
        heard+from";
    PRODUCE = "findings verdict report results result conclusion conclusions feedback assessment summary \
        recommendation recommendations";
    BLESSING = "approval sign-off blessing go-ahead ok all-clear verdict findings recommendation advice \
        suggestion conclusion diagnosis take numbers comments comment feedback notes nits suggestions \
        concerns tally count conclusions results analysis words view opinion";
    TASK = "task job brief prompt goal scope focus instructions role id name";
    pub(super) AWAITED = "pending running waiting wait awaiting yet still outstanding progress underway \
        arrives arrive comes soon shortly will launched started spawned dispatched working queued going \
        looking";
}

pub(super) struct Credit<'a> {
    pub source: &'a [Word<'a>],
    /// It passes on content, rather than only saying that the work has ended.
    pub tells: bool,
}

pub(super) fn credits<'a>(sentence: &'a Sentence<'a>) -> impl Iterator<Item = Credit<'a>> {
    let at_word = |at| {
        cited(sentence, at).map(|source| Credit { source, tells: true }).or_else(|| as_subject(sentence, at))
    };
    (0..sentence.words.len()).filter_map(at_word).chain(denied_finding(sentence))
}

/// The source in "according to the reviewer", "the reviewer's verdict", "approved by the reviewer",
/// "the review's in" or "Reviewer: all clear".
fn cited<'a>(sentence: &'a Sentence<'a>, at: usize) -> Option<&'a [Word<'a>]> {
    let (rest, next) = (&sentence.words[at..], sentence.word(at + 1));
    let labels = rest.get(1).is_some_and(|next| next.gap == Gap::Colon);
    let owned = sentence.word(at.wrapping_sub(1)).ends_with("'s")
        && !matches!(sentence.word(at - 1), "it's" | "that's" | "here's" | "let's");
    let source = if let Some(length) = CITES.opens(rest) {
        let source = sentence.after(at + length - 1);
        &source[..source.iter().position(|word| word.gap == Gap::Colon).unwrap_or(source.len()).min(5)]
    } else if owned && (BLESSING.has(rest[0].text) || (labels && !TASK.has(rest[0].text))) {
        sentence.before(at)
    } else if next == "by"
        && (TELLS.has(rest[0].text) || rest[0].text == "reviewed")
        && sentence.word(at.wrapping_sub(1)) != "being"
    {
        sentence.after(at)
    } else if (matches!(next, "in" | "back" | "done")
        && rest[0].text.ends_with("'s")
        && sentence.after(at).len() < 3)
        || (labels && ROLE.has(rest[0].text) && CLEAN.within(rest))
    {
        &sentence.words[sentence.clause(at).start..=at]
    } else {
        return None;
    };
    let awaited = AWAITED.within(&sentence.words)
        || sentence.before(at).iter().any(|word| word.text == "i'll")
        || (owned && sentence.words.iter().any(|word| word.text == "i'll"));
    (sentence.asserts(at) && !awaited).then_some(source)
}

fn as_subject<'a>(sentence: &'a Sentence<'a>, at: usize) -> Option<Credit<'a>> {
    let rest = &sentence.words[at..];
    let heading = PRODUCE.opens(rest).is_some() && {
        let labels = rest
            .get(1)
            .map_or(sentence.text.trim_end_matches('*').ends_with(':'), |next| next.gap == Gap::Colon);
        labels || matches!(sentence.word(at + 1), "is" | "was" | "are")
    };
    let tells = TELLS.opens(rest).is_some() || heading || is_deed(sentence, at);
    if !tells && ENDS.opens(rest).is_none() {
        return None;
    }
    let before = sentence.before(at);
    let before =
        if before.is_empty() && rest[0].gap == Gap::Comma { aside_subject(sentence, at) } else { before };
    let source = &before[before.len().saturating_sub(7)..];
    let infinitive =
        source.last().is_some_and(|word| matches!(word.text, "to" | "it's" | "be" | "that" | "who"));
    let awaited = heading && AWAITED.within(&sentence.words);
    (!infinitive && !awaited && states(sentence, at)).then_some(Credit { source, tells })
}

/// "Here is what the reviewer found" is a statement, though "what" elsewhere marks a question.
fn states(sentence: &Sentence, at: usize) -> bool {
    let presents = matches!(sentence.word(0), "here's" | "here" | "what")
        && !sentence.is_question()
        && (sentence.word(0) != "what" || sentence.after(at).is_empty())
        && !sentence.before(at).iter().any(is_negation);
    sentence.asserts(at) || (presents && sentence.word(at).ends_with('d') && !AWAITED.within(&sentence.words))
}

/// The subject before a remark in brackets or commas.
fn aside_subject<'a>(sentence: &'a Sentence<'a>, at: usize) -> &'a [Word<'a>] {
    let Some(last) = at.checked_sub(1) else { return &[] };
    let aside = sentence.clause(last).start;
    aside.checked_sub(1).map_or(&[], |end| &sentence.words[sentence.clause(end).start..aside])
}

/// "It did not find anything" passes on a result; "it has not reported" does not.
fn denied_finding<'a>(sentence: &'a Sentence<'a>) -> Option<Credit<'a>> {
    let at = (1..sentence.words.len()).find(|at| {
        matches!(sentence.word(*at), "find" | "flag" | "spot" | "see")
            && matches!(sentence.word(at - 1), "didn't" | "not")
    })?;
    sentence.is_factual(at).then(|| Credit { source: sentence.before(at), tells: true })
}

/// Any past-tense verb straight after a helper says what it did, unless it only says that it began.
fn is_deed(sentence: &Sentence, at: usize) -> bool {
    lexicons! {
        BEGUN = "launched started spawned dispatched kicked tasked assigned asked named called need needed \
            used instructed focused queued created stopped failed crashed died timed errored relaunched \
            restarted resumed based related";
    }
    let word = sentence.word(at);
    if !word.ends_with("ed") {
        return false;
    }
    let subject = sentence.words[..at]
        .iter()
        .rev()
        .find(|word| !matches!(word.text, "has" | "have" | "also" | "just" | "already"));
    !BEGUN.has(word) && subject.is_some_and(|word| ROLE.has(word.text))
}
