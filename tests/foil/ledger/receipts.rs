//! Receipts verify without Counterfoil, by the very recipes that `docs/ledger.md` gives.

use serde_json::{Value, json};

use crate::orders::{Steps, text};
use crate::support::{Finished, Project, run};

const MANUAL: &str = include_str!("../../../docs/ledger.md");

fn recipe(language: &str, with: &str) -> &'static str {
    let blocks = MANUAL.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
    blocks.into_iter().find(|block| block.contains(with)).unwrap()
}

fn verify(project: &Project, receipt: &Value) -> [Finished; 2] {
    project.write("receipt.json", receipt.to_string());
    [
        run(project.command("bash").args(["-ec", recipe("sh", "pkeyutl")])),
        run(project.command("python3").args(["-c", recipe("python", "Ed25519PublicKey")])),
    ]
}

fn receipt(project: &Project, id: &str) -> Value {
    project.foil(&["show", id, "--receipt"]).ok().json()
}

/// Needs OpenSSL 3, jq, and Python's `cryptography`.
#[test]
#[ignore = "needs openssl, and python3 with cryptography"]
fn openssl_and_python_accept_a_receipt_and_refuse_an_altered_one() {
    let project = Project::new();
    let id = project.claimed(&text(&["run: `grep v2 page.md`"], "page.md", ""));
    project.attempt(&[("page.md", "v1\n")]);
    project.submit(&id).exits(1);
    let red = receipt(&project, &id);
    let commit = project.commit(&[("page.md", "v2\n")]);
    let isolation = project.submit(&id).ok().text("isolation");
    let green = receipt(&project, &id);

    let [_, python] = verify(&project, &green).map(Finished::ok);
    let (statement, checks) = (python.json(), json!(["run: `grep v2 page.md`"]));
    assert_eq!(statement["subject"], json!([{ "name": id, "digest": { "gitCommit": commit } }]));
    let predicate = &statement["predicate"];
    assert_eq!((&predicate["result"], &predicate["passedTests"]), (&json!("PASSED"), &checks));
    assert_eq!(predicate["counterfoil"]["isolation"], isolation);
    let order = &predicate["configuration"][0];
    let text = std::fs::read(project.repo.join(".foil").join(order["name"].as_str().unwrap())).unwrap();
    assert_eq!(order["digest"]["sha256"], counterfoil_model::id::sha256(&text));

    let [_, python] = verify(&project, &red).map(Finished::ok);
    assert_eq!(
        (&python.json()["predicate"]["result"], &python.json()["predicate"]["failedTests"]),
        (&json!("FAILED"), &checks)
    );

    let mut altered = red;
    altered["payload"] = green["payload"].clone();
    assert!(verify(&project, &altered).iter().all(|ran| ran.exit == 1));
    let other_team = Project::new();
    assert!(verify(&other_team, &green).iter().all(|ran| ran.exit == 1));
}
