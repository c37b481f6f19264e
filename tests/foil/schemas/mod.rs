//! `foil schema`, and the check that every other test's answers go through.

pub mod check;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{FOIL, Finished, Project};

#[test]
fn a_wrong_answer_does_not_pass() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    project.by("rex", &["claim", &id]).ok();
    let real = project.by("rex", &["submit", &id]).exits(1).json();
    assert_eq!(check::conforms("submit", &real), Ok(()));
    assert!(check::conforms("inbox", &real).is_err());
    type Spoil = fn(&mut Value);
    let wrong: [(&str, Spoil); 8] = [
        ("\"state\" is missing", |answer| drop(answer.as_object_mut().unwrap().remove("state"))),
        ("flaky: \"no\" is not within type", |answer| answer["flaky"] = json!("no")),
        ("state: \"finished\" is not within examples", |answer| answer["state"] = json!("finished")),
        ("kind: \"message\" is not within const", |answer| answer["kind"] = json!("message")),
        ("findings: exit: null is not within type", |answer| answer["findings"][0]["exit"] = json!(null)),
        ("mood is not described", |answer| answer["mood"] = json!("fine")),
        ("findings: column is not described", |answer| answer["findings"][0]["column"] = json!(1)),
        ("findings: exit: 1.5 is not within type", |answer| answer["findings"][0]["exit"] = json!(1.5)),
    ];
    for (fault, spoil) in wrong {
        let mut answer = real.clone();
        spoil(&mut answer);
        let found = check::conforms("submit", &answer).unwrap_err();
        assert!(found.contains(fault), "{found}");
    }
}

#[test]
#[should_panic = "the schema of agent-list does not describe this answer: \"total\" is missing"]
fn a_wrong_answer_fails_the_test_that_sees_it() {
    let mut command = Project::empty().command(FOIL);
    command.args(["--as", "rex", "agent", "--json", "list"]);
    check::hold(&check::promised_by(&command).unwrap(), r#"{"items":[]}"#);
}

#[test]
fn a_printed_schema_stands_alone_and_is_open_to_new_fields() {
    let project = Project::empty();
    let names = project.foil(&["--json", "schema"]).ok().json()["items"].as_array().unwrap().clone();
    assert!(names.contains(&json!("error")) && names.contains(&json!("agent add")));
    for name in names {
        let args: Vec<&str> = ["schema"].into_iter().chain(name.as_str().unwrap().split(' ')).collect();
        let schema = project.foil(&args).ok().json();
        let text = schema.to_string();
        for target in text.split("\"$ref\":\"").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(schema.pointer(&target[1..]).is_some_and(Value::is_object), "{name}: {target}");
        }
        for closed in ["Properties\":false", "\"enum\"", "\"oneOf\""] {
            assert!(!text.contains(closed), "{name}: {closed}");
        }
    }
    assert_eq!(project.foil(&["--json", "schema", "submit"]).ok().text("title"), "foil --json submit");
    for unknown in ["sumbit", "agent", "submit-more", "hook"] {
        project.foil(&["--json", "schema", unknown]).fails(2, "no-schema");
    }
}

/// Other tests read these commands' text.
#[test]
fn the_plainer_commands_answer_as_their_schemas_say() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    project.by("rex", &["claim", &id]).ok();
    project.write("a.txt", "Work.\n");
    project.write(
        project.outside("key"),
        project.foil(&["--json", "notary", "keygen", "--ed25519"]).text("secret"),
    );
    for (who, line, field, value) in [
        ("rex", "check", "/ok", json!(true)),
        ("ada", "agent bind rex", "/name", json!("rex")),
        ("ada", "agent unbind", "/name", json!(null)),
        ("ada", "engine add cat --command cat --rate 1/min", "/rate", json!("1/min")),
        ("ada", "engine assign rex cat", "/engines", json!(["cat"])),
        ("ada", "setup claude --agent sam", "/agent", json!("sam")),
        ("ada", "setup claude --remove", "/host", json!("claude")),
        ("ada", "watch --once", "/standing", json!(0)),
        ("ada", "repair", "/repaired", json!([])),
        ("ada", "notary pubkey --secret-file ../key", "/keys/1", json!(null)),
    ] {
        let answer = project.by(who, &line.split(' ').collect::<Vec<_>>()).ok().json();
        assert_eq!(answer.pointer(field).unwrap_or_default(), &value, "{line}");
    }

    let mut serve = project.command(FOIL);
    serve.args(["--json", "notary", "serve", "--upstream", "http://127.0.0.1:9", "--listen", "0"]);
    serve.args(["--secret-file", "../key"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = serve.spawn().unwrap();
    BufReader::new(server.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    let stopped = Finished::from(server.wait_with_output().unwrap()).ok();
    check::hold("notary-serve", &stopped.stdout);
    assert_eq!(stopped.json()["stopped"], true);
}
