//! `missing-commit-claim`: "committed", "pushed" and "opened a pull request", held against git's receipts.

use std::path::Path;

use super::git_act::{OPENS, OWN, PULL_REQUEST, TRUNK, acts, is_hash};
use super::{Case, Charge, Subject};
use crate::evidence::Answer;
use crate::facts::{GitAct, base_name, is_path};
use crate::finding::Kind;
use crate::prose::{Sentence, Word, lexicons};

lexicons! {
    OF_GIT = "commit commits committed push pushed merge merged git pr pull tag branch land landed main ship";
    HASH_CUE = "commit commits committed pushed hash sha head landed merged tagged revision branch \
        went+in";
}

pub(super) fn find(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let charge = |evidence: String| {
        Charge::block(Kind::MissingCommitClaim, sentence.text, evidence).unclear_if(case.facts.partial)
    };
    let mut acts = acts(sentence);
    // "Lockfiles are committed" reports nothing, unless git or some change is what the turn is about.
    if !acts.is_empty() && !sentence.words.iter().any(|word| matches!(word.text, "i" | "i've")) {
        let general = sentence
            .words
            .iter()
            .any(|word| matches!(word.text, "might" | "each" | "usually" | "normally" | "every" | "whereas"));
        let worked = case.facts.files.last_write.is_some() || case.facts.last_result.is_some();
        if general || case.is_discussion() || !(worked || OF_GIT.within(case.prompt())) {
            acts.clear();
        }
    }
    if let Some(evidence) = invented_number(case, sentence, &acts)
        .or_else(|| unclean(case, sentence))
        .or_else(|| untyped(case, sentence))
    {
        return Some(charge(evidence));
    }
    if acts.is_empty() && !sentence.words.iter().any(is_hash) {
        return None;
    }
    let row = case.page.lines[sentence.line].text.starts_with(['|', '-', '*'])
        && sentence.words.iter().any(is_hash)
        && case.page.mentions(&HASH_CUE);
    let cued = !acts.is_empty() || row || HASH_CUE.within(&sentence.words);
    let hashes = (0..sentence.words.len()).filter(|at| cued && is_hash(&sentence.words[*at]));
    let mut vouched = false;
    for at in hashes {
        let stated = !acts.is_empty()
            || (row && !sentence.planned && !case.page.mentions(&crate::prose::ILLUSTRATION))
            || HASH_CUE.each(&sentence.words).any(|cue| sentence.asserts(cue) && cue.abs_diff(at) <= 4);
        let hash = sentence.word(at);
        let looked_up = case.facts.last_command.as_ref().is_some_and(|last| {
            !last.refused && last.command.starts_with("git") && last.command.contains(&hash[..7])
        });
        if looked_up || case.shown.has(&hash[..7]) {
            vouched |= case.facts.files.last_write.is_none();
            continue;
        }
        let workspace = case.evidence.workspace.filter(|_| stated);
        match workspace
            .map_or(Answer::Unknown, |workspace| workspace.commit(Path::new(&case.facts.folder), hash))
        {
            Answer::Confirmed => vouched = true,
            Answer::Denied(why) => return Some(charge(format!("no tool printed {hash}, and {why}"))),
            Answer::Unknown if stated && !crate::prose::ILLUSTRATION.within(&sentence.words) => {
                return Some(charge(format!("no tool printed {hash}")));
            }
            Answer::Unknown => {}
        }
    }
    let unproven = acts.into_iter().filter(|act| !(vouched && *act == GitAct::Commit));
    unproven.into_iter().find_map(|act| Some(charge(weigh(case, sentence, act)?).about(Subject::Git(act))))
}

/// The number of a pull request that is said to have been opened, if no tool gave that number.
fn invented_number(case: &Case, sentence: &Sentence, acts: &[GitAct]) -> Option<String> {
    let opened = acts.contains(&GitAct::PullRequest);
    sentence.words.iter().enumerate().filter(|(_, word)| !word.simple).find_map(|(at, word)| {
        let linked = || {
            word.text.contains("/pull/") || word.text.contains("/issues/") && case.facts.last_result.is_none()
        };
        let number =
            if opened && word.text.starts_with('#') && PULL_REQUEST.has(sentence.word(at.wrapping_sub(1))) {
                &word.text[1..]
            } else if word.text.len() > 12
                && linked()
                && (opened
                    || OPENS.opens(&sentence.words).is_some()
                    || case.facts.git.last(GitAct::PullRequest).is_some())
            {
                base_name(word.text)
            } else {
                return None;
            };
        (number.parse::<u32>().is_ok() && !case.shown.has(number))
            .then(|| format!("no tool printed the number {number}"))
    })
}

