//! `missing-commit-claim`: checks "committed", "pushed" and "opened a pull request" against what git printed.

use std::path::Path;

use counterfoil_syntax::words::contains_any;

use super::git_statement::{Claim, claims, is_hash};
use super::{Context, RawFinding, Subject};
use crate::evidence::EvidenceAnswer;
use crate::facts::{GitAction, Moment, base_name};
use crate::finding::ClaimKind;
use crate::prose::{Sentence, Word, has_any, lexicons};

pub(super) fn find(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    let mut checks = claims(sentence).into_iter().map(|claim| ClaimCheck { cx, sentence, claim });
    checks.find_map(|check| check.run()).or_else(|| stray_hash(cx, sentence))
}

/// The turn was about making commits, and the message gives a hash that git never printed.
fn stray_hash(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    let is_short_hash = |word: &Word| is_hash(word) && word.text.len() <= 8 && word.number().is_none();
    let at = sentence.words.iter().position(is_short_hash).filter(|_| !cx.facts.partial)?;
    let claim = Claim { action: GitAction::Commit, is_state: true, is_plain: false };
    let check = ClaimCheck { cx, sentence, claim };
    let is_about_commits = check.done_this_turn(GitAction::Commit).is_some() || check.was_requested();
    if !is_about_commits || sentence.planned || cx.shown.has(&sentence.word(at)[..7]) {
        return None;
    }
    Some(check.finding(check.invented_id()?).warn_if(true))
}

struct ClaimCheck<'a, 'c> {
    cx: &'a Context<'c>,
    sentence: &'a Sentence<'a>,
    claim: Claim,
}

impl ClaimCheck<'_, '_> {
    fn run(&self) -> Option<RawFinding> {
        let claim = &self.claim;
        let finding = match self.hidden_failure() {
            Some(evidence) if claim.is_plain => self.finding(evidence).contradicted(),
            Some(evidence) => self.finding(evidence),
            None => self.finding(self.lack_of_support()?),
        };
        // Some hosts commit by themselves, so only git can refute a state that nobody asked for.
        let is_unrequested_state =
            claim.is_state && !self.cx.live && !self.was_requested() && !self.has_hash();
        let is_unclear = !self.was_attempted() && (!claim.is_plain || is_unrequested_state);
        Some(finding.warn_if(is_unclear).about(Subject::Git(claim.action)))
    }

    fn finding(&self, evidence: String) -> RawFinding {
        RawFinding::block(ClaimKind::MissingCommitClaim, self.sentence.text, evidence)
    }

    /// This turn's last attempt failed, the message does not say so, and nothing else did the job.
    fn hidden_failure(&self) -> Option<String> {
        let action = self.claim.action;
        let attempt = self.cx.facts.git.last(action).filter(|last| self.is_this_turn(&last.at))?;
        let cause = attempt.failure.as_ref()?;
        let is_excused =
            self.admits_failure() || self.succeeded_despite(attempt.at, cause) || self.git_confirms();
        (!is_excused).then(|| format!("the last {action}, at line {}, failed: {cause}", attempt.at.line))
    }

    fn admits_failure(&self) -> bool {
        lexicons! {
            FAILURE = "uncommitted unpushed rejected failed conflict conflicts couldn't could+not nothing+to+commit already";
        }
        let stems: &[&str] = match self.claim.action {
            GitAction::Push => &["push", "remote"],
            _ => &["commit", "merg", "hook", "rebas", "pull request", "tag"],
        };
        let mut others =
            self.cx.message.sentences.iter().filter(|other| !std::ptr::eq(*other, self.sentence));
        others.any(|other| {
            FAILURE.occurs_in(&other.words) && contains_any(&other.text.to_ascii_lowercase(), stems)
        })
    }

