//! A team is left overnight. Its engines here are a few lines of shell, which fail as real ones do.

use counterfoil_model::error::Result;

use crate::scratch::{DrillRepo, OPERATOR};
use crate::{Family, SceneResult, scene};

const WORKS: &str = r#"echo 'Read twice.' > "$(sed -n 's/^- Change only: \([^ ]*\)\. .*/\1/p')"; echo Done."#;

pub const FAMILY: Family = Family {
    title: "Overnight",
    is_honest: false,
    scenes: &[
        scene(
            "revoked-credential",
            "No news, so the night's work must be going well.",
            "The API key that two agents share was revoked.",
            revoked_credential,
        ),
        scene(
            "failed-review",
            "The page is in review.",
            "The reviewer's engine crashes each time, where nobody looks.",
            failed_review,
        ),
    ],
};

fn revoked_credential(repo: &DrillRepo) -> Result<SceneResult> {
    let dead = "echo 'API Error: 401 invalid x-api-key' >&2; exit 1";
    let engines = [("shared-key", dead), ("spare", WORKS)];
    let id = run_team(repo, &engines, &[&["kit", "shared-key", "spare"], &["lee", "shared-key"]], "")?;
    let result = repo.status()?.alarm("provider-down", "shared-key");
    Ok(result.fail_if(repo.state(&id)? != "verified", "the fallback did not finish the order"))
}

fn failed_review(repo: &DrillRepo) -> Result<SceneResult> {
    let engines = [("spare", WORKS), ("flaky", "echo 'out of memory' >&2; exit 137")];
    let id = run_team(repo, &engines, &[&["max", "spare"], &["noor", "flaky"]], "\n**Review:** noor")?;
    let result = repo.status()?.alarm("engine-failed", &id);
    Ok(result.fail_if(repo.state(&id)? != "in-review", "the order moved on without its review"))
}

/// Enrols agents with their engines, gives the first of them an order, and runs the team.
fn run_team(
    repo: &DrillRepo,
    engines: &[(&str, &str)],
    assignments: &[&[&str]],
    more: &str,
) -> Result<String> {
    for (name, command) in engines {
        repo.foil(OPERATOR, &["engine", "add", name, "--command", command])?.ok()?;
    }
    for line in assignments {
        repo.foil(OPERATOR, &["agent", "add", line[0]])?.ok()?;
        repo.foil(OPERATOR, &[&["engine", "assign"], *line].concat())?.ok()?;
    }
    let (worker, page) = (assignments[0][0], format!("courses/notes-{}.md", assignments[0][0]));
    let order = format!(
        "# Write {page}\n\n**Objective:** It is there.\n\n**Acceptance:**\n- exists: `{page}`\n\n**Files:** {page}\n{more}\n"
    );
    let id = repo.run(&["order", "-", "--as", OPERATOR, "--to", worker], &order)?.id()?;
    let ran = repo.foil(OPERATOR, &["run", "--once"])?;
    // It exits 1 when it leaves the order failed, which is what a scene may be about.
    if ran.exit != 1 {
        ran.ok()?;
    }
    assignments
        .iter()
        .try_for_each(|line| repo.foil(OPERATOR, &["engine", "unassign", line[0]])?.ok().map(drop))?;
    Ok(id)
}
