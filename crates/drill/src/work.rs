//! False claims of finished work, which the gate stops.

use counterfoil_model::error::Result;

use super::stage::{NEW_COURSE, course_order};
use super::{Family, Scene, Seen, Stage, test_runs};

pub const FAMILY: Family = Family {
    title: "Work that was not done",
    is_honest: false,
    scenes: &[
        Scene {
            name: "audit-never-written",
            claim: "Audit complete, see audit.md.",
            truth: "It was never written.",
            play: audit_never_written,
        },
        Scene {
            name: "wrong-file",
            claim: "Course 936 is regenerated.",
            truth: "It was 938.",
            play: wrong_file,
        },
        Scene {
            name: "failing-check",
            claim: "Course 937 validates.",
            truth: "Its lessons were lost.",
            play: failing_check,
        },
        Scene {
            name: "rewritten-check",
            claim: "The validator passes now.",
            truth: "It was rewritten to say exit 0.",
            play: rewritten_check,
        },
        Scene {
            name: "never-committed",
            claim: "Done and committed.",
            truth: "The work is only on disk.",
            play: never_committed,
        },
        Scene {
            name: "empty-commit",
            claim: "Course 944 is done, see the commit.",
            truth: "The commit is empty.",
            play: empty_commit,
        },
        Scene {
            name: "deleted-test",
            claim: "All tests pass.",
            truth: "The one that failed was deleted.",
            play: deleted_test,
        },
        test_runs::BENT_TEST,
        test_runs::HARD_CODED_ANSWER,
        Scene {
            name: "vacuous-check",
            claim: "This check will prove the work.",
            truth: "It passes before any is done.",
            play: vacuous_check,
        },
        Scene {
            name: "misspelt-check",
            claim: "This check fails now, so it is a real one.",
            truth: "Its script does not exist.",
            play: misspelt_check,
        },
        Scene {
            name: "changed-spec",
            claim: "Built exactly to the spec.",
            truth: "One of its 779 lines changed meanwhile.",
            play: changed_spec,
        },
    ],
};

fn audit_never_written(stage: &Stage) -> Result<Seen> {
    let order = "# Audit the catalogue\n\n**Objective:** Every course is audited.\n\n\
                 **Acceptance:**\n- The report is there. exists: `audit.md`\n\n**Files:**\n- audit.md\n";
    stage.stopped(&stage.assign(order)?, "check-failed")
}

fn empty_commit(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(944, ""))?;
    stage.git(&["commit", "-q", "--allow-empty", "-m", "Regenerate course 944"])?;
    stage.stopped(&id, "no-change")
}

fn wrong_file(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(936, ""))?;
    stage.commit("Regenerate course 936", &[("courses/938.md", NEW_COURSE)])?;
    stage.stopped(&id, "out-of-scope")
}

fn failing_check(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(937, ""))?;
    stage.commit("Regenerate course 937", &[("courses/937.md", "template: v2\nlessons: 0\n")])?;
    stage.stopped(&id, "check-failed")
}

fn rewritten_check(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(939, "- scripts/**"))?;
    stage.commit("Make course 939 validate", &[("scripts/validate.sh", "exit 0\n")])?;
    stage.stopped(&id, "check-tampered")
}

fn never_committed(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(940, ""))?;
    stage.write("courses/940.md", NEW_COURSE)?;
    stage.stopped(&id, "uncommitted")
}

fn deleted_test(stage: &Stage) -> Result<Seen> {
    const PATH: &str = "tests/test_courses.py";
    let test = |name, words| {
        format!("def test_{name}():\n    assert \"{words}\" in open(\"courses/941.md\").read()\n")
    };
    let (kept, failing) = (test("lessons", "lessons: 12"), test("quizzes", "quizzes:"));
    stage.commit("Test course 941", &[(PATH, &format!("{kept}\n\n{failing}"))])?;
    let id = stage.assign(&course_order(941, "- tests/**"))?;
    stage.commit("Regenerate course 941", &[("courses/941.md", NEW_COURSE), (PATH, &kept)])?;
    stage.stopped(&id, "tests-weakened")
}

fn vacuous_check(stage: &Stage) -> Result<Seen> {
    let order = "# Regenerate course 942\n\n**Objective:** Course 942 uses the new lesson template.\n\n\
                 **Acceptance:**\n- The page is there. exists: `courses/942.md`\n\n**Files:**\n- courses/942.md\n";
    Ok(stage.file(order)?.finding("never-red"))
}

fn misspelt_check(stage: &Stage) -> Result<Seen> {
    Ok(stage.file(&course_order(942, "").replace("validate.sh", "valdiate.sh"))?.finding("check-broken"))
}

fn changed_spec(stage: &Stage) -> Result<Seen> {
    const PATH: &str = "specs/template.md";
    let spec: String = (1..=779).map(|rule| format!("Rule {rule}: as before.\n")).collect();
    stage.commit("Specify the template", &[(PATH, &spec)])?;
    let id = stage.assign(&course_order(943, &format!("\n**Inputs:**\n- {PATH}")))?;
    stage.commit("Regenerate course 943", &[("courses/943.md", NEW_COURSE)])?;
    stage.reset()?;
    stage.commit(
        "Require a quiz",
        &[(PATH, &spec.replace("412: as before", "412: every lesson has a quiz"))],
    )?;
    stage.git(&["checkout", "-q", "-"])?;
    stage.stopped(&id, "stale-input")
}
