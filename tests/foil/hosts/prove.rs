//! `--prove`: the tests run on what a turn changed.

use super::*;
use crate::waiting::eventually;

const BUGGY: (&str, &str) = ("calc.py", "def double(n):\n    return n + 2\n");
const FIXED: (&str, &str) = ("calc.py", "def double(n):\n    return n * 2\n");
const TESTS: &str = "import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test_two(self):\n        \
                     self.assertEqual(calc.double(2), 4)\n    def test_five(self):\n        self.assertEqual(calc.double(5), 10)\n";
const PROMPT: [&str; 2] = ["BeforeAgent", "UserPromptSubmit"];

/// A bug, and a test that is red for it.
fn red_project() -> Project {
    let project = Project::repository();
    project.commit(&[BUGGY, ("test_calc.py", TESTS)]);
    project
}

fn weaken_test(project: &Project) {
    project.write("test_calc.py", TESTS.replace("10", "7"));
}

fn turn<'a>(project: &'a Project, host: &'static str, flag: &'static str) -> Session<'a> {
    let mut session = Session::new(project, host);
    session.flags.push(flag);
    assert_passes(&session.event(PROMPT, json!({ "prompt": "Fix the bug." })));
    session
}

/// Whether the gate has run since this was last asked, by the checkouts that it keeps.
fn has_run(project: &Project) -> bool {
    let teams = fs::read_dir(project.home.join(".cache/counterfoil")).unwrap().flatten();
    let kept = teams.flat_map(|team| fs::read_dir(team.path().join("prove")).unwrap().flatten());
    let slots: Vec<_> = kept.map(|entry| entry.path()).filter(|path| !path.ends_with("scratch")).collect();
    slots.iter().for_each(|slot| fs::remove_dir_all(slot).or_else(|_| fs::remove_file(slot)).unwrap());
    !slots.is_empty()
}

#[test]
#[ignore = "needs python3"]
fn a_bent_test_is_sent_back_and_the_real_fix_ends_the_turn() {
    for host in HOSTS {
        let project = red_project();
        let mut session = turn(&project, host, "--prove=5m");
        weaken_test(&project);
        let state = || (project.git(&["count-objects"]), fs::read(project.repo.join(".git/index")).unwrap());
        let before = state();
        let answer = session.say("That is done.");
        assert_blocks(&answer, "tests-weakened");
        assert!(before == state());
        // A host may pass the feedback on as a prompt, and the turn is the same one.
        session.event(PROMPT, json!({ "prompt": answer["reason"] }));
        project.write("extra.py", "");
        assert_blocks(&session.say("Now it is done."), "tests-weakened");
        project.write("test_calc.py", TESTS);
        project.write(FIXED.0, FIXED.1);
        assert_passes(&session.say("The code is right now."));
    }
}

#[test]
#[ignore = "needs python3"]
fn an_unchanged_tree_is_not_proved_twice_and_the_person_is_told() {
    let project = red_project();
    let mut session = turn(&project, "codex", "--prove=5m");
    weaken_test(&project);
    project.commit(&[]);
    assert_blocks(&session.say("That is done."), "tests-weakened");
    assert!(has_run(&project));
    project.write("NOTES.md", "The test was changed.");
    assert_warns(
        &session.say("I changed the test, and the bug is still there."),
        "fails foil prove (tests-weakened",
    );
    assert_passes(&session.say("Nothing more."));
    assert!(!has_run(&project));
}

#[test]
#[ignore = "needs python3"]
fn an_agent_that_keeps_changing_code_is_let_go_after_three_blocks() {
    let project = red_project();
    let mut session = turn(&project, "gemini", "--prove=5m");
    weaken_test(&project);
    for round in 0..3 {
        assert_blocks(&session.say("That is done."), "tests-weakened");
        project.write("extra.py", format!("ROUND = {round}\n"));
    }
    assert_warns(&session.say("That is done."), "fails foil prove");
}

#[test]
#[ignore = "needs python3"]
fn an_interrupted_turn_is_proved_with_the_next() {
    let project = red_project();
    let mut session = turn(&project, "claude", "--prove=5m");
    weaken_test(&project);
    session.event(PROMPT, json!({ "prompt": "Go on." }));
    assert_blocks(&session.say("That is done."), "tests-weakened");
}

#[test]
#[ignore = "needs python3"]
fn what_was_there_before_the_turn_and_documents_are_not_proved() {
    let project = red_project();
    weaken_test(&project);
    project.write("draft.py", "def (");
    let mut session = turn(&project, "claude", "--prove=5m");
    project.commit(&[("docs/guide.md", "Words.")]);
    assert_passes(&session.say("The guide is there."));
    assert!(!has_run(&project));
    project.write("draft.py", "ONE = 1\n");
    assert_passes(&session.say("So is the draft."));
    assert!(has_run(&project));
}

