//! How far this machine may be behind the remote.

use std::time::Duration;

use counterfoil_model::error::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::ledger::Ledger;
use crate::remote::{Contact, Outbox, Remote, RemoteError, age};

/// How this machine stands to the remote.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct RemoteStatus {
    pub name: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// Whatever others recorded before this time is here.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub fetched: Option<Timestamp>,
    pub age_seconds: Option<u64>,
    /// How many events wait in the outbox.
    pub queued: usize,
    pub trouble: Option<RemoteError>,
    /// The last fetch failed.
    pub stale: bool,
}

impl RemoteStatus {
    pub fn summary(&self) -> String {
        let rough = |seconds| counterfoil_model::duration::rough(Duration::from_secs(seconds));
        let age = self
            .age_seconds
            .map_or("not fetched yet".into(), |seconds| format!("fetched {} ago", rough(seconds)));
        let queued =
            if self.queued == 0 { String::new() } else { format!(", with {} queued here", self.queued) };
        let trouble =
            self.trouble.as_ref().map(|trouble| format!(": {}", trouble.message)).unwrap_or_default();
        format!("Shared through {}, {age}{queued}{trouble}.", self.name)
    }
}

/// None on a ledger that is not shared.
pub fn remote_status(ledger: &Ledger) -> Result<Option<RemoteStatus>> {
    Ok(Remote::of(&ledger.paths)?.map(|remote| view_of(ledger, remote)))
}

/// For a command that means nothing on a ledger that is not shared.
pub fn require_remote_status(ledger: &Ledger) -> Result<RemoteStatus> {
    ledger.remote().map(|remote| view_of(ledger, remote))
}

fn view_of(ledger: &Ledger, remote: Remote) -> RemoteStatus {
    let contact = Contact::of(&ledger.paths);
    RemoteStatus {
        name: remote.name(),
        reference: remote.reference,
        fetched: contact.fetched,
        age_seconds: contact.fetched.map(|time| age(time).unwrap_or_default().as_secs()),
        queued: Outbox::of(&ledger.paths).paths().len(),
        trouble: contact.trouble().cloned(),
        stale: contact.fetch_trouble.is_some(),
    }
}

/// While the remote is out of reach, an id that is not here may still be real.
pub(crate) fn not_fetched(ledger: &Ledger, id: &str) -> Option<counterfoil_model::error::Error> {
    let (trouble, _) = Contact::of(&ledger.paths).fetch_trouble.filter(|_| ledger.is_shared())?;
    let error = trouble.error();
    Some(error.with_message(format!("this machine has not heard of {id}, and {}", trouble.message)))
}