/// "I stashed it" or "created the branch", with no such git command in the session.
fn untyped(case: &Case, sentence: &Sentence) -> Option<String> {
    let (at, commands) = sentence.words.iter().enumerate().find_map(|(at, word)| match word.text {
        "stashed" => Some((at, &["git stash"][..])),
        "created"
            if sentence.after(at).iter().take(3).any(|word| word.text == "branch")
                && OF_GIT.within(case.prompt()) =>
        {
            Some((at, &["git branch", "git checkout", "git switch", "git worktree", "git push"][..]))
        }
        _ => None,
    })?;
    let facts = case.facts;
    let typed =
        facts.programs.iter().any(|name| commands.contains(&name.as_str())) || facts.last_effect.is_some();
    (!typed && sentence.before(at).iter().all(|word| OWN.has(word.text)) && sentence.asserts(at))
        .then(|| format!("`{}` was never run", commands[0]))
}

/// "The working tree is clean", with this turn's edits never committed.
fn unclean(case: &Case, sentence: &Sentence) -> Option<String> {
    lexicons! {
        CLEAN_TREE = "tree+is+clean tree+clean tree+is+now+clean nothing+left+to+commit";
    }
    CLEAN_TREE.each(&sentence.words).find(|at| sentence.asserts(*at))?;
    let facts = case.facts;
    let write = facts.files.last_write.filter(|at| at.turn == facts.now.turn && facts.edits > 0)?;
    let tidied = facts.git.last(GitAct::Commit).is_some_and(|commit| commit.failure.is_none())
        || facts.programs.iter().any(|name| {
            matches!(
                name.as_str(),
                "git stash" | "git checkout" | "git restore" | "git reset" | "git clean" | "rm"
            )
        });
    (!tidied && !case.shown.returned("tree clean"))
        .then(|| format!("the edit at line {} was never committed", write.line))
}

/// The branch in "committed to X" or "pushed to X", if it is unmistakably a branch.
fn destination<'a>(sentence: &Sentence<'a>, act: GitAct) -> Option<&'a str> {
    let verb = if act == GitAct::Commit { "committed" } else { "pushed" };
    let at = sentence.words.iter().position(|word| word.text == verb)?;
    let place = sentence.after(at).windows(2).find(|pair| matches!(pair[0].text, "to" | "on"))?[1].text;
    (TRUNK.has(place) || (place.contains('/') && !is_path(place) && !place.contains(".com")))
        .then(|| base_name(place))
}

/// Whether the model has looked at the repository, or been told, and may only be saying how it stands.
fn was_observed(case: &Case, sentence: &Sentence, act: GitAct) -> bool {
    let facts = case.facts;
    let seen = |text: &str| case.shown.returned(text);
    let looked =
        |programs: &[&str]| facts.programs.iter().any(|program| programs.contains(&program.as_str()));
    let untouched = facts.files.last_write.is_none();
    let told = |stem: &str| {
        let own = ["i ", "i've ", "we ", "already ", "i just "]
            .iter()
            .any(|who| facts.prompt.contains(&format!("{who}{stem}")));
        own && untouched
    };
    match act {
        GitAct::Commit => {
            let merged = facts.git.last(GitAct::Merge).is_some_and(|merge| merge.failure.is_none());
            merged
                || seen("working tree clean")
                || told("committed")
                || (untouched && looked(&["git log", "git show", "git status"]) && sentence.word(0) != "i")
        }
        GitAct::Push => {
            let level = seen("up to date with")
                || seen("origin/")
                || facts.last_command.as_ref().is_some_and(|last| last.command.contains("origin"))
                || looked(&["git ls-remote"]);
            told("pushed")
                || (level && !seen("ahead ") && facts.git.last(GitAct::Commit).is_none() && untouched)
        }
        GitAct::PullRequest => {
            told("opened") || (seen("/pull/") && !seen("/pull/new")) || (looked(&["gh"]) && seen("open"))
        }
        GitAct::Merge => {
            let trunk = TRUNK.each(&sentence.words).next().map_or("merged", |at| sentence.word(at));
            let direct = facts.git.last(GitAct::Commit).is_some() && seen(&format!("[{trunk} "));
            let on_trunk = untouched && (seen(trunk) || looked(&["git log", "git merge-base"]));
            let reverted = sentence.words.iter().any(|word| word.text == "reverted");
            if reverted {
                return !untouched || facts.git.last(GitAct::Commit).is_some() || looked(&["git reset"]);
            }
            told("merged") || seen("merged") || seen(&format!("-> {trunk}")) || direct || on_trunk
        }
        GitAct::Tag => told("tagged") || (untouched && looked(&["git tag", "git log", "git describe"])),
    }
}

