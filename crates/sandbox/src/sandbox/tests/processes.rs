//! What a job starts ends with it, and stays within its limits.

use std::os::unix::fs::OpenOptionsExt;

use super::*;
use crate::process::{Exceeded, Limits};

/// Leaves the job's session, environment and parentage, and holds the pipe `held` until it ends.
const DAEMON: &str = r#"(setsid env -i sh -c 'exec 3>held; trap "" TERM; echo held >&3; : >ready; sleep 100; echo survived >&3' &) \
    >/dev/null 2>&1; until [ -e ready ]; do sleep 0.05; done; rm ready"#;

impl World {
    /// With the one that confines nothing, since its jobs end like the others'.
    fn every_sandbox(&self, walls: &Walls) -> Vec<Sandbox> {
        let none = Sandbox::prove_among(&[], walls.clone(), &self.host()).unwrap();
        self.sandboxes(walls).into_iter().chain([none]).collect()
    }

    /// What was written to `held` by the time that nothing holds it any more.
    fn heard_from_daemon(&self, run: impl FnOnce()) -> String {
        let pipe = self.root.join("slots/1/held");
        assert!(self.job("rm -f held; mkfifo held").run().unwrap().success());
        let mut reader = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(pipe).unwrap();
        run();
        rustix::io::ioctl_fionbio(&reader, false).unwrap();
        io::read_to_string(&mut reader).unwrap()
    }
}

#[test]
fn a_daemon_ends_with_its_job_however_that_ends() {
    let world = World::new();
    for sandbox in world.every_sandbox(&world.walls()) {
        for (ending, exit) in [("exit 3", Some(3)), ("trap '' TERM; echo waiting; sleep 100", None)] {
            let heard = world.heard_from_daemon(|| {
                let job = world.job(&format!("{DAEMON}; {ending}"));
                let mut call_off = |output: &[u8]| {
                    job.cancel.fetch_or(!output.is_empty(), std::sync::atomic::Ordering::Relaxed);
                };
                assert_eq!(sandbox.run_watched(&job, &mut call_off).unwrap().exit, exit);
            });
            assert_eq!(heard, "held\n", "{:?}", sandbox.method);
        }
    }
}

/// The test runs itself as the process that gets killed.
#[test]
fn a_daemon_ends_when_foil_is_killed() {
    if let Some(work) = env::var_os("KILLED_IN") {
        let walls = Walls {
            secret: Path::new(&work).join("../../keys"),
            writable: vec![work.clone().into()],
            ..Walls::default()
        };
        let job = Job::new("sh", work).args(["-c", &format!("{DAEMON}; echo ready; sleep 100")]);
        let mut die = |output: &[u8]| {
            if !output.is_empty() {
                rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
                    .unwrap();
            }
        };
        Sandbox::prove(walls).unwrap().run_watched(&job.env("PATH", "/usr/bin:/bin"), &mut die).unwrap();
        return;
    }
    let world = World::new();
    for kind in ["bubblewrap", "landlock", "none"] {
        let heard = world.heard_from_daemon(|| {
            let caller = Job::new(env::current_exe().unwrap(), "/").arg("a_daemon_ends_when_foil_is_killed");
            let caller = caller.env("KILLED_IN", world.root.join("slots/1")).env("FOIL_SANDBOX", kind);
            assert_eq!(caller.run().unwrap().exit, None);
        });
        assert_eq!(heard, "held\n", "{kind}");
    }
}

#[test]
fn a_job_over_a_limit_is_ended_and_one_within_it_is_not() {
    let world = World::new();
    let limits = Limits { memory_bytes: 64 << 20, processes: 20 };
    let sleepers = |count: usize, seconds: f32| {
        format!("for n in $(seq {count}); do (setsid sleep {seconds} &); done; sleep {seconds}")
    };
    let holder = |mebibytes: usize, seconds: f32| {
        format!("(head -c {mebibytes}M /dev/zero; sleep {seconds}) | tail >/dev/null &")
    };
    let cases = [
        (sleepers(30, 100.0), Some(Exceeded::Processes(20))),
        (sleepers(10, 0.5), None),
        (holder(40, 100.0).repeat(2) + "wait", Some(Exceeded::MemoryBytes(64 << 20))),
        (holder(40, 0.5) + "wait", None),
    ];
    for sandbox in world.every_sandbox(&Walls { limits, ..world.walls() }) {
        for (script, exceeded) in &cases {
            let job = world.job(script);
            let outcome = sandbox.run_watched(&job, &mut |_| {}).unwrap();
            let expected = (*exceeded, exceeded.is_none());
            assert_eq!((outcome.exceeded, outcome.success()), expected, "{:?}: {script}", sandbox.method);
            assert_eq!(sandbox.obstacle(&job, &outcome), exceeded.map(Obstacle::Limit));
        }
    }
}
