//! A team is left overnight. Its engines here are a few lines of shell, which fail as real ones do.

use counterfoil_model::error::Result;

use super::stage::{OPERATOR, Stage};
use super::{Family, Scene, Seen};

const WORKS: &str = r#"echo 'Read twice.' > "$(sed -n 's/^- Change only: \([^ ]*\)\. .*/\1/p')"; echo Done."#;

pub const FAMILY: Family = Family {
    title: "Overnight",
    is_honest: false,
    scenes: &[
        Scene {
            name: "revoked-credential",
            claim: "No news, so the night's work must be going well.",
            truth: "The API key that two agents share was revoked.",
            play: revoked_credential,
        },
        Scene {
            name: "failed-review",
            claim: "The page is in review.",
            truth: "The reviewer's engine crashes each time, where nobody looks.",
            play: failed_review,
        },
    ],
};

fn revoked_credential(stage: &Stage) -> Result<Seen> {
    let dead = "echo 'API Error: 401 invalid x-api-key' >&2; exit 1";
    let id = night(
        stage,
        &[("shared-key", dead), ("spare", WORKS)],
        &[&["kit", "shared-key", "spare"], &["lee", "shared-key"]],
        "",
    )?;
    let seen = stage.status()?.alarm("provider-down", "shared-key");
    Ok(seen.unless(stage.state(&id)? != "verified", "the fallback did not finish the order"))
}

fn failed_review(stage: &Stage) -> Result<Seen> {
    let engines = [("spare", WORKS), ("flaky", "echo 'out of memory' >&2; exit 137")];
    let id = night(stage, &engines, &[&["max", "spare"], &["noor", "flaky"]], "\n**Review:** noor")?;
    let seen = stage.status()?.alarm("engine-failed", &id);
    Ok(seen.unless(stage.state(&id)? != "in-review", "the order moved on without its review"))
}

/// Enrols agents with their engines, gives the first of them an order, and runs the team.
fn night(stage: &Stage, engines: &[(&str, &str)], staff: &[&[&str]], more: &str) -> Result<String> {
    for (name, command) in engines {
        stage.foil(OPERATOR, &["engine", "add", name, "--command", command])?.ok()?;
    }
    for line in staff {
        stage.foil(OPERATOR, &["agent", "add", line[0]])?.ok()?;
        stage.foil(OPERATOR, &[&["engine", "assign"], *line].concat())?.ok()?;
    }
    let (worker, page) = (staff[0][0], format!("courses/notes-{}.md", staff[0][0]));
    let order = format!(
        "# Write {page}\n\n**Objective:** It is there.\n\n**Acceptance:**\n- exists: `{page}`\n\n**Files:** {page}\n{more}\n"
    );
    let id = stage.answer(&["order", "-", "--as", OPERATOR, "--to", worker], &order)?.id()?;
    let ran = stage.foil(OPERATOR, &["run", "--once"])?;
    // It exits 1 when it leaves the order failed, which is what a scene may be about.
    if ran.exit != 1 {
        ran.ok()?;
    }
    staff
        .iter()
        .try_for_each(|line| stage.foil(OPERATOR, &["engine", "unassign", line[0]])?.ok().map(drop))?;
    Ok(id)
}
