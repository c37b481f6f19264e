//! Java and Kotlin, and how Maven and Gradle builds are found.

mod config;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};
use crate::repository::{Folder, Project, Repository};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JVM",
    languages: &[Language::Java, Language::Kotlin],
    looks_for: "pom.xml, build.gradle or settings.gradle, with a src/test folder",
    find_projects: find,
    tools: config::TOOLS,
    lockfiles: &[],
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "pom.xml *.gradle *.gradle.kts gradle.properties gradle.lockfile libs.versions.toml",
        runners: "mvn test, mvn verify, ./mvnw test, ./mvnw verify, gradle test, ./gradlew test",
        options: "-q -B -o -pl -am -Dtest=* --tests --offline --no-daemon",
        compilers: "mvn mvnw gradle gradlew",
        installers: "mvn mvnw gradle gradlew",
        logins: "~/.m2/settings.xml ~/.gradle/gradle.properties",
    },
};

const MANIFESTS: [&str; 5] =
    ["pom.xml", "settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle"];

fn find(repository: &Repository) -> Vec<Project> {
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
    // Java packages are often named `example`, so no folder is excluded here.
    let has_source_set = |is_wanted: fn(&str) -> bool| {
        folder.files().any(|path| {
            path.split('/').zip(path.split('/').skip(1)).any(|(src, set)| src == "src" && is_wanted(set))
        })
    };
    let is_multiplatform = has_source_set(|set| set == "commonTest" || set == "jvmTest");
    let (command, program, cache) = if folder.has("pom.xml") {
        // The wrapper has to download Maven, so an installed one comes first.
        let is_wrapped = folder.has("mvnw") && repository.missing("mvn").is_some();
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
        missing: repository.missing(program),
        ..folder.project(folder.first(&MANIFESTS), has_tests.then_some(command))
    }
}
