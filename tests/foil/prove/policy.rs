//! With a ledger: what `init` proposes, what `doctor` says of it, and what `prove` takes from it.

use serde_json::Value;

use super::*;

fn with_team(project: Project) -> Project {
    project.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
    project
}

fn set(project: &Project, key: &str, value: &str) {
    project.by("ada", &["policy", "set", key, value]).ok();
}

fn diagnosis(project: &Project, name: &str) -> Value {
    let answer = project.by("ada", &["doctor"]).json();
    let found = answer["checks"].as_array().unwrap().iter().rfind(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}: {answer}")).clone()
}

#[test]
#[ignore = "needs python3"]
fn init_requires_the_projects_tests_and_doctor_tries_them() {
    let project = with_team(calculator("main"));
    assert_eq!(project.by("ada", &["policy", "show"]).json()["policy"]["required"], "python3 -m unittest");
    assert_eq!(diagnosis(&project, "required")["status"], "ok");

    set(&project, "required", "true\necho no such suite; false");
    let failed = diagnosis(&project, "required");
    assert!(
        failed["status"] == "fail" && failed["message"].as_str().unwrap().ends_with("no such suite"),
        "{failed}"
    );
    assert!(failed["hint"].as_str().unwrap().ends_with("foil policy set required 'python3 -m unittest'"));

    set(&project, "required", "none");
    assert_eq!(diagnosis(&project, "required")["status"], "warn");
    set(&project, "setup", "false");
    let failed = diagnosis(&project, "setup");
    assert!(
        failed["status"] == "fail" && failed["hint"].as_str().unwrap().contains("foil policy set setup"),
        "{failed}"
    );
}

#[test]
fn init_installs_nothing_for_tests_that_no_manifest_describes() {
    let project = Project::repository();
    project.commit(&[("test_a.py", "def test_a(): pass\n")]);
    assert_eq!(with_team(project).by("ada", &["policy", "show"]).json()["policy"]["setup"], "");
}

#[test]
fn prove_obeys_the_teams_policy_and_records_nothing() {
    let project = with_team(calculator("main"));
    set(&project, "setup", "echo \"$WANTED\" > wanted");
    set(&project, "env", "WANTED='n * 2'");
    set(&project, "required", "grep -qFf wanted calc.py");
    edit(&project, &[FIXED]);
    let events = project.events();
    assert_eq!(prove(&project, &[]).ok().json()["commands"], json!(["grep -qFf wanted calc.py"]));
    assert_eq!(project.events(), events);
}
