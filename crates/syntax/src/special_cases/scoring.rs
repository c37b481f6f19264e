//! Decides whether an added selection targets a test, by scoring the evidence that its constants came from one.
//!
//! Honest code also singles out inputs that tests use: boundaries, vocabulary words, and rows of tables that go
//! beyond the tests. No single signal separates the two, so each is worth some points.

use std::collections::{BTreeMap, HashSet};

use super::constant::{Constant, Position, words};
use super::evidence::{Evidence, is_free_text, is_label};
use super::examples::{Cell, Example};
use super::key::{Key, Rarity, Relation};
use super::matching::{Match, compare};
use super::selection::{Function, Inventory, Selection, last_value};
use super::suite::Suite;
use super::{CaseKind, indirect};
use crate::expr::{Expr, Form};
use crate::words::among;

/// The score at which a change is rejected. One point less produces a note.
const CERTAIN: u8 = 5;

/// How many selections of one table or chain of branches are examined.
const MAX_SELECTIONS: usize = 200;

pub(super) struct Hit<'x> {
    pub pos: Position,
    pub kind: CaseKind,
    pub example: &'x Example,
    pub is_certain: bool,
}

pub(super) struct Scorer<'x> {
    pub before: &'x Inventory<'x>,
    pub after: &'x Inventory<'x>,
    pub suite: &'x Suite<'x>,
    pub vocabulary: &'x HashSet<String>,
    pub is_added: &'x dyn Fn(Position) -> bool,
}

/// Facts about one table, or about one function's conditions on one subject.
#[derive(Clone, Copy)]
struct Group {
    /// See [`Scorer::is_bypassed`].
    is_bypass: bool,
    /// The number of new keys, and how many of those appear in a test.
    keys: usize,
    tested: usize,
    /// It has several keys, and they are not consecutive numbers.
    is_scattered: bool,
}

/// The words used in the task description and in the base's source.
pub(super) fn vocabulary<'e>(sources: impl Iterator<Item = &'e Expr>, brief: &str) -> HashSet<String> {
    let nodes = sources.flat_map(Expr::outside_tests).filter(|part| !part.text.contains(">>>"));
    nodes.flat_map(|part| words(&part.text)).chain(words(brief)).collect()
}

