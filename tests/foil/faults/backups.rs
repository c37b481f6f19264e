//! The commands for a backup and a restore, run as `docs/recovery.md` prints them.

use std::fs;
use std::path::PathBuf;

use super::{INDEX, LEDGER, advises, answers, at_work, is_sound};
use crate::ledger::key_file;
use crate::orders::reaches;
use crate::support::{FOIL, Project, Ran, path_to, run};

const PAGE: &str = include_str!("../../../docs/recovery.md");

fn follow(project: &Project, block: &str) -> Ran {
    let script = PAGE.split(&format!("```sh {block}\n")).nth(1).unwrap().split("```").next().unwrap();
    let mut shell = project.command("sh");
    shell.args(["-c", script]).env("PATH", path_to(FOIL)).env("BACKUP", project.outside("backup"));
    run(shell.envs(backups(project).first().map(|folder| ("FROM", folder))))
}

fn backups(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.outside("backup"))
        .into_iter()
        .flatten()
        .map(|folder| folder.unwrap().path())
        .collect()
}

#[test]
fn a_backup_brings_the_team_back_on_another_machine() {
    let (mut project, verified) = at_work();
    let expected = answers(&project);
    project.foil(&["engine", "add", "echoing", "--command", "cat"]).ok();
    follow(&project, "backup").ok();
    project.git(&["clone", "-q", "--no-local", "--single-branch", ".", "../new"]);
    fs::remove_dir_all(&project.repo).unwrap();
    fs::rename(project.home.join(".gitconfig"), project.outside(".gitconfig")).unwrap();
    fs::remove_dir_all(&project.home).unwrap();
    project.repo = project.outside("new");
    project.write("../home/.gitconfig", fs::read(project.outside(".gitconfig")).unwrap());

    assert_eq!(follow(&project, "restore").ok().stderr, "");
    assert!(project.foil(&["engine", "list"]).ok().stdout.contains("echoing"));
    assert_eq!((answers(&project), project.alarms()), (expected, vec![]));
    reaches(project.by("rex", &["land", &verified]), "landed");
    is_sound(&project);
}

#[test]
fn no_later_backup_spoils_the_one_that_has_the_lost_key_or_the_lost_events() {
    let (project, _) = at_work();
    follow(&project, "backup").ok();
    let good = backups(&project).remove(0);
    fs::remove_file(key_file(&project, "ada")).unwrap();
    follow(&project, "backup").ok();
    project.git(&["--git-dir", LEDGER, "update-ref", "HEAD", "HEAD~2"]);
    follow(&project, "backup").exits(1);
    let later: Vec<_> = backups(&project).into_iter().filter(|folder| *folder != good).collect();
    assert_eq!(later.len(), 1);
    fs::remove_dir_all(&later[0]).unwrap();

    project.by("ada", &["repair"]).fails(4, "key-missing");
    follow(&project, "keys").ok();
    project.by("ada", &["repair"]).ok();
    is_sound(&project);
}

#[test]
fn an_older_backup_is_never_taken_for_the_whole_ledger() {
    let (project, _) = at_work();
    follow(&project, "backup").ok();
    let later = project.order("later.md", "");
    fs::remove_dir_all(project.repo.join(LEDGER)).unwrap();
    advises(project.by("rex", &["inbox"]).fails(4, "ledger-damaged"), "backup");

    assert!(follow(&project, "restore").exits(1).stdout.contains("the later events are gone"));
    advises(project.by("rex", &["send", "sam", "-m", "Hello."]).fails(4, "ledger-damaged"), "foil repair");
    project.by("ada", &["repair"]).ok();
    project.by("rex", &["show", &later]).fails(2, "unknown-id");
    project.order("again.md", "");
    is_sound(&project);
}

#[test]
fn a_damaged_object_is_taken_from_a_backup_and_later_events_are_kept() {
    for damaged in ["HEAD~2", "HEAD~2:event.json"] {
        let (project, _) = at_work();
        follow(&project, "backup").ok();
        project.order("later.md", "");
        let (expected, id) = (answers(&project), project.git(&["--git-dir", LEDGER, "rev-parse", damaged]));
        let object = project.repo.join(LEDGER).join("objects").join(&id[..2]).join(&id[2..]);
        fs::remove_file(&object).and_then(|()| fs::write(&object, "rot")).unwrap();
        let verdict = project.foil(&["verify"]).exits(1).stdout;
        assert!(verdict.contains(&id) && verdict.contains("backup"), "{verdict}");

        follow(&project, "mend").ok();
        assert_eq!(answers(&project), expected);
        project.order("more.md", "");
        is_sound(&project);
    }
}

#[test]
fn nothing_is_built_on_a_replay_that_lacked_an_object_until_it_is_back_or_given_up() {
    for is_mended in [true, false] {
        let (project, verified) = at_work();
        follow(&project, "backup").ok();
        let (events, main) = (project.events(), project.git(&["rev-parse", "main"]));
        let id = project.git(&["--git-dir", LEDGER, "rev-parse", "HEAD:event.json"]);
        fs::remove_file(project.repo.join(LEDGER).join("objects").join(&id[..2]).join(&id[2..])).unwrap();
        fs::remove_file(project.repo.join(INDEX)).unwrap();
        let send = || project.by("rex", &["send", "sam", "-m", "Later."]);
        advises(send().fails(4, "ledger-damaged"), "backup");
        project.by("rex", &["land", &verified]).fails(4, "ledger-damaged");
        assert_eq!((project.events(), project.git(&["rev-parse", "main"])), (events, main));

        if is_mended { follow(&project, "mend") } else { project.by("ada", &["repair"]) }.ok();
        send().ok();
        project.foil(&["verify"]).ok();
    }
}

#[test]
fn a_damaged_pack_is_made_good_by_the_backups() {
    let (project, _) = at_work();
    follow(&project, "backup").ok();
    project.order("later.md", "");
    let (expected, root) =
        (answers(&project), project.git(&["--git-dir", LEDGER, "rev-list", "--max-parents=0", "HEAD"]));
    project.git(&["--git-dir", LEDGER, "repack", "-adq", "--window=0"]);
    // The first commit is damaged, in the pack that looks the newest and so is asked first.
    let script = format!(
        "cd {LEDGER}/objects/pack && pack=$(ls *.pack) && chmod u+w $pack && touch -t 203001010000 *.idx && \
         at=$(git show-index < ${{pack%pack}}idx | grep {root} | cut -d' ' -f1) && \
         printf 'rot!' | dd of=$pack bs=1 seek=$((at + 50)) conv=notrunc"
    );
    run(project.command("sh").args(["-c", &script])).ok();
    assert!(project.foil(&["verify"]).exits(1).stdout.contains(&root));
    follow(&project, "mend").ok();
    assert_eq!(answers(&project), expected);
}
