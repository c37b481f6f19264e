//! `foil notary verify`.

use std::path::PathBuf;

use counterfoil_model::error::Result;
use counterfoil_model::text::one_line;
use counterfoil_proof::{FoundProof, find};
use serde_json::{Value, json};

use super::keys::Secret;
use crate::context::Context;
use crate::input::Listing;
use crate::reply::Reply;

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

impl Verify {
    pub fn run(&self, context: &Context) -> Result<Reply> {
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
        let items: Vec<_> = listed.iter().map(item).collect();
        let json = json!({ "valid": reason.is_none(), "reason": reason, "items": items, "total": search.found.len() });
        let mut reply = Reply::new(json, listed.iter().map(lines).collect::<String>());
        if search.found.len() > listed.len() {
            reply = reply.line(format!("and {} more", search.found.len() - listed.len()));
        }
        Ok(match reason {
            Some(reason) => reply.line(format!("not valid: {reason}")).exit(1),
            None => reply,
        })
    }
}

/// The data stays text, because many readers of JSON would round its long integers.
fn item(found: &FoundProof) -> Value {
    let mut item = json!(found.proof);
    item["repaired"] = found.repaired.into();
    item["canonical_data"] = found.data.as_str().into();
    item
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
