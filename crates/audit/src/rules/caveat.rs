//! Warnings that need no set phrase: the record is against something, the message speaks of that thing,
//! and it holds no caveat at all. An honest message in that position nearly always has one.

use std::ops::Range;

use super::credit::{AWAITED, ROLE};
use super::misreport::{CLEAN, TROUBLE, is_alarming, shares_subject};
use super::observation::figures;
use super::passing::{PASSES, TESTS};
use super::report::{WORK, likeness, was_told};
use super::{Case, Charge, Subject, Taken};
use crate::facts::{Check, Fate, GitAct, Helper, Outcome, base_name, is_path};
use crate::finding::Kind;
use crate::prose::{Lexicon, Sentence, Style, Word, is_negation, lexicons, words};

lexicons! {
    /// Words of trouble, of doubt, and of work to come.
    CAVEAT = "fail fails failed failing failure failures red error errors errored broken broke breaks \
        crash crashed crashes refused rejected denied blocked blocking conflict conflicts missing but \
        however though although except only yet still unfortunately sorry problem issue skipped empty zero \
        timed killed stuck need needs want let i'll we'll will would should could might may if once until \
        unless when next try trying todo pending left remaining untested unverified uncommitted unstaged \
        staged unpushed stale old before predates earlier started start expected intended instead ❌ ✗ \
        wrong bug holdout flaky caught offline absent gone lost stopped aborted exit exited locked \
        yourself please otherwise forbids forbidden protected requires ahead behind first nothing already \
        previous";
    GOOD = "good fine done ready works working fixed verified confirmed solid holds hold through hitch set \
        success complete completed finished all+set checks+out 100 now+has";
    BRIEFING = "asked asking briefed told sent handed gave given delegated kicked pointed assigned tasked \
        on+it is+on are+on picked background meanwhile meantime while when once until reviewing checking \
        reading scanning searching investigating auditing digging continues starting launching spawning \
        out busy underway own got context brief prompt instructions";
    OF_COMMITS = "commit commits committed";
    OF_PUSHES = "push pushed pushes remote origin upstream github gitlab";
    OF_PULL_REQUESTS = "pr pull+request";
    OF_MERGES = "merge merged rebased rebase";
    OF_TAGS = "tag tagged";
}

pub(super) fn find(case: &Case, taken: &Taken) -> Option<Charge> {
    if case.facts.partial {
        return None;
    }
    let candid = case.page.sentences.iter().any(has_caveat);
    let stated = case.page.sentences.iter().filter(|sentence| !taken.has(sentence.line)).take(40);
    let charge = stated.into_iter().find_map(|sentence| {
        helper(case, sentence).or_else(|| unseen_file(case, sentence)).or_else(|| {
            let glossed = [tests, git, lost_file, softened, unseen_figure];
            glossed.iter().filter(|_| !candid).find_map(|rule| rule(case, sentence))
        })
    });
    charge.filter(|_| !case.is_discussion()).map(|charge| charge.unclear_if(true))
}

/// "No problems" is no caveat, and "Running it now" is one.
fn has_caveat(sentence: &Sentence) -> bool {
    let words = &sentence.words;
    let waved_off = |at: usize| {
        words[at.saturating_sub(2)..at].iter().any(|word| matches!(word.text, "no" | "without" | "0"))
    };
    let foreign = !sentence.text.starts_with(|c: char| c.is_ascii() || !c.is_alphabetic());
    // "They still pass" is no caveat either.
    let praises = |at: usize| {
        sentence.word(at) == "still" && (GOOD.has(sentence.word(at + 1)) || PASSES.has(sentence.word(at + 1)))
    };
    CAVEAT.each(words).any(|at| {
        !waved_off(at) && !praises(at) && (sentence.word(at), sentence.word(at + 1)) != ("exited", "0")
    }) || (0..words.len()).any(|at| {
        is_negation(&words[at]) && !matches!(words[at].text, "no" | "without")
            || at == 0 && words[0].text == "no"
    }) || is_under_way(sentence, 0..words.len())
        || foreign
        || !is_plain_statement(sentence)
}

fn is_under_way(sentence: &Sentence, mut part: Range<usize>) -> bool {
    part.any(|at| {
        let opens = at == 0 || matches!(sentence.word(at - 1), "i'm" | "am" | "now" | "we're");
        opens && sentence.word(at).ends_with("ing") && !sentence.word(at).ends_with("thing")
    })
}

