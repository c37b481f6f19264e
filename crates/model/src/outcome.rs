//! The last line of a report, with which an engine gives up or concludes a review.

use crate::text::strip_ansi;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Halt(String),
    Route { to: String, why: String },
    Requeue(String),
    Pass,
    Fail(String),
}

/// Only the last line counts, so that quoting the instruction decides nothing.
pub fn read(report: &str) -> Option<Outcome> {
    let is_markup = |c: char| c.is_whitespace() || "*`_#>".contains(c);
    let line = report.lines().rev().map(strip_ansi).find(|line| !line.chars().all(is_markup))?;
    let (label, rest) = line.trim_matches(is_markup).trim_start_matches("- ").split_once(':')?;
    if !label.trim_matches(is_markup).eq_ignore_ascii_case("outcome") {
        return None;
    }
    let (verb, why) = first_word(rest);
    let or = |why: &str| if why.is_empty() { "the engine gave no reason".to_owned() } else { why.to_owned() };
    Some(match &*verb.to_lowercase() {
        "halt" => Outcome::Halt(or(why)),
        "requeue" => Outcome::Requeue(or(why)),
        "route" => {
            let (to, why) = first_word(why.strip_prefix("to ").unwrap_or(why));
            Outcome::Route { to: to.into(), why: or(why) }
        }
        "pass" | "passed" if !is_hedged(why) => Outcome::Pass,
        "fail" | "failed" => Outcome::Fail(or(why)),
        _ => return None,
    })
}

/// "pass or fail" is not an answer, and neither is "pass, if the title is fixed".
fn is_hedged(why: &str) -> bool {
    let next = why.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or("");
    "or fail if once after when unless except provided providing assuming pending"
        .split(' ')
        .any(|hedge| next.eq_ignore_ascii_case(hedge))
}

fn first_word(text: &str) -> (&str, &str) {
    let is_gap = |c: char| c.is_whitespace() || "*`:,.!—–".contains(c);
    let text = text.trim_start_matches(is_gap);
    let (word, rest) = text.split_once(|c: char| c != '.' && is_gap(c)).unwrap_or((text, ""));
    (word.trim_end_matches('.'), rest.trim_start_matches(|c| c != '.' && (is_gap(c) || c == '-')).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_last_line_that_plainly_says_so_is_an_outcome() {
        let route = Outcome::Route { to: "sam".into(), why: "it is a design task".into() };
        for (report, expected) in [
            ("Fine.\nOUTCOME: pass\n\n", Some(Outcome::Pass)),
            ("```\r\n**Outcome:** PASS.\r\n```\r\n", Some(Outcome::Pass)),
            ("OUTCOME: fail - the title is wrong", Some(Outcome::Fail("the title is wrong".into()))),
            ("`OUTCOME: halt .env is missing`", Some(Outcome::Halt(".env is missing".into()))),
            ("OUTCOME: route to sam: it is a design task", Some(route)),
            ("OUTCOME: requeue no key", Some(Outcome::Requeue("no key".into()))),
            ("OUTCOME: pass\nOn second thought, no.", None),
            ("I will end with OUTCOME: pass", None),
            ("OUTCOME: pass or fail", None),
            ("OUTCOME: pass, provided that the title is fixed", None),
            ("OUTCOME: pass the title is fine", Some(Outcome::Pass)),
            ("OUTCOME: passable", None),
            ("", None),
        ] {
            assert_eq!(read(report), expected, "{report}");
        }
    }
}
