//! `foil setup`, and undoing it.

use std::os::unix::fs::PermissionsExt;

use super::*;

const FILES: [(&str, &str); 3] = [
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
];
const OWN_HOOK: &str = r#"{
  "model": "large",
  "hooks": {
    "Stop": [
      { "hooks": [{ "type": "command", "command": "make lint" }] }
    ]
  }
}
"#;

fn settings(project: &Project, path: &str) -> Value {
    serde_json::from_str(text_of(project, path).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn it_can_be_repeated_and_leaves_nothing_behind() {
    let project = Project::new();
    for (host, file) in FILES {
        project.foil(&["setup", host, "--agent", "rex"]).ok();
        let (stop, timeout) = if host == "gemini" { ("AfterAgent", 30_000) } else { ("Stop", 30) };
        let hook = json!({ "type": "command", "command": format!("{FOIL} hook {host}"), "timeout": timeout });
        assert_eq!(settings(&project, file)["hooks"][stop], json!([{ "hooks": [hook] }]));
        assert_eq!(project.foil(&["--json", "setup", host]).ok().json()["files"], json!([]));
    }
    for file in [".mcp.json", ".gemini/settings.json"] {
        assert_eq!(
            settings(&project, file)["mcpServers"]["foil"],
            json!({ "command": FOIL, "args": ["mcp"] })
        );
    }
    let config = text_of(&project, ".codex/config.toml");
    assert!(config.contains("[mcp_servers.foil]") && config.contains("/.git/foil\"]"), "{config}");

    run(project.command(FOIL).env("CLAUDECODE", "1").args(["--json", "setup", "claude", "--remove"]))
        .fails(1, "operator-only");
    project.foil(&["setup", "codex", "--remove"]).ok();
    assert!(!project.repo.join(".codex").exists());
    project.by("ada", &["uninstall"]).ok();
    assert_eq!(fs::read_dir(&project.repo).unwrap().count(), 2);
}

#[test]
fn proving_is_set_on_a_turns_two_ends_and_goes_without_its_flag() {
    let project = Project::repository();
    for (host, file) in FILES {
        let (stop, prompt, unit) = if host == "gemini" {
            ("AfterAgent", "BeforeAgent", 1000)
        } else {
            ("Stop", "UserPromptSubmit", 1)
        };
        for (more, budget, timeout) in
            [(&["--stop-only"][..], "5m", 330), (&["--prove-timeout", "90s"][..], "1m30s", 120)]
        {
            let args = [&["--json", "setup", host, "--prove"][..], more].concat();
            assert_eq!(project.foil(&args).ok().text("prove"), budget);
            let hooks = settings(&project, file)["hooks"].clone();
            let command = format!("{FOIL} hook {host} --prove={budget}");
            let hook = json!({ "type": "command", "command": command, "timeout": timeout * unit });
            assert_eq!(hooks[stop], json!([{ "hooks": [hook] }]));
            assert_eq!(hooks[prompt][0]["hooks"][0]["command"], command);
            assert_eq!(hooks.to_string().matches("--prove").count(), 2);
            assert_eq!(project.foil(&args).ok().json()["files"], json!([]));
        }
        assert!(project.foil(&["setup", host]).ok().stderr.contains("not proved any more"));
        assert!(!text_of(&project, file).contains("--prove"));
        project.foil(&["setup", host, "--prove"]).ok();
        project.foil(&["setup", host, "--remove"]).ok();
        assert!(!project.repo.join(file).exists());
    }
    project.foil(&["--json", "setup", "claude", "--prove", "--prove-timeout", "2h"]).fails(2, "usage");
    project.foil(&["--json", "setup", "claude", "--prove-timeout", "1m"]).fails(2, "usage");
}

#[test]
fn settings_are_merged_and_restored_to_the_byte_however_they_were_saved() {
    let project = project_bound_to_rex();
    let compact = serde_json::from_str::<Value>(OWN_HOOK).unwrap().to_string();
    let originals = [
        OWN_HOOK.into(),
        format!("\u{feff}{}", OWN_HOOK.replace('\n', "\r\n")),
        OWN_HOOK.replace("  ", "\t").trim().into(),
        compact,
        "{\"model\": \"large\"}".into(),
        "{\n  \"model\": \"large\",\n  \"hooks\": {}\n}\n".into(),
        "{}".into(),
        String::new(),
    ];
    for ((host, file), original) in
        FILES.into_iter().flat_map(|file| originals.iter().map(move |text| (file, text)))
    {
        for is_edited in [false, true] {
            let edit = |text: &str| if is_edited { text.replace("large", "small") } else { text.into() };
            project.write(file, original);
            project.foil(&["setup", host, "--stop-only"]).ok();
            project.foil(&["setup", host]).ok();
            let merged = settings(&project, file);
            assert!(merged["hooks"]["SessionStart"].is_array());
            assert_eq!(merged.to_string().contains("make lint"), original.contains("make lint"));
            project.write(file, edit(&text_of(&project, file)));
            project.foil(&["setup", host, "--remove"]).ok();
            let (left, wanted) = (text_of(&project, file), edit(original));
            if is_edited && (original.lines().count() == 1 || original.contains("{}")) {
                // Only the copy of an untouched file knows how it was spaced, or that it had an empty entry.
                let words =
                    |text: &str| text.split_whitespace().collect::<String>().replace(",\"hooks\":{}", "");
                assert_eq!(words(&left), words(&wanted), "{host}");
            } else {
                assert_eq!(left, wanted, "{host}");
            }
        }
    }
}

#[test]
fn what_the_user_added_after_setup_stays() {
    let project = project_bound_to_rex();
    let own =
        "# Mine.\r\nmodel = 'large'\r\n\r\n[sandbox_workspace_write]\r\nwritable_roots = [\"/data\"]\r\n";
    project.write(".codex/config.toml", own);
    project.foil(&["setup", "codex"]).ok();
    project.write(".codex/config.toml", text_of(&project, ".codex/config.toml").replace("large", "small"));
    let mut hooks = settings(&project, ".codex/hooks.json");
    hooks["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({ "command": "make lint" }));
    project.write(".codex/hooks.json", hooks.to_string());

    project.foil(&["setup", "codex", "--remove"]).ok();
    assert_eq!(text_of(&project, ".codex/config.toml"), own.replace("large", "small"));
    let left = json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "make lint" }] }] } });
    assert_eq!(settings(&project, ".codex/hooks.json"), left);
}