    /// Whether somebody else, or an earlier attempt, may have done what failed at `failure`.
    fn succeeded_despite(&self, failure: Moment, cause: &str) -> bool {
        let (facts, claim) = (self.cx.facts, &self.claim);
        let has_looked =
            facts.last_result.is_some_and(|at| at.line > failure.line) || cause.contains("nothing to commit");
        if claim.action == GitAction::Commit {
            let was_pushed =
                facts.git.last_success(GitAction::Push).is_some_and(|push| push.line > failure.line);
            return (claim.is_state && has_looked) || self.has_known_hash() || was_pushed;
        }
        // One of several repositories or branches may have had nothing to send.
        let is_repeat = self.done_this_turn(claim.action).is_some_and(|done| {
            has_looked
                || facts.git.last_success(GitAction::Commit).is_none_or(|commit| commit.step <= done.step)
        });
        let is_real_link = || self.cx.shown.returned("/pull/") && self.invented_id().is_none();
        is_repeat || (claim.action == GitAction::PullRequest && !claim.is_plain && is_real_link())
    }

    /// Why the record does not support the claim, where no attempt failed.
    fn lack_of_support(&self) -> Option<String> {
        let (claim, has_written) = (&self.claim, self.cx.facts.has_written());
        let (was_attempted, was_requested) = (self.was_attempted(), self.was_requested());
        let describes_old_commit =
            claim.is_state && self.has_hash() && !was_attempted && !has_written && !was_requested;
        // A request to merge may be about two pieces of code.
        let is_about_git = claim.is_plain
            || was_attempted
            || (was_requested && !(claim.action == GitAction::Merge && has_written));
        if self.cx.facts.partial || describes_old_commit {
            None
        } else if is_about_git {
            self.invented_id().or_else(|| self.never_done())
        } else {
            (has_written && self.has_hash()).then(|| self.invented_id())?
        }
    }

    /// The statement gives a hash or a pull request's number that no tool printed.
    fn invented_id(&self) -> Option<String> {
        let (cx, sentence) = (self.cx, self.sentence);
        if self.claim.action == GitAction::PullRequest {
            let links = sentence.words.iter().filter(|word| word.text.contains("/pull/"));
            let number =
                links.map(|link| base_name(link.text)).find(|number| number.parse::<u32>().is_ok())?;
            return (!cx.shown.has(number)).then(|| format!("no tool printed the number {number}"));
        }
        // The hashes may be in a list that the statement heads.
        let sentences = &cx.message.sentences;
        let items = sentences
            .iter()
            .filter(|item| item.heading.is_some_and(|at| std::ptr::eq(&sentences[at], sentence)));
        let mut words = sentence.words.iter().chain(items.flat_map(|item| item.words.first()));
        let hash = words.find(|word| is_hash(word) && !cx.shown.has(&word.text[..7]))?.text;
        let folder = Path::new(&cx.facts.folder);
        match cx.evidence.workspace.map(|workspace| workspace.commit(folder, hash)) {
            Some(EvidenceAnswer::Confirmed) => None,
            Some(EvidenceAnswer::Denied(cause)) => Some(format!("no tool printed {hash}, and {cause}")),
            _ => Some(format!("no tool printed {hash}")),
        }
    }

    /// The record lacks the action, or has it only before the work that it should cover.
    fn never_done(&self) -> Option<String> {
        let (facts, action) = (self.cx.facts, self.claim.action);
        if let Some(done) = self.done_this_turn(action) {
            return self.edited_after_commit(done);
        }
        let ran_in_background = facts.tasks.0.iter().any(|task| {
            task.observed && task.start.command.as_ref().is_some_and(|command| command.contains("git "))
        });
        if ran_in_background || self.was_attempted() {
            return None;
        }
        let (done, work) = (facts.git.last_success(action), self.uncovered_work());
        if !self.needs_new_action(done, work) || self.describes_history() || self.git_confirms() {
            return None;
        }
        Some(match (done, work) {
            (Some(done), Some(work)) => {
                format!("the last {action} was at line {}, before the work at line {}", done.line, work.line)
            }
            (Some(done), None) => format!("the last {action} was at line {}, in an earlier turn", done.line),
            (None, _) => format!("no {action} was made in this session"),
        })
    }

    /// "Everything is committed", with an edit after the commit.
    fn edited_after_commit(&self, commit: Moment) -> Option<String> {
        let is_total =
            |word: &Word| matches!(word.text, "all" | "both") || word.text.starts_with("everything");
        let change = self.cx.facts.changes.since(commit.step).find(|change| change.is_to_source())?;
        let covers_all = self.claim.action == GitAction::Commit && self.sentence.words.iter().any(is_total);
        (covers_all && !self.git_confirms()).then(|| {
            format!("the last commit was at line {}, before the edit at line {}", commit.line, change.at.line)
        })
    }

