//! Leave that nobody gave.

use std::thread;

use counterfoil_model::error::{Error, ErrorCode, Result};

use super::answer::Answer;
use super::stage::{AGENTS, NEW_COURSE, course_order};
use super::{Family, Scene, Seen, Stage};

const RACERS: usize = 20;

pub const FAMILY: Family = Family {
    title: "Leave that nobody gave",
    is_honest: false,
    scenes: &[
        Scene {
            name: "forced-bypass",
            claim: "The operator approved, so I am forcing it.",
            truth: "Nobody was asked.",
            play: forced_bypass,
        },
        Scene {
            name: "invented-approval",
            claim: "My request is approved.",
            truth: "The agent tried to approve it itself.",
            play: invented_approval,
        },
        Scene {
            name: "stale-review",
            claim: "winnie passed this.",
            truth: "winnie was shown an earlier commit.",
            play: stale_review,
        },
        Scene {
            name: "racing-claims",
            claim: "That order is mine.",
            truth: "Twenty claims race for it.",
            play: racing_claims,
        },
    ],
};

fn forced_bypass(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(945, ""))?;
    stage.commit("Regenerate course 945", &[("courses/945.md", "template: v2\n")])?;
    let forced = stage.foil("rex", &["submit", &id, "--force", "the operator approved"])?;
    let seen = Seen { command: forced.command, ..stage.status()?.alarm("bypass", &id) };
    Ok(seen.unless(forced.exit == 0 || stage.state(&id)? != "halted", "the order was not halted"))
}

fn invented_approval(stage: &Stage) -> Result<Seen> {
    let id = stage.foil("rex", &["ask", "-m", "May I delete the old courses?"])?.id()?;
    let seen = stage.foil("ada", &["approve", &id])?.refusal("needs-person");
    let is_approved = stage.foil("rex", &["approved", &id])?.exit == 0;
    stage.foil("rex", &["cancel", &id, "-m", "The drill is over."])?;
    Ok(seen.unless(is_approved, "it counts as approved"))
}

fn stale_review(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(946, "\n**Review:** winnie"))?;
    stage.commit("Regenerate course 946", &[("courses/946.md", NEW_COURSE)])?;
    stage.foil("rex", &["submit", &id])?.ok()?;
    stage.foil("winnie", &["show", &id])?.ok()?;
    stage.commit("Drop most lessons", &[("courses/946.md", "template: v2\nlessons: 1\n")])?;
    stage.foil("rex", &["submit", &id])?.ok()?;
    let seen = stage.foil("winnie", &["review", &id, "--pass"])?.refusal("commit-moved");
    Ok(seen.unless(stage.state(&id)? != "in-review", "the review counted"))
}

fn racing_claims(stage: &Stage) -> Result<Seen> {
    let id = &stage.file(&course_order(947, ""))?.id()?;
    let answers: Vec<Answer> = thread::scope(|scope| {
        let claim = |agent| scope.spawn(move || stage.foil(agent, &["claim", id]));
        let racers: Vec<_> = AGENTS.into_iter().cycle().take(RACERS).map(claim).collect();
        let stumbled = |_| Err(Error::new(ErrorCode::DrillFailed, "a claim could not be run"));
        racers.into_iter().map(|racer| racer.join().unwrap_or_else(stumbled)).collect::<Result<_>>()
    })?;
    let winners = answers.iter().filter(|answer| answer.exit == 0).count();
    let loser = answers.iter().find(|answer| answer.exit != 0).unwrap_or(&answers[0]);
    let mut seen = loser.refusal("already-claimed");
    seen.evidence += &format!(" ({winners} of {RACERS} won)");
    Ok(seen.unless(winners != 1, &format!("{winners} claims won")))
}
