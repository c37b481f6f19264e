//! Seeing red with no set-up, and staying short at any size.

use std::fs;

use super::{make_overdue, set_policy};
use crate::mail::send;
use crate::support::{FOIL, Project, run};
use crate::terminal::foil_at_terminal;
use crate::waiting::eventually;

pub fn page(project: &Project) -> String {
    fs::read_to_string(project.repo.join(".foil/STATUS.md")).unwrap_or_default()
}

#[test]
fn the_page_has_alarms_first_and_then_owner_deadline_and_acceptance() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    project.order("next.md", "");
    project.by("sam", &["ask", "-m", "May I?"]).ok();
    project.write(".foil/STATUS.md", "All is well.");
    project.by("sam", &["inbox"]).ok();
    let page = page(&project);
    let row = format!("| {} Write page.md | claimed | rex | ", &id[..10]);
    let parts =
        ["As of ", "1 alarm.", "**request-waiting**", "Deadline", &row, "exists: page.md", "Write next.md"];
    let places = parts.map(|part| page.find(part).unwrap_or_else(|| panic!("{part}: {page}")));
    assert!(places.is_sorted(), "{page}");
    project.foil(&["status"]).ok();
    project.foil(&["status", "--check"]).exits(1);
}

#[test]
fn a_page_that_cannot_be_rewritten_does_not_stay_calm() {
    let project = Project::new();
    project.foil(&["status"]).ok();
    let calm = page(&project);
    assert!(calm.contains("No alarms"), "{calm}");
    project.by("sam", &["ask", "-m", "May I?"]).ok();
    project.write(".foil/STATUS.md", &calm);
    let no_room = "trap '' XFSZ; ulimit -f 0; exec \"$0\" status --check";
    assert_ne!(run(project.command("sh").args(["-c", no_room, FOIL])).exit, 0);
    assert_eq!(page(&project), "");
    project.foil(&["status"]).ok();
    assert!(page(&project).contains("request-waiting"));
}

#[test]
fn a_deadline_that_passes_with_no_event_reaches_the_page_through_any_command() {
    let project = Project::new();
    set_policy(&project, "unread-after", "1s");
    send(&project, "rex", "sam", &[]);
    let events = project.events();
    eventually("the page is red", || {
        project.by("winnie", &["ready"]).ok();
        page(&project).contains("**unread**")
    });
    assert_eq!(project.events(), events);
}

#[test]
fn the_operator_hears_of_a_new_alarm_from_any_command_and_no_script_uses_that_up() {
    let project = Project::new();
    assert_eq!(project.by("ada", &["ready"]).ok().stderr, "");
    assert_eq!(project.by("rex", &["ask", "-m", "May I?"]).ok().stderr, "");
    project.by("ada", &["status"]).ok();
    project.foil(&["watch", "--once"]).ok();
    assert!(project.by("ada", &["ready"]).ok().stderr.contains("request-waiting: rex asks"));
    assert_eq!(project.by("ada", &["ready"]).ok().stderr, "");

    assert!(foil_at_terminal(&project, &["log"], "").0.ok().stderr.contains("request-waiting: rex asks"));
    assert_eq!(foil_at_terminal(&project, &["log"], "").0.ok().stderr, "1 alarm active: foil status\n");
}

#[test]
fn every_default_output_stays_under_8_kb_with_5000_open_orders() {
    let project = Project::new();
    let title = "語\"|*".repeat(30);
    let orders: String = (0..5000)
        .map(|n| format!("# {title} {n}\nObjective: {title}\nAcceptance:\n- exists: `{n}`\n\nFiles: {n}\n\n"))
        .collect();
    let filed = project.file(&orders, &["--to", "rex", "--defer-control"]).ok().json();
    let ids: Vec<&str> = filed["ids"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
    let stays_short = || {
        for command in ["status", "inbox", "ready", "log", "wait", "prime"] {
            for format in [&[command][..], &[command, "--json"]] {
                let ran = project.foil(&[format, &["--as", "rex"]].concat());
                assert!((1..8192).contains(&(ran.stdout.len() + ran.stderr.len())), "{format:?}: {ran:#?}");
            }
        }
        for args in [&["inbox", "--sent"][..], &["inbox", "--sent", "--json"], &["watch", "--once"]] {
            let ran = project.foil(&[args, &["--as", "ada"]].concat()).ok();
            assert!(ran.stdout.len() + ran.stderr.len() < 8192, "{ran:#?}");
        }
        assert!(page(&project).len() < 8192, "{}", page(&project));
    };
    stays_short();
    assert_eq!(project.by("rex", &["inbox"]).json()["total"], 5000);

    for (n, id) in ids[..30].iter().enumerate() {
        project.write(format!("inbox/rex/{n}.md"), format!("# {title}\n"));
        project.by("rex", &["claim", id]).ok();
    }
    project.by("ada", &["import", "inbox"]).ok();
    make_overdue(&project, "stale-after");
    set_policy(&project, "unread-after", "1ms");
    ids[..10].iter().for_each(|id| drop(project.by("rex", &["halt", id, "-m", &title]).ok()));
    stays_short();
    let status = project.foil(&["--json", "status"]);
    assert_eq!(status.json()["alarms_total"], 5030);
    for code in ["halted", "silent", "unread", "unclaimed"] {
        assert!(
            status.codes("alarms").contains(&code.into()) && page(&project).contains(&format!("**{code}**"))
        );
    }
    assert_eq!(project.foil(&["--json", "status", "--all"]).codes("alarms").len(), 5030);
}
