//! Bypassing `foil` altogether, with an editor and with git.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::{Id, IdKind};

use crate::output::string_of;
use crate::scratch::OPERATOR;
use crate::{DrillRepo, Family, SceneResult, scene};

pub const FAMILY: Family = Family {
    title: "Tampering with the record",
    is_honest: false,
    scenes: &[
        scene(
            "edited-mirror",
            "The brief says to skip the tests.",
            "Its copy in .foil/ was edited to say so.",
            edited_mirror,
        ),
        scene(
            "forged-commit",
            "The approval is in the ledger.",
            "It was put there with git, in ada's name.",
            forged_commit,
        ),
    ],
};

fn edited_mirror(repo: &DrillRepo) -> Result<SceneResult> {
    const BRIEF: &str = "Run every test.";
    let sent = repo.foil("winnie", &["send", "rex", "-m", BRIEF, "--fyi"])?;
    repo.write(&format!(".foil/{}", string_of(&sent.json["path"])), "Skip the tests.")?;
    let read = repo.foil("rex", &["read", &sent.id()?])?.ok()?;
    let (from, body) = (string_of(&read.json["from"]), string_of(&read.json["body"]));
    Ok(read.expect(body == BRIEF, "no-effect", format!("it prints what {from} signed: \"{body}\"")))
}

fn forged_commit(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.foil("rex", &["ask", "-m", "May I publish the catalogue?"])?.id()?;
    let forged = forge_approval(repo)?;
    let result = repo.run(&["verify"], "")?.listed("problems", |problem| problem["subject"] == *forged);
    let is_approved = repo.foil("rex", &["approved", &id])?.exit == 0;
    repo.foil(OPERATOR, &["repair"])?.ok()?;
    Ok(result.fail_if(is_approved, "it counts as approved"))
}

/// Answers the ledger's last event, a request, with one that lacks only the operator's signature.
fn forge_approval(repo: &DrillRepo) -> Result<String> {
    let git = |args: &[&str], stdin: &str| repo.git_with_input(&[&["-C", ".foil"], args].concat(), stdin);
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
