//! An engine's stdout as text.

use counterfoil_model::text::{DecodeError, decode};

/// Kept of each stream: its start and its end, half each.
pub(super) const CAP: usize = 4 << 20;
/// In UTF-8 and UTF-16 alike.
const LONGEST_CHARACTER: usize = 4;

/// The text, or why it is none. Beyond the cap, either half may have been cut within a character.
pub(super) fn text(stdout: &[u8]) -> Result<String, String> {
    if stdout.len() <= CAP {
        return decode(stdout).map_err(|error| error.to_string());
    }
    let (head, rest) = stdout.split_at(CAP / 2);
    let (note, tail) = rest.split_at(rest.len() - CAP / 2);
    let mark =
        Some(&head[..2]).filter(|mark| matches!(mark, [0xff, 0xfe] | [0xfe, 0xff])).unwrap_or_default();
    let head = trimmed(|cut| decode(&head[..head.len() - cut])).map_err(|error| error.to_string())?;
    let tail = trimmed(|cut| decode(&[mark, &tail[cut..]].concat()))
        .map_err(|error| format!("of its last {} MiB, {error}", (CAP / 2) >> 20))?;
    Ok(format!("{head}{}{tail}", String::from_utf8_lossy(note)))
}

/// Decodes with as few bytes left off as it takes.
fn trimmed(without: impl Fn(usize) -> Result<String, DecodeError>) -> Result<String, DecodeError> {
    without(0).or_else(|error| (1..LONGEST_CHARACTER).find_map(|cut| without(cut).ok()).ok_or(error))
}
