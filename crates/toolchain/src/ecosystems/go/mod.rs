//! Go, and how its modules are found.

mod config;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};
use crate::repository::{Folder, Project, Repository, arguments, option_values};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Go",
    languages: &[Language::Go],
    looks_for: "go.mod, with a *_test.go file",
    find_projects: find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "go.mod go.sum go.work go.work.sum",
        runners: "go test, go build, go vet",
        options: "-v -race -short -run -run=* -count=* -timeout=*",
        compilers: "go",
        installers: "go",
        logins: "~/.netrc GOPROXY",
    },
};

fn find(repository: &Repository) -> Vec<Project> {
    let modules = repository.folders_with(|name| name == "go.mod");
    let project = |module: &Folder| {
        let inner: Vec<String> =
            modules.iter().filter_map(|other| Some(format!("{}/", module.path_to(other)?))).collect();
        let is_own = |path: &str| !inner.iter().any(|other| path.starts_with(other));
        let has_tests = module.own_files().any(|path| path.ends_with("_test.go") && is_own(path));
        let manifest = module.text("go.mod");
        let name = manifest.lines().find_map(|line| line.strip_prefix("module ")?.split_whitespace().next());
        let tests = has_tests.then(|| format!("go test{} ./...", arguments(options(module))));
        let project = module.project(Some("go.mod"), tests);
        Project { name: name.map(str::to_owned), missing: repository.missing("go"), ..project }
    };
    modules.iter().map(project).collect()
}

/// The options that choose tests, where every `go test` in CI agrees on them.
fn options(module: &Folder) -> Vec<String> {
    let chosen = |words: &[String]| -> Vec<String> {
        let tags = option_values(words, &["-tags", "--tags"]).into_iter().map(|tags| format!("-tags={tags}"));
        tags.chain(words.iter().filter(|word| *word == "-short").cloned()).collect()
    };
    let runs = module.ci_commands("go", "test").into_iter().map(chosen);
    runs.reduce(|all, run| all.into_iter().filter(|option| run.contains(option)).collect())
        .unwrap_or_default()
}
