//! Python projects: where they are, what to install for their tests, and what runs those.

mod install;
mod manifest;
mod runner;
mod tox;

use counterfoil_syntax::path::is_within;

use self::install::Install;
use self::manifest::Manifest;
use self::runner::{Runner, Suite};
use crate::repository::makefile::recipe;
use crate::repository::{Folder, Project, Repository};

const MANIFESTS: [&str; 9] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "Pipfile",
    "tox.ini",
    "pytest.ini",
];

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let mut folders = repository.folders_with(|name| MANIFESTS.contains(&name));
    // A package may have a module called `setup`.
    folders.retain(|it| it.path.is_empty() || !it.has("__init__.py") || it.has("pyproject.toml"));
    if folders.first().is_none_or(|folder| !folder.path.is_empty()) {
        folders.insert(0, repository.folder(""));
    }
    let project = |folder: &Folder| {
        let inner: Vec<&str> = folders.iter().filter_map(|other| folder.path_to(other)).collect();
        let sources = folder.own_files().filter(|path| path.ends_with(".py"));
        let own = sources.filter(|path| !inner.iter().any(|other| is_within(path, other)));
        project(folder, own.collect(), &inner)
    };
    folders.iter().filter_map(project).collect()
}

/// `inner` are the projects within this one.
fn project<'a>(folder: &Folder<'a>, sources: Vec<&'a str>, inner: &[&str]) -> Option<Project> {
    let (manifest_name, manifest) = (folder.first(&MANIFESTS), Manifest::read(*folder));
    let suite = Suite::of(*folder, &sources);
    let tox = tox::read(&manifest);
    let make_recipe = recipe(folder, "test");
    // What a job installs after its tests is for documents or packaging.
    let up_to_tests = |mut job: Vec<&'a [String]>| {
        job.truncate(job.iter().rposition(|words| runner::named_by(folder, words).is_some())? + 1);
        Some(job)
    };
    let ci: Vec<&[String]> = folder.ci_jobs().into_iter().filter_map(up_to_tests).flatten().collect();
    let named = runner::common_to(folder, &tox.commands)
        .or_else(|| runner::common_to(folder, &ci))
        .or_else(|| runner::common_to(folder, &make_recipe));
    // These files only support tests that make runs some other way.
    if manifest_name.is_none() && named.is_none() && !make_recipe.is_empty() {
        return None;
    }
    let mut install = Install::choose(&manifest, &tox, &ci);
    let mut runner = suite.runner(&manifest, named, install.includes("pytest"));
    if runner.is_none() && manifest_name.is_none() {
        return None;
    }
    let has_pytest = || {
        let machine = folder.repository.machine;
        machine.has_python_module("pytest") || machine.has_program("pytest")
    };
    let is_pytest = matches!(runner, Some(Runner::Pytest { .. }));
    if let Some(Runner::Pytest { options, .. }) = &mut runner {
        install.add_pytest();
        // Each benchmark still runs once, as a test.
        options.extend(install.includes("pytest-benchmark").then(|| "--benchmark-disable".to_owned()));
    }
    let is_installed = install.has_libraries()
        || (is_pytest && !has_pytest())
        || (manifest.is_package()
            && (runner.is_none() || manifest.needs_build() || suite.needs_installed(&manifest, &sources)));

    let commands = runner.map(|runner| suite.commands(&runner, &manifest, inner, is_installed));
    Some(Project {
        name: manifest.name().map(str::to_owned),
        setup: is_installed.then(|| install.setup()),
        cache: vec![".venv".into()],
        missing: folder.repository.missing("python3"),
        ..folder.project(manifest_name, commands.unwrap_or_default())
    })
}
