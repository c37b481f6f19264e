//! Times everyday commands beside a signed git commit, on a new ledger and on a long one.
//!
//! Usage: `ledger_cost FOIL [EVENTS]`, with FOIL a release build. It exits 1 if a write costs more than
//! half of `git add` plus `git commit -S`, or if the long ledger doubles the cost of any command.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use serde_json::Value;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 60;
const GIT: &str = "git add + commit -S";
const WRITES: [&str; 5] = ["send", "read", "done", "claim", "release"];
const READS: [&str; 5] = ["inbox", "ready", "show", "log", "status"];

struct Team {
    foil: PathBuf,
    home: PathBuf,
    repo: PathBuf,
    times: BTreeMap<&'static str, Vec<Duration>>,
}

impl Team {
    fn new(foil: &Path, home: PathBuf) -> Fallible<Self> {
        let team = Self { foil: foil.into(), repo: home.join("repo"), home, times: BTreeMap::new() };
        fs::create_dir_all(&team.repo)?;
        let key = team.home.join("key").display().to_string();
        let config =
            format!("[user]\nname = a\nemail = a@example.com\nsigningKey = {key}\n[gpg]\nformat = ssh\n");
        fs::write(team.home.join(".gitconfig"), config)?;
        team.run("ssh-keygen", &["-qt", "ed25519", "-N", "", "-f", &key])?;
        team.run("git", &["init", "-qb", "main"])?;
        team.run("git", &["commit", "-qm", "Start", "--allow-empty"])?;
        team.run(foil, &["init", "--operator", "ada", "--agents", "rex,sam"])?;
        Ok(team)
    }

    #[expect(clippy::disallowed_methods, reason = "watching a job would be timed along with it")]
    fn run(&self, program: impl AsRef<Path>, args: &[&str]) -> Fallible<(Vec<u8>, Duration)> {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(&self.repo).env_clear().env("HOME", &self.home);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        let (started, output) = (Instant::now(), command.output()?);
        let took = started.elapsed();
        if !output.status.success() {
            return Err(format!(
                "{args:?}: {}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            )
            .into());
        }
        Ok((output.stdout, took))
    }

    /// Runs and times a command, and returns its answer.
    fn foil(&mut self, who: &str, name: &'static str, args: &[&str]) -> Fallible<Value> {
        let (answer, took) = self.run(&self.foil, &[&["--json", "--as", who, name], args].concat())?;
        self.times.entry(name).or_default().push(took);
        Ok(serde_json::from_slice(&answer)?)
    }

    fn file(&mut self, number: usize) -> Fallible<String> {
        let order = format!(
            "# Page {number}\nObjective: It exists.\nAcceptance:\n- exists: `{number}`\n\nFiles: {number}\n"
        );
        fs::write(self.home.join("order.md"), order)?;
        Ok(id(&self.foil("ada", "order", &["../order.md", "--defer-control"])?))
    }

    /// Records six events, and leaves one message open in every tenth round.
    fn grow(&mut self, round: usize) -> Fallible {
        let order = self.file(round)?;
        self.foil("rex", "claim", &[&order])?;
        self.foil("ada", "cancel", &[&order, "-m", "not needed"])?;
        let message = id(&self.foil("sam", "send", &["rex", "-m", &text(round)])?);
        self.foil("rex", "read", &[&message])?;
        if round.is_multiple_of(10) {
            self.foil("sam", "send", &["rex", "-m", &text(round)])?;
        } else {
            self.foil("rex", "done", &[&message])?;
        }
        Ok(())
    }

    fn measure(&mut self, round: usize, order: &str) -> Fallible {
        fs::write(self.repo.join("message.md"), text(round))?;
        let took =
            self.run("git", &["add", "message.md"])?.1 + self.run("git", &["commit", "-S", "-qm", "Send"])?.1;
        self.times.entry(GIT).or_default().push(took);
        let message = id(&self.foil("sam", "send", &["rex", "-m", &text(round)])?);
        for (name, id) in [("read", &*message), ("done", &message), ("claim", order), ("release", order)] {
            self.foil("rex", name, &[id])?;
        }
        for name in READS {
            self.foil("rex", name, if name == "show" { std::slice::from_ref(&order) } else { &[] })?;
        }
        Ok(())
    }

    fn median_ms(&self, name: &str) -> f64 {
        let mut times = self.times[name].clone();
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    }
}

fn id(answer: &Value) -> String {
    answer["id"].as_str().unwrap_or_default().into()
}

fn text(number: usize) -> String {
    format!("Message {number} says what was found, and what should happen next.\n").repeat(10)
}

fn main() -> Fallible<ExitCode> {
    let mut args = std::env::args().skip(1);
    let foil = fs::canonicalize(args.next().ok_or("usage: ledger_cost FOIL [EVENTS]")?)?;
    let events: usize = args.next().map_or(Ok(12_000), |typed| typed.parse())?;
    let scratch = tempfile::tempdir()?;
    let mut new = Team::new(&foil, scratch.path().join("new"))?;
    let mut long = Team::new(&foil, scratch.path().join("long"))?;
    (0..events / 6).try_for_each(|round| long.grow(round))?;

    let orders = [new.file(events)?, long.file(events)?];
    long.times.clear();
    // In turns, so that a change in the machine's load falls on all alike.
    for round in 0..ROUNDS {
        new.measure(round, &orders[0])?;
        long.measure(round, &orders[1])?;
    }
    println!("{:20} {:>8} {:>8} {:>8} {:>8} {:>8}", "", "new ms", "/ git", "long ms", "/ git", "/ new");
    let mut holds = true;
    for name in [GIT].into_iter().chain(WRITES).chain(READS) {
        let (a, b) = (new.median_ms(name), long.median_ms(name));
        let (a_to_git, b_to_git) = (a / new.median_ms(GIT), b / long.median_ms(GIT));
        println!("{name:20} {a:8.1} {a_to_git:8.2} {b:8.1} {b_to_git:8.2} {:8.2}", b / a);
        holds &= b / a <= 2.0 && (a_to_git <= 0.5 || !WRITES.contains(&name));
    }
    for (name, team) in [("new", &new), ("long", &long)] {
        let total = |name: &&str| team.times[name].iter().sum::<Duration>().as_secs_f64();
        let mean = WRITES.iter().map(total).sum::<f64>() / WRITES.len() as f64 / total(&GIT);
        println!("mean write / mean git, {name}: {mean:.2}");
    }
    let verified = long.foil("rex", "verify", &[])?;
    let (kib, _) = long.run("du", &["-sk", ".git/foil/ledger.git", ".git/foil/index.sqlite"])?;
    println!("verify: {} events in {:.0} ms", verified["events"], long.median_ms("verify"));
    print!("KiB on disk:\n{}", String::from_utf8_lossy(&kib));
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
