//! The index and the mirror are derived: whatever is done to them, the answers stay the same.

use std::fs::{self, File};
use std::path::Path;

use serde_json::Value;

use crate::orders::{Steps, text};
use crate::support::{Project, run};

/// A project with a rejected order, and every answer about it.
fn busy_project() -> (Project, String, impl Fn(&Project) -> Vec<Value>) {
    let project = Project::new();
    let landed = project.verified("landed.md", "");
    project.by("rex", &["land", &landed]).ok();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", ""));
    project.submit(&id).exits(1);
    project.order("open.md", "");
    project.by("sam", &["send", "rex", "-m", "Hello."]).ok();
    let order = id.clone();
    let answers = move |project: &Project| {
        let questions: [&[&str]; 7] = [
            &["show", &order],
            &["show", &landed],
            &["read", &order],
            &["ready"],
            &["inbox"],
            &["log", "--all"],
            &["policy", "show"],
        ];
        questions.iter().map(|args| project.by("rex", args).ok().json()).collect()
    };
    (project, id, answers)
}

fn sql(project: &Project, statement: &str) {
    let script = "import sqlite3, sys\ndb = sqlite3.connect('.git/foil/index.sqlite')\n\
                  assert db.execute(sys.argv[1]).rowcount\ndb.commit()";
    run(project.command("python3").args(["-c", script, statement])).ok();
}

fn forge_checksums(project: &Project) {
    let script = "import zlib\nwith open('.git/foil/index.sqlite', 'r+b') as file:\n \
                  pages = list(iter(lambda: file.read(4096)[:-4], b''))\n file.seek(0)\n \
                  for number, page in enumerate(pages, 1): file.write(page + zlib.crc32(page, number).to_bytes(4, 'little'))";
    run(project.command("python3").args(["-c", script])).ok();
}

const PROMOTE: &str = "UPDATE items SET state = 'verified', json = replace(json, '\"rejected\"', '\"verified\"') \
                       WHERE state = 'rejected'";

#[test]
#[ignore = "needs python3"]
fn deleting_corrupting_or_editing_the_index_changes_no_answer() {
    let (project, _, answers) = busy_project();
    let (expected, index) = (answers(&project), project.repo.join(".git/foil/index.sqlite"));
    let rewrite = |edit: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(&index).unwrap();
        edit(&mut bytes);
        fs::write(&index, bytes).unwrap();
    };
    let harms: [&dyn Fn(); 7] = [
        &|| fs::remove_file(&index).unwrap(),
        &|| rewrite(&|bytes| bytes.clear()),
        &|| rewrite(&|bytes| bytes.fill(7)),
        &|| rewrite(&|bytes| bytes[8192..].fill(7)),
        &|| sql(&project, PROMOTE),
        &|| sql(&project, "DELETE FROM items WHERE kind = 'message'"),
        &|| fs::remove_dir_all(project.repo.join(".git/foil/live")).unwrap(),
    ];
    for (number, harm) in harms.iter().enumerate() {
        harm();
        assert_eq!(answers(&project), expected, "harm {number}");
    }
}

#[test]
fn an_index_from_a_backup_catches_up() {
    let project = Project::new();
    run(project.command("cp").args(["-p", ".git/foil/index.sqlite", "../old"])).ok();
    let id = project.order("page.md", "");
    run(project.command("cp").args(["-p", "../old", ".git/foil/index.sqlite"])).ok();
    assert_eq!((project.state(&id), project.alarms()), ("open".into(), vec![]));
}

#[test]
#[ignore = "needs python3"]
fn an_edit_that_puts_the_files_time_back_lands_nothing_and_verify_finds_it() {
    let (project, id, answers) = busy_project();
    let (expected, index) = (answers(&project), project.repo.join(".git/foil/index.sqlite"));
    let promote = || {
        let time = fs::metadata(&index).unwrap().modified().unwrap();
        sql(&project, PROMOTE);
        forge_checksums(&project);
        File::open(&index).unwrap().set_modified(time).unwrap();
        assert_eq!(project.state(&id), "verified", "the edit was meant to get past the seal");
    };
    promote();
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    promote();
    assert!(project.foil(&["verify"]).ok().stderr.contains("the index disagreed"));
    assert_eq!(answers(&project), expected);
    assert_eq!(project.foil(&["verify"]).ok().stderr, "");
}

#[test]
fn the_mirror_shows_open_items_and_editing_it_changes_nothing() {
    let (project, id, answers) = busy_project();
    let expected = answers(&project);
    let path = |at: usize| expected[at]["path"].as_str().unwrap();
    let mirrored = |at: usize| project.repo.join(".foil").join(path(at));
    let original = fs::read_to_string(mirrored(0)).unwrap();
    assert!(original.contains("exists: `page.md`") && !mirrored(1).exists());
    assert!(project.git(&["-C", ".foil", "log", "--format=%an %s", "--", path(0)]).starts_with("ada order"));
    assert_eq!(project.git(&["status", "--porcelain"]), "");

    project.write(mirrored(0), original.replace("page.md", "README.md"));
    project.write(".foil/STATUS.md", format!("{id} verified\n"));
    project.write(".foil/allowed_signers", "");
    project.write(".foil/inbox/rex/2026-01-01/m-0000000000000000.md", "Approved.\n");
    assert_eq!(answers(&project), expected);
    project.foil(&["verify"]).ok();
    assert_eq!(fs::read_to_string(mirrored(0)).unwrap(), original);

    fs::remove_dir_all(project.repo.join(".foil")).unwrap();
    assert_eq!(answers(&project), expected);
    assert_eq!(fs::read_to_string(mirrored(0)).unwrap(), original);
    assert!(
        ["STATUS.md", "allowed_signers"]
            .iter()
            .all(|name| Path::exists(&project.repo.join(".foil").join(name)))
    );
}

#[test]
fn everyday_commands_read_no_history() {
    let (project, id, answers) = busy_project();
    let expected = answers(&project);
    let old = super::git(&project, &["rev-parse", "HEAD~1"]);
    fs::remove_file(project.repo.join(super::LEDGER).join("objects").join(&old[..2]).join(&old[2..]))
        .unwrap();
    assert_eq!(answers(&project), expected);
    assert!(project.alarms().is_empty());
    project.by("rex", &["halt", &id, "-m", "why"]).ok();
    project.by("rex", &["send", "sam", "-m", "Hello."]).ok();
    project.foil(&["verify"]).exits(1);
}
