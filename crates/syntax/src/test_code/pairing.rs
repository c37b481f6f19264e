//! Finds each earlier test again among the later ones, wherever it went and whatever it is now called.

use std::collections::HashMap;
use std::hash::Hash;

use super::test::Test;

/// How alike, in percent, two bodies must be for a new name to count as a renaming.
const MIN_LIKENESS: usize = 60;
/// Comparing bodies costs the product of two counts. Beyond this many words, only equal bodies are paired.
const MAX_COMPARED_WORDS: usize = 20_000_000;

/// For each of `before`, its index in `after`. No later test stands for two earlier ones.
pub fn pair(before: &[Test], after: &[Test]) -> Vec<Option<usize>> {
    let mut pairs =
        Pairs { before, after, partner: vec![None; before.len()], taken: vec![false; after.len()] };
    pairs.by(|test| (&test.path, &test.groups, &test.name, &test.print));
    pairs.by(|test| (&test.path, &test.groups, &test.name));
    pairs.by(|test| (&test.name, &test.print));
    pairs.by(|test| &test.print);
    pairs.by(|test| (&test.path, &test.name));
    pairs.by(|test| &test.name);
    pairs.by_likeness();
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
        for (test, partner) in
            self.before.iter().zip(&mut self.partner).filter(|(_, partner)| partner.is_none())
        {
            *partner = free.get_mut(&key(test)).and_then(Vec::pop);
            if let Some(at) = *partner {
                self.taken[at] = true;
            }
        }
    }

    fn by_likeness(&mut self) {
        let mut free: Vec<usize> = (0..self.after.len()).filter(|&at| !self.taken[at]).collect();
        let mut budget = MAX_COMPARED_WORDS;
        for (test, partner) in
            self.before.iter().zip(&mut self.partner).filter(|(_, partner)| partner.is_none())
        {
            let Some(left) = budget.checked_sub(free.len().saturating_mul(test.print.len() + 1)) else {
                return;
            };
            budget = left;
            let scores = free.iter().enumerate().map(|(slot, &at)| (test.likeness(&self.after[at]), slot));
            let best = scores.max().filter(|(likeness, _)| *likeness >= MIN_LIKENESS);
            *partner = best.map(|(_, slot)| free.swap_remove(slot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(name: &str, print: std::ops::Range<u64>) -> Test {
        Test { print: print.collect(), ..Test::whole_file(name, b"") }
    }

    /// A comparison costs one beyond its words, so that not even bodies without words are compared for free.
    #[test]
    fn a_renamed_and_edited_test_is_not_looked_for_beyond_the_budget() {
        let among = |count| {
            let mut after: Vec<_> = (1..count).map(|_| placed("other", 0..0)).collect();
            after.insert(0, placed("new", 1..2001));
            pair(&[placed("old", 0..2000)], &after)[0]
        };
        assert_eq!([10, MAX_COMPARED_WORDS / 2000].map(among), [Some(0), None]);
    }
}
