//! `foil inbox`.

use counterfoil_core::Result;

use crate::context::Context;
use crate::input::Listing;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
pub struct Inbox {
    /// List what you sent, ordered or asked that is still open
    #[arg(long)]
    sent: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Inbox {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (foil, limit) = (context.foil()?, self.listing.limit());
        let name = foil.actor()?.name;
        let (page, heading) = if self.sent {
            let page = foil.outstanding(&name, limit)?;
            let heading = format!("{} open from {name}", page.total);
            (page, heading)
        } else {
            let (page, received) = foil.inbox(&name, limit)?;
            let (mail, received) = (foil.open_mail(&name)?, view::count(received, "message"));
            let others = page.total.saturating_sub(mail);
            let free = foil.unaddressed()?;
            let free = if free > 0 { format!("; {free} for anyone: foil ready") } else { String::new() };
            (page, format!("{name}: {mail} open of {received}; {others} orders, reviews or requests{free}"))
        };
        let text = format!("{heading}\n{}", view::rows(&page, view::item_line));
        Ok(Reply::new(view::page_json(&page, view::item_json), text))
    }
}
