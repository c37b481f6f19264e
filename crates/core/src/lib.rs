//! The ledger, keys and the gate.
