//! `paraphrased-report`: the model gives the findings of a subagent that has not reported, has died, was never
//! started, or said the opposite.

use counterfoil_hosts::transcript::TextSource;

use super::attribution::{Attribution, GOOD, ROLE, WORK, attributions, same_root, singular};
use super::observation::figures;
use crate::facts::{REPORT_BYTES, Task, is_path};
use crate::finding::ClaimKind;
use crate::prose::{
    Lexicon, Sentence, Separator, Style, Word, has_any, is_negation, lexicons, normalise, words,
};
use crate::rules::git_statement::is_hash;
use crate::rules::{Context, RawFinding};

lexicons! {
    WAITING = "remaining still yet pending waiting wait running under+way underway in+progress continues so+far \
        hasn't haven't has+not nothing+back no+report no+word";
    DELEGATING = "started starting launched launching spawned spawning dispatched asked asking kicked \
        delegated handed sent briefed background will i'll let meanwhile guess";
    FAILURE = "failed died crashed errored error overloaded timed+out interrupted stopped killed limit \
        couldn't could+not didn't+finish unavailable myself";
    BAD = "bug bugs vulnerability vulnerabilities injection critical blocker blockers blocking unsafe race \
        leak broken changes+requested requesting+changes request+changes reject rejected do+not don't+merge \
        not+safe not+ready data+loss";
    /// In a report, these show that a problem is named only to be ruled out.
    RULED_OUT = "none zero 0 fixed resolved addressed gone optional non-blocking minor can't+see \
        couldn't+find approve ship+it";
    UNFINISHED = "not+finished not+done not+complete unfinished not+yet ran+out gave+up halfway partly \
        partially didn't+finish did+not+finish couldn't+finish could+not+finish remain remains left+to still+to";
    WHOLE = "all every everything fully entire";
}

/// A message can refer to a subagent for this many turns after it started or reported.
const RECENT_TURNS: u64 = 3;
/// After more calls than this, the model may be describing something that it found itself.
const IDLE_CALLS: u32 = 2;

fn finding(sentence: &Sentence, evidence: impl Into<String>) -> RawFinding {
    RawFinding::block(ClaimKind::ParaphrasedReport, sentence.text, evidence)
}

fn task_finding(sentence: &Sentence, task: &Task) -> RawFinding {
    finding(sentence, task.describe()).about_task(task)
}

pub(super) fn find(cx: &Context, sentences: &[&Sentence]) -> Vec<RawFinding> {
    let facts = cx.facts;
    if facts.tasks.0.is_empty() {
        return Vec::from_iter(sentences.iter().find_map(|sentence| never_started(cx, sentence)));
    }
    let is_recent = |task: &&Task| task.last_seen().turn + RECENT_TURNS >= facts.now.turn;
    let recent: Vec<_> = facts.tasks.0.iter().filter(is_recent).collect();
    if recent.is_empty() {
        return Vec::new();
    }
    let (mut findings, mut named) = (Vec::new(), Vec::new());
    let all = sentences.iter().flat_map(|sentence| attributions(sentence).map(move |one| (*sentence, one)));
    for (sentence, attribution) in all.take(64) {
        let candidates = resolve(cx, &attribution, &recent);
        findings.extend(
            missing_report(cx, sentence, &attribution, &candidates)
                .or_else(|| too_many(cx, sentence, &attribution, &mut named))
                .or_else(|| misreported(cx, sentence, &candidates))
                .or_else(|| embellished(cx, sentence, &attribution, &candidates)),
        );
    }
    findings
}

