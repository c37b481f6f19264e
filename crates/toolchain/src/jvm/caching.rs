//! The manifests, commands and logins of Maven and Gradle.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
    manifests: "pom.xml *.gradle *.gradle.kts gradle.properties gradle.lockfile libs.versions.toml",
    runners: &["mvn test", "mvn verify", "./mvnw test", "./mvnw verify", "gradle test", "./gradlew test"],
    options: "-q -B -o -pl -am -Dtest=* --tests --offline --no-daemon",
    compilers: "mvn mvnw gradle gradlew",
    installers: "mvn mvnw gradle gradlew",
    logins: "~/.m2/settings.xml ~/.gradle/gradle.properties",
};
