//! `foil log`.

use counterfoil_ledger::index::LogEntry;
use counterfoil_model::id::abbreviate;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Log {
    /// Only the events about this item
    id: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

impl Log {
    pub fn run(&self, context: &Context) -> Result<Reply<Page<LogEntry>>> {
        let session = context.session()?;
        let about = self.id.as_ref().map(|id| lookup::find(session, id)).transpose()?;
        let page = session.log(about.as_ref().map(|item| item.id()), self.listing.limit())?;
        let line = |entry: &LogEntry| {
            let (time, commit) = (entry.time.strftime("%Y-%m-%d %H:%M:%S"), abbreviate(&entry.commit));
            let actor = if entry.fault.is_some() { "nobody" } else { &entry.actor };
            let unattended = if entry.unattended { " (unattended)" } else { "" };
            format!("{time}  {commit}  {actor}{unattended}: {}\n", view::brief(&entry.summary))
        };
        let mut text: String = page.items.iter().map(line).collect();
        if page.total > page.items.len() {
            text.insert_str(0, &format!("… {} earlier (--limit N, --all)\n", page.total - page.items.len()));
        }
        Ok(Reply::new(page, text))
    }
}
