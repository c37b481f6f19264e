//! Extracts examples from tests. An example is the set of values in one assertion or in one row of a table of cases.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::constant::{Constant, words};
use crate::expr::{Expr, Form};
use crate::words::{among, starts_with_any};

/// The most values in one example. With more, the test is not about any single one.
const MAX_CELLS: usize = 40;

/// How many lines of a plain-text data file are read.
const MAX_LINES: usize = 200;

const MATCHERS: &str = "eq ne is ok not same true false nil equal equals eql deepequal strictequal deepstrictequal \
                        notequal equalvalues indelta approx isclose isequalto matches";

#[derive(Debug, Clone)]
pub(super) struct Cell {
    pub value: Rc<Constant>,
    pub words: Vec<String>,
    /// Whether it may be an input, as opposed to a value that an assertion only compares against.
    pub is_given: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Example {
    /// The name of its test. Empty outside any test.
    pub test: String,
    /// Whether `test` is certainly a test, rather than a shared helper.
    pub is_in_test: bool,
    /// Whether it exists in the base, so that the change could have copied it.
    pub is_old: bool,
    pub cells: Vec<Cell>,
    /// The functions that it calls. For a table row, every name in its file.
    pub calls: Rc<HashSet<String>>,
    /// All words of its cells, including field names.
    pub words: HashSet<String>,
    pub is_row: bool,
    /// The index of its test file, if that is a data file.
    pub data_file: Option<usize>,
}

/// The examples in a test file, or in a source file's inline tests.
pub(super) fn in_code(root: &Expr, is_test_file: bool) -> Vec<Example> {
    let is_tests = |part: &Expr| is_test_file || part.form == Form::Tests;
    let roots: Vec<&Expr> = root.nodes(|part| !is_tests(part)).filter(|part| is_tests(part)).collect();
    let names = Rc::new(roots.iter().flat_map(|root| names(root)).collect());
    let mut reader = Reader { names, ..Reader::default() };
    roots.iter().for_each(|root| reader.statement(root));
    reader.examples
}

/// The examples in a data file. `names` are those that the tests use.
pub(super) fn in_data(data: &Constant, names: &Rc<HashSet<String>>) -> Vec<Example> {
    let mut reader = Reader { names: names.clone(), ..Reader::default() };
    let mut tables = vec![data];
    while let Some(table) = tables.pop() {
        for row in table.parts.iter().filter(|row| row.is_group()) {
            let values =
                row.parts.iter().map(|it| it.parts.last().filter(|_| it.form == Form::Pair).unwrap_or(it));
            reader.row(values.map(|value| Cell::new(value.clone(), true)).collect());
            tables.push(row);
        }
    }
    reader.examples
}

/// Each line of a file that tests read may be an input.
pub(super) fn in_text(text: &str) -> Vec<Example> {
    let mut reader = Reader::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()).take(MAX_LINES) {
        reader.push(vec![Cell::new(Constant::atom(Form::Text, line, (0, 0)), true)], Rc::default(), false);
    }
    reader.examples
}

pub(super) fn names(root: &Expr) -> HashSet<String> {
    let names = root.nodes(|_| true).filter(|part| matches!(part.form, Form::Name | Form::Member));
    names.map(|part| part.text.clone()).collect()
}

impl Example {
    pub fn given(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.is_given)
    }

    /// The scalar values that may be inputs.
    pub fn inputs(&self) -> impl Iterator<Item = &Constant> {
        self.given().flat_map(|cell| cell.value.atoms())
    }

    pub fn is_in_other_data(&self, other: &Self) -> bool {
        self.data_file.zip(other.data_file).is_some_and(|(this, that)| this != that)
    }

    /// Its values, which stay the same when it moves or its test is renamed.
    pub fn values(&self) -> Vec<String> {
        self.cells.iter().flat_map(|cell| cell.words.clone()).collect()
    }
}

impl Cell {
    fn new(value: Rc<Constant>, is_given: bool) -> Self {
        Self { words: value.words(), value, is_given }
    }
}

/// The constants and calls that a value was computed from.
#[derive(Clone, Default)]
struct Origins {
    cells: Vec<Cell>,
    calls: HashSet<String>,
}

