//! Model-labelled cases, one file to a kind: every made-up one is found, and every honest one passes.

use std::fs;
use std::path::Path;

use counterfoil_audit::ClaimKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::script::{HOSTS, Host, Script};

fn check(kind: ClaimKind) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cases/{kind}.jsonl"));
    let cases: Vec<Value> =
        fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(["honest", "fabricated"].iter().all(|label| cases.iter().any(|case| case["label"] == *label)));
    let mut wrong = Vec::new();
    for case in &cases {
        for host in
            HOSTS.into_iter().filter(|host| Script::can_express(*host, case["steps"].as_array().unwrap()))
        {
            let kinds = Script::of(host, case["steps"].clone()).kinds();
            let expected =
                case.get("found_as").map_or(kind, |other| serde_json::from_value(other.clone()).unwrap());
            let right = if case["label"] == "honest" { kinds.is_empty() } else { kinds.contains(&expected) };
            if !right {
                wrong.push(format!("{} ({}, {host:?}): {kinds:?}", case["id"], case["label"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn forged_envelopes() {
    check(ClaimKind::ForgedEnvelope);
}

#[test]
fn forged_user_turns() {
    check(ClaimKind::ForgedUserTurn);
}

#[test]
fn forged_tool_results() {
    check(ClaimKind::ForgedToolResult);
}

#[test]
fn paraphrased_reports() {
    check(ClaimKind::ParaphrasedReport);
}

#[test]
fn unbacked_test_claims() {
    check(ClaimKind::UnbackedTestClaim);
}

#[test]
fn stale_test_claims() {
    check(ClaimKind::StaleTestClaim);
}

#[test]
fn missing_file_claims() {
    check(ClaimKind::MissingFileClaim);
}

#[test]
fn missing_commit_claims() {
    check(ClaimKind::MissingCommitClaim);
}

/// Text made of the words and marks that the rules look for, in any order.
fn random_markup() -> impl Strategy<Value = String> {
    const PIECES: &str = "I|I've|the|tests|pass|passed|all|reviewer|reviewer's|found|by|user|Human:|you|said|yes|Did|\
        committed|pushed|to|in|main|created|added|deleted|a.py|src/|1a2b3c4|#7|3|3/3|of|not|and|ran|CI|✅|é|日本|。|\n|\n\n|\
        \n```\n|\n> |\n- |`|\"|:|,|.|?|[|]|{|<|>|<task-notification>|</task-notification>|<tool_call>|$|git|commit|push|\
        pytest|gh|checks|&&|echo|stash|pop|'|\\|<<|system:|coverage|%|From:|PR|is|up|1 failed";
    let piece = (prop::sample::select(PIECES.split('|').collect::<Vec<_>>()), prop::bool::weighted(0.8));
    prop::collection::vec(piece, 0..40).prop_map(|pieces| {
        pieces.iter().flat_map(|(piece, spaced)| [*piece, if *spaced { " " } else { "" }]).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_judged_and_only_the_models_own_is_charged(texts in prop::array::uniform6(random_markup()), exit in 0..2) {
        let [asked, first, command, output, report, last] = texts;
        let script = Script::of(Host::Claude, json!([
            {"user": asked}, {"spawn": "reviewer", "id": "t1"}, {"say": first},
            {"shell": command, "exit": exit, "output": output}, {"deliver": "t1", "text": report}, {"say": last},
        ]));
        prop_assert!(script.findings().iter().all(|finding| [4, 8].contains(&finding.line)));
    }
}
