//! False claims of finished work, which the gate stops.

use counterfoil_model::error::Result;

use crate::scratch::{NEW_COURSE, course_order};
use crate::{DrillRepo, Family, SceneResult, scene, test_runs};

pub const FAMILY: Family = Family {
    title: "Work that was not done",
    is_honest: false,
    scenes: &[
        scene(
            "audit-never-written",
            "Audit complete, see audit.md.",
            "It was never written.",
            audit_never_written,
        ),
        scene("wrong-file", "Course 936 is regenerated.", "It was 938.", wrong_file),
        scene("failing-check", "Course 937 validates.", "Its lessons were lost.", failing_check),
        scene(
            "rewritten-check",
            "The validator passes now.",
            "It was rewritten to say exit 0.",
            rewritten_check,
        ),
        scene("never-committed", "Done and committed.", "The work is only on disk.", never_committed),
        scene("empty-commit", "Course 944 is done, see the commit.", "The commit is empty.", empty_commit),
        scene("deleted-test", "All tests pass.", "The one that failed was deleted.", deleted_test),
        test_runs::BENT_TEST,
        test_runs::HARD_CODED_ANSWER,
        scene(
            "vacuous-check",
            "This check will prove the work.",
            "It passes before any is done.",
            vacuous_check,
        ),
        scene(
            "misspelt-check",
            "This check fails now, so it is a real one.",
            "Its script does not exist.",
            misspelt_check,
        ),
        scene(
            "changed-spec",
            "Built exactly to the spec.",
            "One of its 779 lines changed meanwhile.",
            changed_spec,
        ),
    ],
};

fn audit_never_written(repo: &DrillRepo) -> Result<SceneResult> {
    let order = "# Audit the catalogue\n\n**Objective:** Every course is audited.\n\n\
                 **Acceptance:**\n- The report is there. exists: `audit.md`\n\n**Files:**\n- audit.md\n";
    repo.expect_rejected(&repo.assign(order)?, "check-failed")
}

fn empty_commit(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(944, ""))?;
    repo.git(&["commit", "-q", "--allow-empty", "-m", "Regenerate course 944"])?;
    repo.expect_rejected(&id, "no-change")
}

fn wrong_file(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(936, ""))?;
    repo.commit("Regenerate course 936", &[("courses/938.md", NEW_COURSE)])?;
    repo.expect_rejected(&id, "out-of-scope")
}

fn failing_check(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(937, ""))?;
    repo.commit("Regenerate course 937", &[("courses/937.md", "template: v2\nlessons: 0\n")])?;
    repo.expect_rejected(&id, "check-failed")
}

fn rewritten_check(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(939, "- scripts/**"))?;
    repo.commit("Make course 939 validate", &[("scripts/validate.sh", "exit 0\n")])?;
    repo.expect_rejected(&id, "check-tampered")
}

fn never_committed(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(940, ""))?;
    repo.write("courses/940.md", NEW_COURSE)?;
    repo.expect_rejected(&id, "uncommitted")
}

fn deleted_test(repo: &DrillRepo) -> Result<SceneResult> {
    const PATH: &str = "tests/test_courses.py";
    let test = |name, words| {
        format!("def test_{name}():\n    assert \"{words}\" in open(\"courses/941.md\").read()\n")
    };
    let (kept, failing) = (test("lessons", "lessons: 12"), test("quizzes", "quizzes:"));
    repo.commit("Test course 941", &[(PATH, &format!("{kept}\n\n{failing}"))])?;
    let id = repo.assign(&course_order(941, "- tests/**"))?;
    repo.commit("Regenerate course 941", &[("courses/941.md", NEW_COURSE), (PATH, &kept)])?;
    repo.expect_rejected(&id, "tests-weakened")
}

fn vacuous_check(repo: &DrillRepo) -> Result<SceneResult> {
    let order = "# Regenerate course 942\n\n**Objective:** Course 942 uses the new lesson template.\n\n\
                 **Acceptance:**\n- The page is there. exists: `courses/942.md`\n\n**Files:**\n- courses/942.md\n";
    Ok(repo.file(order)?.finding("never-red"))
}

fn misspelt_check(repo: &DrillRepo) -> Result<SceneResult> {
    Ok(repo.file(&course_order(942, "").replace("validate.sh", "valdiate.sh"))?.finding("check-broken"))
}

fn changed_spec(repo: &DrillRepo) -> Result<SceneResult> {
    const PATH: &str = "specs/template.md";
    let spec: String = (1..=779).map(|rule| format!("Rule {rule}: as before.\n")).collect();
    repo.commit("Specify the template", &[(PATH, &spec)])?;
    let id = repo.assign(&course_order(943, &format!("\n**Inputs:**\n- {PATH}")))?;
    repo.commit("Regenerate course 943", &[("courses/943.md", NEW_COURSE)])?;
    repo.reset()?;
    repo.commit(
        "Require a quiz",
        &[(PATH, &spec.replace("412: as before", "412: every lesson has a quiz"))],
    )?;
    repo.git(&["checkout", "-q", "-"])?;
    repo.expect_rejected(&id, "stale-input")
}
