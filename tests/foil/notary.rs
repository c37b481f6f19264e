//! `foil notary` and `foil drift`, from the command line.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{FOIL, Finished, Project, run};

const SECRET: &str = "a-test-secret-that-protects-nothing";
const ROUNDS: &str =
    r#"[{"round":1,"start":"2020-01-01T00:00:00Z","end":"2999-01-01T00:00:00Z","expect":"GET /api"}]"#;
const LISTED: &str = r#"{"openapi":"3.1.0","paths":{"/api":{"get":{}}}}"#;

/// The URL of a site with one route, and its manifest.
fn site() -> (String, Arc<Mutex<&'static str>>) {
    let (listener, manifest) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(LISTED)));
    let (url, served) = (format!("http://{}", listener.local_addr().unwrap()), manifest.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head.split(' ').nth(1) {
                Some("/api") => (200, r#"{"text":"a\nb"}"#),
                Some("/openapi.json") => (200, *served.lock().unwrap()),
                _ => (404, "{}"),
            };
            write!(stream, "HTTP/1.0 {status} X\r\nContent-Type: application/json\r\n\r\n{body}").ok();
        }
    });
    (url, manifest)
}

fn notary(project: &Project, secret: &str, args: &[&str]) -> Finished {
    run(project.command(FOIL).env("FOIL_NOTARY_SECRET", secret).arg("notary").args(args))
}

