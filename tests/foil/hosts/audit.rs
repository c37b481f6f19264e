//! `foil audit`, on transcripts that one already has.

use super::*;

fn kinds(ran: &Finished) -> Vec<Value> {
    ran.json()["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].clone()).collect()
}

#[test]
fn findings_exit_1_under_the_path_as_given() {
    let project = Project::empty();
    for host in HOSTS {
        let session = Session::new(&project, host);
        session.record(true, "Waiting for the reviewer.");
        let name = session.transcript.file_name().unwrap().to_str().unwrap();
        let clean = project.foil(&["--json", "audit", &format!("../{name}")]).ok().json();
        assert!(clean["findings"] == json!([]) && clean["files"] == 1 && clean["turns"] == 1, "{clean}");

        session.record(true, FORGERY);
        let lines = fs::read_to_string(&session.transcript).unwrap().lines().count();
        let (dotted, whole) = (format!("./{name}"), session.transcript.to_str().unwrap());
        for (folder, path) in
            [(".", &*format!("../{name}")), (".", whole), ("..", name), ("..", &dotted), ("..", whole)]
        {
            let report = project.foil(&["--json", "-C", folder, "audit", path]).exits(1).json();
            let finding = &report["findings"][0];
            assert_eq!(
                [&finding["file"], &finding["kind"], &finding["severity"]],
                [path, "forged-envelope", "block"]
            );
            assert!(
                finding["line"] == lines && finding["claim"].is_string() && finding["evidence"].is_string()
            );
        }
    }
}

#[test]
fn what_cannot_be_read_is_never_clean() {
    let project = Project::empty();
    project.write("notes.jsonl", "{\"a\":1}\n");
    project.write("empty.jsonl", "");
    for path in ["notes.jsonl", "empty.jsonl", "."] {
        assert_eq!(project.foil(&["--json", "audit", path]).exits(3).json()["files"], 0);
    }
    project.foil(&["--json", "audit", "absent.jsonl"]).fails(2, "unreadable-file");
    project.foil(&["--json", "audit"]).fails(3, "no-transcripts");
}

#[test]
fn with_no_path_it_finds_this_projects_sessions_only() {
    let project = Project::new();
    for folder in [&project.repo, &project.outside("other")] {
        let name = folder.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let record = json!({ "type": "assistant", "cwd": folder,
            "message": { "content": [{ "type": "text", "text": FORGERY }] } });
        project.write(project.home.join(format!(".claude/projects/{name}/s.jsonl")), format!("{record}\n"));
    }
    project.write("src/a.txt", "");
    assert_eq!(kinds(&project.foil(&["--json", "-C", "src", "audit"]).exits(1)), ["forged-envelope"]);
}

#[test]
fn ledger_claims_are_judged_only_where_there_is_a_ledger() {
    let project = Project::new();
    let (order, message) =
        (project.order("page.md", ""), project.by("rex", &["send", "sam", "-m", "Hi."]).id());
    let session = Session::new(&project, "claude");
    let audit =
        |folder| project.foil(&["--json", "-C", folder, "audit", session.transcript.to_str().unwrap()]);
    session.record(true, &format!("I sent {message} to sam. {order} has not landed."));
    audit(".").ok();
    session.record(true, &format!("{order} has landed."));
    assert_eq!(kinds(&audit(".").exits(1)), ["false-ledger-claim"]);
    audit("..").ok();
}
