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
