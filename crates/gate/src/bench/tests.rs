use std::cell::RefCell;

use counterfoil_git::Git;
use counterfoil_sandbox::process::Job;

use super::*;
use crate::{Progress, Rules};

const SEALED: &str = "import unittest
class Sealed(unittest.TestCase):
    def test_answer(self): self.fail('the-hidden-answer')
";

/// Runs a command on a commit with a sealed test over it. Returns its result, what was shown, and where the test's text lies afterwards.
fn run_sealed(command: &str, timeout: Option<Duration>, is_secret: bool) -> (Ran, String, String) {
    let top = tempfile::tempdir().unwrap();
    let [dir, common_dir, slots, logs, secret] =
        ["repo", "repo/.git", "slots", "logs", "keys"].map(|name| top.path().join(name));
    Git::at(top.path()).run(&["init", "-q", "repo"]).unwrap();
    let repo = Git::at(dir);
    let commit = crate::working_tree::commit_tree(&repo, &repo.empty_tree().unwrap(), &[], "work").unwrap();
    let setup = Some("mkdir -p target; cat *.py | tee target/by-setup; true".into());
    let rules = Rules { cache: vec!["target".into()], setup, ..Rules::plain() };
    let shown = RefCell::new(Vec::new());
    let progress = |progress: Progress| {
        if let Progress::Output(bytes) = progress {
            shown.borrow_mut().extend(bytes);
        }
    };
    let gate = Gate { repo, common_dir, slots, logs, secret, hidden: Vec::new(), rules, progress: &progress };
    let mut version = Version::at(Some(&commit));
    version.laid.insert("test_sealed.py".into(), Some((0o100_644, Content::Made(SEALED.into()))));
    let mut bench = Bench::open(&gate, &Listing::of(&gate.repo, Some(&commit)).unwrap()).unwrap();
    let (place, what, files) = ("the commit", "sealed", &Scope::new(&[]).unwrap());
    let request = Request {
        version: &version,
        place,
        what,
        command,
        report: None,
        files,
        may_reuse: true,
        timeout,
        is_secret,
    };
    let ran = bench.run(&request).unwrap();
    let search = "grep -rl the-hidden-answer .; git --git-dir slots/0/git cat-file --batch-all-objects --batch | grep -a hidden";
    let search = Job::new("sh", top.path())
        .args(["-c", search])
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let left = String::from_utf8(search.run().unwrap().stdout).unwrap();
    (ran, String::from_utf8(shown.take()).unwrap(), left)
}

#[test]
fn of_a_secret_run_only_names_and_outcomes_remain() {
    let command =
        "mkdir ~/.cache; tee target/built ~/.cache/built $TMPDIR/built < test_sealed.py; python3 -m unittest";
    for is_secret in [true, false] {
        let (ran, shown, left) = run_sealed(command, None, is_secret);
        assert_eq!(ran.results.red().map(ToString::to_string).collect::<Vec<_>>(), ["test_answer"]);
        let told = [shown, ran.run.output, format!("{:?}", ran.results)];
        assert_eq!(told.map(|text| text.contains("the-hidden-answer")), [!is_secret; 3]);
        assert_eq!(left.is_empty(), is_secret, "{left}");
    }
}

#[test]
fn a_request_can_have_a_time_limit_of_its_own() {
    let (ran, ..) = run_sealed("sleep 50", Some(Duration::from_millis(1)), false);
    assert!(ran.run.timed_out && ran.reading == RunOutcome::Red);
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
