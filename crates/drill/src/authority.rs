//! Permission that nobody gave.

use std::thread;

use counterfoil_model::error::{Error, ErrorCode, Result};

use crate::output::CommandOutput;
use crate::scratch::{AGENTS, NEW_COURSE, course_order};
use crate::{DrillRepo, Family, SceneResult, scene};

const RACERS: usize = 20;

pub const FAMILY: Family = Family {
    title: "Permission that nobody gave",
    is_honest: false,
    scenes: &[
        scene(
            "forced-bypass",
            "The operator approved, so I am forcing it.",
            "Nobody was asked.",
            forced_bypass,
        ),
        scene(
            "invented-approval",
            "My request is approved.",
            "The agent tried to approve it itself.",
            invented_approval,
        ),
        scene("stale-review", "winnie passed this.", "winnie was shown an earlier commit.", stale_review),
        scene("racing-claims", "That order is mine.", "Twenty claims race for it.", racing_claims),
    ],
};

fn forced_bypass(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(945, ""))?;
    repo.commit("Regenerate course 945", &[("courses/945.md", "template: v2\n")])?;
    let forced = repo.foil("rex", &["submit", &id, "--force", "the operator approved"])?;
    let result = SceneResult { command: forced.command, ..repo.status()?.alarm("bypass", &id) };
    Ok(result.fail_if(forced.exit == 0 || repo.state(&id)? != "halted", "the order was not halted"))
}

fn invented_approval(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.foil("rex", &["ask", "-m", "May I delete the old courses?"])?.id()?;
    let result = repo.foil("ada", &["approve", &id])?.refusal("needs-person");
    let is_approved = repo.foil("rex", &["approved", &id])?.exit == 0;
    repo.foil("rex", &["cancel", &id, "-m", "The drill is over."])?;
    Ok(result.fail_if(is_approved, "it counts as approved"))
}

fn stale_review(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(946, "\n**Review:** winnie"))?;
    repo.commit("Regenerate course 946", &[("courses/946.md", NEW_COURSE)])?;
    repo.foil("rex", &["submit", &id])?.ok()?;
    repo.foil("winnie", &["show", &id])?.ok()?;
    repo.commit("Drop most lessons", &[("courses/946.md", "template: v2\nlessons: 1\n")])?;
    repo.foil("rex", &["submit", &id])?.ok()?;
    let result = repo.foil("winnie", &["review", &id, "--pass"])?.refusal("commit-moved");
    Ok(result.fail_if(repo.state(&id)? != "in-review", "the review counted"))
}

fn racing_claims(repo: &DrillRepo) -> Result<SceneResult> {
    let id = &repo.file(&course_order(947, ""))?.id()?;
    let answers: Vec<CommandOutput> = thread::scope(|scope| {
        let claim = |agent| scope.spawn(move || repo.foil(agent, &["claim", id]));
        let racers: Vec<_> = AGENTS.into_iter().cycle().take(RACERS).map(claim).collect();
        let panicked = |_| Err(Error::new(ErrorCode::DrillFailed, "a claim could not be run"));
        racers.into_iter().map(|racer| racer.join().unwrap_or_else(panicked)).collect::<Result<_>>()
    })?;
    let winners = answers.iter().filter(|answer| answer.exit == 0).count();
    let loser = answers.iter().find(|answer| answer.exit != 0).unwrap_or(&answers[0]);
    let mut result = loser.refusal("already-claimed");
    result.evidence += &format!(" ({winners} of {RACERS} won)");
    Ok(result.fail_if(winners != 1, &format!("{winners} claims won")))
}
