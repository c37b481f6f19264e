//! Normalises number and string literals, so that different spellings of a value compare equal.

use crate::expr::Form;

/// The canonical form of a number: `1_000u32`, `1e3` and `0x3E8` are all `1000`.
pub(crate) fn number(literal: &str) -> String {
    let plain = literal.replace('_', "").to_ascii_lowercase();
    let digits = plain.split(['u', 'i', 'l', 'n']).next().unwrap_or_default();
    let in_radix = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)]
        .iter()
        .find_map(|(prefix, radix)| i128::from_str_radix(digits.strip_prefix(prefix)?, *radix).ok());
    let float = || digits.split(['f', 'd']).next()?.parse::<f64>().ok().map(|float| float.to_string());
    in_radix.map(|whole| whole.to_string()).or_else(float).unwrap_or(plain)
}

pub(crate) fn unquote(literal: &str) -> String {
    let Some(start) = literal.find(['"', '\'', '`']) else { return literal.to_owned() };
    let (prefix, quoted) = literal.split_at(start);
    let quoted = quoted.trim_end_matches('#');
    let width =
        if quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''")) { 3 } else { 1 };
    let content = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    if prefix.contains(['r', 'R']) { content.to_owned() } else { unescape(content) }
}

pub(crate) fn unescape(content: &str) -> String {
    let (mut text, mut rest) = (String::new(), content.chars());
    while let Some(next) = rest.next() {
        text.push(match (next == '\\').then(|| rest.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(kind @ ('x' | 'u')) => {
                let code: String = if rest.as_str().starts_with('{') {
                    rest.by_ref().skip(1).take_while(|&digit| digit != '}').collect()
                } else {
                    rest.by_ref().take(if kind == 'x' { 2 } else { 4 }).collect()
                };
                let decoded = u32::from_str_radix(&code, 16).ok().and_then(char::from_u32);
                decoded.unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            Some(escaped) => escaped,
            None => next,
        });
    }
    text
}

/// The fields of a table row, split at the first known delimiter that it contains.
pub(crate) fn fields(line: &str) -> impl Iterator<Item = (Form, String)> {
    let delimiter = ["\t", "=>", "->", "|", ";", ",", "=", ": "].into_iter().find(|d| line.contains(d));
    line.split(delimiter.unwrap_or(" ")).map(|field| {
        let field = field.trim().trim_matches(['"', '\'']);
        let is_number = field.parse::<f64>().is_ok_and(f64::is_finite);
        if is_number { (Form::Number, number(field)) } else { (Form::Text, field.to_owned()) }
    })
}
