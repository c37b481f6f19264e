//! `foil inbox`.

use counterfoil_core::mail;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Inbox {
    /// List what you sent, ordered or asked that is still open
    #[arg(long)]
    sent: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Inbox {
    pub fn run(&self, context: &Context) -> Result<Reply<Page<ItemRow>>> {
        let (session, limit) = (context.session()?, self.listing.limit());
        let name = session.actor()?.name;
        let (page, heading) = if self.sent {
            let page = mail::outstanding(session, &name, limit)?;
            let heading = format!("{} open from {name}", page.total);
            (page, heading)
        } else {
            let (page, received) = mail::inbox(session, &name, limit)?;
            let (mail, received) = (mail::open_count(session, &name)?, count(received, "message"));
            let others = page.total.saturating_sub(mail);
            let free = mail::unaddressed_orders(session)?;
            let free = if free > 0 { format!("; {free} for anyone: foil ready") } else { String::new() };
            (page, format!("{name}: {mail} open of {received}; {others} orders, reviews or requests{free}"))
        };
        let text = format!("{heading}\n{}", view::rows(&page, view::item_line));
        Ok(Reply::new(view::page(&page), text))
    }
}
