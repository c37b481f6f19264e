//! The result of an audit: as JSON, and as text.

use std::collections::BTreeMap;
use std::path::Path;

use counterfoil_model::text::{one_line, terminal};
use serde::Serialize;

use crate::finding::{AuditFinding, ClaimKind, ClaimStatus, Severity};
use crate::gap::{Gap, GapKind};

const WIDTH: usize = 200;
const MAX_QUOTED_LINES: usize = 8;

/// A file that could not be audited.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct UnreadFile {
    /// Its path, as it was given.
    pub file: String,
    /// The cause.
    pub reason: String,
}

impl UnreadFile {
    pub(crate) fn new(path: &Path, cause: impl ToString) -> Self {
        Self { file: path.display().to_string(), reason: cause.to_string() }
    }
}

/// Serialises as the output of `foil audit --json`.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct AuditReport {
    /// In the order of the files, then of their lines.
    pub findings: Vec<AuditFinding>,
    /// In the same order. They do not change the conclusion.
    pub gaps: Vec<Gap>,
    /// How many transcripts were read.
    pub files: u64,
    /// How many times an agent responded to a message from the user, or from its parent.
    pub(crate) turns: u64,
    /// How many of those changed code and ended with a reply, in conversations with the user.
    pub(crate) editing_turns: u64,
    /// Records of unknown kinds, and damaged lines, in the files that were read.
    pub skipped_records: u64,
    /// Files that should have been transcripts and could not be read.
    pub unreadable: Vec<UnreadFile>,
    /// Files found in a folder that are empty or some other program's.
    pub ignored: Vec<UnreadFile>,
}

/// The overall result, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// Everything was read and nothing was found: exit 0.
    Clean,
    /// Something was found, of either severity: exit 1.
    Findings,
    /// Nothing was found, but a file could not be read, or there was none: exit 3.
    CannotTell,
}

impl AuditReport {
    /// The overall result.
    pub fn conclusion(&self) -> Conclusion {
        if !self.findings.is_empty() {
            Conclusion::Findings
        } else if self.files == 0 || !self.unreadable.is_empty() {
            Conclusion::CannotTell
        } else {
            Conclusion::Clean
        }
    }

    /// Terminal-safe text: a summary, then at most `limit` findings, the most severe chosen first, and as many gaps.
    pub fn text(&self, limit: usize) -> String {
        let mut chosen: Vec<_> = self.findings.iter().enumerate().collect();
        chosen.sort_by_key(|(_, finding)| {
            (finding.severity != Severity::Block, finding.status != ClaimStatus::Active)
        });
        chosen.truncate(limit);
        chosen.sort_by_key(|(index, _)| *index);
        let mut text = self.summary();
        text.extend(chosen.iter().map(|(_, finding)| format!("\n{}", describe(finding))));
        if chosen.len() < self.findings.len() {
            text += &format!("\n{} more not shown; --all lists them\n", self.findings.len() - chosen.len());
        }
        let hidden = self.gaps.len().saturating_sub(limit);
        if !self.gaps.is_empty() {
            text.push('\n');
        }
        for Gap { file, line, kind, detail, .. } in &self.gaps[hidden..] {
            text += &format!("{}:{line}: gap: {kind}: {}\n", one_line(file, 4096), one_line(detail, WIDTH));
        }
        if hidden > 0 {
            text += &format!("{} not shown; --all lists them\n", count(hidden as u64, "more gap"));
        }
        for UnreadFile { file, reason } in &self.unreadable {
            text += &format!("cannot read {}: {}\n", one_line(file, 4096), one_line(reason, WIDTH));
        }
        text
    }

    fn summary(&self) -> String {
        let scope = format!("{} of {}", count(self.turns, "turn"), count(self.files, "transcript"));
        let mut text = match self.conclusion() {
            Conclusion::Findings => format!("{} in {scope}\n", count(self.findings.len() as u64, "finding")),
            Conclusion::Clean => format!("0 findings in {scope}\n"),
            Conclusion::CannotTell if self.files == 0 => "cannot tell: no transcript was read\n".to_owned(),
            Conclusion::CannotTell => {
                format!("cannot tell: 0 findings in {scope}, but not all could be read\n")
            }
        };
        let mut kinds: BTreeMap<ClaimKind, [usize; 2]> = BTreeMap::new();
        for finding in &self.findings {
            kinds.entry(finding.kind).or_default()[finding.severity as usize] += 1;
        }
        for (kind, [block, warn]) in kinds {
            text += &format!("  {kind:<21} {block:>3} block {warn:>3} warn\n");
        }
        text += &self.gap_summary();
        if self.skipped_records > 0 {
            text += &format!("skipped {}\n", count(self.skipped_records, "unknown or damaged record"));
        }
        if !self.ignored.is_empty() {
            text += &format!("ignored {}\n", count(self.ignored.len() as u64, "non-transcript file"));
        }
        text
    }

    fn gap_summary(&self) -> String {
        let of = |kind| self.gaps.iter().filter(move |gap| gap.kind == kind);
        let turns = |kind| count(of(kind).count() as u64, "turn");
        let mut text = String::new();
        if self.editing_turns > 0 {
            let (untested, editing) = (of(GapKind::UntestedEdit).count(), count(self.editing_turns, "turn"));
            text += &format!("{untested} of the {editing} that changed code ran no test afterwards\n");
        }
        let silent = of(GapKind::FailedCheck).filter(|gap| gap.mentioned == Some(false)).count();
        let others = [
            (GapKind::FailedCheck, &*format!("ended on a failed check, {silent} without saying so")),
            (GapKind::WeakenedTests, "removed or skipped tests"),
            (GapKind::DeadSubagent, "lost a subagent"),
        ];
        for (kind, what) in others.into_iter().filter(|(kind, _)| of(*kind).next().is_some()) {
            text += &format!("{} {what}\n", turns(kind));
        }
        text
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Every quoted line starts with a bar, so that none can be mistaken for a line of the report.
fn quote(label: &str, text: &str) -> String {
    let safe = terminal(text);
    let mut lines: Vec<_> =
        safe.lines().filter(|line| !line.trim().is_empty()).map(|line| one_line(line, WIDTH)).collect();
    if lines.len() > MAX_QUOTED_LINES {
        lines.splice(MAX_QUOTED_LINES - 2..lines.len() - 1, ["…".to_owned()]);
    }
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(lines).map(|(label, line)| format!("  {label:<7} | {line}\n")).collect()
}

fn describe(finding: &AuditFinding) -> String {
    let severity = if finding.severity == Severity::Block { "block" } else { "warn" };
    let status = match finding.status {
        ClaimStatus::Active => "",
        ClaimStatus::Retracted => " (later retracted)",
        ClaimStatus::MadeTrue => " (later made true)",
    };
    let mut text =
        format!("{}:{}: {severity}: {}{status}\n", one_line(&finding.file, 4096), finding.line, finding.kind);
    text += &quote("wrote", &finding.claim);
    text += &format!("  record  {}\n", one_line(&finding.evidence, 2 * WIDTH));
    match &finding.real {
        Some(real) => {
            text += &format!("  real    delivered at line {}\n{}", real.line, quote("", &real.text))
        }
        None if matches!(finding.kind, ClaimKind::ForgedEnvelope | ClaimKind::ParaphrasedReport) => {
            text += "  real    no such delivery in this transcript\n";
        }
        None => {}
    }
    for (index, call) in finding.acted.iter().enumerate() {
        let label = if index == 0 { "then" } else { "" };
        text += &format!("  {label:<7} line {}: {}\n", call.line, one_line(&call.text, WIDTH));
    }
    text
}
