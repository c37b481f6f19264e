//! Cuts pieces out of text without splitting a character.

use counterfoil_model::text::scrub;

/// How far a secret may reach beyond a cut.
const SECRET_BYTES: usize = 256;

/// At most the first `bytes` of the text.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of the text.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The trimmed text, with `…` where it was cut. Secrets are redacted first, since half of one is not recognisable.
pub fn clip(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{}…", head(&scrub(head(text, bytes + SECRET_BYTES)), bytes))
    }
}

/// What lies between two markers, or after the first if the second never comes.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let rest = text.split_once(open)?.1;
    Some(rest.split_once(close).map_or(rest, |(inner, _)| inner))
}

/// The whole number that follows a marker.
pub(crate) fn number_after(text: &str, marker: &str) -> Option<i32> {
    let rest = text.split_once(marker)?.1.trim_start();
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len());
    rest[..end].parse().ok()
}
