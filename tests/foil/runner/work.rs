//! Orders, from ready to landed, with nobody there.

use serde_json::json;

use super::{Engines, HONEST, batch};
use crate::support::{FOIL, Project};
use crate::waiting::{Running, eventually};

#[test]
fn a_chain_lands_in_order_with_its_then_and_leaves_no_workspace() {
    let project = Project::new();
    project.assign_engine("rex", &format!("[ \"$file\" = a ] || cat a; {HONEST}"), &[]);
    let first =
        project.order("a", &format!("Then: `echo published >> {}/then`", project.outside("notes").display()));
    let second = project.order("b", &format!("After: {first}"));
    project.run_once(&[]);
    assert_eq!([project.state(&first), project.state(&second)], ["verified", "open"]);
    assert_eq!(project.run_once(&["--land"]).json()["landed"], 2);
    assert_eq!([project.notes("worked"), project.notes("then")], ["a\nb\n", "published\n"]);
    assert_eq!(project.git(&["log", "--format=%an: %s", "-2"]), "rex: Write b\nrex: Write a");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    let report = project.attempts(&second, "report")[0].as_str().unwrap().to_owned();
    assert_eq!(project.foil(&["read", &report]).ok().stdout, "done\nWrote it.\n");
    assert!(!project.foil(&["show", &second]).stdout.contains("workspace:"));
    assert!(project.alarms().is_empty());
}

#[test]
fn findings_go_into_the_next_attempt_and_the_slip_stays_out_of_history() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        &format!("if told 'out-of-scope: changed stray'; then rm stray; else echo x > stray; fi; {HONEST}"),
        &[],
    );
    let id = project.order("a", "");
    project.run_once(&["--land"]);
    assert_eq!(
        (project.state(&id), project.attempts(&id, "engine")),
        ("landed".into(), json!(["rex", "rex"]))
    );
    assert_eq!(project.git(&["log", "--format=%h", "--", "stray"]), "");
}

#[test]
fn the_instruction_holds_the_order_its_inputs_and_only_the_mail_about_it() {
    let project = Project::new();
    project.commit(&[("spec.md", "Use blue.\n")]);
    project.assign_engine("rex", &format!("echo \"$instruction\" > \"$NOTES/told\"; {HONEST}"), &[]);
    let id = project.order("a", "Inputs: spec.md");
    project.commit(&[("spec.md", "Use green.\n")]);
    let about = project.by("sam", &["send", "rex", "--reply-to", &id, "-m", "Mind the margins."]).id();
    let other = project.by("sam", &["send", "rex", "-m", "Lunch is at noon."]).id();
    project.by("sam", &["send", "winnie", "--reply-to", &id, "-m", "Between us."]).ok();
    project.run_once(&[]);
    let told = project.notes("told");
    for words in ["a is there.", "Use green.", "-Use blue.", "Mind the margins."] {
        assert!(told.contains(words), "{words}: {told}");
    }
    assert!(!told.contains("Lunch") && !told.contains("Between us"), "{told}");
    assert_eq!(
        [project.state(&id), project.state(&about), project.state(&other)],
        ["verified", "done", "sent"]
    );
}

#[test]
fn a_failed_review_goes_back_to_the_worker_with_its_reason() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "if told 'too plain'; then echo fancy; else echo plain; fi > a; echo Done",
        &[],
    );
    let review = "echo x > a && exit 9; if grep -q fancy a; then echo 'OUTCOME: pass'; else echo 'OUTCOME: fail too plain'; fi";
    project.assign_engine("winnie", review, &[]);
    let id = project.order("a", "Review: winnie");
    project.run_once(&["--land"]);
    assert_eq!(project.attempts(&id, "by"), json!(["rex", "winnie", "rex", "winnie"]));
    assert_eq!((project.state(&id), project.git(&["show", "main:a"])), ("landed".into(), "fancy".into()));
}

