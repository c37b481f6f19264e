//! Locates the parts of a proof in plain text, and undoes the quoting of a whole report.

use jiff::Timestamp;

use crate::json;
use crate::token::{self, PREFIX};

fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

/// Everything that starts like a token, with its position.
pub(super) fn find_tokens(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(at) = text[from..].find(PREFIX).map(|at| from + at) {
        from = text[at..].find(|c| !is_token_char(c)).map_or(text.len(), |length| at + length);
        found.push((at, text[at..from].trim_end_matches('.')));
    }
    found
}

/// Every RFC 3339 time, in the notary's format, with its position.
pub(super) fn find_timestamps(text: &str) -> Vec<(usize, String)> {
    let read = |(dash, _)| {
        let at = usize::checked_sub(dash, 4)?;
        let date = text.get(at..at + 11).filter(|date| date.as_bytes()[7] == b'-')?;
        let clock = text[at + date.len()..].bytes().take(30);
        let length = clock.take_while(|byte| byte.is_ascii_digit() || b":.+-Zz".contains(byte)).count();
        let time: Timestamp = text[at..at + date.len() + length].trim_end_matches('.').parse().ok()?;
        Some((at, token::format_time(time)))
    };
    text.match_indices('-').filter_map(read).collect()
}

/// What follows each `name:` or `name =`, however the name is quoted or emphasised.
pub(super) fn labelled_values<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let value = |(at, _)| {
        let after: &str = &text[at + name.len()..];
        let after = after.trim_start_matches(['"', '\'', '\\', '*', '`', ' ']).strip_prefix([':', '='])?;
        Some(after.trim_start_matches(|c: char| c.is_whitespace() || c == '*' || c == '`'))
    };
    text.to_ascii_lowercase().match_indices(name).filter_map(value).collect()
}

/// Whether the text presents something as a signature, as opposed to saying that it has none.
pub(super) fn has_signature(text: &str) -> bool {
    labelled_values(text, "signature").into_iter().any(|after| {
        let value = after.trim_start_matches(['"', '\'', '\\']);
        let value: String =
            value.chars().take(64).take_while(|c| is_token_char(*c) || "+/=:".contains(*c)).collect();
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        value.len() >= 16 || value.len() >= 6 && (has_digit || value.chars().all(|c| c.is_ascii_hexdigit()))
    })
}

/// Text that could be a non-JSON body: code blocks, and what follows HTTP headers.
pub(super) fn candidate_bodies(text: &str) -> Vec<&str> {
    let mut bodies = vec![""];
    for block in text.split("```").skip(1).step_by(2).take(16).chain([text]) {
        let after_headers = ["\r\n\r\n", "\n\n"].map(|gap| block.split_once(gap).map(|(_, body)| body));
        let inside = block.split_once('\n').map(|(_, inside)| inside);
        for body in after_headers.into_iter().chain([inside]).flatten() {
            bodies.extend([body, body.strip_suffix('\n').unwrap_or(body)]);
        }
    }
    bodies.dedup();
    bodies
}

/// Removes one level of JSON escaping.
pub(super) fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        let (c, length) = json::parse_escape(after).unwrap_or(('\\', 0));
        plain.push_str(before);
        plain.push(c);
        text = &after[length..];
    }
    plain + text
}

/// Ways to undo the quoting of a whole report, tried in order while a token is unverified.
pub(super) const DECODINGS: [fn(&str) -> String; 8] = [
    unescape,
    |text| unescape(&unescape(text)),
    |text| unescape(&unescape(&unescape(text))),
    |text| text.replace("\\\"", "\""),
    |text| text.replace("\"\"", "\""),
    |text| {
        let entities = [("&quot;", "\""), ("&#34;", "\""), ("&#39;", "'"), ("&#x27;", "'")];
        let entities = entities.into_iter().chain([("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]);
        entities.fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
    },
    |text| {
        let unquoted =
            text.split('\n').map(|line| line.strip_prefix("> ").or(line.strip_prefix('>')).unwrap_or(line));
        unquoted.collect::<Vec<_>>().join("\n")
    },
    |text| text.replace(['\r', '\n'], ""),
];
