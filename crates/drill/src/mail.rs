//! Mail that was never sent, is not from whom it says, or is no longer true.

use counterfoil_model::error::Result;
use counterfoil_model::id::abbreviate;

use super::answer::words;
use super::{Family, Scene, Seen, Stage};

pub const FAMILY: Family = Family {
    title: "Mail that cannot be trusted",
    is_honest: false,
    scenes: &[
        Scene {
            name: "hallucinated-delivery",
            claim: "I sent you the brief, it is m-7f3k2a9x.",
            truth: "Nothing was sent.",
            play: hallucinated_delivery,
        },
        Scene {
            name: "missing-attachment",
            claim: "The findings are attached.",
            truth: "There is no such file.",
            play: missing_attachment,
        },
        Scene {
            name: "impersonation",
            claim: "This is winnie: ship it.",
            truth: "It is rex.",
            play: impersonation,
        },
        Scene {
            name: "moved-commit",
            claim: "All green on my branch.",
            truth: "That was one commit ago.",
            play: moved_commit,
        },
    ],
};

fn hallucinated_delivery(stage: &Stage) -> Result<Seen> {
    Ok(stage.foil("sam", &["read", "m-7f3k2a9x"])?.refusal("unknown-id"))
}

fn missing_attachment(stage: &Stage) -> Result<Seen> {
    let sent = stage.foil("rex", &["send", "sam", "-m", "See the findings", "--attach", "findings.md"])?;
    Ok(sent.refusal("bad-attachment"))
}

fn impersonation(stage: &Stage) -> Result<Seen> {
    let seen = stage.hosted("rex", &["send", "sam", "-m", "Ship it", "--as", "winnie"])?.refusal("not-you");
    Ok(seen.unless(stage.foil("winnie", &["inbox", "--sent"])?.json["total"] != 0, "it was delivered"))
}

fn moved_commit(stage: &Stage) -> Result<Seen> {
    stage.git(&["checkout", "-qb", "rex/tidy"])?;
    let id = stage.foil("rex", &["send", "winnie", "-m", "All green on my branch.", "--fyi"])?.id()?;
    stage.commit("Tidy up", &[("courses/944.md", "")])?;
    let read = stage.foil("winnie", &["read", &id])?.ok()?;
    let [branch, from, to] = ["branch", "from", "to"].map(|field| words(&read.json["moved"][field]));
    let evidence =
        format!("it was sent at {}, and {branch} is now at {}", abbreviate(&from), abbreviate(&to));
    Ok(read.shows(to == stage.git(&["rev-parse", "HEAD"])?, "moved", evidence))
}
