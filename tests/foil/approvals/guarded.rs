//! The guarded level, with OpenSSH's own keys and agent.

use std::fs;
use std::path::PathBuf;

use super::ask;
use crate::support::{FOIL, Finished, Project, run};
use crate::terminal::foil_at_terminal;
use crate::waiting::{Running, eventually};

const PASSPHRASE: &str = "correct horse";
const SET_POLICY: [&str; 4] = ["policy", "set", "stale-after", "1h"];

fn with_key(passphrase: &str) -> (Project, String) {
    let project = Project::empty();
    project.git(&["init", "-q", "-b", "main"]);
    let key = project.outside("id").display().to_string();
    run(project.command("ssh-keygen").args(["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", &key]))
        .ok();
    (project, key)
}

fn init(key: &str) -> [&str; 7] {
    ["init", "--operator", "ada", "--agents", "rex", "--key", key]
}

/// An ssh-agent of the test's own.
struct Agent {
    socket: PathBuf,
    _process: Running,
}

impl Agent {
    fn with_key_loaded(project: &Project, key: &str) -> Self {
        let socket = project.outside("agent");
        let process = Running::start(project.command("ssh-agent").arg("-D").arg("-a").arg(&socket));
        let add = || run(project.command("ssh-add").env("SSH_AUTH_SOCK", &socket).arg(key)).exit == 0;
        eventually("the agent takes the key", add);
        Self { socket, _process: process }
    }

    fn foil(&self, project: &Project, args: &[&str]) -> Finished {
        run(project.command(FOIL).env("SSH_AUTH_SOCK", &self.socket).arg("--json").args(args))
    }

    /// The key signs while this agent holds it, for whoever is given its socket, and never in a host.
    fn guards(&self, project: &Project, key: &str) {
        assert_eq!(self.foil(project, &init(key)).ok().text("level"), "guarded");
        let (id, later) = (ask(project), ask(project));
        project.by("ada", &["approve", &id]).fails(1, "key-locked");
        project.by("ada", &SET_POLICY).fails(1, "key-locked");
        let mut hosted = project.command(FOIL);
        hosted.env("SSH_AUTH_SOCK", &self.socket).env("CLAUDECODE", "1");
        run(hosted.args(["--json", "approve", &id, "--as", "ada"])).fails(1, "needs-person");

        self.foil(project, &["approve", &id, "--as", "ada"]).ok();
        project.git(&["-C", ".foil", "verify-commit", "HEAD"]);
        assert_eq!(project.by("rex", &["approved", &id]).ok().json()["answer"]["unattended"], true);
        run(project.command("ssh-add").env("SSH_AUTH_SOCK", &self.socket).arg("-D")).ok();
        self.foil(project, &["approve", &later, "--as", "ada"]).fails(1, "key-locked");
        project.foil(&["verify"]).ok();
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn only_the_passphrase_signs_for_the_operator() {
    let (project, key) = with_key(PASSPHRASE);
    project.foil(&[&["--json"], &init(&key)[..]].concat()).fails(1, "key-locked");
    assert_eq!(foil_at_terminal(&project, &init(&key), PASSPHRASE).0.ok().text("level"), "guarded");
    let id = ask(&project);
    let events = project.events();
    project.by("ada", &SET_POLICY).fails(1, "key-locked");
    project.by("ada", &["send", "rex", "-m", "Go"]).fails(1, "key-locked");
    project.by("ada", &["approve", &id]).fails(1, "key-locked");
    foil_at_terminal(&project, &["approve", &id], "yes").0.fails(1, "key-locked");
    assert_eq!(project.events(), events);

    let (approved, screen) = foil_at_terminal(&project, &["approve", &id], PASSPHRASE);
    approved.ok();
    assert!(screen.split_once("Passphrase").unwrap().0.contains("sh deploy.sh"), "{screen}");
    project.git(&["-C", ".foil", "verify-commit", "HEAD"]);
    project.by("rex", &["approved", &id]).ok();
}

#[test]
#[ignore = "needs ssh-agent"]
fn ssh_agent_signs_for_a_key_file_that_has_a_passphrase() {
    let (project, key) = with_key("");
    let agent = Agent::with_key_loaded(&project, &key);
    run(project.command("ssh-keygen").args(["-p", "-a", "1", "-P", "", "-N", PASSPHRASE, "-f", &key])).ok();
    agent.guards(&project, &key);
}

#[test]
#[ignore = "needs ssh-agent"]
fn ssh_agent_signs_for_a_key_of_which_only_the_public_half_is_here() {
    let (project, key) = with_key("");
    let agent = Agent::with_key_loaded(&project, &key);
    fs::remove_file(&key).unwrap();
    agent.guards(&project, &format!("{key}.pub"));
}

#[test]
#[ignore = "needs ssh-agent"]
fn a_key_that_anyone_can_read_is_no_guard_even_in_ssh_agent() {
    let (project, key) = with_key("");
    let agent = Agent::with_key_loaded(&project, &key);
    assert_eq!(agent.foil(&project, &init(&format!("{key}.pub"))).ok().text("level"), "open");
    agent.foil(&project, &["approve", &ask(&project), "--as", "ada"]).fails(1, "needs-person");
}
