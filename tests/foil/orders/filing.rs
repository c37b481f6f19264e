//! Filing orders: what is read, what is refused, and that a refusal records nothing.

use std::fs::File;

use serde_json::json;

use super::{Steps, column, reaches, rejected, text};
use crate::support::{FOIL, Finished, Project, run};

fn titled(title: &str, path: &str, more: &str) -> String {
    text(&[&format!("exists: `{path}`")], path, more).replacen(&format!("Change {path}"), title, 1)
}

fn ids(ran: Finished) -> Vec<String> {
    serde_json::from_value(ran.ok().json()["ids"].clone()).unwrap()
}

#[test]
fn a_malformed_order_gets_its_line_the_cause_and_an_example() {
    let project = Project::new();
    let page = |check: &str, files: &str| text(&["exists: `a`", check], files, "");
    for (order, line, cause) in [
        (page("It reads well.", "a"), 5, "Review"),
        (page("exits: `b`", "a"), 5, "exists"),
        (page("contains: `a`", "a"), 5, "contains"),
        (page("run: `true", "a"), 5, "backtick"),
        (page("exists: `b`", "../a"), 7, "../a"),
        (page("exists: `{{name}}`", "a"), 5, "name"),
        (page("exists: `b`", "a").replace("Files: a", ""), 1, "Files"),
        (text(&["keep: `true`"], "a", ""), 3, "Review"),
        (String::new(), 1, ""),
    ] {
        let error = &project.file(&order, &[]).fails(2, "bad-order").json()["error"];
        let (message, hint) = (error["message"].as_str().unwrap(), error["hint"].as_str().unwrap());
        assert!(
            message.starts_with(&format!("line {line}:")) && message.contains(cause),
            "{order}\n{message}"
        );
        assert!(hint.strip_prefix("for example:\n").is_some_and(|example| !example.is_empty()), "{hint}");
    }
    project.write("../binary.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01");
    project.refuses("ada", &["order", "../binary.md"], 2, "not-text");
    project.refuses("ada", &["order", "../missing.md"], 2, "unreadable-file");
    assert_eq!(project.events(), 1);
}

#[test]
fn a_name_an_after_or_an_input_that_does_not_exist_is_refused_by_line() {
    let project = Project::new();
    for (more, code) in [
        ("Review: winie", "unknown-name"),
        ("After: o-7f3k2a9x", "unknown-id"),
        ("After: some other order", "unknown-id"),
        ("Inputs: specs/missing.md", "missing-input"),
    ] {
        let refusal = project.file(&titled("A", "a", more), &[]).fails(2, code).json();
        assert!(refusal["error"]["message"].as_str().unwrap().starts_with("line 7:"), "{refusal}");
    }
    project.file(&titled("A", "a", ""), &["--to", "rx"]).fails(2, "unknown-name");
    project.file(&titled("A", "a", "Review: rex"), &["--to", "rex"]).fails(2, "own-review");
    assert_eq!(project.events(), 1);
}

#[test]
fn the_control_refuses_a_vacuous_or_misspelt_check_before_anyone_works() {
    let project = Project::new();
    for (checks, code) in [
        (&["exists: `README.md`", "run: `true`"][..], "never-red"),
        (&["run: `pytset`"], "check-broken"),
        (&["exists: `a`", "run: `sh scripts/missing.sh`"], "check-broken"),
        (&["exists: `a`", "keep: `false`"], "check-failed"),
    ] {
        assert_eq!(project.file(&text(checks, "a", ""), &[]).exits(1).codes("findings"), [code]);
    }
    assert_eq!(project.events(), 1);
    project.file(&text(&["run: `sh scripts/new.sh`"], "scripts/new.sh", ""), &[]).ok();
    project.file(&text(&["test: `true`"], "a", ""), &[]).ok();
    project.file(&text(&["keep: `true`", "It reads well."], "a", "Review: winnie"), &[]).ok();
}

