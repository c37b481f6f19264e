//! The notary's request log: JSON Lines, one for each request, with no queries, headers or bodies.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One request, as the notary saw it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub time: Timestamp,
    pub method: String,
    pub path: String,
    /// 499 when the caller disconnected before the reply.
    pub status: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<String>,
    /// Whether the reply had a JSON content type.
    #[serde(default)]
    pub json: bool,
    #[serde(default)]
    pub signed: bool,
    #[serde(default)]
    pub duration_ms: u64,
}

/// The entries of a log, and the numbers of the lines that are not entries.
#[derive(Debug, Clone, Default)]
pub struct ParsedLog {
    pub entries: Vec<LogEntry>,
    pub unreadable: Vec<usize>,
}

impl ParsedLog {
    pub fn parse(text: &str) -> Self {
        let mut log = Self::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            match serde_json::from_str(line) {
                Ok(entry) => log.entries.push(entry),
                Err(_) => log.unreadable.push(number),
            }
        }
        log
    }
}
