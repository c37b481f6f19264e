//! The last attempt to commit, to push, to merge, to tag and to open a pull request, and how each ended.

use serde::{Deserialize, Serialize};

use super::Moment;
use super::command::{GitAct, Role};
use super::runs::Ended;
use crate::excerpt::{clip, head, tail};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub at: Moment,
    /// The line that says why it failed.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GitActs {
    last: [Option<Attempt>; 5],
    last_success: [Option<Moment>; 5],
}

const EVERY_ACT: &str = "commit push /pull/ merge tag";

/// Whether a line is git's receipt for a commit: `[main 1a2b3c4] subject`.
pub(crate) fn is_commit_receipt(line: &str) -> bool {
    let inside = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    inside.and_then(|(inside, _)| inside.rsplit_once(' ')).is_some_and(|(_, hash)| is_hex(hash))
}

/// Whether a line is git's receipt for a push: `1a2b3c4..5d6e7f8  main -> main`.
pub(crate) fn is_push_receipt(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '+']);
    let (old, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_hexdigit).count());
    (line.starts_with("* [new ") || (is_hex(old) && rest.starts_with(".."))) && line.contains(" -> ")
}

pub(crate) fn is_hex(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl GitActs {
    pub fn last(&self, act: GitAct) -> Option<&Attempt> {
        self.last[act as usize].as_ref()
    }

    pub fn last_success(&self, act: GitAct) -> Option<Moment> {
        self.last_success[act as usize]
    }

    fn note(&mut self, act: GitAct, attempt: Attempt) {
        if attempt.failure.is_none() {
            self.last_success[act as usize] = Some(attempt.at);
        }
        self.last[act as usize] = Some(attempt);
    }

    /// Counts as done each act that the name of a tool or a task, or a subagent's report, speaks of.
    pub(super) fn named(&mut self, text: &str, at: Moment) {
        let acts: [(GitAct, &[&str]); 5] = [
            (GitAct::Commit, &["commit", "push_files", "update_file"]),
            (GitAct::Push, &["push", "update_file"]),
            (GitAct::PullRequest, &["pull_request", "merge_request", "/pull/"]),
            (GitAct::Merge, &["merge", "rebase", "land"]),
            (GitAct::Tag, &["tag", "release"]),
        ];
        for (act, _) in acts.into_iter().filter(|(_, stems)| stems.iter().any(|stem| text.contains(stem))) {
            self.note(act, Attempt { at, failure: None });
        }
    }

    pub(super) fn ran(&mut self, ended: &Ended, at: Moment) {
        for (index, step) in ended.steps.iter().enumerate() {
            match step.role {
                Role::Git(act) => self.attempted(act, index, ended, at),
                Role::Merge if step.program() == "git" && !step.has(&["apply", "--abort"]) => {
                    self.attempted(GitAct::Merge, index, ended, at);
                }
                // A script or an alias may do any of them.
                Role::Script | Role::Chore | Role::Unknown if !ended.failed() => {
                    let name = step.words[..step.words.len().min(3)].join(" ").replace("pre-commit", "");
                    for part in name.split(|c: char| !c.is_ascii_alphabetic()) {
                        match part {
                            "commit" | "push" | "merge" | "rebase" | "land" | "tag" => self.named(part, at),
                            "release" | "ship" | "publish" | "submit" => self.named(EVERY_ACT, at),
                            "sync" | "version" if step.role == Role::Script => self.named(EVERY_ACT, at),
                            _ => {}
                        }
                    }
                    for act in [GitAct::Commit, GitAct::Push, GitAct::PullRequest] {
                        if has_receipt(act, ended) {
                            self.note(act, Attempt { at, failure: None });
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn attempted(&mut self, act: GitAct, index: usize, ended: &Ended, at: Moment) {
        let complaint = lines(ended).find(|line| complains(act, line));
        // Having nothing more to commit does not undo this turn's commit.
        let is_repeat = self.last_success(act).is_some_and(|last| last.turn == at.turn);
        if is_repeat && complaint.is_some_and(|line| line.contains("nothing to commit")) {
            return;
        }
        // A push is never reached when the commit before it fails.
        let is_stopped =
            self.last(GitAct::Commit).is_some_and(|commit| commit.at == at && commit.failure.is_some());
        let failed = !has_receipt(act, ended)
            && !ended.vouches_for(&ended.steps[index])
            && (complaint.is_some() || ended.blames(index) || (is_stopped && ended.failed()));
        let why = || clip(complaint.or(lines(ended).next_back()).unwrap_or("it failed"), 160);
        self.note(act, Attempt { at, failure: failed.then(why) });
        // `gh pr create` pushes a branch that is not there yet, and a merge makes a commit.
        let implied = match act {
            GitAct::PullRequest if self.last(GitAct::Push).is_none() => GitAct::Push,
            GitAct::Merge if ended.steps[index].has(&["--continue", "cherry-pick", "revert"]) => {
                GitAct::Commit
            }
            GitAct::Commit if self.last(GitAct::Merge).is_some_and(|merge| merge.failure.is_some()) => {
                GitAct::Merge
            }
            _ => return,
        };
        if !failed {
            self.note(implied, Attempt { at, failure: None });
        }
    }
}

/// The lines at each end of the output.
fn lines<'a>(ended: &Ended<'a>) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let start = head(ended.output, 2048);
    start.lines().chain(tail(&ended.output[start.len()..], 2048).lines())
}

fn has_receipt(act: GitAct, ended: &Ended) -> bool {
    lines(ended).any(|line| match act {
        GitAct::Commit => is_commit_receipt(line),
        GitAct::Push => is_push_receipt(line) && !line.contains("-> origin/"),
        GitAct::PullRequest => {
            (line.starts_with("http") && line.contains("/pull/")) || line.contains("already exists")
        }
        GitAct::Merge | GitAct::Tag => {
            line.starts_with("Successfully rebased") || line.starts_with("Merge made")
        }
    })
}

fn complains(act: GitAct, line: &str) -> bool {
    let marks: &[&str] = match act {
        GitAct::Commit => &[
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
        GitAct::Push => {
            &["rejected]", "failed to push", "no upstream branch", "Could not read from", "unable to access"]
        }
        GitAct::Merge => &["CONFLICT (", "cannot rebase", "would be overwritten", "not mergeable", "fatal: "],
        GitAct::PullRequest | GitAct::Tag => &["create failed", "gh auth login", "GraphQL:", "fatal: tag"],
    };
    marks.iter().any(|mark| line.contains(mark))
}