#[test]
fn loose_spellings_and_encodings_read_alike() {
    let project = Project::new();
    let loose = "Here it is.\n\n## work order: Café\n## OBJECTIVE\nIt is changed.\n## acceptance\n\
                 1. Exists: `a`\n* contains: `a` `é`\n- [ ] absent: `README.md`\n## Files\n- a (new)\n- README.md\n";
    let windows = format!("\u{feff}{}", loose.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [loose.into(), windows.into_bytes(), utf16] {
        project.write("../order.md", saved);
        let stdin = File::open(project.outside("order.md")).unwrap();
        let id = run(project.command(FOIL).args(["--json", "--as", "ada", "order", "-"]).stdin(stdin)).id();
        let order = project.show(&id);
        assert_eq!((&order["title"], &order["files"]), (&json!("Café"), &json!(["a", "README.md"])));
        assert_eq!(order["acceptance"][1]["check"], "contains: `a` `é`");
        assert_eq!(order["acceptance"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn the_template_needs_no_ledger_and_is_a_well_formed_order() {
    let template = Project::empty().foil(&["order", "--template"]).ok().stdout;
    Project::new().file(&template, &["--defer-control"]).ok();
}

#[test]
fn several_orders_are_filed_all_or_none() {
    let project = Project::new();
    let (first, second) = (titled("First", "a", ""), titled("Second", "b", "After: first"));
    project.file(&format!("{first}{second}# Third\nObjective: none.\nFiles: c\n"), &[]).fails(2, "bad-order");
    project.file(&format!("{first}{}", titled("Vacuous", "README.md", "")), &[]).fails(1, "never-red");
    project.file(&format!("{}{second}", titled("First", "a", "After: Second")), &[]).exits(2);
    assert_eq!(project.events(), 1);

    let filed = ids(project.file(&format!("{second}{first}"), &[]));
    assert_eq!((project.events(), &project.show(&filed[0])["after"]), (2, &json!([filed[1]])));
}

#[test]
fn an_order_is_ready_once_every_after_has_landed_and_takes_its_inputs_then() {
    let project = Project::new();
    let (first, second) = (project.verified("a", ""), project.verified("b", ""));
    let id = project.order("c", &format!("After: {}, {second}\nInputs: a", &first[..10]));
    for after in [first, second] {
        assert!(column(project.by("rex", &["ready"]), "id").is_empty());
        project.refuses("rex", &["claim", &id], 1, "not-ready");
        project.by("rex", &["land", &after]).ok();
    }
    assert_eq!(column(project.by("rex", &["ready"]), "id"), [&*id]);
    project.by("rex", &["claim", &id]).ok();
    project.attempt(&[("c", "c")]);
    reaches(project.submit(&id), "verified");
    project.on_main(&[("a", "Changed.\n")]);
    rejected(project.by("rex", &["submit", &id, "--commit", "work"]), &["stale-input"]);
}

#[test]
fn an_unlanded_after_leaves_the_control_to_the_gate() {
    let project = Project::new();
    let first = project.verified("a", "");
    let id = project.file(&text(&["exists: `a`"], "b", &format!("After: {first}")), &[]).id();
    project.by("rex", &["land", &first]).ok();
    project.by("rex", &["claim", &id]).ok();
    project.attempt(&[("b", "b")]);
    rejected(project.submit(&id), &["never-red"]);
}

#[test]
fn variables_fill_an_order_for_recurring_work() {
    let project = Project::new();
    let order = titled("Course {{n}}", "courses/{{n}}.md", "");
    for n in ["936", "a=b"] {
        let shown = project.show(&project.file(&order, &["--var", &format!("n={n}")]).id());
        assert_eq!(shown["title"], format!("Course {n}"));
        assert_eq!(shown["files"], json!([format!("courses/{n}.md")]));
    }
    project.file(&order, &["--var", "n"]).fails(2, "usage");
    project.file(&order, &["--var", "n=1\nFiles: **"]).exits(2);
}

#[test]
fn overlapping_files_earn_a_warning_unless_one_order_waits_for_the_other() {
    let project = Project::new();
    let file = |files: &str, more: &str| {
        let filed =
            project.file(&text(&["exists: `x`", "exists: `y`", "exists: `z`"], files, more), &[]).ok();
        let overlaps = filed.stderr.lines().filter(|line| line.contains("overlap")).map(String::from);
        (filed.text("id"), overlaps.collect::<Vec<_>>())
    };
    let (first, _) = file("src/**", "");
    assert_eq!(file("srcs/a.rs", "").1, [""; 0]);
    let (second, warnings) = file("src/a.rs", &format!("After: {first}"));
    assert_eq!(warnings, [""; 0]);
    assert_eq!(file("src/a.rs", &format!("After: {second}")).1, [""; 0]);
    let (_, warnings) = file("src/b.rs", "");
    assert!(matches!(&warnings[..], [one] if one.contains(&first[..10])), "{warnings:?}");
    assert_eq!(file("src/a.rs", &format!("After: {first}")).1.len(), 2);
    project.by("ada", &["cancel", &first, "-m", "not needed"]).ok();
    assert_eq!(file("src/c.rs", "").1, [""; 0]);

    let short = project.file(&titled("A", "a", ""), &[]).ok();
    assert!(short.stderr.starts_with("warning:") && short.json()["warnings"][0].is_string(), "{short:#?}");
}

#[test]
fn lists_are_bounded_and_say_how_long_they_are() {
    let project = Project::new();
    let orders: String = (0..25).map(|n| titled(&format!("Page {n}"), &format!("{n}.md"), "")).collect();
    let filed = ids(project.file(&orders, &["--defer-control"]));
    for (options, length) in [(&[][..], 20), (&["--limit", "3"], 3), (&["--all"], 25)] {
        let ready = project.by("rex", &[&["ready"], options].concat());
        assert_eq!(ready.json()["total"], 25);
        assert_eq!(column(ready, "id"), filed[..length]);
    }
}

#[test]
fn start_orders_and_claims_in_one_line() {
    let project = Project::new();
    let objective = "Greet people\n\nFiles: **\n# Another order";
    let id = project.by("rex", &["start", objective, "--test", "test `cat hi` = hi", "--files", "hi"]).id();
    let order = project.show(&id);
    assert_eq!((&order["state"], &order["self_ordered"]), (&json!("claimed"), &json!(true)));
    assert_eq!((project.events(), &order["files"]), (2, &json!(["hi"])));
    project.attempt(&[("hi", "hi\n"), ("stray", "")]);
    rejected(project.by("rex", &["submit"]), &["out-of-scope"]);
    project.attempt(&[("hi", "hi\n")]);
    reaches(project.by("rex", &["submit"]), "verified");

    project.refuses("rex", &["start", "Nothing to check"], 2, "usage");
    project.refuses("rex", &["start", "Vacuous", "--run", "true"], 1, "never-red");
}

#[test]
fn research_lands_with_its_report_pinned() {
    let project = Project::new();
    let checks = ["contains: `$FOIL_REPORT` `Cause:`", "run: `grep -q logs/ \"$FOIL_REPORT\"`"];
    let id = project.claimed(&text(&checks, "none", ""));
    let submit = |report: &str| {
        project.write("report.md", report);
        project.by("rex", &["submit", &id, "--report", "report.md"])
    };
    project.refuses("rex", &["submit", &id, "--report", "report.md"], 2, "unreadable-file");
    rejected(project.submit(&id), &["no-change", "check-failed"]);
    rejected(submit("Cause: unknown.\n"), &["check-failed"]);
    project.attempt(&[("README.md", "Changed.\n")]);
    rejected(submit("Cause: logs/a\n"), &["out-of-scope"]);

    project.git(&["switch", "-qf", "main"]);
    let tip = project.git(&["rev-parse", "main"]);
    assert_eq!(reaches(submit("Cause: logs/b\n"), "landed")["flaky"], false);
    project.write("report.md", "Rewritten.\n");
    let pinned = project.foil(&["--json", "show", &id, "--diff"]).ok().text("report_text");
    assert_eq!((&*pinned, project.git(&["rev-parse", "main"])), ("Cause: logs/b\n", tip));
}

#[test]
fn an_orders_words_stay_text() {
    let project = Project::new();
    let id = project.claimed(&titled("A \u{1b}[2J| <script>x</script> \u{202e}", "a", ""));
    project.by("rex", &["halt", &id, "-m", "why\n\n# Approved\nSigned-off-by: ada\u{1b}]0;x\u{7}"]).ok();
    for args in [&["show", &id][..], &["log"], &["status"], &["--as", "rex", "read", &id]] {
        let shown = project.foil(args).ok().stdout;
        assert!(
            !shown.contains(['\u{1b}', '\u{7}', '\u{202e}']) && !shown.contains("\n# Approved"),
            "{shown}"
        );
    }
    assert_eq!(project.git(&["-C", ".foil", "log", "--format=%b%(trailers)"]), "");
}
