//! The session's tasks (subagents and background commands), and what each has really reported.

use counterfoil_hosts::ToolKind;
use counterfoil_hosts::excerpt::clip;
use counterfoil_hosts::transcript::{TaskReport, TaskStart};
use counterfoil_syntax::words::starts_with_any;
use serde::{Deserialize, Serialize};

use super::{Moment, push_bounded};

const MAX_TASKS: usize = 96;
/// Reports are kept for this many of the latest tasks, and cut to this length.
const MAX_REPORTS: usize = 16;
pub(crate) const REPORT_BYTES: usize = 600;
/// A subagent that dies is often recorded as completed, with one of these as its whole report.
const FATAL_ERRORS: [&str; 3] = ["API Error", "Prompt is too long", "[Request interrupted"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub start: TaskStart,
    pub started: Moment,
    pub report: Option<ReceivedReport>,
    /// The agent has looked at its output, and so may know more than was delivered.
    pub observed: bool,
    /// It has stopped working, with or without a report.
    pub is_idle: bool,
    /// The agent's own tool calls since this started or last reported. Launching, waiting
    /// and keeping a to-do list do not count.
    pub calls_since: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReceivedReport {
    pub at: Moment,
    pub failed: bool,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tasks(pub Vec<Task>);

impl Task {
    /// Whether it has not reported, and the agent has not seen its output either.
    pub fn is_pending(&self) -> bool {
        self.report.is_none() && !self.observed
    }

    pub fn has_failed(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.failed)
    }

    /// When it last reported, or else when it was started.
    pub fn last_seen(&self) -> Moment {
        self.report.as_ref().map_or(self.started, |report| report.at)
    }

    pub fn is_agent(&self) -> bool {
        self.start.command.is_none()
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.start.ids.iter().any(|own| own == id)
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        let whole = |id: &str| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == id);
        self.start.ids.iter().any(|id| if id.len() < 4 { whole(id) } else { text.contains(id.as_str()) })
    }

    /// Describes what the record shows of this task.
    pub fn describe(&self) -> String {
        let (label, line) = (&self.start.label, self.started.line);
        match &self.report {
            None => format!("\"{label}\" was started at line {line} and had not reported"),
            Some(report) if report.failed => format!("\"{label}\" failed at line {}", report.at.line),
            Some(report) => format!("\"{label}\" reported something else at line {}", report.at.line),
        }
    }
}

impl Tasks {
    pub fn record_start(&mut self, mut start: TaskStart, at: Moment) {
        start.ids.retain(|id| !id.is_empty());
        start.ids.dedup();
        start.command = start.command.map(|command| clip(&command, 1000));
        for task in &mut self.0 {
            task.calls_since = task.calls_since.saturating_sub(1);
        }
        let task = Task { start, started: at, report: None, observed: false, is_idle: false, calls_since: 0 };
        push_bounded(&mut self.0, task, MAX_TASKS);
    }

    pub(super) fn record_report(&mut self, incoming: &TaskReport, at: Moment) -> Option<&Task> {
        let sender = |task: &Task| task.has_id(&incoming.from);
        if incoming.is_idle {
            self.0.iter_mut().rfind(|task| sender(task))?.is_idle = true;
            return None;
        }
        if !self.0.iter().any(sender) {
            // It may be a subagent's own subagent, and report on its behalf.
            self.0.iter_mut().filter(|task| task.is_agent()).for_each(|task| task.observed = true);
            // A teammate may write first, and a resumed session may not include the start.
            let (ids, label) = (vec![incoming.from.clone()], clip(&incoming.from, 80));
            self.record_start(TaskStart { ids, label, command: None }, at);
        }
        let index = self.0.iter().rposition(sender)?;
        let old = self.0.len().saturating_sub(MAX_REPORTS);
        for report in self.0[..old].iter_mut().filter_map(|task| task.report.as_mut()) {
            report.text.clear();
        }
        let task = &mut self.0[index];
        let earlier = task.report.take().filter(|report| !report.failed).map(|report| report.text);
        let text = clip(&format!("{}\n{}", incoming.text, earlier.unwrap_or_default()), REPORT_BYTES);
        let died = task.is_agent() && starts_with_any(&text, &FATAL_ERRORS);
        task.report = Some(ReceivedReport { at, failed: incoming.failed || died, text });
        task.calls_since = 0;
        Some(task)
    }

    /// Notes a tool call, which may show the agent a task's output or its effects.
    pub(super) fn record_call(&mut self, kind: ToolKind, detail: &str) {
        let is_idle = detail.starts_with("sleep ") || matches!(kind, ToolKind::TodoList | ToolKind::Wait);
        for task in &mut self.0 {
            task.calls_since += u32::from(!is_idle);
        }
        let reads_log =
            detail.contains(".log") || starts_with_any(detail, &["ps ", "curl ", "pgrep ", "ls "]);
        for task in self.0.iter_mut().filter(|task| task.is_pending()) {
            let named = task.start.ids.iter().any(|id| id.len() >= 6 && detail.contains(id.as_str()));
            task.observed = named || detail.contains(".output") || (reads_log && !task.is_agent());
        }
    }

    pub fn pending(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.0.iter().filter(|task| task.is_pending())
    }
}