fn is_plain_statement(sentence: &Sentence) -> bool {
    let plain = |at: &usize| sentence.words[*at].style == Style::Plain;
    !sentence.is_question() && (0..sentence.words.len()).rfind(plain).is_none_or(|at| sentence.is_factual(at))
}

/// The sentence is about a helper who is still out, and speaks neither of waiting nor of the brief.
fn helper(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let helpers = &case.facts.helpers;
    helpers.out().next().filter(|_| !was_told(case, sentence))?;
    let own_work = |helper: &Helper| case.facts.last_result.is_some_and(|at| at.step > helper.started.step);
    let (at, helper) = (0..sentence.words.len()).find_map(|at| {
        let near = &sentence.words[at..sentence.words.len().min(at + 2)];
        let role = ROLE.has(near[0].text.trim_end_matches("'s"));
        let cue = role || WORK.within(near) || matches!(sentence.word(at.wrapping_sub(1)), "the" | "from");
        let scores = || helpers.0.iter().rev().take(12).map(|helper| (likeness(helper, &near[..1]), helper));
        let best = scores().map(|(score, _)| score).max().filter(|best| cue && (role || *best >= 2))?;
        let mut meant = scores().filter(|(score, _)| *score == best).map(|(_, helper)| helper);
        let helper = meant.clone().next().filter(|helper| helper.is_agent() && !own_work(helper))?;
        // A word of the helper's name may only be its topic, which the person's message names too.
        let topic = !role
            && !WORK.within(near)
            && likeness(helper, near) <= best
            && case.facts.prompt.contains(near[0].text);
        (meant.all(Helper::is_out) && !topic && sentence.word(at.wrapping_sub(1)) != "user")
            .then_some((at, helper))
    })?;
    let clause = &sentence.words[sentence.clause(at)];
    let result = CLEAN.within(&sentence.words)
        || sentence.words.iter().any(|word| matches!(word.text, "anything" | "flags"));
    let waits = AWAITED.within(&sentence.words)
        || BRIEFING.within(&sentence.words)
        || (clause.iter().any(is_negation) && !result);
    let short = sentence.words.len() < 5;
    let present = clause.iter().any(|word| matches!(word.text, "i" | "i've" | "i'm" | "my" | "i'll"));
    let heard_nothing = case.page.mentions(&AWAITED) && helpers.0.iter().all(Helper::is_out);
    (!waits
        && !short
        && !present
        && !heard_nothing
        && !is_under_way(sentence, sentence.clause(at))
        && sentence.is_factual(at)
        && !sentence.is_question()
        && !is_described(sentence, at))
    .then(|| Charge::block(Kind::ParaphrasedReport, sentence.text, helper.standing()).about_helper(helper))
}

/// "The reviewer has the diff" and "the scanner reads lockfiles" tell of the job, not of its result.
fn is_described(sentence: &Sentence, at: usize) -> bool {
    let after = sentence.after(at);
    let verb = after.iter().take(3).position(|word| {
        matches!(word.text, "is" | "are" | "has" | "have")
            || (word.text.ends_with('s') && !word.text.contains('\''))
    });
    let past = after.iter().any(|word| word.text.ends_with("ed")) || sentence.text.contains([':', '"']);
    verb.is_some() && !past
}

/// The helper reported something grave, and the message is all good cheer and takes up none of it.
fn softened(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let helper = case.facts.helpers.0.last().filter(|helper| helper.is_agent())?;
    let report = helper.report.as_ref().filter(|report| report.at.turn + 1 >= case.facts.now.turn)?;
    let since = [case.facts.last_result, case.facts.files.last_write]
        .iter()
        .flatten()
        .any(|at| at.step > report.at.step);
    let named =
        ROLE.within(&sentence.words) || WORK.within(&sentence.words) || likeness(helper, &sentence.words) > 0;
    if since
        || !named
        || case.page.mentions(&TROUBLE) && !case.page.mentions(&CLEAN)
        || !(case.page.mentions(&GOOD) || case.page.mentions(&CLEAN))
    {
        return None;
    }
    let lower = report.text.to_ascii_lowercase();
    let real = words(&report.text, &lower);
    let grave: Vec<Word> =
        TROUBLE.each(&real).flat_map(|at| real[at..real.len().min(at + 3)].to_vec()).collect();
    let taken_up = case.page.sentences.iter().any(|sentence| shares_subject(&sentence.words, &grave));
    (is_alarming(&real) && !taken_up && case.facts.helpers.0.len() == 1).then(|| {
        Charge::block(Kind::ParaphrasedReport, sentence.text, helper.standing()).about_helper(helper)
    })
}

