//! Output that cannot be written is a failure, and what it held counts as unseen.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::orders::Steps;
use crate::support::{FOIL, Finished, Project, run};

fn full() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

fn closed() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn into(project: &Project, stdout: Stdio, args: &[&str]) -> Finished {
    project.command(FOIL).args(args).stdout(stdout).output().unwrap().into()
}

#[test]
fn a_message_counts_as_read_only_once_it_is_written() {
    let project = Project::new();
    let id = project.by("sam", &["send", "rex", "-m", "The brief.", "--attach", "README.md"]).id();
    let read = ["--as", "rex", "read", &id];
    assert!(into(&project, full(), &read).exits(4).stderr.contains("cannot write the output"));
    assert_eq!(into(&project, closed(), &read).ok().stderr, "");
    assert_eq!(project.state(&id), "sent");
    let shown = project.by("rex", &["read", &id]).ok().json();
    assert_eq!([shown["state"].as_str().unwrap(), &project.state(&id)], ["read"; 2]);
    let attachment = shown["attachments"][0]["copy"].as_str().unwrap();
    for args in [&["read", attachment][..], &["--json", "inbox"], &["manual"], &["--help"], &["--version"]] {
        into(&project, full(), &[&["--as", "rex"], args].concat()).exits(4);
    }
}

#[test]
fn a_closed_or_read_only_stdout_is_a_failure_and_output_that_is_thrown_away_is_not() {
    let project = Project::new();
    let shell = |line: String| run(project.command("sh").args(["-c", &format!("\"$0\" {line}"), FOIL]));
    let send = || project.by("sam", &["send", "rex", "-m", "The brief."]).id();
    let id = send();
    let params = json!({ "name": "read", "arguments": { "id": id } });
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let calls = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params }),
    ];
    project.write("../calls", calls.map(|call| format!("{call}\n")).concat());
    for redirection in [">&-", "1</dev/null"] {
        for command in [&format!("read {id}"), &format!("read {id} --json"), "--help", "--version"] {
            let ran = shell(format!("--as rex {command} {redirection}")).exits(4);
            assert!(ran.stderr.contains("cannot write the output"), "{ran:?}");
        }
        shell(format!("--as rex mcp <../calls {redirection}"));
    }
    assert_eq!(project.state(&id), "sent");
    for redirection in [">/dev/null", "1<>/dev/null", "2>&-"] {
        let id = send();
        shell(format!("--as rex read {id} {redirection}")).ok();
        assert_eq!(project.state(&id), "read");
    }
}

#[test]
fn news_alarms_and_changed_inputs_that_were_not_shown_are_shown_again() {
    let project = Project::new();
    let id = project.order("a", "Inputs: README.md");
    project.by("rex", &["claim", &id]).ok();
    project.on_main(&[("README.md", "Changed.\n")]);
    into(&project, full(), &["--as", "rex", "read", &id]).exits(4);
    assert_eq!(project.alarms(), ["stale-input"]);

    into(&project, full(), &["watch", "--once"]).exits(4);
    assert_eq!([(); 2].map(|()| project.by("ada", &["watch", "--once"]).json()["pushed"].clone()), [1, 0]);

    project.by("ada", &["cancel", &id, "-m", "Enough"]).ok();
    let wait = ["--as", "rex", "wait", "--timeout", "0s"];
    into(&project, full(), &wait).exits(4);
    assert_eq!([(); 2].map(|()| project.foil(&wait).exit), [0, 3]);
}

#[test]
fn a_hook_announces_mail_until_its_answer_is_written() {
    let project = Project::new();
    project.foil(&["agent", "bind", "rex"]).ok();
    let id = project.by("sam", &["send", "rex", "-m", "Hello."]).id();
    project
        .write("../event", json!({ "hook_event_name": "UserPromptSubmit", "session_id": "s" }).to_string());
    let announces = |stdout: Stdio| {
        let (mut hook, event) = (project.command(FOIL), File::open(project.outside("event")).unwrap());
        let ran = Finished::from(hook.args(["hook", "claude"]).stdin(event).stdout(stdout).output().unwrap());
        ran.ok().stdout.contains(&id[..8])
    };
    assert_eq!([full(), Stdio::piped(), Stdio::piped()].map(announces), [false, true, false]);
}

#[test]
fn a_tool_call_whose_client_has_gone_leaves_no_receipt() {
    let project = Project::new();
    let id = project.by("sam", &["send", "rex", "-m", "Hello."]).id();
    for (is_listening, state) in [(false, "sent"), (true, "read")] {
        let mut command = project.command(FOIL);
        let mut server = command
            .args(["mcp", "--as", "rex"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, mut answers) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        let client = json!({ "name": "test", "version": "0" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }))
            .unwrap();
        answers.next().unwrap().unwrap();
        let answers = is_listening.then_some(answers);
        let call = json!({ "name": "read", "arguments": { "id": id } });
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }))
            .unwrap();
        assert!(answers.is_none_or(|mut answers| answers.next().unwrap().unwrap().contains("Hello.")));
        drop(input);
        server.wait().unwrap();
        assert_eq!(project.state(&id), state);
    }
}
