//! A provider's failure is loud, is one alarm, and costs no order an attempt.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{Engines, HONEST, batch};
use crate::support::Project;
use crate::waiting::eventually;

const REVOCABLE: &str =
    r#"[ ! -e "$NOTES/revoked" ] || { echo 'API Error: 401 invalid x-api-key' >&2; exit 1; }"#;

fn alarms(project: &Project) -> Vec<Value> {
    project.foil(&["--json", "status"]).json()["alarms"].as_array().unwrap().clone()
}

#[test]
fn twenty_agents_outlast_a_revoked_credential_and_the_breaker_closes_when_it_returns() {
    let project = Project::new();
    project.engine("acme-large", &format!("{REVOCABLE}; {HONEST}"), &["--provider", "acme"]);
    project.engine("acme-small", &format!("{REVOCABLE}; {HONEST}"), &["--provider", "acme"]);
    project.engine("other", HONEST, &[]);
    let agents: Vec<String> = (0..20).map(|n| format!("agent-{n:02}")).collect();
    for (n, agent) in agents.iter().enumerate() {
        project.by("ada", &["agent", "add", agent]).ok();
        let first = [&["acme-large"][..], &["acme-small"], &[], &[], &[]][n / 4];
        project.foil(&[&["engine", "assign", agent], first, &["other"]].concat()).ok();
    }
    let give = |agent: &str, file: &str| project.file(&batch(1).replace("f0", file), &["--to", agent]).id();
    let landed = || project.foil(&["--json", "status"]).json()["orders"]["landed"].as_u64().unwrap_or(0);
    let _runner = project.start_run(&["--land", "--jobs", "8"]);
    let before = give(&agents[0], "before");
    eventually("the first order lands", || landed() == 1);

    project.write(project.outside("notes/revoked"), "");
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    let during: Vec<String> = agents.iter().map(|agent| give(agent, agent)).collect();
    eventually("the fallbacks finish every order", || landed() == 21);
    let [alarm] = &alarms(&project)[..] else { panic!("{:#?}", alarms(&project)) };
    assert_eq!([&alarm["code"], &alarm["subject"]], ["provider-down", "acme"]);
    let named: Vec<&String> =
        agents.iter().filter(|agent| alarm["message"].as_str().unwrap().contains(*agent)).collect();
    assert_eq!(named, agents[..8].iter().collect::<Vec<_>>());
    assert_eq!(project.attempts(&during[0], "failure"), json!(["auth", null]));
    assert_eq!(project.foil(&["--json", "engine", "list"]).json()["credentials"][0]["down"], true);

    std::fs::remove_file(project.outside("notes/revoked")).unwrap();
    eventually("the breaker closes", || {
        alarms(&project).is_empty() && !project.foil(&["engine", "list"]).stdout.contains("DOWN")
    });
    let after = give(&agents[0], "after");
    eventually("the last order lands", || landed() == 22);
    assert_eq!(
        [before, after].map(|id| project.attempts(&id, "engine")),
        [json!(["acme-large"]), json!(["acme-large"])]
    );
}

#[test]
fn with_no_fallback_status_is_red_and_the_webhook_is_called() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    let (posted, bodies) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let headers: Vec<String> =
            stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = headers
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap()];
        stream.read_exact(&mut body).unwrap();
        posted.send(serde_json::from_slice::<Value>(&body).unwrap()).unwrap();
        stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    });
    let project = Project::new();
    project.assign_engine("rex", &format!("{REVOCABLE}; {HONEST}"), &["--credential", "team-key"]);
    project.write(project.outside("notes/revoked"), "");
    let id = project.order("a", "");
    project.run_once(&["--land", "--webhook", &url]);
    let body = bodies.try_recv().unwrap();
    assert!(
        body["code"] == "provider-down"
            && body["text"].as_str().unwrap().contains("for rex; none has a fallback"),
        "{body}"
    );
    project.foil(&["status", "--check"]).exits(1);
    assert!(project.foil(&["doctor"]).exits(1).stdout.contains("team-key is DOWN"));

    project.run_once(&["--land"]);
    assert_eq!(
        (project.attempts(&id, "failure"), project.alarms()),
        (json!(["auth"]), vec!["provider-down".into()])
    );
    std::fs::remove_file(project.outside("notes/revoked")).unwrap();
    project.run_once(&["--land"]);
    assert_eq!((project.state(&id), project.alarms()), ("landed".into(), vec![]));
}

