//! Canonical JSON, held against `serde_json`: it takes the same texts, keeps their value, and is a fixed point.

#![no_main]

use counterfoil_proof::{JsonError, canonical};
use serde_json::Value;

/// `1.0` and `1` are one number.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => ours == theirs,
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match (canonical(text), serde_json::from_str::<Value>(text)) {
        (Ok(ours), Ok(theirs)) => {
            assert!(same(&serde_json::from_str(&ours).unwrap(), &theirs), "{ours}");
            assert_eq!(canonical(&ours).as_ref(), Ok(&ours));
        }
        (Ok(ours), Err(error)) => {
            let beyond_theirs = ["number out of range", "recursion limit"];
            assert!(beyond_theirs.iter().any(|limit| error.to_string().contains(limit)), "{ours}: {error}");
        }
        (Err(error), Ok(_)) => assert_eq!(error, JsonError::DuplicateKey),
        (Err(_), Err(_)) => {}
    }
});
