//! Audits whole transcripts, several at a time.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use counterfoil_hosts::TranscriptError;
use counterfoil_model::log::OrLog;

use crate::conversation::AuditContext;
use crate::evidence::Evidence;
use crate::finding::AuditFinding;
use crate::inputs::{self, Input};
use crate::report::{AuditReport, UnreadFile};
use crate::transcript::{self, Transcript};

const MAX_THREADS: usize = 8;
/// From this size, a second thread is worth starting.
const LARGE_BYTES: u64 = 1024 * 1024;

/// Audits each file, with its subagents' files, and every transcript under each folder.
///
/// A file that cannot be read does not stop the others: it is listed in [`AuditReport::unreadable`].
pub fn audit(paths: &[PathBuf], evidence: Evidence) -> AuditReport {
    let mut report = AuditReport::default();
    let inputs = inputs::expand(paths, &mut report.unreadable);
    for (input, result) in inputs.iter().zip(read_all(&inputs, evidence)) {
        let unread = |error| UnreadFile::new(&input.path, error);
        match result {
            Ok(one) => {
                report.files += 1;
                report.turns += one.turns;
                report.skipped_records += one.skipped_records;
                report.editing_turns += one.editing_turns;
                report.findings.extend(one.findings);
                report.gaps.extend(one.gaps);
            }
            Err(error @ (TranscriptError::Empty | TranscriptError::UnknownFormat(_))) if !input.named => {
                report.ignored.push(unread(error))
            }
            Err(error) => report.unreadable.push(unread(error)),
        }
    }
    report
}

fn read_all(inputs: &[Input], evidence: Evidence) -> Vec<Result<AuditReport, TranscriptError>> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let next = AtomicUsize::new(0);
    let work = || {
        let next_index = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < inputs.len());
        std::iter::from_fn(next_index)
            .map(|index| (index, read(&inputs[index].path, evidence, cores > 1 && inputs.len() < 2 * cores)))
            .collect::<Vec<_>>()
    };
    let threads = cores.min(inputs.len());
    let mut results = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).or_log("start a thread"))
            .collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn read(path: &Path, evidence: Evidence, spare_core: bool) -> Result<AuditReport, TranscriptError> {
    let file = transcript::in_utf8(counterfoil_hosts::transcript::open(path)?)?;
    let name = path.display().to_string();
    let mut transcript = Transcript::default();
    let context = AuditContext { name: &name, file: Some(&file), evidence, live: false };
    if spare_core && file.metadata()?.len() >= LARGE_BYTES {
        transcript.advance_in_parallel(&file, context)?;
    } else {
        transcript.advance(&file, context)?;
    }
    transcript.records.ensure_readable()?;
    transcript.main.end_turn(&name);
    let (gaps, editing_turns) = match transcript.records.is_subagent() {
        true => (Vec::new(), 0),
        false => (transcript.main.gaps, transcript.main.editing_turns),
    };
    let entries = transcript.main.entries.into_iter().chain(transcript.side.entries);
    let mut findings: Vec<AuditFinding> = entries.map(|entry| entry.finding).collect();
    findings.sort_by_key(|finding| finding.line);
    Ok(AuditReport {
        findings,
        gaps,
        editing_turns,
        turns: transcript.main.turns + transcript.side.turns,
        skipped_records: transcript.records.skipped(),
        ..AuditReport::default()
    })
}
