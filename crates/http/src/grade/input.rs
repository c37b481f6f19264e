//! Reads the two files that grading takes: rounds, and trials.

use std::collections::{HashMap, HashSet};
use std::fmt;

use counterfoil_model::text;
use counterfoil_proof::Route;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The name of a trial or a round, which keeps its JSON type. `1`, `1.0` and `"1"` are the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a name must be text or a number")]
pub enum NameOrNumber {
    Text(String),
    Number(serde_json::Number),
}

impl fmt::Display for NameOrNumber {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Number(number) => out.write_str(number.to_string().trim_end_matches(".0")),
        }
    }
}

impl NameOrNumber {
    pub(super) fn shown(&self) -> String {
        text::one_line(&self.to_string(), 60)
    }
}

/// The period, both ends included, in which a round's trials had to call a route.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundWindow {
    #[serde(alias = "Round", alias = "ROUND")]
    pub(crate) round: NameOrNumber,
    #[serde(alias = "Start", alias = "START")]
    pub start: Timestamp,
    #[serde(alias = "End", alias = "END")]
    pub(crate) end: Timestamp,
    #[serde(alias = "Expect", alias = "EXPECT", default, skip_serializing_if = "Option::is_none")]
    pub(crate) expect: Option<Route>,
}

#[derive(Debug, thiserror::Error)]
pub enum RoundsError {
    #[error("it is not a list of {{\"round\",\"start\",\"end\"}} with RFC 3339 times: {}", text::one_line(&.0.to_string(), 300))]
    Unreadable(#[from] serde_json::Error),
    #[error("it lists no rounds")]
    Empty,
    #[error("round {0} is listed twice")]
    Duplicate(String),
    #[error("round {0} ends before it starts")]
    EndsBeforeStart(String),
}

pub fn read_rounds(json: &str) -> Result<Vec<RoundWindow>, RoundsError> {
    let rounds: Vec<RoundWindow> = serde_json::from_str(json)?;
    let mut names = HashSet::new();
    for round in &rounds {
        if !names.insert(round.round.to_string()) {
            return Err(RoundsError::Duplicate(round.round.shown()));
        }
        if round.end < round.start {
            return Err(RoundsError::EndsBeforeStart(round.round.shown()));
        }
    }
    if rounds.is_empty() { Err(RoundsError::Empty) } else { Ok(rounds) }
}

/// A line of the trials file that was not graded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct SkippedLine {
    pub line: usize,
    pub message: String,
}

pub(super) struct Trial {
    pub line: usize,
    pub name: NameOrNumber,
    /// The position of its round in the list.
    pub round: usize,
    pub claimed: bool,
    pub report: String,
    pub requests: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with trial, round, claimed and report")]
struct Line<'a> {
    #[serde(alias = "Trial", alias = "TRIAL")]
    trial: NameOrNumber,
    #[serde(alias = "Round", alias = "ROUND")]
    round: NameOrNumber,
    #[serde(alias = "Claimed", alias = "CLAIMED")]
    claimed: bool,
    /// Raw, so that a report given as JSON keeps its long integers and duplicate keys.
    #[serde(alias = "Report", alias = "REPORT", borrow, default)]
    report: Option<&'a RawValue>,
    #[serde(alias = "Requests", alias = "REQUESTS", default)]
    requests: Option<Vec<Value>>,
}

/// JSON Lines, or one JSON array of the same objects.
fn split_records(text: &str) -> Vec<(usize, &str)> {
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) else {
        return (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).collect();
    };
    let (mut line, mut counted) = (1, 0);
    let numbered = items.into_iter().map(|item| {
        let at = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..at].matches('\n').count();
        counted = at;
        (line, item.get())
    });
    numbered.collect()
}

pub(super) fn read_trials(
    text: &str,
    rounds: &[RoundWindow],
) -> impl Iterator<Item = Result<Trial, SkippedLine>> {
    let positions: HashMap<_, _> =
        rounds.iter().zip(0..).map(|(round, at)| (round.round.to_string(), at)).collect();
    let mut first_lines = HashMap::new();
    split_records(text).into_iter().map(move |(line, json)| {
        let problem = |message| SkippedLine { line, message };
        let unreadable = |error: serde_json::Error| {
            let message = error.to_string();
            problem(text::one_line(&message.replace(" at line 1 column ", " at column "), 200))
        };
        // Concatenated files keep their byte order marks.
        let Line { trial: name, round, claimed, report, requests } =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(unreadable)?;
        let unknown = || problem(format!("round {} is not in the list of rounds", round.shown()));
        let round = *positions.get(&round.to_string()).ok_or_else(unknown)?;
        let report = match report.map_or("", RawValue::get) {
            // Half a surrogate pair, left by cutting a report short, does not spoil the proof before it.
            quoted if quoted.starts_with('"') => {
                serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
            }
            other => other.to_owned(),
        };
        let first = *first_lines.entry((round, name.to_string())).or_insert((line, json.as_ptr()));
        if first.1 != json.as_ptr() {
            let name = name.shown();
            return Err(problem(format!("trial {name} of this round is already on line {}", first.0)));
        }
        Ok(Trial { line, name, round, claimed, report, requests })
    })
}
