//! What a job starts ends with it, and stays within its limits.

use super::*;
use crate::process::tests::{kill_this_process, read_until_closed};
use crate::process::{Exceeded, Limits};

/// Leaves the job's session, environment and parentage, and holds the pipe `held` until it ends.
const DAEMON: &str = r#"(setsid env -i sh -c 'exec 3>held; trap "" TERM; echo held >&3; : >ready; sleep 100; echo survived >&3' &) \
    >/dev/null 2>&1; until [ -e ready ]; do sleep 0.05; done; rm ready"#;

impl Machine {
    /// Includes the one that confines nothing, since its jobs end like the others'.
    fn every_sandbox(&self, policy: &SandboxPolicy) -> Vec<Sandbox> {
        let none = Sandbox::detect_among(&[], policy.clone(), &self.user()).unwrap();
        self.sandboxes(policy).into_iter().chain([none]).collect()
    }

    /// What was written to the pipe `held` by the time that every writer is gone.
    fn daemon_output(&self, run: impl FnOnce()) -> String {
        read_until_closed(&self.root.join("slots/1/held"), |_| run())
    }
}

#[test]
fn a_daemon_ends_with_its_job_however_that_ends() {
    let machine = Machine::new();
    for sandbox in machine.every_sandbox(&machine.policy()) {
        for (ending, exit) in [("exit 3", Some(3)), ("trap '' TERM; echo waiting; sleep 100", None)] {
            let written = machine.daemon_output(|| {
                let job = machine.job(&format!("{DAEMON}; {ending}"));
                let mut cancel = |output: &[u8]| {
                    job.cancel.fetch_or(!output.is_empty(), std::sync::atomic::Ordering::Relaxed);
                };
                assert_eq!(sandbox.run_watched(&job, &mut cancel).unwrap().exit, exit);
            });
            assert_eq!(written, "held\n", "{:?}", sandbox.method);
        }
    }
}

/// The test runs itself as the process that gets killed.
#[test]
fn a_daemon_ends_when_foil_is_killed() {
    if let Some(work) = env::var_os("KILLED_IN") {
        let (secret, writable) = (Path::new(&work).join("../../keys"), vec![work.clone().into()]);
        let policy = SandboxPolicy { secret, writable, ..SandboxPolicy::default() };
        let job = Job::new("sh", work).args(["-c", &format!("{DAEMON}; echo ready; sleep 100")]);
        let mut die = |output: &[u8]| {
            if !output.is_empty() {
                kill_this_process();
            }
        };
        Sandbox::detect(policy).unwrap().run_watched(&job.env("PATH", "/usr/bin:/bin"), &mut die).unwrap();
        return;
    }
    let machine = Machine::new();
    for kind in ["bubblewrap", "landlock", "none"] {
        let written = machine.daemon_output(|| {
            let caller = Job::new(env::current_exe().unwrap(), "/").arg("a_daemon_ends_when_foil_is_killed");
            let caller = caller.env("KILLED_IN", machine.root.join("slots/1")).env("FOIL_SANDBOX", kind);
            assert_eq!(caller.run().unwrap().exit, None);
        });
        assert_eq!(written, "held\n", "{kind}");
    }
}

#[test]
fn a_job_over_a_limit_is_ended_and_one_within_it_is_not() {
    let machine = Machine::new();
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
    for sandbox in machine.every_sandbox(&SandboxPolicy { limits, ..machine.policy() }) {
        for (script, exceeded) in &cases {
            let job = machine.job(script);
            let outcome = sandbox.run_watched(&job, &mut |_| {}).unwrap();
            let expected = (*exceeded, exceeded.is_none());
            assert_eq!((outcome.exceeded, outcome.success()), expected, "{:?}: {script}", sandbox.method);
            assert_eq!(sandbox.obstacle(&job, &outcome), exceeded.map(Obstacle::Limit));
        }
    }
}
