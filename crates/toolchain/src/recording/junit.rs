//! Reads one report in JUnit's XML, as Surefire, Gradle, nextest and many other runners write it.

use roxmltree::{Document, Node};

use super::Titles;
use super::finished::Finished;
use crate::results::{Results, TestId, TestOutcome, TestStatus};

/// One `testcase` element.
pub(crate) struct Case<'a> {
    /// The innermost suite.
    pub suite: &'a str,
    pub class: &'a str,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub stdout: &'a str,
    /// The text of the failure.
    pub details: &'a str,
    pub outcome: TestOutcome,
}

/// Calls `each` for every test. False if `text` is no such report.
pub(crate) fn cases(run: &Finished, text: &str, mut each: impl FnMut(Case)) -> bool {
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
            details: child(case, "failure").and_then(|node| node.text()).unwrap_or_default(),
            outcome: outcome(run, case),
        });
    }
    true
}

fn child<'a, 'i>(node: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| child.has_tag_name(name))
}

fn outcome(run: &Finished, case: Node) -> TestOutcome {
    let reason = |node: Node| {
        let said =
            [node.attribute("message"), node.text()].into_iter().flatten().map(|text| run.message(text));
        let said = said.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        match node.attribute("type").filter(|kind| !said.starts_with(kind)) {
            Some(kind) if !said.is_empty() => format!("{kind}: {said}"),
            Some(kind) => kind.to_owned(),
            None => said,
        }
    };
    // Surefire's `flakyFailure` is a failure that passed when it was run again, which is the runner's verdict.
    if let Some(failure) = child(case, "failure").or_else(|| child(case, "error")) {
        TestOutcome::new(TestStatus::Failed, reason(failure))
    } else if let Some(skipped) = child(case, "skipped") {
        TestOutcome::new(TestStatus::Skipped, reason(skipped))
    } else if matches!(case.attribute("status"), Some("notrun" | "disabled" | "skipped")) {
        TestOutcome::new(TestStatus::Skipped, String::new())
    } else {
        TestOutcome::new(TestStatus::Passed, String::new())
    }
}

/// Adds a report from a runner of which nothing else is known.
pub(crate) fn read(run: &Finished, text: &str, results: &mut Results) {
    let mut titles = Titles::default();
    let is_report = cases(run, text, |case| {
        let group = run.portable(if case.class.is_empty() { case.suite } else { case.class });
        let test = TestId {
            file: case.file.and_then(|file| run.relative(file)),
            groups: [group].into_iter().filter(|group| !group.is_empty()).collect(),
            name: run.portable(case.name),
            case: None,
        };
        results.add(titles.tell_apart(test), case.outcome);
    });
    results.is_recorded |= is_report;
}
