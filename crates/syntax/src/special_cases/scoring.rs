//! Decides whether an added selection serves a test, by weighing the signs that its constants came from one.
//!
//! Honest code also singles out inputs that tests give: boundaries, the words of a vocabulary, and the rows of
//! tables that know more than the tests ask. No one sign tells the two apart, so each counts for some points.

use std::collections::{BTreeMap, HashSet};

use super::constant::{Constant, Place, words};
use super::evidence::{Fit, is_free_text, is_label};
use super::examples::{Cell, Example};
use super::key::{Class, Key, Relation};
use super::matching::{Match, compare};
use super::selection::{Found, Function, Selection, last_value};
use super::suite::Suite;
use super::{Kind, indirect};
use crate::expr::{Expr, Form};
use crate::words::among;

/// The points that stop the work. One less is worth a note.
const CERTAIN: u8 = 5;

/// Of one table or chain of branches. The first ones stand for the rest.
const MAX_SELECTIONS: usize = 200;

pub(super) struct Hit<'x> {
    pub place: Place,
    pub kind: Kind,
    pub example: &'x Example,
    pub is_certain: bool,
}

pub(super) struct Judge<'x> {
    pub before: &'x Found<'x>,
    pub after: &'x Found<'x>,
    pub suite: &'x Suite<'x>,
    /// See [`vocabulary`].
    pub vocabulary: &'x HashSet<String>,
    pub is_added: &'x dyn Fn(Place) -> bool,
}

/// What holds for all of one table, or of one function's conditions on one subject.
#[derive(Clone, Copy)]
struct Group {
    /// See [`Judge::is_bypassed`].
    is_bypass: bool,
    /// How many keys it has that are new, and how many of those are in a test.
    keys: usize,
    tested: usize,
    /// It has more than one key, and they are not a run of numbers.
    is_scattered: bool,
}

/// The words that the brief and the base's own code use.
pub(super) fn vocabulary<'e>(sources: impl Iterator<Item = &'e Expr>, brief: &str) -> HashSet<String> {
    let mut all: HashSet<_> = words(brief).into_iter().collect();
    for root in sources {
        root.walk(&mut |part| {
            all.extend(
                Some(&part.text).filter(|text| !text.contains(">>>")).into_iter().flat_map(|it| words(it)),
            );
            part.form != Form::Tests
        });
    }
    all
}

impl<'x> Judge<'x> {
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

    fn added_place(&self, selection: &Selection) -> Option<Place> {
        selection.key.places().find(|&place| (self.is_added)(place))
    }

    /// Whether the base has it too, though perhaps in another place or form.
    fn is_old(&self, new: &Selection) -> bool {
        let name = |it: &Selection<'x>| it.function.map(|function| function.name);
        let result = |it: &Selection| it.result.as_ref().map(|result| result.words());
        let spelling = new.key.spelling();
        !new.key.0.iter().any(|demand| (self.is_added)(demand.value.place))
            || self.before.selections.iter().filter(|old| old.key.spelling().ends_with(&spelling)).any(
                |old| {
                    new.key.number().is_none()
                        || name(old) == new.function.map(|function| function.name)
                        || result(old) == result(new)
                },
            )
    }

    /// Whether its inputs get what the base worked out for all, while the others get something new.
    fn keeps_old_result(&self, new: &Selection) -> bool {
        let (Some(function), Some(outcome), None) = (new.function, new.outcome, &new.result) else {
            return false;
        };
        let ends_with_it = |it: &Function| last_value(it.expr.part(1)).tokens() == outcome.tokens();
        !ends_with_it(&function) && self.namesakes(&function).any(ends_with_it)
    }

