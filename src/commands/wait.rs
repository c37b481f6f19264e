//! `foil wait`.

use std::time::Duration;

use counterfoil_core::wait;
use counterfoil_core::wait::WaitOutcome;
use counterfoil_ledger::sharing;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_model::duration;
use counterfoil_model::item::Item;

use super::prelude::*;
use crate::view::ItemState;
use crate::view::finding::TestEvidence;

#[derive(clap::Args)]
pub struct Wait {
    /// Wait for this item to change state, rather than for your inbox
    id: Option<String>,
    /// Wait until it reaches this state; exit 1 if it ends in another
    #[arg(long, value_name = "STATE", requires = "id")]
    until: Option<String>,
    /// Give up after this long, with exit 3 [default: never]
    #[arg(long, value_name = "D", value_parser = input::duration)]
    timeout: Option<Duration>,
}

#[derive(Serialize, JsonSchema)]
pub struct Waited {
    #[serde(flatten)]
    items: Page<ItemRow>,
    id: Option<Id>,
    state: Option<ItemState>,
    timed_out: bool,
    remote: Option<RemoteStatus>,

    /// With tests and notes, when the order that was waited for has a verdict
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Finding>>,
    #[serde(flatten)]
    evidence: Option<TestEvidence>,
}

impl Wait {
    pub fn run(&self, context: &Context) -> Result<Reply<Waited>> {
        let session = context.session()?;
        let subject = self.id.as_ref().map(|id| lookup::find(session, id)).transpose()?;
        let waited = match &subject {
            Some(item) => wait::for_item(session, item, self.until.as_deref(), self.timeout)?,
            None => wait::for_news(session, self.timeout)?,
        };
        let (items, exit) = match waited {
            WaitOutcome::Woken(items) => (items, 0),
            WaitOutcome::Missed(item) => (vec![item], 1),
            WaitOutcome::TimedOut => (Vec::new(), 3),
        };
        let mut text: String = items.iter().map(|item| view::item_line(item) + "\n").collect();
        let judged = items.first().filter(|_| subject.is_some()).cloned().and_then(Item::into_order);
        let judged = judged.filter(|order| order.verdict.is_some());
        if let Some(order) = &judged {
            text += &(view::order::proved(order) + &view::finding::list(&order.findings()));
        }
        let first = items.first().cloned().or(subject.map(|item| session.item(item.id())).transpose()?);
        if exit == 3 {
            let still = first.as_ref().map(|item| format!(": {} is still {}", item.id(), item.state()));
            text = format!(
                "nothing new in {}{}",
                duration::show(self.timeout.unwrap_or_default()),
                still.unwrap_or_default()
            );
        }
        let remote = sharing::remote_status(session)?;
        if let Some(view) = remote.as_ref().filter(|_| exit == 3) {
            context.shows_remote();
            text += &format!("\n{}", view.summary());
        }
        let output = Waited {
            items: view::page(&Page { total: items.len(), items }),
            id: first.as_ref().map(|item| item.id().clone()),
            state: first.as_ref().map(Into::into),
            timed_out: exit == 3,
            remote,
            findings: judged.as_ref().map(|order| order.findings()),
            evidence: judged.as_ref().map(view::order::evidence),
        };
        Ok(Reply { is_timeout: output.timed_out, ..Reply::new(output, text) }.exit(exit))
    }
}
