//! One caller's use of a ledger: their identity, and the console to prompt them on. Appending needs a
//! session.

mod identity;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use counterfoil_local::{Caller, Console};
use counterfoil_model::error::Result;

pub use self::identity::SigningIdentity;
use crate::ledger::Ledger;

pub struct Session {
    pub ledger: Ledger,
    pub caller: Caller,
    pub console: Rc<dyn Console>,
    pub(crate) has_written: Cell<bool>,
    /// None unless the front end defers writes.
    deferred: RefCell<Option<DeferredWrites>>,
}

impl std::ops::Deref for Session {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        &self.ledger
    }
}

type DeferredWrite = Box<dyn FnOnce(&Session) -> Result<()> + Send>;

/// Writes that follow from showing the caller something: a read receipt, new pins, or an advanced news cursor.
/// A front end defers them until its output is written. Dropping them leaves everything unseen.
#[derive(Default)]
pub struct DeferredWrites(Vec<DeferredWrite>);

impl DeferredWrites {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Session {
    pub fn new(ledger: Ledger, caller: Caller, console: Rc<dyn Console>) -> Self {
        Self { ledger, caller, console, has_written: Cell::new(false), deferred: RefCell::default() }
    }

    pub fn open(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Self> {
        Ok(Self::new(Ledger::discover(dir)?, caller, console))
    }

    pub fn has_written(&self) -> bool {
        self.has_written.get()
    }

    /// From now on, such writes wait for [`Self::take_deferred`].
    pub fn defer_writes(&self) {
        self.deferred.borrow_mut().get_or_insert_default();
    }

    pub fn take_deferred(&self) -> DeferredWrites {
        self.deferred.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns the writes that `gather` causes, instead of running them.
    pub fn collect_deferred<T>(&self, gather: impl FnOnce() -> Result<T>) -> Result<(T, DeferredWrites)> {
        let outer = self.deferred.replace(Some(DeferredWrites::default()));
        let gathered = gather();
        let deferred = self.deferred.replace(outer).unwrap_or_default();
        Ok((gathered?, deferred))
    }

    /// Call this once the output is written. A write that fails does not stop the others.
    pub fn run_deferred(&self, deferred: DeferredWrites) -> Result<()> {
        deferred.0.into_iter().map(|write| write(self)).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn after_output(&self, write: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        if let Some(deferred) = self.deferred.borrow_mut().as_mut() {
            deferred.0.push(Box::new(write));
            return Ok(());
        }
        write(self)
    }

    /// Like [`Self::after_output`], for a change to local state, which cannot fail.
    pub fn note_after_output(&self, note: impl FnOnce(&Self) + Send + 'static) {
        let _ = self.after_output(|session| {
            note(session);
            Ok(())
        });
    }
}
