//! Extracts the commands that a repository's CI runs. They are only hints for finding projects, and are never run
//! verbatim.

use counterfoil_syntax::path::{extension, try_join};
use serde_json::Value;

use super::Repository;
use super::commands::{commands, is_literal};
use super::makefile::recipe;
use crate::{json_items, json_members};

/// One simple command of one job.
pub(super) struct Step {
    pub job: usize,
    pub folder: String,
    pub words: Vec<String>,
}

/// A script, and the folder that it starts in.
type Script<'y> = (&'y str, &'y str);

pub(super) fn steps(repository: &Repository) -> Vec<Step> {
    let root = repository.folder("");
    let workflows = repository.folder(".github/workflows");
    let names = workflows.files().filter(|name| matches!(extension(name), "yml" | "yaml"));
    let github: Vec<Value> = names.map(|name| workflows.yaml(name)).collect();
    let gitlab = root.yaml(".gitlab-ci.yml");
    let jobs = github.iter().flat_map(github_jobs).chain(gitlab_jobs(&gitlab));

    let mut steps = Vec::new();
    for (job, scripts) in jobs.enumerate() {
        for (script, start) in scripts {
            let mut folder = try_join("", start).filter(|_| is_literal(start));
            for words in commands(&without_expressions(script)) {
                let Some(here) = folder.clone() else { break };
                let run = match words.split_first() {
                    Some((program, [to])) if program == "cd" => {
                        folder = try_join(&here, to).filter(|_| is_literal(to));
                        continue;
                    }
                    Some((program, targets)) if program == "make" => {
                        targets.iter().flat_map(|target| recipe(&repository.folder(&here), target)).collect()
                    }
                    _ => vec![words],
                };
                steps.extend(run.into_iter().map(|words| Step { job, folder: here.clone(), words }));
            }
        }
    }
    steps
}

fn github_jobs(workflow: &Value) -> Vec<Vec<Script<'_>>> {
    fn default_folder(owner: &Value) -> Option<&str> {
        owner["defaults"]["run"]["working-directory"].as_str()
    }
    let runs_on_unix = |job: &&Value| !job["runs-on"].as_str().is_some_and(|os| os.starts_with("windows"));
    let jobs = json_members(&workflow["jobs"]).map(|(_, job)| job).filter(runs_on_unix).map(|job| {
        let default = default_folder(job).or(default_folder(workflow)).unwrap_or_default();
        let scripts = json_items(&job["steps"]).filter_map(|step| {
            Some((step["run"].as_str()?, step["working-directory"].as_str().unwrap_or(default)))
        });
        scripts.collect()
    });
    jobs.collect()
}

fn gitlab_jobs(pipeline: &Value) -> Vec<Vec<Script<'_>>> {
    let mut jobs = Vec::new();
    for (_, job) in json_members(pipeline).filter(|(_, job)| !job["script"].is_null()) {
        let before_scripts = [pipeline, &pipeline["default"], job].map(|owner| &owner["before_script"]);
        let parts = before_scripts.into_iter().chain([&job["script"]]);
        let lines = parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
        jobs.push(lines.filter_map(|line| Some((line.as_str()?, ""))).collect());
    }
    jobs
}

/// GitHub fills in `${{ … }}` before a shell sees it.
fn without_expressions(script: &str) -> String {
    let mut pieces = script.split("${{");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + "${EXPRESSION}" + piece.split_once("}}").map_or("", |(_, rest)| rest)
    })
}
