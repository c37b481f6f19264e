//! Starting a team, changing its keys and policy, and taking it away again.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{key_file, new_key, team_folder};
use crate::orders::{Steps, column};
use crate::support::{FOIL, Project, run};
use crate::waiting::{Running, eventually};

const SEND: [&str; 4] = ["send", "rex", "-m", "Hello."];

#[test]
fn init_refuses_what_it_cannot_do_and_leaves_nothing_behind() {
    Project::empty().foil(&["--json", "init"]).fails(2, "no-repository");
    let project = Project::repository();
    project.foil(&["--json", "status"]).fails(2, "no-ledger");
    for (options, code) in [
        (["--agents", "rex,rex"], "name-taken"),
        (["--agents", "gate"], "name-taken"),
        (["--agents", "../rex"], "bad-name"),
        (["--key", "README.md"], "bad-key"),
    ] {
        project.foil(&[&["--json", "init"], &options[..]].concat()).fails(2, code);
    }
    project.write(".foil/mine.txt", "The user's.\n");
    project.foil(&["--json", "init"]).fails(1, "folder-taken");
    assert!(!project.repo.join(".git/foil").exists() && !project.home.join(".local").exists());
}

#[test]
fn keys_are_private_and_live_under_foil_home() {
    let (project, home) = (Project::repository(), std::path::PathBuf::from("../keys"));
    let foil = |args: &[&str]| run(project.command(FOIL).env("FOIL_HOME", &home).args(args));
    foil(&["init", "--agents", "rex"]).ok();
    let team = fs::read_dir(project.outside("keys/teams")).unwrap().next().unwrap().unwrap().path();
    let modes =
        fs::read_dir(team.join("keys")).unwrap().map(|key| key.unwrap().metadata().unwrap().permissions());
    assert_eq!(modes.map(|mode| mode.mode() & 0o777).collect::<Vec<_>>(), [0o600; 3]);
    foil(&[&["--as", "operator"], &SEND[..]].concat()).ok();

    project.refuses("operator", &SEND, 4, "key-missing");
    assert_eq!(project.foil(&["--json", "verify"]).ok().json()["events"], 2);
}

