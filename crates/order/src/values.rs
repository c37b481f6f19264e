//! Reads the sections that hold one value or plain prose: Objective, Review, Domain, Then, Branching.

use super::inline::{self, Span, WRAP};
use super::items::Item;
use super::label::Section;
use super::outline::Block;
use super::source::Kind;
use super::vars::Vars;
use super::{Diagnostics, acceptance, check, quoted};

/// Wrapped lines are joined. Paragraphs, lists and code keep their breaks.
pub fn objective(block: &Block) -> String {
    let non_blank: Vec<_> =
        block.body.iter().filter(|line| !matches!(line.kind, Kind::Blank | Kind::Rule)).collect();
    if let [open, code @ .., _] = &non_blank[..]
        && block.value().is_empty()
        && open.kind == Kind::Fence
        && code.iter().all(|line| line.kind == Kind::Code)
    {
        return code.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    }
    let mut text = inline::prose(block.value());
    let mut previous = Kind::Text;
    for line in block.body {
        let bullet = inline::strip_bullet(&line.text);
        let (gap, words) = match (previous, line.kind) {
            (_, Kind::Blank | Kind::Rule | Kind::Wrapper) => ("", String::new()),
            (_, Kind::Text) if text.is_empty() && non_blank.len() == 1 => {
                ("", inline::prose(bullet.unwrap_or(&line.text)))
            }
            (Kind::Text, Kind::Text) if bullet.is_none() => (" ", inline::prose(&line.text)),
            (Kind::Blank, _) => ("\n\n", line.text.clone()),
            _ => ("\n", line.text.clone()),
        };
        text.extend([if text.is_empty() { "" } else { gap }, &words]);
        previous = line.kind;
    }
    text
}

/// The one entry of a section, unless it says "none". Paragraphs below it are notes.
fn single_item<'a>(
    items: &'a [Item],
    section: Section,
    vars: &Vars,
    diag: &mut Diagnostics,
) -> Option<&'a Item> {
    let (first, others) = items.split_first()?;
    let mut after_blank = false;
    for other in others {
        after_blank |= other.after_blank;
        let is_sentence = other.text.contains(' ') && !other.text.starts_with('`');
        if other.bulleted || !after_blank && !is_sentence {
            let cause = format!("{section:?} takes one value, and this is a second");
            diag.error(other.line, cause, section.example());
        } else {
            other.warn_ignored(diag);
        }
    }
    (!inline::says_none(&vars.fill(&first.text))).then_some(first)
}

/// The value of Review or Domain.
pub fn single_name(items: &[Item], section: Section, vars: &Vars, diag: &mut Diagnostics) -> Option<String> {
    let item = single_item(items, section, vars, diag)?;
    let text = item.text.replace(WRAP, " ");
    if let Some(span) = inline::code_span(&text).filter(|span| span.literal && span.length == text.len()) {
        return Some(vars.fill(&span.content));
    }
    let is_remark = |at: &usize| {
        let rest = &text[at + 1..];
        inline::starts_comment(rest) || rest.starts_with(['(', '[']) && inline::after_remark(rest).is_some()
    };
    let end = text.match_indices(' ').map(|(at, _)| at).take(8).find(is_remark).unwrap_or(text.len());
    let name = vars.fill(&text[..end]);
    let name = name.trim_matches(|c: char| !c.is_alphanumeric() && !"+#{}<>".contains(c));
    let name = name.strip_prefix("by ").map_or(name, |rest| rest.trim_start_matches(['@', '`']));
    let max_words = if section == Section::Review { 1 } else { 3 };
    if name.is_empty()
        || name.split(' ').count() > max_words
        || name.contains([',', ';', ':', '`', '<'])
        || name.contains(char::is_control)
    {
        let cause = format!("{section:?} takes one name, not {}", quoted(&text));
        diag.error(item.line, cause, section.example());
    }
    Some(name.to_owned())
}

pub fn then(items: &[Item], vars: &Vars, diag: &mut Diagnostics) -> Option<String> {
    let item = single_item(items, Section::Then, vars, diag)?;
    let text = check::keyword_at(&item.text)
        .filter(|(word, _)| *word == "run")
        .map_or(&*item.text, |(_, rest)| rest);
    let spans: Vec<_> = inline::segments(text).filter(|(.., is_code)| *is_code).collect();
    // The result gets executed, so "tell the team about `deploy.sh`" must not be read as a command.
    let introduces = |words: &str| {
        let words = words.trim_end().to_lowercase();
        words.is_empty() || words.ends_with([':', '.']) || words == "run"
    };
    let command = match spans[..] {
        _ if inline::has_unclosed_backtick(text) => None,
        [(at, segment, _)] if introduces(&text[..at]) => inline::code_span(segment),
        [] => inline::enclosed(text)
            .filter(|span| span.length == text.len())
            .or_else(|| check::bare_command(text).filter(|_| !text.contains(WRAP)).map(Span::plain)),
        _ => None,
    };
    if command.is_none() {
        let cause = format!("Then takes one command in backticks, not {}", quoted(text));
        diag.error(item.line, cause, Section::Then.example());
    }
    Some(acceptance::clean_command(&command?, item.line, vars, diag))
}

pub fn branching(items: &[Item], vars: &Vars) -> Vec<String> {
    let has_list = items.iter().any(|item| item.bulleted);
    let entries = items
        .iter()
        .enumerate()
        .filter(|(at, item)| item.bulleted || !has_list && (*at == 0 || !item.after_blank));
    let advice = entries.filter(|(_, item)| !inline::says_none(&item.text));
    advice.map(|(_, item)| vars.fill(&inline::prose(&item.text))).collect()
}
