//! Java and Kotlin.

mod config;
mod project;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JVM",
    languages: &[Language::Java, Language::Kotlin],
    looks_for: "pom.xml, build.gradle or settings.gradle, with a src/test folder",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: &[],
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "pom.xml *.gradle *.gradle.kts gradle.properties gradle.lockfile libs.versions.toml",
        runners: &["mvn test", "mvn verify", "./mvnw test", "./mvnw verify", "gradle test", "./gradlew test"],
        options: "-q -B -o -pl -am -Dtest=* --tests --offline --no-daemon",
        compilers: "mvn mvnw gradle gradlew",
        installers: "mvn mvnw gradle gradlew",
        logins: "~/.m2/settings.xml ~/.gradle/gradle.properties",
    },
};
