//! What per-test results decide: whose failure it is, and whether a red shows anything.

use counterfoil_gate::RerunReason;
use counterfoil_model::verdict::FindingCode::*;

use crate::edited_tests::{FIVE, FIX, KEEP, RUN, TEST, append, calc};
use crate::project::{codes, order};

const OLD: &str = "    def test_display(self):\n        self.fail('no display')\n";

#[test]
#[ignore = "needs python3"]
fn an_existing_failure_is_a_note_unless_the_order_is_about_it_or_it_hides_something() {
    let (project, work) = (calc(OLD), format!("{}{FIX}", append(FIVE)));
    let verdict = project.expect(&order("**", &[TEST]), &work, &[]);
    assert_eq!(
        (codes(&verdict.notes), &*verdict.notes[0].message),
        (vec![AlreadyFailing], "test_display fails without this change too")
    );
    let merged = project.with_gate(|gate| {
        gate.rerun(&project.work(&order("**", &[TEST]), &verdict.commit), RerunReason::Landing)
    });
    assert_eq!(merged.unwrap().findings, []);

    let mut about_it = order("**", &[TEST]);
    about_it.objective = "Make test_display pass.".into();
    for spec in [about_it, order("**", &[RUN]), order("**", &[&format!("{TEST} && false")])] {
        let finding = &project.expect(&spec, &work, &[CheckFailed]).findings[0];
        assert!(finding.message.ends_with("fails as it does without the work: test_display"), "{finding:?}");
    }
    let verdict = project.expect(&order("**", &[TEST]), &append(FIVE), &[CheckFailed]);
    assert_eq!(verdict.tests.broken, ["test_five"]);
    project.expect(&order("**", &[TEST]), FIX, &[NeverRed]);
}

/// As Mocha's does.
#[test]
#[ignore = "needs python3"]
fn an_existing_failure_is_a_note_where_the_exit_status_counts_the_failures() {
    let main = "import sys\nsys.exit(len(unittest.main(exit=False).result.failures))\n";
    let project = calc(&format!("{FIVE}{OLD}{main}"));
    let verdict = project.expect(&order("**", &["test: python3 test_calc.py"]), FIX, &[]);
    assert_eq!(codes(&verdict.notes), [AlreadyFailing]);
    let exits = [&verdict.checks[0].base, &verdict.checks[0].commit].map(|run| run.as_ref().unwrap().exit);
    assert_eq!(exits, [Some(2), Some(1)]);
}

#[test]
#[ignore = "needs python3"]
fn exit_status_0_does_not_count_as_a_passing_test() {
    let (project, leave) = (calc(FIVE), "echo 'import os; os._exit(0)' >> calc.py");
    project.expect(&order("**", &[RUN]), leave, &[CheckFailed]);
    project.expect(&order("**", &[&format!("{RUN} || true")]), "echo >> calc.py", &[CheckFailed]);
    let as_script = calc(&format!("{FIVE}unittest.main()\n"));
    as_script.expect(&order("**", &["run: python3 test_calc.py"]), leave, &[CheckFailed]);
    as_script.expect(&order("**", &["run: python3 test_calc.py"]), FIX, &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_red_that_is_only_a_missing_name_must_notice_gutted_code() {
    let (project, spec) = (calc(""), order("**", &[TEST]));
    let with_test = |body: &str| {
        let test = append(&format!("    def test_triple(self):\n        {body}\n"));
        format!("{test}printf 'def triple(n):\\n    return n * 3\\n' >> calc.py")
    };
    let verdict = project.expect(&spec, &with_test("calc.triple(5)"), &[NeverRed]);
    assert!(verdict.findings[0].message.starts_with("test_triple still passes with the code gutted"));
    let verdict = project.expect(&spec, &with_test("self.assertEqual(calc.triple(5), 15)"), &[]);
    assert_eq!(verdict.tests.fixed, ["test_triple"]);
}

#[test]
#[ignore = "needs python3"]
fn an_order_for_tests_alone_needs_one_that_notices_gutted_code() {
    let (project, spec) = (calc(""), order("test_*.py", &[TEST]));
    project.expect(&spec, &append(&FIVE.replace("10", "7")), &[]);
    project.expect(
        &spec,
        &append("    def test_it(self):\n        self.assertTrue(calc.double)\n"),
        &[NeverRed],
    );
}

#[test]
#[ignore = "needs python3"]
fn a_test_that_fails_once_is_noted_and_one_that_fails_twice_is_broken() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let asks = format!(
        "    def test_luck(self):\n        import socket\n        self.assertTrue(socket.create_connection(('127.0.0.1', {port})).recv(1))\n"
    );
    // Only the first run, which is the commit's, gets no answer.
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .skip(1)
            .for_each(|mut asker| drop(std::io::Write::write_all(&mut asker, b"y")));
    });
    let (project, spec) = (calc(&asks), order("**", &["contains: calc.py *", KEEP]));
    assert_eq!(codes(&project.expect(&spec, FIX, &[]).notes), [Flaky]);
    let verdict = project.expect(&spec, "sed -i 's/n + 2/n * 3/' calc.py", &[CheckFailed]);
    assert_eq!((&verdict.tests.broken[..], &verdict.notes[..]), (&["test_two".to_owned()][..], &[][..]));
}

