//! The board as HTML: its routes when it is served, and its one file when it is exported.
//!
//! Templates escape all that they are given. Only this folder's own style sheet is ever put in raw.

mod agents;
mod alarms;
mod export;
mod hint;
mod layout;
mod order;
mod timeline;
mod waits;
mod widgets;
mod work;

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use crate::query;
use crate::query::{DiffCache, Headline, Overview, STATES};
use counterfoil_core::alarms::Freshness;
use counterfoil_core::sync;
use counterfoil_http::board::Resource;
use counterfoil_ledger::{Ledger, lookup};
use counterfoil_model::error::{Class, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use maud::{Markup, html};

pub use self::export::{Export, export};
use self::widgets::PageContext;

const STYLE: &str = include_str!("board.css");
const SCRIPT: &str = include_str!("board.js");
const HTML: &str = "text/html; charset=utf-8";

pub struct Routes {
    dir: PathBuf,
    /// What every link starts with.
    root: String,
    diffs: DiffCache,
    /// Wakes the thread that fetches a shared ledger, so that no page waits for the network.
    fetch: SyncSender<()>,
}

impl Routes {
    pub fn new(dir: PathBuf, root: String) -> Self {
        let ((fetch, requests), repository) = (sync_channel(1), dir.clone());
        std::thread::spawn(move || {
            for () in requests {
                // The page shows a failure as the remote's error or as the age of its view.
                query::read_only_session(&repository)
                    .and_then(|session| sync::if_due(&session))
                    .or_log("fetch");
            }
        });
        Self { fetch, dir, root, diffs: DiffCache::default() }
    }

    pub fn get(&mut self, path: &str) -> Resource {
        let (status, content_type, text) = match path {
            "/board.css" => (200, "text/css; charset=utf-8", STYLE.into()),
            "/board.js" => (200, "text/javascript; charset=utf-8", SCRIPT.into()),
            _ => {
                let page = self.page(path).or_else(|error| match error.code {
                    ErrorCode::IndexCorrupt => {
                        Ledger::discard_index(&self.dir).and_then(|()| self.page(path))
                    }
                    _ => Err(error),
                });
                let (status, page) =
                    page.unwrap_or_else(|error| (503, layout::unreadable(&self.root, &error)));
                (status, HTML, page.into_string())
            }
        };
        Resource { status, content_type, text }
    }

    fn page(&mut self, path: &str) -> Result<(u16, Markup)> {
        // Opened anew each time, so that a deleted index or a repaired ledger is picked up.
        let session = query::read_only_session(&self.dir)?;
        let headline = query::headline(&session, Freshness::Recent)?;
        if headline.status.remote.is_some() {
            // The channel is full if a fetch is already pending.
            let _ = self.fetch.try_send(());
        }
        let cx = PageContext::live(&self.root, headline.status.as_of);
        let found = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            [""] => Ok((String::new(), front(&cx, &headline, &query::overview(&session, &headline)?))),
            ["order", typed] => match lookup::find_order(&session, typed) {
                Ok(order) => {
                    let detail = query::order_detail(&session, order, &mut self.diffs)?;
                    Ok((detail.order.id.to_string(), order::render(&cx, &headline, &detail)))
                }
                Err(error) if error.class() == Class::BadInput => Err(error.message),
                Err(error) => return Err(error),
            },
            ["orders", state, number] => {
                let state = STATES.into_iter().find(|known| known.to_string() == state);
                match state.zip(number.parse::<u32>().ok().and_then(|number| number.checked_sub(1))) {
                    Some((state, before)) => {
                        let skip = before as usize * work::PAGE;
                        let rows = query::rows(&session, state, skip, work::PAGE)?;
                        Ok((state.to_string(), work::list(&cx, state, skip, &rows)))
                    }
                    None => Err("there is no such list of orders".into()),
                }
            }
            _ => Err("the board has no such page".into()),
        };
        let status = if found.is_ok() { 200 } else { 404 };
        let (title, content) =
            found.unwrap_or_else(|cause| ("Not found".into(), layout::missing(&cx, &cause)));
        Ok((status, layout::live(&cx, &headline, &title, content)))
    }
}

fn front(cx: &PageContext, headline: &Headline, overview: &Overview) -> Markup {
    html! {
        (alarms::section(cx, headline, overview))
        .columns {
            .stack { (work::section(cx, overview)) (timeline::section(cx, &overview.timeline)) }
            .stack {
                (agents::agents(cx, &overview.agents))
                (agents::engines(cx, &overview.credentials))
                (waits::section(cx, &overview.waits))
            }
        }
    }
}
