//! Pairs each old test with a new one, even if it was moved or renamed.

use std::collections::HashMap;
use std::hash::Hash;

use super::test::Test;

/// How similar, in percent, two bodies must be to count as a renamed test.
const MIN_SIMILARITY: usize = 60;
/// Comparing bodies is quadratic. Past this many words, only identical bodies are paired.
const MAX_COMPARED_WORDS: usize = 20_000_000;

/// For each test in `before`, the index of its pair in `after`. No index is used twice.
pub fn pair(before: &[Test], after: &[Test]) -> Vec<Option<usize>> {
    let mut pairs =
        Pairs { before, after, partner: vec![None; before.len()], taken: vec![false; after.len()] };
    pairs.by(|test| (&test.path, &test.groups, &test.name, &test.fingerprint));
    pairs.by(|test| (&test.path, &test.groups, &test.name));
    pairs.by(|test| (&test.name, &test.fingerprint));
    pairs.by(|test| &test.fingerprint);
    pairs.by(|test| (&test.path, &test.name));
    pairs.by(|test| &test.name);
    pairs.by_similarity();
    pairs.partner
}

struct Pairs<'a> {
    before: &'a [Test],
    after: &'a [Test],
    partner: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Pairs<'a> {
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(&'a Test) -> K) {
        let mut free: HashMap<K, Vec<usize>> = HashMap::new();
        for (at, test) in self.after.iter().enumerate().rev().filter(|(at, _)| !self.taken[*at]) {
            free.entry(key(test)).or_default().push(at);
        }
        for (test, partner) in self.before.iter().zip(&mut self.partner).filter(|(_, it)| it.is_none()) {
            *partner = free.get_mut(&key(test)).and_then(Vec::pop).inspect(|&at| self.taken[at] = true);
        }
    }

    fn by_similarity(&mut self) {
        let mut free: Vec<usize> = (0..self.after.len()).filter(|&at| !self.taken[at]).collect();
        let mut budget = MAX_COMPARED_WORDS;
        for (test, partner) in self.before.iter().zip(&mut self.partner).filter(|(_, it)| it.is_none()) {
            let Some(left) = budget.checked_sub(free.len().saturating_mul(test.fingerprint.len() + 1)) else {
                return;
            };
            budget = left;
            let scores = free.iter().enumerate().map(|(slot, &at)| (test.similarity(&self.after[at]), slot));
            let best = scores.max().filter(|(similarity, _)| *similarity >= MIN_SIMILARITY);
            *partner = best.map(|(_, slot)| free.swap_remove(slot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_with(name: &str, fingerprint: std::ops::Range<u64>) -> Test {
        Test { fingerprint: fingerprint.collect(), ..Test::whole_file(name, b"") }
    }

    /// A comparison costs one more than its words, so that even empty bodies use up the budget.
    #[test]
    fn similarity_search_stops_at_its_budget() {
        let paired_among = |count| {
            let mut after: Vec<_> = (1..count).map(|_| test_with("other", 0..0)).collect();
            after.insert(0, test_with("new", 1..2001));
            pair(&[test_with("old", 0..2000)], &after)[0]
        };
        assert_eq!([10, MAX_COMPARED_WORDS / 2000].map(paired_among), [Some(0), None]);
    }
}
