//! STATUS.md: short enough for an agent to read on every turn, whatever the size of the ledger.

use counterfoil_model::text::markdown;
use jiff::Timestamp;

use super::Status;

pub(super) const ROWS: usize = 20;
/// The room for each of the two lists.
const LIST_BYTES: usize = 3500;

fn clock(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub(super) fn render(status: &Status) -> String {
    let mut page = format!("# Status\n\nAs of {} UTC.\n{}\n", clock(status.as_of), status.summary());
    let alarms = status.alarms.items.iter().map(|alarm| {
        let (message, hint) = (markdown(&alarm.message, 160), markdown(&alarm.hint, 100));
        format!("- **{}** {}: {message}. Next: {hint}\n", alarm.code, alarm.id)
    });
    page += &list("## Alarms\n\n", alarms, status.alarms.total);
    let flights = status.in_flight.items.iter().map(|flight| {
        let (order, deadline) = (&flight.order, flight.deadline.map_or("none".into(), clock));
        let (title, acceptance) = (markdown(&order.spec.title, 50), markdown(&flight.acceptance(), 90));
        let (id, state, owner, touch) =
            (&order.id, order.state, markdown(&flight.owner, 40), clock(flight.last_touch));
        format!("| {id} {title} | {state} | {owner} | {touch} | {deadline} | {acceptance} |\n")
    });
    let heading = "## In flight\n\n| Order | State | Owner | Last touch | Deadline | Acceptance |\n|---|---|---|---|---|---|\n";
    page + &list(heading, flights, status.in_flight.total)
}

fn list(heading: &str, rows: impl Iterator<Item = String>, total: usize) -> String {
    if total == 0 {
        return String::new();
    }
    let (mut text, mut shown) = (format!("\n{heading}"), 0);
    for row in rows {
        if text.len() + row.len() <= LIST_BYTES {
            text += &row;
            shown += 1;
        }
    }
    if shown < total {
        text += &format!("\nAnd {} more: `foil status --all`\n", total - shown);
    }
    text
}

/// Whether two pages differ in nothing but their time.
pub(super) fn says_the_same(old: &str, new: &str) -> bool {
    let after_time = |page| str::split_once(page, " UTC.\n").map(|(before, rest)| (before.len(), rest));
    after_time(old) == after_time(new)
}
