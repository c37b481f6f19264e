//! `kill -9` at random moments. `FAULT_KILLS` says how many must land.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{Rng, assert_ledger_valid, env_number};
use crate::orders::{Steps, column, text};
use crate::support::{FOIL, Finished, Project};
use crate::waiting::eventually;

struct Killer<'a> {
    project: &'a Project,
    rng: Rng,
    /// How long each command takes when it is left alone.
    lengths: BTreeMap<String, Duration>,
    commands: usize,
    kills: u64,
    /// Those that came after an event had been recorded.
    late_kills: u64,
}

impl Killer<'_> {
    /// Kills a command, and repeats it as its caller would.
    #[track_caller]
    fn interrupt(&mut self, who: &str, args: &[&str]) -> Finished {
        self.commands += 1;
        let (name, key) = (args[0].to_owned(), self.commands.to_string());
        let args = [args, &["--idempotency-key", &key]].concat();
        let (events, started) = (self.project.events(), Instant::now());
        let Some(length) = self.lengths.get_mut(&name) else {
            let ran = self.project.by(who, &args).ok();
            self.lengths.insert(name, started.elapsed());
            return ran;
        };
        let mut command = self.project.command(FOIL);
        let mut child = command
            .args(["--as", who])
            .args(&args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(*length * self.rng.below(1000) as u32 / 1000);
        if child.kill().and_then(|()| child.wait()).unwrap().signal().is_some() {
            self.kills += 1;
            self.late_kills += u64::from(self.project.events() > events);
            // The machine's load changes, and the kills should go on covering the whole command.
            *length = *length * 21 / 20;
        } else {
            *length = *length * 4 / 5;
        }
        // A git that the killed command started may take a moment to end. Until then the answer is "not yet".
        let mut repeated = None;
        eventually("the repeat has an answer", || repeated.insert(self.project.by(who, &args)).exit != 3);
        repeated.unwrap().ok()
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn nothing_is_lost_or_doubled_however_commands_are_killed() {
    let project = Project::new();
    let mut killer = Killer {
        project: &project,
        rng: Rng::new(),
        lengths: BTreeMap::new(),
        commands: 0,
        kills: 0,
        late_kills: 0,
    };
    let (mut rounds, mut unread) = (0, BTreeSet::new());
    while killer.kills < env_number("FAULT_KILLS", 25) {
        rounds += 1;
        let path = format!("{rounds}.md");
        project.write("../order.md", text(&[&format!("exists: `{path}`")], &path, ""));
        let order = killer.interrupt("ada", &["order", "../order.md"]).id();
        killer.interrupt("rex", &["claim", &order]);
        let commit = project.attempt(&[(&path, "Work.\n")]);
        killer.interrupt("rex", &["submit", &order]);
        killer.interrupt("rex", &["land", &order]);
        assert_eq!((project.state(&order), project.git(&["rev-parse", "main"])), ("landed".into(), commit));

        let message = killer.interrupt("sam", &["send", "rex", "-m", &path]).id();
        assert_eq!(killer.interrupt("rex", &["read", &message]).text("body"), path);
        killer.interrupt("rex", &["done", &message]);
        unread.insert(killer.interrupt("sam", &["send", "winnie", "-m", &path]).id());
        assert_eq!(project.events(), 1 + 9 * rounds);
    }
    assert_eq!(BTreeSet::from_iter(column(project.by("winnie", &["inbox", "--all"]), "id")), unread);
    assert_ledger_valid(&project);
    println!("{} kills, {} of them after an event was recorded", killer.kills, killer.late_kills);
}
