//! Pushing alarms to a command, and to a webhook on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{assert_no_alarms, set_policy};
use crate::support::{FOIL, Project};
use crate::terminal::decide;
use crate::waiting::{Running, eventually};

#[derive(Default)]
struct Service {
    /// The status that it answers with. With none, it hangs up.
    status: Option<u16>,
    tries: usize,
    taken: Vec<Value>,
}

pub struct Webhook {
    pub url: String,
    service: Arc<Mutex<Service>>,
}

impl Webhook {
    pub fn new(status: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks/s3cret", listener.local_addr().unwrap());
        let service = Arc::new(Mutex::new(Service { status, ..Service::default() }));
        let shared = Arc::clone(&service);
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &shared)));
        Self { url, service }
    }

    fn answer_with(&self, status: u16) {
        self.service.lock().unwrap().status = Some(status);
    }

    pub fn received(&self) -> Vec<Value> {
        self.service.lock().unwrap().taken.clone()
    }
}

fn serve(mut stream: TcpStream, service: &Mutex<Service>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header =
        |name| head.iter().find_map(|line| line.to_lowercase().strip_prefix(name).map(str::to_owned));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    let is_json = reader.read_exact(&mut body).is_ok() && header("content-type: application/json").is_some();
    let mut service = service.lock().unwrap();
    service.tries += 1;
    let Some(status) = service.status else { return };
    if status == 200 && is_json {
        service.taken.push(serde_json::from_slice(&body).unwrap());
    }
    let _ = write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
}

fn ask(project: &Project, words: &str) -> String {
    project.by("rex", &["ask", "-m", words]).id()
}

fn pushed(project: &Project) -> Vec<Value> {
    let lines = fs::read_to_string(project.repo.join("pushed")).unwrap_or_default();
    lines.split_inclusive('\n').filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn subjects(alarms: &[Value]) -> Vec<&str> {
    alarms.iter().map(|alarm| alarm["subject"].as_str().unwrap()).collect()
}

#[test]
fn a_command_gets_each_new_alarm_once_as_data() {
    let project = Project::new();
    let watch =
        || project.foil(&["watch", "--once", "--exec", "cat >> pushed; echo \"$FOIL_ALARM_MESSAGE\""]).ok();
    assert!(watch().stdout.contains("0 alarms active"));
    let first = ask(&project, "$(touch hacked) `touch hacked`'; touch hacked");
    watch();
    watch();
    let second = ask(&project, "May I?");
    watch();
    assert_eq!(subjects(&pushed(&project)), [first, second]);
    assert_eq!(pushed(&project)[0]["code"], "request-waiting");
    assert!(!project.repo.join("hacked").exists());
}

#[test]
fn an_alarm_is_repeated_until_it_is_acknowledged() {
    let project = Project::new();
    set_policy(&project, "remind-after", "1ms");
    let id = ask(&project, "May I?");
    let watch = || project.foil(&["watch", "--once", "--exec", "cat >> pushed"]).ok();
    eventually("it has been repeated", || {
        watch();
        pushed(&project).len() == 3
    });
    assert_eq!(pushed(&project).iter().map(|alarm| alarm["reminder"].clone()).collect::<Vec<_>>(), [0, 1, 2]);
    project.by("ada", &["ack", &id, "-m", "Tomorrow"]).ok();
    watch();
    assert_eq!(pushed(&project).len(), 3);
}

#[test]
fn a_stall_reaches_the_webhook_with_no_command_but_the_watcher() {
    let (project, webhook) = (Project::new(), Webhook::new(Some(200)));
    let order = "# Tell <!channel> & all\nObjective: A page.\nAcceptance:\n- exists: `a`\n\nFiles: a\n";
    let id = project.file(order, &[]).id();
    project.by("rex", &["claim", &id]).ok();
    let is_unwatched =
        || project.foil(&["doctor"]).stdout.lines().any(|line| line.starts_with("warn  watch"));
    assert!(is_unwatched());
    set_policy(&project, "stale-after", "1s");
    let _watcher = Running::start(project.command(FOIL).arg("watch").env("FOIL_WEBHOOK", &webhook.url));
    eventually("the stall arrives", || !webhook.received().is_empty());
    let alarm = &webhook.received()[0];
    assert_eq!([&alarm["code"], &alarm["subject"]], ["silent", &id]);
    assert!(alarm["text"].as_str().unwrap().contains("&lt;!channel&gt; &amp; all"), "{alarm}");
    assert!(alarm["title"].is_string() && alarm["message"].is_string() && !is_unwatched());
}

#[test]
fn a_webhook_that_is_down_loses_nothing_and_is_an_alarm_itself() {
    let (project, webhook) = (Project::new(), Webhook::new(None));
    let watch = || project.foil(&["watch", "--once", "--webhook", &webhook.url, "--exec", "cat >> pushed"]);
    let (passing, lasting) = (ask(&project, "First"), ask(&project, "Second"));
    let mut said = watch().exits(3).stderr;
    decide(&project, "deny", &passing);
    for status in [500, 302] {
        webhook.answer_with(status);
        said += &watch().exits(3).stderr;
    }
    assert_eq!(project.alarms(), ["watch-failed", "request-waiting"]);
    assert_eq!(pushed(&project).last().unwrap()["code"], "watch-failed");
    said += &project.foil(&["status"]).stdout;
    assert!(said.contains("answered 500") && !said.contains("s3cret"), "{said}");

    webhook.answer_with(200);
    watch().ok();
    watch().ok();
    let mut taken = webhook.received();
    taken.sort_by_key(|alarm| alarm["cleared"] == false);
    assert_eq!(subjects(&taken), [passing, lasting]);
    assert_eq!(project.alarms(), ["request-waiting"]);
}

#[test]
fn a_running_watcher_tries_again_until_the_webhook_is_back() {
    let (project, webhook) = (Project::new(), Webhook::new(Some(503)));
    let _watcher = Running::start(project.command(FOIL).args(["watch", "--webhook", &webhook.url]));
    let id = ask(&project, "May I?");
    eventually("it has tried", || webhook.service.lock().unwrap().tries > 0);
    webhook.answer_with(200);
    eventually("the alarm arrives", || !webhook.received().is_empty());
    assert_eq!(subjects(&webhook.received()), [&id]);
    decide(&project, "deny", &id);
    eventually("the outage is over", || project.alarms().is_empty());
}

#[test]
fn an_alarm_that_a_sink_always_rejects_holds_up_no_other() {
    let project = Project::new();
    ask(&project, "poison");
    let id = ask(&project, "May I?");
    for _ in 0..2 {
        project.foil(&["watch", "--once", "--exec", "grep -v poison >> pushed"]).exits(3);
    }
    assert_eq!(subjects(&pushed(&project)), [id]);
}

#[test]
fn a_ledger_that_has_gone_is_pushed_too() {
    let project = Project::new();
    project.foil(&["--json", "watch", "--once", "--webhook", "ntfy"]).fails(2, "bad-url");
    assert_no_alarms(&project);
    fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();
    project.foil(&["watch", "--once", "--exec", "cat >> pushed"]).exits(4);
    assert_eq!(pushed(&project)[0]["code"], "ledger-damaged");
}
