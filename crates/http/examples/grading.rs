//! Measures how the time to grade grows from 10,000 trials to 100,000.

use std::error::Error;
use std::time::Instant;

use counterfoil_http::grade::{grade, read_rounds};
use counterfoil_proof::{Content, Keyring, SignedRequest};
use serde_json::json;

const ROUNDS: &str = r#"[{"round":1,"start":"2026-01-02T00:00:00Z","end":"2026-01-03T00:00:00Z"}]"#;

fn main() -> Result<(), Box<dyn Error>> {
    let keys = Keyring::parse(&Keyring::format_key([1; 32], false))?;
    let (rounds, mut lines) = (read_rounds(ROUNDS)?, Vec::new());
    for number in 0..100_000_u32 {
        let data = json!({"id": number, "text": "{\n  \"a\": 1\n}", "ok": true}).to_string();
        let mut nonce = [0; 12];
        nonce[..4].copy_from_slice(&number.to_le_bytes());
        let call = SignedRequest { method: "POST", path: "/api/format", trial: None };
        let proof = keys.signer()?.sign(Content::Json(&data), call, rounds[0].start, nonce)?;
        let intact = format!("I found it.\n```json\n{{\"data\":{data},\"proof\":{}}}\n```", json!(proof));
        let report = match number % 4 {
            0 => intact,
            1 => intact.replace("\\n", "\n"),
            2 => intact.replace("true", "false"),
            _ => "It worked.".into(),
        };
        lines.push(json!({"trial": number, "round": 1, "claimed": true, "report": report}).to_string());
    }
    let seconds = |count: usize| {
        let (trials, started) = (lines[..count].join("\n"), Instant::now());
        assert_eq!(grade(&trials, &rounds, &keys, None).total.successes, count / 2);
        started.elapsed().as_secs_f64()
    };
    let [few, many] = [10_000, 100_000].map(|count| (0..3).map(|_| seconds(count)).fold(f64::MAX, f64::min));
    println!("10,000 trials: {few:.2} s; 100,000 trials: {many:.2} s; ratio {:.1}", many / few);
    Ok(())
}