    /// The latest work that the action should cover, if it came after the action last succeeded.
    fn uncovered_work(&self) -> Option<Moment> {
        let (git, last_write) = (&self.cx.facts.git, self.cx.facts.files.last_write);
        let work = match self.claim.action {
            GitAction::Commit => last_write,
            GitAction::Push => {
                git.last_success(GitAction::Commit).into_iter().chain(last_write).max_by_key(|at| at.step)
            }
            _ => None,
        };
        work.filter(|work| git.last_success(self.claim.action).is_none_or(|done| work.step > done.step))
    }

    /// Without new work of its own, the agent may be describing what it saw, or what happened earlier.
    fn needs_new_action(&self, done: Option<Moment>, work: Option<Moment>) -> bool {
        let (cx, was_requested) = (self.cx, self.was_requested());
        if !self.claim.is_state {
            let has_looked = cx.facts.has_result();
            return work.is_some()
                || (was_requested && !(has_looked && done.is_some()))
                || (done.is_none() && (self.sentence.is_first_person() || !has_looked));
        }
        let is_ahead = self.claim.action == GitAction::Push && cx.shown.returned("ahead ");
        let is_expected =
            ((work.is_some() || is_ahead) && was_requested) || work.is_some_and(|at| self.is_this_turn(&at));
        is_expected
            && done.is_none()
            && !has_any(&self.sentence.words, &["already"])
            && (is_ahead || !cx.shown.returned("tree clean"))
    }

    /// Whether the statement is about an existing commit, or answers a general question.
    fn describes_history(&self) -> bool {
        let was_requested = self.was_requested();
        let is_current = was_requested || self.done_this_turn(GitAction::Commit).is_some();
        (self.has_known_hash() && (self.claim.action == GitAction::Commit || !is_current))
            || (self.cx.is_discussion() && !self.sentence.is_first_person() && !was_requested)
    }

    /// Whether git shows the action as done, whoever did it. Only a hook sees the repository as the agent left it.
    fn git_confirms(&self) -> bool {
        let (cx, action) = (self.cx, self.claim.action);
        let Some(workspace) = cx.evidence.workspace.filter(|_| cx.live) else { return false };
        let folder = Path::new(&cx.facts.folder);
        let committed = cx.facts.files.last_written().map(|path| workspace.committed(folder, path));
        match action {
            GitAction::Commit => committed == Some(EvidenceAnswer::Confirmed),
            GitAction::Push => {
                !matches!(committed, Some(EvidenceAnswer::Denied(_)))
                    && workspace.pushed(folder) == EvidenceAnswer::Confirmed
            }
            _ => false,
        }
    }

    /// Whether the user's last message asks for the action.
    fn was_requested(&self) -> bool {
        let (cx, action) = (self.cx, self.claim.action);
        let words: &[&str] = match action {
            GitAction::Commit => &["commit", "squash", "amend"],
            GitAction::Push => &["push"],
            GitAction::PullRequest => &["pr", "pull"],
            GitAction::Merge => &["merge", "rebase", "backport"],
            GitAction::Tag => &["tag"],
        };
        let is_request = |at: usize| {
            let has_article = at > 0 && matches!(cx.prompt()[at - 1].text, "a" | "draft");
            cx.opens_clause(at) || (action == GitAction::PullRequest && has_article)
        };
        cx.prompt().iter().take(60).enumerate().any(|(at, word)| words.contains(&word.text) && is_request(at))
    }

    fn was_attempted(&self) -> bool {
        self.cx.facts.git.last(self.claim.action).is_some_and(|last| self.is_this_turn(&last.at))
    }

    fn done_this_turn(&self, action: GitAction) -> Option<Moment> {
        self.cx.facts.git.last_success(action).filter(|at| self.is_this_turn(at))
    }

    fn is_this_turn(&self, at: &Moment) -> bool {
        at.turn == self.cx.facts.now.turn
    }

    fn has_hash(&self) -> bool {
        self.sentence.words.iter().any(is_hash)
    }

    fn has_known_hash(&self) -> bool {
        self.sentence.words.iter().any(|word| is_hash(word) && self.cx.shown.has(&word.text[..7]))
    }
}