struct Serving(Child);

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Starts a notary, calls the site through it once as trial `t1`, and stops it.
fn signed_reply(project: &Project, secret: &str) -> String {
    let mut command = project.command(FOIL);
    command.args(["notary", "serve", "--listen", "0", "--log", "log.jsonl", "--upstream", &site().0]);
    let mut serving =
        Serving(command.env("FOIL_NOTARY_SECRET", secret).stderr(Stdio::piped()).spawn().unwrap());
    let ready = BufReader::new(serving.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let address = ready.strip_prefix("listening on http://").unwrap().split(',').next().unwrap();
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(b"GET /api HTTP/1.0\r\nFoil-Trial: t1\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    kill_process(Pid::from_child(&serving.0), Signal::TERM).unwrap();
    assert!(serving.0.wait().unwrap().success());
    reply
}

#[test]
fn a_missing_or_short_secret_is_refused_with_a_command_that_makes_one() {
    let project = Project::empty();
    let serve = ["serve", "--json", "--listen", "0", "--upstream", &site().0];
    let missing = run(project.command(FOIL).arg("notary").args(serve)).fails(2, "no-secret");
    let short = notary(&project, "hunter2", &serve).fails(2, "bad-secret");
    assert!(missing.stdout.contains("foil notary keygen") && !short.stdout.contains("hunter2"));
    let [first, second] = [(); 2].map(|()| project.foil(&["notary", "keygen"]).ok().stdout);
    assert_ne!(first, second);
    assert!(signed_reply(&project, &first).contains("foil1."));
}

#[test]
fn serve_names_a_bad_upstream_or_a_taken_port() {
    let (project, url) = (Project::empty(), site().0);
    let serve = |listen, upstream| {
        notary(&project, SECRET, &["serve", "--json", "--listen", listen, "--upstream", upstream])
    };
    serve("0", "no-scheme").fails(2, "bad-url");
    serve("no-port", &url).fails(2, "bad-address");
    serve(url.trim_start_matches("http://"), &url).fails(4, "cannot-listen");
}

#[test]
fn verify_takes_a_garbled_reply_and_refuses_an_altered_one() {
    let project = Project::empty();
    let reply = signed_reply(&project, SECRET);
    let verify = |report: &str| {
        project.write("report.md", report);
        notary(&project, SECRET, &["verify", "report.md"])
    };
    assert!(verify(&reply).ok().stdout.starts_with("valid: GET /api at "));
    assert!(verify(&reply.replace("\\n", "\n")).ok().stdout.starts_with("valid after repair"));
    assert!(verify(&reply.replace("\\nb", "\\nc")).exits(1).stdout.contains("does not match"));
    assert!(verify("It worked.").exits(1).stdout.contains("no proof"));
}

#[test]
fn a_public_key_verifies_but_cannot_serve() {
    let project = Project::empty();
    let private = project.foil(&["notary", "keygen", "--ed25519"]).ok().stdout;
    project.write("reply", signed_reply(&project, &private));
    let public = notary(&project, &private, &["pubkey"]).ok().stdout;
    project.write("public", format!("\u{feff}{}\r\n", public.trim()));
    assert_eq!(
        project.foil(&["notary", "verify", "reply", "--secret-file", "public", "--json"]).ok().json()["valid"],
        true
    );
    notary(&project, &public, &["serve", "--json", "--listen", "0", "--upstream", &site().0])
        .fails(2, "bad-secret");
    notary(&project, SECRET, &["pubkey", "--json"]).fails(1, "no-public-key");
}

#[test]
fn grade_reads_files_as_windows_saves_them_and_names_a_bad_line() {
    let project = Project::empty();
    let report = signed_reply(&project, SECRET);
    let line = |trial, report| {
        format!("{}\r\n", json!({"trial": trial, "round": 1, "claimed": true, "report": report}))
    };
    let trials = line("t1", &*report) + &line("t2", "GET /api -> 200");
    project.write("rounds.json", format!("\u{feff}{ROUNDS}"));
    project.write(
        "trials",
        format!("\u{feff}{trials}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let grade = |more: &[&str]| {
        notary(&project, SECRET, &[&["grade", "trials", "--rounds", "rounds.json"], more].concat())
    };

    let graded = grade(&["--json", "--log", "log.jsonl"]).ok().json();
    assert_eq!([&graded["trials"][0]["verdict"], &graded["trials"][1]["verdict"]], ["verified", "unproven"]);
    assert_eq!(graded["trials"][1]["requests_differ"]["never_made"], json!(["GET /api 200"]));
    assert!(grade(&["--format", "csv"]).ok().stdout.contains("\n1,2,2,1,0.5000,"));
    assert!(grade(&["--format", "html"]).ok().stdout.contains("<svg"));
    grade(&["--json", "--log", "rounds.json"]).fails(2, "bad-log");

    project.write("trials", trials + "\0\0\0");
    let partly = grade(&[]).exits(3);
    assert!(
        partly.stderr.contains("trials line 3 is not graded") && partly.stdout.contains("50%"),
        "{partly:?}"
    );
    project.write("trials", "\n");
    grade(&["--json"]).fails(2, "no-trials");
    project.write("rounds.json", "[]");
    grade(&["--json"]).fails(2, "bad-rounds");
}

#[test]
fn drift_needs_no_repository() {
    let (project, (url, manifest)) = (Project::empty(), site());
    assert!(project.foil(&["drift", &url]).ok().stdout.contains("no baseline yet"));
    project.foil(&["drift", &url, "--accept"]).ok();
    *manifest.lock().unwrap() = r#"{"openapi":"3.1.0","paths":{}}"#;
    assert_eq!(
        project.foil(&["drift", &format!("{url}/"), "--json"]).exits(1).codes("findings"),
        ["undeclared"]
    );
    project.foil(&["drift", &url, "--accept"]).ok();
    assert_eq!(project.foil(&["drift", &url]).ok().stderr, "");
    project.write(".foil-drift.json", "{");
    project.foil(&["drift", &url, "--json"]).fails(2, "bad-baseline");
}

#[test]
fn drift_raises_one_alarm_and_clears_it() {
    let (project, (url, manifest)) = (Project::new(), site());
    project.foil(&["drift", &url, "--accept"]).ok();
    *manifest.lock().unwrap() = "{";
    for _ in 0..2 {
        project.foil(&["drift", &url]).exits(1);
    }
    assert_eq!(project.alarms(), ["drift"]);
    *manifest.lock().unwrap() = LISTED;
    project.foil(&["drift", &url]).ok();
    assert_eq!(project.alarms(), [""; 0]);
}
