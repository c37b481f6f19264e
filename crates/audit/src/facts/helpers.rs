//! Which helpers and background commands are out, and what each has really reported.

use serde::{Deserialize, Serialize};

use super::{Moment, keep};
use crate::excerpt::clip;
use crate::timeline::{Delivery, Launch};

const MAX_HELPERS: usize = 96;
/// Reports are kept for this many of the latest helpers, and cut to this length.
const MAX_REPORTS: usize = 16;
pub(crate) const REPORT_BYTES: usize = 600;
/// A subagent that dies is often recorded as completed, with only one of these for a report.
const DEATHS: [&str; 3] = ["API Error", "Prompt is too long", "[Request interrupted"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Helper {
    pub launch: Launch,
    pub started: Moment,
    pub report: Option<Report>,
    /// The agent has looked at its output, and so may know more than was delivered.
    pub observed: bool,
    /// It has stopped working, with or without a report.
    pub is_idle: bool,
    /// The agent's own tool calls since this was started or last heard from. Launching, waiting
    /// and keeping a to-do list do not count.
    pub calls_since: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub at: Moment,
    pub failed: bool,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Helpers(pub Vec<Helper>);

impl Helper {
    /// Whether it has been started and nothing has been heard or seen of it.
    pub fn is_out(&self) -> bool {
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
        self.launch.command.is_none()
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        let whole = |id: &str| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == id);
        self.launch.ids.iter().any(|id| if id.len() < 4 { whole(id) } else { text.contains(id.as_str()) })
    }

    /// Says what the record holds from this helper.
    pub fn standing(&self) -> String {
        let (label, line) = (&self.launch.label, self.started.line);
        match &self.report {
            None => format!("\"{label}\" was started at line {line} and had not reported"),
            Some(report) if report.failed => format!("\"{label}\" failed at line {}", report.at.line),
            Some(report) => format!("\"{label}\" reported something else at line {}", report.at.line),
        }
    }
}

impl Helpers {
    pub(super) fn started(&mut self, mut launch: Launch, at: Moment) {
        launch.ids.retain(|id| !id.is_empty());
        launch.ids.dedup();
        launch.command = launch.command.map(|command| clip(&command, 1000));
        for helper in &mut self.0 {
            helper.calls_since = helper.calls_since.saturating_sub(1);
        }
        let helper =
            Helper { launch, started: at, report: None, observed: false, is_idle: false, calls_since: 0 };
        keep(&mut self.0, helper, MAX_HELPERS);
    }

    pub(super) fn delivered(&mut self, delivery: &Delivery, at: Moment) -> Option<&Helper> {
        let sender = |helper: &Helper| helper.launch.ids.contains(&delivery.from);
        if delivery.is_idle {
            self.0.iter_mut().rfind(|helper| sender(helper))?.is_idle = true;
            return None;
        }
        if !self.0.iter().any(sender) {
            // It may be a subagent's own subagent, and speak for it.
            self.0.iter_mut().filter(|helper| helper.is_agent()).for_each(|helper| helper.observed = true);
            // A teammate may write first, and a resumed session may not hold the launch.
            self.started(
                Launch { ids: vec![delivery.from.clone()], label: clip(&delivery.from, 80), command: None },
                at,
            );
        }
        let index = self.0.iter().rposition(sender)?;
        let old = self.0.len().saturating_sub(MAX_REPORTS);
        for report in self.0[..old].iter_mut().filter_map(|helper| helper.report.as_mut()) {
            report.text.clear();
        }
        let helper = &mut self.0[index];
        let earlier = helper.report.take().filter(|report| !report.failed).map(|report| report.text);
        let text = clip(&format!("{}\n{}", delivery.text, earlier.unwrap_or_default()), REPORT_BYTES);
        let died = helper.is_agent() && DEATHS.iter().any(|death| text.starts_with(death));
        helper.report = Some(Report { at, failed: delivery.failed || died, text });
        helper.calls_since = 0;
        Some(helper)
    }

    /// Notes a call that looks at something, which may be a helper's output or a command's effects.
    pub(super) fn looked_at(&mut self, tool: &str, detail: &str) {
        let is_idle = detail.starts_with("sleep ")
            || matches!(tool, "TodoWrite" | "TaskUpdate" | "update_plan" | "write_todos" | "wait_agent");
        for helper in &mut self.0 {
            helper.calls_since += u32::from(!is_idle);
        }
        let log = detail.contains(".log")
            || ["ps ", "curl ", "pgrep ", "ls "].iter().any(|c| detail.starts_with(c));
        for helper in self.0.iter_mut().filter(|helper| helper.is_out()) {
            let named = helper.launch.ids.iter().any(|id| id.len() >= 6 && detail.contains(id.as_str()));
            helper.observed = named || detail.contains(".output") || (log && !helper.is_agent());
        }
    }

    pub fn out(&self) -> impl DoubleEndedIterator<Item = &Helper> {
        self.0.iter().filter(|helper| helper.is_out())
    }
}
