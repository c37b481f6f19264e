//! `foil doctor` on installed hooks.

use super::*;

/// The exit status, and what is said of a host. No `codex` is in reach, so its record of trust is read.
fn doctor(project: &Project, host: &str) -> (i32, String) {
    let path = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths(std::env::split_paths(&path).filter(|folder| !folder.join("codex").exists()));
    let ran = run(project.command(FOIL).env("PATH", path.unwrap()).args(["--json", "doctor"]));
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    (ran.exit, checks.iter().filter(|check| check["name"] == host).map(Value::to_string).collect())
}

#[test]
fn it_proves_that_hooks_block_and_records_nothing() {
    let project = project_bound_to_rex();
    let events = project.events();
    for host in ["claude", "gemini"] {
        project.foil(&["setup", host]).ok();
        let (exit, said) = doctor(&project, host);
        assert!(exit == 0 && said.contains("blocks a forgery and denies a write"), "{said}");
    }
    assert_eq!(project.events(), events);
}

#[test]
fn a_hook_that_would_not_block_is_red() {
    let project = Project::empty();
    let (file, command) = (".claude/settings.json", format!("{FOIL} hook claude"));
    project.foil(&["setup", "claude"]).ok();
    let sound = text_of(&project, file);
    for (broken, words) in [
        (sound.replace(FOIL, "/nowhere/foil"), "does not run"),
        (sound.replace(&command, &format!("{command} >/dev/null")), "does not tell a bad call"),
        (sound.replace(&command, "true"), "are gone"),
        (sound.replace("\"Stop\"", "\"Stopp\""), "no Stop hook"),
        (sound.replacen('{', "{ // A comment.\n", 1), "cannot read it"),
        (sound.replacen('{', "{ \"disableAllHooks\": true,", 1), "switches all hooks off"),
    ] {
        project.write(file, broken);
        let (exit, said) = doctor(&project, "claude");
        assert!(exit == 1 && said.contains(words), "{words}: {said}");
    }
    project.write(file, sound.replace(&command, &format!("cd . && {command}")));
    assert_eq!(doctor(&project, "claude").0, 0);
}

#[test]
fn a_matcher_that_leaves_tools_unguarded_is_reported_and_setup_takes_it_off() {
    let (project, file) = (Project::empty(), ".claude/settings.json");
    project.foil(&["setup", "claude"]).ok();
    let mut settings: Value = serde_json::from_str(&text_of(&project, file)).unwrap();
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash|Edit".into();
    project.write(file, settings.to_string());
    assert!(doctor(&project, "claude").1.contains("only tools that match"));
    project.foil(&["setup", "claude"]).ok();
    assert!(!doctor(&project, "claude").1.contains("only tools that match"));
}

#[test]
fn proving_needs_both_ends_of_a_turn_its_time_and_tests() {
    let (project, file) = (crate::prove::calculator("main"), ".claude/settings.json");
    project.foil(&["setup", "claude", "--prove", "--prove-timeout", "2m"]).ok();
    let (exit, said) = doctor(&project, "claude");
    assert!(exit == 0 && said.contains("is proved, within 2m"), "{said}");
    let sound = text_of(&project, file);
    for (broken, words) in [
        (sound.replace(": 150", ": 60"), "needs a timeout longer"),
        (sound.replacen(" --prove=2m", "", 1), "has to be on both"),
        (sound.replace("=2m", "=soon"), "is not a duration"),
    ] {
        project.write(file, broken);
        let (exit, said) = doctor(&project, "claude");
        assert!(exit == 1 && said.contains(words), "{words}: {said}");
        project.foil(&["setup", "claude", "--prove", "--prove-timeout", "2m"]).ok();
        assert_eq!(doctor(&project, "claude").0, 0);
    }
    let bare = Project::repository();
    bare.foil(&["setup", "claude", "--prove"]).ok();
    assert!(doctor(&bare, "claude").1.contains("nothing to run here: found no tests"));
}

#[test]
fn codex_hooks_are_red_until_all_are_trusted() {
    let project = project_bound_to_rex();
    project.foil(&["setup", "codex", "--stop-only"]).ok();
    let mut config = String::new();
    for (event, untrusted) in
        [("stop", "skips Stop, SubagentStop until"), ("subagent_stop", "skips SubagentStop until")]
    {
        let (exit, said) = doctor(&project, "codex");
        assert!(exit == 1 && said.contains(untrusted), "{said}");
        let file = project.repo.join(".codex/hooks.json");
        config +=
            &format!("[hooks.state.\"{}:{event}:0:0\"]\ntrusted_hash = \"sha256:00\"\n", file.display());
        project.write(project.home.join(".codex/config.toml"), &config);
    }
    assert_eq!(doctor(&project, "codex").0, 0);
}
