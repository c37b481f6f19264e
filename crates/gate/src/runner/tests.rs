use std::cell::RefCell;

use counterfoil_sandbox::process::Job;

use super::*;
use crate::testing::Fixture;
use crate::{Progress, Rules};

const SEALED: &str = "import unittest
class Sealed(unittest.TestCase):
    def test_answer(self): self.fail('the-hidden-answer')
";

pub(super) fn request<'r>(version: &'r Version, check: &'r Check, files: &'r Scope) -> RunRequest<'r> {
    RunRequest {
        version,
        label: "",
        check,
        report: None,
        files,
        may_reuse: true,
        timeout: None,
        is_secret: false,
    }
}

/// Runs a command on a commit with a sealed test. Returns its outcome, the output that was shown, and the
/// places that contain the test's text afterwards.
fn run_sealed(command: &str, timeout: Option<Duration>, is_secret: bool) -> (CheckOutcome, String, String) {
    let fixture = Fixture::new();
    let commit = fixture.commit(&[]);
    let setup = Some("mkdir -p target; cat *.py | tee target/by-setup; true".into());
    let rules = Rules { cache: vec!["target".into()], setup, ..Rules::plain() };
    let shown = RefCell::new(Vec::new());
    let progress = |progress: Progress| {
        if let Progress::Output(bytes) = progress {
            shown.borrow_mut().extend(bytes);
        }
    };
    let gate = Gate { progress: &progress, ..fixture.gate(rules) };
    let version = Version::at(&commit).with_file("test_sealed.py", SEALED.into());
    let mut runner =
        CheckRunner::open(&gate, &FileList::of(&gate.repo, Some(&commit)).unwrap(), None).unwrap();
    let (check, files) = (Check::Run { command: command.into() }, Scope::new(&[]).unwrap());
    let outcome =
        runner.run(&RunRequest { timeout, is_secret, ..request(&version, &check, &files) }).unwrap();
    let search = "grep -rl the-hidden-answer .; git --git-dir slots/0/git cat-file --batch-all-objects --batch | grep -a hidden";
    let search = Job::new("sh", fixture.top.path())
        .args(["-c", search])
        .env("PATH", std::env::var_os("PATH").unwrap());
    let left = String::from_utf8(search.run().unwrap().stdout).unwrap();
    (outcome, String::from_utf8(shown.take()).unwrap(), left)
}

#[test]
#[ignore = "needs python3"]
fn a_secret_run_leaves_only_names_and_outcomes() {
    let command =
        "mkdir ~/.cache; tee target/built ~/.cache/built $TMPDIR/built < test_sealed.py; python3 -m unittest";
    for is_secret in [true, false] {
        let (outcome, shown, left) = run_sealed(command, None, is_secret);
        assert_eq!(outcome.results.red().map(ToString::to_string).collect::<Vec<_>>(), ["test_answer"]);
        let reported = [shown, outcome.run.output, format!("{:?}", outcome.results)];
        assert_eq!(reported.map(|text| text.contains("the-hidden-answer")), [!is_secret; 3]);
        assert_eq!(left.is_empty(), is_secret, "{left}");
    }
}

#[test]
fn a_request_can_have_a_time_limit_of_its_own() {
    let (outcome, ..) = run_sealed("sleep 50", Some(Duration::from_millis(1)), false);
    assert!(outcome.run.timed_out && outcome.kind == RunOutcome::Red);
}

#[test]
fn a_secret_in_a_tests_name_or_message_is_masked() {
    use counterfoil_toolchain::results::{TestId, TestOutcome, TestStatus};
    let mut results = Results::default();
    for (case, status) in [("first-secret", TestStatus::Failed), ("other-secret", TestStatus::Passed)] {
        let test = TestId { name: "test_login".into(), case: Some(case.into()), ..TestId::default() };
        results.tests.insert(test, TestOutcome { status, message: format!("{case} was refused") });
    }
    let results =
        masked(results, &Secrets::passed([("A_TOKEN", "first-secret"), ("B_TOKEN", "other-secret")]));
    assert!(!format!("{results:?}").contains("-secret") && results.has_red(), "{results:?}");
}

#[test]
fn the_fingerprint_depends_on_the_variables_and_not_on_the_slot() {
    let fixture = Fixture::new();
    let mut gate = fixture.gate(Rules::plain());
    let near = FileList::of(&gate.repo, None).unwrap();
    let in_two_slots = |gate: &Gate| {
        let runners = [(); 2].map(|()| CheckRunner::open(gate, &near, None).unwrap());
        runners.map(|mut runner| runner.fingerprint().unwrap().digest)
    };
    let [first, second] = in_two_slots(&gate);
    assert_eq!(first, second);
    gate.rules.env = vec!["MODE=other".into()];
    assert_ne!(in_two_slots(&gate)[0], first);
}
