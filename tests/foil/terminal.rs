//! A person at a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::OFlags;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{FOIL, Finished, Project};
use crate::waiting::{Running, eventually};

/// Runs a command with a controlling terminal, and types `answer` if it asks. Also returns the screen.
pub fn at_terminal(mut command: Command, answer: &str) -> (Finished, String) {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
    rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let slave = File::options().read(true).write(true).custom_flags(OFlags::NOCTTY.bits() as i32).open(name);
    #[allow(unsafe_code, reason = "one ioctl is safe to call between fork and exec")]
    unsafe {
        command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?));
    }
    let mut running = Running::start(command.stdin(slave.unwrap()));
    let (mut master, mut screen, mut answer) = (File::from(master), Vec::new(), Some(answer));
    eventually("the command ends", || {
        let has_ended = running.has_ended();
        let _ = master.read_to_end(&mut screen);
        if let Some(answer) = answer.take_if(|_| screen.ends_with(b": ")) {
            master.write_all(format!("{answer}\n").as_bytes()).unwrap();
        }
        has_ended
    });
    (running.finish(), String::from_utf8_lossy(&screen).replace('\r', ""))
}

/// Runs `foil --json …` as whoever sits at the terminal.
pub fn foil_at_terminal(project: &Project, args: &[&str], answer: &str) -> (Finished, String) {
    let mut command = project.command(FOIL);
    command.arg("--json").args(args);
    at_terminal(command, answer)
}

/// The operator approves or denies something, and it comes to the state that is returned.
#[track_caller]
pub fn decide(project: &Project, verb: &str, id: &str) -> String {
    foil_at_terminal(project, &["--as", "ada", verb, id], "yes").0.ok().text("state")
}
