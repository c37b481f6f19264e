//! Reads the orders named under After. A comma separates two names, unless it is inside a title.

use std::collections::HashSet;

use super::items::Item;
use super::vars::Vars;
use super::{Diagnostics, inline, label};

/// A title is looked for across this many commas and "and"s.
const MAX_PARTS: usize = 12;

/// The titles of a file's orders, in lower case.
pub type Titles = HashSet<String>;

pub fn read(items: &[Item], titles: &Titles, vars: &Vars, diag: &mut Diagnostics) -> Vec<String> {
    let is_known = |name: &str| is_id(name) || titles.contains(&vars.fill(name).to_lowercase());
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for (at, item) in items.iter().enumerate() {
        let text = item.text.replace(inline::WRAP, " ");
        if !item.bulleted && (at > 0 && item.after_blank || text.ends_with(':')) && !is_known(&text) {
            item.warn_ignored(diag);
        } else if is_known(&text) || !inline::says_none(&vars.fill(&text)) {
            let found = split_names(&text, item.bulleted, &is_known);
            let found = found.iter().map(|name| vars.fill(name));
            names.extend(found.filter(|name| !name.is_empty() && seen.insert(name.clone())));
        }
    }
    names
}

fn is_id(word: &str) -> bool {
    word.strip_prefix("o-")
        .is_some_and(|rest| rest.len() >= 4 && rest.chars().all(|c| c.is_ascii_alphanumeric()))
}

fn split_names(text: &str, bulleted: bool, is_known: &dyn Fn(&str) -> bool) -> Vec<String> {
    let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|_| !is_known(text));
    let (mut names, mut rest, mut all_known) = (Vec::new(), list.unwrap_or(text), true);
    while !rest.is_empty() {
        rest = label::order_title(rest).filter(|title| !title.is_empty()).unwrap_or(rest);
        let (name, length) = leading_name(rest, is_known).unwrap_or_else(|| {
            all_known = false;
            let end = rest.find([',', ';']).unwrap_or(rest.len());
            (rest[..end].trim().to_owned(), end)
        });
        names.push(name);
        rest = rest[length..].trim_start();
        rest = inline::after_remark(rest).unwrap_or(rest);
        rest = if inline::starts_comment(rest) { "" } else { rest.trim_start_matches([',', ';', '.', ' ']) };
        rest = rest.strip_prefix("and ").unwrap_or(rest);
    }
    // A title from outside this file may contain commas, so such a bullet is one name.
    if bulleted && !all_known && names.len() > 1 { vec![text.to_owned()] } else { names }
}

/// The name that `text` starts with and its length in bytes, if it is clear where the name ends.
fn leading_name(text: &str, is_known: &dyn Fn(&str) -> bool) -> Option<(String, usize)> {
    if let Some(span) = inline::code_span(text).filter(|span| span.literal) {
        return Some((span.content, span.length));
    }
    let stops = text.char_indices().filter(|(at, c)| {
        matches!(c, ',' | ';' | '.' | ':')
            || [" and ", " (", " - ", " — "].iter().any(|stop| text[*at..].starts_with(stop))
    });
    let ends = stops.map(|(at, _)| at).chain([text.len()]).take(MAX_PARTS);
    let first_word = text.find(' ').filter(|end| is_id(&text[..*end]));
    if let Some(end) = ends.filter(|end| is_known(text[..*end].trim())).last().or(first_word) {
        return Some((text[..end].trim().to_owned(), end));
    }
    let span = inline::enclosed(text)?;
    let after = text[span.length..].trim_start();
    let ends = !after.starts_with(char::is_alphanumeric) || after.starts_with("and ");
    ends.then_some((span.content, span.length))
}
