//! Commands and tools under policy `needs-approval`.

use super::*;
use crate::terminal::decide;

#[test]
fn an_approval_lets_its_own_command_through_once() {
    let project = project_bound_to_rex();
    project.by("ada", &["policy", "set", "needs-approval", "git push, scripts/deploy.sh"]).ok();
    let ask = |who, command| project.by(who, &["ask", "-m", "It is ready.", "--command", command]).id();
    for host in HOSTS {
        let session = Session::new(&project, host);
        assert!(session.shell("git push origin main").unwrap().contains("foil ask --command"));
        let id = ask("rex", "git push origin main");
        assert!(session.shell("git push origin main").is_some());
        decide(&project, "approve", &id);
        for more in ["git push origin main --force", "git push origin main && sh scripts/deploy.sh"] {
            assert!(session.shell(more).is_some(), "{more}");
        }
        // A call that another guard stops uses nothing up.
        assert!(session.shell("git push origin main > .foil/log").is_some());
        assert_eq!(session.shell("git push origin main 2>&1 | tail -3"), None);
        assert_eq!(project.state(&id), "used");
        assert!(session.shell("git push origin main").is_some());
    }
    let session = Session::new(&project, "claude");
    decide(&project, "deny", &ask("rex", "git push"));
    decide(&project, "approve", &ask("sam", "git push"));
    assert!(session.shell("git push").is_some());
    for honest in
        ["git pull", "git push --help", "git commit -m 'git push'", "cat scripts/deploy.sh", "git stash push"]
    {
        assert_eq!(session.shell(honest), None, "{honest}");
    }
}

#[test]
fn an_mcp_tool_needs_an_approval_for_its_arguments_in_every_host() {
    let project = project_bound_to_rex();
    project.by("ada", &["policy", "set", "needs-approval", "mcp__team-chat__send_message"]).ok();
    let names =
        ["mcp__team-chat__send_message", "mcp__team_chat__send_message", "mcp_team-chat_send_message"];
    for (host, name) in HOSTS.into_iter().zip(names) {
        let (session, text) =
            (Session::new(&project, host), json!({ "to": "all", "text": "It's  out.\nEnjoy" }));
        let denial = session.denial(name, text.clone()).unwrap();
        let hint = denial.split_once("Ask with: foil ").unwrap().1.split_once("; then").unwrap().0;
        let words = shlex::split(hint).unwrap();
        let id = project.by("rex", &words.iter().map(String::as_str).collect::<Vec<_>>()).id();
        assert!(session.denial(name, text.clone()).is_some());
        decide(&project, "approve", &id);
        assert!(session.denial(name, json!({ "to": "all", "text": "Other" })).unwrap().contains("approval"));
        assert_eq!(session.denial(name, text.clone()), None);
        assert_eq!(project.state(&id), "used");
        assert!(session.denial(name, text.clone()).is_some());
        assert_eq!(session.denial(&name.replace("send", "read"), text), None);
    }
    let session = Session::new(&project, "claude");
    decide(&project, "approve", &project.by("rex", &["ask", "--command", names[0]]).id());
    assert_eq!(session.denial(names[0], json!({ "text": "Any" })), None);
    assert!(session.denial(names[0], json!({ "text": "Any" })).is_some());
}

#[test]
fn a_pattern_names_a_tool_or_a_whole_server() {
    let project = project_bound_to_rex();
    let session = Session::new(&project, "claude");
    for (pattern, guarded, free) in [
        ("mcp__chat", "mcp__chat__send", "mcp__mail__send"),
        ("mcp__*__delete_*", "mcp__db__delete_rows", "mcp__db__list_rows"),
        ("send_message", "mcp__chat__send_message", "mcp__chat__resend_message"),
        ("WebFetch", "WebFetch", "WebSearch"),
        ("mcp__*", "mcp__foil__land", "mcp__foil__ask"),
        ("git push, mcp__git__tag", "mcp__git__tag", "mcp__chat__git_push"),
    ] {
        project.by("ada", &["policy", "set", "needs-approval", pattern]).ok();
        assert!(session.denial(guarded, json!({})).unwrap().contains("approval"), "{pattern}");
        assert_eq!(session.denial(free, json!({})), None, "{pattern}");
    }
}

#[test]
fn on_a_shared_ledger_an_approval_is_used_only_while_the_remote_answers() {
    let project = project_bound_to_rex();
    project.git(&["init", "-q", "--bare", "../origin.git"]);
    project.by("ada", &["remote", "add", "../origin.git"]).ok();
    project.by("ada", &["policy", "set", "needs-approval", "git push"]).ok();
    decide(&project, "approve", &project.by("rex", &["ask", "-m", "Ready.", "--command", "git push"]).id());
    let session = Session::new(&project, "claude");
    fs::rename(project.outside("origin.git"), project.outside("away.git")).unwrap();
    assert!(session.shell("git push").unwrap().contains("cannot be reached"));
    fs::rename(project.outside("away.git"), project.outside("origin.git")).unwrap();
    assert_eq!(session.shell("git push"), None);
    assert!(session.shell("git push").unwrap().contains("no unused approval"));
}

#[test]
fn a_hook_gives_up_on_a_silent_remote_before_the_host_gives_up_on_the_hook() {
    let project = project_bound_to_rex();
    project.git(&["init", "-q", "--bare", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
    project.by("ada", &["remote", "add", "origin"]).ok();
    project.by("ada", &["policy", "set", "needs-approval", "git push"]).ok();
    let id = project.by("rex", &["ask", "-m", "Ready.", "--command", "git push"]).id();
    decide(&project, "approve", &id);
    // It never accepts, so a connection is made and gets no answer.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    project.git(&["remote", "set-url", "origin", &format!("git://{}/x", silent.local_addr().unwrap())]);
    let denial = Session::new(&project, "claude").shell("git push").unwrap();
    assert!(denial.contains("cannot be used now") && denial.contains("answer"), "{denial}");
    assert!(!denial.contains("in 20s"), "that is how long a command waits: {denial}");
    drop(silent);
    project.git(&["remote", "set-url", "origin", "../origin.git"]);
    project.foil(&["sync"]).ok();
    assert_eq!(project.state(&id), "approved");
}
