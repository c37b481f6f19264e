//! One order in full: its history, and the size of its change.

use std::collections::HashMap;
use std::time::Duration;

use counterfoil_core::orders;
use counterfoil_ledger::Ledger;
use counterfoil_ledger::index::{LogEntry, Page};
use counterfoil_model::error::Result;
use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::verdict::Evaluation;

const HISTORY: usize = 100;
const MAX_CACHED: usize = 256;
const GIT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct OrderDetail {
    pub order: Order,
    /// The latest events, oldest first.
    pub history: Page<LogEntry>,
    /// The paths that the latest verdict lists.
    pub changed: Vec<Changed>,
    /// Lines added and removed in all paths. None where git cannot count them, as without the commit.
    pub lines: Option<(u64, u64)>,
}

#[derive(Debug, Clone)]
pub struct Changed {
    pub path: String,
    /// Added and removed. None for a binary file, and where git cannot count them.
    pub lines: Option<(u64, u64)>,
}

type Counted = (Vec<Changed>, Option<(u64, u64)>);

/// Changes that were counted before, so that a page left open starts git once.
#[derive(Debug, Default)]
pub struct DiffCache(HashMap<(Option<CommitId>, CommitId), Counted>);

pub fn order_detail(ledger: &Ledger, order: Order, diffs: &mut DiffCache) -> Result<OrderDetail> {
    let judged = order.verdict.as_ref().map(|verdict| &verdict.evaluation);
    let (changed, lines) = judged.map(|judged| counted(ledger, judged, diffs)).unwrap_or_default();
    Ok(OrderDetail { history: ledger.log(Some(&order.id), HISTORY)?, order, changed, lines })
}

fn counted(ledger: &Ledger, judged: &Evaluation, DiffCache(known): &mut DiffCache) -> Counted {
    if known.len() >= MAX_CACHED {
        known.clear();
    }
    let count = || {
        let counts = if judged.changed.is_empty() {
            None
        } else {
            count_lines(ledger, judged).or_log("count changed lines")
        };
        let changed = |path: &String| Changed {
            path: path.clone(),
            lines: counts.as_ref().and_then(|counts| *counts.get(path)?),
        };
        let sum = |counts: &LineCounts| {
            counts.values().flatten().fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1))
        };
        (judged.changed.iter().map(changed).collect(), counts.as_ref().map(sum))
    };
    known.entry((judged.base.clone(), judged.commit.clone())).or_insert_with(count).clone()
}

fn count_lines(ledger: &Ledger, judged: &Evaluation) -> Result<LineCounts> {
    let git = ledger.paths.git().with_timeout(GIT_TIMEOUT);
    let nothing = git.empty_tree()?;
    let (base, commit) = (judged.base.as_deref().unwrap_or(&nothing), &*judged.commit);
    let options = ["diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-ext-diff", "--no-textconv"];
    // The worker's own attributes could pass a file off as binary.
    let (git, _empty) = orders::without_attributes(&git)?;
    let output = git
        .with_timeout(GIT_TIMEOUT)
        .run(&[&options[..], &["--end-of-options", base, commit, "--"]].concat())?;
    let record = |record: &str| {
        let mut fields = record.splitn(3, '\t');
        let (added, removed) = (fields.next()?.parse().ok(), fields.next()?.parse().ok());
        Some((fields.next()?.to_owned(), added.zip(removed)))
    };
    Ok(String::from_utf8_lossy(&output).split_terminator('\0').filter_map(record).collect())
}

type LineCounts = HashMap<String, Option<(u64, u64)>>;
