//! Fills `{{name}}` with values from the command line.
//!
//! An order is parsed first and its fields are filled afterwards, so a value cannot inject syntax.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::label::{self, Meaning};
use super::source::{Kind, Line};
use super::{Diagnostics, quoted};

pub struct Vars<'a>(pub &'a BTreeMap<String, String>);

struct Placeholder<'a> {
    range: Range<usize>,
    name: &'a str,
    /// The character in front, which may be the `\` of an escape or the `$` of another language.
    preceded_by: Option<char>,
}

fn placeholders(text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    text.match_indices('{').filter_map(move |(start, _)| {
        let inner = text[start..].strip_prefix("{{")?.trim_start_matches(' ');
        let (name, rest) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
        let end = text.len() - rest.trim_start_matches(' ').strip_prefix("}}")?.len();
        let preceded_by = text[..start].chars().next_back();
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        is_name.then_some(Placeholder { range: start..end, name, preceded_by })
    })
}

fn rewrite(text: &str, mut replace: impl FnMut(&Placeholder, &mut String) -> bool) -> String {
    let (mut out, mut from) = (String::with_capacity(text.len()), 0);
    for found in placeholders(text) {
        out.push_str(&text[from..found.range.start]);
        from = if replace(&found, &mut out) { found.range.end } else { found.range.start };
    }
    out + &text[from..]
}

/// `text` with a backslash before each placeholder, so that filling it gives `text` back.
pub fn escape(text: &str) -> String {
    rewrite(text, |found, out| {
        out.extend((found.preceded_by != Some('$')).then_some('\\'));
        false
    })
}

impl<'a> Vars<'a> {
    fn value(&self, found: &Placeholder) -> Option<&'a str> {
        self.0.get(found.name).map(String::as_str).filter(|_| found.preceded_by != Some('$'))
    }

    /// A backslash escapes only a placeholder without a value, because `pages\{{name}}` is a Windows path.
    pub fn fill(&self, text: &str) -> String {
        rewrite(text, |found, out| {
            let value = self.value(found);
            match value {
                Some(value) => out.push_str(value),
                None if found.preceded_by == Some('\\') => drop(out.pop()),
                None => {}
            }
            value.is_some()
        })
    }

    /// Fills the placeholders that have values, and keeps escapes, since the result is parsed again.
    pub fn fill_markdown(&self, text: &str) -> String {
        rewrite(text, |found, out| self.value(found).map(|value| out.push_str(value)).is_some())
    }

    pub fn filled_size(&self, text: &str) -> usize {
        placeholders(text)
            .filter_map(|found| self.value(&found))
            .fold(text.len(), |size, value| size.saturating_add(value.len()))
    }

    /// Makes `{{ name }}` one word, so that it can be part of a path without backticks.
    pub fn trim_placeholders(&self, text: &mut String) {
        if text.contains("{{") {
            *text = rewrite(text, |found, out| {
                self.value(found).map(|_| out.extend(["{{", found.name, "}}"])).is_some()
            });
        }
    }

    pub fn unused(&self, lines: &[Line]) -> Vec<&'a str> {
        let filled = lines
            .iter()
            .flat_map(|line| placeholders(&line.text))
            .filter(|found| self.value(found).is_some());
        let used: BTreeSet<_> = filled.map(|found| found.name).collect();
        self.0.keys().map(String::as_str).filter(|name| !used.contains(name)).collect()
    }

    /// Rejects placeholders without a value, and values that would look like a section's label.
    /// Code in a block of `prose` may be a template that the work is about, so it only gets a warning.
    pub fn check(&self, line: &Line, prose: bool, diag: &mut Diagnostics) {
        let is_go_template = ["{{.", "{{ .", "{{range", "{{ range", "{{if ", "{{ if "]
            .iter()
            .any(|mark| line.text.contains(mark));
        let mut filled = None;
        for found in placeholders(&line.text) {
            let name = counterfoil_model::text::one_line(found.name, 60);
            let foreign = matches!(found.preceded_by, Some('$' | '\\'))
                || found.name.contains('.')
                || is_go_template && label::in_list("end|else|break|continue|println", found.name);
            match self.value(&found) {
                Some(value) if value.contains(|c: char| c.is_control() && c != '\t') => {
                    let cause =
                        format!("the value of {{{{{name}}}}} contains a line break or a control character");
                    diag.error(line.number, cause, format!("--var {name}='one line'"));
                }
                Some(_) => filled = Some(name),
                None if foreign => {}
                None if prose && line.kind == Kind::Code => {
                    diag.warn(line.number, format!("{{{{{name}}}}} has no value, and is left as it is"));
                }
                None => {
                    let cause = format!(
                        "{{{{{name}}}}} has no value; for the braces themselves, write \\{{{{{name}}}}}"
                    );
                    diag.error(line.number, cause, format!("--var {name}=VALUE"));
                }
            }
        }
        let is_label = |text: &str| {
            label::read(text).is_some_and(|label| {
                matches!(label.meaning, Meaning::Section(_) | Meaning::Order) && !label.bulleted
            })
        };
        if let Some(name) = filled.filter(|_| line.kind == Kind::Text && !is_label(&line.text)) {
            let shown = self.fill(&line.text);
            if is_label(&shown) {
                let cause = format!("a variable cannot add a section, as {} would", quoted(&shown));
                diag.error(line.number, cause, format!("**Review:** {{{{{name}}}}}"));
            }
        }
    }
}