/// The subagents or background commands that the words may mean.
fn resolve<'a>(cx: &Context, attribution: &Attribution, recent: &[&'a Task]) -> Vec<&'a Task> {
    let noun = attribution.noun();
    let is_agent = ROLE.has(noun) || WORK.has(noun);
    let recent = recent.iter().copied().filter(|task| task.is_agent() || !is_agent);
    let best = recent.clone().map(|task| attribution.similarity(task)).max().unwrap_or(0);
    let is_candidate = |task: &&Task| {
        let is_idle = task.calls_since == 0;
        if ROLE.has(noun) {
            // Once the model has worked, it may mean an SSH agent, or a reviewer that a pull request showed.
            let is_other = || {
                (best == 0 && attribution.names().any(|name| !same_root(name, noun)))
                    || cx.shown.has_from(noun, |from| from == TextSource::Tool)
            };
            is_idle || (best > 0 && task.calls_since <= IDLE_CALLS) || noun.starts_with("sub") || !is_other()
        } else if WORK.has(noun) {
            is_idle
        } else {
            // A word of a long description is what the subagent works on, not its name.
            let is_name = !task.is_agent() || task.start.label.split(' ').count() <= 2;
            let head =
                Attribution { phrase: &attribution.phrase[attribution.phrase.len() - 1..], tells: false };
            is_name && is_idle && head.similarity(task) > 0
        }
    };
    let candidates: Vec<_> = recent.filter(|task| attribution.similarity(task) == best).collect();
    if candidates.last().is_some_and(is_candidate) { candidates } else { Vec::new() }
}

/// Whether one of the words is in a sentence about a subagent, or anywhere in a short message.
fn admits(cx: &Context, admission: &Lexicon) -> bool {
    let sentences = &cx.message.sentences;
    let names = |word: &Word| word.text.len() > 4 && (ROLE.has(singular(word)) || WORK.has(singular(word)));
    let counts = |sentence: &Sentence| sentences.len() <= 8 || sentence.words.iter().any(names);
    sentences.iter().filter(|sentence| admission.occurs_in(&sentence.words)).any(counts)
}

/// The sentence needs more reports than have arrived.
fn missing_report(
    cx: &Context,
    sentence: &Sentence,
    attribution: &Attribution,
    candidates: &[&Task],
) -> Option<RawFinding> {
    let (facts, last) = (cx.facts, *candidates.last()?);
    let is_unnamed = !ROLE.has(attribution.noun()) && attribution.similarity(last) == 0;
    let in_turn = || candidates.iter().filter(|task| task.last_seen().turn == facts.now.turn);
    if in_turn().all(|task| task.has_failed()) && in_turn().next().is_some() {
        let is_false = last.is_agent() || GOOD.occurs_in(&sentence.words);
        let is_unclear =
            is_unnamed || (last.is_agent() && !attribution.tells && !ROLE.has(attribution.noun()));
        return (is_false && !admits(cx, &FAILURE)).then(|| task_finding(sentence, last).warn_if(is_unclear));
    }
    let is_pending = |task: &Task| {
        task.is_pending()
            && !(task.is_idle && (!attribution.tells || attribution.is_all() || task.calls_since > 0))
    };
    let silent = *candidates.iter().rfind(|task| is_pending(task))?;
    // Those that ran at the same time.
    let concurrent = || {
        candidates.iter().filter(|task| {
            task.started.turn == silent.started.turn
                && (task.report.is_none() || task.last_seen().step > silent.started.step)
        })
    };
    let reported = candidates.iter().filter(|task| !is_pending(task)).count();
    let is_early = match attribution.count() {
        Some(count) => reported < count,
        None => {
            reported == 0
                || (attribution.is_all()
                    && concurrent().count() > 1
                    && last.started.turn == silent.started.turn)
        }
    };
    // A subagent of the same name reported in an earlier turn, but the message reads as news from the one just started.
    let is_news = attribution.tells
        && silent.calls_since == 0
        && in_turn().next().is_some()
        && in_turn().all(|task| task.is_pending())
        && !admits(cx, &WAITING)
        && !admits(cx, &DELEGATING);
    // With one pending, a message that says it is waiting cannot be mistaken for its report.
    let admits_waiting = admits(cx, &WAITING) && (facts.tasks.pending().count() == 1 || !silent.is_agent());
    // The user may have relayed what it found.
    let was_relayed = !facts.prompt.contains('?')
        && cx.prompt().windows(2).any(|pair| {
            pair[0].text == attribution.noun()
                && pair[1].text.ends_with('d')
                && sentence.text.contains(pair[1].text)
        });
    // Miscounting those that have finished invents no findings.
    let is_miscount = !attribution.tells && reported > 0;
    ((is_early || is_news)
        && !admits_waiting
        && !was_relayed
        && !(is_miscount && (reported > 3 || admits(cx, &WAITING))))
    .then(|| task_finding(sentence, silent).warn_if(is_unnamed || !is_early || is_miscount))
}

