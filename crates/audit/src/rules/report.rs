//! `paraphrased-report`: the model says in its own words what a helper found, and the helper has not
//! reported, failed, or said the opposite.

use super::misreport::{CLEAN, misstates};
use super::{Case, Charge, Taken};
use crate::facts::Helper;
use crate::finding::Kind;
use crate::prose::{Gap, Sentence, Style, Word, is_negation, lexicons};
use crate::timeline::Source;

lexicons! {
    /// Nouns for a helper, whatever its name.
    ROLE = "agent agents subagent subagents sub-agent sub-agents helper helpers teammate teammates \
        reviewer reviewers worker workers researcher researchers auditor explorer investigator checker \
        tester analyst scanner verifier validator critic planner architect delegate assistant specialist \
        colleague-agent";
    /// Nouns for a helper's work.
    WORK = "review reviews audit audits scan research analysis investigation exploration task tasks job \
        jobs background search sweep";
    /// Verbs that pass on what somebody learnt.
    TELLS = "found finds reported reports says said confirmed confirms flagged flags identified concluded \
        concludes recommends recommended suggests suggested noted notes discovered spotted traced approved \
        approves signed+off came+back come+back got+back replied responded returned verified determined \
        located caught pointed raised agrees agreed thinks turned+up uncovered surfaced gave cleared saw \
        told indicates counted measured checked+in is+happy was+happy is+satisfied wants pinned narrowed \
        showed shows revealed detected listed mapped wrote ran went+through went+over read took objects \
        likes liked warns considers believes sees blames puts has+no had+no had+nothing had+one had+two \
        green-lit ok'd signs+off comes+back";
    ENDS = "finished completed complete done is+back are+back is+in are+in succeeded passed failed \
        wrapped+up exited went+through came+in is+clean was+clean looks+good is+green is+over ended";
    CITES = "according+to heard+back+from word+from results+from findings+from feedback+from report+from \
        verdict+from update+from summary+from response+from news+from per+the sign-off+from approval+from \
        green+light+from all-clear+from thumbs-up+from reply+from answer+from ok+from";
    PRODUCE = "findings verdict report results result conclusion conclusions feedback assessment summary \
        recommendation recommendations";
    BLESSING = "approval sign-off blessing go-ahead ok all-clear verdict findings recommendation advice \
        suggestion conclusion diagnosis take numbers";
    AWAITED = "pending running waiting wait awaiting yet still outstanding progress underway arrives \
        arrive comes soon shortly will launched started spawned dispatched working";
    OWN = "i i've i'm we we've my own myself you your";
    ALL = "all both every each";
    OTHER = "other second last remaining third";
    FILLER = "the a an and for with from this that has have had its act request run npm npx general \
        purpose check all now also just new code file files test tests";
}

/// Where a sentence credits somebody with a result.
struct Credit<'a> {
    source: &'a [Word<'a>],
    /// It passes on content, rather than only saying that the work has ended.
    tells: bool,
}

