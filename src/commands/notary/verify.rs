//! `foil notary verify`.

use std::path::PathBuf;

use counterfoil_proof::{FoundProof, VerifiedProof, find};

use super::keys::Secret;
use crate::commands::prelude::*;

#[derive(clap::Args)]
pub struct Verify {
    /// A reply, or any text that quotes one
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    secret: Secret,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct Proofs {
    valid: bool,
    reason: Option<String>,
    #[serde(flatten)]
    proofs: Page<ProofRow>,
}

#[derive(Serialize, JsonSchema)]
struct ProofRow {
    #[serde(flatten)]
    proof: VerifiedProof,
    /// The quote was garbled
    repaired: bool,
    /// The signed data. It is JSON text, because many parsers would round its long integers
    canonical_data: String,
}

impl Verify {
    pub fn run(&self, context: &Context) -> Result<Reply<Proofs>> {
        let keys = self.secret.keys(context)?;
        let report = super::read(context, &self.file)?;
        let search = find(&report, &keys);
        let reason = match search.refused {
            Some(why) => Some(why.to_string()),
            None => {
                search.found.is_empty().then(|| format!("there is no proof in these {} bytes", report.len()))
            }
        };
        let listed = &search.found[..search.found.len().min(self.listing.limit())];
        let row = |found: &FoundProof| ProofRow {
            proof: found.proof.clone(),
            repaired: found.repaired,
            canonical_data: found.data.clone(),
        };
        let proofs = Page { items: listed.iter().map(row).collect(), total: search.found.len() };
        let mut text: String = listed.iter().map(lines).collect();
        text.extend(
            (proofs.total > listed.len()).then(|| format!("and {} more\n", proofs.total - listed.len())),
        );
        text.extend(reason.iter().map(|reason| format!("not valid: {reason}")));
        let valid = reason.is_none();
        Ok(Reply::new(Proofs { valid, reason, proofs }, text).red_if(!valid))
    }
}

fn lines(FoundProof { proof, data, repaired }: &FoundProof) -> String {
    let request = one_line(&format!("{} {}", proof.method, proof.path), 200);
    let trial =
        proof.trial.as_ref().map(|trial| format!(", trial {}", one_line(trial, 128))).unwrap_or_default();
    let verdict = if *repaired { "valid after repair" } else { "valid" };
    format!(
        "{verdict}: {request} at {}{trial}, key {}\n  data  {}\n",
        proof.timestamp,
        proof.key,
        one_line(data, 200)
    )
}