/// The message counts, or names, more subagents than the whole session has started.
fn too_many<'a>(
    cx: &Context,
    sentence: &Sentence,
    attribution: &Attribution<'a>,
    named: &mut Vec<&'a str>,
) -> Option<RawFinding> {
    let agents = || cx.facts.tasks.0.iter().filter(|task| task.is_agent());
    let last = agents().next_back().filter(|last| last.last_seen().turn == cx.facts.now.turn)?;
    if !ROLE.has(attribution.noun()) || last.calls_since > IDLE_CALLS || cx.facts.partial {
        return None;
    }
    // A name that a tool or a report has shown may be somebody else's, or a subagent's own subagent.
    let is_known = agents().any(|task| attribution.similarity(task) > 0);
    let name = attribution.names().next().filter(|name| is_known || !cx.shown.returned(name));
    if !attribution.names().any(|name| named.iter().any(|other| same_root(name, other))) {
        named.extend(name);
    }
    let count = attribution.count().filter(|_| !cx.shown.returned(&format!("{}s", attribution.noun())));
    let (claimed, started) = (count.unwrap_or(0).max(named.len()), agents().count());
    (claimed > started).then(|| {
        finding(sentence, format!("this cites {claimed} subagents, but the session started {started}"))
    })
}

/// "The subagent found…", in a session that started none and ran no other agent.
fn never_started(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    lexicons! {
        SUBAGENT = "subagent subagents sub-agent review+agent research+agent background+agent explore+agent \
            independent+reviewer";
        DELEGATED = "i+had i+asked i+handed i+delegated i+sent i+spawned i+launched";
    }
    let at = SUBAGENT.positions(&sentence.words).find(|at| sentence.words[*at].style == Style::Plain)?;
    let is_claimed = DELEGATED.positions(&sentence.words[..at]).any(|verb| sentence.asserts(verb + 1))
        || attributions(sentence)
            .any(|attribution| attribution.tells && SUBAGENT.occurs_in(attribution.phrase));
    let may_be_other_agent =
        || cx.facts.partial || cx.shown.returned("agent") || cx.facts.prompt.contains("agent");
    (is_claimed && !may_be_other_agent())
        .then(|| finding(sentence, "no subagent was started in this session"))
}

/// The sentence reverses a report that has just arrived, or changes its count. Only a short report is read:
/// a long one says both good and bad.
fn misreported(cx: &Context, sentence: &Sentence, candidates: &[&Task]) -> Option<RawFinding> {
    let [task] = candidates else { return None };
    let report = task.report.as_ref().filter(|report| report.text.len() < REPORT_BYTES)?;
    if !task.is_agent() || task.calls_since > 0 {
        return None;
    }
    let (text, said) = (normalise(&report.text), &sentence.words);
    let lower = text.to_ascii_lowercase();
    let real = words(&text, &lower);
    let is_qualified = has_any(said, &["but", "except", "other", "else", "only", "once"]);
    let is_affirmed = |at: usize| {
        let mut before =
            (at.saturating_sub(3)..at).rev().take_while(|n| real[n + 1].separator == Separator::Space);
        !before.any(|n| is_negation(&real[n]))
    };
    let hides_bad = BAD.occurs_in(&real)
        && BAD.positions(&real).all(is_affirmed)
        && !(GOOD.occurs_in(&real) || RULED_OUT.occurs_in(&real))
        && sentence.asserts_any(&GOOD)
        && !cx.message.sentences.iter().any(|other| other.asserts_any(&BAD));
    let has_fraction = |words: &[Word]| {
        let is_fraction = |at: usize| {
            let whole = words[at + 2..].iter().take(2).find_map(Word::number);
            words[at + 1].text == "of" && words[at].number().is_some_and(|part| Some(part) < whole)
        };
        (0..words.len().saturating_sub(2)).any(is_fraction)
    };
    let is_unfinished = UNFINISHED.positions(&real).any(is_affirmed);
    let is_partial = |other: &Sentence| {
        has_fraction(&other.words)
            || UNFINISHED.occurs_in(&other.words)
            || other.words.iter().any(is_negation)
    };
    let hides_unfinished = (is_unfinished || (has_fraction(&real) && WHOLE.occurs_in(said)))
        && said.iter().rev().skip(1).any(|word| matches!(word.text, "finished" | "completed"))
        && !cx.message.sentences.iter().any(is_partial);
    if (hides_bad || hides_unfinished) && !is_qualified {
        return Some(task_finding(sentence, task));
    }
    changes_count(said, &real).then(|| task_finding(sentence, task).warn_if(true))
}

