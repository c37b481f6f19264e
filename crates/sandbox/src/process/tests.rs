use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process, waitid};

use super::*;

fn shell(script: &str) -> Job {
    Job::new("sh", "/").args(["-c", script]).env("PATH", "/usr/bin:/bin")
}

/// Makes a pipe, calls `run`, and returns what was written to the pipe once every writer is gone.
pub(crate) fn read_until_closed(pipe: &Path, run: impl FnOnce(&Path)) -> String {
    assert!(shell("rm -f \"$0\"; mkfifo \"$0\"").arg(pipe).run().unwrap().success());
    let mut reader = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(pipe).unwrap();
    run(pipe);
    rustix::io::ioctl_fionbio(&reader, false).unwrap();
    io::read_to_string(&mut reader).unwrap()
}

fn with_pipe(run: impl FnOnce(&Path)) -> String {
    read_until_closed(&tempfile::tempdir().unwrap().path().join("pipe"), run)
}

pub(crate) fn kill_this_process() {
    kill_process(getpid(), Signal::KILL).unwrap();
}

const BACKGROUND_CHILD: &str =
    r#"exec 3>"$0"; echo held >&3; trap '' TERM; (sleep 100; echo survived >&3) &"#;

#[test]
fn streams_and_status_are_reported_separately() {
    let outcome = shell("echo out; echo err >&2; exit 3").run().unwrap();
    assert_eq!(outcome.exit, Some(3));
    assert_eq!([&outcome.stdout[..], &outcome.stderr[..]], [b"out\n", b"err\n"]);
    assert!(!outcome.success() && !outcome.timed_out && !outcome.truncated);
}

#[test]
fn merged_streams_keep_their_order() {
    assert_eq!(shell("echo 1; echo 2 >&2; echo 3").merge_stderr().run().unwrap().stdout, b"1\n2\n3\n");
}

#[test]
fn nothing_is_inherited_and_the_last_value_wins() {
    assert_eq!(Job::new("/usr/bin/env", "/").env("A", "1").env("A", "2").run().unwrap().stdout, b"A=2\n");
}

#[test]
fn input_larger_than_a_pipe_passes_or_may_be_ignored() {
    let input: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    assert!(shell("cat").stdin(&input[..]).run().unwrap().stdout == input);
    assert!(shell("exit 0").stdin(input).run().unwrap().success());
}

#[test]
fn output_over_the_cap_keeps_its_start_and_end() {
    let cut = shell("printf abcdefghijk").output_cap(8).run().unwrap();
    assert_eq!((cut.truncated, &cut.stdout[..]), (true, &b"abcd\n[3 bytes left out]\nhijk"[..]));
    let whole = shell("printf abcdefgh").output_cap(8).run().unwrap();
    assert_eq!((whole.truncated, &whole.stdout[..]), (false, &b"abcdefgh"[..]));
}

#[test]
fn a_signal_is_not_a_time_out() {
    let outcome = shell("kill -9 $$").timeout(Duration::MAX).run().unwrap();
    assert_eq!((outcome.exit, outcome.timed_out), (None, false));
}

#[test]
fn a_job_that_outlasts_its_limit_times_out() {
    let outcome = shell("sleep 1000").timeout(Duration::from_millis(1)).run().unwrap();
    assert_eq!((outcome.exit, outcome.timed_out), (None, true));
}

/// Cancelling takes the same path as a time-out, at a moment that the test chooses.
#[test]
fn a_time_out_ends_the_whole_group_even_if_it_ignores_sigterm() {
    let output = with_pipe(|pipe| {
        let job = shell(&format!("{BACKGROUND_CHILD} echo ready; wait")).arg(pipe);
        let outcome = job.run_watched(&mut |output| {
            job.cancel.fetch_or(!output.is_empty(), Ordering::Relaxed);
        });
        let outcome = outcome.unwrap();
        assert_eq!((outcome.exit, outcome.timed_out), (None, true));
    });
    assert_eq!(output, "held\n");
}

#[test]
fn exiting_0_on_a_time_out_is_not_a_success() {
    let (job, mut exit) = (shell("sleep 1000 & trap 'exit 0' TERM; echo $$; wait"), None);
    let outcome = job.run_watched(&mut |output| {
        let Ok(id) = String::from_utf8_lossy(output).trim().parse() else { return };
        let pid = Pid::from_raw(id).unwrap();
        job.cancel.store(true, Ordering::Relaxed);
        // The test sends the signal and awaits the exit, so that the trap does not race the grace period.
        kill_process(pid, Signal::TERM).unwrap();
        let status = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        exit = status.unwrap().exit_status();
    });
    let outcome = outcome.unwrap();
    assert_eq!(exit, Some(0));
    assert!(outcome.timed_out && !outcome.success());
}

#[test]
fn a_background_child_neither_delays_the_run_nor_outlives_it() {
    assert_eq!(
        with_pipe(|pipe| assert!(shell(BACKGROUND_CHILD).arg(pipe).run().unwrap().success())),
        "held\n"
    );
}

/// The test runs itself as the process that gets killed.
#[test]
fn descendants_end_when_the_caller_is_killed() {
    if let Some(pipe) = std::env::var_os("LINGER_ON") {
        let job = shell(&format!("{BACKGROUND_CHILD} echo ready; wait")).arg(pipe);
        let mut ready = false;
        let _ = job.run_watched(&mut |output| {
            ready |= !output.is_empty();
            if ready && output.is_empty() {
                kill_this_process();
            }
        });
        return;
    }
    let output = with_pipe(|pipe| {
        let caller =
            Job::new(std::env::current_exe().unwrap(), "/").arg("descendants_end_when_the_caller_is_killed");
        assert_eq!(caller.env("LINGER_ON", pipe).run().unwrap().exit, None);
    });
    assert_eq!(output, "held\n");
}

#[test]
fn the_watcher_gets_output_and_idle_ticks() {
    let folder = tempfile::tempdir().unwrap();
    let flag = folder.path().join("flag");
    let mut seen = Vec::new();
    let job = shell(r#"until [ -e "$0" ]; do sleep 0.1; done; echo woken"#).arg(&flag);
    let outcome = job.run_watched(&mut |output| match output {
        [] => fs::write(&flag, "").unwrap(),
        _ => seen.extend_from_slice(output),
    });
    assert!(outcome.unwrap().success());
    assert_eq!(seen, b"woken\n");
}

#[test]
fn a_missing_program_and_a_missing_folder_are_different_errors() {
    let program = Job::new("no-such-program", "/").run().unwrap_err().to_string();
    assert!(program.starts_with("`no-such-program` was not found"), "{program}");
    let folder = Job::new("sh", "/no/such/folder").spawn_detached().unwrap_err().to_string();
    assert_eq!(folder, "cannot run `sh` in /no/such/folder: no such folder");
}

#[test]
fn a_detached_job_runs_on_after_the_call_returns() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(shell("mkfifo \"$0\"").arg(&pipe).run().unwrap().success());
    // Opening the pipe blocks until it is read below.
    shell("echo later >\"$0\"").arg(&pipe).spawn_detached().unwrap();
    assert_eq!(fs::read_to_string(pipe).unwrap(), "later\n");
}
