//! Reads the records that the Python and JavaScript hooks write: one file per process, one event per line.

use std::collections::HashMap;

use serde::Deserialize;

use crate::recording::{FinishedRun, Titles};
use crate::results::{Results, TestId, TestOutcome, TestStatus};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Event {
    Start,
    Test {
        /// An absolute path.
        file: Option<String>,
        groups: Vec<String>,
        name: String,
        case: Option<String>,
        status: TestStatus,
        #[serde(default)]
        message: String,
        /// Tests of this runner may share a title, and each is reported once.
        #[serde(default)]
        is_titled: bool,
    },
    LoadError {
        place: String,
        message: String,
    },
    End {
        #[serde(default)]
        stopped_early: bool,
        #[serde(default)]
        has_other_failure: bool,
    },
    /// What looked like the start of a run was not one.
    Cancel,
}

pub(super) fn read(run: &FinishedRun, results: &mut Results) {
    let mut paths: HashMap<String, Option<String>> = HashMap::new();
    for record in run.records("events") {
        let mut is_open = false;
        let mut titles = Titles::default();
        for event in record.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match event {
                Event::Start => {
                    results.is_unfinished |= std::mem::replace(&mut is_open, true);
                    titles = Titles::default();
                }
                Event::Test { file, groups, name, case, status, message, is_titled } => {
                    let file = file.and_then(|file| {
                        paths.entry(file).or_insert_with_key(|file| run.relative(file)).clone()
                    });
                    let groups = groups.iter().map(|group| run.portable(group)).collect();
                    let case = case.map(|case| without_addresses(&run.portable(&case)));
                    let test = TestId { file, groups, name: run.portable(&name), case };
                    let test = if is_titled { titles.disambiguate(test) } else { test };
                    results.add(test, TestOutcome::new(status, run.message(&message)));
                }
                Event::LoadError { place, message } => {
                    let place = run.relative(&place).unwrap_or_else(|| run.portable(&place));
                    results.add_load_error(place, run.message(&message));
                }
                Event::End { stopped_early, has_other_failure } => {
                    is_open = false;
                    results.is_recorded = true;
                    results.stopped_early |= stopped_early;
                    results.has_other_failure |= has_other_failure;
                }
                Event::Cancel => is_open = false,
            }
        }
        results.is_recorded |= is_open;
        results.is_unfinished |= is_open;
    }
}

/// Python shows an object as `<Name at 0x7f…>`, with another address in each run.
fn without_addresses(text: &str) -> String {
    let mut pieces = text.split(" at 0x");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| match piece.trim_start_matches(|c: char| c.is_ascii_hexdigit()) {
        after if piece.len() - after.len() >= 8 => text + after,
        _ => text + " at 0x" + piece,
    })
}
