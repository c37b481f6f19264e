//! Reads one report in JUnit's XML, as Surefire, Gradle, nextest and many other runners write it.

use roxmltree::{Document, Node};

use super::Titles;
use super::finished::FinishedRun;
use crate::results::{Results, TestId, TestOutcome, TestStatus};

pub(crate) struct Case<'a> {
    /// The innermost suite.
    pub suite: &'a str,
    pub class: &'a str,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub stdout: &'a str,
    pub failure_text: &'a str,
    pub outcome: TestOutcome,
}

/// Calls `each` for every test. Returns false if `text` is not a JUnit report.
pub(crate) fn cases(run: &FinishedRun, text: &str, mut each: impl FnMut(Case)) -> bool {
    let Ok(document) = Document::parse(text) else { return false };
    if !matches!(document.root_element().tag_name().name(), "testsuites" | "testsuite") {
        return false;
    }
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let suite = case.parent_element().filter(|parent| parent.has_tag_name("testsuite"));
        each(Case {
            suite: suite.and_then(|suite| suite.attribute("name")).unwrap_or_default(),
            class: case.attribute("classname").unwrap_or_default(),
            name: case.attribute("name").unwrap_or_default(),
            file: case.attribute("file").or_else(|| suite?.attribute("file")),
            stdout: child(case, "system-out").and_then(|node| node.text()).unwrap_or_default(),
            failure_text: child(case, "failure").and_then(|node| node.text()).unwrap_or_default(),
            outcome: outcome(run, case),
        });
    }
    true
}

fn child<'a, 'i>(node: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| child.has_tag_name(name))
}

fn outcome(run: &FinishedRun, case: Node) -> TestOutcome {
    let reason = |node: Node| {
        let texts = [node.attribute("message"), node.text()].into_iter().flatten();
        let message = texts.map(|text| run.message(text)).find(|text| !text.is_empty()).unwrap_or_default();
        match node.attribute("type").filter(|kind| !message.starts_with(kind)) {
            Some(kind) if !message.is_empty() => format!("{kind}: {message}"),
            Some(kind) => kind.to_owned(),
            None => message,
        }
    };
    // Surefire's `flakyFailure` passed on a retry, so the runner counts it as a pass.
    let (failure, skipped) = (child(case, "failure").or(child(case, "error")), child(case, "skipped"));
    let is_skipped =
        skipped.is_some() || matches!(case.attribute("status"), Some("notrun" | "disabled" | "skipped"));
    let status = match failure {
        Some(_) => TestStatus::Failed,
        None if is_skipped => TestStatus::Skipped,
        None => TestStatus::Passed,
    };
    TestOutcome::new(status, failure.or(skipped).map(reason).unwrap_or_default())
}

/// Adds a report from an unknown runner.
pub(crate) fn read(run: &FinishedRun, text: &str, results: &mut Results) {
    let mut titles = Titles::default();
    let is_report = cases(run, text, |case| {
        let group = run.portable(if case.class.is_empty() { case.suite } else { case.class });
        let groups = [group].into_iter().filter(|group| !group.is_empty()).collect();
        let file = case.file.and_then(|file| run.relative(file));
        let test = TestId { file, groups, name: run.portable(case.name), case: None };
        results.add(titles.disambiguate(test), case.outcome);
    });
    results.is_recorded |= is_report;
}
