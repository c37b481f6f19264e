//! An engine's report is signed as the text that it is, or not at all.

use serde_json::json;

use super::Engines;
use crate::support::Project;

/// Runs a research order, and returns each attempt's failure and every report.
fn research(script: &str) -> (serde_json::Value, String) {
    let project = Project::new();
    project.assign_engine("rex", script, &[]);
    let id =
        project.file(&crate::orders::text(&["contains: `$FOIL_REPORT` `Причина`"], "none", ""), &[]).id();
    project.run_once(&[]);
    assert_eq!(project.state(&id), "landed");
    let paths = project.attempts(&id, "report");
    let paths = paths.as_array().unwrap().iter().filter_map(|path| path.as_str());
    let reports: String =
        paths.map(|path| project.git(&["-C", ".foil", "show", &format!("ledger:{path}")]) + "\n").collect();
    assert!(reports.contains("Причина") && !reports.contains('\u{fffd}'));
    (project.attempts(&id, "failure"), reports)
}

#[test]
fn a_report_that_is_not_text_fails_and_the_next_attempt_is_told_why() {
    let script =
        r"if told 'line 1 is not valid UTF-8'; then echo Причина; else printf 'Причина \307\340\n'; fi";
    assert_eq!(research(script).0, json!(["empty", null]));
}

#[test]
fn a_byte_order_mark_is_honoured() {
    let (failures, reports) = research("echo Причина: 1 | iconv -f UTF-8 -t UTF-16");
    assert!(failures == json!([null]) && reports.starts_with("Причина: 1\n"), "{failures}: {reports}");
}

#[test]
#[ignore = "needs python3"]
fn output_that_is_cut_within_a_character_is_still_text() {
    for encoding in ["utf-8", "utf-16"] {
        let text = r"'ab' + '\U0001f600' * 1200000 + '\nПричина.\n'";
        let script = format!(
            r#"python3 -X utf8 -c "import sys; sys.stdout.buffer.write(({text}).encode('{encoding}'))""#
        );
        assert_eq!(research(&script).0, json!([null]), "{encoding}");
    }
}