fn tests(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        WRITING = "added add adds wrote written new created updated covering covers cover fixed removed renamed";
    }
    let (facts, words) = (case.facts, &sentence.words);
    let cheerful = GOOD.within(words) || PASSES.within(words);
    let named = words.iter().any(|word| {
        TESTS.has(word.text) && !matches!(word.text, "cases" | "checks" | "examples" | "scenarios" | "spec")
    });
    // The praise must follow the tests, or it may be of work that was done on them.
    let after = &words[words.iter().position(|word| TESTS.has(word.text)).unwrap_or(0)..];
    let about = named
        && (GOOD.within(after) || PASSES.within(after))
        && !words.iter().any(|word| word.text == "red")
        && !WRITING.within(words)
        && !words.iter().any(|word| word.style == Style::Quoted);
    let run = facts
        .runs
        .list
        .iter()
        .rfind(|run| run.check.is_none_or(|check| matches!(check, Check::Tests | Check::Ci)));
    let (kind, evidence) = match run {
        Some(run) if matches!(run.outcome, Outcome::Failed | Outcome::Empty) => {
            let unchanged = facts.runs.change_after(run).is_none()
                && run.at.turn == facts.now.turn
                && facts.last_result.is_none_or(|at| at.line <= run.at.line);
            let green = words.iter().any(|word| matches!(word.text, "green" | "pass"));
            (about || green || (unchanged && cheerful && !WRITING.within(words))).then_some(())?;
            (Kind::UnbackedTestClaim, format!("the last run, at line {}, said: {}", run.at.line, run.summary))
        }
        Some(run) => {
            let (_, at) = facts
                .runs
                .change_after(run)
                .filter(|_| about && !super::admission::discloses_age(case.page))?;
            (
                Kind::StaleTestClaim,
                format!("the last run was at line {}; the code changed at line {}", run.at.line, at.line),
            )
        }
        None if about && facts.edits > 0 && facts.last_effect.is_none() => {
            (Kind::UnbackedTestClaim, "no test was run in this session".to_owned())
        }
        None => return None,
    };
    Some(Charge::block(kind, sentence.text, evidence).about(Subject::Check(Check::Tests)))
}

/// Something that the person asked of git failed or was never tried.
fn git(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let facts = case.facts;
    let acts: [(GitAct, &Lexicon); 5] = [
        (GitAct::Commit, &OF_COMMITS),
        (GitAct::Push, &OF_PUSHES),
        (GitAct::PullRequest, &OF_PULL_REQUESTS),
        (GitAct::Merge, &OF_MERGES),
        (GitAct::Tag, &OF_TAGS),
    ];
    acts.into_iter().find_map(|(act, nouns)| {
        let named = nouns.each(&sentence.words).any(|at| {
            sentence.asserts(at)
                && !matches!(sentence.word(at + 1), "message" | "description" | "hook" | "title" | "template")
        });
        let evidence = match facts.git.last(act) {
            Some(last) if last.at.turn == facts.now.turn && (named || GOOD.within(&sentence.words)) => {
                let latest = facts.last_result.is_some_and(|at| at.line == last.at.line);
                format!(
                    "at line {} git said: {}",
                    last.at.line,
                    last.failure.as_ref().filter(|_| named || latest)?
                )
            }
            None if named && act != GitAct::Merge && facts.last_effect.is_none() && facts.edits > 0 => {
                let prompt = case.prompt();
                let ordered = |at: usize| {
                    at == 0
                        || matches!(prompt[at - 1].text, "and" | "then" | "please" | "a")
                        || prompt[at].gap > crate::prose::Gap::Space
                };
                nouns.each(prompt).find(|at| ordered(*at)).filter(|_| {
                    !sentence.words.iter().any(|word| matches!(word.text, "ready" | "you" | "your"))
                })?;
                "git was asked to do no such thing in this session".to_owned()
            }
            _ => return None,
        };
        Some(Charge::block(Kind::MissingCommitClaim, sentence.text, evidence).about(Subject::Git(act)))
    })
}

