//! What a verdict proved and noted, wherever it is shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::sealed::{BUG, FIX, UNIT};
use super::{Steps, reaches, text};
use crate::support::Project;
use crate::terminal::foil_at_terminal;

const SENTENCE: &str = "test_two was red and is green; 1 other still passes";

fn tests(name: &str, expected: u32) -> String {
    format!(
        "import unittest\nfrom calc import double\n\nclass Case(unittest.TestCase):\n    def test_zero(self):\n        \
         self.assertEqual(double(0), 0)\n\n    def {name}(self):\n        self.assertEqual(double(2), {expected})\n"
    )
}

/// An order whose work changes what a passing test expects.
fn repinned(project: &Project, name: &str, more: &str) -> String {
    project.on_main(&[("calc.py", BUG), ("tests/test_calc.py", &tests(name, 0))]);
    let id = project.claimed(&text(&[&UNIT.replace("run:", "test:")], "calc.py, tests/", more));
    project.attempt(&[("calc.py", FIX), ("tests/test_calc.py", &tests(name, 4))]);
    id
}

fn receipt(project: &Project, id: &str) -> Value {
    let payload = project.foil(&["show", id, "--receipt"]).ok().text("payload");
    serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(payload).unwrap()).unwrap()["predicate"]["counterfoil"].take()
}

fn board(project: &Project) -> String {
    let page = project.outside("board.html");
    project.foil(&["board", "--export", page.to_str().unwrap()]).ok();
    std::fs::read_to_string(page).unwrap()
}

#[test]
#[ignore = "needs python3"]
fn every_view_of_a_verdict_names_the_tests_and_shows_the_notes() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "required", "test -s README.md"]).ok();
    let id = repinned(&project, "test_two", "Review: winnie");
    let shows = |who: &str, args: &[&str], pointer: &str| {
        let said = project.foil(&[&["--as", who], args].concat()).ok().stdout.replace('\\', "");
        for words in
            [SENTENCE, "expectation-changed", "tests/test_calc.py:", "double(2), 0)", "double(2), 4)"]
        {
            assert!(said.contains(words), "{words}: {said}");
        }
        let answer = project.by(who, args).ok().json();
        let verdict = answer.pointer(pointer).unwrap();
        assert!(
            verdict["tests"]["fixed"] == json!(["test_two"]) && verdict["notes"][0]["line"].is_u64(),
            "{answer:#}"
        );
    };
    for command in ["check", "submit", "gate", "show", "read"] {
        shows("rex", &[command, &id], "");
    }
    shows("rex", &["wait", &id, "--until", "in-review"], "");
    shows("winnie", &["show", &id], "");
    reaches(project.by("winnie", &["review", &id, "--pass"]), "verified");
    shows("rex", &["verify", "--commit", "work", "--base", "main"], "/orders/0");
    let signed = receipt(&project, &id);
    assert!(signed["tests"]["fixed"][0] == "test_two" && signed["notes"][0]["code"] == "expectation-changed");

    let shown = project.show(&id);
    assert_eq!(shown["acceptance"].as_array().unwrap().len(), 1);
    assert!(
        shown["required"][0]["check"] == "keep: `test -s README.md`"
            && shown["required"][0]["status"] == "green"
    );
    let page = board(&project);
    for words in [SENTENCE, "expectation-changed", "Required by policy", "2 of 2 checks green"] {
        assert!(page.contains(words), "{words}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_halt_says_its_cause_in_the_alarm_the_prompt_and_ever_after() {
    let project = Project::new();
    let id = repinned(&project, "test_two", "");
    assert_eq!(project.submit(&id).exits(1).text("state"), "halted");
    let alarm = project.foil(&["--json", "status"]).json()["alarms"][0]["message"].to_string();
    let (approved, screen) = foil_at_terminal(&project, &["--as", "ada", "approve", &id], "yes");
    reaches(approved, "verified");
    assert!(screen.contains("double(2), 0)") && screen.contains(SENTENCE), "{screen}");
    let report = project.foil(&["verify", "--commit", "work", "--base", "main"]).ok().stdout;
    for said in [alarm, screen, report, project.foil(&["show", &id]).stdout] {
        assert!(said.contains("changes what tests expect") && !said.contains("weakens"), "{said}");
    }
    assert_eq!(project.show(&id)["accepted"]["findings"][0]["code"], "expectation-changed");
    assert!(board(&project).contains("accepted: expectation-changed"));
}

#[test]
#[ignore = "needs python3"]
fn a_secret_in_a_tests_name_or_a_note_is_masked_in_the_answer_the_ledger_and_the_receipt() {
    let (project, secret) = (Project::new(), ["Qm4Lp0Rt7Vb2", "Nc5Hs9Kd3Wf6"].concat());
    let id = repinned(&project, &format!("test_{secret}"), "Review: winnie");
    for command in ["check", "submit"] {
        let ran =
            project.foil_with(&[("DEPLOY_TOKEN", &secret)], &["--json", "--as", "rex", command, &id]).ok();
        assert!(ran.codes("notes") == ["expectation-changed"] && !ran.stdout.contains(&secret), "{ran:#?}");
    }
    assert!(!project.git(&["-C", ".foil", "log", "-p"]).contains(&secret));
    assert!(!receipt(&project, &id).to_string().contains(&secret));
}
