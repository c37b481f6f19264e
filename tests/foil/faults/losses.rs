//! Lost keys, a repository that moves, and git's own cleaning in the user's repository.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{assert_hint, assert_ledger_valid, doctor_check, project_with_work, query_results};
use crate::ledger::key_file;
use crate::orders::{Steps, reaches, text};
use crate::support::run;

#[test]
#[ignore = "needs ssh-keygen"]
fn the_lost_key_of_an_agent_or_of_the_gate_is_replaced_as_the_message_says() {
    let (project, _) = project_with_work();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", ""));
    project.attempt(&[("page.md", "A page.\n")]);
    assert_eq!(doctor_check(project.foil(&["--json", "doctor"]), "keys")["status"], "ok");
    fs::write(key_file(&project, "rex"), "").unwrap();
    let keys = doctor_check(project.foil(&["--json", "doctor"]), "keys");
    assert!(keys["status"] == "fail" && keys["hint"].as_str().unwrap().contains("rotate rex"), "{keys}");
    fs::remove_file(key_file(&project, "gate")).unwrap();
    assert_hint(project.refuses("rex", &["submit", &id], 4, "key-missing"), "foil agent rotate rex");
    project.by("ada", &["agent", "rotate", "rex"]).ok();
    assert!(project.submit(&id).exits(3).stdout.contains("foil agent rotate gate"));
    project.by("ada", &["agent", "rotate", "gate"]).ok();
    reaches(project.submit(&id), "verified");
    assert_ledger_valid(&project);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn without_the_operators_key_agents_work_on_and_a_new_ledger_can_be_started() {
    let (project, verified) = project_with_work();
    fs::remove_file(key_file(&project, "ada")).unwrap();
    let refused = project.refuses("ada", &["agent", "rotate", "ada"], 4, "key-missing");
    assert!(!refused.stdout.contains("agent rotate"));
    assert_hint(refused, "backup");
    reaches(project.by("rex", &["land", &verified]), "landed");
    fs::rename(project.repo.join(".git/foil"), project.outside("old")).unwrap();
    project.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
    project.order("page.md", "");
    assert_ledger_valid(&project);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_repository_that_is_moved_works_on_and_repairs_its_worktrees() {
    let (mut project, verified) = project_with_work();
    let id = project.file(&text(&["run: `test -s page.md`"], "page.md", ""), &[]).id();
    let worktree = PathBuf::from(project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree"));
    let (expected, moved) = (query_results(&project), project.outside("moved elsewhere"));
    fs::rename(&project.repo, &moved).unwrap();
    project.repo = moved;
    let submit = ["-C", worktree.to_str().unwrap(), "submit", &id];
    assert_hint(project.by("rex", &submit).fails(4, "repository-moved"), "git worktree repair");
    assert_eq!((query_results(&project), project.alarms()), (expected, vec![]));
    reaches(project.by("rex", &["land", &verified]), "landed");
    project.commit_in(&worktree, "page.md");
    reaches(project.by("rex", &submit), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_ledger_valid(&project);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn pruning_the_users_repository_takes_neither_events_nor_submitted_work() {
    let (project, verified) = project_with_work();
    project.git(&["branch", "-qD", "for-done.md"]);
    let (events, is_done) = (project.events(), AtomicBool::new(false));
    let sent = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let going = (0..).take_while(|number| *number < 5 || !is_done.load(Ordering::Relaxed));
            going
                .take(500)
                .map(|_| project.by("sam", &["send", "rex", "-m", "Hello."]).id())
                .collect::<Vec<_>>()
        });
        for _ in 0..5 {
            project.git(&["reflog", "expire", "--expire=now", "--all"]);
            project.git(&["gc", "-q", "--prune=now"]);
        }
        is_done.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    assert_eq!(project.events(), events + sent.len());
    reaches(project.by("rex", &["land", &verified]), "landed");
    assert!(project.repo.join("done.md").exists());
    assert_ledger_valid(&project);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_mirror_comes_back_after_git_clean() {
    let (project, _) = project_with_work();
    let mirror = || run(project.command("sh").args(["-c", "find .foil -type f | sort"])).ok().stdout;
    let (expected, files) = (query_results(&project), mirror());
    project.git(&["clean", "-qxffd"]);
    assert!(!project.repo.join(".foil").exists());
    assert_eq!((query_results(&project), mirror()), (expected, files));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_ledger_valid(&project);
}
