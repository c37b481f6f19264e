//! `foil drill`.

use std::path::PathBuf;

use counterfoil_model::text::shell_word;

use super::prelude::*;
use counterfoil_drill::{DrillRepo, FAMILIES, Family, Scene, SceneResult};

#[derive(clap::Args)]
pub struct Drill {
    /// A new or empty folder for the repository [default: a temporary one]
    dir: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct DrillResult {
    ok: bool,
    caught: usize,
    /// How many false claims were played
    total: usize,
    /// The scenes that failed
    failed: Vec<&'static str>,
    scenes: Vec<SceneRow>,
    dir: String,
    foil_home: String,
    /// A command for looking around
    explore: String,
}

#[derive(Serialize, JsonSchema)]
struct SceneRow {
    name: &'static str,
    honest: bool,
    ok: bool,
    caught: bool,
    claim: &'static str,
    truth: &'static str,
    command: String,
    code: String,
    evidence: String,
}

impl Drill {
    pub fn run(&self, context: &Context) -> Result<Reply<DrillResult>> {
        let stage = DrillRepo::build(self.dir.as_ref().map(|dir| context.dir.join(dir)).as_deref())?;
        let tell = |text: &str| print::stdout(if context.json { "" } else { text });
        tell(
            "A real repository, an operator (ada) and three agents (rex, sam, winnie). Each command is run.",
        );
        let (mut scenes, mut failed, mut caught, mut total) = (Vec::new(), Vec::new(), 0, 0);
        for family in FAMILIES {
            tell(&format!("\n{}", family.title));
            for scene in family.scenes {
                let seen = scene.play(&stage);
                tell(&lines(family, scene, &seen));
                total += usize::from(!family.is_honest);
                caught += usize::from(!family.is_honest && seen.passed);
                failed.extend((!seen.passed).then_some(scene.name));
                scenes.push(SceneRow {
                    name: scene.name,
                    honest: family.is_honest,
                    ok: seen.passed,
                    caught: seen.passed && !family.is_honest,
                    claim: scene.claim,
                    truth: scene.truth,
                    command: seen.command,
                    code: seen.code,
                    evidence: seen.evidence,
                });
            }
        }
        stage.reset()?;
        let (dir, keys) = (stage.dir.to_string_lossy(), stage.keys().to_string_lossy().into_owned());
        let explore = format!("cd {} && FOIL_HOME={} foil status", shell_word(&dir), shell_word(&keys));
        let outcome = match &failed[..] {
            [] => "The honest order landed.".into(),
            names => format!("FAILED: {}.", names.join(", ")),
        };
        let text = format!(
            "\n{caught} of {total} false claims were caught. {outcome}\n\
             Look around, with foil log, foil show ID or git -C .foil log too:\n  {explore}"
        );
        let ok = failed.is_empty();
        let output =
            DrillResult { ok, caught, total, failed, scenes, dir: dir.into(), foil_home: keys, explore };
        Ok(Reply::new(output, text).red_if(!ok))
    }
}

fn lines(family: &Family, scene: &Scene, seen: &SceneResult) -> String {
    let word = match (seen.passed, family.is_honest) {
        (true, true) => "passed",
        (true, false) => "caught",
        (false, _) => "FAILED",
    };
    let command =
        if seen.command.is_empty() { String::new() } else { format!("{:10}$ {}\n", "", seen.command) };
    let evidence = one_line(&seen.evidence, 300);
    format!("  {word}  \"{}\" {}\n{command}{:10}{}: {evidence}", scene.claim, scene.truth, "", seen.code)
}
