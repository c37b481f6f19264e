//! Work orders, from filing to landing.

use crate::support::Project;

#[test]
fn an_order_lands_once_the_gate_has_seen_the_work_and_not_before() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", "work"]);
    assert!(project.by("rex", &["submit", &id]).exits(1).codes("findings").contains(&"no-change".into()));
    let events = project.events();
    project.by("rex", &["land", &id]).fails(1, "wrong-state");
    assert_eq!(project.events(), events);

    let commit = project.commit(&[("page.md", "A page.\n")]);
    assert_eq!(project.by("rex", &["submit", &id]).ok().text("state"), "verified");
    project.by("rex", &["land", &id]).ok();
    assert_eq!((project.state(&id), project.git(&["rev-parse", "main"])), ("landed".into(), commit));
}