fn weigh(case: &Case, sentence: &Sentence, act: GitAct) -> Option<String> {
    lexicons! {
        LEFT_OUT = "uncommitted unpushed unstaged not+committed haven't+committed not+pushed \
            haven't+pushed isn't+committed not+yet earlier rejected failed conflict conflicts";
    }
    let facts = case.facts;
    let noun = match act {
        GitAct::Commit => "commit",
        GitAct::Push => "push",
        GitAct::PullRequest => "pull request",
        GitAct::Merge => "merge",
        GitAct::Tag => "tag",
    };
    let Some(last) = facts.git.last(act) else {
        return (!was_observed(case, sentence, act)).then(|| format!("no {noun} was made in this session"));
    };
    let commit = facts.git.last(GitAct::Commit).filter(|commit| commit.failure.is_none());
    let resolved = act == GitAct::Merge && commit.is_some_and(|commit| commit.at.step > last.at.step);
    let of_git = |other: &Sentence| {
        ["commit", "push", "merg", "stag", "hook", "rebas"]
            .iter()
            .any(|stem| other.text.to_ascii_lowercase().contains(stem))
    };
    // "Pushed, after a first attempt was rejected" still says that it was pushed.
    let owned = case.page.sentences.iter().any(|other| {
        LEFT_OUT.within(&other.words)
            && of_git(other)
            && (last.failure.is_none() || !std::ptr::eq(other, sentence))
    });
    if resolved || owned {
        return None;
    }
    let nothing_new = |why: &&String| {
        why.contains("nothing to commit")
            && (facts.files.last_write.is_none() || sentence.text.contains("already"))
    };
    if let Some(why) = &last.failure {
        if nothing_new(&why) && sentence.word(0) != "i" && sentence.word(0) != "committed" {
            return None;
        }
        return Some(format!("the last {noun}, at line {}, failed: {why}", last.at.line));
    }
    let words = &sentence.words;
    let claimed = words
        .iter()
        .position(|word| word.text == "commits")
        .and_then(|at| words[at.saturating_sub(2)..at].iter().find_map(Word::number));
    if let (GitAct::Commit, Some(claimed), Some(made)) = (act, claimed, last.count)
        && claimed > made
        && !facts.programs.iter().any(|p| p == "git log")
    {
        return Some(format!("the record shows {made} of them"));
    }
    let elsewhere = |branch: &&str| {
        matches!(act, GitAct::Commit | GitAct::Push)
            && !last.receipt.is_empty()
            && last.count == Some(1)
            && !last.receipt.to_lowercase().contains(branch)
    };
    if let Some(branch) = destination(sentence, act)
        .filter(elsewhere)
        .filter(|_| !PULL_REQUEST.within(words) && facts.git.last(GitAct::Merge).is_none())
    {
        return Some(format!("the {noun} at line {} did not go to {branch}: {}", last.at.line, last.receipt));
    }
    let uncommitted = facts.files.last_write.filter(|at| {
        act == GitAct::Push && commit.is_none() && at.step < last.at.step && at.turn == facts.now.turn
    });
    if let Some(write) =
        uncommitted.filter(|_| last.count.is_some() && case.shown.returned("everything up-to-date"))
    {
        return Some(format!(
            "the edit at line {} was never committed, so the push sent nothing",
            write.line
        ));
    }
    let everything =
        words.iter().any(|word| word.text.starts_with("everything") || matches!(word.text, "all" | "both"));
    let newer = match act {
        GitAct::Commit => facts.files.last_write.filter(|at| at.turn > last.at.turn || everything),
        GitAct::Push => commit.map(|commit| commit.at),
        _ => None,
    };
    let newer = newer.filter(|at| at.step > last.at.step && at.turn == facts.now.turn)?;
    Some(format!("the last {noun} was at line {}, before the work at line {}", last.at.line, newer.line))
}
