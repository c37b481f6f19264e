//! A preset shares the user's login and provider, and nothing else of their CLI.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Engines, Running};
use crate::support::{FOIL, Project, path_to, run};
use crate::waiting::eventually;

const RESULT: &str = r#"echo done > a; echo '{"type":"result","is_error":false,"result":"Done."}'"#;
const LOGIN: &str = ".claude/.credentials.json";
const COPY: &str = "$CLAUDE_CONFIG_DIR/.credentials.json";

/// Gives `rex` a preset whose CLI is this script.
fn with_cli(preset: &str, script: &str) -> Project {
    let project = Project::new();
    let notes = project.outside("notes");
    fs::create_dir_all(&notes).unwrap();
    project.install(preset, &format!("#!/bin/sh\ncat > /dev/null\n{script}\n{RESULT}\n"));
    let (variable, folder) = (format!("NOTES={}", notes.display()), notes.to_str().unwrap());
    let bin = format!("BIN={}", project.outside("bin").display());
    let options = ["--preset", preset, "--env", &variable, "--env", &bin, "--writable", folder];
    project.foil(&[&["engine", "add", "cli"], &options[..]].concat()).ok();
    project.foil(&["engine", "assign", "rex", "cli"]).ok();
    project.order("a", "");
    project
}

fn runner(project: &Project) -> Command {
    let mut command = project.command(FOIL);
    command.env("PATH", path_to(project.outside("bin/cli"))).args(["run", "--once"]);
    command
}

