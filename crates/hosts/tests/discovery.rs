//! Finding one project's transcripts among all that the hosts keep.

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_hosts::HOSTS;

fn transcripts(home: &Path) -> Vec<PathBuf> {
    HOSTS
        .iter()
        .flat_map(|host| host.find_transcripts(&home.join(host.folder), Path::new("/srv/app")))
        .collect()
}

#[test]
fn a_project_gets_its_own_sessions_and_not_those_of_a_similar_path() {
    let home = tempfile::tempdir().unwrap();
    let files = [
        (true, ".claude/projects/-srv-app/a.jsonl", r#"{"cwd":"/srv/app"}"#),
        (true, ".claude/projects/-srv-app-web/b.jsonl", r#"{"cwd":"/srv/app/web"}"#),
        (false, ".claude/projects/-srv-app-web/c.jsonl", r#"{"cwd":"/srv/app-web"}"#),
        (true, ".codex/sessions/2026/01/02/rollout-d.jsonl", r#"{"payload":{"cwd":"/srv/app"}}"#),
        (false, ".codex/sessions/2026/01/02/rollout-e.jsonl", r#"{"payload":{"cwd":"/srv/apple"}}"#),
        (false, ".gemini/tmp/app/.project_root", "/srv/app\n"),
        (true, ".gemini/tmp/app/chats/session-f.jsonl", "{}"),
        (false, ".gemini/tmp/other/chats/session-g.jsonl", "{}"),
    ];
    for (_, name, content) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let ours: Vec<_> = files.iter().filter(|file| file.0).map(|file| home.path().join(file.1)).collect();
    assert_eq!(transcripts(home.path()), ours);
    assert!(transcripts(&home.path().join("nobody")).is_empty());
}
