//! Fills `{{name}}` with values from the command line.
//!
//! An order's shape is read first and its fields are filled afterwards, so a value stays a value.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::label::{self, Meaning};
use super::source::{Kind, Line};
use super::{Report, quoted};

pub struct Vars<'a>(&'a BTreeMap<String, String>);

struct Slot<'a> {
    range: Range<usize>,
    name: &'a str,
    /// The character in front, which may be the `\` of an escape or the `$` of another language.
    lead: Option<char>,
}

fn slots(text: &str) -> impl Iterator<Item = Slot<'_>> {
    text.match_indices('{').filter_map(move |(start, _)| {
        let inner = text[start..].strip_prefix("{{")?.trim_start_matches(' ');
        let (name, rest) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
        let end = text.len() - rest.trim_start_matches(' ').strip_prefix("}}")?.len();
        let lead = text[..start].chars().next_back();
        name.starts_with(|c: char| c.is_alphabetic() || c == '_').then_some(Slot {
            range: start..end,
            name,
            lead,
        })
    })
}

fn rewrite(text: &str, mut replace: impl FnMut(&Slot, &mut String) -> bool) -> String {
    let (mut out, mut from) = (String::with_capacity(text.len()), 0);
    for slot in slots(text) {
        out.push_str(&text[from..slot.range.start]);
        from = if replace(&slot, &mut out) { slot.range.end } else { slot.range.start };
    }
    out + &text[from..]
}

/// `text` with a backslash before each slot, so that filling it gives `text` back.
pub fn escape(text: &str) -> String {
    rewrite(text, |slot, out| {
        out.extend((slot.lead != Some('$')).then_some('\\'));
        false
    })
}

impl<'a> Vars<'a> {
    pub fn new(values: &'a BTreeMap<String, String>) -> Self {
        Self(values)
    }

    fn value(&self, slot: &Slot) -> Option<&'a str> {
        self.0.get(slot.name).map(String::as_str).filter(|_| slot.lead != Some('$'))
    }

    /// A backslash escapes only a slot that has no value, because `pages\{{name}}` is a Windows path.
    pub fn fill(&self, text: &str) -> String {
        rewrite(text, |slot, out| {
            let value = self.value(slot);
            match value {
                Some(value) => out.push_str(value),
                None if slot.lead == Some('\\') => drop(out.pop()),
                None => {}
            }
            value.is_some()
        })
    }

    /// Fills the slots that have values, and leaves escapes for the next reader.
    pub fn fill_markdown(&self, text: &str) -> String {
        rewrite(text, |slot, out| self.value(slot).map(|value| out.push_str(value)).is_some())
    }

    pub fn filled_size(&self, text: &str) -> usize {
        slots(text)
            .filter_map(|slot| self.value(&slot))
            .fold(text.len(), |size, value| size.saturating_add(value.len()))
    }

    /// Makes `{{ name }}` one word, so that it can stand in a path without backticks.
    pub fn tighten(&self, text: &mut String) {
        if text.contains("{{") {
            *text = rewrite(text, |slot, out| {
                self.value(slot).map(|_| out.extend(["{{", slot.name, "}}"])).is_some()
            });
        }
    }

    pub fn unused(&self, lines: &[Line]) -> Vec<&'a str> {
        let filled =
            lines.iter().flat_map(|line| slots(&line.text)).filter(|slot| self.value(slot).is_some());
        let used: BTreeSet<_> = filled.map(|slot| slot.name).collect();
        self.0.keys().map(String::as_str).filter(|name| !used.contains(name)).collect()
    }

    /// Refuses slots without a value, and values that would look like part of the order's shape.
    /// Code in a block of `prose` may be a template that the work is about, which only earns a warning.
    pub fn check(&self, line: &Line, prose: bool, report: &mut Report) {
        let is_go_template = ["{{.", "{{ .", "{{range", "{{ range", "{{if ", "{{ if "]
            .iter()
            .any(|mark| line.text.contains(mark));
        let mut filled = None;
        for slot in slots(&line.text) {
            let name = counterfoil_model::text::one_line(slot.name, 60);
            let foreign = matches!(slot.lead, Some('$' | '\\'))
                || slot.name.contains('.')
                || is_go_template && label::listed("end|else|break|continue|println", slot.name);
            match self.value(&slot) {
                Some(value) if value.contains(|c: char| c.is_control() && c != '\t') => {
                    let cause =
                        format!("the value of {{{{{name}}}}} holds a line break or a control character");
                    report.refuse(line.number, cause, format!("--var {name}='one line'"));
                }
                Some(_) => filled = Some(name),
                None if foreign => {}
                None if prose && line.kind == Kind::Code => {
                    report.warn(line.number, format!("{{{{{name}}}}} has no value, and is left as it is"));
                }
                None => {
                    let cause = format!(
                        "{{{{{name}}}}} has no value; for the braces themselves, write \\{{{{{name}}}}}"
                    );
                    report.refuse(line.number, cause, format!("--var {name}=VALUE"));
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
                report.refuse(line.number, cause, format!("**Review:** {{{{{name}}}}}"));
            }
        }
    }
}
