//! Ruby: projects with or without Bundler, RSpec's options, and Gemfile.lock.

use counterfoil_syntax::Language;
use counterfoil_syntax::path::file_name;
use counterfoil_syntax::words::{contains_any, starts_with_any};

use super::{Caching, Ecosystem};
use crate::lockfile::{Lockfile, Origin, Package};
use crate::recording::Recording;
use crate::repository::{Folder, Project, Repository};
use crate::tool::{Kind, Tool};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Ruby",
    languages: &[Language::Ruby],
    looks_for: "spec/**/*_spec.rb, or Ruby tests in test/",
    find_projects: find,
    tools: &[RSPEC],
    lockfiles: &[Lockfile { names: "Gemfile.lock", manifests: "Gemfile", packages: gems }],
    find_interference: |_, _| Vec::new(),
    recording: Recording::NONE,
    caching: Caching {
        manifests: "Gemfile Gemfile.lock *.gemspec .ruby-version",
        runners: "bundle exec rspec",
        options: "-e",
        compilers: "",
        installers: "bundle gem",
        logins: "~/.bundle/config BUNDLE_*__*",
    },
};

const GEMS: &str = "vendor/bundle";

fn find(repository: &Repository) -> Vec<Project> {
    let mut folders = repository.folders_with(|name| name == "Gemfile");
    if folders.iter().all(|folder| !folder.path.is_empty()) {
        folders.push(repository.folder(""));
    }
    folders.iter().filter_map(project).collect()
}

fn project(folder: &Folder) -> Option<Project> {
    let sources = |top: &'static str| {
        folder.own_files().filter_map(move |path| file_name(path.strip_prefix(top)?).strip_suffix(".rb"))
    };
    let mut commands = Vec::new();
    if sources("spec/").any(|name| name.ends_with("_spec")) {
        commands.push("rspec");
    }
    if sources("test/").any(|name| name.ends_with("_test") || starts_with_any(name, &["test_", "spec_"])) {
        let rakefile = folder.text("Rakefile");
        commands.push(if folder.has("bin/rails") {
            "bin/rails test"
        } else if contains_any(&rakefile, &["TestTask", "task :test", "task test:"]) {
            "rake test"
        } else {
            r#"ruby -Ilib -Itest -e 'Dir["test/**/{*_test,test_*,spec_*}.rb"].sort.each { |file| require "./#{file}" }'"#
        });
    }
    if !folder.has("Gemfile") {
        let program = if *commands.first()? == "rspec" { "rspec" } else { "ruby" };
        let project = folder.project(None, commands.into_iter().map(str::to_owned));
        return Some(Project { missing: folder.repository.missing(program), ..project });
    }
    let bundle = format!("BUNDLE_PATH={GEMS} bundle");
    Some(Project {
        setup: Some(folder.setup(&format!("{bundle} install"), ["Gemfile"])),
        cache: vec![folder.path_of(GEMS)],
        missing: folder.repository.missing("bundle"),
        ..folder.project(Some("Gemfile"), commands.iter().map(|command| format!("{bundle} exec {command}")))
    })
}

const RSPEC: Tool = Tool {
    name: "rspec",
    programs: "rspec",
    files: ".rspec",
    variables: "SPEC_OPTS",
    options: &[
        (Kind::Off, "dry-run only-failures version help failure-exit-code=0"),
        (Kind::Filter, "t tag e example E example-matches"),
        (Kind::Roots, "default-path"),
        (Kind::Names, "P pattern"),
        (Kind::Skips, "exclude-pattern"),
        (Kind::Loads, "r require"),
        (Kind::Other, "f format order seed I o out"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Names, "*_spec.rb")],
    ..Tool::DEFAULT
};

fn gems(text: &str) -> Option<Vec<Package>> {
    let (mut packages, mut section, mut origin) = (Vec::new(), "", Origin::Public);
    for line in text.lines() {
        if let Some(remote) = line.strip_prefix("  remote: ").map(str::trim) {
            origin = match section {
                "GEM" => Origin::registry(remote, "rubygems.org"),
                _ if remote == "." => Origin::Public,
                _ => Origin::direct(remote),
            };
        } else if let Some(gem) = line.strip_prefix("    ").filter(|gem| !gem.starts_with(' ')) {
            packages.push(Package::new(gem.split(' ').next()?, origin.clone()));
        } else if !line.starts_with(' ') {
            section = line.trim();
        }
    }
    Some(packages)
}
