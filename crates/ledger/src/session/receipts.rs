//! What follows from the caller having been shown something: a read receipt, new pins, news that is used up.
//!
//! A front end holds these back until its output is written, so that nothing counts as seen which was not.

use counterfoil_model::error::Result;

use super::Session;

type Receipt = Box<dyn FnOnce(&Session) -> Result<()> + Send>;

/// Dropping them leaves everything unseen.
#[derive(Default)]
pub struct Receipts(Vec<Receipt>);

impl Receipts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Session {
    /// From here on, receipts wait for [`Self::take_receipts`].
    pub fn hold_receipts(&self) {
        self.receipts.borrow_mut().get_or_insert_default();
    }

    pub fn take_receipts(&self) -> Receipts {
        self.receipts.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns the receipts that `gather` gives rise to, in place of recording them.
    pub fn with_receipts<T>(&self, gather: impl FnOnce() -> Result<T>) -> Result<(T, Receipts)> {
        let outer = self.receipts.replace(Some(Receipts::default()));
        let gathered = gather();
        let receipts = self.receipts.replace(outer).unwrap_or_default();
        Ok((gathered?, receipts))
    }

    /// The output has been written. One that fails does not keep the rest from their turn.
    pub fn record(&self, receipts: Receipts) -> Result<()> {
        receipts.0.into_iter().map(|receipt| receipt(self)).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn once_shown(&self, receipt: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        if let Some(held) = self.receipts.borrow_mut().as_mut() {
            held.0.push(Box::new(receipt));
            return Ok(());
        }
        receipt(self)
    }

    /// As [`Self::once_shown`], for a note of this machine's.
    pub fn note_once_shown(&self, note: impl FnOnce(&Self) + Send + 'static) {
        let _ = self.once_shown(|session| {
            note(session);
            Ok(())
        });
    }
}
