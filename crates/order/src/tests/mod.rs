//! Most cases are a change to one clean order, so that they show only what they are about.

mod bullets;
mod checks;
mod labels;
mod layouts;
mod limits;
mod refusals;
mod round_trip;
mod sections;
mod several;
mod spellings;

use counterfoil_model::spec::{Check, Criterion};
use counterfoil_testing::table;

use super::*;

const CLEAN: &str = "\
# Work Order: regenerate course 936

**Objective:** Course 936 uses the new lesson template.

**Acceptance:**
- The page is there. exists: `courses/936.md`
- It names the template. contains: `courses/936.md` `template: v2`
- It validates. run: `sh scripts/validate.sh 936`
- Nothing else broke. keep: `sh scripts/test.sh`

**Files:**
- courses/936.md
- courses/assets/936/**

**Inputs:**
- specs/template.md

**After:** o-7f3k2a9x
**Review:** winnie
**Domain:** content
**Then:** `sh scripts/publish.sh 936`

**Branching:**
- halt-with-note if the course is already converted
- route-to-rex if the template itself is broken
";

const RUN: &str = "run: `sh scripts/validate.sh 936`";
const FILES: &str = "\n- courses/936.md\n- courses/assets/936/**";

fn edited(old: &str, new: &str) -> String {
    assert!(CLEAN.contains(old), "the clean order has no {old:?}");
    CLEAN.replace(old, new)
}

fn all(text: &str) -> Vec<Draft> {
    read(text, &BTreeMap::new()).unwrap_or_else(|problems| panic!("{problems:#?}\n{text}"))
}

fn one(text: &str) -> Draft {
    let [draft] = all(text).try_into().unwrap_or_else(|drafts| panic!("{drafts:#?}"));
    draft
}

fn run(command: &str) -> Option<Check> {
    Some(Check::Run { command: command.into() })
}

/// A summary of a result. In the pattern that it is compared with, `…` matches anything.
#[derive(Debug)]
struct Summary(String);

impl PartialEq<&str> for Summary {
    fn eq(&self, pattern: &&str) -> bool {
        let Some((start, rest)) = pattern.split_once('…') else { return self.0 == *pattern };
        let (middle, end) = rest.rsplit_once('…').unwrap_or(("", rest));
        let inner = self.0.strip_prefix(start).and_then(|text| text.strip_suffix(end));
        inner.is_some_and(|inner| {
            middle.split('…').try_fold(inner, |text, piece| Some(text.split_once(piece)?.1)).is_some()
        })
    }
}

/// What `show` makes of each order, with `?` before each warning; or `!` and the first problem.
fn summary(text: &str, show: impl Fn(&Spec) -> String) -> Summary {
    let shown = |draft: &Draft| {
        let warnings = draft.warnings.iter().filter(|warning| !warning.contains("3 to 5"));
        warnings.fold(show(&draft.spec), |shown, warning| format!("{shown} ?{warning}"))
    };
    Summary(match read(text, &BTreeMap::new()) {
        Ok(drafts) => drafts.iter().map(shown).collect::<Vec<_>>().join(" | "),
        Err(problems) => format!("!{}", problems[0]),
    })
}

fn criteria(spec: &Spec) -> String {
    let show = |Criterion { text, check }: &Criterion| {
        check.as_ref().map_or(text.clone(), |check| format!("{text}<{check}>"))
    };
    spec.acceptance.iter().map(show).collect::<Vec<_>>().join("|")
}

#[test]
fn the_clean_order_reads_field_by_field() {
    let criterion = |text: &str, check| Criterion { text: text.into(), check };
    let page = || "courses/936.md".to_owned();
    let spec = Spec {
        sealed: None,
        title: "regenerate course 936".into(),
        objective: "Course 936 uses the new lesson template.".into(),
        acceptance: vec![
            criterion("The page is there.", Some(Check::Exists { path: page() })),
            criterion(
                "It names the template.",
                Some(Check::Contains { path: page(), text: "template: v2".into() }),
            ),
            criterion("It validates.", run("sh scripts/validate.sh 936")),
            criterion("Nothing else broke.", Some(Check::Keep { command: "sh scripts/test.sh".into() })),
        ],
        files: vec![page(), "courses/assets/936/**".into()],
        inputs: vec!["specs/template.md".into()],
        after: vec!["o-7f3k2a9x".into()],
        review: Some("winnie".into()),
        domain: Some("content".into()),
        then: Some("sh scripts/publish.sh 936".into()),
        branching: vec![
            "halt-with-note if the course is already converted".into(),
            "route-to-rex if the template itself is broken".into(),
        ],
    };
    assert_eq!(one(CLEAN), Draft { spec, line: 1, text: CLEAN.into(), warnings: vec![] });
}

#[test]
fn the_template_and_the_example_in_errors_are_orders() {
    let template = one(TEMPLATE);
    assert_eq!((template.spec.checks().count(), template.spec.review, template.warnings), (3, None, vec![]));
    assert_eq!(one(order::MINIMAL_ORDER).spec.files, ["docs/guide.md"]);
}