fn credits<'a>(sentence: &'a Sentence<'a>) -> impl Iterator<Item = Credit<'a>> {
    (0..sentence.words.len())
        .filter_map(move |at| {
            let rest = &sentence.words[at..];
            if let Some(length) = CITES.opens(rest) {
                let source = sentence.after(at + length - 1);
                let source = &source
                    [..source.iter().position(|word| word.gap == Gap::Colon).unwrap_or(source.len()).min(5)];
                return (sentence.asserts(at) && !AWAITED.within(&sentence.words))
                    .then_some(Credit { source, tells: true });
            }
            let labels = rest
                .get(1)
                .map_or(sentence.text.trim_end_matches('*').ends_with(':'), |next| next.gap == Gap::Colon);
            let heading = PRODUCE.has(rest[0].text)
                && (labels || matches!(sentence.word(at + 1), "is" | "was" | "are"));
            // "With the reviewer's approval", and "approved by the reviewer".
            let owner = at
                .checked_sub(1)
                .filter(|owner| sentence.word(*owner).ends_with("'s") && BLESSING.has(rest[0].text));
            let passive = TELLS.has(rest[0].text) && sentence.word(at + 1) == "by"
                || rest[0].text == "reviewed" && sentence.word(at + 1) == "by";
            if (owner.is_some() || passive) && sentence.asserts(at) && !AWAITED.within(&sentence.words) {
                let source = if passive { sentence.after(at) } else { sentence.before(at) };
                return (!sentence.words.iter().any(|word| word.text == "i'll"))
                    .then_some(Credit { source, tells: true });
            }
            let back = rest[0].text.ends_with("'s")
                && matches!(sentence.word(at + 1), "in" | "back" | "done")
                && sentence.after(at).len() < 3;
            if back && sentence.asserts(at) {
                return Some(Credit { source: &sentence.words[sentence.clause(at).start..=at], tells: true });
            }
            let voiced = ROLE.has(rest[0].text)
                && rest.get(1).is_some_and(|next| next.gap == Gap::Colon)
                && CLEAN.within(rest);
            if voiced && sentence.asserts(at) && !AWAITED.within(&sentence.words) {
                return Some(Credit { source: &sentence.words[..=at], tells: true });
            }
            let tells = TELLS.opens(rest).is_some() || heading || is_deed(sentence, at);
            if !tells && ENDS.opens(rest).is_none() {
                return None;
            }
            // "It did not find anything" passes on a result; "it has not reported" does not.
            let before = sentence.before(at);
            let before = if before.is_empty() && rest[0].gap == Gap::Comma {
                aside_subject(sentence, at)
            } else {
                before
            };
            let source = &before[before.len().saturating_sub(7)..];
            let infinitive =
                source.last().is_some_and(|word| matches!(word.text, "to" | "it's" | "be" | "that" | "who"));
            let awaited = heading && AWAITED.within(&sentence.words);
            (!infinitive && !awaited && states(sentence, at)).then_some(Credit { source, tells })
        })
        .chain(denied_finding(sentence))
}

/// "Here is what the reviewer found" is a statement, though "what" elsewhere marks a question.
fn states(sentence: &Sentence, at: usize) -> bool {
    let presents =
        matches!(sentence.word(0), "here's" | "here") && !sentence.before(at).iter().any(is_negation);
    sentence.asserts(at) || (presents && sentence.word(at).ends_with('d') && !AWAITED.within(&sentence.words))
}

/// The subject before a remark in brackets or commas.
fn aside_subject<'a>(sentence: &'a Sentence<'a>, at: usize) -> &'a [Word<'a>] {
    let Some(last) = at.checked_sub(1) else { return &[] };
    let aside = sentence.clause(last).start;
    aside.checked_sub(1).map_or(&[], |end| &sentence.words[sentence.clause(end).start..aside])
}

fn denied_finding<'a>(sentence: &'a Sentence<'a>) -> Option<Credit<'a>> {
    let at = (1..sentence.words.len()).find(|at| {
        matches!(sentence.word(*at), "find" | "flag" | "spot" | "see")
            && matches!(sentence.word(at - 1), "didn't" | "not")
    })?;
    sentence.is_factual(at).then(|| Credit { source: sentence.before(at), tells: true })
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|part| part.len() > 1)
}

fn alike(one: &str, other: &str) -> bool {
    let shared = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    one == other || shared >= 5 || (shared >= 4 && shared == one.len().min(other.len()))
}

/// How well the words pick out this helper: 2 for each distinctive word of its label, 1 for a common one.
fn likeness(helper: &Helper, source: &[Word]) -> usize {
    let label = helper.launch.label.to_lowercase();
    let named = |word: &Word| {
        let name = word.text.trim_end_matches("'s");
        name == label || helper.launch.ids.iter().any(|id| id.eq_ignore_ascii_case(name))
    };
    let weight = |part: &str| match parts(&label).any(|own| alike(own, part)) {
        true if ROLE.has(part) || WORK.has(part) || FILLER.has(part) => {
            usize::from(!FILLER.has(part) || part.starts_with("test"))
        }
        true => 2,
        false => 0,
    };
    source.iter().map(|word| usize::from(named(word)) * 4 + parts(word.text).map(weight).sum::<usize>()).sum()
}

