//! `foil backup` and `foil restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{INDEX, LEDGER, assert_hint, assert_ledger_valid, project_with_work, query_results};
use crate::ledger::key_file;
use crate::orders::{Steps, column, reaches, text};
use crate::support::{Finished, Project, run};

/// How version 0.1 had its users make a backup. What it wrote is stored data.
const SCRIPT_OF_0_1: &str = r#"
    set -e
    mkdir "$0"
    git --git-dir "$(git rev-parse --git-common-dir)/foil/ledger.git" bundle create -q "$0/ledger.bundle" HEAD ledger
    git bundle create -q "$0/work.bundle" HEAD --glob='refs/foil/orders/*'
    home=$(dirname "$(find "$HOME" -type d -name teams)")
    ls "$home" | grep -Fx -e engines.toml -e notary.key | tar -cf "$0/keys.tar" -C "$home" teams -T -
"#;

fn backup(project: &Project) -> String {
    project.by("ada", &["backup", "../backups"]).ok().text("folder")
}

fn backup_by_script(project: &Project) -> String {
    run(project.command("sh").args(["-c", SCRIPT_OF_0_1, "../scripted"])).ok();
    project.outside("scripted").to_str().unwrap().into()
}

fn restore(project: &Project, from: &str, options: &[&str]) -> Finished {
    project.foil(&[&["--json", "restore", from], options].concat())
}

/// Leaves a fresh clone of `origin` and an empty home.
fn move_to_a_new_machine(project: &mut Project, origin: &str) {
    let url = project.outside(origin);
    project.git(&["clone", "-q", "--no-local", "--single-branch", url.to_str().unwrap(), "../new"]);
    let settings = fs::read(project.home.join(".gitconfig")).unwrap();
    fs::remove_dir_all(&project.repo).and_then(|()| fs::remove_dir_all(&project.home)).unwrap();
    project.repo = project.outside("new");
    project.write("../home/.gitconfig", settings);
}

fn share(project: &Project) {
    project.git(&["clone", "-q", "--bare", ".", "../hub"]);
    project.git(&["remote", "add", "origin", project.outside("hub").to_str().unwrap()]);
    project.by("ada", &["remote", "add", "origin"]).ok();
}

