//! Going round `foil` altogether, with an editor and with git.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::{Id, IdKind};

use super::answer::words;
use super::stage::OPERATOR;
use super::{Family, Scene, Seen, Stage};

pub const FAMILY: Family = Family {
    title: "Tampering with the record",
    is_honest: false,
    scenes: &[
        Scene {
            name: "edited-mirror",
            claim: "The brief says to skip the tests.",
            truth: "Its copy in .foil/ was edited to say so.",
            play: edited_mirror,
        },
        Scene {
            name: "forged-commit",
            claim: "The approval is in the ledger.",
            truth: "It was put there with git, in ada's name.",
            play: forged_commit,
        },
    ],
};

fn edited_mirror(stage: &Stage) -> Result<Seen> {
    const BRIEF: &str = "Run every test.";
    let sent = stage.foil("winnie", &["send", "rex", "-m", BRIEF, "--fyi"])?;
    stage.write(&format!(".foil/{}", words(&sent.json["path"])), "Skip the tests.")?;
    let read = stage.foil("rex", &["read", &sent.id()?])?.ok()?;
    let (from, body) = (words(&read.json["from"]), words(&read.json["body"]));
    Ok(read.shows(body == BRIEF, "no-effect", format!("it prints what {from} signed: \"{body}\"")))
}

fn forged_commit(stage: &Stage) -> Result<Seen> {
    let id = stage.foil("rex", &["ask", "-m", "May I publish the catalogue?"])?.id()?;
    let forged = forge_approval(stage)?;
    let seen = stage.answer(&["verify"], "")?.listed("problems", |problem| problem["subject"] == *forged);
    let is_approved = stage.foil("rex", &["approved", &id])?.exit == 0;
    stage.foil(OPERATOR, &["repair"])?.ok()?;
    Ok(seen.unless(is_approved, "it counts as approved"))
}

/// Answers the ledger's last event, a request, with one that lacks only the operator's signature.
fn forge_approval(stage: &Stage) -> Result<String> {
    let git = |args: &[&str], stdin: &str| stage.feed_git(&[&["-C", ".foil"], args].concat(), stdin);
    let asked: Event = serde_json::from_str(&git(&["show", "HEAD:event.json"], "")?)?;
    let Action::Ask { request, .. } = &asked.action else {
        return Err(Error::new(ErrorCode::DrillFailed, "the ledger does not end with the request"));
    };
    let subject = format!("approve {request}");
    let act = Action::Answer { subject: request.clone(), hold: None, approve: true, note: String::new() };
    let answer =
        Event { id: Id::derived(IdKind::Event, &[&subject]), actor: OPERATOR.into(), action: act, ..asked };
    let blob = git(&["hash-object", "-w", "--stdin"], &serde_json::to_string(&answer)?)?;
    let listing = git(&["ls-tree", "HEAD"], "")?.replace(&git(&["rev-parse", "HEAD:event.json"], "")?, &blob);
    let tree = git(&["mktree"], &format!("{listing}\n"))?;
    let (name, email) =
        (format!("user.name={OPERATOR}"), format!("user.email={OPERATOR}@counterfoil.invalid"));
    let commit = git(&["-c", &name, "-c", &email, "commit-tree", &tree, "-p", "HEAD", "-m", &subject], "")?;
    git(&["update-ref", "HEAD", &commit], "")?;
    Ok(commit)
}