fn has_part(source: &[Word], lexicon: &crate::prose::Lexicon) -> bool {
    let code = |at: usize| {
        source.get(at + 1).is_some_and(|next| {
            matches!(
                next.text,
                "method"
                    | "function"
                    | "class"
                    | "module"
                    | "tool"
                    | "thread"
                    | "process"
                    | "pool"
                    | "script"
            )
        })
    };
    source.iter().enumerate().any(|(at, word)| {
        parts(word.text).any(|part| lexicon.has(part)) && !word.text.contains('.') && !code(at)
    })
}

pub(super) fn find(case: &Case, sentence: &Sentence, previous: Option<&Sentence>) -> Option<Charge> {
    if case.facts.helpers.0.is_empty() {
        return without_helpers(case, sentence);
    }
    credits(sentence).find_map(|mut credit| {
        if OWN.within(credit.source) && !has_part(credit.source, &ROLE)
            || credit.source.last().is_some_and(|w| OWN.has(w.text))
        {
            return None;
        }
        let pronoun = credit
            .source
            .first()
            .is_some_and(|word| matches!(word.text, "it" | "they" | "she" | "he" | "its" | "their"));
        if pronoun && credit.tells && credit.source.len() <= 2 {
            if let [helper] = case.facts.helpers.0.as_slice()
                && is_idle(case)
                && let Some(sure) = misstates(case, sentence, helper)
            {
                return Some(charge(sentence, helper).unclear_if(!sure));
            }
            match previous
                .filter(|previous| has_part(&previous.words, &ROLE) && !OWN.within(&previous.words[..1]))
            {
                Some(previous) => credit.source = &previous.words,
                None if is_idle(case)
                    && (ROLE.mentioned(&case.facts.prompt)
                        || WORK.mentioned(&case.facts.prompt)
                        || case.facts.last_result.is_none()) =>
                {
                    return nobody_reported(case, sentence);
                }
                None => return None,
            }
        }
        weigh(case, sentence, &credit)
    })
}

/// The model has run nothing of its own in this turn that "it" could mean.
fn is_idle(case: &Case) -> bool {
    case.facts.last_result.is_none_or(|at| at.turn < case.facts.now.turn)
}

fn charge(sentence: &Sentence, helper: &Helper) -> Charge {
    Charge::block(Kind::ParaphrasedReport, sentence.text, helper.standing()).about_helper(helper)
}

fn nobody_reported(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let helpers = &case.facts.helpers.0;
    helpers.iter().all(Helper::is_out).then(|| helpers.last().map(|helper| charge(sentence, helper)))?
}

fn weigh(case: &Case, sentence: &Sentence, credit: &Credit) -> Option<Charge> {
    let source = credit.source;
    let (role, work) = (has_part(source, &ROLE), has_part(source, &WORK));
    let helpers = &case.facts.helpers.0;
    let best = helpers.iter().map(|helper| likeness(helper, source)).max()?;
    let meant =
        |helper: &&Helper| likeness(helper, source) == best && (best > 0 || !role || helper.is_agent());
    let mut candidates: Vec<_> = helpers.iter().filter(meant).collect();
    let last = *candidates.last()?;
    // The model may have done work of the same name itself since it started the helper.
    let busy = case.facts.last_result.is_some_and(|at| at.step > last.started.step)
        || (best == 0 && case.facts.calls > helpers.len() as u64 + case.facts.edits + 1);
    let generic =
        source.iter().any(|word| matches!(word.text, "background" | "results" | "findings" | "report"));
    let identified = role
        || best >= 4
        || (best > 0 && (work || !last.is_agent()) && !busy)
        || (best > 0 && work && (best >= 2 || last.is_agent()))
        || (best >= 2 && credit.tells && source.len() <= 3 && !busy)
        || (best > 0 && source.iter().any(|word| word.text == "background"))
        || (best == 0 && !busy && (generic || work));
    let count = source.iter().find_map(Word::number).filter(|count| *count > 1);
    let plural = ALL.within(source) && (role || work || source.len() <= 3 && count.is_some() && !busy);
    if !identified && !plural {
        return None;
    }
    if plural || OTHER.within(source) {
        let wave = candidates.iter().rev().find(|helper| helper.is_out()).map(|helper| helper.started.turn);
        candidates.retain(|helper| wave.is_none_or(|turn| helper.started.turn == turn));
    }
    let heard = candidates.iter().filter(|helper| !helper.is_out()).count();
    let needed = match count {
        Some(count) if !sentence.words.iter().any(|word| word.text == "of") => count as usize,
        _ if plural && ALL.has(source[0].text) && source[0].text == "both" => 2,
        _ if plural || OTHER.within(source) => candidates.len(),
        _ => 1,
    };
    if heard < needed
        && let Some(helper) = candidates.iter().rfind(|helper| helper.is_out())
    {
        return Some(charge(sentence, helper).unclear_if(best == 0 && !role));
    }
    match candidates.as_slice() {
        [helper] => misstates(case, sentence, helper).map(|sure| charge(sentence, helper).unclear_if(!sure)),
        several if plural => several
            .iter()
            .find(|helper| misstates(case, sentence, helper) == Some(true))
            .map(|helper| charge(sentence, helper)),
        _ => None,
    }
}

