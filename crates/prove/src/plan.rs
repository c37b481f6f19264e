//! Which commands test a change. They come from the base, so the change can add to them and take nothing away.

use counterfoil_git::Git;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::policy::{self, Policy};
use counterfoil_model::text::shell_word;
use counterfoil_toolchain::project::{self, Project, Setup};

use crate::change::Change;
use crate::prove_error;

pub(crate) struct Plan {
    pub setup: Option<String>,
    pub commands: Vec<String>,
    /// The commands that only the change would run.
    pub unused: Vec<String>,
    /// The projects whose commands were found from the change.
    pub new_projects: Vec<Project>,
    pub cache: Vec<String>,
    pub remarks: Vec<String>,
}

impl Plan {
    /// `given` are the commands of `--test`.
    pub fn make(git: &Git, change: &Change, given: &[String], policy: &Policy) -> Result<Self> {
        let Projects { found, gone, unused } = merged_projects(git, change)?;
        let (mut remarks, mut new_projects) = (Vec::new(), Vec::new());
        let projects: Vec<Project> = found.iter().map(|(project, _)| project.clone()).collect();
        let touched = project::touched(&projects, &change.paths);
        let (mut chosen, mut not_chosen) = (Vec::new(), Vec::new());
        for ((project, is_new), is_touched) in found.iter().zip(touched) {
            let is_chosen = is_touched || change.paths.is_empty() || !given.is_empty();
            if is_chosen { chosen.push((project, *is_new)) } else { not_chosen.push(project) }
        }

        let mut commands = if given.is_empty() { policy.required() } else { given.to_vec() };
        if given.is_empty() {
            let skipped = || not_chosen.iter().copied().chain(&gone);
            commands.retain(|command| !skipped().any(|project| project.tests.contains(command)));
            let not_run =
                |project: &Project, why| format!("{} was not run: the change {why}", project.title());
            let untouched = not_chosen.iter().filter(|project| !project.tests.is_empty());
            remarks.extend(untouched.map(|project| not_run(project, "does not touch it")));
            remarks.extend(gone.iter().map(|project| not_run(project, "removes it")));
        }
        if commands.is_empty() {
            remarks.extend(unused.iter().map(|command| {
                format!("commands come from the base, so `{command}` was not run; --test runs it")
            }));
            for (project, is_new) in chosen.iter().filter(|(project, _)| !project.tests.is_empty()) {
                if let Some(program) = project.missing.filter(|_| !change.paths.is_empty()) {
                    let message =
                        format!("the tests ({}) need {program}, which is not on PATH", project.title());
                    return Err(Error::new(ErrorCode::MissingProgram, message)
                        .hint(format!("install {program}, or name another command with --test CMD")));
                }
                commands.extend(project.tests.iter().cloned());
                if *is_new {
                    new_projects.push((*project).clone());
                    let title = project.title();
                    remarks.push(format!(
                        "the base has no tests for {title}, so the command was found from the change itself"
                    ));
                }
            }
        } else {
            // What was guessed for tests with no manifest is of no use to another runner.
            let runs_pytest = commands.iter().any(|command| command.contains("pytest"));
            chosen.retain(|(project, _)| {
                project.missing.is_none() && (project.manifest.is_some() || runs_pytest)
            });
        }
        if commands.is_empty() {
            return Err(no_tests(&projects));
        }
        let guessed = || {
            project::chain(chosen.iter().filter_map(|(project, _)| Some(&*project.setup.as_ref()?.command)))
        };
        let setup = match policy.explicit(&policy::SETUP) {
            // What `init` guessed installs every project, and nothing that the change adds to the list.
            Some(set) if set != proposed_setup(git, change)? => {
                Some(set.to_owned()).filter(|set| !set.is_empty())
            }
            Some("") => None,
            _ => guessed(),
        };
        let cache = chosen.iter().flat_map(|(project, _)| project.cache.clone()).collect();
        Ok(Self { setup, commands: project::distinct(commands), unused, new_projects, cache, remarks })
    }
}

