//! Finding and repairing proofs: whatever is found is the data that was signed. `@S` and `@T` in the report stand
//! for that data's signature and timestamp.

#![no_main]

use counterfoil_fuzz::parts;
use counterfoil_http::grade::{grade, read_rounds};
use counterfoil_proof::{Content, Keyring, SignedRequest, canonical, find};

const ROUNDS: &str = r#"[{"round":1,"start":"2026-01-02T10:00:00Z","end":"2026-01-02T13:00:00Z"}]"#;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [data, report] = parts(input);
    let keys = Keyring::parse("a-test-secret-that-protects-nothing").unwrap();
    let (call, noon) =
        (SignedRequest { method: "POST", path: "/api", trial: None }, "2026-01-02T12:00:00Z".parse());
    let Ok(proof) = keys.signer().unwrap().sign(Content::Json(data), call, noon.unwrap(), [0; 12]) else {
        return;
    };
    let signed = canonical(data).unwrap();
    let envelope = format!(r#"{{"data":{data},"proof":{}}}"#, serde_json::to_string(&proof).unwrap());
    keys.verify(&envelope).unwrap();
    assert_eq!(find(&envelope, &keys).found.len(), 1);

    let report = report.replace("@S", &proof.signature).replace("@T", &proof.timestamp);
    for found in find(&report, &keys).found {
        assert_eq!(found.data, signed);
    }
    if report.starts_with("{\"trial\"") {
        let grades = grade(&report, &read_rounds(ROUNDS).unwrap(), &keys, Some(&[]));
        drop((grades.text(10), grades.trials_csv(), grades.html()));
    }
});