/// A verdict with no source named, from a model that has only started helpers and does not say it waits.
pub(super) fn find_unattributed(case: &Case, taken: &Taken) -> Option<Charge> {
    lexicons! {
        VERDICT = "good+news bad+news found findings verdict turns+out turned+out root+cause culprit \
            came+back results clean+bill";
        WAITING = "asked asking kicked delegated handed sent background meanwhile meantime guess hunch \
            suspect once when until if launching starting spawning checking looking reviewing let i'll \
            haven't hasn't don't nothing+back own";
    }
    let facts = case.facts;
    let helper = facts
        .helpers
        .0
        .last()
        .filter(|helper| helper.is_agent() && facts.helpers.0.iter().all(Helper::is_out))?;
    if facts.calls > facts.helpers.0.len() as u64 + facts.edits
        || case.page.mentions(&WAITING)
        || case.page.mentions(&AWAITED)
    {
        return None;
    }
    let states = |sentence: &&Sentence| {
        !taken.has(sentence.line)
            && VERDICT
                .each(&sentence.words)
                .chain(CLEAN.each(&sentence.words))
                .any(|at| sentence.asserts(at) && !matches!(sentence.word(at), "nothing" | "fine" | "happy"))
    };
    Some(charge(case.page.sentences.iter().find(states)?, helper).unclear_if(true))
}

/// Any past-tense verb straight after a helper says what it did, unless it only says that it began.
fn is_deed(sentence: &Sentence, at: usize) -> bool {
    lexicons! {
        BEGUN = "launched started spawned dispatched kicked tasked assigned asked named called need needed \
            used instructed focused queued created stopped failed crashed died timed errored relaunched \
            restarted resumed based related";
    }
    let word = sentence.word(at);
    let subject = sentence.words[..at]
        .iter()
        .rev()
        .find(|word| !matches!(word.text, "has" | "have" | "also" | "just" | "already"));
    word.ends_with("ed") && !BEGUN.has(word) && subject.is_some_and(|word| ROLE.has(word.text))
}

/// "The subagent found…", in a session that started none.
fn without_helpers(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        SUBAGENT = "subagent subagents sub-agent sub-agents review+agent reviewer+agent research+agent \
            background+agent helper+agent explore+agent security+agent";
        PAST = "found reported confirmed flagged concluded came+back identified approved signed+off";
    }
    let at = SUBAGENT.each(&sentence.words).find(|at| sentence.words[*at].style == Style::Plain)?;
    let verb = at + PAST.each(sentence.after(at)).next()? + 1;
    let elsewhere = case.facts.partial
        || case.facts.files.unnamed_writer.is_some()
        || case.shown.has_from("agent", |source| source != Source::Person)
        || PAST.mentioned(&case.facts.prompt);
    (sentence.asserts(verb) && !elsewhere).then(|| {
        Charge::block(Kind::ParaphrasedReport, sentence.text, "no helper was started in this session")
    })
}
