//! Ruby projects, with or without Bundler.

use counterfoil_syntax::path::file_name;

use crate::repository::{Folder, Project, Repository};

const GEMS: &str = "vendor/bundle";

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let mut folders = repository.folders_with(|name| name == "Gemfile");
    if folders.iter().all(|folder| !folder.path.is_empty()) {
        folders.push(repository.folder(""));
    }
    folders.iter().filter_map(project).collect()
}

fn project(folder: &Folder) -> Option<Project> {
    let sources = |top: &'static str| {
        folder
            .own_files()
            .filter(move |path| path.starts_with(top))
            .filter_map(|path| file_name(path).strip_suffix(".rb"))
    };
    let mut commands = Vec::new();
    if sources("spec/").any(|name| name.ends_with("_spec")) {
        commands.push("rspec");
    }
    if sources("test/")
        .any(|name| name.ends_with("_test") || name.starts_with("test_") || name.starts_with("spec_"))
    {
        let rakefile = folder.text("Rakefile");
        commands.push(if folder.has("bin/rails") {
            "bin/rails test"
        } else if ["TestTask", "task :test", "task test:"].iter().any(|sign| rakefile.contains(sign)) {
            "rake test"
        } else {
            r#"ruby -Ilib -Itest -e 'Dir["test/**/{*_test,test_*,spec_*}.rb"].sort.each { |file| require "./#{file}" }'"#
        });
    }
    if !folder.has("Gemfile") {
        let program = if *commands.first()? == "rspec" { "rspec" } else { "ruby" };
        let project = folder.project(None, commands.into_iter().map(str::to_owned));
        return Some(Project { missing: folder.repository.lacks(program), ..project });
    }
    let bundle = format!("BUNDLE_PATH={GEMS} bundle");
    Some(Project {
        setup: Some(folder.setup(&format!("{bundle} install"), ["Gemfile"])),
        cache: vec![folder.path_of(GEMS)],
        missing: folder.repository.lacks("bundle"),
        ..folder.project(Some("Gemfile"), commands.iter().map(|command| format!("{bundle} exec {command}")))
    })
}
