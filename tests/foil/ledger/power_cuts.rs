//! What a power cut leaves: a journal from another boot, and git's files without their latest writes.

use std::fs;
use std::path::PathBuf;

use super::{LEDGER, REF, git};
use crate::support::Project;

fn path(project: &Project, name: &str) -> PathBuf {
    project.repo.join(LEDGER).join(name)
}

fn reboot(project: &Project, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut journal = fs::read(path(project, "journal")).unwrap();
    journal[..4].copy_from_slice(b"past");
    let length: usize = String::from_utf8_lossy(&journal[38..58]).parse().unwrap();
    journal.truncate(59 + length);
    edit(&mut journal);
    fs::write(path(project, "journal"), journal).unwrap();
}

/// Leaves the objects of these commits as files with nothing in them.
fn lose(project: &Project, range: &str) {
    for id in git(project, &["rev-list", "--objects", "--no-object-names", range]).lines() {
        let object = path(project, &format!("objects/{}/{}", &id[..2], &id[2..]));
        fs::remove_file(&object).and_then(|()| fs::write(object, "")).unwrap();
    }
}

#[test]
fn every_event_that_was_reported_survives() {
    let refs: [fn(&Project) -> String; 3] = [
        |project| git(project, &["rev-parse", "HEAD"]),
        |project| git(project, &["rev-parse", "HEAD~2"]),
        |_| String::new(),
    ];
    for surviving_ref in refs {
        let project = Project::new();
        let id = project.order("page.md", "");
        project.by("rex", &["claim", &id]).ok();
        let tip = surviving_ref(&project);
        lose(&project, "HEAD");
        fs::write(path(&project, REF), tip).unwrap();
        reboot(&project, |_| ());
        assert_eq!((project.state(&id), project.alarms()), ("claimed".into(), vec![]));
        git(&project, &["fsck", "--strict"]);
        project.by("rex", &["release", &id]).ok();
        assert_eq!(project.foil(&["--json", "verify"]).ok().json()["events"], 4);
    }
}

#[test]
fn an_event_that_reached_the_journal_only_in_part_never_happened() {
    let cuts: [fn(&mut Vec<u8>); 2] = [
        |journal| journal.truncate(journal.len() - 9),
        |journal| journal.iter_mut().rev().take(9).for_each(|byte| *byte = 0),
    ];
    for cut in cuts {
        let project = Project::new();
        let id = project.order("page.md", "");
        // The machine's memory of the tip would not have got that far either.
        let (before, tips) =
            (git(&project, &["rev-parse", "HEAD"]), project.home.join(".local/share/counterfoil/tips"));
        project.by("rex", &["claim", &id]).ok();
        git(&project, &["update-ref", REF, &before]);
        fs::remove_dir_all(tips).unwrap();
        reboot(&project, cut);
        assert_eq!(project.state(&id), "open");
        project.by("rex", &["claim", &id]).ok();
        project.foil(&["verify"]).ok();
    }
}

#[test]
fn a_full_journal_is_emptied_and_then_covers_the_later_events() {
    let project = Project::new();
    project.write("large.txt", "Many words.\n".repeat(100_000));
    project.by("rex", &["send", "sam", "-m", "Attached.", "--attach", "large.txt"]).ok();
    reboot(&project, |journal| assert_eq!(journal.len(), 59, "only the header is left"));
    let id = project.order("page.md", "");
    lose(&project, "HEAD~1..HEAD");
    reboot(&project, |_| ());
    project.by("rex", &["read", &id]).ok();
    project.foil(&["verify"]).ok();
}
