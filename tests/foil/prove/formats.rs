//! Markdown and SARIF.

use super::*;

/// A change to a file with an odd name, and a test that fails with markup in its output.
fn noisy() -> (Project, [&'static str; 2]) {
    let project = calculator("main");
    edit(&project, &[("a #1.txt", "New.\n")]);
    (project, ["--test", r"printf '```\n<h1>@ada {0}</h1>\n'; test ! -e 'a #1.txt'"])
}

#[test]
fn markdown_keeps_a_runs_output_inside_its_fence() {
    let (project, test) = noisy();
    let page = project.foil(&[&["prove", "--format", "markdown"], &test[..]].concat()).exits(1).stdout;
    assert!(page.starts_with("## Counterfoil: failed\n"), "{page}");
    assert!(page.contains("\n````text\n```\n<h1>@ada {0}</h1>\n````\n"), "{page}");
}

#[test]
#[ignore = "needs python3"]
fn sarif_gives_every_result_a_rule_a_level_and_a_place() {
    let (project, test) = noisy();
    let log = project.foil(&[&["prove", "--format", "sarif"], &test[..]].concat()).exits(1).json();
    let (result, rule) = (&log["runs"][0]["results"][0], &log["runs"][0]["tool"]["driver"]["rules"][0]);
    assert_eq!(
        [&log["version"], &result["ruleId"], &rule["id"], &result["level"]],
        ["2.1.0", "check-failed", "check-failed", "error"]
    );
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&json!("a%20%231.txt"), &json!(1))
    );
    assert_eq!(project.foil(&["prove", "--format", "sarif"]).ok().json()["runs"][0]["results"], json!([]));
}
