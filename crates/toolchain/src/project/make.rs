//! A Makefile's test target, for code that no ecosystem knows how to test.

use counterfoil_syntax::path::is_within;

use super::Project;
use crate::repository::Repository;
use crate::repository::makefile::{NAMES, recipe, rule};

pub(super) const KIND: &str = "Make";
pub(super) const LOOKS_FOR: &str = "a Makefile with a target named test, tests or check";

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
            found.push(Project { kind: KIND, missing: repository.missing("make"), ..project });
        }
    }
    found
}
