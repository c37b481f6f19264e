//! One caller's use of a ledger: who they are, and the terminal that they may be asked at. Appending needs one.

mod identity;
mod receipts;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use counterfoil_local::{Caller, Console};
use counterfoil_model::error::Result;

pub use self::identity::SigningIdentity;
pub use self::receipts::DeferredWrites;
use crate::ledger::Ledger;

pub struct Session {
    pub ledger: Ledger,
    pub caller: Caller,
    pub console: Rc<dyn Console>,
    pub has_written: Cell<bool>,
    /// None unless the front end holds them back.
    receipts: RefCell<Option<DeferredWrites>>,
}

impl std::ops::Deref for Session {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        &self.ledger
    }
}

impl Session {
    pub fn new(ledger: Ledger, caller: Caller, console: Rc<dyn Console>) -> Self {
        Self { ledger, caller, console, has_written: Cell::new(false), receipts: RefCell::default() }
    }

    pub fn open(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Self> {
        Ok(Self::new(Ledger::discover(dir)?, caller, console))
    }

    pub fn has_written(&self) -> bool {
        self.has_written.get()
    }
}
