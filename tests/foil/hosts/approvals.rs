//! Commands under policy `needs-approval`.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;

use rustix::pty::{self, OpenptFlags};

use super::*;

/// The operator answers yes at a terminal.
fn answer(project: &Project, verb: &str, id: &str) {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
    let terminal = rustix::fs::open(std::ffi::OsStr::from_bytes(name.as_bytes()), flags, 0.into()).unwrap();
    rustix::io::write(&master, b"yes\n").unwrap();
    let mut command = project.command(FOIL);
    command.args(["--as", "ada", verb, id]).stdin(terminal);
    #[allow(unsafe_code, reason = "an ioctl is safe to call between fork and exec")]
    unsafe {
        command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?));
    }
    run(&mut command).ok();
}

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
        answer(&project, "approve", &id);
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
    answer(&project, "deny", &ask("rex", "git push"));
    answer(&project, "approve", &ask("sam", "git push"));
    assert!(session.shell("git push").is_some());
    for honest in
        ["git pull", "git push --help", "git commit -m 'git push'", "cat scripts/deploy.sh", "git stash push"]
    {
        assert_eq!(session.shell(honest), None, "{honest}");
    }
}
