//! Real faults, as `docs/recovery.md` lists them. Each ends in self-repair, or in a message whose advice works.

mod backups;
#[cfg(target_os = "linux")]
mod disks;
mod index;
mod kills;
#[cfg(target_os = "linux")]
mod locks;
mod losses;
mod suspended;
mod uninstall;

use serde_json::Value;

use crate::orders::Steps;
use crate::support::{Finished, Project};

const LEDGER: &str = ".git/foil/ledger.git";
const INDEX: &str = ".git/foil/index.sqlite";

/// A number from the environment, for a longer or another run.
fn env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |typed| typed.parse().unwrap())
}

/// SplitMix64. `FAULT_SEED` chooses the sequence.
struct Rng(u64);

impl Rng {
    fn new() -> Self {
        Self(env_number("FAULT_SEED", 1))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

/// A project with an open order, a message, and a verified order, whose id comes with it.
fn project_with_work() -> (Project, String) {
    let project = Project::new();
    let verified = project.verified("done.md", "");
    project.order("open.md", "");
    project.by("sam", &["send", "rex", "-m", "Hello."]).ok();
    (project, verified)
}

const QUERIES: [&[&str]; 3] = [&["inbox"], &["ready"], &["log", "--all"]];

fn query_results(project: &Project) -> [Value; 3] {
    QUERIES.map(|args| project.by("rex", args).ok().json())
}

#[track_caller]
fn assert_hint(ran: Finished, advice: &str) {
    assert!(ran.json()["error"]["hint"].as_str().unwrap().contains(advice), "{ran:#?}");
}

/// What `foil doctor` said of one thing.
fn doctor_check(doctor: Finished, name: &str) -> Value {
    doctor.json()["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

/// Replay and stock git both accept the ledger, and the index agreed with it.
#[track_caller]
fn assert_ledger_valid(project: &Project) {
    let verified = project.foil(&["--json", "verify"]).ok().json();
    assert_eq!(
        (&verified["events"], &verified["warnings"]),
        (&project.events().into(), &Value::Array(vec![]))
    );
    project.git(&["--git-dir", LEDGER, "fsck", "--strict"]);
    project.git(&["-C", ".foil", "verify-commit", "HEAD"]);
}
