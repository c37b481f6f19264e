//! `foil verify --commit`, from a clone that has no key and no ledger.

use super::Machine;
use crate::orders::{Steps, text};
use crate::support::{FOIL, Finished, Project, run};

/// Pushes the branch that is checked out, and checks its head as a forge's job would.
fn check(first: &Machine, options: &[&str]) -> Finished {
    first.git(&["push", "-qf", "origin", "HEAD:refs/heads/proposed"]);
    let (job, root) = (first.clone_for("nobody"), first.root());
    let args = ["--json", "verify", "--commit", "origin/proposed", "--base", "origin/main", "--root", &root];
    let ran = job.foil(&[&args, options].concat());
    assert!(!job.repo.join(".git/foil").exists());
    ran
}

#[track_caller]
fn assert_red(ran: Finished, code: &str) {
    assert_eq!(ran.codes("findings"), [code], "{ran:#?}");
    assert!(ran.exits(1).text("markdown").starts_with("## Counterfoil: not verified"));
}

#[test]
fn only_the_very_commit_that_was_verified_is_green() {
    let first = Machine::first();
    assert_red(check(&first, &[]), "no-change");
    let order = text(&["run: `grep -q done a`"], "a", "").replace("Change a", "A | <b>@all</b> [x](y)");
    let id = first.claimed(&order);
    first.attempt(&[("a", "begun\n")]);
    assert_red(check(&first, &[]), "no-order");
    first.submit(&id).exits(1);
    assert_red(check(&first, &[]), "not-verified");

    first.commit(&[("a", "done\n")]);
    first.submit(&id).ok();
    let green = check(&first, &["--rerun"]).ok();
    let (row, markdown) = (&green.json()["orders"][0], green.text("markdown"));
    assert_eq!([&row["id"], &row["author"], &row["worker"], &row["gate"]], [&id, "ada", "rex", "gate"]);
    for words in
        ["| Self-ordered | no |", "| Waived | no |", "| Isolation | ", "| green | red |", "pinned root"]
    {
        assert!(markdown.contains(words), "{words}: {markdown}");
    }
    assert!(!["A | ", "<b>", "[x](y)"].iter().any(|markup| markdown.contains(markup)), "{markdown}");

    first.commit(&[("a", "done, and more\n")]);
    assert_red(check(&first, &[]), "commit-moved");
}

#[test]
fn commits_under_the_work_have_to_be_backed_too() {
    let first = Machine::first();
    first.commit(&[("smuggled", "Not on the remote's main.\n")]);
    first.verified("a", "");
    first.git(&["switch", "-q", "for-a"]);
    assert_red(check(&first, &[]), "unverified-base");
    first.git(&["push", "-q", "origin", "main"]);
    check(&first, &[]).ok();
}

#[test]
fn work_that_has_not_passed_its_review_does_not_ride_in_under_other_work() {
    let first = Machine::first();
    first.by("ada", &["agent", "add", "sam"]).ok();
    let reviewed = first.claimed(&text(&["exists: `src/p`"], "src/**", "Review: sam"));
    let other = first.claimed(&text(&["exists: `src/q`"], "src/**", ""));
    first.attempt(&[("src/p", "Bad.\n")]);
    first.submit(&reviewed).ok();
    first.commit(&[("src/q", "Good.\n")]);
    first.submit(&other).ok();
    assert_red(check(&first, &[]), "unreviewed-work");
    first.by("sam", &["review", &reviewed, "--fail", "-m", "No."]);
    assert_eq!(first.state(&reviewed), "rejected");
    assert_red(check(&first, &[]), "unreviewed-work");
    first.refuses("rex", &["land", &other], 1, "unreviewed-work");

    first.git(&["rm", "-q", "src/p"]);
    first.commit(&[]);
    first.submit(&other).ok();
    check(&first, &[]).ok();
    first.as_agent(&["land", &other]).ok();
}

#[test]
fn cancelled_work_does_not_ride_in_under_other_work() {
    let first = Machine::first();
    let [under, over] =
        ["p", "q"].map(|name| first.claimed(&text(&[&format!("exists: `{name}`")], name, "")));
    first.commit(&[("p", "Unwanted.\n")]);
    first.submit(&under).ok();
    first.commit(&[("q", "Good.\n")]);
    first.submit(&over).ok();
    check(&first, &[]).ok();
    first.by("ada", &["cancel", &under, "-m", "No."]).ok();
    assert_red(check(&first, &[]), "out-of-scope");
}

