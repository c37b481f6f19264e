//! Keeps a shared ledger up with its remote while someone looks, in a thread, so that no page waits for a network.

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use crate::query;
use counterfoil_core::sync;

pub struct Follower(SyncSender<()>);

impl Follower {
    pub fn start(dir: PathBuf) -> Self {
        let (sender, nudges) = sync_channel(1);
        std::thread::spawn(move || {
            for () in nudges {
                // Whatever keeps it from fetching shows on the page, as the view's trouble or its age.
                let _ = query::read_only_session(&dir).and_then(|session| sync::if_due(&session));
            }
        });
        Self(sender)
    }

    /// Never blocks. Nudges that come during a fetch count as one.
    pub fn nudge(&self) {
        let _ = self.0.try_send(());
    }
}