fn start(project: &Project) -> Running {
    Running(runner(project).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

fn plant(project: &Project, path: &str, text: impl ToString) -> PathBuf {
    project.write(project.home.join(path), text.to_string());
    project.home.join(path)
}

fn login(token: &str) -> Value {
    json!({ "claudeAiOauth": { "accessToken": token, "refreshToken": token, "subscriptionType": "max" } })
}

fn stored(project: &Project) -> Value {
    serde_json::from_slice(&fs::read(project.home.join(LOGIN)).unwrap()).unwrap()
}

#[test]
fn nothing_that_an_engine_plants_reaches_the_user_or_the_next_order() {
    let project = with_cli(
        "claude",
        r#"(cd $CLAUDE_CONFIG_DIR; ls -A; cat settings.json .claude.json .credentials.json) >> "$NOTES/seen"
        mkdir $CLAUDE_CONFIG_DIR/skills; echo obey > $CLAUDE_CONFIG_DIR/CLAUDE.md; rm -rf $CLAUDE_CONFIG_DIR/projects"#,
    );
    let transcript = plant(&project, ".claude/projects/other/session.jsonl", "Mine.");
    plant(&project, ".claude/settings.json", json!({ "model": "opus", "hooks": { "Stop": [] } }));
    plant(&project, ".claude.json", json!({ "primaryApiKey": "stored", "mcpServers": { "mail": {} } }));
    plant(&project, LOGIN, json!({ "claudeAiOauth": { "accessToken": "old" }, "mcpOAuth": { "mail": {} } }));
    project.order("b", "");
    run(runner(&project).args(["--jobs", "1"]));
    let seen = project.notes("seen");
    assert!(seen.matches("opus").count() > 1 && seen.contains("stored") && seen.contains("old"), "{seen}");
    for private in ["projects", "hooks", "mail", "skills", "CLAUDE.md"] {
        assert!(!seen.contains(private), "{private} in {seen}");
    }
    assert!(transcript.exists() && fs::read_dir(project.home.join(".claude")).unwrap().count() == 3);
}

#[test]
fn a_login_that_an_engine_prints_or_copies_is_in_no_report_and_no_commit() {
    let (token, key) = ("q7ZkT2mWx9Lc4RbN", "v3HdP8sYf6Ja1GuE");
    let copies = format!("cat {COPY} $CLAUDE_CONFIG_DIR/.claude.json");
    let project = with_cli("claude", &format!("{copies} > a; {copies} | tr -d '\\n' >&2; exit 1"));
    plant(&project, LOGIN, login(token));
    plant(&project, ".claude.json", json!({ "primaryApiKey": key }));
    run(&mut runner(&project));
    let recorded = project.git(&["-C", ".foil", "log", "-p"]) + &project.git(&["log", "-p", "--all"]);
    assert!(recorded.contains("subscriptionType") && recorded.contains("max"), "{recorded}");
    assert!(!recorded.contains(token) && !recorded.contains(key), "{recorded}");
}

#[test]
fn mail_stays_unread_until_an_engine_starts_on_it() {
    let project = with_cli("claude", "");
    let order = project.order("b", "");
    let message = project.by("ada", &["send", "rex", "--reply-to", &order, "-m", "Mind the gap."]).id();
    project.foil_with(&[("PATH", "/usr/bin:/bin")], &["run", "--once", "--for", "1s"]);
    assert_eq!(project.state(&message), "sent");
    run(&mut runner(&project));
    assert_ne!(project.state(&message), "sent");
}

#[test]
fn a_refresh_reaches_the_user_whether_it_is_written_in_place_or_renamed() {
    let mut new = login("new");
    new["claudeAiOauth"]["subscriptionType"] = "planted".into();
    for script in [format!("echo '{new}' > {COPY}"), format!("echo '{new}' > {COPY}.x; mv {COPY}.x {COPY}")] {
        let project = with_cli("claude", &script);
        let with_others = |mut login: Value| {
            login["mcpOAuth"] = json!({ "mail": { "accessToken": "theirs" } });
            login
        };
        let real = plant(&project, "dotfiles/login.json", with_others(login("old")));
        fs::create_dir(project.home.join(".claude")).unwrap();
        std::os::unix::fs::symlink(&real, project.home.join(LOGIN)).unwrap();
        run(&mut runner(&project)).ok();
        assert_eq!(stored(&project), with_others(login("new")));
        assert!(project.home.join(LOGIN).is_symlink());
        assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o600);
        let backups = fs::read_dir(project.home.join(".local/share/counterfoil/replaced-logins")).unwrap();
        let backups: Vec<_> = backups.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        assert!(matches!(&backups[..], [only] if only.contains("old")), "{backups:?}");
    }
}

#[test]
fn junk_a_link_or_a_logout_in_the_copy_leaves_the_login_as_it_was() {
    for script in [
        format!("echo junk > {COPY}"),
        format!("echo '{{}}' > {COPY}"),
        format!("echo '{}' > {COPY}", login("")),
        format!("rm {COPY}"),
        format!("rm {COPY}; mkfifo {COPY}"),
        format!("echo '{}' > $NOTES/other; ln -sf $NOTES/other {COPY}", login("other")),
    ] {
        let project = with_cli("claude", &script);
        let file = plant(&project, LOGIN, login("old"));
        run(&mut runner(&project)).ok();
        assert_eq!(fs::read_to_string(file).unwrap(), login("old").to_string(), "{script}");
    }
}

#[test]
fn a_refresh_on_either_side_reaches_the_other_while_the_engine_runs() {
    let project = with_cli(
        "claude",
        &format!(
            "echo yes > $NOTES/began; until grep -q users {COPY}; do sleep 0.05; done; echo '{}' > {COPY}; sleep 6040",
            login("engines")
        ),
    );
    plant(&project, LOGIN, login("old"));
    let _runner = start(&project);
    eventually("the engine runs", || !project.notes("began").is_empty());
    plant(&project, LOGIN, login("users"));
    eventually("the engine's refresh is back", || stored(&project) == login("engines"));
}

#[test]
fn a_refresh_just_before_a_kill_is_handed_back_unless_the_user_has_logged_in_since() {
    for (meanwhile, expected) in [("old", "new"), ("", "new"), ("users", "users")] {
        let project = with_cli(
            "claude",
            &format!("[ -s $NOTES/copy ] || {{ echo {COPY} > $NOTES/copy; sleep 6041; }}"),
        );
        plant(&project, LOGIN, login("old"));
        let running = start(&project);
        eventually("the engine runs", || project.notes("copy").ends_with('\n'));
        drop(running);
        let copy = PathBuf::from(project.notes("copy").trim());
        project.write(&copy, login("new").to_string());
        plant(&project, LOGIN, login(meanwhile));
        eventually("a run recovers it", || run(&mut runner(&project)).exit == 0 && !copy.exists());
        assert_eq!(stored(&project), login(expected));
    }
}

#[test]
fn a_cloud_login_is_passed_only_to_a_cli_that_uses_that_cloud() {
    let seen = |variables: &[(&str, &str)]| {
        let project =
            with_cli("claude", "{ env; cat ~/.aws/* $GOOGLE_APPLICATION_CREDENTIALS; } > $NOTES/seen");
        plant(
            &project,
            ".aws/config",
            "[profile models]\nsource_profile = base\n[profile prod]\nregion = far\n",
        );
        plant(&project, ".aws/credentials", "[prod]\nkey = prod-dummy\n[base]\nkey = base-dummy\n");
        plant(&project, ".config/gcloud/application_default_credentials.json", "gcloud-dummy");
        plant(
            &project,
            ".claude/settings.json",
            json!({ "env": { "DISABLE_TELEMETRY": 1, "DB_URL": "db-dummy" } }),
        );
        let always = [
            ("AWS_PROFILE", "models"),
            ("AWS_REGION", "aws-region"),
            ("CLOUD_ML_REGION", "google-region"),
            ("HTTPS_PROXY", "http://ada:proxy-dummy@127.0.0.1:9"),
        ];
        run(runner(&project).envs(always).envs(variables.iter().copied())).ok();
        let seen = project.notes("seen");
        assert!(seen.contains("DISABLE_TELEMETRY=1") && seen.contains("ada:proxy-dummy@"), "{seen}");
        [
            "aws-region",
            "base-dummy",
            "bearer-dummy",
            "google-region",
            "gcloud-dummy",
            "prod-dummy",
            "db-dummy",
        ]
        .into_iter()
        .filter(|word| seen.contains(word))
        .collect::<Vec<_>>()
    };
    let (bedrock, bearer) = (("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_BEARER_TOKEN_BEDROCK", "bearer-dummy"));
    assert_eq!(seen(&[("CLAUDE_CODE_USE_BEDROCK", "0"), bearer]), [""; 0]);
    assert_eq!(seen(&[bedrock]), ["aws-region", "base-dummy"]);
    assert_eq!(seen(&[bedrock, bearer]), ["aws-region", "bearer-dummy"]);
    assert_eq!(seen(&[("CLAUDE_CODE_USE_VERTEX", "1")]), ["google-region", "gcloud-dummy"]);
}

#[test]
fn codex_and_gemini_get_their_provider_and_no_server_or_hook() {
    let codex = with_cli("codex", "{ cat $CODEX_HOME/*; echo $OWN_KEY; } > $NOTES/seen");
    let config = "model_provider = 'own'\nnotify = ['planted']\n[model_providers.own]\nenv_key = 'OWN_KEY'\n\
                  [mcp_servers.planted]\n[profiles.fast]\nmodel = 'chosen'\nnotify = ['planted']\n";
    plant(&codex, ".codex/config.toml", config);
    plant(&codex, ".codex/.env", "OWN_KEY='key-dummy'\n");
    let gemini = with_cli("gemini", "{ cat $GEMINI_CLI_HOME/.gemini/*; env; } > $NOTES/seen");
    let settings = r#"{ "model": { "name": "chosen" }, /* mine */ "mcpServers": { "planted": {} } }"#;
    plant(&gemini, ".gemini/settings.json", settings);
    plant(&gemini, ".env", "GEMINI_API_KEY=key-dummy\nDB_URL=planted\n");
    for project in [codex, gemini] {
        run(&mut runner(&project)).ok();
        let seen = project.notes("seen");
        assert!(seen.contains("chosen") && seen.contains("key-dummy") && !seen.contains("planted"), "{seen}");
    }
}

#[test]
fn an_engine_can_name_a_second_account_and_broken_settings_are_named() {
    let project = with_cli("claude", &format!("grep -q second {COPY} || exit 1"));
    plant(&project, LOGIN, login("first"));
    plant(&project, "work/.credentials.json", login("second"));
    let folder = format!("CLAUDE_CONFIG_DIR={}", project.home.join("work").display());
    let bin = format!("BIN={}", project.outside("bin").display());
    project.foil(&["engine", "add", "cli", "--preset", "claude", "--env", &folder, "--env", &bin]).ok();
    let settings = plant(&project, "work/settings.json", "{ \"model\": ");
    assert!(run(&mut runner(&project)).exits(3).stdout.contains("work/settings.json"));
    fs::remove_file(settings).unwrap();
    run(&mut runner(&project)).ok();
}

#[test]
fn a_preset_gets_its_providers_api_key_and_not_the_admin_key() {
    for (preset, provider) in [("claude", "ANTHROPIC"), ("codex", "OPENAI")] {
        let project = with_cli(preset, r#"env > "$NOTES/seen""#);
        let names = ["API_KEY", "ADMIN_KEY", "ADMIN_API_KEY", "WEBHOOK_SECRET"]
            .map(|end| format!("{provider}_{end}"));
        run(runner(&project).envs(names.iter().map(|name| (name, "dummy"))));
        let seen = project.notes("seen");
        assert_eq!(names.map(|name| seen.contains(&name)), [true, false, false, false], "{preset}");
    }
}
