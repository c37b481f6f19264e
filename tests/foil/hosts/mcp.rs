//! `foil mcp`, spoken to as the hosts do.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use super::*;

struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

fn hello() -> Value {
    json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "0" } })
}

impl Client {
    fn new(project: &Project, options: &[&str]) -> Self {
        let mut command = project.command(FOIL);
        let mut server =
            command.arg("mcp").args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server };
        client.ask("server/discover", json!({}));
        assert!(client.ask("initialize", hello())["result"]["capabilities"]["tools"].is_object());
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string());
        client
    }

    fn send(&mut self, line: &str) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = serial();
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string());
        let mut answers =
            (&mut self.answers).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        answers.find(|answer| answer["id"] == id).unwrap_or_else(|| panic!("the server ended at {method}"))
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = &self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))["result"];
        let text = result["content"][0]["text"].as_str().unwrap().into();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.server.wait();
    }
}

#[test]
fn the_tools_are_few_words_and_hold_no_act_of_the_operators() {
    let project = Project::new();
    let mut client = Client::new(&project, &["--as", "ada"]);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].clone();
    // Such JSON has over four bytes to a token, so this leaves a wide margin under 2,000 tokens.
    assert!(tools.to_string().len() < 6000);
    for act in [
        "approve",
        "deny",
        "ack",
        "policy",
        "agent",
        "repair",
        "init",
        "uninstall",
        "backup",
        "restore",
        "gate",
        "setup",
    ] {
        assert!(tools.as_array().unwrap().iter().all(|tool| tool["name"] != act));
        assert!(client.ask("tools/call", json!({ "name": act }))["error"].is_object());
    }
    assert!(
        client.call("send", json!({ "to": "rex", "text": "Approved." })).unwrap_err().contains("operator")
    );
}

#[test]
fn an_order_goes_through_the_same_gate() {
    let project = project_bound_to_rex();
    let id = project.order("page.md", "Review: sam");
    let (mut rex, mut sam) = (Client::new(&project, &[]), Client::new(&project, &["--as", "sam"]));
    let order = || json!({ "id": id });
    assert!(rex.call("ready", json!({})).unwrap().contains(&id[..8]));
    rex.call("claim", order()).unwrap();
    assert!(rex.call("done", order()).unwrap_err().contains("submit"));
    project.git(&["checkout", "-qb", "work"]);
    assert!(rex.call("submit", order()).unwrap_err().contains("no-change"));
    project.commit(&[("page.md", "A page.\n")]);
    rex.call("check", order()).unwrap();
    rex.call("submit", order()).unwrap();
    let pass = json!({ "id": id, "pass": true, "why": "Fine." });
    rex.call("review", pass.clone()).unwrap_err();
    assert!(sam.call("review", pass.clone()).unwrap_err().contains("have not been shown"));
    sam.call("show", order()).unwrap();
    sam.call("review", pass).unwrap();
    rex.call("land", order()).unwrap();
    assert_eq!(project.state(&id), "landed");
}

#[test]
fn every_other_tool_reaches_its_command() {
    let project = project_bound_to_rex();
    let (mut rex, mut sam) = (Client::new(&project, &[]), Client::new(&project, &["--as", "sam"]));
    let id_in = |text: Result<String, String>, kind: &str| {
        let text = text.unwrap();
        text[text.find(kind).unwrap()..][..8].to_owned()
    };
    let letter = json!({ "to": "sam", "text": "--as ada", "subject": "--force", "attach": ["README.md"] });
    let message = id_in(rex.call("send", letter), "m-");
    assert!(sam.call("wait", json!({})).unwrap().contains(&message));
    assert!(sam.call("inbox", json!({})).unwrap().contains("--force"));
    assert!(sam.call("read", json!({ "id": message })).unwrap().contains("--as ada"));
    sam.call("refuse", json!({ "id": message, "why": "No." })).unwrap();

    let mut take = || {
        let text =
            "# Look\nObjective: Look.\nAcceptance:\n- run: `grep -q found \"$FOIL_REPORT\"`\n\nFiles: none\n";
        let id = id_in(sam.call("order", json!({ "text": text, "to": "rex" })), "o-");
        project.by("rex", &["claim", &id]).ok();
        id
    };
    for (tool, mut arguments, state) in [
        ("submit", json!({ "report": "I found it." }), "landed"),
        ("halt", json!({ "why": "Stuck." }), "halted"),
        ("route", json!({ "to": "winnie", "why": "Hers." }), "open"),
        ("requeue", json!({ "blocker": "No access." }), "blocked"),
    ] {
        let id = take();
        arguments["id"] = id.clone().into();
        rex.call(tool, arguments).unwrap();
        assert_eq!(project.state(&id), state);
    }
    let request = id_in(rex.call("ask", json!({ "why": "Ready.", "command": "git push" })), "q-");
    assert!(rex.call("approved", json!({ "id": request })).unwrap_err().contains("nobody has answered"));
    assert!(rex.call("status", json!({})).unwrap().contains("halted"));
}

#[test]
fn bad_calls_are_answered_and_the_server_goes_on() {
    let project = project_bound_to_rex();
    let mut client = Client::new(&project, &[]);
    client.send("not JSON");
    for (arguments, words) in [
        (json!({}), "needs id"),
        (json!({ "id": [] }), "of type"),
        (json!({ "id": "o-7f3k2a9x", "force": "x" }), "no argument force"),
        (json!({ "id": "--force=x" }), "not an id"),
    ] {
        assert!(client.call("claim", arguments).unwrap_err().contains(words), "{words}");
    }
    let bare = Project::empty();
    assert!(
        Client::new(&bare, &[]).call("inbox", json!({})).unwrap_err().contains("not in a git repository")
    );
}

#[test]
fn calls_that_were_made_are_answered_though_the_input_has_ended() {
    let project = project_bound_to_rex();
    let lines = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello() }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "wait", "arguments": { "timeout": "1s" } } }),
    ];
    let ran =
        feed(project.command(FOIL).arg("mcp"), lines.map(|line| format!("{line}\n")).concat().as_bytes())
            .ok();
    assert!(ran.stdout.lines().nth(1).is_some_and(|line| line.contains("\"isError\":false")), "{ran:#?}");
}