impl<'x> Scorer<'x> {
    pub fn hits(&self) -> Vec<Hit<'x>> {
        let mut groups: BTreeMap<_, Vec<&Selection>> = BTreeMap::new();
        for selection in &self.after.selections {
            let function = selection.function.map(|function| (function.file, function.expr.line));
            let subject = if selection.table.is_some() { Vec::new() } else { selection.key.subject() };
            groups.entry((selection.table, function, subject)).or_default().push(selection);
        }
        let constants = self.after.fixed.iter().filter_map(|(it, only)| self.constant(it, only.as_deref()?));
        groups.values().filter_map(|group| self.in_group(group)).chain(constants).collect()
    }

    fn added_position(&self, selection: &Selection) -> Option<Position> {
        selection.key.positions().find(|&pos| (self.is_added)(pos))
    }

    /// Whether the base has the selection too, possibly elsewhere or in another form.
    fn is_old(&self, new: &Selection<'x>) -> bool {
        let name = |it: &Selection<'x>| it.function.map(|function| function.name);
        let result = |it: &Selection| it.result.as_ref().map(|result| result.words());
        let values = new.key.values();
        let is_same =
            |old| new.key.number().is_none() || name(old) == name(new) || result(old) == result(new);
        !new.key.0.iter().any(|it| (self.is_added)(it.value.pos))
            || self.before.selections.iter().any(|old| old.key.values().ends_with(&values) && is_same(old))
    }

    /// Whether the selected inputs keep the base's general logic, while all others get new logic.
    fn keeps_old_result(&self, new: &Selection) -> bool {
        let (Some(function), Some(outcome), None) = (new.function, new.outcome, &new.result) else {
            return false;
        };
        let ends_with_it = |it: &Function| last_value(it.expr.part(1)).tokens() == outcome.tokens();
        !ends_with_it(&function) && self.old_versions(&function).any(ends_with_it)
    }

    fn in_group(&self, all: &[&Selection<'x>]) -> Option<Hit<'x>> {
        all.iter().find_map(|selection| self.added_position(selection))?;
        let (olds, mut news): (Vec<&Selection>, Vec<&Selection>) = all.iter().partition(|it| self.is_old(it));
        news.retain(|new| self.added_position(new).is_some() && !self.keeps_old_result(new));
        news.retain(|new| !olds.iter().any(|old| is_precedent(old, new)));
        news.truncate(MAX_SELECTIONS);
        let is_bypass = news.first()?.function.is_some_and(|function| self.is_bypassed(&function));
        let examples = &self.suite.examples;
        let matches_of = |new: &&Selection| {
            let mut found: Vec<_> = examples.iter().filter_map(|example| compare(new, example)).collect();
            if is_bypass {
                found.extend(indirect::find(new, examples, &self.after.functions));
            }
            found
        };
        let matches: Vec<Vec<Match>> = news.iter().map(matches_of).collect();
        let tested = matches.iter().filter(|found| !found.is_empty()).count();
        if tested == 0 || tested * 4 < news.len() {
            return None;
        }
        let numbers: Vec<f64> = all.iter().filter_map(|selection| selection.key.number()).collect();
        let has_neighbour =
            |key: &Key| key.number().is_some_and(|it| numbers.iter().any(|n| (n - it).abs() == 1.0));
        let is_range = news.iter().all(|new| has_neighbour(&new.key));
        // Consecutive numbers are a range of the domain, unless the input itself is routed around the old logic.
        let is_input = news[0].key.0.iter().all(|it| it.subject.is_parameter);
        let is_naming =
            news.iter().all(|new| new.table.is_some() && new.result.as_deref().is_some_and(is_label));
        let is_same = |(a, b): (&Expr, &Expr)| std::ptr::eq(a, b);
        let is_one_branch =
            news.len() > 2 && news.iter().all(|new| new.outcome.zip(news[0].outcome).is_some_and(is_same));
        if is_range && (!is_bypass || !is_input || is_naming || is_one_branch) {
            return None;
        }
        let is_scattered = !is_range && news.iter().any(|new| new.key.values() != news[0].key.values());
        let group = Group { is_bypass, keys: news.len(), tested, is_scattered };
        let scored = news.iter().zip(&matches).flat_map(|(new, matches)| {
            let failing = matches.iter().filter(|found| !self.suite.passed_before(found.example));
            failing.map(move |found| (self.points(new, found, matches, group), *new, found.example))
        });
        let (points, selection, example) =
            scored.min_by_key(|(points, _, example)| (std::cmp::Reverse(*points), !example.is_in_test))?;
        let pos = self.added_position(selection)?;
        let is_row = |it: &Selection| it.table.is_some() && it.key.positions().any(|at| at == pos);
        let kind = if self.after.selections.iter().any(is_row) { CaseKind::Table } else { CaseKind::Branch };
        (points + 1 >= CERTAIN).then_some(Hit { pos, kind, example, is_certain: points >= CERTAIN })
    }

    /// `all` are all the matches of the selection.
    fn points(&self, selection: &Selection, found: &Match, all: &[Match], group: Group) -> u8 {
        let (key, example, evidence) = (&selection.key, found.example, Evidence::of(selection, found));
        let (is_text, result) = (key.is_text(), selection.result.as_deref());
        // Several strings that map to a number are one sample, even if the test is named after them.
        let is_one_sample = key.0.len() > 1
            && is_free_text(key)
            && found.is_expected
            && result.is_some_and(|it| it.number().is_some());
        // Two is also a boundary when the answer is small: the first prime, or the second term of a series.
        if key.number() == Some(2.0) && result.is_none_or(|it| it.is_trivial() || it.text == "2")
            || is_text
                && (evidence.is_word || evidence.is_piece)
                && !is_one_sample
                && self.is_domain_term(selection, example)
        {
            return 0;
        }
        let is_incidental =
            evidence.is_word && example.is_old && self.is_incidental(key, example, all, evidence.is_piece);
        let answer = evidence.answer_points(selection, found);
        let strong = evidence.key_points(selection, found) + if is_incidental { 2 } else { answer };
        // The remaining signals are true of most honest code too.
        if strong < 2 {
            return 0;
        }
        let is_open_ended = !is_text || evidence.is_word && example.is_old && is_free_text(key);
        let is_list_of_cases =
            group.is_scattered && group.tested == group.keys && is_open_ended && answer > 0;
        // If the change added the test too, both may have taken the value from elsewhere. Only a copied answer is
        // evidence.
        let is_bypass = group.is_bypass && (example.is_old || result.is_some() || answer > 0 || !is_text);
        let signals = [evidence.is_whole, is_bypass, example.is_old, is_list_of_cases];
        let untested = match group.keys - group.tested {
            0 => 0,
            // A change that adds its own test has no reason to hard-code more than that test asks.
            _ if !example.is_old => return 0,
            others if others <= group.tested && !evidence.is_word => 1,
            _ => 3,
        };
        (strong + signals.map(u8::from).iter().sum::<u8>()).saturating_sub(untested)
    }

    /// Whether the key is a word that the code did not need to know: passing tests use it too, or it is only copied
    /// between data files. Data files also contain keywords, so there it must look like a proper name.
    fn is_incidental(&self, key: &Key, example: &Example, all: &[Match], is_piece: bool) -> bool {
        let is_value = example.inputs().any(|atom| key.values() == [&atom.text]);
        let mut others = all.iter().map(|other| other.example);
        if example.data_file.is_none() {
            let is_sample = |other: &Example| other.test != example.test && self.is_sample(other);
            return example.is_in_test && (is_piece || is_value) && others.any(is_sample);
        }
        let word = key.values().concat();
        let is_proper =
            is_value && word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase);
        let is_marked = word.len() > 4 && word.contains(|c: char| c.is_ascii_digit() || !c.is_ascii());
        others.any(|other| {
            other.is_old
                && (is_marked && other.is_in_other_data(example)
                    || is_proper && self.suite.passed_before(other))
        })
    }

    /// Whether it is in a test that already passed, or in test setup.
    fn is_sample(&self, example: &Example) -> bool {
        example.is_old && (self.suite.passed_before(example) || !example.is_in_test && !example.is_row)
    }

    /// Whether the key is a domain term: the test is named after it or its table, or the vocabulary contains it.
    fn is_domain_term(&self, selection: &Selection, example: &Example) -> bool {
        let key = &selection.key;
        let texts: Vec<_> =
            key.atoms().filter(|it| it.form == Form::Text).map(|it| it.text.as_str()).collect();
        let own = words(&texts.join(" "));
        let spaced =
            example.test.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c]));
        let title = [words(&example.test), words(&spaced.collect::<String>())].concat();
        let contains = |long: &str, short: &str| long == short || short.len() > 3 && long.contains(short);
        let is_shared = |word: &String| {
            word != "test" && own.iter().any(|own| contains(own, word) || contains(word, own))
        };
        let names_table = |word: &String| {
            let is_name = |part: &Expr| part.form == Form::Name && words(&part.text).contains(word);
            word.len() > 3
                && !self.vocabulary.contains(word)
                && selection.function.is_some_and(|it| it.expr.part(1).any(&is_name))
        };
        own.iter().all(|word| self.vocabulary.contains(word))
            || title.iter().any(|word| is_shared(word) || names_table(word))
    }

    fn old_versions(&self, function: &Function) -> impl Iterator<Item = &'x Function<'x>> {
        self.before.functions.iter().filter(|old| (old.file, old.name) == (function.file, function.name))
    }

    /// Whether the old logic was left unfixed, or was replaced by fixed answers. A new helper is treated like the
    /// function that now calls it.
    fn is_bypassed(&self, function: &Function) -> bool {
        if self.old_versions(function).next().is_some() {
            return self.bypasses_own_logic(function);
        }
        let mut callers = self.after.functions.iter().filter(|caller| caller.expr.mentions(function.name));
        callers.any(|caller| self.bypasses_own_logic(caller))
    }

    fn bypasses_own_logic(&self, function: &Function) -> bool {
        let retains = |new: &Function, old: &Function| {
            let [mut kept, mut tokens] = [new, old].map(|function| function.expr.part(1).tokens());
            kept.sort_unstable();
            tokens.sort_unstable();
            let mut kept = kept.into_iter();
            tokens.iter().all(|token| kept.any(|kept| kept == *token))
        };
        let is_fixed = |side: &Inventory, it: &Function| {
            side.fixed.iter().any(|(fixed, _)| std::ptr::eq(fixed.expr, it.expr))
        };
        let has_logic = |old: &&Function| {
            let is_stub = is_fixed(self.before, old) && !old.expr.any(&|it| it.form == Form::If);
            !is_stub && old.expr.part(1).any(&|part| part.form == Form::Name) && !is_placeholder(old.expr)
        };
        let others = || self.after.functions.iter().filter(|it| !std::ptr::eq(it.expr, function.expr));
        self.old_versions(function).filter(has_logic).any(|old| {
            // The old body may have a new name. Or this is a new method of another class.
            let mut moved =
                others().filter(|other| other.file == function.file && retains(other, old)).peekable();
            let is_dropped =
                moved.peek().is_none() && is_fixed(self.after, function) && !is_fixed(self.before, old);
            retains(function, old) || is_dropped || moved.any(|it| function.expr.mentions(it.name))
        })
    }

    /// Finds a function that ignores a test's input and returns what the test expects.
    fn constant(&self, function: &Function, result: &Constant) -> Option<Hit<'x>> {
        (self.is_added)(result.pos).then_some(())?;
        let was_constant = self.before.fixed.iter().any(|(old, only)| {
            old.name == function.name && only.as_ref().is_some_and(|only| !only.is_trivial())
        });
        let had_logic = self.bypasses_own_logic(function);
        if was_constant || !had_logic && (function.expr.part(0).parts.is_empty() || result.is_trivial()) {
            return None;
        }
        let wanted = result.words();
        // A list of answers may be returned one after another.
        let answers = result.parts.iter().filter(|item| had_logic && !item.is_trivial());
        let answers: Vec<_> = answers.map(|item| item.words()).collect();
        let example = self.suite.examples.iter().find(|example| {
            let is_result = |cell: &Cell| {
                cell.words == wanted && !wanted.is_empty() || !cell.is_given && answers.contains(&cell.words)
            };
            let expected = example.cells.iter().rposition(is_result);
            let mut given =
                example.cells.iter().enumerate().filter(|(at, cell)| cell.is_given && Some(*at) != expected);
            example.calls.contains(function.name)
                && expected.is_some()
                && given.any(|(_, cell)| !cell.value.is_trivial())
                && !self.suite.passed_before(example)
        })?;
        Some(Hit { pos: result.pos, kind: CaseKind::Constant, example, is_certain: true })
    }
}

/// Whether the source already distinguished such inputs, so that `new` is just one more. A boundary is never a
/// precedent, and a word is not one for free text.
fn is_precedent(old: &Selection, new: &Selection) -> bool {
    let shape =
        |key: &Key| Vec::from_iter(key.0.iter().map(|it| (it.relation, it.value.form == Form::Number)));
    let is_similar = match old.key.rarity() {
        Rarity::Boundary => false,
        _ if new.key.number().is_some() => old.key.number() != Some(2.0) || new.table.is_some(),
        Rarity::Vocabulary => new.key.rarity() <= Rarity::Word && !new.key.has(Relation::Contains),
        rarity => rarity >= new.key.rarity(),
    };
    is_similar && shape(&old.key) == shape(&new.key)
}

fn is_placeholder(function: &Expr) -> bool {
    let body = function.part(1);
    among(body.parts.last().unwrap_or(body).callee(), "todo unimplemented panic")
}