fn proposed_setup(git: &Git, change: &Change) -> Result<String> {
    let proposal = counterfoil_gate::PolicyProposal::of(git, change.base.as_ref()).map_err(prove_error)?;
    Ok(proposal.setup.unwrap_or_default())
}

/// The projects of the base and of the change.
#[derive(Default)]
struct Projects {
    /// The base's, and those that the change adds, each with whether its tests are new.
    found: Vec<(Project, bool)>,
    /// Those whose whole folder the change removes.
    gone: Vec<Project>,
    /// The commands that only the change would run.
    unused: Vec<String>,
}

fn merged_projects(git: &Git, change: &Change) -> Result<Projects> {
    let find = |commit| counterfoil_gate::projects(git, commit).map_err(prove_error);
    let (mut before, after) = (find(change.base.as_ref())?, find(Some(&change.commit))?);
    let mut all = Projects::default();
    for new in after {
        let same = before.iter().position(|old| old.kind == new.kind && old.folder == new.folder);
        let old = same.map(|at| before.remove(at));
        let setup =
            merged_setup(git, change, old.as_ref().and_then(|old| old.setup.clone()), new.setup.clone())?;
        let old = old.filter(|old| !old.tests.is_empty());
        let is_new = old.is_none();
        let is_unused = |command: &&String| old.as_ref().is_some_and(|old| !old.tests.contains(command));
        all.unused.extend(new.tests.iter().filter(is_unused).cloned());
        let mut project = old.unwrap_or(new);
        project.setup = setup;
        all.found.push((project, is_new));
    }
    for old in before {
        if git.object(&change.commit, &old.folder)?.is_some() {
            all.found.push((old, false));
        } else {
            all.gone.push(old);
        }
    }
    Ok(all)
}

/// One command that installs either version, since the change may need what the base does not declare.
fn merged_setup(git: &Git, change: &Change, old: Option<Setup>, new: Option<Setup>) -> Result<Option<Setup>> {
    let first_missing = |commit: Option<&str>, setup: &Option<Setup>| -> Result<Option<String>> {
        for path in setup.iter().flat_map(|setup| &setup.needs) {
            if commit.map(|commit| git.object(commit, path)).transpose()?.flatten().is_none() {
                return Ok(Some(shell_word(path)));
            }
        }
        Ok(None)
    };
    let (added, removed) =
        (first_missing(change.base.as_deref(), &new)?, first_missing(Some(&change.commit), &old)?);
    let [old, new] = [old, new].map(|setup| setup.map(|setup| setup.command));
    let command = match (added, removed, old, new) {
        (Some(path), _, None, Some(new)) => format!("if test -e {path}; then {new}; fi"),
        (Some(path), _, Some(old), Some(new)) => format!("if test -e {path}; then {new}; else {old}; fi"),
        (_, Some(path), Some(old), None) => format!("if test -e {path}; then {old}; fi"),
        (_, Some(path), Some(old), Some(new)) => format!("if test -e {path}; then {old}; else {new}; fi"),
        (.., Some(old), Some(new)) if old != new => format!("{{ {new} || {{ {old}; }}; }}"),
        (.., Some(command), _) | (.., Some(command)) => command,
        (.., None, None) => return Ok(None),
    };
    Ok(Some(Setup { command, needs: Vec::new() }))
}

fn no_tests(projects: &[Project]) -> Error {
    let looked_for = project::looked_for();
    let has_tests = projects.iter().any(|project| !project.tests.is_empty());
    let place = if has_tests { " that this change can touch" } else { "" };
    let message = format!(
        "found no tests{place}. Looked in every folder but fixtures, examples and vendored code for\n{}",
        looked_for.join("\n")
    );
    Error::new(ErrorCode::NoTests, message).hint("name the command that runs them: foil prove --test CMD")
}
