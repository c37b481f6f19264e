//! What a message pins: its attachments, and the commit that its sender had checked out.

use std::fs;

use super::send;
use crate::orders::Steps;
use crate::support::{FOIL, Project};

#[test]
fn an_attachment_is_pinned_by_content_and_the_reader_is_told_when_the_file_moves_on() {
    let project = Project::new();
    let (path, content) = ("notes/my report é.bin", b"\x00\xff\r\nas sent");
    project.write(path, content);
    let args = ["-C", "notes", "send", "sam", "-m", "See.", "--attach", "my report é.bin"];
    let id = project.by("rex", &args).id();
    let attached = || project.by("sam", &["read", &id]).ok().json()["attachments"][0].clone();
    assert_eq!([&attached()["path"], &attached()["now"]], [path, "same"]);

    project.write(path, b"\x00\xff\r\nnot so!");
    assert_eq!(attached()["now"], "changed");
    assert!(project.foil(&["read", &id, "--as", "sam"]).stdout.contains("has changed since"));
    fs::remove_file(project.repo.join(path)).unwrap();
    assert_eq!(attached()["now"], "missing");
    let copy = project.command(FOIL).args(["read", attached()["copy"].as_str().unwrap()]).output().unwrap();
    assert_eq!(copy.stdout, content);
}

#[test]
fn a_key_cannot_be_attached() {
    let project = Project::empty();
    project.git(&["init", "-q"]);
    let keys = project.outside("keys");
    let foil = |args: &[&str]| {
        crate::support::run(project.command(FOIL).env("FOIL_HOME", &keys).arg("--json").args(args))
    };
    foil(&["init", "--agents", "rex,sam"]).ok();
    project.write(keys.join("secret"), "key");
    std::os::unix::fs::symlink(keys.join("secret"), project.repo.join("link")).unwrap();
    foil(&["send", "sam", "--attach", "link", "--as", "rex"]).fails(2, "bad-attachment");
    project.write("notes", "key");
    foil(&["send", "sam", "--attach", "notes", "--as", "rex"]).ok();
}

#[test]
fn a_green_report_says_when_its_branch_has_moved_and_not_when_another_has() {
    let project = Project::new();
    project.git(&["switch", "-qc", "work"]);
    let green = project.commit(&[("page.md", "Good.")]);
    let id = send(&project, "rex", "sam", &[]);
    project.git(&["switch", "-q", "main"]);
    project.commit(&[("other.md", "Other.")]);
    let read = project.by("sam", &["read", &id]).ok().json();
    assert!(read["commit"] == green && read["moved"].is_null(), "{read}");

    project.git(&["switch", "-q", "work"]);
    let later = project.commit(&[("page.md", "Broken.")]);
    assert_eq!(project.by("sam", &["read", &id]).json()["moved"]["to"], later);
    assert!(project.foil(&["read", &id, "--as", "sam"]).stdout.contains("has since moved"));
}

#[test]
fn the_senders_own_worktree_is_looked_at_whatever_it_has_checked_out() {
    let project = Project::new();
    let place = project.outside("rex").display().to_string();
    project.git(&["worktree", "add", "-q", "--detach", &place]);
    project.write(format!("{place}/report.md"), "Green.");
    let id = project.by("rex", &["-C", &place, "send", "sam", "--attach", "report.md"]).id();
    project.git(&["-C", &place, "switch", "-qc", "later"]);
    let read = project.by("sam", &["read", &id]).ok().json();
    assert!(read["attachments"][0]["now"] == "same" && read["moved"].is_null(), "{read}");
    project.git(&["-C", &place, "commit", "-q", "--allow-empty", "-m", "More"]);
    assert_eq!(project.by("sam", &["read", &id]).json()["moved"]["to"], project.git(&["rev-parse", "later"]));
}

#[test]
fn nothing_is_said_of_the_files_and_branches_of_another_machine() {
    let (here, there) = (Project::new(), Project::empty());
    here.publish();
    here.by("ada", &["remote", "add", "origin"]).ok();
    there.git(&["clone", "-q", here.outside("origin.git").to_str().unwrap(), "."]);
    let key = there.foil(&["--json", "join", "origin", "--name", "lou"]).ok().text("pubkey");
    here.by("ada", &["agent", "add", "lou", "--pubkey", &key]).ok();
    here.git(&["switch", "-qc", "work"]);
    here.commit(&[("report.md", "Green.")]);
    let (plain, attached) =
        (send(&here, "rex", "lou", &[]), send(&here, "rex", "lou", &["--attach", "report.md"]));

    let read = there.by("lou", &["read", &attached]).ok().json();
    assert!(read["attachments"][0]["now"] == "unknown" && read["moved"].is_null(), "{read}");
    assert_eq!(read["from_elsewhere"], true);
    let text = there.foil(&["read", &attached, "--as", "lou"]).ok().stdout;
    assert!(text.contains("on work, on another machine") && !text.contains("missing"), "{text}");

    let later = here.commit(&[("report.md", "Red.")]);
    assert_eq!(here.by("sam", &["read", &attached]).ok().json()["attachments"][0]["now"], "changed");
    let read = here.by("sam", &["read", &plain]).ok().json();
    assert!(read["moved"]["to"] == later && read["from_elsewhere"] == false, "{read}");
}