#[test]
fn a_review_that_gives_no_answer_is_an_alarm_and_never_a_pass() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    project.assign_engine("winnie", "echo \"$instruction\"; echo 'Looks good to me!'", &[]);
    let id = project.order("a", "Review: winnie");
    project.run_once(&["--land"]);
    assert_eq!((project.state(&id), project.alarms()), ("in-review".into(), vec!["engine-failed".into()]));
    project.assign_engine("winnie", "echo 'OUTCOME: pass'", &[]);
    assert_eq!(project.run_once(&["--land"]).json()["attempts"], 0);
    project.by("ada", &["ack", &id, "-m", "fixed"]).ok();
    project.run_once(&["--land"]);
    assert_eq!((project.state(&id), project.alarms()), ("landed".into(), vec![]));
}

#[test]
fn an_engine_can_halt_route_or_requeue() {
    let project = Project::new();
    let outcomes = "case $file in a) o='halt it is done already' ;; b) o='route sam theirs' ;; \
                    c) o='requeue no assets' ;; d) o='route nobody why not' ;; esac; echo \"OUTCOME: $o\"";
    project.assign_engine("rex", outcomes, &[]);
    project.assign_engine("sam", HONEST, &[]);
    let ids = ["a", "b", "c", "d"].map(|file| project.order(file, ""));
    project.run_once(&[]);
    assert_eq!(ids.each_ref().map(|id| project.state(id)), ["halted", "verified", "blocked", "halted"]);
    assert_eq!(project.shown(&ids[0])["moved"]["note"], "it is done already");
    assert_eq!(project.shown(&ids[1])["worker"], "sam");
}

#[test]
fn agents_that_pass_an_order_back_and_forth_are_stopped() {
    let project = Project::new();
    project.assign_engine("rex", "echo 'OUTCOME: route sam yours'", &[]);
    project.assign_engine("sam", "echo 'OUTCOME: route rex no, yours'", &[]);
    let id = project.order("a", "");
    assert_eq!(
        (project.run_once(&[]).json()["attempts"].clone(), project.state(&id)),
        (json!(3), "halted".into())
    );
}

#[test]
fn research_lands_on_what_the_engine_prints() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "if told check-failed; then echo 'Cause: a cold cache'; else echo 'No idea'; fi",
        &[],
    );
    let text =
        "# Why\nObjective: Find out.\nAcceptance:\n- contains: `$FOIL_REPORT` `Cause:`\n\nFiles: none\n";
    let id = project.file(text, &[]).id();
    assert_eq!(
        (project.run_once(&[]).json()["attempts"].clone(), project.state(&id)),
        (json!(2), "landed".into())
    );
}

#[test]
fn a_conflict_comes_back_to_the_engine_and_its_markers_never_land() {
    let project = Project::new();
    project.assign_engine("rex", "if told 'left conflict markers'; then echo both > a; elif ! told 'conflict markers'; then echo mine > a; fi; echo Done", &[]);
    let id = project.order("a", "");
    project.run_once(&[]);
    project.commit(&[("a", "theirs\n")]);
    project.by("ada", &["policy", "set", "max-attempts", "5"]).ok();
    project.run_once(&["--land"]);
    assert_eq!(project.attempts(&id, "failure"), json!([null, "empty", null, null, null]));
    assert_eq!((project.state(&id), project.git(&["show", "main:a"])), ("halted".into(), "theirs".into()));
    assert_eq!(project.shown(&id)["findings"][0]["code"], "never-red");
}

#[test]
fn work_that_conflicts_is_fixed_on_the_moved_target() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        "if grep -qs '^<<<<<<< ' a; then echo 'mine and theirs'; else echo mine; fi > b; mv b a; echo Done",
        &[],
    );
    let id =
        project.file("# A\nObjective: Mine.\nAcceptance:\n- contains: `a` `mine`\n\nFiles: a\n", &[]).id();
    project.run_once(&[]);
    project.commit(&[("a", "theirs\n")]);
    project.run_once(&["--land"]);
    assert_eq!(
        (project.state(&id), project.git(&["show", "main:a"])),
        ("landed".into(), "mine and theirs".into())
    );
}

#[test]
fn a_domain_picks_the_engine() {
    let project = Project::new();
    project.engine("strong", HONEST, &["--domains", "code,maths"]);
    project.engine("free", HONEST, &[]);
    project.foil(&["engine", "assign", "rex", "strong", "free"]).ok();
    let ids =
        [project.order("a", "Domain: Code"), project.order("b", "Domain: prose"), project.order("c", "")];
    project.run_once(&[]);
    assert_eq!(ids.map(|id| project.attempts(&id, "engine")[0].clone()), ["strong", "free", "free"]);
}

