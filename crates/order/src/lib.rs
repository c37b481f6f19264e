//! Reads work orders from Markdown as people and models type it, and writes them back.
//!
//! The reader works by lines rather than by CommonMark's rules, under which `**/*.rs` is emphasis and
//! a label typed right below a list belongs to its last bullet. It knows no ledger and no disk, so
//! whether a name, an id or a file exists is for the caller to find out.
//!
//! `source` classifies lines, `label` and `outline` find orders and their sections, `items` finds a
//! section's entries, and `order` passes each section to its reader.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod acceptance;
mod after;
mod check;
mod inline;
mod items;
mod label;
mod order;
mod outline;
mod paths;
mod render;
mod source;
mod values;
mod vars;

use std::collections::BTreeMap;
use std::fmt;

use counterfoil_model::spec::Spec;
use counterfoil_model::text;
pub use render::render;
use serde::Serialize;

/// The size of a file of orders, before and after its variables are filled.
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_FILE_LINES: usize = 1_000_000;
const MAX_ORDERS: usize = 20_000;
const MAX_ORDER_BYTES: usize = 1 << 20;
/// Criteria in one order.
const MAX_CRITERIA: usize = 200;
/// The size of one bullet, with its command.
const MAX_BULLET_BYTES: usize = 64 << 10;
/// Entries under each of Files, Inputs and After.
const MAX_ENTRIES: usize = 5_000;
/// A longer title is truncated.
const MAX_TITLE_CHARS: usize = 200;
/// Only the first problems are reported.
pub const MAX_PROBLEMS: usize = 50;

/// The path by which a check names the report of a research order.
pub const REPORT_PATH: &str = "$FOIL_REPORT";

/// An order to start from.
pub const TEMPLATE: &str = include_str!("template.md");

/// An order that has been read and not yet filed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draft {
    pub spec: Spec,
    /// Where the order starts, counting from 1.
    pub line: usize,
    /// This order's own Markdown, with its variables filled.
    pub text: String,
    pub warnings: Vec<String>,
}

/// A reason why a file cannot be filed. What it quotes of the file is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Problem {
    pub line: usize,
    pub cause: String,
    /// Something that would be accepted there.
    pub example: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

/// Reads every order in `text`, or none. `vars` fills each `{{name}}`.
pub fn read(text: &str, vars: &BTreeMap<String, String>) -> Result<Vec<Draft>, Vec<Problem>> {
    read_into(Diagnostics::default(), text, vars)
}

/// As [`read`], for an order that has sealed tests, and so needs no other check that can fail.
pub fn read_sealed(text: &str, vars: &BTreeMap<String, String>) -> Result<Vec<Draft>, Vec<Problem>> {
    read_into(Diagnostics { has_sealed_tests: true, ..Diagnostics::default() }, text, vars)
}

fn read_into(
    mut diag: Diagnostics,
    text: &str,
    vars: &BTreeMap<String, String>,
) -> Result<Vec<Draft>, Vec<Problem>> {
    let drafts = read_drafts(text, &vars::Vars(vars), &mut diag);
    diag.problems.sort_by_key(|problem| problem.line);
    drafts.filter(|_| diag.problems.is_empty()).ok_or(diag.problems)
}

/// `None` after an error that makes the rest of the file not worth reading.
fn read_drafts(text: &str, vars: &vars::Vars, diag: &mut Diagnostics) -> Option<Vec<Draft>> {
    const SPLIT: &str = "split the orders over several files";
    if text.len().max(vars.filled_size(text)) > MAX_FILE_BYTES {
        diag.error(1, format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20), SPLIT);
        return None;
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let raw: Vec<&str> = text.lines().take(MAX_FILE_LINES + 1).collect();
    if raw.len() > MAX_FILE_LINES {
        diag.error(1, format!("the file has more than the limit of {MAX_FILE_LINES} lines"), SPLIT);
        return None;
    }
    if let Some(at) = raw.iter().position(|line| line.len() > MAX_ORDER_BYTES) {
        order::report_too_large(at + 1, diag);
        return None;
    }
    let mut lines = source::classify_lines(&raw, diag);
    if diag.error_count > 0 {
        // The sections inside an unclosed fence or comment would only be reported again as missing.
        return None;
    }
    lines.iter_mut().for_each(|line| vars.trim_placeholders(&mut line.text));
    let outline = outline::build(&lines, diag);
    if let Some(extra) = outline.orders.get(MAX_ORDERS) {
        let cause = format!("the file has more than the limit of {MAX_ORDERS} orders");
        diag.error(extra.line(), cause, SPLIT);
        return None;
    }
    if outline.orders.is_empty() {
        let cause = "there is no work order here: one needs Objective, Acceptance and Files";
        diag.error(1, cause, order::MINIMAL_ORDER);
    }
    for name in vars.unused(&lines) {
        diag.warnings.push(format!("--var {} is not used in the file", text::one_line(name, 60)));
    }
    Some(order::read_all(&outline, &raw, &lines, vars, diag))
}

/// The errors and warnings of a file so far. Warnings move to a draft when it is finished.
#[derive(Default)]
struct Diagnostics {
    problems: Vec<Problem>,
    /// Counts the problems beyond `MAX_PROBLEMS` too.
    error_count: usize,
    has_sealed_tests: bool,
    warnings: Vec<String>,
}

impl Diagnostics {
    fn error(&mut self, line: usize, cause: impl Into<String>, example: impl Into<String>) {
        self.error_count += 1;
        let problem = Problem { line, cause: cause.into(), example: example.into() };
        if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn warn(&mut self, line: usize, warning: impl fmt::Display) {
        if self.warnings.len() < MAX_PROBLEMS {
            self.warnings.push(format!("line {line}: {warning}"));
        }
    }
}

/// Text from the file, quoted and made safe for a message.
fn quoted(words: &str) -> String {
    format!("\"{}\"", text::one_line(words, 60))
}

#[cfg(test)]
mod tests;