#[test]
#[ignore = "needs ssh-agent"]
fn a_guarded_key_signs_only_through_ssh_agent_when_nobody_gives_its_passphrase() {
    let project = Project::repository();
    let (key, socket) = (new_key(&project, "ada", ""), project.outside("agent"));
    let _agent = Running::start(project.command("ssh-agent").arg("-Da").arg(&socket));
    let with_agent =
        |program: &str, args: &[&str]| run(project.command(program).env("SSH_AUTH_SOCK", &socket).args(args));
    eventually("the agent has the key", || with_agent("ssh-add", &["../ada"]).exit == 0);
    run(project.command("ssh-keygen").args(["-pa", "1", "-N", "secret", "-f"]).arg(&key)).ok();
    let init = ["--json", "init", "--operator", "ada", "--agents", "rex", "--key", "../ada"];
    let (without, started) = (project.foil(&init), with_agent(FOIL, &init));
    let sent = with_agent(FOIL, &[&["--as", "ada"], &SEND[..]].concat());
    without.fails(1, "key-locked");
    assert_eq!(started.ok().text("level"), "guarded");
    sent.ok();
    project.refuses("ada", &SEND, 1, "key-locked");
    project.git(&["-C", ".foil", "verify-commit", "HEAD", "HEAD~1"]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_agent_may_keep_its_key_elsewhere_but_no_key_or_name_is_used_twice() {
    let project = Project::new();
    new_key(&project, "kit", "");
    project.by("ada", &["agent", "add", "kit", "--pubkey", "../kit.pub"]).ok();
    project.refuses("kit", &SEND, 4, "key-missing");
    let public = fs::read_to_string(project.outside("kit.pub")).unwrap();
    project.refuses("ada", &["agent", "add", "lou", "--pubkey", &public], 2, "key-taken");
    project.refuses("ada", &["agent", "add", "lou", "--pubkey", "ssh-ed25519 AAAA"], 2, "bad-key");
    project.refuses("ada", &["agent", "add", "rex"], 2, "name-taken");
    assert_eq!(
        column(project.by("ada", &["agent", "list"]), "name"),
        ["ada", "gate", "rex", "sam", "winnie", "kit"]
    );
    assert_eq!(fs::read_dir(team_folder(&project).join("keys")).unwrap().count(), 5);
}

#[test]
fn work_goes_on_across_the_rotation_of_every_key() {
    let project = Project::new();
    let id = project.verified("page.md", "");
    project.refuses("sam", &["agent", "rotate", "rex"], 1, "operator-only");
    for (who, name) in [("rex", "rex"), ("ada", "gate"), ("ada", "ada")] {
        let old = key_file(&project, name);
        project.by(who, &["agent", "rotate", name]).ok();
        assert!(!old.exists());
    }
    project.by("rex", &["land", &id]).ok();
    project.by("ada", &SEND).ok();
    project.foil(&["verify"]).ok();
}

#[test]
fn a_revoked_agent_can_neither_act_nor_be_given_work() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    assert!(
        project
            .by("ada", &["agent", "revoke", "rex"])
            .ok()
            .stderr
            .contains(&format!("foil release {}", &id[..10]))
    );
    project.refuses("rex", &["submit", &id], 1, "revoked");
    project.refuses("ada", &SEND, 2, "unknown-name");
    project.refuses("ada", &["agent", "add", "rex"], 2, "name-taken");
    for name in ["ada", "gate"] {
        project.refuses("ada", &["agent", "revoke", name], 1, "not-allowed");
    }
    project.by("ada", &["release", &id]).ok();
    project.by("sam", &["claim", &id]).ok();
    project.foil(&["verify"]).ok();
}

#[test]
fn policy_takes_only_known_keys_and_sound_values() {
    let project = Project::new();
    for (key, value, code) in [
        ("stale-afer", "1h", "unknown-policy"),
        ("stale-after", "soon", "bad-policy"),
        ("target", "nowhere", "no-target"),
    ] {
        project.refuses("ada", &["policy", "set", key, value], 2, code);
    }
    for (value, shown) in [("2s", "2s"), ("default", "30m")] {
        project.by("ada", &["policy", "set", "stale-after", value]).ok();
        assert_eq!(project.foil(&["--json", "policy", "show"]).json()["policy"]["stale-after"], shown);
    }
}

#[test]
fn uninstall_leaves_the_repository_as_it_was_and_keeps_the_ledger() {
    let project = Project::repository();
    project.write(".git/info/exclude", "mine\n");
    let state = || {
        let exclude = fs::read_to_string(project.repo.join(".git/info/exclude")).unwrap();
        let entries =
            fs::read_dir(project.repo.join(".git")).unwrap().map(|entry| entry.unwrap().file_name());
        let ours = entries.filter(|name| name.to_string_lossy().contains("foil")).count();
        (
            exclude,
            ours,
            project.git(&["for-each-ref", "refs/foil"]),
            project.git(&["status", "-s", "--ignored"]),
        )
    };
    let before = state();
    project.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
    project.verified("page.md", "");
    project.foil(&["agent", "bind", "rex"]).ok();
    project.refuses("rex", &["uninstall"], 1, "operator-only");
    let archive = project.by("ada", &["uninstall"]).ok().text("archive");
    assert_eq!(state(), before);
    assert_eq!(project.git(&["--git-dir", &archive, "rev-list", "--count", "HEAD"]), "5");
    project.foil(&["--json", "status"]).fails(2, "no-ledger");

    project.foil(&["init"]).ok();
    assert!(project.alarms().is_empty());
    assert!(project.by("operator", &["uninstall", "--purge"]).ok().json()["archive"].is_null());
    assert_eq!(state(), before);
}
