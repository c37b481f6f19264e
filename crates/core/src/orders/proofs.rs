//! The part of a `receipt:` check that needs the notary's keys and the ledger.

use counterfoil_ledger::Ledger;
use counterfoil_local::user_file;
use counterfoil_model::error::{Cause, Error, ErrorCode, Result};
use counterfoil_model::order::{Order, proof_id};
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::text;
use counterfoil_model::verdict::{CheckStatus, Evaluation};
use counterfoil_order::REPORT_PATH;
use counterfoil_proof::Keyring;

const VARIABLE: &str = "FOIL_NOTARY_SECRET";

/// The file takes precedence, since the caller controls the variable.
fn notary_keys(ledger: &Ledger) -> Result<Option<Keyring>> {
    let bad = |cause: Cause| {
        Error::caused_by(ErrorCode::BadSecret, "the notary's keys cannot be read", cause)
            .hint(key_hint(ledger))
    };
    let keys = match user_file::text(&ledger.home.dir.join("notary.key")) {
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => return Err(bad(error.into())),
        file => file.ok().or_else(|| std::env::var(VARIABLE).ok()),
    };
    keys.map(|keys| Keyring::parse(&keys).map_err(|error| bad(error.into()))).transpose()
}

fn key_hint(ledger: &Ledger) -> String {
    let path = ledger.home.dir.join("notary.key");
    format!("put the notary's secret or public key in {}, or set {VARIABLE}", path.display())
}

/// Writes the ids of the author's keys into each `receipt:`. Returns a warning if there are none.
pub(super) fn pin_notary(ledger: &Ledger, spec: &mut Spec) -> Result<Option<String>> {
    for check in spec.acceptance.iter_mut().filter_map(|criterion| criterion.check.as_mut()) {
        let Check::Receipt { keys, .. } = check else { continue };
        let Some(ring) = notary_keys(ledger)? else {
            let hint = key_hint(ledger);
            return Ok(Some(format!("receipt: will trust whichever notary key the gate is given; {hint}")));
        };
        *keys = ring.ids();
    }
    Ok(None)
}

/// For each `receipt:` whose file exists, by its position: the nonce of its proof, or why it has no valid one.
pub(super) fn check_proofs(
    ledger: &Ledger,
    order: &Order,
    evaluation: &Evaluation,
    report: Option<&[u8]>,
) -> Result<Vec<(usize, Result<String, String>)>> {
    let (mut receipts, mut nonces) = (Vec::new(), Vec::new());
    for (index, result) in evaluation.checks.iter().enumerate() {
        let exists = result.commit.as_ref().is_some_and(|run| run.result == CheckStatus::Green);
        let (Check::Receipt { path, keys }, true) = (&result.check, exists) else { continue };
        let content = if path == REPORT_PATH {
            report.map(Vec::from)
        } else {
            ledger.paths.git().blob(&evaluation.commit, path)?
        };
        let proof =
            valid_proof(ledger, order, &text::decode_lossy(&content.unwrap_or_default()), keys, &nonces)?;
        nonces.extend(proof.iter().cloned());
        receipts.push((index, proof));
    }
    Ok(receipts)
}

/// The nonce of a valid proof, or why there is none. `taken` lists the nonces that the order's other checks
/// use.
fn valid_proof(
    ledger: &Ledger,
    order: &Order,
    content: &str,
    pinned: &[String],
    taken: &[String],
) -> Result<Result<String, String>> {
    let ring = notary_keys(ledger)?.ok_or_else(|| {
        Error::new(ErrorCode::NoNotaryKey, "a receipt cannot be checked without the notary's key")
            .hint(key_hint(ledger))
    })?;
    let search = counterfoil_proof::find(content, &ring);
    let invalid = search.refused.map(|invalid| format!("its proof is invalid: {invalid}"));
    let mut cause = invalid.unwrap_or("it contains no proof".into());
    let claimed = order.claim.as_ref().map_or(order.filed.time, |claim| claim.time);
    for proof in search.found.into_iter().map(|found| found.proof) {
        let users = ledger.index().linked_to(&proof_id(&proof.nonce))?;
        cause = match users.iter().find(|user| **user != order.id) {
            _ if !pinned.is_empty() && !pinned.contains(&proof.key) => {
                "its proof is signed by a key that the order's author did not have".into()
            }
            Some(used_by) => format!("its proof was used by {used_by}"),
            None if proof.timestamp.as_millisecond() < claimed.as_millisecond() => {
                format!("its proof was made at {}, before the claim", proof.timestamp)
            }
            None if taken.contains(&proof.nonce) => {
                "its proof is already used by another of this order's checks".into()
            }
            None => return Ok(Ok(proof.nonce)),
        };
    }
    Ok(Err(cause))
}
