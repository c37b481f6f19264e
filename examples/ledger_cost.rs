//! Times everyday commands beside git's commits, on a new ledger and on a long one, and then `verify`.
//!
//! Usage: `ledger_cost FOIL NEW LONG`. FOIL is a release build, and NEW and LONG each hold the `repo` and
//! the `home` that the `grow` example made. `benches/run` does all that. It exits 1 if an aim is missed.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 100;
const SIGNED: &str = "git add, commit -S";
const UNSIGNED: &str = "git add, commit";
const WRITES: [&str; 5] = ["send", "read", "done", "claim", "release"];
const READS: [&str; 5] = ["inbox", "ready", "show", "log", "status"];
const LEDGER: &str = ".git/foil/ledger.git";
/// Git's rate does not depend on how many it checks, and all of them would take it half an hour.
const CHECKED_BY_GIT: usize = 500;

struct Team {
    foil: PathBuf,
    dir: PathBuf,
    order: String,
    times: BTreeMap<&'static str, Vec<Duration>>,
}

impl Team {
    fn at(foil: &Path, dir: &str) -> Fallible<Self> {
        let (dir, times) = (fs::canonicalize(dir)?, BTreeMap::new());
        let mut team = Self { foil: foil.into(), dir, order: String::new(), times };
        let key = team.dir.join("key").display().to_string();
        let config =
            format!("[user]\nname = a\nemail = a@example.com\nsigningKey = {key}\n[gpg]\nformat = ssh\n");
        fs::write(team.dir.join(".gitconfig"), config)?;
        if !Path::new(&key).exists() {
            team.run("ssh-keygen", &["-qt", "ed25519", "-N", "", "-f", &key])?;
        }
        let order = "# A page\nObjective: It exists.\nAcceptance:\n- exists: `page`\n\nFiles: page\n";
        fs::write(team.dir.join("order.md"), order)?;
        team.order = id(&team.foil("ada", "order", &["../order.md", "--defer-control"])?);
        Ok(team)
    }

