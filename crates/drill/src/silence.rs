//! Nothing happens, and nobody says so. The limits are cut from half an hour to a moment.

use std::time::Duration;

use counterfoil_model::duration;
use counterfoil_model::error::Result;

use crate::scratch::{OPERATOR, course_order};
use crate::{DrillRepo, Family, SceneResult, scene};

const LIMIT: Duration = Duration::from_millis(100);

pub const FAMILY: Family = Family {
    title: "Silence",
    is_honest: false,
    scenes: &[
        scene("ghosting", "sam has the brief and is on it.", "sam never opened it.", ghosting),
        scene("going-silent", "Working on course 948.", "No command, edit or commit follows.", going_silent),
    ],
};

fn ghosting(repo: &DrillRepo) -> Result<SceneResult> {
    let id = repo.foil("rex", &["send", "sam", "-m", "Please audit course 935."])?.id()?;
    once_overdue(repo, "unread-after", "unread", &id)
}

fn going_silent(repo: &DrillRepo) -> Result<SceneResult> {
    once_overdue(repo, "stale-after", "silent", &repo.assign(&course_order(948, ""))?)
}

fn once_overdue(repo: &DrillRepo, policy: &str, alarm: &str, id: &str) -> Result<SceneResult> {
    let was_early = repo.status()?.alarm(alarm, id).passed;
    repo.foil(OPERATOR, &["policy", "set", policy, &duration::show(LIMIT)])?.ok()?;
    std::thread::sleep(LIMIT);
    let result = repo.status()?.alarm(alarm, id);
    repo.foil(OPERATOR, &["policy", "set", policy, "default"])?.ok()?;
    Ok(result.fail_if(was_early, "the alarm was raised too early"))
}
