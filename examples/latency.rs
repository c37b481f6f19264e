//! Measures how soon `foil wait` wakes, and how soon a stall reaches a webhook.
//!
//! Usage: `latency FOIL`. It exits 1 if a waiter takes over 200 ms, or a stall over 30 seconds.

#![expect(clippy::disallowed_methods, reason = "the processes run side by side, and are timed from outside")]

use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const WAKES: u64 = 50;
const STALLS: usize = 10;
const STALE_AFTER: Duration = Duration::from_secs(2);

struct Team {
    foil: PathBuf,
    home: tempfile::TempDir,
}

impl Team {
    fn command(&self, program: impl Into<PathBuf>, line: &str) -> Command {
        let mut command = Command::new(program.into());
        command.args(line.split(' ')).current_dir(self.home.path().join("repo")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    /// Returns the id in the answer, if there is one.
    fn run(&self, line: &str) -> Fallible<String> {
        let output = self.command(&self.foil, line).arg("--json").output()?;
        let answer: Value = serde_json::from_slice(&output.stdout)?;
        if !output.status.success() {
            return Err(format!("foil {line}: {answer}").into());
        }
        Ok(answer["id"].as_str().unwrap_or_default().into())
    }

    /// From the start of `send` to the exit of `wait`, so the write is counted too.
    fn wake(&self, round: u64) -> Fallible<Duration> {
        let mut waiter = self.command(&self.foil, "wait --timeout 1m --as sam").spawn()?;
        let woken = thread::spawn(move || waiter.wait().is_ok_and(|exit| exit.success()).then(Instant::now));
        // An uneven pause, so that the message comes at every point between two looks.
        sleep(Duration::from_millis(300 + round * 7 % 40));
        let started = Instant::now();
        let id = self.run("send sam -m Hello --fyi --as rex")?;
        let woken = woken.join().ok().flatten().ok_or("the waiter did not wake")?;
        self.run(&format!("read {id} --as sam"))?;
        Ok(woken.checked_duration_since(started).ok_or("the waiter woke early")?)
    }

    /// From the order's deadline to the arrival of its alarm.
    fn stall(&self, webhook: &TcpListener) -> Fallible<Duration> {
        let id = self.run("start Stall --test false --as rex")?;
        let (mut stream, mut request) = (webhook.accept()?.0, Vec::new());
        let alarm: Value = loop {
            let mut chunk = [0; 4096];
            let length = stream.read(&mut chunk)?;
            request.extend(chunk.get(..length).filter(|_| length > 0).ok_or("the request was cut short")?);
            let text = String::from_utf8_lossy(&request);
            if let Some(Ok(alarm)) = text.split_once("\r\n\r\n").map(|(_, body)| serde_json::from_str(body)) {
                break alarm;
            }
        };
        let arrived = Timestamp::now();
        stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")?;
        let since = alarm["since"].as_str().filter(|_| alarm["subject"] == id).ok_or("another alarm came")?;
        self.run(&format!("cancel {id} -m Measured --as ada"))?;
        Ok(arrived.duration_since(since.parse::<Timestamp>()? + STALE_AFTER).try_into()?)
    }
}

fn report(what: &str, mut times: Vec<Duration>, target: Duration) -> bool {
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{what}: median {median:.0?}, worst {worst:.0?} of {}; target {target:?}", times.len());
    worst <= target
}

fn main() -> Fallible<ExitCode> {
    let foil = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: latency FOIL")?).canonicalize()?;
    let team = Team { foil, home: tempfile::tempdir()? };
    std::fs::create_dir(team.home.path().join("repo"))?;
    team.command("git", "init -qb main").status()?;
    team.run("init --operator ada --agents rex,sam")?;
    let wakes = (0..WAKES).map(|round| team.wake(round)).collect::<Fallible<_>>()?;
    let wakes_in_time = report("send to wake", wakes, Duration::from_millis(200));

    team.run(&format!("policy set stale-after {STALE_AFTER:?} --as ada"))?;
    let webhook = TcpListener::bind("127.0.0.1:0")?;
    let line = format!("watch --webhook http://{}/", webhook.local_addr()?);
    let mut watcher = team.command(&team.foil, &line).spawn()?;
    let stalls: Fallible<_> = (0..STALLS).map(|_| team.stall(&webhook)).collect();
    watcher.kill().and_then(|()| watcher.wait())?;
    let pushes_in_time = report("deadline to webhook", stalls?, Duration::from_secs(30));
    Ok(ExitCode::from(u8::from(!(wakes_in_time && pushes_in_time))))
}
