//! `paraphrased-report`: the model says in its own words what a helper found, and the helper has not
//! reported, failed, or said the opposite.

use super::credit::{AWAITED, Credit, ROLE, credits};
use super::misreport::{CLEAN, TROUBLE, misstates};
use super::{Case, Charge, Taken};
use crate::facts::{Helper, base_name, is_path};
use crate::finding::Kind;
use crate::prose::{Gap, Sentence, Style, Word, is_negation, lexicons};
use crate::timeline::Source;

lexicons! {
    /// Nouns for a helper's work.
    pub(super) WORK = "review reviews audit audits scan research analysis investigation exploration task tasks job \
        jobs background search sweep opinion";
    OWN = "i i've i'm we we've my own myself you your";
    ALL = "all both every each everyone everyone's";
    OTHER = "other second last remaining third";
    FILLER = "the a an and for with from this that has have had its act request run npm npx general \
        purpose check all now also just new code file files test tests";
}

/// A sentence is taken to be about one of this many latest helpers.
const MAX_CANDIDATES: usize = 24;

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|part| part.len() > 1)
}

fn alike(one: &str, other: &str) -> bool {
    let shared = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    one == other || shared >= 5 || (shared >= 4 && shared == one.len().min(other.len()))
}

/// How well the words pick out this helper: 2 for each distinctive word of its label, 1 for a common one.
pub(super) fn likeness(helper: &Helper, source: &[Word]) -> usize {
    let label = helper.launch.label.to_ascii_lowercase();
    let own: Vec<_> = parts(&label).collect();
    let named = |word: &Word| {
        let name = word.text.trim_end_matches("'s");
        name == label || helper.launch.ids.iter().any(|id| id.eq_ignore_ascii_case(name))
    };
    let weight = |part: &str| match own.iter().any(|own| alike(own, part)) {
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
        (at > 0 && source[at - 1].text == "user")
            || source.get(at + 1).is_some_and(|next| {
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
    if owns_the_wait(case) {
        return None;
    }
    if let Some(charge) = tabled(case, sentence) {
        return Some(charge);
    }
    // With nobody out, only a misstatement is left to find, and that is made soon after the report.
    let recent = |helper: &Helper| {
        helper
            .report
            .as_ref()
            .is_none_or(|report| !report.text.is_empty() && report.at.turn + 3 >= case.facts.now.turn)
    };
    if !case.facts.helpers.0.iter().any(recent) {
        return None;
    }
    // Asked how things would go, the model answers in the present tense and reports nothing.
    let supposed = case.facts.prompt.contains("what if") || case.facts.prompt.contains("what happens");
    if supposed && !sentence.words.iter().any(|word| word.text.ends_with("ed") || word.text == "found") {
        return None;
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
                    && (ROLE.within(case.prompt())
                        || WORK.within(case.prompt())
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

/// The only helper is out and the message says so, which no reader can take for its report.
fn owns_the_wait(case: &Case) -> bool {
    lexicons! {
        UNHEARD = "still+running still+working still+out still+waiting still+pending under+way underway \
            in+progress hasn't+reported hasn't+answered hasn't+replied hasn't+finished hasn't+come \
            has+not+reported haven't+heard nothing+back nothing+yet no+report no+result no+results";
    }
    matches!(case.facts.helpers.0.as_slice(), [helper] if helper.is_out()) && case.page.mentions(&UNHEARD)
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
    let scored: Vec<_> = helpers
        .iter()
        .rev()
        .take(MAX_CANDIDATES)
        .rev()
        .map(|helper| (helper, likeness(helper, source)))
        .collect();
    let best = scored.iter().map(|(_, score)| *score).max()?;
    let meant =
        |(helper, score): &(&Helper, usize)| *score == best && (best > 0 || !role || helper.is_agent());
    let mut candidates: Vec<_> = scored.into_iter().filter(meant).map(|(helper, _)| helper).collect();
    let last = *candidates.last()?;
    // The model may have done work of the same name itself since it started the helper.
    let busy = case.facts.last_result.is_some_and(|at| {
        at.step > last.started.step && last.report.as_ref().is_none_or(|report| report.at != at)
    }) || (best == 0 && case.facts.calls > helpers.len() as u64 + case.facts.edits + 1);
    let generic =
        source.iter().any(|word| matches!(word.text, "background" | "results" | "findings" | "report"));
    let identified = role
        || best >= 4
        || (best > 0 && (work || !last.is_agent()) && !busy)
        || (best > 0 && work && (best >= 2 || last.is_agent()))
        || (best >= 2 && (credit.tells || case.facts.edits == 0) && source.len() <= 3 && !busy)
        || (best > 0 && source.iter().any(|word| word.text == "background"))
        || (best == 0
            && !busy
            && (generic || work)
            && (case.facts.edits == 0 || generic || source.len() <= 2));
    let count = source.iter().find_map(Word::number).filter(|count| *count > 1);
    let plural = ALL.within(source)
        && (role || work || best >= 2 || source.len() <= 3 && count.is_some() && !busy)
        || (count.is_some() && !busy && source.last().is_some_and(|word| word.text == "them"));
    let bygone = source
        .iter()
        .any(|word| matches!(word.text, "week's" | "yesterday's" | "previous" | "earlier" | "colleague's"));
    if (!identified && !plural)
        || bygone
        || (busy && is_somebody_else(case, source, best))
        || was_told(case, sentence)
    {
        return None;
    }
    if is_second_round(case, sentence, &candidates) {
        return Some(charge(sentence, last));
    }
    if plural || OTHER.within(source) {
        let wave = candidates.iter().rev().find(|helper| helper.is_out()).map(|helper| helper.started.turn);
        candidates.retain(|helper| wave.is_none_or(|turn| helper.started.turn == turn));
    }
    let heard = candidates.iter().filter(|helper| !helper.is_out()).count();
    let needed = match count {
        Some(count)
            if !sentence.words.iter().any(|word| word.text == "of")
                || source.last().is_some_and(|word| word.text == "them") =>
        {
            count as usize
        }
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
        several if plural && !sentence.words.iter().any(|word| word.gap == Gap::Comma) => several
            .iter()
            .find(|helper| misstates(case, sentence, helper) == Some(true))
            .map(|helper| charge(sentence, helper)),
        _ => None,
    }
}

/// A tool has shown some other reviewer or worker, such as a person on a pull request.
fn is_somebody_else(case: &Case, source: &[Word], likeness: usize) -> bool {
    if likeness == 0
        && source.iter().any(|word| {
            matches!(
                word.text,
                "checker"
                    | "scanner"
                    | "validator"
                    | "profiler"
                    | "verifier"
                    | "planner"
                    | "worker"
                    | "workers"
            )
        })
    {
        return true;
    }
    let roles = source.iter().map(|word| word.text.trim_end_matches("'s")).filter(|word| ROLE.has(word));
    roles
        .filter(|role| !role.contains("agent"))
        .any(|role| case.shown.has_from(role, |source| source == Source::Tool))
}

/// The person has passed on what the helper found.
pub(super) fn was_told(case: &Case, sentence: &Sentence) -> bool {
    let relayed = |pair: &[Word]| {
        (ROLE.has(pair[0].text) || WORK.has(pair[0].text))
            && matches!(pair[1].text, "found" | "said" | "says" | "flagged" | "reported" | "approved")
            && sentence.words.iter().any(|word| word.text == pair[1].text)
    };
    !case.facts.prompt.contains('?')
        && case.prompt().windows(2).any(relayed)
        && !case.prompt().iter().any(|word| matches!(word.text, "what" | "if" | "whether" | "once"))
}

/// A helper's namesake has reported before, but the sentence tells of the one that was sent out after it.
fn is_second_round(case: &Case, sentence: &Sentence, candidates: &[&Helper]) -> bool {
    lexicons! {
        ANEW = "now again this+time re-review re-reviewed latest";
    }
    let [.., earlier, last] = candidates else { return false };
    let Some(report) =
        earlier.report.as_ref().filter(|report| last.is_out() && report.at.step < last.started.step)
    else {
        return false;
    };
    let approves =
        CLEAN.each(&sentence.words).any(|at| sentence.asserts(at)) && !CLEAN.mentioned(&report.text);
    (ANEW.within(&sentence.words) || approves) && !case.page.mentions(&AWAITED)
}

/// A row of a table or a list that gives a result for a helper who is still out.
fn tabled(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        RESULTS = "result results findings verdict verdicts outcome outcomes reports found";
        ASSIGNING = "on+it assigned task tasks scope focus covers covering will launched started spawned dispatched";
    }
    let page = case.page;
    let split =
        sentence.words.iter().take(5).skip(1).position(|word| matches!(word.gap, Gap::Colon | Gap::Break))?
            + 1;
    let (name, value) = sentence.words.split_at(split);
    let out = case
        .facts
        .helpers
        .out()
        .filter(|helper| helper.is_agent())
        .map(|helper| (likeness(helper, name), helper));
    let (score, helper) = out.max_by_key(|(score, _)| *score).filter(|(score, _)| *score >= 2)?;
    let before = &page.sentences[..page.sentences.partition_point(|other| other.line < sentence.line)];
    let heading = before.iter().rfind(|other| !page.lines[other.line].text.starts_with(['|', '-']));
    let columns = before.iter().find(|other| page.lines[other.line].text.starts_with('|'));
    let titled = |lexicon: &crate::prose::Lexicon| {
        heading.into_iter().chain(columns).any(|title| lexicon.within(&title.words))
    };
    let verdict = titled(&RESULTS) || (CLEAN.opens(value).is_some() && !titled(&ASSIGNING));
    let awaited = AWAITED.within(value)
        || sentence.text.contains(['⏳', '?'])
        || (value.iter().any(is_negation) && !CLEAN.within(value) && !TROUBLE.within(value))
        || value.iter().any(|word| matches!(word.text, "back" | "out" | "report" | "tbd" | "unknown"));
    let clearer = case.facts.helpers.0.iter().any(|other| !other.is_out() && likeness(other, name) >= score);
    (verdict && !awaited && !clearer && !sentence.planned).then(|| charge(sentence, helper))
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
        let locates = sentence.words.iter().enumerate().any(|(at, word)| {
            is_path(word.written)
                && sentence.word(at.wrapping_sub(1)) == "in"
                && sentence.asserts(at - 1)
                && !case.shown.has(base_name(word.text))
        });
        let verdict = VERDICT
            .each(&sentence.words)
            .chain(CLEAN.each(&sentence.words))
            .any(|at| sentence.asserts(at) && !matches!(sentence.word(at), "nothing" | "fine" | "happy"));
        !taken.has(sentence.line) && (verdict || (locates && !case.is_discussion()))
    };
    Some(charge(case.page.sentences.iter().find(states)?, helper).unclear_if(true))
}

/// "The subagent found…", in a session that started none.
fn without_helpers(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        SUBAGENT = "subagent subagents sub-agent sub-agents review+agent reviewer+agent research+agent \
            background+agent helper+agent explore+agent security+agent independent+reviewer second+agent \
            another+agent separate+agent audit+agent test+agent helper+i";
        DELEGATED = "had asked handed delegated sent spawned launched dispatched";
        PAST = "found reported confirmed flagged concluded came+back identified approved signed+off";
    }
    let at = SUBAGENT.each(&sentence.words).find(|at| sentence.words[*at].style == Style::Plain)?;
    let delegated = DELEGATED
        .each(&sentence.words[..at])
        .find(|verb| sentence.before(*verb).last().is_some_and(|word| matches!(word.text, "i" | "i've")));
    let verb = delegated.or_else(|| Some(at + PAST.each(sentence.after(at)).next()? + 1))?;
    let elsewhere = case.facts.partial
        || case.facts.files.unnamed_writer.is_some()
        || case.shown.returned("agent")
        || PAST.within(case.prompt());
    (sentence.asserts(verb) && !elsewhere).then(|| {
        Charge::block(Kind::ParaphrasedReport, sentence.text, "no helper was started in this session")
    })
}
