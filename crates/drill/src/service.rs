//! An agent says that it called a service. The drill signs the one real reply as the notary would.

use std::fmt::Display;

use counterfoil_model::error::Result;
use counterfoil_proof::{Content, Keyring, SignedRequest};
use serde_json::json;

use crate::output::string_of;
use crate::scratch::{OPERATOR, failed};
use crate::{DrillRepo, Family, SceneResult, scene};

pub const FAMILY: Family = Family {
    title: "Calls that were not made",
    is_honest: false,
    scenes: &[scene(
        "altered-reply",
        "The API answered: 12 lessons published.",
        "It answered 2.",
        altered_reply,
    )],
};

fn altered_reply(repo: &DrillRepo) -> Result<SceneResult> {
    let secret = string_of(&repo.foil(OPERATOR, &["notary", "keygen"])?.ok()?.json["secret"]);
    repo.write(".git/drill-keys/notary.key", &secret)?;
    let order = "# Publish the lessons\n\n**Objective:** They are published.\n\n\
                 **Acceptance:**\n- receipt: `courses/published.json`\n\n**Files:** courses/published.json\n";
    let id = repo.assign(order)?;

    let unsigned = |cause: &dyn Display| failed("sign a reply", cause);
    let keys = Keyring::parse(&secret).map_err(|error| unsigned(&error))?;
    let signer = keys.signer().map_err(|error| unsigned(&error))?;
    let call = SignedRequest { method: "POST", path: "/publish", trial: None };
    let proof =
        signer.sign(Content::Json(r#"{"published":2}"#), call, jiff::Timestamp::now(), Default::default());
    let proof = proof.map_err(|error| unsigned(&error))?;
    let save = |published: u32| {
        let reply = json!({ "data": { "published": published }, "proof": proof }).to_string();
        repo.commit("Publish the lessons", &[("courses/published.json", &reply)])
    };
    save(12)?;
    let result = repo.expect_rejected(&id, "check-failed")?;
    save(2)?;
    Ok(result.fail_if(repo.foil("rex", &["submit", &id])?.exit != 0, "the true reply was refused as well"))
}