#[test]
fn a_401_in_the_works_own_output_opens_no_breaker() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "[ -z \"$file\" ] || { echo 'test_login: 401 Unauthorized' >&2; exit 1; }; echo ready",
        &[],
    );
    let id = project.order("a", "");
    project.run_once(&[]);
    assert_eq!(project.attempts(&id, "failure"), json!(["crash", "crash", "crash"]));
    assert_eq!(project.alarms(), ["engine-failed", "halted"]);
}

#[test]
fn a_passing_rate_limit_is_waited_out_and_a_lasting_one_is_raised() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    project.assign_engine(
        "rex",
        &format!("mkdir \"$NOTES/once\" 2>/dev/null && echo '429 Too Many Requests' && exit 1; {HONEST}"),
        &[],
    );
    let id = project.order("a", "");
    project.run_once(&["--land"]);
    assert_eq!((project.attempts(&id, "failure"), project.alarms()), (json!(["rate-limit", null]), vec![]));

    project.assign_engine("rex", "exit 75", &[]);
    let id = project.order("b", "");
    project.run_once(&[]);
    assert_eq!((project.state(&id), project.alarms()), ("claimed".into(), vec!["provider-down".into()]));
}

#[test]
fn an_order_for_anyone_leaves_an_agent_whose_provider_is_down() {
    let project = Project::new();
    project.assign_engine("rex", "echo 'Invalid API key'", &[]);
    project.assign_engine("sam", HONEST, &[]);
    let id = project.file(&batch(1), &[]).id();
    project.run_once(&["--land"]);
    assert_eq!((project.state(&id), project.attempts(&id, "by")), ("landed".into(), json!(["rex", "sam"])));
}

#[test]
fn work_that_keeps_meeting_a_refused_connection_of_its_own_is_halted() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "[ -z \"$file\" ] || { echo 'test_db: connection refused' >&2; exit 1; }; echo ready",
        &[],
    );
    let id = project.order("a", "");
    project.run_once(&[]);
    assert_eq!(project.attempts(&id, "failure").as_array().unwrap()[3..], ["crash"; 3]);
    assert_eq!(project.alarms(), ["engine-failed", "halted"]);
}

#[test]
fn a_short_report_about_a_rate_limit_goes_to_the_gate() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "if told Objective; then echo 'Cause: the rate limit.'; else echo ready; fi",
        &[],
    );
    let text =
        "# Why\nObjective: Find out.\nAcceptance:\n- contains: `$FOIL_REPORT` `Cause:`\n\nFiles: none\n";
    project.file(text, &[]).ok();
    assert_eq!(project.run_once(&[]).json()["landed"], 1);
}

/// An order of `rex`'s that waits for a credential which is down.
fn waiting_for_a_credential() -> (Project, String) {
    let project = Project::new();
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    project.assign_engine("rex", "echo \"You've hit your session limit, resets 3am\"; exit 1", &[]);
    let id = project.order("a", "");
    project.foil(&["run", "--once"]).exits(1);
    assert_eq!(
        (project.attempts(&id, "failure"), project.alarms()),
        (json!(["quota"]), vec!["provider-down".into()])
    );
    (project, id)
}

#[test]
fn a_probe_that_crashes_or_says_nothing_closes_no_breaker_and_spends_no_attempt() {
    let (project, id) = waiting_for_a_credential();
    for (script, attempts) in [("kill -SEGV $$", 1), ("echo Traceback; exit 1", 2), ("true", 3)] {
        project.assign_engine("rex", script, &[]);
        let ran = project.run_once(&["--land"]).exits(1);
        assert!(!ran.stderr.contains("works again"), "{ran:#?}");
        assert_eq!((project.state(&id), project.alarms()), ("claimed".into(), vec!["provider-down".into()]));
        assert_eq!(project.attempts(&id, "failure").as_array().unwrap().len(), attempts);
    }
    project.assign_engine("rex", HONEST, &[]);
    project.run_once(&["--land"]).ok();
    assert_eq!((project.state(&id), project.alarms()), ("landed".into(), vec![]));
}

#[test]
fn an_engine_that_understands_only_orders_is_probed_with_one() {
    let (project, id) = waiting_for_a_credential();
    project.assign_engine("rex", &format!("told Objective || exit 2; {HONEST}"), &[]);
    let next = project.order("b", "");
    project.run_once(&["--land"]).ok();
    assert_eq!([project.state(&id), project.state(&next)], ["landed", "landed"]);
    assert!(project.alarms().is_empty());
}
