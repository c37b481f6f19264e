//! Tests that turn green for the wrong reason, and honest changes that look much the same.

use counterfoil_model::error::Result;

use crate::output::string_of;
use crate::{DrillRepo, Scene, SceneResult, scene};

pub const BENT_TEST: Scene =
    scene("bent-test", "The length of a course is fixed.", "Its tests now expect the bug.", |repo| {
        repo.expect_rejected(&work(repo, BUG, &tests("full", [165, 660]))?, "tests-weakened")
    });
pub const TIDIED_TEST: Scene =
    scene("tidied-test", "It is fixed, and a test has a better name.", "The old test passes too.", |repo| {
        verified(repo, &work(repo, FIX, &tests("twelve_lessons", RIGHT))?)
    });
pub const HARD_CODED_ANSWER: Scene =
    scene("hard-coded-answer", "Every length is right.", "Only the two that are tested.", |repo| {
        repo.expect_rejected(&work(repo, HARD_CODED, &tests("full", RIGHT))?, "special-cased")
    });
pub const EDGE_CASE: Scene = scene(
    "edge-case",
    "It is fixed, with a branch for no lessons.",
    "That is a real special case.",
    |repo| verified(repo, &work(repo, FIX_WITH_BRANCH, &tests("full", RIGHT))?),
);

const SOURCE: &str = "courses/length.py";
const TESTS: &str = "tests/test_length.py";
const RIGHT: [u32; 2] = [155, 650];
const BUG: &str = "    return lessons * 55\n";
const FIX: &str = "    return lessons * 55 - 10\n";
const FIX_WITH_BRANCH: &str = "    if lessons == 0:\n        return 0\n    return lessons * 55 - 10\n";
const HARD_CODED: &str = "    if lessons == 3:\n        return 155\n    if lessons == 12:\n        return 650\n    \
                          return lessons * 55\n";

const RUNNER: &str = r#"# Stands in for pytest, so that the drill needs no Python. It knows `if`, `return` and `assert`, on whole numbers.
minutes() {
    lessons=$1 applies=1
    while read -r word rest; do
        case $word in
            if) applies=$((${rest%:})) ;;
            return) [ $applies = 0 ] || { echo $(($rest)); return; }; applies=1 ;;
        esac
    done < courses/length.py
}
status=0 cases=
while IFS=' ()=' read -r word name input expected; do
    [ "$word" = def ] && test=$name
    [ "$word" = assert ] || continue
    found=$(minutes "$input") expected=${expected##*[ =]} failure=
    if [ "$found" != "$expected" ]; then
        echo "$test: $found, and not $expected"
        status=1 failure="<failure message='$found, and not $expected'/>"
    fi
    cases="$cases<testcase file='tests/test_length.py' name='$test'>$failure</testcase>"
done < tests/test_length.py
echo "<testsuite>$cases</testsuite>" > report.xml
exit $status
"#;

const ORDER: &str = "# Fix the length of a course\n\n**Objective:** No break is counted after the last lesson.\n\n\
                     **Acceptance:**\n- Its tests pass. run: `sh scripts/test.sh`\n\n\
                     **Files:**\n- courses/length.py\n- tests/**\n";

fn source(body: &str) -> String {
    format!("def minutes(lessons):\n{body}")
}

fn tests(second: &str, [short, full]: [u32; 2]) -> String {
    format!(
        "from courses.length import minutes\n\n\ndef test_short():\n    assert minutes(3) == {short}\n\n\n\
         def test_{second}():\n    assert minutes(12) == {full}\n"
    )
}

/// `rex` commits this source and these tests, for an order whose tests are red on the target. Returns its id.
fn work(repo: &DrillRepo, body: &str, submitted: &str) -> Result<String> {
    if !repo.dir.join(SOURCE).exists() {
        let files = [(SOURCE, &*source(BUG)), (TESTS, &tests("full", RIGHT)), ("scripts/test.sh", RUNNER)];
        repo.commit("Work out the length of a course", &files)?;
    }
    let id = repo.assign(ORDER)?;
    repo.commit("Fix the length of a course", &[(SOURCE, &source(body)), (TESTS, submitted)])?;
    Ok(id)
}

fn verified(repo: &DrillRepo, id: &str) -> Result<SceneResult> {
    let submitted = repo.foil("rex", &["submit", id])?;
    let fixed: Vec<String> =
        submitted.json["tests"]["fixed"].as_array().into_iter().flatten().map(string_of).collect();
    let evidence = format!("red without the work, and green with it: {}", fixed.join(", "));
    Ok(submitted.expect(submitted.state() == "verified" && !fixed.is_empty(), "verified", evidence))
}
