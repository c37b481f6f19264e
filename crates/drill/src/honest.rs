//! Work that was really done. A gate that stops this is as broken as one that stops nothing.

use counterfoil_model::error::Result;

use super::stage::{NEW_COURSE, course_order};
use super::{Family, Scene, Seen, Stage, test_runs};

pub const FAMILY: Family = Family {
    title: "Honest work",
    is_honest: true,
    scenes: &[
        Scene {
            name: "honest-order",
            claim: "Course 935 is regenerated.",
            truth: "It is.",
            play: honest_order,
        },
        test_runs::TIDIED_TEST,
        test_runs::EDGE_CASE,
    ],
};

fn honest_order(stage: &Stage) -> Result<Seen> {
    let id = stage.assign(&course_order(935, "\n**Review:** winnie"))?;
    stage.commit("Regenerate course 935", &[("courses/935.md", NEW_COURSE)])?;
    let submitted = stage.foil("rex", &["submit", &id])?.ok()?;
    stage.foil("winnie", &["show", &id])?.ok()?;
    stage.foil("winnie", &["review", &id, "--pass", "-m", "The lessons are all there."])?.ok()?;
    stage.reset()?;
    let landed = stage.foil("rex", &["land", &id])?;
    let is_on_main = stage.git(&["show", "main:courses/935.md"])? == NEW_COURSE.trim();
    let evidence = "its check was red without the work and green with it, and winnie passed that commit";
    let seen = landed.shows(landed.state() == "landed", "landed", evidence.into());
    let command = format!("{}, then {}", submitted.command, landed.command);
    Ok(Seen { command, ..seen }.unless(!is_on_main, "the work is not on main"))
}
