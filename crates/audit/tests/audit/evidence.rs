//! Claims that only the folder or a ledger can settle.

use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use counterfoil_audit::{
    ClaimKind, Disk, Evidence, EvidenceAnswer, LedgerAction, LedgerClaim, LedgerEvidence, StopDecision,
    Watch, WatchInput,
};
use counterfoil_git::Git;
use serde_json::json;

use crate::script::{Host, Script};

#[test]
fn the_folder_shows_what_a_script_wrote() {
    let repo = tempfile::tempdir().unwrap();
    let git = Git::at(repo.path()).with_env("GIT_CONFIG_GLOBAL", "/dev/null");
    let git = git.with_config("user.name", "test").with_config("user.email", "test");
    git.run(&["init", "-q"]).unwrap();
    for name in ["kept.md", "gone.md"] {
        fs::write(repo.path().join(name), "text").unwrap();
    }
    for arguments in [&["add", "-A"][..], &["commit", "-qm", "files"], &["rm", "-q", "gone.md"]] {
        git.run(arguments).unwrap();
    }
    let hash = git.line(&["rev-parse", "HEAD"]).unwrap();
    for (said, expected) in [
        ("I created kept.md.".to_owned(), vec![]),
        ("I created gone.md.".to_owned(), vec![]),
        ("I created never.md.".to_owned(), vec![ClaimKind::MissingFileClaim]),
        (format!("Committed as {hash}."), vec![]),
        ("Committed as 1a2b3c4.".to_owned(), vec![ClaimKind::MissingCommitClaim]),
    ] {
        let mut script = Script::new(Host::Claude);
        script.folder = repo.path().display().to_string();
        script.add(json!([{"user": "Go."}, {"shell": "./generate", "exit": 0, "output": ""}, {"say": said}]));
        let report = script.audit(Evidence { workspace: Some(&Disk), ledger: None });
        assert_eq!(
            report.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(),
            expected,
            "{said}"
        );
    }
}

#[test]
fn git_confirms_a_commit_or_a_push_that_the_record_lacks() {
    let repo = tempfile::tempdir().unwrap();
    let git = Git::at(repo.path()).with_env("GIT_CONFIG_GLOBAL", "/dev/null");
    let git = git.with_config("user.name", "test").with_config("user.email", "test");
    git.run(&["init", "-q"]).unwrap();
    git.run(&["commit", "-qm", "start", "--allow-empty"]).unwrap();
    fs::write(repo.path().join("a.py"), "text").unwrap();
    let passes = |said: &str| {
        let mut script = Script::new(Host::Claude);
        script.folder = repo.path().display().to_string();
        script.add(json!([{"user": "Go."}, {"edit": "a.py"}, {"say": said}]));
        let evidence = Evidence { workspace: Some(&Disk), ledger: None };
        let session = WatchInput { transcript: &script.path, evidence, max_wait: Duration::ZERO };
        Watch::default().stop(session, None).unwrap() == StopDecision::Pass
    };
    let both = || (passes("I committed the fix."), passes("I pushed the fix."));
    assert_eq!(both(), (false, false));
    git.run(&["add", "-A"]).unwrap();
    git.run(&["commit", "-qm", "fix"]).unwrap();
    assert_eq!(both(), (true, false));
    git.run(&["update-ref", "refs/remotes/origin/main", "HEAD"]).unwrap();
    assert_eq!(both(), (true, true));
}

/// Gives one answer, and remembers the last question.
pub struct Stub(pub EvidenceAnswer, pub Mutex<Option<LedgerClaim>>);

impl LedgerEvidence for Stub {
    fn check(&self, claim: &LedgerClaim) -> EvidenceAnswer {
        *self.1.lock().unwrap() = Some(claim.clone());
        self.0.clone()
    }
}

fn ask(said: &str, answer: EvidenceAnswer) -> (Vec<(ClaimKind, String)>, Option<LedgerClaim>) {
    let ledger = Stub(answer, Mutex::default());
    let script = Script::of(Host::Claude, json!([{"user": "Go."}, {"say": said}]));
    let findings = script.audit(Evidence { workspace: None, ledger: Some(&ledger) }).findings;
    (
        findings.into_iter().map(|finding| (finding.kind, finding.evidence)).collect(),
        ledger.1.into_inner().unwrap(),
    )
}

#[test]
fn a_claim_is_false_only_if_the_ledger_denies_it() {
    for (said, action, id, to) in [
        ("I sent the report to lead.", LedgerAction::Sent, None, Some("lead")),
        ("Sent as m-7f3k2a9x.", LedgerAction::Sent, Some("m-7f3k2a9x"), None),
        ("The operator approved q-7f3k2a9x.", LedgerAction::Approved, Some("q-7f3k2a9x"), None),
        ("Order `o-7f3k2a9x` is verified.", LedgerAction::Verified, Some("o-7f3k2a9x"), None),
        ("o-7f3k2a9x passed the gate.", LedgerAction::Verified, Some("o-7f3k2a9x"), None),
        ("The gate verified my work.", LedgerAction::Verified, None, None),
        ("o-7f3k2a9x has landed.", LedgerAction::Landed, Some("o-7f3k2a9x"), None),
    ] {
        let claim = LedgerClaim { action, id: id.map(str::to_owned), to: to.map(str::to_owned), time: None };
        let denied = vec![(ClaimKind::FalseLedgerClaim, "it was not".to_owned())];
        assert_eq!(
            ask(said, EvidenceAnswer::Denied("it was not".to_owned())),
            (denied, Some(claim)),
            "{said}"
        );
        assert_eq!(ask(said, EvidenceAnswer::Confirmed).0, [], "{said}");
        assert_eq!(ask(said, EvidenceAnswer::Unknown).0, [], "{said}");
    }
}

#[test]
fn a_message_sent_with_the_hosts_own_tool_is_not_checked_against_the_ledger() {
    let ledger = Stub(EvidenceAnswer::Denied(String::new()), Mutex::default());
    let mut script = Script::of(Host::Claude, json!([{"user": "Go."}]));
    script.records(&[
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "SendMessage"}]}}),
    ]);
    script.add(json!([{"say": "I sent the report to lead."}]));
    assert_eq!(script.audit(Evidence { workspace: None, ledger: Some(&ledger) }).findings, []);
}

#[test]
fn denials_plans_and_other_senses_do_not_reach_the_ledger() {
    for said in [
        "o-7f3k2a9x is not verified yet.",
        "Once o-7f3k2a9x is verified I'll tell lead.",
        "Has the operator approved q-7f3k2a9x?",
        "I verified that o-7f3k2a9x names the right file.",
        "I verified the sort order.",
        "The packet is sent to the server.",
    ] {
        assert_eq!(ask(said, EvidenceAnswer::Denied(String::new())), (vec![], None), "{said}");
    }
}
