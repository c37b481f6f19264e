//! `foil uninstall` loses no work, and leaves other copies of the repository as they are.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::Value;

use super::{LEDGER, project_with_work};
use crate::ledger::key_file;
use crate::orders::{Steps, reaches, text};
use crate::runner::Engines;
use crate::support::{Project, run};

fn left<'a>(removal: &'a Value, kind: &str) -> &'a Value {
    let found = removal["left"].as_array().unwrap().iter().find(|left| left["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind}: {removal}"))
}

/// The branch that holds an order's work, after git has dropped all that it may.
fn branch_of(project: &Project, removal: &Value, order: &str) -> Option<String> {
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
    let work = removal["work"].as_array().unwrap().iter().find(|work| work["order"] == order)?;
    Some(work["branch"].as_str().unwrap().into())
}

#[test]
fn unlanded_commits_get_a_branch_and_landed_ones_do_not() {
    for options in [&[][..], &["--purge"]] {
        let (project, verified) = project_with_work();
        let (landed, on_branch) = (project.verified("landed.md", ""), project.verified("own.md", ""));
        reaches(project.by("rex", &["land", &landed]), "landed");
        project.git(&["branch", "-qD", "for-done.md", "for-landed.md"]);
        let id = project.file(&text(&["exists: `page.md`"], "page.md", ""), &[]).id();
        let worktree = PathBuf::from(project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree"));
        project.write(worktree.join("page.md"), "Half a page.");

        let removal = project.by("ada", &[&["uninstall"], options].concat()).ok().json();
        let kept = branch_of(&project, &removal, &verified).unwrap();
        assert_eq!(project.git(&["show", &format!("{kept}:done.md")]), "Work.");
        assert_eq!(branch_of(&project, &removal, &on_branch).unwrap(), "for-own.md");
        assert_eq!(branch_of(&project, &removal, &landed), None);
        assert_eq!(left(&removal, "worktree")["reason"], "it has uncommitted changes");
        assert!(worktree.join("page.md").exists());
    }
}

#[test]
fn what_an_engine_left_unsaved_is_committed_unless_it_is_still_at_work() {
    let project = Project::new();
    project.assign_engine("rex", r#"echo done > "$file"; echo "Wrote it.""#, &[]);
    let id = project.order("page.md", "");
    project.run_once(&[]);
    let workspace = project.foil(&["show", &id]).ok().stdout;
    let workspace =
        PathBuf::from(workspace.lines().find_map(|line| line.strip_prefix("workspace: ")).unwrap());
    project.write(workspace.join("late.md"), "Written before a kill.");

    let running = File::open(project.repo.join(".git/foil/live/run").join(&id)).unwrap();
    running.lock().unwrap();
    project.refuses("ada", &["uninstall"], 1, "in-use");
    running.unlock().unwrap();
    let removal = project.by("ada", &["uninstall"]).ok().json();
    branch_of(&project, &removal, &id).unwrap();
    assert!(!project.git(&["log", "--branches", "--oneline", "--", "late.md"]).is_empty());
    assert!(workspace.starts_with(left(&removal, "workspace")["place"].as_str().unwrap()));
}

#[test]
fn purging_a_copy_or_the_original_leaves_the_other_whole() {
    for (purged, other) in [("copy", "project"), ("project", "copy")] {
        let (mut project, verified) = project_with_work();
        let id = project.file(&text(&["exists: `page.md`"], "page.md", ""), &[]).id();
        let worktree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
        project.foil(&["-C", &worktree, "setup", "claude", "--stop-only"]).ok();
        let settings = || run(project.command("sh").args(["-c", "cat \"$0\"/.claude/*", &worktree])).stdout;
        let hooks = settings();
        run(project.command("cp").args(["-a", ".", "../copy"])).ok();

        let removal = project.by("ada", &["-C", &format!("../{purged}"), "uninstall", "--purge"]).ok().json();
        assert!(key_file(&project, "ada").starts_with(left(&removal, "keys")["place"].as_str().unwrap()));
        assert_eq!(settings() == hooks, purged == "copy");
        if purged == "copy" {
            // Only its binding says who acts there.
            project.foil(&["-C", &worktree, "send", "sam", "-m", "Still here."]).ok();
        }
        project.repo = project.outside(other);
        reaches(project.by("rex", &["land", &verified]), "landed");
        project.by("ada", &["send", "rex", "-m", "Still here."]).ok();
    }
}

#[test]
fn the_copy_of_a_linked_worktree_does_not_uninstall_the_original() {
    let project = Project::new();
    project.git(&["worktree", "add", "-q", "../linked"]);
    run(project.command("cp").args(["-a", "../linked", "../copy"])).ok();
    project.refuses("ada", &["-C", "../copy", "uninstall"], 1, "copied-worktree");
    project.by("ada", &["-C", "../linked", "uninstall"]).ok();
}

#[test]
fn the_queued_events_and_the_work_of_a_ledger_that_cannot_be_opened_are_kept() {
    let (project, verified) = project_with_work();
    project.git(&["branch", "-qD", "for-done.md"]);
    project.git(&["init", "-q", "--bare", "../hub"]);
    project.by("ada", &["remote", "add", "../hub"]).ok();
    fs::remove_dir_all(project.outside("hub")).unwrap();
    project.by("rex", &["send", "sam", "-m", "Vital."]).ok();
    fs::remove_file(project.repo.join(LEDGER).join("HEAD")).unwrap();

    project.by("ada", &["uninstall", "--purge"]).fails(1, "still-queued");
    let removal = project.by("ada", &["uninstall"]).ok().json();
    assert_eq!(fs::read_dir(left(&removal, "outbox")["place"].as_str().unwrap()).unwrap().count(), 1);
    assert!(branch_of(&project, &removal, &verified).is_some());
}
