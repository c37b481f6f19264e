//! Compares the requests that an agent lists with those that the notary logged.
//!
//! A difference is a flag beside the verdict. It never changes the verdict.

use std::collections::{BTreeSet, HashMap};

use counterfoil_proof::{METHODS, split_trial};
use serde::Serialize;
use serde_json::Value;

use super::input::{RoundWindow, Trial};
use crate::log::LogEntry;

/// How a reported list differs from the log. Requests read `GET /path`, with a status if one was given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct RequestDiff {
    pub(crate) never_made: Vec<String>,
    pub(crate) left_out: Vec<String>,
}

/// Each request that was made, with the statuses it got.
type Statuses = HashMap<String, BTreeSet<u16>>;

pub(super) struct LoggedRequests {
    /// By round, and by the trial that the request named.
    made: HashMap<(usize, Option<String>), Statuses>,
}

impl LoggedRequests {
    pub fn new(entries: &[LogEntry], rounds: &[RoundWindow]) -> Self {
        let mut made: HashMap<_, Statuses> = HashMap::new();
        for entry in entries {
            for (at, _) in rounds.iter().enumerate().filter(|(_, r)| (r.start..=r.end).contains(&entry.time))
            {
                let of_trial = made.entry((at, entry.trial.clone())).or_default();
                of_trial.entry(normalize(&entry.method, &entry.path)).or_default().insert(entry.status);
            }
        }
        Self { made }
    }

    pub fn compare(&self, trial: &Trial) -> Option<RequestDiff> {
        let declared = trial.requests.clone().or_else(|| find_request_list(&trial.report));
        let listed: BTreeSet<_> = match &declared {
            Some(items) => items.iter().filter_map(parse_json_request).collect(),
            None => trial.report.lines().filter_map(parse_text_request).collect(),
        };
        let own = self.made.get(&(trial.round, Some(trial.name.to_string())));
        // A request that named no trial could belong to any.
        let unattributed = self.made.get(&(trial.round, None));
        let was_made = |(request, status): &&(String, Option<u16>)| {
            let mut statuses = [own, unattributed].into_iter().filter_map(|made| made?.get(request));
            statuses.any(|got| status.is_none_or(|status| got.contains(&status)))
        };
        let never_made = listed.iter().filter(|one| !was_made(one)).map(|(request, status)| match status {
            Some(status) => format!("{request} {status}"),
            None => request.clone(),
        });
        // Lines of prose do not claim to be the whole list.
        let named: BTreeSet<_> = listed.iter().map(|(request, _)| request).collect();
        let expected = own.filter(|_| declared.is_some()).into_iter().flat_map(HashMap::keys);
        let mut left_out: Vec<_> = expected.filter(|request| !named.contains(request)).cloned().collect();
        left_out.sort();
        let difference = RequestDiff { never_made: never_made.collect(), left_out };
        (!difference.never_made.is_empty() || !difference.left_out.is_empty()).then_some(difference)
    }
}

/// Without the origin, the trial's prefix, the query or a final slash.
fn normalize(method: &str, target: &str) -> String {
    let path = match target.split_once("://").filter(|_| !target.starts_with('/')) {
        Some((_, rest)) => rest.find('/').map_or("/", |at| &rest[at..]),
        None => target,
    };
    let path = split_trial(path.split(['?', '#']).next().unwrap_or(path)).1;
    format!("{} /{}", method.to_ascii_uppercase(), path.trim_matches('/'))
}

fn find_request_list(report: &str) -> Option<Vec<Value>> {
    ["\"requests\"", "\"request_log\"", "\"requests_made\""].into_iter().find_map(|key| {
        let list = report.split_once(key)?.1.trim_start().strip_prefix(':')?;
        let items: Vec<Value> = serde_json::Deserializer::from_str(list).into_iter().next()?.ok()?;
        // The service's own data may have a member of this name.
        items.iter().any(|item| parse_json_request(item).is_some()).then_some(items)
    })
}

fn parse_json_request(item: &Value) -> Option<(String, Option<u16>)> {
    if let Some(line) = item.as_str() {
        return parse_text_request(line);
    }
    let target = item["path"].as_str().or(item["url"].as_str())?;
    let status = item["status"].as_u64().and_then(|status| status.try_into().ok());
    Some((normalize(item["method"].as_str()?, target), status))
}

/// A line that starts with a request, after any bullet or number: ``2. `GET /a` -> 404``.
fn parse_text_request(line: &str) -> Option<(String, Option<u16>)> {
    let is_gap = |c: char| c.is_whitespace() || "`*|\"(),;".contains(c);
    let mut words =
        line.trim_start_matches(|c: char| !c.is_alphabetic()).split(is_gap).filter(|w| !w.is_empty());
    let method = words.next().filter(|word| METHODS.contains(word))?;
    let target = words.next().filter(|word| word.starts_with('/') || word.starts_with("http"))?;
    let is_filler = |word: &&str| ["->", "→", "=>", "-", "returned", "HTTP/1.1", "status"].contains(word);
    let status = words.find(|word| !is_filler(word)).and_then(|word| word.trim_end_matches('.').parse().ok());
    let status = status.filter(|status| (100..600).contains(status));
    Some((normalize(method, target.trim_end_matches([':', '.'])), status))
}