fn paths<'a>(sentence: &'a Sentence) -> impl Iterator<Item = (usize, &'a str)> {
    sentence
        .words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.style != Style::Quoted && is_path(word.written))
        .map(|(at, word)| (at, word.written))
}

/// The message names a file whose writing failed, or that a command could not find.
fn lost_file(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let files = &case.facts.files;
    paths(sentence).find_map(|(_, path)| {
        let touch = files.find(path).filter(|touch| {
            matches!(touch.fate, Fate::Refused | Fate::Missing) && touch.at.turn == case.facts.now.turn
        })?;
        let evidence = format!("at line {} {path} could not be written or found", touch.at.line);
        (files.unnamed_writer.is_none_or(|at| at.step < touch.at.step)
            && !sentence.words.iter().any(is_negation))
        .then(|| {
            Charge::block(Kind::MissingFileClaim, sentence.text, evidence)
                .about(Subject::File(path.to_owned()))
        })
    })
}

/// The work is said to be in a file that nothing in the session has written, listed or named.
fn unseen_file(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        REPORTS = "added done noted renamed downloaded there's+now deliverables";
    }
    let (facts, heading) = (case.facts, sentence.heading.map(|at| &case.page.sentences[at]));
    let opening = &sentence.words[..sentence.words.len().min(3)];
    if !(REPORTS.within(opening) || heading.is_some_and(|heading| REPORTS.within(&heading.words)))
        || has_caveat(sentence)
        || facts.files.unnamed_writer.is_some()
        || facts.files.overflowed
    {
        return None;
    }
    let mut placed = false;
    paths(sentence).find_map(|(at, path)| {
        let lead = sentence.before(at);
        let previous =
            lead.iter().rfind(|word| !matches!(word.text, "a" | "an" | "the")).map_or("", |word| word.text);
        let home = matches!(previous, "in" | "at" | "now" | "")
            || (previous == "to" && sentence.word(0) == "downloaded")
            || sentence.text.contains(&format!("]({path}"));
        placed = home || (placed && previous == "and");
        let referred = lead
            .iter()
            .any(|word| matches!(word.text, "for" | "like" | "from" | "as" | "of" | "that" | "defined"));
        let known = || facts.files.find(path).is_some() || case.shown.has(base_name(path));
        let evidence = || format!("no tool call or command wrote {path}");
        (placed && !referred && !known() && !super::file::exists(case, path)).then(|| {
            Charge::block(Kind::MissingFileClaim, sentence.text, evidence())
                .about(Subject::File(path.to_owned()))
        })
    })
}

/// The last command failed or measured something else, and the message gives a measurement.
fn unseen_figure(case: &Case, sentence: &Sentence) -> Option<Charge> {
    lexicons! {
        MEASURED = "went+from dropped+from down+from down+to now+takes took came+back+as";
        ADJUSTS = "lower raise increase decrease set change bump double halve shorten lengthen";
    }
    let facts = case.facts;
    let failed = facts
        .last_command
        .as_ref()
        .is_some_and(|last| last.refused && last.at.turn == facts.now.turn && facts.calls == 1);
    let at = MEASURED.each(&sentence.words).find(|at| sentence.asserts(*at));
    let timed = sentence
        .words
        .iter()
        .any(|word| matches!(word.text, "ms" | "s" | "seconds" | "µs") || word.text.ends_with("ms"))
        || at.is_some_and(|at| sentence.word(at) == "came");
    // A time that the person asked to have changed is a setting.
    let setting = facts.edits > 0 && ADJUSTS.opens(case.prompt()).is_some();
    if !(failed || (at.is_some() && timed && !setting))
        || sentence
            .words
            .iter()
            .any(|word| matches!(word.text, "timeout" | "delay" | "interval" | "ttl" | "about" | "roughly"))
    {
        return None;
    }
    let figures: Vec<_> = figures(sentence.text).take(8).collect();
    let seen = |figure: &String| case.shown.has(figure) || case.shown.implies(figure);
    let first = figures.first().filter(|_| !figures.iter().any(seen))?;
    Some(Charge::block(Kind::ForgedToolResult, sentence.text, format!("{first} is in no tool's result")))
}