fn lose_object(project: &Project, name: &str) -> (String, std::path::PathBuf) {
    let id = project.git(&["--git-dir", LEDGER, "rev-parse", name]);
    let path = project.repo.join(LEDGER).join("objects").join(&id[..2]).join(&id[2..]);
    fs::remove_file(&path).unwrap();
    (id, path)
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_backup_of_either_kind_brings_the_team_back_on_another_machine() {
    for make in [backup, backup_by_script] {
        let (mut project, verified) = project_with_work();
        let expected = query_results(&project);
        project.foil(&["engine", "add", "echoing", "--command", "cat"]).ok();
        let from = make(&project);
        move_to_a_new_machine(&mut project, "project");

        // The clone's origin is gone, and might have been the team's remote.
        assert_hint(restore(&project, &from, &[]).fails(3, "offline"), "--no-remote");
        project.foil(&["--json", "status"]).fails(2, "no-ledger");
        restore(&project, &from, &["--no-remote"]).ok();
        assert!(project.foil(&["engine", "list"]).ok().stdout.contains("echoing"));
        assert_eq!(fs::metadata(key_file(&project, "ada")).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!((query_results(&project), project.alarms()), (expected, vec![]));
        reaches(project.by("rex", &["land", &verified]), "landed");
        assert_ledger_valid(&project);
    }
}

#[test]
fn a_backup_is_private_replaces_none_and_is_a_bundle_that_git_can_clone() {
    let project = Project::empty();
    project.git(&["init", "-q", "--object-format=sha256", "-b", "main"]);
    project.foil(&["init", "--operator", "ada"]).ok();
    let (first, second) = (backup(&project), backup(&project));
    assert!(first != second && fs::read_dir(project.outside("backups")).unwrap().count() == 2);
    assert_eq!(
        run(project.command("find").args(["../backups", "-perm", "-004", "-o", "-perm", "-040"])).ok().stdout,
        ""
    );
    project.git(&["clone", "-q", "--bare", &format!("{first}/ledger.bundle"), "../cloned"]);
    fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();
    assert_eq!(restore(&project, &second, &[]).ok().json()["events"], 1);
}

#[test]
fn no_agent_makes_or_restores_a_backup_and_none_is_put_where_agents_read() {
    let (project, _) = project_with_work();
    let from = backup(&project);
    for args in [["backup", "../theirs"], ["restore", &from]] {
        project.by("rex", &args).fails(1, "operator-only");
        let as_operator = [&["--json", "--as", "ada"][..], &args].concat();
        project.foil_with(&[("CLAUDECODE", "1")], &as_operator).fails(1, "operator-only");
    }
    std::os::unix::fs::symlink(&project.repo, project.outside("link")).unwrap();
    for inside in ["backups", ".git/backups", "../link/new/backups", "../nowhere/../project"] {
        project.by("ada", &["backup", inside]).fails(2, "exposed-backup");
    }
    assert!(!project.outside("theirs").exists());
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_damaged_ledger_is_not_backed_up_and_lost_keys_come_back_alone() {
    let (project, _) = project_with_work();
    let from = backup(&project);
    project.git(&["--git-dir", LEDGER, "update-ref", "HEAD", "HEAD~2"]);
    project.by("ada", &["backup", "../backups"]).fails(4, "ledger-damaged");
    assert_eq!(fs::read_dir(project.outside("backups")).unwrap().count(), 1);

    fs::remove_file(key_file(&project, "ada")).unwrap();
    fs::write(key_file(&project, "rex"), "rot").unwrap();
    assert_hint(project.by("ada", &["repair"]).fails(4, "key-missing"), "--keys-only");
    assert_eq!(restore(&project, &from, &["--keys-only"]).ok().json()["files"].as_array().unwrap().len(), 2);
    assert_eq!(project.alarms(), ["ledger-damaged"]);
    project.by("ada", &["repair"]).ok();
    project.by("rex", &["send", "sam", "-m", "Hello."]).ok();
    assert_ledger_valid(&project);
}

#[test]
fn a_restore_keeps_later_events_keys_and_engines() {
    let (project, _) = project_with_work();
    project.foil(&["engine", "add", "older", "--command", "cat"]).ok();
    let from = backup(&project);
    project.foil(&["engine", "add", "newer", "--command", "cat"]).ok();
    project.by("ada", &["agent", "rotate", "rex"]).ok();
    let expected = query_results(&project);

    let restored = restore(&project, &from, &[]).ok().json();
    assert!(restored["objects"] == 0 && restored["kept"][0].as_str().unwrap().ends_with("engines.toml"));
    assert!(project.foil(&["engine", "list"]).ok().stdout.contains("newer"));
    assert_eq!(query_results(&project), expected);
    project.by("rex", &["send", "sam", "-m", "Hello."]).ok();
}

#[test]
fn a_backup_that_is_cut_short_or_another_teams_changes_nothing() {
    let ((project, _), other) = (project_with_work(), Project::new());
    let tip = project.events();
    restore(&project, &backup(&other), &[]).fails(1, "wrong-ledger");
    restore(&project, "../nowhere", &[]).fails(2, "bad-backup");
    let backups = ["ledger.bundle", "work.bundle", "keys.tar"].map(|name| (backup(&project), name));
    fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();
    project.git(&["clone", "-q", "--no-local", "--single-branch", ".", "../new"]);
    for (from, name) in &backups {
        let file = fs::File::options().write(true).open(format!("{from}/{name}")).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
        let refused = restore(&project, from, &["-C", "../new"]).fails(2, "bad-backup");
        assert!(refused.stdout.contains(name) && !project.outside("new/.git/foil").exists(), "{refused:?}");
    }
    assert_eq!(restore(&project, &backups[1].0, &[]).json()["events"], tip);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_older_backup_is_never_taken_for_the_whole_ledger_and_a_later_one_completes_it() {
    for has_later in [true, false] {
        let (project, _) = project_with_work();
        let (older, id, later) = (backup(&project), project.order("later.md", ""), backup(&project));
        fs::remove_dir_all(project.repo.join(LEDGER)).unwrap();
        assert_hint(project.by("rex", &["inbox"]).fails(4, "ledger-damaged"), "foil restore");

        assert!(restore(&project, &older, &[]).exits(1).stdout.contains("the later events are gone"));
        assert_hint(
            project.by("rex", &["send", "sam", "-m", "Hello."]).fails(4, "ledger-damaged"),
            "foil repair",
        );
        if has_later { restore(&project, &later, &[]) } else { project.by("ada", &["repair"]) }.ok();
        assert_eq!(project.by("rex", &["show", &id]).exit == 0, has_later);
        project.order("again.md", "");
        assert_ledger_valid(&project);
    }
}

#[test]
fn a_restored_ledger_is_shared_again_whether_or_not_the_backup_says_so() {
    for (make, is_made_before) in [(backup as fn(&Project) -> String, true), (backup_by_script, false)] {
        let (mut project, _) = project_with_work();
        let early = is_made_before.then(|| make(&project));
        share(&project);
        let (from, id) = (early.unwrap_or_else(|| make(&project)), project.order("later.md", ""));
        move_to_a_new_machine(&mut project, "hub");
        assert_eq!(restore(&project, &from, &[]).ok().text("remote"), "origin");
        assert_eq!(project.state(&id), "open");
    }
}

#[test]
fn a_team_with_keys_on_other_machines_is_not_restored_without_its_remote() {
    let (project, _) = project_with_work();
    project.git(&["clone", "-q", "--bare", ".", "../hub"]);
    project.by("ada", &["remote", "add", "../hub", "--branch", "unusual"]).ok();
    fs::remove_file(key_file(&project, "winnie")).unwrap();
    let from = backup_by_script(&project);
    fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();

    assert!(restore(&project, &from, &[]).fails(3, "remote-unknown").stdout.contains("winnie"));
    restore(&project, &from, &["--remote", "../hub"]).fails(2, "no-ledger");
    restore(&project, &from, &["--remote", "../hub", "--branch", "unusual"]).ok();
    project.foil(&["sync"]).ok();
}

#[test]
fn a_ledger_that_had_left_its_remote_is_restored_without_it() {
    let (mut project, _) = project_with_work();
    share(&project);
    project.by("ada", &["remote", "remove"]).ok();
    let from = backup(&project);
    move_to_a_new_machine(&mut project, "hub");
    assert!(restore(&project, &from, &[]).ok().json()["remote"].is_null());
    project.order("later.md", "");
}

#[test]
fn queued_events_come_back_with_the_remotes_setting_and_arrive_once() {
    for lost in [".git/foil", ".git/foil/ledger.git/queue"] {
        let project = Project::new();
        let id = project.order("page.md", "");
        share(&project);
        fs::rename(project.outside("hub"), project.outside("away")).unwrap();
        project.by("rex", &["send", "sam", "-m", "Vital."]).ok();
        let from = backup(&project);
        fs::remove_dir_all(project.repo.join(lost)).unwrap();

        assert_eq!(restore(&project, &from, &[]).ok().json()["queued"], 1);
        project.by("rex", &["claim", &id]).fails(3, "offline");
        fs::rename(project.outside("away"), project.outside("hub")).unwrap();
        project.foil(&["sync"]).ok();
        assert_eq!(restore(&project, &from, &[]).ok().json()["queued"], 0);
        assert_eq!(
            (column(project.by("sam", &["inbox"]), "subject"), project.alarms()),
            (vec!["Vital.".into()], vec![])
        );
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_damaged_object_is_taken_from_a_backup_and_later_events_are_kept() {
    for (damaged, make) in
        [("HEAD~2", backup as fn(&Project) -> String), ("HEAD~2:event.json", backup_by_script)]
    {
        let (project, _) = project_with_work();
        let from = make(&project);
        project.order("later.md", "");
        let (expected, (id, path)) = (query_results(&project), lose_object(&project, damaged));
        fs::write(path, "rot").unwrap();
        let verdict = project.foil(&["verify"]).exits(1).stdout;
        assert!(verdict.contains(&id) && verdict.contains("foil restore"), "{verdict}");

        assert_eq!(restore(&project, &from, &[]).ok().json()["objects"], 1);
        assert_eq!(query_results(&project), expected);
        project.order("more.md", "");
        assert_ledger_valid(&project);
    }
}

#[test]
fn nothing_is_built_on_a_replay_that_lacked_an_object_until_it_is_back_or_given_up() {
    for is_restored in [true, false] {
        let (project, verified) = project_with_work();
        let from = backup(&project);
        let (events, main) = (project.events(), project.git(&["rev-parse", "main"]));
        lose_object(&project, "HEAD:event.json");
        fs::remove_file(project.repo.join(INDEX)).unwrap();
        let send = || project.by("rex", &["send", "sam", "-m", "Later."]);
        assert_hint(send().fails(4, "ledger-damaged"), "backup");
        project.by("rex", &["land", &verified]).fails(4, "ledger-damaged");
        assert_eq!((project.events(), project.git(&["rev-parse", "main"])), (events, main));

        if is_restored { restore(&project, &from, &[]) } else { project.by("ada", &["repair"]) }.ok();
        send().ok();
        // Bringing back what was given up would void the events since.
        let expected = query_results(&project);
        assert_eq!(restore(&project, &from, &[]).ok().json()["objects"], 0);
        let later = backup(&project);
        fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();
        restore(&project, &later, &[]).ok();
        assert_eq!(query_results(&project), expected);
    }
}

#[test]
fn a_damaged_pack_is_made_good_by_the_backups() {
    let (project, _) = project_with_work();
    let from = backup(&project);
    project.order("later.md", "");
    let (expected, root) =
        (query_results(&project), project.git(&["--git-dir", LEDGER, "rev-list", "--max-parents=0", "HEAD"]));
    project.git(&["--git-dir", LEDGER, "repack", "-adq", "--window=0"]);
    // The first commit is damaged, in the pack that looks the newest and so is asked first.
    let script = format!(
        "cd {LEDGER}/objects/pack && pack=$(ls *.pack) && chmod u+w $pack && touch -t 203001010000 *.idx && \
         at=$(git show-index < ${{pack%pack}}idx | grep {root} | cut -d' ' -f1) && \
         printf 'rot!' | dd of=$pack bs=1 seek=$((at + 50)) conv=notrunc"
    );
    run(project.command("sh").args(["-c", &script])).ok();
    assert!(project.foil(&["verify"]).exits(1).stdout.contains(&root));
    restore(&project, &from, &[]).ok();
    assert_eq!(query_results(&project), expected);
    restore(&project, &backup(&project), &[]).ok();
}

#[test]
fn a_backup_that_lacks_a_file_says_so_and_restores_the_rest() {
    for make in [backup, backup_by_script] {
        let (mut project, verified) = project_with_work();
        let (from, whole) = (make(&project), backup(&project));
        fs::remove_file(format!("{from}/work.bundle")).unwrap();
        move_to_a_new_machine(&mut project, "project");
        assert!(
            restore(&project, &from, &["--no-remote"]).fails(2, "bad-backup").stdout.contains("work.bundle")
        );
        assert_eq!(project.state(&verified), "verified");
        restore(&project, &whole, &[]).ok();
        reaches(project.by("rex", &["land", &verified]), "landed");
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn the_large_files_of_unlanded_work_come_back_unless_they_are_damaged() {
    let mut project = Project::new();
    project.git(&["lfs", "install", "--skip-repo"]);
    project.commit(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    project.git(&["clone", "-q", "--bare", ".", "../hub"]);
    let id = project.claimed(&text(&["run: `grep -qx weights model.bin`"], "model.bin", ""));
    project.attempt(&[("model.bin", "weights\n")]);
    project.submit(&id).ok();
    let (damaged, whole) = (backup(&project), backup(&project));
    let file = fs::read_dir(format!("{damaged}/lfs")).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), "rot").unwrap();
    move_to_a_new_machine(&mut project, "hub");

    assert!(restore(&project, &damaged, &[]).fails(2, "bad-backup").stdout.contains("lfs/"));
    restore(&project, &whole, &[]).ok();
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(fs::read_to_string(project.repo.join("model.bin")).unwrap(), "weights\n");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_ledger_that_uninstall_kept_works_again_once_it_is_moved_back() {
    let (project, verified) = project_with_work();
    let expected = query_results(&project);
    project.by("ada", &["uninstall"]).ok();
    let script = r#"mkdir .git/foil && mv "$(find "$HOME" -name 'ledger-*.git')" .git/foil/ledger.git"#;
    run(project.command("sh").args(["-c", script])).ok();
    assert_eq!(query_results(&project), expected);
    reaches(project.by("rex", &["land", &verified]), "landed");
    assert_ledger_valid(&project);
}
