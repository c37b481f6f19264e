//! Each alarm is raised, and cleared.

use crate::support::Project;

#[test]
fn a_halted_order_is_an_alarm_until_it_is_resumed() {
    let project = Project::new();
    let id = project.order("page.md", "");
    assert!(project.alarms().is_empty());
    project.by("rex", &["halt", &id, "-m", "the template is missing"]).ok();
    assert_eq!(project.alarms(), ["halted"]);
    project.by("ada", &["resume", &id]).ok();
    assert!(project.alarms().is_empty());
}
