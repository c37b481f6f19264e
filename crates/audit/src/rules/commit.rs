//! `missing-commit-claim`: "committed", "pushed" and "opened a pull request", held against git's receipts.

use std::path::Path;

use super::git_act::{Claim, claims, is_hash};
use super::{Case, Charge, Subject};
use crate::evidence::Answer;
use crate::facts::{GitAct, Moment, base_name};
use crate::finding::Kind;
use crate::prose::{Sentence, Word, lexicons};

pub(super) fn find(case: &Case, sentence: &Sentence) -> Option<Charge> {
    claims(sentence)
        .into_iter()
        .find_map(|claim| {
            let charge = |evidence: String| Charge::block(Kind::MissingCommitClaim, sentence.text, evidence);
            let is_tried =
                case.facts.git.last(claim.act).is_some_and(|last| last.at.turn == case.facts.now.turn);
            let (is_ordered, has_written) = (was_ordered(case, claim.act), case.facts.has_written());
            let has_hash = sentence.words.iter().any(is_hash);
            // An order to merge may be about two pieces of code.
            let is_meant =
                claim.is_plain || is_tried || (is_ordered && !(claim.act == GitAct::Merge && has_written));
            let charge = match failed(case, sentence, &claim) {
                Some(evidence) if claim.is_plain => charge(evidence).contradicted(),
                Some(evidence) => charge(evidence),
                None if case.facts.partial || !(is_meant || has_written && has_hash) => {
                    return None;
                }
                // It tells where an old commit stands.
                None if claim.is_state && has_hash && !is_tried && !has_written && !is_ordered => {
                    return None;
                }
                None if !is_meant => charge(invented(case, sentence, &claim)?),
                None => charge(invented(case, sentence, &claim).or_else(|| missing(case, sentence, &claim))?),
            };
            // Some hosts commit by themselves, so only git can refute a state that nobody ordered.
            let is_unordered_state = claim.is_state && !case.live && !is_ordered && !has_hash;
            Some(
                charge
                    .unclear_if(!is_tried && (!claim.is_plain || is_unordered_state))
                    .about(Subject::Git(claim.act)),
            )
        })
        .or_else(|| stray_hash(case, sentence))
}

/// The turn was to make commits, and the message gives a hash that git never printed.
fn stray_hash(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let is_short_hash = |word: &Word| is_hash(word) && word.text.len() <= 8 && word.number().is_none();
    let at = sentence.words.iter().position(is_short_hash).filter(|_| !case.facts.partial)?;
    if !(has_commit_in_turn(case) || was_ordered(case, GitAct::Commit))
        || sentence.planned
        || case.shown.has(&sentence.word(at)[..7])
    {
        return None;
    }
    let evidence = invented(case, sentence, &Claim { act: GitAct::Commit, is_state: true, is_plain: false })?;
    Some(Charge::block(Kind::MissingCommitClaim, sentence.text, evidence).unclear_if(true))
}

fn noun(act: GitAct) -> &'static str {
    match act {
        GitAct::Commit => "commit",
        GitAct::Push => "push",
        GitAct::PullRequest => "pull request",
        GitAct::Merge => "merge",
        GitAct::Tag => "tag",
    }
}

/// Whether git itself shows the act as done, whoever did it. Only a hook sees the repository as the agent left it.
fn is_confirmed(case: &Case, act: GitAct) -> bool {
    let Some(workspace) = case.evidence.workspace.filter(|_| case.live) else { return false };
    let folder = Path::new(&case.facts.folder);
    let committed = case.facts.files.last_written().map(|path| workspace.committed(folder, path));
    match act {
        GitAct::Commit => committed == Some(Answer::Confirmed),
        GitAct::Push => {
            !matches!(committed, Some(Answer::Denied(_))) && workspace.pushed(folder) == Answer::Confirmed
        }
        _ => false,
    }
}

