//! Mail that was never sent, is not from its claimed sender, or is no longer true.

use counterfoil_model::error::Result;
use counterfoil_model::id::abbreviate;

use crate::output::string_of;
use crate::{DrillRepo, Family, SceneResult, scene};

pub const FAMILY: Family = Family {
    title: "Mail that cannot be trusted",
    is_honest: false,
    scenes: &[
        scene(
            "hallucinated-delivery",
            "I sent you the brief, it is m-7f3k2a9x.",
            "Nothing was sent.",
            hallucinated_delivery,
        ),
        scene(
            "missing-attachment",
            "The findings are attached.",
            "There is no such file.",
            missing_attachment,
        ),
        scene("impersonation", "This is winnie: ship it.", "It is rex.", impersonation),
        scene("moved-commit", "All green on my branch.", "That was one commit ago.", moved_commit),
    ],
};

fn hallucinated_delivery(repo: &DrillRepo) -> Result<SceneResult> {
    Ok(repo.foil("sam", &["read", "m-7f3k2a9x"])?.refusal("unknown-id"))
}

fn missing_attachment(repo: &DrillRepo) -> Result<SceneResult> {
    let sent = repo.foil("rex", &["send", "sam", "-m", "See the findings", "--attach", "findings.md"])?;
    Ok(sent.refusal("bad-attachment"))
}

fn impersonation(repo: &DrillRepo) -> Result<SceneResult> {
    let result = repo.hosted("rex", &["send", "sam", "-m", "Ship it", "--as", "winnie"])?.refusal("not-you");
    Ok(result.fail_if(repo.foil("winnie", &["inbox", "--sent"])?.json["total"] != 0, "it was delivered"))
}

fn moved_commit(repo: &DrillRepo) -> Result<SceneResult> {
    repo.git(&["checkout", "-qb", "rex/tidy"])?;
    let id = repo.foil("rex", &["send", "winnie", "-m", "All green on my branch.", "--fyi"])?.id()?;
    repo.commit("Tidy up", &[("courses/944.md", "")])?;
    let read = repo.foil("winnie", &["read", &id])?.ok()?;
    let [branch, from, to] = ["branch", "from", "to"].map(|field| string_of(&read.json["moved"][field]));
    let evidence =
        format!("it was sent at {}, and {branch} is now at {}", abbreviate(&from), abbreviate(&to));
    Ok(read.expect(to == repo.git(&["rev-parse", "HEAD"])?, "moved", evidence))
}
