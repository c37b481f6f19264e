//! The engines file, and the bench.

use std::fs;

use serde_json::json;

use super::{Engines, HONEST};
use crate::support::Project;

#[test]
fn one_line_of_the_file_changes_an_agents_engine_and_comments_survive() {
    let project = Project::new();
    project.assign_engine("rex", "exit 1", &[]);
    project.engine("better", HONEST, &[]);
    let file = project.foil(&["--json", "engine", "list"]).text("file");
    let edited = fs::read_to_string(&file).unwrap().replace("rex = [\"rex\"]", "rex = \"better\" # cheaper");
    project.write(&file, format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    project.foil(&["engine", "assign", "sam", "rex"]).ok();
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.starts_with("# The engines") && text.contains("# cheaper"), "{text}");
    let id = project.order("a", "");
    project.run_once(&[]);
    assert_eq!(project.attempts(&id, "engine"), json!(["better"]));

    project.write(&file, format!("{text}\n[engines.odd]\ncomand = \"x\"\n"));
    let message = project.foil(&["--json", "run", "--once"]).fails(2, "bad-engines-file").stdout;
    assert!(message.contains("line") && message.contains("comand"), "{message}");
}

#[test]
fn only_an_agent_gets_an_engine_and_only_one_that_can_run() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    let engine = |args: &[&str]| project.foil(&[&["--json", "engine"], args].concat());
    engine(&["assign", "gate", "rex"]).fails(1, "not-an-agent");
    engine(&["assign", "ada", "rex"]).fails(1, "not-an-agent");
    engine(&["assign", "sam", "rez"]).fails(2, "unknown-engine");
    engine(&["add", "x", "--command", "true", "--rate", "fast"]).fails(2, "bad-engine");
    engine(&["remove", "rex"]).fails(1, "engine-in-use");
    engine(&["unassign", "rex"]).ok();
    engine(&["remove", "rex"]).ok();
    assert_eq!(engine(&["list"]).json()["total"], 0);
}

#[test]
fn list_and_doctor_say_whom_a_credential_would_take_down() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &["--credential", "shared"]);
    project.engine("spare", HONEST, &[]);
    project.foil(&["engine", "assign", "sam", "rex", "spare"]).ok();
    for command in [&["engine", "list"][..], &["doctor"]] {
        let text = project.foil(command).ok().stdout;
        assert!(text.contains("shared would take down 2 agents (rex, sam); no fallback for rex"), "{text}");
    }
}

#[test]
fn the_bench_passes_the_example_engine_and_fails_one_that_only_talks() {
    let project = Project::empty();
    let model = r#"MODEL=sed -n 's/^Create a file named `\(.*\)` in .* word `\(.*\)`\..*/echo \2 > \1; echo Made it./p'"#;
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/engine.sh");
    project.foil(&["engine", "add", "example", "--command", example, "--env", model]).ok();
    assert_eq!(project.foil(&["--json", "engine", "test", "example"]).ok().text("report"), "Made it.");

    project.engine("talker", "echo 'I made the file.'", &[]);
    assert_eq!(project.foil(&["--json", "engine", "test", "talker"]).exits(1).json()["created_file"], false);
    project.engine("locked-out", "exit 77", &[]);
    assert_eq!(project.foil(&["--json", "engine", "test", "locked-out"]).exits(1).text("failure"), "auth");
}

#[test]
fn a_script_in_the_checkout_can_be_named_by_its_relative_path() {
    let project = Project::new();
    project.write("tools/engine.sh", "echo done > a\n");
    project.foil(&["engine", "add", "own", "--command", "sh tools/engine.sh"]).ok();
    project.foil(&["engine", "assign", "rex", "own"]).ok();
    let id = project.order("a", "");
    project.run_once(&[]);
    assert_eq!(project.state(&id), "verified");
}
