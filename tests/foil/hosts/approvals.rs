//! Commands under policy `needs-approval`.

use super::*;
use crate::person::answers;

#[test]
fn an_approval_lets_its_own_command_through_once() {
    let project = rexs_project();
    project.by("ada", &["policy", "set", "needs-approval", "git push, scripts/deploy.sh"]).ok();
    let ask = |who, command| project.by(who, &["ask", "-m", "It is ready.", "--command", command]).id();
    for host in HOSTS {
        let session = Session::new(&project, host);
        assert!(session.shell("git push origin main").unwrap().contains("foil ask --command"));
        let id = ask("rex", "git push origin main");
        assert!(session.shell("git push origin main").is_some());
        answers(&project, "approve", &id);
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
    answers(&project, "deny", &ask("rex", "git push"));
    answers(&project, "approve", &ask("sam", "git push"));
    assert!(session.shell("git push").is_some());
    for honest in
        ["git pull", "git push --help", "git commit -m 'git push'", "cat scripts/deploy.sh", "git stash push"]
    {
        assert_eq!(session.shell(honest), None, "{honest}");
    }
}

#[test]
fn on_a_shared_ledger_an_approval_is_used_only_while_the_remote_answers() {
    let project = rexs_project();
    project.git(&["init", "-q", "--bare", "../origin.git"]);
    project.by("ada", &["remote", "add", "../origin.git"]).ok();
    project.by("ada", &["policy", "set", "needs-approval", "git push"]).ok();
    answers(&project, "approve", &project.by("rex", &["ask", "-m", "Ready.", "--command", "git push"]).id());
    let session = Session::new(&project, "claude");
    fs::rename(project.outside("origin.git"), project.outside("away.git")).unwrap();
    assert!(session.shell("git push").unwrap().contains("cannot be reached"));
    fs::rename(project.outside("away.git"), project.outside("origin.git")).unwrap();
    assert_eq!(session.shell("git push"), None);
    assert!(session.shell("git push").unwrap().contains("no unused one"));
}

#[test]
fn a_hook_gives_up_on_a_silent_remote_before_the_host_gives_up_on_the_hook() {
    let project = rexs_project();
    project.git(&["init", "-q", "--bare", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
    project.by("ada", &["remote", "add", "origin"]).ok();
    project.by("ada", &["policy", "set", "needs-approval", "git push"]).ok();
    let id = project.by("rex", &["ask", "-m", "Ready.", "--command", "git push"]).id();
    answers(&project, "approve", &id);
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
