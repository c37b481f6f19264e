//! A verdict as an in-toto statement in a DSSE envelope, which needs nothing of ours to verify.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::keys;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::order::Order;
use counterfoil_model::team::Team;
use counterfoil_model::verdict::{Colour, Judgement};
use serde_json::json;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// The ledger's files that a verdict rests on.
pub(crate) struct Papers {
    pub order: Vec<u8>,
    pub report: Option<Vec<u8>>,
}

pub(crate) fn seal(
    order: &Order,
    papers: &Papers,
    judged: &Judgement,
    event: &EventDraft,
    team: &Team,
    gate: &SigningIdentity,
) -> Result<Vec<u8>> {
    let checks = |wanted: bool| -> Vec<String> {
        let ran = judged.checks.iter().filter_map(|check| Some((check, check.commit.as_ref()?)));
        ran.filter(|(_, run)| (run.result == Colour::Green) == wanted)
            .map(|(ran, _)| ran.check.to_string())
            .collect()
    };
    let mut subjects = vec![json!({ "name": order.id, "digest": { "gitCommit": judged.commit } })];
    subjects.extend(
        papers.report.iter().map(|text| json!({ "name": "report", "digest": { "sha256": sha256(text) } })),
    );
    let statement = serde_json::to_vec(&json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects,
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": if judged.findings.is_empty() { "PASSED" } else { "FAILED" },
            "configuration": [{ "name": order.text, "digest": { "sha256": sha256(&papers.order) } }],
            "passedTests": checks(true),
            "failedTests": checks(false),
            "counterfoil": {
                "ledger": team.ledger,
                "event": event.id,
                "time": event.time,
                "order": order.id,
                "title": order.spec.title,
                "author": order.author(),
                "worker": order.worker(),
                "selfOrdered": order.self_ordered,
                "needsReviewBy": order.spec.review,
                "files": order.spec.files,
                "commit": judged.commit,
                "base": judged.base,
                "isolation": judged.isolation,
                "checks": judged.checks,
                "findings": judged.findings.iter().map(|finding| finding.code).collect::<Vec<_>>(),
                "tests": judged.tests,
                "notes": judged.notes,
                "sealed": order.spec.sealed,
            },
        },
    }))?;
    let preamble = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), statement.len());
    let signature = gate.signer.sign_raw(&[preamble.as_bytes(), &statement].concat())?;
    let envelope = json!({
        "payloadType": PAYLOAD_TYPE,
        "payload": BASE64_STANDARD.encode(&statement),
        "signatures": [{ "keyid": keys::fingerprint(&gate.signer.public), "sig": BASE64_STANDARD.encode(signature) }],
    });
    Ok(format!("{envelope}\n").into_bytes())
}
