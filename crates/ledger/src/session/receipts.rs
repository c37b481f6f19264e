//! What follows from the caller having been shown something: a read receipt, new pins, news that is used up.
//!
//! A front end holds these back until its output is written, so that nothing counts as seen which was not.

use counterfoil_model::error::Result;

use super::Session;

type Receipt = Box<dyn FnOnce(&Session) -> Result<()> + Send>;

/// Dropping them leaves everything unseen.
#[derive(Default)]
pub struct DeferredWrites(Vec<Receipt>);

impl DeferredWrites {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Session {
    /// From here on, receipts wait for [`Self::take_deferred`].
    pub fn defer_writes(&self) {
        self.receipts.borrow_mut().get_or_insert_default();
    }

    pub fn take_deferred(&self) -> DeferredWrites {
        self.receipts.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns the receipts that `gather` gives rise to, in place of recording them.
    pub fn collect_deferred<T>(&self, gather: impl FnOnce() -> Result<T>) -> Result<(T, DeferredWrites)> {
        let outer = self.receipts.replace(Some(DeferredWrites::default()));
        let gathered = gather();
        let receipts = self.receipts.replace(outer).unwrap_or_default();
        Ok((gathered?, receipts))
    }

    /// The output has been written. One that fails does not keep the rest from their turn.
    pub fn run_deferred(&self, receipts: DeferredWrites) -> Result<()> {
        receipts.0.into_iter().map(|receipt| receipt(self)).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn after_output(&self, receipt: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        if let Some(held) = self.receipts.borrow_mut().as_mut() {
            held.0.push(Box::new(receipt));
            return Ok(());
        }
        receipt(self)
    }

    /// As [`Self::after_output`], for a note of this machine's.
    pub fn note_after_output(&self, note: impl FnOnce(&Self) + Send + 'static) {
        let _ = self.after_output(|session| {
            note(session);
            Ok(())
        });
    }
}
