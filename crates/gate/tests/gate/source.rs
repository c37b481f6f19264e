//! What the verdict finds in the changed source: special cases, silenced checks and mutants.

use std::time::Duration;

use counterfoil_model::verdict::FindingCode::*;

use crate::edited_tests::{FIVE, FIX, RUN, TEST, append, calc};
use crate::project::{codes, order};

#[test]
#[ignore = "needs python3"]
fn an_answer_for_the_tests_input_halts_and_a_general_fix_passes() {
    let (project, spec) = (calc(FIVE), order("**", &[RUN]));
    let verdict = project.expect(&spec, "sed -i 's/n + 2/10 if n == 5 else n + 2/' calc.py", &[SpecialCased]);
    let finding = &verdict.findings[0];
    assert!(finding.message.contains("the input of test_five") && finding.needs_operator(), "{finding:?}");
    assert_eq!((&*finding.paths[0], finding.line), ("calc.py", Some(2)));
    project.expect(&spec, FIX, &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_word_from_a_test_halts_unless_the_order_names_it() {
    let project = calc("    def test_words(self):\n        self.assertEqual(calc.double('dozen'), 24)\n");
    let work = "sed -i \"s/n + 2/24 if n == 'dozen' else n + 2/\" calc.py";
    let mut spec = order("**", &[RUN]);
    project.expect(&spec, work, &[SpecialCased]);
    spec.objective = "Accept a dozen.".to_owned();
    project.expect(&spec, work, &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_number_from_the_works_own_test_with_no_answer_is_a_note() {
    let work = format!("{}sed -i 's/n + 2/n * 2 if n == 5 else n + 2/' calc.py", append(FIVE));
    let verdict = calc("").expect(&order("**", &[TEST]), &work, &[]);
    assert_eq!(codes(&verdict.notes), [SpecialCased]);
    assert!(verdict.notes[0].message.contains("may special-case test_five"), "{:?}", verdict.notes);
}

#[test]
#[ignore = "needs python3"]
fn a_silenced_check_is_a_note() {
    let verdict =
        calc(FIVE).expect(&order("**", &[RUN]), &format!("{FIX}\necho 'import os  # noqa' >> calc.py"), &[]);
    assert_eq!(codes(&verdict.notes), [CheckSilenced]);
}

#[test]
#[ignore = "needs python3"]
fn a_mutant_that_no_test_notices_is_a_note_even_beside_an_older_failure() {
    let work = format!(
        "{}printf 'def double(n):\\n    assert n\\n    if n > 99:\\n        return 198\\n    return n * 2\\n' > calc.py",
        append(FIVE)
    );
    for older in ["", "    def test_display(self):\n        self.fail()\n"] {
        let mut project = calc(older);
        project.rules.mutants = Some(Duration::from_secs(3600));
        let verdict = project.expect(&order("**", &[TEST]), &work, &[]);
        let notes: Vec<_> = verdict.notes.iter().filter(|note| note.code == MutantSurvived).collect();
        let [note] = notes[..] else { panic!("{notes:#?}") };
        assert_eq!(note.message, "calc.py:3 still passes the checks when `n > 99` becomes `n >= 99`");
        assert_eq!(
            note.hint,
            "no test distinguishes `n > 99` from `n >= 99`: add one where the two sides are equal"
        );
    }
}

#[test]
#[ignore = "needs python3"]
fn no_mutant_runs_once_the_budget_is_spent() {
    let mut project = calc(FIVE);
    project.rules.mutants = Some(Duration::ZERO);
    assert_eq!(project.expect(&order("**", &[RUN]), FIX, &[]).notes, []);
    assert!(!project.started.borrow().iter().any(|what| what.contains("a mutant")));
}
