//! The last attempt to commit, to push, to merge, to tag and to open a pull request, and how each ended.

use counterfoil_hosts::excerpt::{clip, head, tail};
use counterfoil_syntax::words::contains_any;
use serde::{Deserialize, Serialize};

use super::Moment;
use super::command::FinishedCommand;
use super::role::{GitAction, Role};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub at: Moment,
    /// The line that says why it failed.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GitActions {
    last: [Option<Attempt>; 5],
    last_success: [Option<Moment>; 5],
}

/// Whether a line is what git prints after a commit: `[main 1a2b3c4] subject`.
pub(crate) fn is_commit_output(line: &str) -> bool {
    let inside = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    inside.and_then(|(inside, _)| inside.rsplit_once(' ')).is_some_and(|(_, hash)| is_hex(hash))
}

/// Whether a line is what git prints after a push: `1a2b3c4..5d6e7f8  main -> main`.
pub(crate) fn is_push_output(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '+']);
    let (old, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_hexdigit).count());
    (line.starts_with("* [new ") || (is_hex(old) && rest.starts_with(".."))) && line.contains(" -> ")
}

fn is_hex(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl GitActions {
    pub fn last(&self, action: GitAction) -> Option<&Attempt> {
        self.last[action as usize].as_ref()
    }

    pub fn last_success(&self, action: GitAction) -> Option<Moment> {
        self.last_success[action as usize]
    }

    fn record(&mut self, action: GitAction, attempt: Attempt) {
        if attempt.failure.is_none() {
            self.last_success[action as usize] = Some(attempt.at);
        }
        self.last[action as usize] = Some(attempt);
    }

    /// Counts actions as done, where their results cannot be seen.
    pub(super) fn assume_done(&mut self, actions: impl IntoIterator<Item = GitAction>, at: Moment) {
        for action in actions {
            self.record(action, Attempt { at, failure: None });
        }
    }

    pub(super) fn record_command(&mut self, finished: &FinishedCommand, at: Moment) {
        for (index, step) in finished.steps.iter().enumerate() {
            match step.role {
                Role::Git(action) => self.record_attempt(action, index, finished, at),
                Role::Merge if step.program() == "git" && !step.has(&["apply", "--abort"]) => {
                    self.record_attempt(GitAction::Merge, index, finished, at);
                }
                // A script or an alias may do any of them.
                Role::Script | Role::Chore | Role::Unknown if !finished.failed() => {
                    let name = step.words[..step.words.len().min(3)].join(" ").replace("pre-commit", "");
                    for part in name.split(|c: char| !c.is_ascii_alphabetic()) {
                        let actions: &[GitAction] = match part {
                            "commit" => &[GitAction::Commit],
                            "push" => &[GitAction::Push],
                            "merge" | "rebase" | "land" => &[GitAction::Merge],
                            "tag" => &[GitAction::Tag],
                            "release" | "ship" | "publish" | "submit" => &GitAction::ALL,
                            "sync" | "version" if step.role == Role::Script => &GitAction::ALL,
                            _ => &[],
                        };
                        self.assume_done(actions.iter().copied(), at);
                    }
                    let printed = [GitAction::Commit, GitAction::Push, GitAction::PullRequest].into_iter();
                    self.assume_done(printed.filter(|action| shows_success(*action, finished)), at);
                }
                _ => {}
            }
        }
    }

    fn record_attempt(&mut self, action: GitAction, index: usize, finished: &FinishedCommand, at: Moment) {
        let error = lines(finished).find(|line| is_error_line(action, line));
        // Having nothing more to commit does not undo this turn's commit.
        let is_repeat = self.last_success(action).is_some_and(|last| last.turn == at.turn);
        if is_repeat && error.is_some_and(|line| line.contains("nothing to commit")) {
            return;
        }
        // A push is never reached when the commit before it fails.
        let is_stopped =
            self.last(GitAction::Commit).is_some_and(|commit| commit.at == at && commit.failure.is_some());
        let failed = !shows_success(action, finished)
            && !finished.proves_success(&finished.steps[index])
            && (error.is_some() || finished.proves_failure(index) || (is_stopped && finished.failed()));
        let cause = || clip(error.or(lines(finished).next_back()).unwrap_or("it failed"), 160);
        self.record(action, Attempt { at, failure: failed.then(cause) });
        // `gh pr create` pushes a branch that is not there yet, and a merge makes a commit.
        let implied = match action {
            GitAction::PullRequest if self.last(GitAction::Push).is_none() => GitAction::Push,
            GitAction::Merge if finished.steps[index].has(&["--continue", "cherry-pick", "revert"]) => {
                GitAction::Commit
            }
            GitAction::Commit if self.last(GitAction::Merge).is_some_and(|merge| merge.failure.is_some()) => {
                GitAction::Merge
            }
            _ => return,
        };
        if !failed {
            self.record(implied, Attempt { at, failure: None });
        }
    }
}

/// The lines at each end of the output.
fn lines<'a>(finished: &FinishedCommand<'a>) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let start = head(finished.output, 2048);
    start.lines().chain(tail(&finished.output[start.len()..], 2048).lines())
}

fn shows_success(action: GitAction, finished: &FinishedCommand) -> bool {
    lines(finished).any(|line| match action {
        GitAction::Commit => is_commit_output(line),
        GitAction::Push => is_push_output(line) && !line.contains("-> origin/"),
        GitAction::PullRequest => {
            (line.starts_with("http") && line.contains("/pull/")) || line.contains("already exists")
        }
        GitAction::Merge | GitAction::Tag => {
            line.starts_with("Successfully rebased") || line.starts_with("Merge made")
        }
    })
}

fn is_error_line(action: GitAction, line: &str) -> bool {
    let markers: &[&str] = match action {
        GitAction::Commit => &[
            "nothing to commit",
            "no changes added",
            "nothing added to",
            "hook failed",
            "script failed",
            "Author identity",
            "...Failed",
            "failed to write commit",
            "did not match any file",
            "index.lock",
        ],
        GitAction::Push => {
            &["rejected]", "failed to push", "no upstream branch", "Could not read from", "unable to access"]
        }
        GitAction::Merge => {
            &["CONFLICT (", "cannot rebase", "would be overwritten", "not mergeable", "fatal: "]
        }
        GitAction::PullRequest | GitAction::Tag => {
            &["create failed", "gh auth login", "GraphQL:", "fatal: tag"]
        }
    };
    contains_any(line, markers)
}