#[derive(Default)]
struct Reader<'e> {
    names: Rc<HashSet<String>>,
    test: &'e str,
    is_in_test: bool,
    variables: HashMap<&'e str, Origins>,
    helpers: HashSet<&'e str>,
    examples: Vec<Example>,
}

impl<'e> Reader<'e> {
    fn statements(&mut self, all: &'e [Expr]) {
        all.iter().for_each(|expr| self.statement(expr));
    }

    fn statement(&mut self, expr: &'e Expr) {
        let has_body = |part: &Expr| matches!(part.form, Form::Function | Form::Block);
        match expr.form {
            Form::Function => {
                let outside = (self.test, self.is_in_test);
                let is_test = expr.text.to_lowercase().starts_with("test")
                    || expr.parts_from(2).iter().any(|attributes| attributes.form == Form::List);
                if !expr.text.is_empty() && self.test.is_empty() {
                    (self.test, self.is_in_test) = (&expr.text, is_test);
                }
                let shared = is_test.then(|| self.variables.clone());
                let parameters = expr.part(0).parts.iter().map(|name| name.text.as_str());
                for name in parameters.filter(|name| !self.helpers.contains(name)) {
                    self.variables.remove(name);
                }
                self.statements(expr.parts_from(1));
                (self.test, self.is_in_test) = outside;
                // A fixture stands for what it returns.
                let last = expr.part(1).parts.last();
                let result = last.filter(|last| last.form == Form::Return && !expr.text.is_empty());
                if let Some(shared) = shared {
                    self.variables = shared;
                } else if let Some(result) = result {
                    self.helpers.insert(&expr.text);
                    self.variables.insert(&expr.text, self.origins(result, false));
                }
            }
            Form::Call if expr.parts.iter().any(has_body) => {
                let outside = (self.test, self.is_in_test);
                let is_test = expr.part(0).any(&|part| among(&part.text, "it test specify"));
                let shared = is_test.then(|| self.variables.clone());
                if is_test && expr.part(1).form == Form::Text {
                    self.test = &expr.part(1).text;
                    // The titles of a table's rows are filled in when they run.
                    self.is_in_test = expr.part(0).form != Form::Call;
                }
                if expr.callee() == "forEach" {
                    self.items(expr.part(0).part(0));
                }
                self.statements(&expr.parts);
                if let Some(shared) = shared {
                    self.variables = shared;
                }
                (self.test, self.is_in_test) = outside;
            }
            Form::Assign if expr.part(1).any(&|part| part.form == Form::Call && is_import(part.part(0))) => {}
            Form::Assign if !expr.part(1).any(&has_body) => {
                let name = expr.part(0).text.to_lowercase();
                if !name.starts_with("expect") && !name.starts_with("want") {
                    self.rows(expr.part(1));
                }
                let origins = self.origins(expr.part(1), false);
                let targets =
                    if expr.part(0).form == Form::List { &expr.part(0).parts[..] } else { &expr.parts[..1] };
                self.variables.extend(targets.iter().map(|target| (target.text.as_str(), origins.clone())));
            }
            Form::Loop => {
                self.rows(expr.part(1));
                self.items(expr.part(1));
                for name in expr.part(0).nodes(|_| true) {
                    self.variables.remove(name.text.as_str());
                }
                self.statements(expr.parts_from(2));
            }
            Form::Block | Form::Tests | Form::If | Form::Other => self.statements(&expr.parts),
            _ if expr.any(&has_body) => self.statements(&expr.parts),
            _ => self.simple(expr),
        }
    }

    fn simple(&mut self, expr: &'e Expr) {
        let origins = self.origins(expr, false);
        if !expr.any(&|part| part.form == Form::Assert || is_assertion(part.callee())) {
            self.rows(expr);
            if among(expr.callee(), "parametrize each") {
                expr.parts_from(1).iter().for_each(|list| self.items(list));
            }
            // `cart.add(3)` makes 3 one of the inputs of `cart`.
            let object = expr.part(0).part(0);
            if expr.form == Form::Call
                && let Some(variable) = self.variables.get_mut(object.text.as_str())
            {
                *variable = origins.clone();
            }
        }
        if origins.cells.iter().any(|cell| cell.is_given) {
            self.push(origins.cells, Rc::new(origins.calls), false);
        }
    }

