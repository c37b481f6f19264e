//! Maven's and Gradle's builds, each with all of its modules.

use crate::repository::{Folder, Project, Repository};

const MANIFESTS: [&str; 5] =
    ["pom.xml", "settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle"];

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let is_module = |folder: &Folder| {
        folder.ancestors().any(|outer| {
            outer.first(&MANIFESTS[1..3]).is_some() || outer.text("pom.xml").contains("<module>")
        })
    };
    let folders = repository.folders_with(|name| MANIFESTS.contains(&name));
    folders.iter().filter(|folder| !is_module(folder)).map(project).collect()
}

fn project(folder: &Folder) -> Project {
    let repository = folder.repository;
    // Java's packages are often named `example`, so no folder counts as foreign here.
    let has_source_set = |is_wanted: fn(&str) -> bool| {
        folder.files().any(|path| {
            path.split('/').zip(path.split('/').skip(1)).any(|(src, set)| src == "src" && is_wanted(set))
        })
    };
    let is_multiplatform = has_source_set(|set| set == "commonTest" || set == "jvmTest");
    let (command, program, cache) = if folder.has("pom.xml") {
        // The wrapper has to download Maven, so an installed one comes first.
        let is_wrapped = folder.has("mvnw") && repository.lacks("mvn").is_some();
        let (maven, program) = if is_wrapped { ("./mvnw", "java") } else { ("mvn", "mvn") };
        (format!("{maven} -B --fail-at-end test"), program, vec!["target"])
    } else {
        let (gradle, program) =
            if folder.has("gradlew") { ("./gradlew", "java") } else { ("gradle", "gradle") };
        let task = if is_multiplatform { "jvmTest" } else { "test" };
        (format!("{gradle} {task} --continue"), program, vec![".gradle", "build"])
    };
    let has_tests = is_multiplatform || has_source_set(|set| set == "test");
    Project {
        cache: cache.into_iter().map(str::to_owned).collect(),
        missing: repository.lacks(program),
        ..folder.project(folder.first(&MANIFESTS), has_tests.then_some(command))
    }
}
