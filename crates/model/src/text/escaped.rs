//! Finds a value in text that may have escaped it: for JSON, a string literal, a shell, a URL or XML.

use std::ops::Range;

/// Every occurrence of `value`, in order. Programs differ in what they escape, but none escapes letters or digits.
pub(super) fn occurrences<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let stretches = || value.split(|c: char| !c.is_ascii_alphanumeric());
    let opening = stretches().next().unwrap_or_default();
    let is_possible = stretches().max_by_key(|stretch| stretch.len()).is_some_and(|part| text.contains(part));
    let mut at = if is_possible { 0 } else { text.len() };
    std::iter::from_fn(move || {
        let first = value.chars().next()?;
        loop {
            let rest = &text[at..];
            let start = at
                + match opening {
                    "" => rest.find([first, '\\', '%', '&', '+'])?,
                    _ => rest.find(opening)?,
                };
            if let Some(length) = match_len(&text[start..], value) {
                at = start + length;
                return Some(start..at);
            }
            at = text.ceil_char_boundary(start + 1);
        }
    })
}

/// The length of the longest spelling of `value` at the start of `text`.
fn match_len(text: &str, value: &str) -> Option<usize> {
    // A backslash may stand for itself or start an escape, so every reading is followed.
    let mut ends = vec![0];
    for c in value.chars() {
        let advance = |at: usize| encoded_lens(&text[at..], c).into_iter().map(move |n| at + n);
        ends = ends.into_iter().flat_map(advance).collect();
        ends.sort_unstable();
        ends.dedup();
        ends.first()?;
    }
    ends.pop()
}

/// The length of each spelling of `c` that `text` starts with.
fn encoded_lens(text: &str, c: char) -> Vec<usize> {
    /// JSON inside JSON inside JSON has as many before a quote.
    const MAX_BACKSLASHES: usize = 7;
    let mut found = Vec::from_iter(text.starts_with(c).then_some(c.len_utf8()));
    if c.is_ascii_alphanumeric() || !text.starts_with(['\\', '%', '&', '+', '\r', '\'']) {
        return found;
    }
    let (code, bytes) = (u32::from(c), c.to_string().into_bytes());
    let mut forms = vec![format!("&#{code};"), format!("&#x{code:x};")];
    forms.extend(["%", "%25", "\\x"].map(|sign| bytes.iter().map(|b| format!("{sign}{b:02x}")).collect()));
    let named: &[&str] = match c {
        ' ' => &["+"],
        '\n' => &["\r\n"],
        '&' => &["&amp;"],
        '<' => &["&lt;"],
        '>' => &["&gt;"],
        '"' => &["&quot;"],
        '\'' => &["&apos;", r"'\''", r#"'"'"'"#],
        _ => &[],
    };
    forms.extend(named.iter().map(|form| form.to_string()));
    let letter = match c {
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        _ => c,
    };
    for count in 1..=text.bytes().take(MAX_BACKSLASHES).take_while(|byte| *byte == b'\\').count() {
        let sign = &text[..count];
        forms.push(format!("{sign}{letter}"));
        forms.push(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("{sign}u{unit:04x}")).collect());
    }
    let is_there = |form: &&String| text.get(..form.len()).is_some_and(|it| it.eq_ignore_ascii_case(form));
    found.extend(forms.iter().filter(is_there).map(String::len));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_however_it_is_escaped() {
        let value = "\"a b&é\\/\nz";
        for spelling in [
            value,
            r#"\"a b&é\\/\nz"#,
            r#"\"a b\u0026\u00e9\\\/\nz"#,
            r#"\\\"a b&é\\\\/\\nz"#,
            "%22a%20b%26%C3%A9%5C/%0Az",
            "%22a+b%26%c3%a9%5c%2f%0az",
            "&quot;a b&amp;&#233;\\/\r\nz",
        ] {
            let text = format!("é {spelling}, {spelling}");
            assert_eq!(
                occurrences(&text, value).map(|place| &text[place]).collect::<Vec<_>>(),
                [spelling; 2]
            );
        }
        assert_eq!(occurrences("aaa%26b", "aa&b").next(), Some(1..7));
        assert_eq!(occurrences("aa%27b aa&B aa", "aa&b").next(), None);
    }
}