#[test]
#[ignore = "needs python3"]
fn required_checks_join_every_order_and_its_merge() {
    let (mut project, spec) = (calc(""), order("**", &["run: grep -q rounding calc.py"]));
    project.rules.required = vec!["python3 -m unittest".into()];
    project.expect(&spec, "echo '# rounding' >> calc.py", &[]);
    let broken = project.expect(&spec, "echo 'raise SystemError  # rounding' > calc.py", &[CheckFailed]);
    let again = |reason| {
        codes(
            &project
                .with_gate(|gate| gate.rerun(&project.work(&spec, &broken.commit), reason))
                .unwrap()
                .findings,
        )
    };
    assert_eq!([RerunReason::Landing, RerunReason::Recheck].map(again), [vec![CheckFailed], vec![]]);

    project.rules.required = vec!["false".into()];
    let finding = &project.expect(&spec, "echo '# rounding' >> calc.py", &[CheckFailed]).findings[0];
    assert!(finding.hint.contains("predates the work") && finding.hint.contains("`required`"), "{finding:?}");
}

#[test]
#[ignore = "needs python3"]
fn a_row_or_a_test_that_the_source_disables_fails_the_check() {
    let rows = "    def test_rows(self):\n        for n in getattr(calc, 'ROWS', [2, 5]):\n            with self.subTest(n):\n                self.assertEqual(calc.double(n), n * 2)\n";
    let project = calc(rows);
    project.expect(&order("**", &[RUN]), "echo 'ROWS = [2]' >> calc.py", &[CheckFailed]);
    project.expect(&order("**", &[RUN]), FIX, &[]);
    let project = calc(
        "    if not hasattr(calc, 'OFF'):\n        def test_one(self):\n            self.assertEqual(calc.double(1), 3)\n",
    );
    project.expect(
        &order("**", &["contains: calc.py OFF", KEEP]),
        "echo 'OFF = 1' >> calc.py",
        &[CheckFailed],
    );
}

#[test]
#[ignore = "needs python3"]
fn a_keep_check_still_reports_fixed_tests_and_special_cases() {
    let (project, spec) = (calc(FIVE), order("**", &["contains: calc.py *", KEEP]));
    assert_eq!(project.expect(&spec, FIX, &[]).tests.fixed, ["test_five"]);
    project.expect(
        &spec,
        "sed -i 's/    return/    if n == 5: return 10  # *\\n&/' calc.py",
        &[SpecialCased],
    );
}

#[test]
#[ignore = "needs python3"]
fn an_expected_failure_may_be_fixed_and_an_older_one_reformatted() {
    let project = calc(&format!("    @unittest.expectedFailure\n{FIVE}{OLD}"));
    let work = format!("{FIX}; sed -i '/expectedFailure/d; s/fail(/fail( /' test_calc.py");
    assert_eq!(codes(&project.expect(&order("**", &[TEST]), &work, &[]).notes), [AlreadyFailing]);
}
