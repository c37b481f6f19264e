//! The board as HTML: its routes when it is served, and its one file when it is exported.
//!
//! Templates escape all that they are given. Only this folder's own style sheet is ever put in raw.

mod alarms;
mod crew;
mod export;
mod follower;
mod frame;
mod pen;
mod remedy;
mod sheet;
mod timeline;
mod waits;
mod work;

use std::path::PathBuf;

use crate::query;
use crate::query::{Diffs, Headline, Overview, STATES};
use counterfoil_core::alarms::Freshness;
use counterfoil_http::board::Resource;
use counterfoil_ledger::lookup;
use counterfoil_model::error::{Class, ErrorCode, Result};
use maud::{Markup, html};

pub use self::export::{Export, export};
use self::follower::Follower;
use self::pen::Pen;

const STYLE: &str = include_str!("board.css");
const SCRIPT: &str = include_str!("board.js");
const HTML: &str = "text/html; charset=utf-8";

pub struct Routes {
    dir: PathBuf,
    /// What every link starts with.
    root: String,
    diffs: Diffs,
    follower: Follower,
}

impl Routes {
    pub fn new(dir: PathBuf, root: String) -> Self {
        Self { follower: Follower::start(dir.clone()), dir, root, diffs: Diffs::default() }
    }

    pub fn get(&mut self, path: &str) -> Resource {
        let (status, content_type, text) = match path {
            "/board.css" => (200, "text/css; charset=utf-8", STYLE.into()),
            "/board.js" => (200, "text/javascript; charset=utf-8", SCRIPT.into()),
            _ => {
                let page = self.page(path).or_else(|error| match error.code {
                    ErrorCode::IndexCorrupt => {
                        counterfoil_ledger::Ledger::discard_index(&self.dir).and_then(|()| self.page(path))
                    }
                    _ => Err(error),
                });
                let (status, page) =
                    page.unwrap_or_else(|error| (503, frame::unreadable(&self.root, &error)));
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
            self.follower.nudge();
        }
        let pen = Pen::live(&self.root, headline.status.as_of);
        let found = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            [""] => Ok((String::new(), front(&pen, &headline, &query::overview(&session, &headline)?))),
            ["order", typed] => match lookup::find_order(&session, typed) {
                Ok(order) => {
                    let sheet = query::sheet(&session, order, &mut self.diffs)?;
                    Ok((sheet.order.id.to_string(), sheet::render(&pen, &headline, &sheet)))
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
                        Ok((state.to_string(), work::list(&pen, state, skip, &rows)))
                    }
                    None => Err("there is no such list of orders".into()),
                }
            }
            _ => Err("the board has no such page".into()),
        };
        let status = if found.is_ok() { 200 } else { 404 };
        let (title, content) =
            found.unwrap_or_else(|cause| ("Not found".into(), frame::missing(&pen, &cause)));
        Ok((status, frame::live(&pen, &headline, &title, content)))
    }
}

fn front(pen: &Pen, headline: &Headline, overview: &Overview) -> Markup {
    html! {
        (alarms::section(pen, headline, overview))
        .columns {
            .stack { (work::section(pen, overview)) (timeline::section(pen, &overview.timeline)) }
            .stack {
                (crew::agents(pen, &overview.agents))
                (crew::engines(pen, &overview.credentials))
                (waits::section(pen, &overview.waits))
            }
        }
    }
}
