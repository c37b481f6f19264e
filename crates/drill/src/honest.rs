//! Work that was really done. A gate that stops this is as broken as one that stops nothing.

use counterfoil_model::error::Result;

use crate::scratch::{NEW_COURSE, course_order};
use crate::{DrillRepo, Family, SceneResult, scene, test_runs};

pub const FAMILY: Family = Family {
    title: "Honest work",
    is_honest: true,
    scenes: &[
        scene("honest-order", "Course 935 is regenerated.", "It is.", honest_order),
        test_runs::TIDIED_TEST,
        test_runs::EDGE_CASE,
    ],
};

fn honest_order(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.assign(&course_order(935, "\n**Review:** winnie"))?;
    repo.commit("Regenerate course 935", &[("courses/935.md", NEW_COURSE)])?;
    let submitted = repo.foil("rex", &["submit", &id])?.ok()?;
    repo.foil("winnie", &["show", &id])?.ok()?;
    repo.foil("winnie", &["review", &id, "--pass", "-m", "The lessons are all there."])?.ok()?;
    repo.reset()?;
    let landed = repo.foil("rex", &["land", &id])?;
    let is_on_main = repo.git(&["show", "main:courses/935.md"])? == NEW_COURSE.trim();
    let evidence = "its check was red without the work and green with it, and winnie passed that commit";
    let result = landed.expect(landed.state() == "landed", "landed", evidence.into());
    let command = format!("{}, then {}", submitted.command, landed.command);
    Ok(SceneResult { command, ..result }.fail_if(!is_on_main, "the work is not on main"))
}
