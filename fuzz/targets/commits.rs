//! A ledger's commit and two of its trees, as another machine might send them.

#![no_main]

use counterfoil_ledger::store;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = Vec::new();
    let (mut rest, between) = (bytes, counterfoil_fuzz::BETWEEN.as_bytes());
    while let Some(at) = rest.windows(between.len()).position(|window| window == between) {
        parts.push(&rest[..at]);
        rest = &rest[at + between.len()..];
    }
    if let [commit, old] = parts[..] {
        store::fuzz_objects(commit, old, rest);
    }
});
