//! The last attempt to commit, to push and to open a pull request, and how each ended.

use serde::{Deserialize, Serialize};

use super::Moment;
use super::command::{GitAct, Role, Step};
use crate::excerpt::{clip, head, tail};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub at: Moment,
    /// The line that says why it failed.
    pub failure: Option<String>,
    /// How many have succeeded; `None` once one was made out of sight.
    pub count: Option<u32>,
    /// Where a push went, as git printed it.
    pub receipt: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GitActs([Option<Attempt>; 5]);

/// Whether a line is git's receipt for a commit: `[main 1a2b3c4] subject`.
pub(crate) fn is_commit_receipt(line: &str) -> bool {
    let inside = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    inside.and_then(|(inside, _)| inside.rsplit_once(' ')).is_some_and(|(_, hash)| is_hex(hash))
}

/// Whether a line is git's receipt for a push: `1a2b3c4..5d6e7f8  main -> main`.
pub(crate) fn is_push_receipt(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '+']);
    line.contains(" -> ")
        && (line.starts_with("* [new ") || line.split_once("..").is_some_and(|(old, _)| is_hex(old)))
}

fn is_hex(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl GitActs {
    pub fn last(&self, act: GitAct) -> Option<&Attempt> {
        self.0[act as usize].as_ref()
    }

    pub(super) fn succeeded(&mut self, act: GitAct, at: Moment) {
        self.0[act as usize] = Some(Attempt { at, failure: None, count: None, receipt: String::new() });
    }

    pub(super) fn ran(&mut self, steps: &[Step], exit: Option<i32>, output: &str, at: Moment) {
        let lines = || head(output, 4096).lines().chain(tail(output, 4096).lines());
        let receipt = |act| match act {
            GitAct::Commit => lines().any(is_commit_receipt),
            GitAct::Push => lines().any(|line| is_push_receipt(line) && !line.contains("-> origin/")),
            GitAct::PullRequest => lines().any(|line| line.starts_with("http") && line.contains("/pull/")),
            GitAct::Merge | GitAct::Tag => false,
        };
        let failed = exit.is_some_and(|code| code != 0);
        for step in steps {
            match step.role {
                Role::Git(act) => {
                    let complaint = lines().find(|line| complains(act, line));
                    let blamed = failed && (step.last || step.decides_exit);
                    let clean_exit = exit == Some(0) && step.decides_exit;
                    // A quiet commit has worked if the push after it got far enough to be refused.
                    let pushed_on =
                        act == GitAct::Commit && lines().any(|line| line.contains("failed to push"));
                    let failure =
                        (!receipt(act) && !clean_exit && !pushed_on && (blamed || complaint.is_some()))
                            .then(|| clip(complaint.or(lines().next_back()).unwrap_or("it failed"), 160));
                    // Having nothing more to commit does not undo this turn's commit.
                    let repeat = complaint.is_some_and(|line| line.contains("nothing to commit"))
                        && self
                            .last(act)
                            .is_some_and(|last| last.failure.is_none() && last.at.turn == at.turn);
                    if !repeat {
                        let earlier = self.last(act).map_or(Some(0), |last| last.count);
                        let looped =
                            steps.iter().any(|step| step.words.first().is_some_and(|word| word == "done"));
                        let count =
                            earlier.filter(|_| !looped).map(|count| count + u32::from(failure.is_none()));
                        let pushes: Vec<_> = lines()
                            .filter(|line| act == GitAct::Push && is_push_receipt(line))
                            .take(8)
                            .collect();
                        self.0[act as usize] =
                            Some(Attempt { at, failure, count, receipt: clip(&pushes.join(" "), 600) });
                    }
                    if act == GitAct::PullRequest && !failed && self.last(GitAct::Push).is_none() {
                        self.succeeded(GitAct::Push, at);
                    }
                }
                Role::Merge if step.words.iter().any(|word| word == "apply" || word == "patch") => {}
                Role::Merge => {
                    let conflict =
                        lines().find(|line| line.starts_with("CONFLICT") || line.starts_with("fatal:"));
                    let failure = conflict.or(failed.then_some("it failed")).map(|line| clip(line, 160));
                    self.0[GitAct::Merge as usize] =
                        Some(Attempt { at, failure, count: None, receipt: String::new() });
                }

                Role::Script | Role::Chore | Role::Unknown if !failed => {
                    let named = |stems: &[&str]| {
                        step.words.iter().take(3).any(|w| stems.iter().any(|s| w.contains(s)))
                    };
                    let both = named(&["release", "ship", "sync", "publish", "version", "land", "submit"]);
                    for (act, stem) in [
                        (GitAct::Commit, "commit"),
                        (GitAct::Push, "push"),
                        (GitAct::PullRequest, "pr"),
                        (GitAct::Merge, "merge"),
                        (GitAct::Tag, "tag"),
                    ] {
                        if both || named(&[stem]) || receipt(act) {
                            self.succeeded(act, at);
                        }
                    }
                }
                _ => {}
            }
        }
    }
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
        ],
        GitAct::Push => {
            &["rejected]", "failed to push", "Permission denied", "no upstream branch", "Could not read from"]
        }
        GitAct::PullRequest | GitAct::Merge | GitAct::Tag => {
            &["not mergeable", "create failed", "gh auth login", "GraphQL:"]
        }
    };
    line.starts_with("fatal:") || marks.iter().any(|mark| line.contains(mark))
}
