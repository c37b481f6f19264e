//! Writes an order as Markdown that reads back as the same order.

use std::collections::BTreeMap;

use counterfoil_model::spec::{Check, Criterion, Spec};

use super::inline::{as_code, longest_backtick_run};
use super::vars;

/// The canonical text of `spec`. Reading it gives `spec` again, provided that `spec` is a valid order
/// whose paths are normalised and whose title is one plain line.
pub fn render(spec: &Spec) -> String {
    let reads_back = |text: &String| {
        super::read(text, &BTreeMap::new())
            .is_ok_and(|drafts| matches!(&drafts[..], [draft] if draft.spec == *spec))
    };
    // Text that looks like syntax has to be quoted, and parsing it back is the reliable way to find out.
    let text = |literal| Style { literal }.order(spec);
    [false, true].into_iter().map(text).find(reads_back).unwrap_or_else(|| text(false))
}

#[derive(Clone, Copy)]
struct Style {
    /// Whether to quote everything but the plainest words.
    literal: bool,
}

impl Style {
    fn order(self, spec: &Spec) -> String {
        let mut out = format!("# Work Order: {}\n\n**Objective:**", self.words(&spec.title));
        if self.words(&spec.objective) == spec.objective {
            out += &format!(" {}\n", spec.objective);
        } else {
            out += &format!("\n{}\n", fence(&spec.objective, ""));
        }
        out += &list("Acceptance", spec.acceptance.iter().map(|criterion| self.criterion(criterion)));
        if spec.files.is_empty() {
            out += "\n**Files:** none\n";
        }
        out += &list("Files", spec.files.iter().map(|path| self.path(path)));
        out += &list("Inputs", spec.inputs.iter().map(|path| self.path(path)));
        out += &list("After", spec.after.iter().map(|name| self.words(name)));
        let values = [
            spec.review.as_ref().map(|name| format!("**Review:** {}\n", self.words(name))),
            spec.domain.as_ref().map(|name| format!("**Domain:** {}\n", self.words(name))),
            spec.then.as_ref().map(|command| format!("**Then:**{}\n", self.argument(command))),
        ];
        if values.iter().any(Option::is_some) {
            out.push('\n');
            out.extend(values.into_iter().flatten());
        }
        out += &list("Branching", spec.branching.iter().map(|advice| self.words(advice)));
        vars::escape(&out)
    }

    fn words(self, words: &str) -> String {
        let plain = words.starts_with(char::is_alphabetic)
            && words.split(' ').count() > 2
            && words
                .split(' ')
                .all(|word| !word.is_empty() && word.trim_end_matches('.').chars().all(char::is_alphabetic));
        if self.literal && !plain && !words.is_empty() { as_code(words, true) } else { words.to_owned() }
    }

    fn path(self, path: &str) -> String {
        let plain = path.chars().all(|c| c.is_alphanumeric() || "/.-_*".contains(c));
        if plain && !self.literal { path.to_owned() } else { as_code(path, self.literal) }
    }

    /// With the space or line break that goes in front.
    fn argument(self, text: &str) -> String {
        if text.contains('\n') {
            format!("\n{}", fence(text, "  "))
        } else {
            format!(" {}", as_code(text, self.literal))
        }
    }

    fn criterion(self, criterion: &Criterion) -> String {
        let check = match &criterion.check {
            None => String::new(),
            Some(sealed @ Check::Sealed) => sealed.to_string(),
            Some(Check::Exists { path }) => format!("exists:{}", self.argument(path)),
            Some(Check::Absent { path }) => format!("absent:{}", self.argument(path)),
            Some(Check::Contains { path, text }) => {
                format!("contains:{}{}", self.argument(path), self.argument(text))
            }
            Some(Check::Receipt { path, .. }) => format!("receipt:{}", self.argument(path)),
            Some(Check::Run { command }) => format!("run:{}", self.argument(command)),
            Some(Check::Test { command }) => format!("test:{}", self.argument(command)),
            Some(Check::Keep { command }) => format!("keep:{}", self.argument(command)),
            Some(Check::Unknown(kind)) => {
                format!("{}:{}", kind.name(), self.argument(&kind.stored.to_string()))
            }
        };
        let mid_sentence = criterion.text.ends_with(char::is_alphanumeric) && !check.is_empty();
        let separator = if mid_sentence { " — " } else { " " };
        format!("{}{separator}{check}", self.words(&criterion.text)).trim().to_owned()
    }
}

fn list(label: &str, entries: impl Iterator<Item = String>) -> String {
    let bullets: String = entries.map(|entry| format!("- {entry}\n")).collect();
    if bullets.is_empty() { bullets } else { format!("\n**{label}:**\n{bullets}") }
}

fn fence(text: &str, indent: &str) -> String {
    let marks = "`".repeat((longest_backtick_run(text) + 1).max(3));
    let lines = [marks.as_str()].into_iter().chain(text.split('\n')).chain([marks.as_str()]);
    lines.map(|line| format!("{indent}{line}")).collect::<Vec<_>>().join("\n")
}
