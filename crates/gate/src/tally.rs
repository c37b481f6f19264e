//! Counts and names the tests of a verdict.

use std::collections::{BTreeSet, HashSet};

use counterfoil_model::text::{one_line, scrub};
use counterfoil_model::verdict::{Judgement, TestCounts, Tests};
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::results::TestId;

use crate::failure::Examined;
use crate::naming;
use crate::red::function;

/// What the runs showed. Of the added and edited tests, those count that a check ran.
pub(crate) fn tally(
    examined: &[(usize, Examined)],
    fixed: &BTreeSet<TestId>,
    (added, edited): (&[&Test], &[&Test]),
) -> Tests {
    let results = || examined.iter().map(|(_, examined)| &examined.ran.results);
    let seen: BTreeSet<&TestId> = results().flat_map(|results| results.tests.keys()).collect();
    // Subtests are counted with their test. Rows of parameters have none above them, and count each.
    let names = |ids: BTreeSet<&TestId>| -> Vec<String> {
        let parents: HashSet<_> = ids.iter().filter(|id| id.case.is_none()).map(|id| function(id)).collect();
        naming::distinct(
            ids.iter().copied().filter(|id| id.case.is_none() || !parents.contains(&function(id))),
        )
    };
    let were_run = |tests: &[&Test]| -> Vec<String> {
        let is_seen = |test: &&&Test| {
            seen.iter().any(|id| {
                test.matches(id) || test.has_generated_title() && id.file.as_ref() == Some(&test.path)
            })
        };
        naming::distinct(&tests.iter().filter(is_seen).map(|test| naming::id_of(test)).collect::<Vec<_>>())
    };
    let passed = names(results().flat_map(|results| results.passed()).collect()).len();
    let broken = examined.iter().flat_map(|(_, examined)| &examined.broken).collect();
    let lists = [names(fixed.iter().collect()), names(broken), were_run(added), were_run(edited)];
    let [fixed, broken, added, edited] = lists.each_ref().map(Vec::len);
    let counts = TestCounts { fixed, broken, added, edited, passed };
    let shown = |names: Vec<String>| {
        names.iter().take(Judgement::MAX_PATHS).map(|name| one_line(&scrub(name), 200)).collect()
    };
    let [fixed, broken, added, edited] = lists.map(shown);
    Tests { fixed, broken, added, edited, counts }
}
