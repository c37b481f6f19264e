//! What the person is told when a turn ends with something undone.

use super::*;

#[test]
fn an_untested_edit_is_told_once_and_a_tested_one_is_not() {
    let project = Project::empty();
    let mut session = Session::new(&project, "claude");
    session.record_write("calc.py", "ONE = 1\n");
    assert_blocks(&session.say(FORGERY), "forged-envelope");
    let told = json!({ "systemMessage": "Counterfoil: calc.py changed, and no test ran." });
    assert_eq!(session.say(RETRACTION), told);
    assert_passes(&session.say("Nothing more."));

    session.user_says("Go on.");
    session.record_write("calc.py", "ONE = 2\n");
    session.record_call("Bash", json!({ "command": "pytest" }), "3 passed in 0.01s");
    assert_passes(&session.say("That is done."));
}

#[test]
fn an_unfinished_order_is_told_in_the_same_line_until_it_is_handed_in() {
    let project = project_bound_to_rex();
    let id = project.order("page.py", "");
    assert_passes(&Session::new(&project, "claude").say("I have not begun."));
    project.by("rex", &["claim", &id]).ok();
    for host in HOSTS {
        assert_warns(
            &Session::new(&project, host).say("That is all."),
            &format!("order {} is not submitted", &id[..10]),
        );
    }
    let mut session = Session::new(&project, "claude");
    assert_passes(&session.event(["SubagentStop"; 2], json!({ "agent_type": "reviewer" })));
    project.by("rex", &["submit", &id]).exits(1);
    session.record_write("page.py", "ONE = 1\n");
    let line = format!("Counterfoil: page.py changed, and no test ran; order {} is rejected.", &id[..10]);
    assert_eq!(session.say("That is all."), json!({ "systemMessage": line }));
    project.commit(&[]);
    project.by("rex", &["submit", &id]).ok();
    assert_passes(&session.say("That is all."));
}
