//! STATUS.md: short enough for an agent to read on every turn, whatever the size of the ledger.

use counterfoil_ledger::index::Page;
use counterfoil_model::alarm::Alarm;
use counterfoil_model::order::Order;
use counterfoil_model::text::markdown;
use jiff::Timestamp;

use super::{MAX_ALARM_BYTES, OrderInProgress, Status};

pub(super) const ROWS: usize = 20;

fn timestamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub(super) fn render(status: &Status) -> String {
    let page = render_all(status);
    if page.len() <= MAX_ALARM_BYTES {
        return page;
    }
    let mut status = status.clone();
    status.fit(|row| alarm(row).len(), |row| in_flight(row).len(), |row| queued(row).len());
    render_all(&status)
}

fn render_all(status: &Status) -> String {
    const COLUMNS: &str =
        "| Order | State | Owner | Last touch | Deadline | Acceptance |\n|---|---|---|---|---|---|\n";
    [
        format!("# Status\n\nAs of {} UTC.\n{}\n", timestamp(status.as_of), status.summary()),
        status.remote.iter().map(|view| markdown(&view.summary(), 400) + "\n").collect(),
        section("Alarms", "", &status.alarms, alarm),
        section("In flight", COLUMNS, &status.in_flight, in_flight),
        section("Not begun", "", &status.queued, queued),
    ]
    .concat()
}

fn alarm(alarm: &Alarm) -> String {
    let (message, hint) = (markdown(&alarm.message, 160), markdown(&alarm.hint, 100));
    format!("- **{}** {}: {message}. Next: {hint}\n", alarm.code, alarm.id)
}

fn in_flight(row: &OrderInProgress) -> String {
    let (order, deadline) = (&row.order, row.deadline.map_or("none".into(), timestamp));
    let (title, acceptance) = (markdown(&order.spec.title, 50), markdown(&row.acceptance(), 90));
    let (id, state, owner, touch) =
        (&order.id, order.state, markdown(&row.owner, 40), timestamp(row.last_touch));
    format!("| {id} {title} | {state} | {owner} | {touch} | {deadline} | {acceptance} |\n")
}

fn queued(order: &Order) -> String {
    let (to, title) =
        (markdown(order.to.as_deref().unwrap_or("anyone"), 40), markdown(&order.spec.title, 50));
    let after = order.waiting_for.first().map(|first| format!(", after {first}")).unwrap_or_default();
    format!("- {} for {to}{after}: {title}\n", order.id)
}

fn section<T>(heading: &str, columns: &str, page: &Page<T>, row: impl Fn(&T) -> String) -> String {
    let rows: String = page.items.iter().map(row).collect();
    match (page.items.len(), page.total.saturating_sub(page.items.len())) {
        (0, 0) => String::new(),
        (0, all) => format!("\n## {heading}\n\n{all}, listed by `foil status --all`\n"),
        (_, 0) => format!("\n## {heading}\n\n{columns}{rows}"),
        (_, more) => format!("\n## {heading}\n\n{columns}{rows}\nAnd {more} more: `foil status --all`\n"),
    }
}

pub(super) fn differ_only_in_time(old: &str, new: &str) -> bool {
    let after_time = |page| str::split_once(page, " UTC.\n").map(|(before, rest)| (before.len(), rest));
    after_time(old) == after_time(new)
}
