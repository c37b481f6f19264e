//! Whether to colour a stream, and which words get colour.
//!
//! Colour is added to text that has already been made safe, and only to one of our own words at the start of a
//! line. So the only escapes ever printed are the few in this file, and no meaning depends on them.

use std::env;
use std::io::IsTerminal;

const GOOD: &str = "\x1b[1;32m";
const BAD: &str = "\x1b[1;31m";
const WAITING: &str = "\x1b[1;33m";
const ADVICE: &str = "\x1b[36m";
const RESET: &str = "\x1b[0m";

pub fn is_on(stream: &impl IsTerminal) -> bool {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    set("NO_COLOR").is_none()
        && (set("CLICOLOR_FORCE").is_some_and(|force| force != "0")
            || (supports_escapes(stream) && set("CLICOLOR").is_none_or(|wanted| wanted != "0")))
}

/// Whether a line can be redrawn there.
pub fn supports_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_some_and(|term| !term.is_empty() && term != "dumb")
}

pub fn paint(safe: &str) -> String {
    safe.split_inclusive('\n').map(|line| painted(line).unwrap_or_else(|| line.into())).collect()
}

/// Skips the ids, times and kinds that begin a row. An agent's text only comes after the next word.
fn painted(line: &str) -> Option<String> {
    let mut rest = line.strip_prefix("  ").unwrap_or(line);
    let mut after_id = false;
    loop {
        let word = rest.split([' ', '\n']).next()?;
        let name = word.trim_end_matches([':', ',']);
        let is_label = after_id || word.ends_with(':');
        if let Some(style) = style(name, is_label) {
            return Some(format!(
                "{}{style}{name}{RESET}{}",
                &line[..line.len() - rest.len()],
                &rest[name.len()..]
            ));
        }
        if matches!(word.as_bytes(), [b'a', b'-', ..]) && word.len() == 10 {
            return Some(format!(
                "{}{BAD}{word}{RESET}{}",
                &line[..line.len() - rest.len()],
                &rest[word.len()..]
            ));
        }
        let is_id = matches!(word.as_bytes(), [b'o' | b'm' | b'q', b'-', ..]) && word.len() == 10;
        let is_time = matches!(word.as_bytes(), [_, _, b':', _, _, b':', _, _]);
        let is_kind = after_id && matches!(name, "order" | "message" | "request" | "review");
        if !is_id && !is_time && !is_kind {
            return None;
        }
        after_id |= is_id;
        rest = rest[word.len()..].trim_start_matches(' ');
    }
}

fn style(word: &str, is_label: bool) -> Option<&'static str> {
    Some(match word {
        "ok" | "caught" | "passed" => GOOD,
        "FAIL" | "FAILED" | "ALARM" | "Alarms" => BAD,
        "warn" => WAITING,
        _ if !is_label => return None,
        "proven" | "verified" | "landed" | "approved" | "valid" => GOOD,
        "error" | "refused" | "rejected" | "red" | "regressed" | "halted" | "denied" | "damaged"
        | "failed" | "alarm" => BAD,
        "warning" | "submitted" | "in-review" | "blocked" | "waiting" | "waived" => WAITING,
        "hint" | "next" => ADVICE,
        _ => return None,
    })
}
