//! Many writers at once, writers that are killed, and a ledger that grows.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use super::{LEDGER, git};
use crate::orders::{Steps, column, text};
use crate::support::{FOIL, Finished, Project, run};
use crate::waiting::eventually;

fn start(project: &Project, who: &str, args: &[&str]) -> Child {
    let mut command = project.command(FOIL);
    command
        .args(["--json", "--as", who])
        .args(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(children: Vec<Child>) -> Vec<Finished> {
    children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
}

#[test]
fn twenty_racing_claims_have_one_winner() {
    let project = Project::new();
    for options in [&[][..], &["--worktree"]] {
        let id = project.file(&text(&["exists: `a`"], "a", ""), &[]).id();
        let claim =
            |n: usize| start(&project, ["rex", "sam", "winnie"][n % 3], &[&["claim", &id], options].concat());
        let (winners, losers): (Vec<_>, Vec<_>) =
            finish((0..20).map(claim).collect()).into_iter().partition(|ran| ran.exit == 0);
        assert_eq!(winners.len(), 1, "{winners:#?}");
        assert_eq!(project.show(&id)["worker"], winners[0].text("worker"));
        losers.into_iter().for_each(|ran| drop(ran.fails(1, "already-claimed")));
    }
    assert_eq!(project.events(), 5);
}

#[test]
fn a_hundred_concurrent_writers_lose_nothing_even_while_the_index_is_deleted() {
    let project = Project::new();
    let send = |n: usize| {
        if n % 25 == 24 {
            let _ = fs::remove_file(project.repo.join(".git/foil/index.sqlite"));
        }
        start(&project, ["rex", "sam"][n % 2], &["send", "winnie", "-m", &format!("Number {n}")])
    };
    let sent: BTreeSet<String> = finish((0..100).map(send).collect()).into_iter().map(Finished::id).collect();
    assert_eq!(BTreeSet::from_iter(column(project.by("winnie", &["inbox", "--all"]), "id")), sent);
    let verified = project.foil(&["--json", "verify"]).ok();
    assert_eq!((sent.len(), &verified.json()["events"], &*verified.stderr), (100, &101.into(), ""));
    git(&project, &["fsck", "--strict"]);
}

#[test]
fn racing_repeats_of_one_command_record_it_once() {
    let project = Project::new();
    project.write("../order.md", text(&["exists: `a`"], "a", ""));
    let file = |_| start(&project, "ada", &["order", "../order.md", "--idempotency-key", "once"]);
    let ids: BTreeSet<String> = finish((0..10).map(file).collect()).into_iter().map(Finished::id).collect();
    assert_eq!((ids.len(), project.events()), (1, 2));
}

#[test]
fn a_writer_that_is_killed_at_any_moment_leaves_a_sound_ledger() {
    let project = Project::new();
    for n in 0..30 {
        let key = n.to_string();
        let args = ["send", "sam", "-m", &key, "--idempotency-key", &key];
        let mut writer = start(&project, "rex", &args);
        std::thread::sleep(Duration::from_millis(2 * n));
        writer.kill().and_then(|()| writer.wait()).unwrap();
        project.by("rex", &args).ok();
    }
    assert_eq!((project.events(), &*project.foil(&["verify"]).ok().stderr), (31, ""));
}

#[test]
fn a_lock_that_a_kill_left_on_the_ref_is_cleared() {
    let project = Project::new();
    let ledger = project.repo.join(LEDGER);
    project.write(ledger.join("next-tip"), "half a write");
    fs::hard_link(ledger.join("next-tip"), ledger.join("refs/heads/ledger.lock")).unwrap();
    project.order("page.md", "");
    // A kill just after the exchange leaves the former ref in the lock's place.
    project.write(ledger.join("last-tip"), "the former tip");
    fs::hard_link(ledger.join("last-tip"), ledger.join("refs/heads/ledger.lock")).unwrap();
    project.order("next.md", "");
    git(&project, &["gc", "-q"]);
    project.order("other.md", "");
    project.foil(&["verify"]).ok();
}

/// Has 998 commits, so the second event from now starts a packing.
fn nearly_a_thousand() -> Project {
    let project = Project::new();
    // Invalid commits are the quickest to make, and count towards the thousand.
    let filler = "commit refs/heads/ledger\ncommitter a <a@example.com> 0 +0000\ndata 0\n";
    let root = git(&project, &["rev-parse", "HEAD"]);
    project.write("../stream", format!("{filler}from {root}\n{}", filler.repeat(996)));
    let stream = fs::File::open(project.outside("stream")).unwrap();
    run(project.command("git").args(["--git-dir", LEDGER, "fast-import", "--quiet"]).stdin(stream)).ok();
    project
}

#[test]
fn a_packing_that_hangs_holds_up_no_writer_and_one_that_runs_loses_nothing_of_theirs() {
    let project = nearly_a_thousand();
    project.by("ada", &["repair"]).ok();
    let (hold, done) = (project.outside("hold"), project.outside("done"));
    let script = format!(
        "#!/bin/sh\nPATH=${{PATH#*:}}\ncase \"$*\" in *foil-pack*) ;; *) exec git \"$@\";; esac\n\
         touch {hold:?}; while [ -e {hold:?} ]; do sleep 0.1; done; git \"$@\" && touch {done:?}\n"
    );
    let path = project.install("git", &script);
    project.foil_with(&[("PATH", &path)], &["--as", "rex", "send", "sam", "-m", "The thousandth."]).ok();
    eventually("the packing has begun", || hold.exists());
    let mut sent = 1;
    let mut send_ten = || {
        let writers = (0..10).map(|_| start(&project, "rex", &["send", "sam", "-m", "Meanwhile."]));
        sent += finish(writers.collect()).into_iter().map(Finished::ok).count();
    };
    send_ten();
    fs::remove_file(&hold).unwrap();
    eventually("the packing has ended", || {
        send_ten();
        done.exists()
    });
    assert_eq!(project.foil(&["--json", "verify"]).ok().json()["events"], 999 + sent);
    git(&project, &["fsck", "--strict"]);
}

#[test]
fn the_thousandth_commit_has_the_ledger_packed() {
    let project = nearly_a_thousand();
    let has_loose_objects = || !git(&project, &["count-objects"]).starts_with("0 objects");
    project.by("ada", &["repair"]).ok();
    assert!(has_loose_objects());
    let id = project.order("page.md", "");
    eventually("the ledger is packed", || !has_loose_objects());
    project.by("rex", &["claim", &id]).ok();
    assert_eq!(project.foil(&["--json", "verify"]).ok().json()["events"], 1001);
}

#[test]
fn a_packing_clears_what_a_kill_left_long_ago_and_nothing_that_a_writer_may_be_at() {
    let project = nearly_a_thousand();
    let [old, new] =
        ["old", "new"].map(|age| project.repo.join(LEDGER).join(format!("objects/00/tmp_obj_{age}")));
    project.write(&new, "");
    fs::File::create(&old)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH + Duration::from_secs(1 << 30))
        .unwrap();
    project.by("ada", &["repair"]).ok();
    project.order("page.md", "");
    eventually("the old file is gone", || !old.exists());
    assert!(new.exists());
}

#[test]
fn a_busy_day_goes_on_in_a_second_folder() {
    let project = Project::new();
    let orders: String = (0..500).map(|n| text(&["exists: `a`"], &format!("{n}"), "")).collect();
    let folder =
        |id: String| project.show(&id)["path"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
    let (first, second) =
        (folder(project.file(&orders, &["--defer-control"]).id()), folder(project.order("b", "")));
    let is_past_midnight = second.len() == first.len() && second > first;
    assert!(second == format!("{first}.2") || is_past_midnight, "{first} {second}");
    project.foil(&["verify"]).ok();
}
