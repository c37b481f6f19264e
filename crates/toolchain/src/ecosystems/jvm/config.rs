//! The Maven and Gradle settings that select tests.

use crate::documents::Entry;
use crate::tool::{Kind, Tool};

pub(super) const TOOLS: &[Tool] = &[MAVEN, GRADLE, JUNIT];

const MAVEN: Tool = Tool {
    name: "maven",
    programs: "mvn mvnw",
    files: "pom.xml .mvn/maven.config",
    groups: "project build plugins pluginmanagement properties configuration executions execution",
    variables: "MAVEN_ARGS",
    options: &[
        (Kind::Off, "skipTests maven.test.skip maven.test.skip.exec maven.test.failure.ignore fn fail-never"),
        (Kind::Off, "maven-surefire-plugin.skip maven-surefire-plugin.skipTests"),
        (Kind::Off, "maven-surefire-plugin.skipExec maven-surefire-plugin.testFailureIgnore"),
        (Kind::Filter, "test groups excludedGroups maven-surefire-plugin.test maven-surefire-plugin.groups"),
        (Kind::Filter, "maven-surefire-plugin.excludedGroups maven-surefire-plugin.phase=none"),
        (Kind::Minimum, "jacoco-maven-plugin.*.minimum"),
        (Kind::Names, "maven-surefire-plugin.includes.include"),
        (Kind::Skips, "maven-surefire-plugin.excludes.exclude maven-compiler-plugin.testExcludes.*"),
        (Kind::Override, "D define"),
    ],
    defaults: &[(Kind::Names, "{Test*,*Test,*Tests,*TestCase}.{java,kt}")],
    starts: "junit",
    ..Tool::DEFAULT
};

const GRADLE: Tool = Tool {
    name: "gradle",
    programs: "gradle gradlew",
    files: "build.gradle build.gradle.kts",
    options: &[
        (Kind::Off, "m dry-run test-dry-run ignoreFailures enabled=false isEnabled=false"),
        (Kind::Off, "x=*test exclude-task=*test"),
        (Kind::Filter, "tests onlyIf exclude include excludeTestsMatching includeTestsMatching excludeTest"),
        (Kind::Filter, "excludeTags includeTags excludeCategories includeCategories excludeEngines"),
    ],
    defaults: &[(Kind::Names, "*.{java,kt}")],
    starts: "junit",
    read: Some(|_, text, _| Some(test_blocks(text))),
    ..Tool::DEFAULT
};

const JUNIT: Tool = Tool {
    name: "junit",
    files: "src/test/resources/junit-platform.properties",
    options: &[(
        Kind::Off,
        "junit.platform.execution.dryRun.enabled junit.jupiter.extensions.autodetection.enabled",
    )],
    ..Tool::DEFAULT
};

/// Each statement in a block that configures test tasks, as its first word and the rest.
fn test_blocks(text: &str) -> Vec<Entry> {
    let is_for_tests =
        |head: &str| head.split(|c: char| !c.is_alphanumeric()).any(|word| word == "test" || word == "Test");
    let (mut entries, mut blocks) = (Vec::new(), Vec::new());
    let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    for piece in lines.flat_map(|line| line.split_inclusive(['{', '}', ';'])) {
        let statement = piece.trim_end_matches(['{', '}', ';']).trim();
        let own = statement.trim_start_matches("tasks.").strip_prefix("test.");
        let inside = blocks.last() == Some(&true);
        if let Some(statement) = own.or(inside.then_some(statement)) {
            let (name, rest) = statement.split_at(statement.find([' ', '(', '=']).unwrap_or(statement.len()));
            let value = rest.trim_matches([' ', '(', ')', '=', '"', '\'']);
            let value = if value.is_empty() { "true" } else { value };
            entries.push(Entry::new(name.trim_start_matches("filter."), value));
        }
        match piece.chars().last() {
            Some('{') => blocks.push(inside || is_for_tests(statement) && !statement.contains("sourceSets")),
            Some('}') => _ = blocks.pop(),
            _ => {}
        }
    }
    entries
}
