//! Finds the projects in a commit, and how to install each one and run its tests.
//!
//! The commands are built from templates, so a repository's own text reaches them only as quoted names and
//! arguments.

#[cfg(test)]
mod cases;

mod make;

mod touched;

pub use self::touched::touched;
use crate::repository::Repository;
pub use crate::repository::{Machine, Project, Setup, distinct};
use crate::{Tree, ecosystems};

/// The projects, outermost first. If any has tests, those without tests are dropped as packaging or tooling, except
/// an untested root project.
pub fn find(tree: &dyn Tree, machine: &dyn Machine) -> Vec<Project> {
    let repository = Repository::new(tree, machine);
    let mut projects = Vec::new();
    for ecosystem in ecosystems::ALL {
        let (kind, languages) = (ecosystem.name, ecosystem.languages);
        let found = (ecosystem.find_projects)(&repository);
        projects.extend(found.into_iter().map(|project| Project { kind, languages, ..project }));
    }
    projects.extend(make::find(&repository, &projects));
    touched::link(&repository, &mut projects);
    if projects.iter().any(|project| !project.tests.is_empty()) {
        let mut tested = projects.iter().filter(|project| !project.tests.is_empty());
        let is_root_tested = tested.any(|project| project.folder.is_empty() && project.kind != make::KIND);
        projects.retain(|it| !it.tests.is_empty() || it.folder.is_empty() && !is_root_tested);
    }
    projects.sort_by(|a, b| a.folder.cmp(&b.folder));
    projects
}

/// What [`find`] looks for, one line for each ecosystem.
pub fn looked_for() -> Vec<String> {
    let finders = ecosystems::ALL.iter().map(|ecosystem| (ecosystem.name, ecosystem.looks_for));
    finders.chain([(make::KIND, make::LOOKS_FOR)]).map(|(name, text)| format!("{name}: {text}")).collect()
}

/// Joins the commands with `&&`, without duplicates.
pub fn chain<'a>(commands: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let commands = distinct(commands);
    (!commands.is_empty()).then(|| commands.join(" && "))
}
