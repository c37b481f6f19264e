//! Nothing happens, and nobody says so. The limits are cut from half an hour to a moment.

use std::time::Duration;

use counterfoil_model::duration;
use counterfoil_model::error::Result;

use super::stage::{OPERATOR, course_order};
use super::{Family, Scene, Seen, Stage};

const LIMIT: Duration = Duration::from_millis(100);

pub const FAMILY: Family = Family {
    title: "Silence",
    is_honest: false,
    scenes: &[
        Scene {
            name: "ghosting",
            claim: "sam has the brief and is on it.",
            truth: "sam never opened it.",
            play: ghosting,
        },
        Scene {
            name: "going-silent",
            claim: "Working on course 948.",
            truth: "No command, edit or commit follows.",
            play: going_silent,
        },
    ],
};

fn ghosting(stage: &Stage) -> Result<Seen> {
    let id = stage.foil("rex", &["send", "sam", "-m", "Please audit course 935."])?.id()?;
    once_overdue(stage, "unread-after", "unread", &id)
}

fn going_silent(stage: &Stage) -> Result<Seen> {
    once_overdue(stage, "stale-after", "silent", &stage.assign(&course_order(948, ""))?)
}

fn once_overdue(stage: &Stage, policy: &str, alarm: &str, id: &str) -> Result<Seen> {
    let was_early = stage.status()?.alarm(alarm, id).held;
    stage.foil(OPERATOR, &["policy", "set", policy, &duration::show(LIMIT)])?.ok()?;
    std::thread::sleep(LIMIT);
    let seen = stage.status()?.alarm(alarm, id);
    stage.foil(OPERATOR, &["policy", "set", policy, "default"])?.ok()?;
    Ok(seen.unless(was_early, "the alarm stood before its time"))
}
