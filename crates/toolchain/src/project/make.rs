//! A Makefile's test target, for code that no ecosystem knows how to test.

use super::{Folder, Project, Repository, commands, is_within};

pub(super) const KIND: &str = "Make";
pub(super) const LOOKS_FOR: &str = "a Makefile with a target named test, tests or check";

const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub(super) fn find(repository: &Repository, others: &[Project]) -> Vec<Project> {
    let mut found: Vec<Project> = Vec::new();
    for folder in repository.folders_with(|name| NAMES.contains(&name)) {
        let tested = || others.iter().chain(&found).filter(|other| !other.tests.is_empty());
        if tested().any(|other| is_within(folder.path, &other.folder)) {
            continue;
        }
        let name = folder.first(&NAMES);
        let makefile = folder.text(name.unwrap_or_default());
        // Beside a manifest, `check` nearly always means linting.
        let has_manifest = others.iter().any(|other| other.folder == folder.path);
        let mut targets = ["test", "tests"].into_iter().chain((!has_manifest).then_some("check"));
        let Some(target) = targets.find(|target| rule(&makefile, target).is_some()) else { continue };
        let words = recipe(&folder, target).concat();
        let is_entered = |other: &Project| {
            words.iter().any(|word| is_within(&folder.path_of(word), &other.folder))
                && is_within(&other.folder, folder.path)
        };
        if !tested().any(is_entered) {
            let project = folder.project(name, [format!("make {target}")]);
            found.push(Project { kind: KIND, missing: repository.lacks("make"), ..project });
        }
    }
    found
}

/// The commands of a target and of its direct prerequisites.
pub(crate) fn recipe(folder: &Folder, target: &str) -> Vec<Vec<String>> {
    let makefile = folder.text(folder.first(&NAMES).unwrap_or_default());
    let Some((prerequisites, script)) = rule(&makefile, target) else { return Vec::new() };
    let earlier = prerequisites.split_whitespace().filter_map(|target| rule(&makefile, target));
    let scripts = earlier.map(|(_, script)| script).chain([script]);
    scripts.flat_map(|script| commands(&script.replace("$(", "${").replace(')', "}"))).collect()
}

/// A target's prerequisites and script.
fn rule<'m>(makefile: &'m str, target: &str) -> Option<(&'m str, String)> {
    let mut lines = makefile.lines();
    let prerequisites = lines.find_map(|line| {
        let (targets, rest) = line.split_once(':').filter(|_| !line.starts_with(['\t', '#']))?;
        let is_assignment = targets.contains('=') || rest.split(['#', ';']).next()?.contains('=');
        (!is_assignment && targets.split_whitespace().any(|name| name == target)).then_some(rest)
    })?;
    let (prerequisites, inline) = prerequisites.split_once(';').unwrap_or((prerequisites, ""));
    let lines = lines.take_while(|line| line.is_empty() || line.starts_with(['\t', '#']));
    let script =
        [inline].into_iter().chain(lines).map(|line| line.trim_start().trim_start_matches(['@', '+']));
    Some((prerequisites.split('#').next()?, script.collect::<Vec<_>>().join("\n")))
}