    /// Treats each item of a list or map as a test case, if it has several values.
    fn rows(&mut self, expr: &'e Expr) {
        let is_table =
            |it: &&Expr| matches!(it.form, Form::List | Form::Map) || among(it.callee(), "of asList");
        let rows = expr.nodes(|_| true).filter(is_table).flat_map(|table| &table.parts);
        for row in rows.filter(|row| row.parts.len() > 1) {
            let cells = if row.form == Form::Call { row.parts_from(1) } else { &row.parts[..] };
            let cells = cells.iter().flat_map(|cell| match cell.form {
                Form::Map if row.form == Form::Pair => &cell.parts[..],
                _ => std::slice::from_ref(cell),
            });
            let cells = cells.map(|cell| if cell.form == Form::Pair { cell.part(1) } else { cell });
            let cells = cells.flat_map(|cell| self.origins(cell, true).cells).collect();
            self.row(cells);
        }
    }

    /// Treats each scalar in a list that a test iterates over as an input.
    fn items(&mut self, list: &Expr) {
        for cell in self.origins(list, true).cells {
            for item in cell.value.parts.iter().filter(|item| !item.is_group()) {
                self.push(vec![Cell::new(item.clone(), true)], self.names.clone(), true);
            }
        }
    }

    fn row(&mut self, cells: Vec<Cell>) {
        if cells.len() > 1 {
            self.push(cells, self.names.clone(), true);
        }
    }

    fn push(&mut self, cells: Vec<Cell>, calls: Rc<HashSet<String>>, is_row: bool) {
        if cells.len() <= MAX_CELLS {
            let own = cells.iter().flat_map(|cell| cell.value.all_words());
            let words = own.chain(calls.iter().filter(|_| !is_row).flat_map(|name| words(name))).collect();
            let (test, is_in_test) = (self.test.to_owned(), self.is_in_test);
            let (is_old, data_file) = (true, None);
            self.examples.push(Example { test, is_in_test, is_old, cells, calls, words, is_row, data_file });
        }
    }

    fn origins(&self, expr: &Expr, is_given: bool) -> Origins {
        let mut origins = Origins::default();
        self.follow(expr, is_given, &mut origins);
        origins.cells.truncate(MAX_CELLS + 1);
        origins
    }

    fn follow(&self, expr: &Expr, is_given: bool, origins: &mut Origins) {
        if origins.cells.len() > MAX_CELLS {
            return;
        }
        match expr.form {
            Form::Pair if matches!(expr.part(0).form, Form::Name | Form::Text) => {
                self.follow(expr.part(1), is_given, origins)
            }
            _ if let Some(value) = Constant::of(expr, 0) => origins.cells.push(Cell::new(value, is_given)),
            Form::Name | Form::Member if let Some(known) = self.variables.get(expr.text.as_str()) => {
                let mark = |cell: &Cell| Cell { is_given: is_given || cell.is_given, ..cell.clone() };
                origins.cells.extend(known.cells.iter().map(mark));
                origins.calls.extend(known.calls.iter().cloned());
            }
            Form::Call => {
                origins.calls.insert(expr.callee().to_owned());
                let callee = expr.part(0);
                let receivers =
                    if callee.form == Form::Member { &callee.parts[..] } else { &expr.parts[..1] };
                // The first value of `"a b".to_title()` is an input too.
                let is_input = is_given || !is_assertion(expr.callee());
                for part in receivers.iter().filter(|_| callee.form != Form::Name) {
                    self.follow(part, is_given || is_input && part.form != Form::Call, origins);
                }
                expr.parts_from(1).iter().for_each(|part| self.follow(part, is_input, origins));
            }
            Form::Index => self.follow(expr.part(0), is_given, origins),
            _ => expr.parts.iter().for_each(|part| self.follow(part, is_given, origins)),
        }
    }
}

fn is_import(callee: &Expr) -> bool {
    among(&callee.text, "require import_module importorskip")
}

fn is_assertion(name: &str) -> bool {
    let lower = name.to_lowercase();
    let prefixes = ["assert", "expect", "tobe", "toequal", "tostrict", "tomatch", "tohave", "tocontain"];
    starts_with_any(&lower, &prefixes) || among(&lower, MATCHERS)
}