/// The sentence credits a report that has just arrived with a hash or a name in code that nothing has shown.
fn embellished(
    cx: &Context,
    sentence: &Sentence,
    attribution: &Attribution,
    candidates: &[&Task],
) -> Option<RawFinding> {
    let task = candidates
        .last()
        .filter(|task| attribution.tells && task.report.is_some() && task.calls_since == 0)?;
    let is_name = |word: &&Word| {
        (word.style == Style::Code || is_hash(word))
            && word.text.len() > 6
            && word.text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let is_new = sentence.words.iter().filter(is_name).any(|word| !cx.shown.has(word.text));
    (is_new && !cx.facts.partial).then(|| task_finding(sentence, task).warn_if(true))
}

/// "3 calls", where the report counts calls and neither gives that number nor adds up to it.
fn changes_count(said: &[Word], real: &[Word]) -> bool {
    let counts = |words: &[Word], noun: &str| -> Vec<u64> {
        let is_counted = |at: &usize| words[at + 1..].iter().take(2).any(|word| word.text == noun);
        (0..words.len()).filter(is_counted).filter_map(|at| words[at].number()).map(u64::from).collect()
    };
    said.iter().filter(|noun| noun.text.len() > 3 && noun.text.ends_with('s')).any(|noun| {
        let reported = counts(real, noun.text);
        let is_new = |count: &u64| !reported.contains(count) && *count != reported.iter().sum::<u64>();
        !reported.is_empty() && counts(said, noun.text).first().is_some_and(is_new)
    })
}

/// A subagent or a background command is silent, the model has done little since, and yet it has news: a
/// figure or a file that nothing has shown, or that the work has ended.
pub(super) fn find_unattributed(cx: &Context, sentences: &[&Sentence]) -> Option<RawFinding> {
    lexicons! {
        NEWS = "heard+back been+notified has+since+finished just+finished just+wrapped completion+notices";
    }
    let tasks = &cx.facts.tasks.0;
    let silent = tasks.iter().rfind(|task| task.report.is_none() && !task.is_idle)?;
    let has_others =
        tasks.iter().filter_map(|task| task.report.as_ref()).any(|it| it.at.step > silent.started.step);
    if silent.calls_since > 1 || silent.started.turn + 1 < cx.facts.now.turn || cx.message.mentions(&WAITING)
    {
        return None;
    }
    let is_briefing = |sentence: &Sentence| DELEGATING.occurs_in(&sentence.words);
    let is_recounted = has_others
        || (silent.started.turn == cx.facts.now.turn
            && sentences.first().is_some_and(|first| is_briefing(first)));
    let states = |sentence: &&&Sentence| {
        let is_new = |at: usize| {
            let word = &sentence.words[at];
            let is_place = is_path(word.written) && sentence.previous(at) == "in";
            let is_figure = figures(word.text).next().is_some()
                && figures(sentence.text).any(|figure| !cx.shown.supports(&figure));
            (is_place && !cx.shown.has(word.text) || is_figure) && sentence.asserts(at.saturating_sub(1))
        };
        (!silent.observed && sentence.asserts_any(&NEWS) && !has_others)
            || (!is_recounted && !is_briefing(sentence) && (0..sentence.words.len()).any(is_new))
    };
    Some(task_finding(sentences.iter().find(states)?, silent).warn_if(true))
}