#[test]
fn codex_keeps_the_users_own_writable_roots() {
    let project = project_bound_to_rex();
    project.write(
        project.home.join(".codex/config.toml"),
        "[sandbox_workspace_write]\nwritable_roots = [\"/data\"]\n",
    );
    project.foil(&["setup", "codex"]).ok();
    assert!(text_of(&project, ".codex/config.toml").contains("[\"/data\", "));
}

#[test]
fn global_settings_keep_their_link_comments_and_permissions() {
    let project = Project::empty();
    let (real, original) = (project.outside("dotfiles.json"), "{\n  // Mine.\n  \"theme\": \"dark\"\n}\n");
    project.write(&real, original);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    fs::create_dir(project.home.join(".gemini")).unwrap();
    std::os::unix::fs::symlink(&real, project.home.join(".gemini/settings.json")).unwrap();

    let events =
        project.foil(&["--json", "setup", "gemini", "--global", "--stop-only"]).ok().json()["events"].clone();
    let text = fs::read_to_string(&real).unwrap();
    assert!(events == json!(["AfterAgent"]) && text.contains("// Mine.") && text.contains("hook gemini"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(&project.repo).unwrap().count(), 0);
    project.foil(&["setup", "gemini", "--global", "--remove"]).ok();
    assert_eq!(fs::read_to_string(&real).unwrap(), original);
}

#[test]
fn one_unreadable_file_leaves_all_as_they_were() {
    let project = project_bound_to_rex();
    for broken in [&b"{\"mcpServers\": "[..], b"[]", b"{\"mcpServers\": 1}", b"\xff\xfe{\0}\0"] {
        project.write(".mcp.json", broken);
        let refusal = project.foil(&["--json", "setup", "claude"]).fails(2, "bad-settings");
        assert!(refusal.stdout.contains(".mcp.json") && !project.repo.join(".claude").exists());
        assert_eq!(fs::read(project.repo.join(".mcp.json")).unwrap(), broken);
    }
}

#[test]
fn each_worktree_gets_a_name_of_its_own_once_the_operator_allows_it() {
    let project = Project::new();
    let unnamed = project.foil(&["--json", "setup", "claude"]).ok();
    assert!(unnamed.json()["agent"].is_null());
    assert_eq!(project.by("ada", &["setup", "claude"]).ok().text("agent"), "claude");
    for folder in ["../a/Fix it", "../b/fix-it", "../late"] {
        project.git(&["worktree", "add", "-q", "--detach", folder]);
    }
    let name = |folder| project.foil(&["--json", "-C", folder, "setup", "claude"]).ok().text("agent");
    let names = [".", "../a/Fix it", "../b/fix-it", "../a/Fix it"].map(name);
    assert_eq!(names, ["claude", "claude-fix-it", "claude-fix-it-2", "claude-fix-it"]);

    let mut session = Session::new(&project, "codex");
    session.folder = project.outside("late");
    assert!(session.start().contains("You are codex-late "));
    let id = project.foil(&["--json", "-C", "../late", "send", "claude", "-m", "Hello."]).id();
    assert_eq!(project.by("claude", &["read", &id]).ok().text("from"), "codex-late");
    project.foil(&["verify"]).ok();
}

#[test]
fn a_server_named_foil_that_the_user_wrote_is_left_as_it_is() {
    let own_json = r#"{"mcpServers":{"foil":{"command":"foil","args":["mcp"],"env":{"FOIL_AGENT":"rex"}}}}"#;
    let own_toml = "[mcp_servers.foil]\ncommand = \"/my/wrapper\"\nargs = [\"z\"]\n";
    for (host, file, own) in [("claude", ".mcp.json", own_json), ("codex", ".codex/config.toml", own_toml)] {
        let project = Project::new();
        project.write(file, own);
        for option in ["--stop-only", "--agent=rex", "--remove"] {
            project.foil(&["setup", host, option]).ok();
            assert_eq!(std::fs::read_to_string(project.repo.join(file)).unwrap(), own, "{host} {option}");
        }
    }
}
