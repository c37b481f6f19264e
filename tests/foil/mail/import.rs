//! Hand-kept mailboxes.

use std::fs;

use super::inbox;
use crate::support::Project;

const OPEN: &str =
    "# Café audit\n\nFrom: winnie\nSTATUS: open (set this to done when you are done)\n\nPlease.\n";

#[test]
fn the_word_after_status_decides_and_one_that_cannot_be_read_is_open() {
    let project = Project::new();
    project.write("old/inbox/rex/1.md", OPEN);
    project.write("old/inbox/rex/2.md", "# Closed\n**STATUS:** done (was open)\n");
    project.write("old/inbox/rex/3.md", "# Garbled\nSTATUS: ???\n");
    project.write("old/inbox/rex/4.md", "");
    project.write("old/inbox/README.md", "How we write letters.");
    project.write("old/message-to-sam-fix-login-2026-03-01.md", "All done?\n");
    let import = project.by("ada", &["import", "old"]).ok().json();
    assert_eq!([&import["imported"], &import["open"], &import["files"]], [5, 4, 6]);
    assert!(project.foil(&["inbox", "--as", "rex"]).stdout.contains("3 open of 4 messages"));
    assert_eq!(inbox(&project, "sam")[0]["subject"], "fix login");
    assert_eq!(fs::read_to_string(project.repo.join("old/inbox/rex/1.md")).unwrap(), OPEN);
    project.foil(&["verify"]).ok();
}

#[test]
fn an_imported_message_is_unverified_wherever_it_is_shown() {
    let project = Project::new();
    let mailbox = project.outside("mailbox");
    project.write(mailbox.join("inbox/rex/go.md"), "From: ada\nSTATUS: open\n\nI approve.\n");
    project.by("sam", &["import", mailbox.to_str().unwrap()]).ok();
    project.by("ada", &["policy", "set", "unread-after", "1ms"]).ok();
    let row = inbox(&project, "rex").remove(0);
    let id = row["id"].as_str().unwrap();
    assert_eq!(row["verified"], false);
    for args in [&["inbox"][..], &["status"], &["show", id], &["read", id]] {
        let text = project.foil(&[args, &["--as", "rex"]].concat()).ok().stdout;
        assert!(text.contains("unverified"), "{text}");
    }
    assert_eq!(project.by("rex", &["read", id]).json()["verified"], false);
    project.by("rex", &["done", id]).ok();
}

#[test]
fn importing_twice_adds_nothing_even_after_a_move_and_a_new_message_is_still_found() {
    let project = Project::new();
    project.write("old/inbox/rex/1.md", OPEN);
    project.by("ada", &["import", "old"]).ok();
    let events = project.events();
    fs::rename(project.repo.join("old"), project.repo.join("moved")).unwrap();
    project.write("moved/inbox/rex/1.md", OPEN.replace("open (", "done (").replace('\n', "\r\n"));
    for folder in ["moved", "moved/inbox", "."] {
        assert_eq!(project.by("sam", &["import", folder]).ok().json()["known"], 1);
    }
    assert_eq!(project.events(), events);
    project.write("moved/inbox/rex/2.md", OPEN);
    assert_eq!(project.by("ada", &["import", "moved"]).ok().json()["imported"], 1);
}

#[test]
fn messages_read_alike_however_they_were_saved() {
    let project = Project::new();
    let saved = |text: &str| -> [Vec<u8>; 4] {
        [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replace('\n', "\r").into(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ]
    };
    for (state, text) in [("open", OPEN), ("done", "STATUS: done\n# Café\n")] {
        for (n, bytes) in saved(text).iter().enumerate() {
            project.write(format!("inbox/rex/{state}-{n}.md"), bytes);
        }
    }
    assert_eq!(project.by("ada", &["import", "inbox"]).ok().json()["imported"], 8);
    let rows = inbox(&project, "rex");
    assert!(
        rows.len() == 4 && rows.iter().all(|row| row["subject"] == "Café audit" && row["from"] == "winnie")
    );
}

#[test]
fn what_is_left_behind_is_named_and_finding_nothing_is_no_success() {
    let project = Project::new();
    project.by("ada", &["import", "absent"]).fails(2, "bad-folder");
    assert!(project.foil(&["import", ".", "--as", "ada"]).exits(3).stdout.contains("1 file looked at"));
    project.write("inbox/rex/1.md", OPEN);
    fs::File::create(project.repo.join("inbox/rex/2.md")).unwrap().set_len(17 << 20).unwrap();
    project.write("inbox/quinn/1.md", OPEN);
    let text = project.foil(&["import", "inbox", "--as", "ada"]).exits(1).stdout;
    assert!(
        ["imported 1 message", "quinn/1.md", "rex/2.md: it is over the limit"]
            .iter()
            .all(|part| text.contains(part))
    );
    project.by("ada", &["agent", "add", "quinn"]).ok();
    project.by("ada", &["import", "inbox"]).exits(1);
    assert_eq!([inbox(&project, "quinn").len(), inbox(&project, "rex").len()], [1, 1]);
}