#[test]
fn a_verdict_of_a_gate_that_was_revoked_later_is_marked() {
    let first = Machine::first();
    first.verified("a", "");
    first.git(&["switch", "-q", "for-a"]);
    let is_marked = || check(&first, &[]).ok().text("markdown").contains("gate, **since revoked**");
    assert!(!is_marked());
    first.by("ada", &["agent", "add", "judge", "--gate"]).ok();
    first.by("ada", &["agent", "revoke", "gate"]).ok();
    assert!(is_marked());
}

#[test]
fn a_machine_that_has_seen_more_than_the_remote_holds_does_not_take_its_word() {
    let first = Machine::first();
    let (id, verified) = (first.verified("a", ""), first.tip());
    let verify = || first.foil(&["--json", "verify", "--commit", "for-a", "--base", "main"]);
    verify().ok();
    first.by("ada", &["cancel", &id, "-m", "No."]).ok();
    assert_red(verify(), "not-verified");
    first.remote_git(&["update-ref", super::LEDGER_REF, &verified]);
    verify().fails(4, "remote-rewound");
}

#[test]
fn a_waiver_and_a_self_order_are_said() {
    let first = Machine::first();
    first.by("ada", &["policy", "set", "self-order", "on"]).ok();
    first.write("../own.md", text(&["exists: `a`"], "a", ""));
    let own = first.as_agent(&["order", "../own.md"]).id();
    first.as_agent(&["claim", &own]).ok();
    first.attempt(&[("a", "Work.\n")]);
    first.submit(&own).ok();
    let green = check(&first, &[]).ok();
    assert!(green.json()["self_ordered"] == true && green.text("markdown").contains("its worker wrote it"));

    let id = first.claimed(&text(&["exists: `b`", "exists: `c`"], "b, c", ""));
    first.attempt(&[("b", "Half.\n")]);
    first.as_agent(&["submit", &id, "--force", "c is not needed"]).exits(1);
    crate::terminal::decide(&first, "approve", &id);
    let waived = check(&first, &[]).ok();
    assert_eq!([&waived.json()["waived"], &waived.json()["verified"]], [true, false]);
    assert!(waived.text("markdown").starts_with("## Counterfoil: waived"));
}

#[test]
fn a_check_that_passed_only_on_the_gates_machine_fails_the_rerun() {
    let first = Machine::first();
    first.write("../bin/only-here", "#!/bin/sh\ntest -e a\n");
    run(first.command("chmod").args(["+x", "../bin/only-here"])).ok();
    let path = format!("{}:{}", first.outside("bin").display(), std::env::var("PATH").unwrap());
    let here = |args: &[&str]| run(first.command(FOIL).args(args).env("PATH", &path)).ok();
    first.write("../order.md", text(&["run: `only-here`"], "a", ""));
    let id = here(&["--json", "--as", "ada", "order", "../order.md"]).id();
    first.as_agent(&["claim", &id]).ok();
    first.attempt(&[("a", "Work.\n")]);
    here(&["--as", "rex", "submit", &id]);
    check(&first, &[]).ok();
    assert_red(check(&first, &["--rerun"]), "rerun-failed");
}

#[test]
fn a_ledger_that_is_not_shared_answers_too() {
    let project = Project::new();
    project.verified("a", "");
    let verify = |commit| project.foil(&["--json", "verify", "--commit", commit, "--base", "main"]);
    assert_eq!(verify("for-a").ok().json()["pinned"], true);
    verify("no-such-branch").fails(2, "unknown-commit");
}

#[test]
fn the_workflows_own_step_is_red_for_a_ledger_that_the_worker_made_up() {
    let (first, forger) = (Machine::first(), Machine::first());
    first.verified("a", "");
    let (head, job) = (first.git(&["rev-parse", "for-a"]), first.clone_for("nobody"));
    first.git(&["push", "-q", "origin", "for-a:refs/pull/7/head"]);
    let script = include_str!("../../../examples/pull-request.yml").rsplit("run: |\n").next().unwrap();
    let step = |root: &str| {
        let path = format!("{}:{}", FOIL.trim_end_matches("/foil"), std::env::var("PATH").unwrap());
        let mut shell = job.command("bash");
        shell.args(["-eo", "pipefail", "-c", script]).env("GITHUB_STEP_SUMMARY", job.outside("summary"));
        run(shell.envs([
            ("HEAD", &*head),
            ("BASE", "origin/main"),
            ("NUMBER", "7"),
            ("ROOT", root),
            ("PATH", &path),
        ]))
    };
    step(&first.root()).ok();
    assert!(std::fs::read_to_string(job.outside("summary")).unwrap().starts_with("## Counterfoil: verified"));
    assert!(step(&forger.root()).exits(1).stderr.contains("not at the pinned root"));
    step("").exits(2);
}
