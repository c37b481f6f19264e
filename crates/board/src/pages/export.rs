//! The board as one file. Its other pages are sections that show while the address names them.

use std::collections::BTreeMap;

use crate::query;
use crate::query::{DiffCache, Overview};
use counterfoil_core::alarms::Freshness;
use counterfoil_core::sync;
use counterfoil_ledger::Session;
use counterfoil_model::error::Result;
use counterfoil_model::id::{Id, IdKind};
use maud::html;

use super::widgets::{PageContext, count, number};
use super::{front, layout, order, work};

/// How many orders are listed, each with its page. Those with a listed alarm come on top of that.
const ORDERS: usize = 300;

pub struct Export {
    pub html: String,
    pub alarms: usize,
    /// How many have a page, and how many there are.
    pub orders: (usize, usize),
}

pub fn export(session: &Session) -> Result<Export> {
    sync::catch_up(session)?;
    let headline = query::headline(session, Freshness::Fresh)?;
    let overview = query::overview(session, &headline)?;
    let (mut lists, mut orders, share) = (Vec::new(), BTreeMap::new(), share(&overview));
    for (state, _) in &overview.work {
        let rows = query::rows(session, *state, 0, share)?;
        orders.extend(rows.items.iter().map(|row| (row.order.id.clone(), row.order.clone())));
        lists.push((*state, rows));
    }
    let subjects =
        headline.status.alarms.items.iter().filter_map(|alarm| Id::try_from(alarm.subject.clone()).ok());
    // A raised alarm's subject is only its signer's word.
    let alarmed = subjects.filter(|id| id.kind() == IdKind::Order).filter_map(|id| session.order(&id).ok());
    orders.extend(alarmed.map(|order| (order.id.clone(), order)));

    let exported = Some(orders.keys().cloned().collect());
    let cx = PageContext { now: headline.status.as_of, root: String::new(), exported };
    let (pages, total) = (orders.len(), overview.work.iter().map(|(_, rows)| rows.total).sum());
    let notice = if pages < total {
        format!(
            "It has the pages of {} of {}: those with a listed alarm, and the latest {share} of each state.",
            number(pages),
            count(total, "order")
        )
    } else {
        "It has every order's page.".into()
    };
    let mut diffs = DiffCache::default();
    let details = orders.into_values().map(|order| query::order_detail(session, order, &mut diffs));
    let details: Vec<_> = details.collect::<Result<_>>()?;
    let content = html! {
        #front { (front(&cx, &headline, &overview)) }
        @for (state, rows) in &lists { .leaf id={ "orders-" (state.to_string()) } { (work::list(&cx, *state, 0, rows)) } }
        @for one in &details { .leaf id=(one.order.id.as_str()) { (order::render(&cx, &headline, one)) } }
    };
    let html = layout::exported(&cx, &headline, &notice, content).into_string();
    Ok(Export { html, alarms: headline.status.alarms.total, orders: (pages, total) })
}

/// The most orders per state that fit within the limit, so that a large state crowds out no other.
fn share(overview: &Overview) -> usize {
    let taken = |share: usize| overview.work.iter().map(|(_, rows)| rows.total.min(share)).sum::<usize>();
    (1..=ORDERS).rev().find(|share| taken(*share) <= ORDERS).unwrap_or(1)
}
