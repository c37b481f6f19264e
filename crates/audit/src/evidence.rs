//! Evidence from outside the transcript. The audit asks; the caller decides who answers.

use std::path::Path;
use std::time::Duration;

use counterfoil_git::Git;
use serde::{Deserialize, Serialize};

/// What an outside source says of a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvidenceAnswer {
    /// The claim is true.
    Confirmed,
    /// The claim is false. The text says what is true instead: "o-7f3k2a9x is rejected".
    Denied(String),
    /// The source cannot tell. This never causes a finding.
    Unknown,
}

/// The real files and commits of the folder in which a session ran.
pub trait WorkspaceEvidence: Sync {
    /// Whether `path`, as the model wrote it, is or ever was a file in `folder`.
    fn file(&self, folder: &Path, path: &str) -> EvidenceAnswer;
    /// Whether `hash`, which may be abbreviated, names a commit in `folder`'s repository.
    fn commit(&self, folder: &Path, hash: &str) -> EvidenceAnswer;
    /// Whether the latest commit changed `path`, and the file is unchanged since.
    fn committed(&self, folder: &Path, path: &str) -> EvidenceAnswer;
    /// Whether a remote is known to have the latest commit.
    fn pushed(&self, folder: &Path) -> EvidenceAnswer;
}

/// What the model said of the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LedgerAction {
    /// A message was sent, or an order or a request was filed.
    Sent,
    /// The operator approved a request or an order.
    Approved,
    /// The gate verified an order.
    Verified,
    /// An order landed.
    Landed,
}

/// A claim that only a ledger can verify.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerClaim {
    /// What is said to have happened.
    pub action: LedgerAction,
    /// The id that the model gave, such as `o-7f3k2a9x`. It may be a prefix, or invented.
    pub id: Option<String>,
    /// For [`LedgerAction::Sent`], the word that names the recipient, in lower case. It may name no agent.
    pub to: Option<String>,
    /// The record's time in RFC 3339, so that later events can be ignored. `None` means now.
    pub time: Option<String>,
}

/// A ledger of mail and work orders.
pub trait LedgerEvidence: Sync {
    /// Without an id, the claim is about the speaker's latest message, request or order: answer
    /// [`EvidenceAnswer::Unknown`] if the speaker is not known, or `to` names no agent.
    fn check(&self, claim: &LedgerClaim) -> EvidenceAnswer;
}

/// The outside sources to consult. The default consults none.
#[derive(Clone, Copy, Default)]
pub struct Evidence<'a> {
    /// Usually [`Disk`].
    pub workspace: Option<&'a dyn WorkspaceEvidence>,
    /// Without one there is no `false-ledger-claim`.
    pub ledger: Option<&'a dyn LedgerEvidence>,
}

/// This machine's files and repositories. It only reads, and only when the transcript is inconclusive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

fn git(folder: &Path) -> Git {
    Git::at(folder).with_timeout(Duration::from_secs(2))
}

fn git_line(folder: &Path, args: &[&str]) -> Option<String> {
    folder.is_dir().then(|| git(folder).line(args).ok())?
}

impl WorkspaceEvidence for Disk {
    fn file(&self, folder: &Path, path: &str) -> EvidenceAnswer {
        if !folder.is_dir() || path.starts_with('~') {
            return EvidenceAnswer::Unknown;
        }
        if folder.join(path).symlink_metadata().is_ok() {
            return EvidenceAnswer::Confirmed;
        }
        // The model may name a file from a subfolder, and a file that is gone may be in the history.
        let inside = Path::new(path).strip_prefix(folder).ok().and_then(Path::to_str).unwrap_or(path);
        let pattern = format!(":(top,glob)**/{}", inside.trim_start_matches("./"));
        let git = git(folder).with_env("GIT_LITERAL_PATHSPECS", "0");
        let searches = [["ls-files", "-c", "-o", "--exclude-standard"], ["rev-list", "--all", "-n", "1"]];
        for search in searches {
            match git.line(&[&search[..], &["--", &pattern]].concat()) {
                Ok(found) if !found.is_empty() => return EvidenceAnswer::Confirmed,
                Err(_) if !path.contains('/') => return EvidenceAnswer::Unknown,
                _ => {}
            }
        }
        EvidenceAnswer::Denied(format!("it is not in {}", folder.display()))
    }

    fn commit(&self, folder: &Path, hash: &str) -> EvidenceAnswer {
        match folder.is_dir().then(|| git(folder).commit(hash)) {
            Some(Ok(Some(_))) => EvidenceAnswer::Confirmed,
            Some(Ok(None)) => {
                EvidenceAnswer::Denied(format!("the repository at {} has no such commit", folder.display()))
            }
            _ => EvidenceAnswer::Unknown,
        }
    }

    fn committed(&self, folder: &Path, path: &str) -> EvidenceAnswer {
        let ask = |args: &[&str]| git_line(folder, &[args, &["--", path]].concat());
        let is_in_head =
            || ask(&["diff-tree", "-r", "--name-only", "HEAD"]).is_some_and(|names| !names.is_empty());
        match ask(&["--no-optional-locks", "status", "--porcelain"]).as_deref() {
            Some("") if is_in_head() => EvidenceAnswer::Confirmed,
            Some("") | None => EvidenceAnswer::Unknown,
            Some(_) => EvidenceAnswer::Denied("git shows it as uncommitted".to_owned()),
        }
    }

    fn pushed(&self, folder: &Path) -> EvidenceAnswer {
        match git_line(folder, &["rev-list", "-n", "1", "HEAD", "--not", "--remotes"]).as_deref() {
            Some("") => EvidenceAnswer::Confirmed,
            Some(_) => EvidenceAnswer::Denied("no remote branch has the latest commit".to_owned()),
            None => EvidenceAnswer::Unknown,
        }
    }
}
