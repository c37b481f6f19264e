//! Reads a Makefile or a justfile far enough to list the shell text that a target runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{MAX_WORD_BYTES, UNKNOWN};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Make,
    Just,
}

struct Rule<'a> {
    needs: &'a str,
    lines: Vec<&'a str>,
}

pub struct Recipes<'a> {
    dialect: Dialect,
    rules: Vec<Rule<'a>>,
    targets: BTreeMap<&'a str, Vec<usize>>,
    default: Option<&'a str>,
    variables: BTreeMap<&'a str, String>,
    pub includes: Vec<&'a str>,
}

impl<'a> Recipes<'a> {
    /// `text` has its continued lines already joined.
    pub fn parse(text: &'a str, dialect: Dialect) -> Self {
        let mut recipes = Self {
            dialect,
            rules: Vec::new(),
            targets: BTreeMap::new(),
            default: None,
            variables: BTreeMap::from([("MAKE", "make".to_owned()), ("CURDIR", ".".to_owned())]),
            includes: Vec::new(),
        };
        for line in text.lines() {
            if line.starts_with('\t') || (dialect == Dialect::Just && line.starts_with(' ')) {
                if let Some(rule) = recipes.rules.last_mut() {
                    rule.lines.push(line);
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
        let assignment = line.split_once('=').and_then(|(name, value)| {
            let name = name.trim_start_matches("export ").trim_end_matches([':', '?']).trim();
            (!name.contains([':', ' '])).then_some((name, value.trim().trim_matches(quotes)))
        });
        if let Some((name, value)) = assignment {
            self.variables.insert(name, self.expand(value));
        } else if let Some((names, rest)) = line.split_once(':') {
            // In a justfile the words after the first are parameters.
            let count = if self.dialect == Dialect::Just { 1 } else { usize::MAX };
            for name in names.trim_start_matches('@').split_whitespace().take(count) {
                self.targets.entry(name).or_default().push(self.rules.len());
                self.default = self.default.or(Some(name).filter(|name| !name.starts_with(['.', '%'])));
            }
            let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
            self.rules.push(Rule { needs, lines: vec![inline] });
        }
    }

    /// The recipe lines of these targets, or of the default one, after those of all that they depend on.
    pub fn commands(&self, targets: &[&str]) -> Vec<String> {
        let default = self.variables.get(".DEFAULT_GOAL").map(String::as_str).or(self.default);
        enum Next {
            Target(String),
            Recipe(usize),
        }
        let goals = targets.iter().copied().chain(default.filter(|_| targets.is_empty()));
        let mut pending: Vec<Next> = goals.rev().map(|name| Next::Target(name.to_owned())).collect();
        let mut seen = BTreeSet::new();
        let mut commands = Vec::new();
        while let Some(next) = pending.pop() {
            match next {
                Next::Target(name) => {
                    let rules = self.targets.get(name.as_str()).into_iter().flatten().rev();
                    for &at in rules.filter(|&&at| seen.insert(at)) {
                        pending.push(Next::Recipe(at));
                        let needs = self.expand(self.rules[at].needs);
                        pending.extend(
                            needs.rsplit([' ', '\t', '(', ')']).map(|name| Next::Target(name.into())),
                        );
                    }
                }
                Next::Recipe(at) => {
                    let lines = self.rules[at].lines.iter();
                    commands.extend(
                        lines.map(|line| self.expand(line.trim_start_matches(['\t', ' ', '@', '-', '+']))),
                    );
                }
            }
        }
        commands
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
