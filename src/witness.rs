//! The ledger as evidence for the audit, which knows no ledger itself.

use std::path::PathBuf;
use std::rc::Rc;

use counterfoil_audit::{Answer, Ledger, LedgerAct, LedgerClaim};
use counterfoil_core::sync;
use counterfoil_hooks::{Said, Testimony};
use counterfoil_local::{Caller, Silent};

/// It opens the ledger only when there is a claim to check, and without one can tell nothing.
pub struct Witness {
    pub dir: PathBuf,
    pub caller: Caller,
    /// The words are being said now, by the caller.
    pub is_live: bool,
}

impl Ledger for Witness {
    fn check(&self, claim: &LedgerClaim) -> Answer {
        let said = match claim.act {
            LedgerAct::Sent => Said::Sent { to: claim.to.as_deref() },
            LedgerAct::Approved => Said::Approved,
            LedgerAct::Verified => Said::Verified,
            LedgerAct::Landed => Said::Landed,
        };
        let time = claim.time.as_ref().and_then(|time| time.parse().ok()).filter(|_| !self.is_live);
        let testimony =
            sync::start_session(&self.dir, self.caller.clone(), Rc::new(Silent)).and_then(|session| {
                let is_known = self.is_live || self.caller.acting_as.is_some();
                let speaker = session.known_actor().filter(|_| is_known).map(|member| member.name);
                counterfoil_hooks::testify(&session, speaker.as_ref(), said, claim.id.as_deref(), time)
            });
        match testimony {
            Ok(Testimony::Yes) => Answer::Confirmed,
            Ok(Testimony::No(instead)) => Answer::Denied(instead),
            Ok(Testimony::Unknown) | Err(_) => Answer::Unknown,
        }
    }
}
