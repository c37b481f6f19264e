//! One pattern: its normal form, and the simple globs that it expands to.

use crate::text;

/// The longest pattern or path.
pub const MAX_PATTERN_BYTES: usize = 1024;
/// The most alternatives that the braces of one pattern may expand to.
const MAX_ALTERNATIVES: usize = 256;

/// A pattern that names nothing inside a repository.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{pattern}` {cause}")]
pub struct BadPattern {
    /// As typed, made safe to print.
    pub(crate) pattern: String,
    pub cause: &'static str,
}

impl BadPattern {
    pub(super) fn new(pattern: &str, cause: &'static str) -> Self {
        Self { pattern: text::one_line(pattern, 100), cause }
    }
}

/// The canonical form of a path or pattern: relative to the root, with `/` between names and none at
/// either end. The root itself is `.`.
pub fn normalize(typed: &str) -> Result<String, BadPattern> {
    let refuse = |cause| Err(BadPattern::new(typed, cause));
    if typed.len() > MAX_PATTERN_BYTES {
        return refuse("is longer than the limit of 1,024 bytes");
    }
    let path = with_slashes(typed.trim());
    match path.as_bytes() {
        [] => return refuse("is empty"),
        [b'~', b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..] => {
            return refuse("is an absolute path, and paths start at the repository's root");
        }
        [b'!', ..] => return refuse("is an exclusion, and a scope can only list what it includes"),
        _ if path.contains("://") => return refuse("is a URL, not a path in the repository"),
        _ if path.contains(char::is_control) => return refuse("contains a control character"),
        _ => {}
    }
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." {
            names.push(name);
        } else if names.pop().is_none_or(|left| left == "**") {
            return refuse("leads out of the repository");
        }
    }
    if path.ends_with('/') && names.last().is_some_and(|last| *last != "**" && !ends_in_name(last)) {
        names.push("**");
    }
    let normal = if names.is_empty() { ".".to_owned() } else { names.join("/") };
    if alternatives(&normal)?.iter().any(|alternative| alternative.split('/').any(|name| name == "..")) {
        return refuse("leads out of the repository");
    }
    Ok(normal)
}

/// A backslash is a Windows separator, unless the path also has slashes and it escapes punctuation.
fn with_slashes(path: &str) -> String {
    let mut pieces = path.split('\\');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if !(path.contains('/') && piece.starts_with(['[', ']', '(', ')', '*', '_', ' '])) {
            out.push('/');
        }
        out.push_str(piece);
    }
    out
}

pub(super) fn ends_in_name(pattern: &str) -> bool {
    !pattern.rsplit('/').next().unwrap_or_default().contains(['*', '?'])
}

/// The pattern with its braces expanded, and with `**` only ever as a whole name.
pub(super) fn alternatives(pattern: &str) -> Result<Vec<String>, BadPattern> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(next) = pending.pop() {
        match split_braces(&next).or_else(|| split_double_star(&next)) {
            Some(several) => pending.extend(several),
            None => done.push(next.trim_end_matches('/').to_owned()),
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(BadPattern::new(pattern, "has more than the limit of 256 alternatives"));
        }
    }
    Ok(done)
}

/// Braces without a comma, as in `{{name}}`, are part of a name.
fn split_braces(pattern: &str) -> Option<Vec<String>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, mark) in pattern.match_indices(['{', ',', '}']) {
        if mark == "{" {
            open.push(vec![at]);
        } else if let Some(marks) = open.last_mut() {
            marks.push(at);
            if let Some(marks) = open.pop_if(|_| mark == "}").filter(|marks| marks.len() > 2) {
                let (before, after) = (&pattern[..marks[0]], &pattern[at + 1..]);
                let alternative =
                    |pair: &[usize]| [before, pattern[pair[0] + 1..pair[1]].trim(), after].concat();
                return Some(marks.windows(2).map(alternative).collect());
            }
        }
    }
    None
}

/// `a**b` matches within one name, or across folders.
fn split_double_star(pattern: &str) -> Option<Vec<String>> {
    pattern.match_indices("**").find_map(|(at, _)| {
        let (before, after) = (&pattern[..at], &pattern[at + 2..]);
        let whole =
            (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'));
        (!whole).then(|| {
            let (before, after) = (before.trim_end_matches('*'), after.trim_start_matches('*'));
            vec![format!("{before}*{after}"), format!("{before}*/**/*{after}")]
        })
    })
}

/// Brackets are a class of characters to a shell and part of a name to a web framework, so both count.
pub(super) fn interpretations(alternative: &str) -> Vec<String> {
    let mut interpretations = vec![alternative.to_owned()];
    if alternative.contains('[') {
        interpretations.push(alternative.replace('[', "\\["));
    }
    interpretations
}