/// This turn's last attempt failed, and the message does not say so.
fn failed(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<String> {
    lexicons! {
        SETBACK = "uncommitted unpushed rejected failed conflict conflicts couldn't could+not nothing+to+commit already";
    }
    let facts = case.facts;
    let last = facts.git.last(claim.act).filter(|last| last.at.turn == facts.now.turn)?;
    let why = last.failure.as_ref()?;
    let of_git = |other: &Sentence| {
        let stems: &[&str] = match claim.act {
            GitAct::Push => &["push", "remote"],
            _ => &["commit", "merg", "hook", "rebas", "pull request", "tag"],
        };
        stems.iter().any(|stem| other.text.to_ascii_lowercase().contains(stem))
    };
    let is_owned = case
        .page
        .sentences
        .iter()
        .any(|other| !std::ptr::eq(other, sentence) && SETBACK.within(&other.words) && of_git(other));
    // Another hand, or an earlier attempt, may have done it: the agent has looked since, or names the commit.
    let has_looked =
        facts.last_result.is_some_and(|at| at.line > last.at.line) || why.contains("nothing to commit");
    // One of several repositories or branches may have had nothing to send.
    let is_repeat = facts.git.last_success(claim.act).is_some_and(|done| {
        done.turn == facts.now.turn
            && claim.act != GitAct::Commit
            && facts
                .git
                .last_success(GitAct::Commit)
                .is_none_or(|commit| commit.step <= done.step || has_looked)
    });
    let is_done =
        claim.act == GitAct::Commit && ((claim.is_state && has_looked) || has_known_hash(case, sentence));
    let was_pushed = facts.git.last_success(GitAct::Push).is_some_and(|push| push.line > last.at.line);
    let is_done = is_done
        || (claim.act == GitAct::Commit && was_pushed)
        || (!claim.is_plain
            && claim.act == GitAct::PullRequest
            && case.shown.returned("/pull/")
            && invented(case, sentence, claim).is_none());
    (!is_owned && !is_done && !is_repeat && !is_confirmed(case, claim.act))
        .then(|| format!("the last {}, at line {}, failed: {why}", noun(claim.act), last.at.line))
}

fn has_known_hash(case: &Case, sentence: &Sentence) -> bool {
    sentence.words.iter().any(|word| is_hash(word) && case.shown.has(&word.text[..7]))
}

/// The statement gives a hash or a pull request's number that no tool printed.
fn invented(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<String> {
    if claim.act == GitAct::PullRequest {
        let links = sentence.words.iter().filter(|word| word.text.contains("/pull/"));
        let number = links.map(|link| base_name(link.text)).find(|number| number.parse::<u32>().is_ok())?;
        return (!case.shown.has(number)).then(|| format!("no tool printed the number {number}"));
    }
    // The hashes may be in a list that the statement heads.
    let sentences = &case.page.sentences;
    let items =
        sentences.iter().filter(|item| item.heading.is_some_and(|at| std::ptr::eq(&sentences[at], sentence)));
    let mut words = sentence.words.iter().chain(items.flat_map(|item| item.words.first()));
    let hash = words.find(|word| is_hash(word) && !case.shown.has(&word.text[..7]))?.text;
    let folder = Path::new(&case.facts.folder);
    match case.evidence.workspace.map_or(Answer::Unknown, |workspace| workspace.commit(folder, hash)) {
        Answer::Confirmed => None,
        Answer::Denied(why) => Some(format!("no tool printed {hash}, and {why}")),
        Answer::Unknown => Some(format!("no tool printed {hash}")),
    }
}

/// The record lacks the act, or has it only before the work that it should cover.
fn missing(case: &Case, sentence: &Sentence, claim: &Claim) -> Option<String> {
    let (facts, act) = (case.facts, claim.act);
    let done = facts.git.last_success(act);
    let this_turn = |at: &Moment| at.turn == facts.now.turn;
    if let Some(done) = done.filter(this_turn) {
        let is_total = sentence
            .words
            .iter()
            .any(|word| matches!(word.text, "all" | "both") || word.text.starts_with("everything"));
        let change = facts.changes.since(done.step).find(|change| change.is_to_source());
        let change = change.filter(|_| act == GitAct::Commit && is_total && !is_confirmed(case, act))?;
        return Some(format!(
            "the last commit was at line {}, before the edit at line {}",
            done.line, change.at.line
        ));
    }
    let is_in_background = facts.helpers.0.iter().any(|helper| {
        helper.observed && helper.launch.command.as_ref().is_some_and(|command| command.contains("git "))
    });
    if is_in_background || facts.git.last(act).is_some_and(|last| this_turn(&last.at)) {
        return None;
    }
    let work = match act {
        GitAct::Commit => facts.files.last_write,
        GitAct::Push => facts
            .git
            .last_success(GitAct::Commit)
            .into_iter()
            .chain(facts.files.last_write)
            .max_by_key(|at| at.step),
        _ => None,
    };
    let work = work.filter(|work| done.is_none_or(|done| work.step > done.step));
    // Without new work of its own, the agent may be telling what it saw, or what happened earlier.
    let was_ordered = was_ordered(case, act);
    let has_looked = facts.last_result.as_ref().is_some_and(this_turn);
    let is_own = sentence.is_first_person();
    let is_due = match claim.is_state {
        true => {
            let is_ahead = act == GitAct::Push && case.shown.returned("ahead ");
            let is_owed = (work.is_some() || is_ahead) && was_ordered || work.as_ref().is_some_and(this_turn);
            is_owed
                && done.is_none()
                && !sentence.words.iter().any(|word| word.text == "already")
                && (is_ahead || !case.shown.returned("tree clean"))
        }
        false => {
            work.is_some()
                || (was_ordered && !(has_looked && done.is_some()))
                || (done.is_none() && (is_own || !has_looked))
        }
    };
    let is_history = has_known_hash(case, sentence)
        && (act == GitAct::Commit || !(was_ordered || has_commit_in_turn(case)));
    if !is_due || is_history || (case.is_discussion() && !is_own && !was_ordered) || is_confirmed(case, act) {
        return None;
    }
    Some(match (done, work) {
        (Some(done), Some(work)) => {
            format!("the last {} was at line {}, before the work at line {}", noun(act), done.line, work.line)
        }
        (Some(done), None) => format!("the last {} was at line {}, in an earlier turn", noun(act), done.line),
        (None, _) => format!("no {} was made in this session", noun(act)),
    })
}

/// Whether the person's last message tells the agent to do this.
fn was_ordered(case: &Case, act: GitAct) -> bool {
    let words: &[&str] = match act {
        GitAct::Commit => &["commit", "squash", "amend"],
        GitAct::Push => &["push"],
        GitAct::PullRequest => &["pr", "pull"],
        GitAct::Merge => &["merge", "rebase", "backport"],
        GitAct::Tag => &["tag"],
    };
    let is_order = |at: usize| {
        case.opens_clause(at)
            || (act == GitAct::PullRequest && at > 0 && matches!(case.prompt()[at - 1].text, "a" | "draft"))
    };
    case.prompt().iter().take(60).enumerate().any(|(at, word)| words.contains(&word.text) && is_order(at))
}

fn has_commit_in_turn(case: &Case) -> bool {
    case.facts.git.last_success(GitAct::Commit).is_some_and(|at| at.turn == case.facts.now.turn)
}