    #[expect(clippy::disallowed_methods, reason = "watching a job would be timed along with it")]
    fn command(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(self.dir.join("repo")).env_clear();
        command.env("HOME", &self.dir).env("FOIL_HOME", self.dir.join("home"));
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    fn run(&self, program: impl AsRef<Path>, args: &[&str]) -> Fallible<(String, Duration)> {
        let mut command = self.command(program, args);
        let (started, output) = (Instant::now(), command.output()?);
        let took = started.elapsed();
        if !output.status.success() {
            let said = [output.stdout, output.stderr].concat();
            return Err(format!("{args:?}: {}", String::from_utf8_lossy(&said)).into());
        }
        Ok((String::from_utf8(output.stdout)?, took))
    }

    /// Runs and times a command, and returns its answer.
    fn foil(&mut self, who: &str, name: &'static str, args: &[&str]) -> Fallible<Value> {
        let (answer, took) = self.run(&self.foil, &[&["--json", "--as", who, name], args].concat())?;
        self.times.entry(name).or_default().push(took);
        Ok(serde_json::from_str(&answer)?)
    }

    fn measure(&mut self, round: usize) -> Fallible {
        for (name, signing) in [(SIGNED, "-S"), (UNSIGNED, "--no-gpg-sign")] {
            fs::write(self.dir.join("repo/message.md"), format!("{name}\n{}", text(round)))?;
            let added = self.run("git", &["add", "message.md"])?.1;
            let took = added + self.run("git", &["commit", signing, "-qm", "Send"])?.1;
            self.times.entry(name).or_default().push(took);
        }
        let (message, order) =
            (id(&self.foil("sam", "send", &["rex", "-m", &text(round)])?), self.order.clone());
        for (name, id) in [("read", &*message), ("done", &message), ("claim", &order), ("release", &order)] {
            self.foil("rex", name, &[id])?;
        }
        for name in READS {
            self.foil("rex", name, &if name == "show" { vec![&*order] } else { Vec::new() })?;
        }
        Ok(())
    }

    fn median_ms(&self, name: &str) -> f64 {
        let mut times = self.times[name].clone();
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    }

    /// The most resident memory of any of these commands, by GNU time.
    fn peak_mb(&self, commands: &[&[&str]]) -> Fallible<f64> {
        let (foil, mut most) = (self.foil.to_string_lossy(), 0.0f64);
        for args in commands {
            self.run("time", &[&["-o", "../peak", "-f", "%M", &foil, "--as", "rex"], *args].concat())?;
            most = most.max(fs::read_to_string(self.dir.join("peak"))?.trim().parse()?);
        }
        Ok(most * 1024.0 / 1e6)
    }

    /// How long `verify` takes, and the most memory that it has beyond the packs that it maps.
    fn verify(&self) -> Fallible<(Duration, f64)> {
        let (started, mut most_kib) = (Instant::now(), 0.0f64);
        let mut child =
            self.command(&self.foil, &["verify"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        while child.try_wait()?.is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let own =
                status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
            most_kib = most_kib.max(own.map_or(Ok(0.0), str::parse)?);
            std::thread::sleep(Duration::from_millis(20));
        }
        let took = started.elapsed();
        if child.wait()?.success() {
            Ok((took, most_kib * 1024.0 / 1e6))
        } else {
            Err("verify failed".into())
        }
    }

    fn git_rate(&self) -> Fallible<f64> {
        let most = format!("-{CHECKED_BY_GIT}");
        let (log, took) = self.run("git", &["--git-dir", LEDGER, "log", "--show-signature", &most])?;
        Ok(log.matches("Good \"git\" signature for").count() as f64 / took.as_secs_f64())
    }

    /// Bytes for each event in packs and their indexes, and how many of those are the files that events add.
    fn bytes_per_event(&self, events: f64) -> Fallible<(f64, f64)> {
        let packs = fs::read_dir(self.dir.join("repo").join(LEDGER).join("objects/pack"))?;
        let packed = packs.map(|file| Ok(file?.metadata()?.len())).sum::<Fallible<u64>>()?;
        let script = "git ls-tree -r --object-only HEAD | git cat-file --batch-check='%(objectsize:disk)'";
        let sizes = self.run("sh", &["-c", &format!("cd {LEDGER} && {script}")])?.0;
        let text = sizes.lines().map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok((packed as f64 / events, text as f64 / events))
    }
}

fn id(answer: &Value) -> String {
    answer["id"].as_str().unwrap_or_default().into()
}

fn text(number: usize) -> String {
    format!("Message {number} says what was found, and what should happen next.\n").repeat(10)
}

fn main() -> Fallible<ExitCode> {
    let [foil, new, long] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: ledger_cost FOIL NEW LONG".into());
    };
    let foil = fs::canonicalize(foil)?;
    let (mut new, mut long) = (Team::at(&foil, new)?, Team::at(&foil, long)?);
    let events = long.foil("rex", "log", &[])?["total"].as_f64().ok_or("the log has no total")?;
    let (packed, text) = long.bytes_per_event(events)?;
    // In turns, so that a change in the machine's load falls on all alike.
    for round in 0..ROUNDS {
        new.measure(round)?;
        long.measure(round)?;
    }
    println!(
        "| | New, ms | ÷ signed | ÷ unsigned | {events} events, ms | ÷ new |\n|---|---|---|---|---|---|"
    );
    let mut missed = Vec::new();
    for name in [SIGNED, UNSIGNED].into_iter().chain(WRITES).chain(READS) {
        let (short, grown) = (new.median_ms(name), long.median_ms(name));
        let (to_signed, to_unsigned) = (short / new.median_ms(SIGNED), short / new.median_ms(UNSIGNED));
        println!(
            "| `{name}` | {short:.1} | {to_signed:.2} | {to_unsigned:.2} | {grown:.1} | {:.2} |",
            grown / short
        );
        missed.extend((grown / short > 1.5 || (to_signed > 0.5 && WRITES.contains(&name))).then_some(name));
    }
    let total = |name: &&str| new.times[name].iter().sum::<Duration>().as_secs_f64();
    let mean = WRITES.iter().map(total).sum::<f64>() / WRITES.len() as f64 / total(&SIGNED);
    println!("\nmean write ÷ mean signed commit: {mean:.2}");

    let peak = long.peak_mb(&[
        &["inbox"],
        &["ready"],
        &["show", &long.order],
        &["status"],
        &["send", "sam", "-m", "x"],
    ])?;
    println!("peak memory of inbox, ready, show, status and send: {peak:.0} MB");
    println!("packed: {packed:.0} bytes an event, {:.0} beyond its text", packed - text);

    let (git_before, (took, own), git_after) = (long.git_rate()?, long.verify()?, long.git_rate()?);
    let (git, rate) = (git_before.midpoint(git_after), events / took.as_secs_f64());
    println!("verify: {took:.1?}, {rate:.0} events a second, {own:.0} MB beyond mapped files");
    println!("git log --show-signature: {git:.0} a second; verify is {:.0} times as fast", rate / git);
    let aims = [
        ("memory", peak < 30.0),
        ("size", packed - text < 1250.0),
        ("verify", git > 0.0 && rate >= 100.0 * git),
    ];
    missed.extend(aims.iter().filter(|(_, is_met)| !is_met).map(|(name, _)| name));
    println!("missed: {missed:?}");
    Ok(if missed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
