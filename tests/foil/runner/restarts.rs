//! A runner can be killed at any moment, and two can share the work.

use rustix::process::{Pid, Signal, kill_process};

use super::{Engines, HONEST, batch, processes};
use crate::support::{FOIL, Project};
use crate::waiting::{PAUSE, PausedCheck, Running, eventually};

#[test]
fn after_an_interrupt_or_a_kill_the_next_run_finds_the_half_done_work() {
    for (signal, seconds) in [(Signal::INT, 6020), (Signal::KILL, 6021)] {
        let project = Project::new();
        project.assign_engine(
            "rex",
            &format!(
                "if [ -e a ]; then echo second >> a; else echo first > a; sleep {seconds}; fi; echo Done"
            ),
            &[],
        );
        let (id, asleep) = (project.order("a", ""), format!("sleep {seconds}"));
        let mut runner = project.start_run(&["--land"]);
        eventually("the engine runs", || processes(&asleep) > 0);
        kill_process(Pid::from_child(&runner.0), signal).unwrap();
        runner.0.wait().unwrap();
        eventually("the engine is gone", || processes(&asleep) == 0);
        project.run_once(&["--land"]);
        assert_eq!(
            (project.state(&id), project.git(&["show", "main:a"])),
            ("landed".into(), "first\nsecond".into())
        );
    }
}

#[test]
fn a_kill_at_the_gate_does_not_run_the_engine_again() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    let slow = format!("# A\nObjective: A.\nAcceptance:\n- run: `test -e a || exit; {PAUSE}`\n\nFiles: a\n");
    let id = project.file(&slow, &[]).id();
    let runner = project.start_run(&["--land"]);
    let interrupted = PausedCheck::wait_for(&project);
    drop(runner);
    interrupted.resume();
    assert_eq!(project.state(&id), "submitted");
    let next = Running::start(project.command(FOIL).args(["run", "--once", "--land"]));
    PausedCheck::wait_for(&project).resume();
    next.finish().ok();
    assert_eq!([project.state(&id), project.notes("worked")], ["landed", "a\n"]);
}

#[test]
fn runners_that_are_killed_again_and_again_land_each_order_once() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    project.file(&batch(8), &[]).ok();
    for _ in 0..6 {
        let (events, _runner) = (project.events(), project.start_run(&["--land"]));
        let is_over = || project.foil(&["--json", "status"]).json()["orders"]["landed"] == 8;
        eventually("some headway", || project.events() >= events + 4 || is_over());
    }
    assert_eq!(project.run_once(&["--land"]).json()["orders"]["landed"], 8);
    let log = project.foil(&["log", "--all"]).stdout;
    assert_eq!(
        [": claim ", ": attempt ", ": submit ", ": land "].map(|step| log.matches(step).count()),
        [8; 4],
        "{log}"
    );
    project.foil(&["verify"]).ok();
}

#[test]
fn two_runners_share_the_work() {
    let project = Project::new();
    // Neither can finish its first order until the other has begun one.
    let meets =
        r#"echo "$file" >> "$NOTES/begun"; until [ "$(wc -l < "$NOTES/begun")" -ge 2 ]; do sleep 0.05; done"#;
    project.assign_engine("rex", &format!("{meets}; {HONEST}"), &["--timeout", "5m"]);
    project.file(&batch(6), &[]).ok();
    let run = || project.run_once(&["--land", "--jobs", "1"]).json()["attempts"].as_u64().unwrap();
    let shares =
        std::thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(|runner| runner.join().unwrap()));
    assert!(shares[0] > 0 && shares[1] > 0 && shares[0] + shares[1] == 6, "{shares:?}");
    assert_eq!(project.notes("worked").lines().count(), 6);
    assert_eq!(project.foil(&["--json", "status"]).json()["orders"]["landed"], 6);
}

#[test]
fn a_then_that_is_killed_is_an_alarm_and_never_runs_again() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    project
        .order("a", &format!("Then: `echo once >> {}/then; sleep 6023`", project.outside("notes").display()));
    let runner = project.start_run(&["--land"]);
    eventually("the Then runs", || !project.notes("then").is_empty());
    assert!(project.alarms().is_empty());
    drop(runner);
    eventually("it is an alarm", || project.alarms() == ["then-failed"]);
    project.run_once(&["--land"]);
    assert_eq!(project.notes("then"), "once\n");
}

/// A run is killed while its engine has written `first` in a file, and has committed nothing.
fn interrupted(seconds: u32) -> (Project, String) {
    let project = Project::new();
    let script =
        format!("if [ -e a ]; then echo second >> a; else echo first > a; sleep {seconds}; fi; echo Done");
    project.assign_engine("rex", &script, &[]);
    let (id, asleep) = (project.order("a", ""), format!("sleep {seconds}"));
    let runner = project.start_run(&[]);
    eventually("the engine runs", || processes(&asleep) > 0);
    drop(runner);
    eventually("the engine is gone", || processes(&asleep) == 0);
    (project, id)
}

#[test]
fn half_done_work_follows_a_move_and_is_not_taken_by_a_copy() {
    let (mut project, id) = interrupted(6024);
    let (original, copy) = (project.repo.clone(), project.outside("copy"));
    crate::support::run(project.command("cp").arg("-a").args([&original, &copy])).ok();
    project.repo = copy;
    project.by("ada", &["cancel", &id, "-m", "Not here."]).ok();
    project.run_once(&[]).ok();

    project.repo = project.outside("moved");
    std::fs::rename(original, &project.repo).unwrap();
    project.run_once(&["--land"]).ok();
    assert_eq!([project.state(&id), project.git(&["show", "main:a"])], ["landed", "first\nsecond"]);
}

#[test]
fn a_deleted_cache_strands_no_claim_and_a_persons_claim_is_still_left_alone() {
    let (project, id) = interrupted(6025);
    let by_hand = project.order("b", "");
    project.by("rex", &["claim", &by_hand]).ok();
    std::fs::remove_dir_all(project.home.join(".cache")).unwrap();
    project.assign_engine("rex", HONEST, &[]);
    project.run_once(&["--land"]).ok();
    assert_eq!([project.state(&id), project.state(&by_hand)], ["landed", "claimed"]);
}

#[test]
fn a_run_exits_1_while_an_engines_order_is_halted_even_after_a_move_without_the_cache() {
    let mut project = Project::new();
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    project.assign_engine("rex", "exit 3", &[]);
    let (id, parked) = (project.order("a", ""), project.order("b", ""));
    project.by("ada", &["halt", &parked, "-m", "Later."]).ok();
    assert_eq!(project.run_once(&[]).exits(1).json()["failed"][0]["id"], id);
    let alarms = project.alarms();

    std::fs::rename(&project.repo, project.outside("moved")).unwrap();
    project.repo = project.outside("moved");
    std::fs::remove_dir_all(project.home.join(".cache")).unwrap();
    assert!(project.foil(&["run", "--once"]).exits(1).stdout.contains(&format!("{id} is halted")));
    assert_eq!(project.alarms(), alarms);
    project.by("ada", &["cancel", &id, "-m", "No."]).ok();
    project.run_once(&[]).ok();
}