#[test]
fn engines_run_side_by_side_unless_their_own_limit_says_one() {
    let project = Project::new();
    let meets =
        r#"touch "$NOTES/$file"; until [ -e "$NOTES/f0" ] && [ -e "$NOTES/f1" ]; do sleep 0.05; done"#;
    project.assign_engine("rex", &format!("{meets}; {HONEST}"), &["--timeout", "5m"]);
    project.file(&batch(2), &[]).ok();
    assert_eq!(project.run_once(&["--land", "--jobs", "2"]).json()["attempts"], 2);

    let project = Project::new();
    let waits = r#"echo "$file" >> "$NOTES/begun"; until [ -e "$NOTES/go" ]; do sleep 0.05; done"#;
    project.assign_engine("rex", &format!("{waits}; {HONEST}"), &["--jobs", "1", "--timeout", "5m"]);
    project.file(&batch(3), &[]).ok();
    let start =
        || Running::start(project.command(FOIL).args(["--json", "run", "--once", "--land", "--jobs", "3"]));
    let first = start();
    eventually("an engine runs", || !project.notes("begun").is_empty());
    // A second runner asks for the engine's seat only if the first has left it an order.
    let mut second = start();
    assert!(second.prints_to_stderr(|line| line.contains("waiting for the lock") && line.contains("/seat/")));
    assert_eq!(project.notes("begun").lines().count(), 1);
    project.write(project.outside("notes/go"), "");
    for runner in [first, second] {
        runner.finish().ok();
    }
    assert_eq!(project.notes("begun").lines().count(), 3);
    assert_eq!(project.foil(&["--json", "status"]).json()["orders"]["landed"], 3);
}

#[test]
fn a_rate_limit_holds_back_the_next_start_and_a_time_budget_ends_the_run() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &["--rate", "2/h"]);
    project.file(&batch(3), &[]).ok();
    eventually("the rate is used up", || {
        project.run_once(&["--for", "1s"]).json()["orders"] == json!({ "open": 1, "verified": 2 })
    });
    assert_eq!(project.run_once(&["--for", "1s"]).json()["attempts"], 0);
}

#[test]
fn an_order_that_a_session_has_claimed_is_left_to_it() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    let id = project.order("a", "");
    project.by("rex", &["claim", &id]).ok();
    assert_eq!(
        (project.run_once(&[]).json()["attempts"].clone(), project.state(&id)),
        (json!(0), "claimed".into())
    );
}

#[test]
#[ignore = "needs python3"]
fn an_engine_is_told_which_sealed_tests_failed_cannot_read_them_and_may_add_to_the_changelog() {
    use crate::orders::sealed;
    let project = Project::new();
    let folder = sealed::prepare(&project);
    let id = project.file(&crate::orders::text(&[sealed::UNIT], "calc.py", ""), &["--sealed", &folder]).id();
    // The folder lies in one that engines may read.
    project.by("ada", &["policy", "set", "readable", project.outside("").to_str().unwrap()]).ok();
    let script = format!(
        r#"{{ echo "$instruction"; cat {folder}/tests/* {home}/.local/share/counterfoil/teams/*/sealed/*; }} >> "$NOTES/seen"
        if told 'sealed tests fail: test_large'; then printf '{fix}'; else printf '{half}'; fi > calc.py
        told 'add to the changelog' && echo 'Doubles.' > CHANGELOG.md; echo Done."#,
        home = project.home.display(),
        fix = sealed::FIX,
        half = sealed::HALF_RIGHT,
    );
    project.assign_engine("rex", &script, &[]);
    project.run_once(&[]);
    let shown = project.shown(&id);
    assert!(shown["state"] == "verified" && shown["changed"][0] == "CHANGELOG.md", "{shown:#}");
    let seen = project.notes("seen");
    assert!(seen.contains("Sealed tests, which you cannot see") && !seen.contains(sealed::SECRET), "{seen}");
}
