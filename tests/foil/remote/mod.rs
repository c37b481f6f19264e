//! Several machines on one ledger, through a real git server.

mod check;
mod clocks;
mod damage;
mod joining;
mod large_files;
mod losses;
mod moves;
mod outages;
mod outbox;
mod races;
mod server;
mod withheld;
mod work;

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use self::server::Server;
use crate::support::Project;

const LEDGER_REF: &str = "refs/foil/ledger";

/// A clone with a home of its own, and its own connection to the remote.
struct Machine {
    project: Project,
    network: Server,
    agent: &'static str,
}

impl Deref for Machine {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Machine {
    /// Has the operator `ada`, the gate and `rex`, and a remote that holds no ledger yet.
    fn alone() -> Self {
        let project = Project::empty();
        project.git(&["init", "-q", "-b", "main"]);
        project.commit(&[("README.md", "A project.\n")]);
        project.git(&["init", "-q", "--bare", "-b", "main", "../host/origin.git"]);
        let network = Server::of(&project.outside("host"));
        project.git(&["remote", "add", "origin", &network.url()]);
        project.git(&["push", "-qu", "origin", "main"]);
        project.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
        Self { project, network, agent: "rex" }
    }

    fn first() -> Self {
        let first = Self::alone();
        first.by("ada", &["remote", "add", "origin"]).ok();
        first
    }

    /// Another clone of the first machine's remote, which has not joined.
    fn clone_for(&self, agent: &'static str) -> Self {
        let (project, network) = (Project::empty(), Server::of(&self.outside("host")));
        project.git(&["clone", "-q", &network.url(), "."]);
        Self { project, network, agent }
    }

    fn enrol(&self, agent: &'static str, options: &[&str]) -> Self {
        let other = self.clone_for(agent);
        let join = ["--json", "join", "origin", "--name", agent, "--root", &self.root()];
        let key = other.foil(&[&join, options].concat()).ok().text("pubkey");
        self.by("ada", &[&["agent", "add", agent, "--pubkey", &key], options].concat()).ok();
        other.sync();
        other
    }

    fn root(&self) -> String {
        self.foil(&["--json", "remote", "show"]).ok().text("root")
    }

    fn tip(&self) -> String {
        self.git(&["--git-dir", ".git/foil/ledger.git", "rev-parse", "HEAD"])
    }

    #[track_caller]
    fn sync(&self) -> Value {
        self.foil(&["--json", "sync"]).ok().json()
    }

    /// Runs `foil --json` as this machine's agent.
    fn as_agent(&self, args: &[&str]) -> crate::support::Finished {
        self.by(self.agent, args)
    }

    /// The remote's own repository. It is beside the first machine.
    fn remote_path(&self) -> PathBuf {
        self.outside("host/origin.git")
    }

    fn remote_git(&self, args: &[&str]) -> String {
        self.git(&[&["--git-dir", "../host/origin.git"], args].concat())
    }

    fn set_remote_hook(&self, name: &str, script: &str) {
        let path = self.remote_path().join("hooks").join(name);
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The events of the ledger here, oldest first, as stock git reads them.
    fn history(&self) -> Vec<Value> {
        let script = "git rev-list --reverse HEAD | sed 's/$/:event.json/' | xargs git show";
        let shown = crate::support::run(
            self.command("sh").args(["-c", script]).env("GIT_DIR", ".git/foil/ledger.git"),
        );
        serde_json::Deserializer::from_str(&shown.ok().stdout).into_iter().map(Result::unwrap).collect()
    }
}

fn two_machines() -> [Machine; 2] {
    let first = Machine::first();
    let second = first.enrol("sam", &[]);
    [first, second]
}

fn three_machines() -> [Machine; 3] {
    let [first, second] = two_machines();
    let third = first.enrol("winnie", &[]);
    [first, second, third]
}

/// Files orders for anyone, for the files `f0` and up.
fn backlog(first: &Machine, count: usize) -> Vec<String> {
    serde_json::from_value(first.file(&crate::runner::batch(count), &[]).ok().json()["ids"].clone()).unwrap()
}

/// All are at the remote's tip, with a valid ledger and nothing queued.
#[track_caller]
fn converge(machines: &[Machine]) {
    machines.iter().chain(machines).for_each(|machine| drop(machine.sync()));
    for machine in machines {
        assert_eq!(machine.tip(), machines[0].remote_git(&["rev-parse", LEDGER_REF]));
        assert_eq!(machine.foil(&["--json", "verify"]).ok().json()["warnings"], serde_json::json!([]));
    }
}
