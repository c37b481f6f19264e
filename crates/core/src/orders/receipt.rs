//! A verdict as an in-toto statement in a DSSE envelope, which can be verified without Counterfoil.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::keys;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::order::Order;
use counterfoil_model::team::Team;
use counterfoil_model::verdict::{CheckStatus, Evaluation};
use serde_json::json;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// The ledger's files that a verdict is based on.
pub struct ReceiptFiles {
    pub order: Vec<u8>,
    pub report: Option<Vec<u8>>,
}

pub fn sign_receipt(
    order: &Order,
    files: &ReceiptFiles,
    evaluation: &Evaluation,
    event: &EventDraft,
    team: &Team,
    gate: &SigningIdentity,
) -> Result<Vec<u8>> {
    let checks = |wanted: bool| -> Vec<String> {
        let ran = evaluation.checks.iter().filter_map(|check| Some((check, check.commit.as_ref()?)));
        ran.filter(|(_, run)| (run.result == CheckStatus::Green) == wanted)
            .map(|(ran, _)| ran.check.to_string())
            .collect()
    };
    let mut subjects = vec![json!({ "name": order.id, "digest": { "gitCommit": evaluation.commit } })];
    let report = |text: &[u8]| json!({ "name": "report", "digest": { "sha256": sha256(text) } });
    subjects.extend(files.report.as_deref().map(report));
    let statement = serde_json::to_vec(&json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects,
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": if evaluation.findings.is_empty() { "PASSED" } else { "FAILED" },
            "configuration": [{ "name": order.text, "digest": { "sha256": sha256(&files.order) } }],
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
                "commit": evaluation.commit,
                "base": evaluation.base,
                "isolation": evaluation.isolation,
                "checks": evaluation.checks,
                "findings": evaluation.findings.iter().map(|finding| finding.code).collect::<Vec<_>>(),
                "tests": evaluation.tests,
                "notes": evaluation.notes,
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