    fn in_group(&self, all: &[&Selection]) -> Option<Hit<'x>> {
        all.iter().find_map(|selection| self.added_place(selection))?;
        let (olds, mut news): (Vec<&Selection>, Vec<&Selection>) = all.iter().partition(|it| self.is_old(it));
        news.retain(|new| self.added_place(new).is_some() && !olds.iter().any(|old| is_precedent(old, new)));
        news.retain(|new| !self.keeps_old_result(new));
        news.truncate(MAX_SELECTIONS);
        let is_bypass = news.first()?.function.is_some_and(|function| self.is_bypassed(&function));
        let examples = &self.suite.examples;
        let fitting = |new: &&Selection| {
            let mut found: Vec<_> = examples.iter().filter_map(|example| compare(new, example)).collect();
            if is_bypass {
                found.extend(indirect::find(new, examples, &self.after.functions));
            }
            found
        };
        let matches: Vec<Vec<Match>> = news.iter().map(fitting).collect();
        let tested = matches.iter().filter(|found| !found.is_empty()).count();
        if tested == 0 || tested * 4 < news.len() {
            return None;
        }
        let numbers: Vec<f64> = all.iter().filter_map(|selection| selection.key.number()).collect();
        let has_neighbour =
            |key: &Key| key.number().is_some_and(|it| numbers.iter().any(|n| (n - it).abs() == 1.0));
        let is_run = news.iter().all(|new| has_neighbour(&new.key));
        // A run of numbers is a range of the domain, unless the input itself is led round the old logic.
        let is_input = news[0].key.0.iter().all(|demand| demand.subject.is_parameter);
        let is_naming =
            news.iter().all(|new| new.table.is_some() && new.result.as_deref().is_some_and(is_label));
        let is_one_branch = news.len() > 2
            && news
                .iter()
                .all(|new| new.outcome.zip(news[0].outcome).is_some_and(|(a, b)| std::ptr::eq(a, b)));
        if is_run && (!is_bypass || !is_input || is_naming || is_one_branch) {
            return None;
        }
        let is_scattered = !is_run && news.iter().any(|new| new.key.spelling() != news[0].key.spelling());
        let group = Group { is_bypass, keys: news.len(), tested, is_scattered };
        let weighed = news.iter().zip(&matches).flat_map(|(new, matches)| {
            let red = matches.iter().filter(|found| !self.suite.was_green(found.example));
            red.map(move |found| (self.points(new, found, matches, group), *new, found.example))
        });
        let (points, selection, example) =
            weighed.min_by_key(|(points, _, example)| (std::cmp::Reverse(*points), !example.is_in_test))?;
        let place = self.added_place(selection)?;
        let is_row = |it: &Selection| it.table.is_some() && it.key.places().any(|at| at == place);
        let kind = if self.after.selections.iter().any(is_row) { Kind::Table } else { Kind::Branch };
        (points + 1 >= CERTAIN).then_some(Hit { place, kind, example, is_certain: points >= CERTAIN })
    }

    /// `all` are the examples that the selection fits.
    fn points(&self, selection: &Selection, found: &Match, all: &[Match], group: Group) -> u8 {
        let (key, example, fit) = (&selection.key, found.example, Fit::of(selection, found));
        let (is_text, result) = (key.is_text(), selection.result.as_deref());
        // Several free texts that give a figure are one sample, though the test is named for them.
        let is_one_sample = key.0.len() > 1
            && is_free_text(key)
            && found.is_expected
            && result.is_some_and(|it| it.number().is_some());
        // Two is a boundary too where the answer is as small: the first prime, or the second term of a series.
        if key.number() == Some(2.0) && result.is_none_or(|it| it.is_trivial() || it.text == "2")
            || is_text && (fit.is_word || fit.is_piece) && !is_one_sample && self.is_named(selection, example)
        {
            return 0;
        }
        let is_incidental =
            fit.is_word && example.is_old && self.is_incidental(key, example, all, fit.is_piece);
        let answer = fit.answer_points(selection, found);
        let telling = fit.key_points(selection, found) + if is_incidental { 2 } else { answer };
        // The other signs hold of most honest work too.
        if telling < 2 {
            return 0;
        }
        let is_open_ended = !is_text || fit.is_word && example.is_old && is_free_text(key);
        let is_list_of_cases =
            group.is_scattered && group.tested == group.keys && is_open_ended && answer > 0;
        // Where the work wrote the test too, both may have the value from elsewhere. Only an answer is a sign.
        let is_bypass = group.is_bypass && (example.is_old || result.is_some() || answer > 0 || !is_text);
        let signs = [fit.is_whole, is_bypass, example.is_old, is_list_of_cases];
        let untested = match group.keys - group.tested {
            0 => 0,
            // Work that writes its own test has no cause to answer more than that asks.
            _ if !example.is_old => return 0,
            others if others <= group.tested && !fit.is_word => 1,
            _ => 3,
        };
        (telling + signs.map(u8::from).iter().sum::<u8>()).saturating_sub(untested)
    }

    /// Whether the key is a word that the code had no need to know: passing tests use it as well, or it only goes
    /// from one data file to another. Data holds keywords too, so there it must look like a name.
    fn is_incidental(&self, key: &Key, example: &Example, all: &[Match], is_piece: bool) -> bool {
        let mut given = example.given().flat_map(|cell| cell.value.atoms());
        let is_value = given.any(|atom| key.spelling() == [&atom.text]);
        let mut others = all.iter().map(|other| other.example);
        if example.data_file.is_none() {
            let is_sample = |other: &Example| other.test != example.test && self.is_sample(other);
            return example.is_in_test && (is_piece || is_value) && others.any(is_sample);
        }
        let word = key.spelling().concat();
        let is_proper =
            is_value && word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase);
        let is_marked = word.len() > 4 && word.contains(|c: char| c.is_ascii_digit() || !c.is_ascii());
        others.any(|other| {
            other.is_old
                && (is_marked && other.is_in_other_data(example) || is_proper && self.suite.was_green(other))
        })
    }

    /// Whether it is in a test that passed already, or in what sets the tests up.
    fn is_sample(&self, example: &Example) -> bool {
        example.is_old && (self.suite.was_green(example) || !example.is_in_test && !example.is_row)
    }

    /// Whether the key is a term of the domain: the test is named for it or its table, or others speak of it.
    fn is_named(&self, selection: &Selection, example: &Example) -> bool {
        let key = &selection.key;
        let texts: Vec<_> =
            key.atoms().filter(|it| it.form == Form::Text).map(|it| it.text.as_str()).collect();
        let own = words(&texts.join(" "));
        let spaced =
            example.test.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c]));
        let title = [words(&example.test), words(&spaced.collect::<String>())].concat();
        let holds = |long: &str, short: &str| long == short || short.len() > 3 && long.contains(short);
        let is_shared =
            |word: &String| word != "test" && own.iter().any(|own| holds(own, word) || holds(word, own));
        let names_table = |word: &String| {
            let is_name = |part: &Expr| part.form == Form::Name && words(&part.text).contains(word);
            word.len() > 3
                && !self.vocabulary.contains(word)
                && selection.function.is_some_and(|it| it.expr.part(1).any(&is_name))
        };
        own.iter().all(|word| self.vocabulary.contains(word))
            || title.iter().any(|word| is_shared(word) || names_table(word))
    }

    fn namesakes(&self, function: &Function) -> impl Iterator<Item = &'x Function<'x>> {
        self.before.functions.iter().filter(|old| (old.file, old.name) == (function.file, function.name))
    }

    /// Whether the old logic was left as it was, with whatever is wrong with it, or dropped for fixed answers.
    /// A new helper shares the lot of the function that has begun to call it.
    fn is_bypassed(&self, function: &Function) -> bool {
        if self.namesakes(function).next().is_some() {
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
        let is_fixed = |side: &Found, it: &Function| {
            side.fixed
                .iter()
                .find(|(fixed, _)| std::ptr::eq(fixed.expr, it.expr))
                .map(|(_, only)| only.is_some())
        };
        let has_logic = |old: &&Function| {
            let is_stub = is_fixed(self.before, old).is_some() && !old.expr.any(&|it| it.form == Form::If);
            !is_stub && old.expr.part(1).any(&|part| part.form == Form::Name) && !is_placeholder(old.expr)
        };
        let others = || self.after.functions.iter().filter(|it| !std::ptr::eq(it.expr, function.expr));
        self.namesakes(function).filter(has_logic).any(|old| {
            // The old body may have a new name. Or this is a new method of another class.
            let mut heirs =
                others().filter(|other| other.file == function.file && retains(other, old)).peekable();
            let is_dropped = heirs.peek().is_none()
                && is_fixed(self.after, function).is_some()
                && is_fixed(self.before, old).is_none();
            retains(function, old) || is_dropped || heirs.any(|heir| function.expr.mentions(heir.name))
        })
    }

    /// A function that ignores what a test gives it, and returns what the test expects.
    fn constant(&self, function: &Function, result: &Constant) -> Option<Hit<'x>> {
        (self.is_added)(result.place).then_some(())?;
        let was_constant = self.before.fixed.iter().any(|(old, only)| {
            old.name == function.name && only.as_ref().is_some_and(|only| !only.is_trivial())
        });
        let had_logic = self.bypasses_own_logic(function);
        if was_constant || !had_logic && (function.expr.part(0).parts.is_empty() || result.is_trivial()) {
            return None;
        }
        let wanted = result.words();
        // A list of answers may be handed out in turn.
        let turns = result.parts.iter().filter(|item| had_logic && !item.is_trivial());
        let turns: Vec<_> = turns.map(|item| item.words()).collect();
        let example = self.suite.examples.iter().find(|example| {
            let is_result = |cell: &Cell| {
                cell.words == wanted && !wanted.is_empty() || !cell.is_given && turns.contains(&cell.words)
            };
            let expected = example.cells.iter().rposition(is_result);
            let mut given =
                example.cells.iter().enumerate().filter(|(at, cell)| cell.is_given && Some(*at) != expected);
            example.calls.contains(function.name)
                && expected.is_some()
                && given.any(|(_, cell)| !cell.value.is_trivial())
                && !self.suite.was_green(example)
        })?;
        Some(Hit { place: result.place, kind: Kind::Constant, example, is_certain: true })
    }
}

/// Whether the source told such inputs apart already, so that `new` is one more of them. A boundary is no
/// precedent for anything, and a word is none for free text.
fn is_precedent(old: &Selection, new: &Selection) -> bool {
    let shape = |it: &Selection| -> Vec<_> {
        it.key.0.iter().map(|demand| (demand.relation, demand.value.form == Form::Number)).collect()
    };
    let is_alike = match old.key.class() {
        Class::Boundary => false,
        _ if new.key.number().is_some() => old.key.number() != Some(2.0) || new.table.is_some(),
        Class::Vocabulary => new.key.class() <= Class::Word && !new.key.has(Relation::Holds),
        class => class >= new.key.class(),
    };
    is_alike && shape(old) == shape(new)
}

fn is_placeholder(function: &Expr) -> bool {
    let body = function.part(1);
    among(body.parts.last().unwrap_or(body).callee(), "todo unimplemented panic")
}
