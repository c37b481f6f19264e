//! Durations as people type and read them: `2s`, `30m`, `1h30m`.
//!
//! jiff supplies the units and the printer. Input is split into terms here, because jiff's grammar rejects
//! `1.5d`, `1.5h 10m`, `30m 1h` and `1 hour and 5 secs`.

use std::time::Duration;

use jiff::fmt::friendly::{Spacing, SpanParser, SpanPrinter};
use jiff::{Span, SpanRelativeTo};

use crate::text;

const DAY_SECS: u64 = 86_400;
const MAX: Duration = Duration::from_secs(3653 * DAY_SECS);

/// Why some text is not a duration. Each variant has the sanitised input.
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
        Some(total) if total > MAX.as_nanos() => Err(DurationError::TooLong(shown())),
        Some(total) => Ok(Duration::from_nanos_u128(total)),
    }
}

fn nanoseconds(typed: &str) -> Option<u128> {
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    if typed.chars().all(is_number) {
        return scaled(typed, unit_nanoseconds("s")?);
    }
    let (mut rest, mut total) = (typed, 0_u128);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c))?);
        let after = after.trim_start();
        let (name, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        total = total.saturating_add(scaled(number, unit_nanoseconds(name)?)?);
        rest = after.trim_start_matches([' ', ',']).trim_start_matches("and ");
    }
    Some(total)
}

/// A year is 365 days. A month has no fixed length, and is rejected.
fn unit_nanoseconds(name: &str) -> Option<u128> {
    let unit = SpanParser::new().parse_span(format!("1{name}")).ok()?;
    let unit = if unit.get_years() == 1 { Span::new().days(365) } else { unit };
    Some(unit.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.unsigned_abs().as_nanos())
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

/// jiff prints a `Duration` in hours at most, and microseconds as `µs`.
fn print(duration: Duration, spacing: Spacing, gap: &str) -> String {
    let days = duration.as_secs() / DAY_SECS;
    let rest = duration - Duration::from_secs(days * DAY_SECS);
    let time = SpanPrinter::new().spacing(spacing).unsigned_duration_to_string(&rest).replace('µ', "u");
    match days {
        0 => time,
        _ if rest.is_zero() => format!("{days}d"),
        _ => format!("{days}d{gap}{time}"),
    }
}

/// The exact length, in a form that [`parse`] reads back: `1h30m`.
pub fn show(duration: Duration) -> String {
    print(duration, Spacing::None, "")
}

/// The two largest units, rounded down to the second: `3h 5m`.
pub fn rough(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let step = match seconds {
        DAY_SECS.. => 3600,
        3600.. => 60,
        _ => 1,
    };
    print(Duration::from_secs(seconds - seconds % step), Spacing::BetweenUnits, " ")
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
            ("30m, 1.5d .5h", "1d13h"),
            ("1yr 1wk 1msec 1µs", "372d1ms1us"),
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
        let shown = ["3h5m59s", "2d5m", "1d2h3m", "45.9s", "10ms"].map(|typed| rough(parse(typed).unwrap()));
        assert_eq!(shown, ["3h 5m", "2d", "1d 2h", "45s", "0s"]);
    }
}
