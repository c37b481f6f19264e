//! Go modules.

use crate::repository::commands::{arguments, option_values};
use crate::repository::{Folder, Project, Repository};

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let modules = repository.folders_with(|name| name == "go.mod");
    let project = |module: &Folder| {
        let inner: Vec<String> =
            modules.iter().filter_map(|other| Some(format!("{}/", module.way_to(other)?))).collect();
        let has_tests = module
            .own_files()
            .any(|path| path.ends_with("_test.go") && !inner.iter().any(|other| path.starts_with(other)));
        let manifest = module.text("go.mod");
        let name = manifest.lines().find_map(|line| line.strip_prefix("module ")?.split_whitespace().next());
        Project {
            name: name.map(str::to_owned),
            missing: repository.lacks("go"),
            ..module.project(
                Some("go.mod"),
                has_tests.then(|| format!("go test{} ./...", arguments(options(module)))),
            )
        }
    };
    modules.iter().map(project).collect()
}

/// The options that choose tests, where every `go test` in CI agrees on them.
fn options(module: &Folder) -> Vec<String> {
    let is_test = |words: &&[String]| words.len() > 1 && words[0] == "go" && words[1] == "test";
    let chosen = |words: &[String]| -> Vec<String> {
        let tags = option_values(words, &["-tags", "--tags"]).into_iter().map(|tags| format!("-tags={tags}"));
        tags.chain(words.iter().filter(|word| *word == "-short").cloned()).collect()
    };
    let runs = module.ci_jobs().into_iter().flatten().filter(is_test).map(chosen);
    runs.reduce(|all, run| all.into_iter().filter(|option| run.contains(option)).collect())
        .unwrap_or_default()
}