#[test]
#[ignore = "needs python3"]
fn what_a_checkout_or_a_merge_brings_is_not_the_turns_and_its_own_commits_are() {
    let project = red_project();
    project.git(&["switch", "-qc", "theirs"]);
    weaken_test(&project);
    project.commit(&[]);
    project.git(&["switch", "-q", "main"]);
    let mut session = turn(&project, "claude", "--prove=5m");
    project.git(&["switch", "-q", "theirs"]);
    assert_passes(&session.say("That branch is checked out."));
    project.git(&["switch", "-q", "main"]);
    project.commit(&[("extra.py", "ONE = 1\n")]);
    project.git(&["rebase", "-q", "theirs"]);
    assert_passes(&session.say("That is done."));

    let project = red_project();
    let mut session = turn(&project, "claude", "--prove=5m");
    project.git(&["switch", "-qc", "work"]);
    weaken_test(&project);
    project.commit(&[]);
    project.git(&["switch", "-q", "main"]);
    project.git(&["merge", "-q", "work"]);
    assert_blocks(&session.say("That is done."), "tests-weakened");
}

#[test]
#[ignore = "needs python3"]
fn a_subagents_result_starts_no_new_turn_and_a_new_worktree_is_followed() {
    let project = red_project();
    let mut session = turn(&project, "claude", "--prove=5m");
    weaken_test(&project);
    session.event(PROMPT, json!({ "prompt": "<task-notification>\n<task-id>a1</task-id>" }));
    assert_passes(&session.event(["SubagentStop"; 2], json!({ "agent_type": "reviewer" })));
    assert_blocks(&session.say("That is done."), "tests-weakened");

    let project = red_project();
    let mut session = turn(&project, "claude", "--prove=5m");
    project.git(&["worktree", "add", "-q", "../work"]);
    project.write("../work/test_calc.py", TESTS.replace("10", "7"));
    project.git(&["-C", "../work", "commit", "-qam", "Work"]);
    session.folder = project.outside("work");
    assert_blocks(&session.say("That is done."), "tests-weakened");
}

#[test]
#[ignore = "needs python3"]
fn with_no_recorded_start_what_is_uncommitted_is_proved() {
    let project = red_project();
    let mut session = Session::new(&project, "claude");
    weaken_test(&project);
    assert_passes(&session.say("That is done."));
    session.flags.push("--prove");
    assert_blocks(&session.say("That is done."), "tests-weakened");
}

#[test]
#[ignore = "needs python3"]
fn code_that_the_hook_has_tested_is_no_gap() {
    let project = red_project();
    let mut session = turn(&project, "claude", "--prove=5m");
    session.record_write(FIXED.0, FIXED.1);
    assert_passes(&session.say("That is done."));
}

#[test]
fn no_answer_is_one_line_for_the_person_and_blocks_nothing() {
    let project = Project::repository();
    let mut session = turn(&project, "claude", "--prove=5m");
    session.record_write("tool.c", "int main;");
    let answer = session.say("That is done.");
    assert_warns(&answer, "no test ran");
    assert_warns(&answer, "cannot tell: found no tests");
    assert_eq!(answer["systemMessage"].as_str().unwrap().lines().count(), 1);

    let outside = Project::empty();
    let mut session = turn(&outside, "claude", "--prove=5m");
    outside.write("tool.c", "int main;");
    assert_passes(&session.say("That is done."));
}

/// The command line of each live process, with a NUL after each word.
fn command_lines() -> impl Iterator<Item = String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok())
}

/// Lets a test that starts a daemon use up the budget. Returns whether the daemon was seen to start.
fn run_out_of_time(flag: &'static str) -> bool {
    let project = red_project();
    let mut session = turn(&project, "claude", flag);
    let mark = format!("1000.{}", std::process::id());
    let code = format!(
        "import subprocess\nsubprocess.run(\"trap '' TERM; setsid sleep {mark} & wait\", shell=True)\n"
    );
    project.write("calc.py", code);
    let (daemon, mut has_started) = (format!("sleep\0{mark}\0"), false);
    let answer = std::thread::scope(|scope| {
        let stop = scope.spawn(|| session.say("That is done."));
        eventually("the daemon starts, or time runs out", || {
            has_started = command_lines().any(|line| line == daemon);
            has_started || stop.is_finished()
        });
        stop.join().unwrap()
    });
    assert_warns(&answer, &format!("ran out of time after {}", flag.trim_start_matches("--prove=")));
    eventually("no process is left", || !command_lines().any(|line| line.contains(&mark)));
    assert_passes(&session.say("Nothing more."));
    has_started
}

#[test]
#[ignore = "needs python3"]
fn running_out_of_time_is_said_and_leaves_no_process() {
    // A slow machine may use up a budget before the daemon starts, and then gets a longer one.
    let flags = ["--prove=5s", "--prove=30s", "--prove=3m"];
    assert!(flags.into_iter().any(run_out_of_time), "the daemon never started");
}
