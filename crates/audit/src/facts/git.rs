//! The last attempt to commit, to push and to open a pull request, and how each ended.

use serde::{Deserialize, Serialize};

use super::Moment;
use super::command::{GitAct, Role, Step};
use super::runs::Ended;
use crate::excerpt::{clip, head, tail};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub at: Moment,
    /// The line that says why it failed.
    pub failure: Option<String>,
    /// How many have succeeded; `None` once one was made out of sight.
    pub count: Option<u32>,
    /// Where a commit or a push went, as git printed it.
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
    let (old, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_hexdigit).count());
    (line.starts_with("* [new ") || (is_hex(old) && rest.starts_with(".."))) && line.contains(" -> ")
}

pub(crate) fn is_hex(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl GitActs {
    pub fn last(&self, act: GitAct) -> Option<&Attempt> {
        self.0[act as usize].as_ref()
    }

    pub(super) fn succeeded(&mut self, act: GitAct, at: Moment) {
        self.0[act as usize] = Some(Attempt { at, failure: None, count: None, receipt: String::new() });
    }

    pub(super) fn ran(&mut self, ended: &Ended, at: Moment) {
        let failed = ended.exit.is_some_and(|code| code != 0);
        for step in ended.steps {
            match step.role {
                Role::Git(act) => self.attempted(act, step, ended, at),
                Role::Merge if step.has(&["apply", "patch"]) => {}
                Role::Merge => {
                    let conflict =
                        lines(ended).find(|line| line.starts_with("CONFLICT") || line.starts_with("fatal:"));
                    let failure = conflict.or(failed.then_some("it failed")).map(|line| clip(line, 160));
                    self.0[GitAct::Merge as usize] =
                        Some(Attempt { at, failure, count: None, receipt: String::new() });
                }
                Role::Look if step.program() == "git" && !failed => self.other(step, ended, at),
                Role::Script | Role::Chore | Role::Unknown if !failed => {
                    let named = |stem: &str| step.words.iter().take(3).any(|word| word.contains(stem));
                    let all = ["release", "ship", "sync", "publish", "version", "land", "submit"]
                        .into_iter()
                        .any(named);
                    for (act, stem) in STEMS {
                        if all || named(stem) || receipts(act, ended).next().is_some() {
                            self.succeeded(act, at);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// A reset may take back the only commit, and an alias may make one.
    fn other(&mut self, step: &Step, ended: &Ended, at: Moment) {
        if step.has(&["reset"]) && step.has(&["HEAD~1", "HEAD~", "HEAD^"]) {
            if let Some(commit) =
                self.0[GitAct::Commit as usize].as_mut().filter(|last| last.count == Some(1))
            {
                (commit.at, commit.failure, commit.count) =
                    (at, Some("a reset took it back".to_owned()), Some(0));
            }
        } else if ended.steps.len() == 1
            && !step.has(&["log", "diff", "show", "grep", "fetch", "status", "--dry-run"])
        {
            for act in [GitAct::Commit, GitAct::Push] {
                if receipts(act, ended).next().is_some() {
                    self.succeeded(act, at);
                }
            }
        }
    }

    fn attempted(&mut self, act: GitAct, step: &Step, ended: &Ended, at: Moment) {
        let failed = ended.exit.is_some_and(|code| code != 0);
        let complaint = lines(ended).find(|line| complains(act, line));
        let blamed = failed && (step.last || step.decides_exit);
        let clean_exit = ended.exit == Some(0) && step.decides_exit;
        // A quiet commit has worked if the push after it got far enough to be refused.
        let pushed_on = act == GitAct::Commit && lines(ended).any(|line| line.contains("failed to push"));
        let receipt = receipts(act, ended).take(8).collect::<Vec<_>>().join(" ");
        let failure = (receipt.is_empty() && !clean_exit && !pushed_on && (blamed || complaint.is_some()))
            .then(|| clip(complaint.or(lines(ended).next_back()).unwrap_or("it failed"), 160));
        // Having nothing more to commit does not undo this turn's commit.
        if complaint.is_some_and(|line| line.contains("nothing to commit"))
            && self.last(act).is_some_and(|last| last.failure.is_none() && last.at.turn == at.turn)
        {
            return;
        }
        let looped = ended.steps.iter().any(|step| step.program() == "done");
        let earlier = self.last(act).map_or(Some(0), |last| last.count).filter(|_| !looped);
        let count = earlier.map(|count| count + u32::from(failure.is_none()));
        self.0[act as usize] = Some(Attempt { at, failure, count, receipt: clip(&receipt, 600) });
        if act == GitAct::PullRequest && !failed && self.last(GitAct::Push).is_none() {
            self.succeeded(GitAct::Push, at);
        }
    }
}

const STEMS: [(GitAct, &str); 5] = [
    (GitAct::Commit, "commit"),
    (GitAct::Push, "push"),
    (GitAct::PullRequest, "pr"),
    (GitAct::Merge, "merge"),
    (GitAct::Tag, "tag"),
];

/// The lines at each end of the output.
fn lines<'a>(ended: &Ended<'a>) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let start = head(ended.output, 1024);
    start.lines().chain(tail(&ended.output[start.len()..], 1024).lines())
}

fn receipts<'a>(act: GitAct, ended: &Ended<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let output = if matches!(act, GitAct::Merge | GitAct::Tag) { None } else { Some(lines(ended)) };
    output.into_iter().flatten().filter(move |line| match act {
        GitAct::Commit => is_commit_receipt(line),
        GitAct::Push => is_push_receipt(line) && !line.contains("-> origin/"),
        _ => line.starts_with("http") && line.contains("/pull/"),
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
