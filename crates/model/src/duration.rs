//! Lengths of time as people type and read them: `2s`, `30m`, `1h30m`.

use std::time::Duration;

use crate::text;

const SECOND_NS: u128 = 1_000_000_000;
const DAY_NS: u128 = 86_400 * SECOND_NS;
const MAX_NS: u128 = 3653 * DAY_NS;

/// Nanoseconds and spellings, longest unit first. The first spelling is the one shown.
const UNITS: [(u128, &[&str]); 9] = [
    (365 * DAY_NS, &["y", "yr", "yrs", "year", "years"]),
    (7 * DAY_NS, &["w", "wk", "wks", "week", "weeks"]),
    (DAY_NS, &["d", "day", "days"]),
    (3600 * SECOND_NS, &["h", "hr", "hrs", "hour", "hours"]),
    (60 * SECOND_NS, &["m", "min", "mins", "minute", "minutes"]),
    (SECOND_NS, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms", "msec", "millisecond", "milliseconds"]),
    (1_000, &["us", "µs"]),
    (1, &["ns"]),
];

/// Why some text is not a duration. Each holds the text, made safe to print.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("`{0}` is not a duration; write one like 500ms, 2s, 30m, 1h30m or 14d")]
    Unreadable(String),
    #[error("`{0}` is longer than the limit of 10 years")]
    TooLong(String),
}

/// Reads one or more amounts with units. A bare number is seconds.
pub fn parse(typed: &str) -> Result<Duration, DurationError> {
    let shown = || text::one_line(typed, 40);
    match nanoseconds(typed.trim().to_lowercase().as_str()) {
        None => Err(DurationError::Unreadable(shown())),
        Some(total) if total > MAX_NS => Err(DurationError::TooLong(shown())),
        Some(total) => Ok(Duration::from_nanos_u128(total)),
    }
}

fn nanoseconds(typed: &str) -> Option<u128> {
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    if typed.chars().all(is_number) {
        return scaled(typed, SECOND_NS);
    }
    let (mut rest, mut total) = (typed, 0_u128);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c))?);
        let after = after.trim_start();
        let (name, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let (unit, _) = UNITS.iter().find(|(_, names)| names.contains(&name))?;
        total = total.saturating_add(scaled(number, *unit)?);
        rest = after.trim_start_matches([' ', ',']).trim_start_matches("and ");
    }
    Some(total)
}

/// Whole-number arithmetic, so that `0.1s` is exactly 100 ms.
fn scaled(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let value = |digits: &str| {
        digits.bytes().fold(0_u128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
    };
    let fraction = &fraction[..fraction.len().min(18)];
    let part = value(fraction) * unit / 10_u128.pow(fraction.len() as u32);
    Some(value(whole).saturating_mul(unit).saturating_add(part))
}

/// How many of each unit, from days down.
fn parts(duration: Duration) -> impl Iterator<Item = (u128, &'static str)> {
    let mut left = duration.as_nanos();
    UNITS.iter().filter(|(unit, _)| *unit <= DAY_NS).map(move |(unit, names)| {
        let count = left / unit;
        left %= unit;
        (count, names[0])
    })
}

fn spell(parts: impl Iterator<Item = (u128, &'static str)>, gap: &str) -> String {
    let words: Vec<_> = parts.filter(|(count, _)| *count > 0).map(|(n, unit)| format!("{n}{unit}")).collect();
    if words.is_empty() { "0s".to_owned() } else { words.join(gap) }
}

/// The exact length, in a form that [`parse`] reads back: `1h30m`.
pub fn show(duration: Duration) -> String {
    spell(parts(duration), "")
}

/// The two largest units, rounded down to the second: `3h 5m`.
pub fn rough(duration: Duration) -> String {
    spell(parts(Duration::from_secs(duration.as_secs())).skip_while(|(count, _)| *count == 0).take(2), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read_and_shown_exactly() {
        for (typed, shown) in [
            ("500ms", "500ms"),
            ("90", "1m30s"),
            ("0", "0s"),
            ("0.1s", "100ms"),
            ("1.5h", "1h30m"),
            (" 1H 30M ", "1h30m"),
            ("2 minutes", "2m"),
            ("1 hour and 5 secs", "1h5s"),
            ("2w", "14d"),
            ("10y", "3650d"),
            ("3653d", "3653d"),
            ("1.000001001", "1s1us1ns"),
        ] {
            let duration = parse(typed).unwrap();
            assert_eq!(show(duration), shown);
            assert_eq!(parse(shown), Ok(duration));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for typed in ["", "h", "-1s", "1h30", "1,5h", "1.2.3s", ".", "1e9", "soon", "1 month", "∞"] {
            assert!(matches!(parse(typed), Err(DurationError::Unreadable(_))), "{typed}");
        }
        for typed in ["11y", "3653d1ns", &"9".repeat(60)] {
            assert!(matches!(parse(typed), Err(DurationError::TooLong(_))), "{typed}");
        }
    }

    #[test]
    fn rough_keeps_the_two_largest_units() {
        let shown = ["3h5m59s", "2d5m", "45.9s", "10ms"].map(|typed| rough(parse(typed).unwrap()));
        assert_eq!(shown, ["3h 5m", "2d", "45s", "0s"]);
    }
}
