//! Works out which projects a change can affect. When in doubt, a project is affected.

use std::collections::BTreeSet;

use counterfoil_syntax::Language;
use counterfoil_syntax::path::{extension, is_within, try_join};
use counterfoil_syntax::words::among;

use super::Project;
use crate::repository::Repository;

/// Records each project's transitive dependencies: the projects that its manifest mentions by path or by name.
pub(super) fn link(repository: &Repository, projects: &mut [Project]) {
    if projects.len() < 2 {
        return;
    }
    let mentions = |project: &Project| {
        let text = repository.folder("").text(project.manifest.as_deref().unwrap_or_default());
        let words: BTreeSet<&str> =
            text.split(|c: char| !c.is_alphanumeric() && !"./-_@".contains(c)).collect();
        let paths: Vec<String> = words.iter().filter_map(|word| try_join(&project.folder, word)).collect();
        let is_mentioned = |other: &&Project| {
            // Every path in a project is also inside the projects that enclose it.
            let is_outer = is_within(&project.folder, &other.folder);
            let is_named = other.name.as_deref().is_some_and(|name| words.contains(name));
            paths.iter().any(|path| *path == other.folder || (!is_outer && is_within(path, &other.folder)))
                || is_named && other.kind == project.kind
        };
        let others = projects.iter().filter(|other| other.folder != project.folder);
        others.filter(is_mentioned).map(|other| other.folder.clone()).chain(project.uses.clone()).collect()
    };
    let direct: Vec<(String, Vec<String>)> =
        projects.iter().map(|project| (project.folder.clone(), mentions(project))).collect();
    for project in projects {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![&project.folder]);
        while let Some(folder) = waiting.pop() {
            if reached.insert(folder) {
                waiting.extend(direct.iter().filter(|(user, _)| user == folder).flat_map(|(_, used)| used));
            }
        }
        project.uses = reached.into_iter().filter(|folder| **folder != project.folder).cloned().collect();
    }
}

/// For each project, whether a change to these paths can affect it.
pub fn touched(projects: &[Project], changed: &[String]) -> Vec<bool> {
    let is_prose = |path: &str| among(extension(path), "md rst adoc");
    let has_code = changed.iter().any(|path| !is_prose(path));
    let paths = || changed.iter().filter(|path| !has_code || !is_prose(path));
    projects.iter().map(|project| paths().any(|path| touches(projects, path, project))).collect()
}

fn touches(projects: &[Project], path: &str, project: &Project) -> bool {
    let enclosing = || projects.iter().filter(|other| is_within(path, &other.folder));
    let Some(innermost) = enclosing().map(|other| other.folder.len()).max() else { return true };
    let is_innermost = |folder: &str| is_within(path, folder) && folder.len() >= innermost;
    let reads =
        |other: &Project| Language::of(path).is_some_and(|language| other.languages.contains(&language));
    // A Python file inside a web front end belongs to the enclosing Python project.
    let is_nearest_reader =
        enclosing().filter(|other| reads(other)).all(|other| other.folder.len() <= project.folder.len());
    // A project without tests, such as a workspace root, exists for the projects inside it.
    let is_bare_root = |other: &Project| {
        is_innermost(&other.folder) && other.tests.is_empty() && is_within(&project.folder, &other.folder)
    };
    is_innermost(&project.folder)
        || project.uses.iter().any(|folder| is_innermost(folder))
        || (is_within(path, &project.folder) && reads(project) && is_nearest_reader)
        || enclosing().any(is_bare_root)
}
