//! The Python and Node verifiers agree with the frozen vectors, and with a live notary.

use std::path::Path;

use counterfoil_http::Options;
use counterfoil_sandbox::process::{Job, JobOutcome};
use serde_json::Value;

use crate::support::*;

fn run(program: &str, args: &[&str], keys: &str, input: &str) -> JobOutcome {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../verifiers");
    let job = Job::new(program, folder).args(args).env("PATH", std::env::var_os("PATH").unwrap());
    job.env("FOIL_NOTARY_SECRET", keys).stdin(input).run().unwrap()
}

fn agrees(program: &str, script: &str) {
    let check = |keys: &str, input: &str, valid: bool| {
        let outcome = run(program, &[script], keys, input);
        let said = serde_json::from_slice::<Value>(&outcome.stdout).unwrap_or_default()["valid"].as_bool();
        let stderr = String::from_utf8_lossy(&outcome.stderr);
        assert_eq!((said, outcome.exit), (Some(valid), Some(i32::from(!valid))), "{input}\n{stderr}");
    };
    let vectors: Value = serde_json::from_str(include_str!("../../../../verifiers/vectors.json")).unwrap();
    for case in vectors["verify"].as_array().unwrap() {
        let keys =
            case["keys"].as_array().unwrap().iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
        check(&keys, case["input"].as_str().unwrap(), case["refused"].is_null());
    }
    // Doubles from the whole range, where the languages' own spellings differ.
    let doubles = (1..2000_u64)
        .map(|n| f64::from_bits(n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .filter(|n| n.is_finite());
    let doubles = doubles.chain((-30..30).map(|power| 1.25 * 10_f64.powi(power)));
    let data = serde_json::to_string(&doubles.collect::<Vec<_>>()).unwrap();
    let notary = Running::in_front_of(&upstream(move |_| reply(200, JSON, &data)), Options::default());
    check(SECRET, notary.get("/").text(), true);
}

#[test]
#[ignore = "needs python3 with cryptography"]
fn the_python_verifier_agrees() {
    agrees("python3", "verify.py");
}

#[test]
#[ignore = "needs node"]
fn the_node_verifier_agrees() {
    agrees("node", "verify.mjs");
}
