//! The readers of each host's transcripts.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| counterfoil_fuzz::audit_and_watch(bytes));
