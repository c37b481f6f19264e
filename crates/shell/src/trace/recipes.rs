//! Reads a Makefile or a justfile far enough to list the shell text that a target runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{MAX_WORD_BYTES, UNKNOWN};
use crate::among;

/// Variables and targets that change how every recipe is run.
const SPECIAL: &str = "SHELL .SHELLFLAGS MAKEFLAGS GNUMAKEFLAGS PATH .IGNORE .ONESHELL .RECIPEPREFIX";

/// What some targets would do.
pub(super) struct Plan {
    /// Each recipe line, and whether its failure counts.
    pub lines: Vec<(String, bool)>,
    /// What else decides whether and how those lines run.
    pub settings: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Dialect {
    #[default]
    Make,
    Just,
}

struct Rule<'a> {
    prerequisites: &'a str,
    /// The conditionals that some of its lines are in.
    conditions: BTreeSet<&'a str>,
    lines: Vec<&'a str>,
}

#[derive(Default)]
pub(super) struct Recipes<'a> {
    dialect: Dialect,
    rules: Vec<Rule<'a>>,
    targets: BTreeMap<&'a str, Vec<usize>>,
    default: Option<&'a str>,
    variables: BTreeMap<&'a str, String>,
    exported: Vec<&'a str>,
    settings: Vec<&'a str>,
    open_conditions: Vec<&'a str>,
    pub includes: Vec<&'a str>,
}

impl<'a> Recipes<'a> {
    /// `text` has its continued lines already joined.
    pub fn parse(text: &'a str, dialect: Dialect) -> Self {
        let variables = BTreeMap::from([("MAKE", "make".to_owned()), ("CURDIR", ".".to_owned())]);
        let mut recipes = Self { dialect, variables, ..Self::default() };
        for line in text.lines() {
            if line.starts_with('\t') || (dialect == Dialect::Just && line.starts_with(' ')) {
                if let Some(rule) = recipes.rules.last_mut() {
                    rule.lines.push(line);
                    rule.conditions.extend(recipes.open_conditions.last());
                }
            } else {
                recipes.declare(line.split('#').next().unwrap_or_default().trim());
            }
        }
        recipes
    }

    fn declare(&mut self, line: &'a str) {
        let quotes = ['"', '\''];
        if let Some(("include" | "-include" | "import", files)) = line.split_once(' ') {
            self.includes.extend(files.split_whitespace().map(|file| file.trim_matches(quotes)));
            return;
        }
        let declared = line.trim_start_matches("export ").trim_start_matches("override ");
        let first = declared.split([' ', '\t', ':', '=', '+', '?']).next().unwrap_or_default();
        self.exported.extend(line.starts_with("export ").then_some(first));
        if among(first, SPECIAL) || line.starts_with("set shell") {
            self.settings.push(line);
        }
        match first {
            "ifeq" | "ifneq" | "ifdef" | "ifndef" => return self.open_conditions.push(line),
            "endif" => drop(self.open_conditions.pop()),
            _ => {}
        }
        let name_of = |start: &'a str| start.trim_end_matches([':', '?', '+']).trim();
        let assignment = declared.split_once('=').filter(|(start, _)| !name_of(start).contains([':', ' ']));
        if let Some((start, value)) = assignment {
            let (name, value) = (name_of(start), self.expand(value.trim().trim_matches(quotes)));
            let old =
                self.variables.get(name).filter(|old| start.ends_with('+') && old.len() < MAX_WORD_BYTES);
            self.variables.insert(name, old.map(|old| format!("{old} ")).unwrap_or_default() + &value);
        } else if let Some((names, rest)) = line.split_once(':') {
            // In a justfile the words after the first are parameters.
            let count = if self.dialect == Dialect::Just { 1 } else { usize::MAX };
            for name in names.trim_start_matches('@').split_whitespace().take(count) {
                self.targets.entry(name).or_default().push(self.rules.len());
                self.default = self.default.or(Some(name).filter(|name| !name.starts_with(['.', '%'])));
            }
            let (prerequisites, inline) = rest.split_once(';').unwrap_or((rest, ""));
            self.rules.push(Rule { prerequisites, conditions: BTreeSet::new(), lines: vec![inline] });
        }
    }

    /// The variables that recipes get, each as `NAME=value`.
    pub fn exports(&self) -> impl Iterator<Item = String> {
        self.exported.iter().filter_map(|name| Some(format!("{name}={}", self.variables.get(name)?)))
    }

    /// The recipe lines of these targets, or of the default one, after those of all that they depend on.
    pub fn plan(&self, targets: &[&str]) -> Plan {
        let default = self.variables.get(".DEFAULT_GOAL").map(String::as_str).or(self.default);
        enum Next {
            Target(String),
            Recipe(usize),
        }
        let goals = targets.iter().copied().chain(default.filter(|_| targets.is_empty()));
        let mut pending: Vec<Next> = goals.rev().map(|name| Next::Target(name.to_owned())).collect();
        let settings = self.settings.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let (mut plan, mut seen) =
            (Plan { lines: Vec::new(), settings: settings.collect() }, BTreeSet::new());
        while let Some(next) = pending.pop() {
            match next {
                Next::Target(name) => {
                    let rules = self.targets.get(name.as_str()).into_iter().flatten().rev();
                    for &at in rules.filter(|&&at| seen.insert(at)) {
                        pending.push(Next::Recipe(at));
                        let prerequisites = self.expand(self.rules[at].prerequisites);
                        let names = prerequisites.rsplit([' ', '\t', '(', ')']);
                        pending.extend(names.map(|name| Next::Target(name.into())));
                    }
                }
                Next::Recipe(at) => {
                    let rule = &self.rules[at];
                    plan.settings.extend(rule.conditions.iter().map(|&line| line.to_owned()));
                    for line in &rule.lines {
                        let command = line.trim_start_matches(['\t', ' ', '@', '-', '+']);
                        let affects_status = !line[..line.len() - command.len()].contains('-');
                        plan.lines.push((self.expand(command), affects_status));
                    }
                }
            }
        }
        plan
    }

    fn expand(&self, mut text: &str) -> String {
        let (open, close) = if self.dialect == Dialect::Make { ("$", [')', '}']) } else { ("{{", ['}'; 2]) };
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once(open).filter(|_| expanded.len() < MAX_WORD_BYTES) {
            expanded.push_str(before);
            if self.dialect == Dialect::Make && !rest.starts_with(['(', '{']) {
                expanded.push('$');
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
            let (name, after) = rest.split_once(close).unwrap_or((rest, ""));
            let value = self.variables.get(name.trim_start_matches(['(', '{']).trim());
            expanded.push_str(value.map_or(UNKNOWN, String::as_str));
            text = if self.dialect == Dialect::Just { after.trim_start_matches('}') } else { after };
        }
        expanded.push_str(text);
        expanded.truncate(expanded.floor_char_boundary(MAX_WORD_BYTES));
        expanded
    }
}
