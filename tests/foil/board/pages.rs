//! What the pages say.

use super::{Board, assert_contains, file_many, visible_text};
use crate::orders::{Steps, text};
use crate::support::Project;
use crate::waiting::{eventually, start_wait};

#[test]
fn calm_says_what_was_looked_at_and_an_alarm_comes_first_with_its_command() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    project.by("rex", &["claim", &id]).ok();
    let board = Board::of(&project);
    let looked = format!(
        "Checked 1 order (1 in flight), 0 messages, 0 requests, 3 agents, 0 credentials, and a ledger of {} events.",
        project.events()
    );
    assert_contains(&board.section("alarms"), &["Nothing is wrong", &looked, "No watcher"]);
    assert_contains(&board.section("agents"), &["rex ▸ working", "Write a.txt", "sam ○ idle never seen"]);
    assert_contains(&board.section("timeline"), &[&format!("{}, claimed", &id[..10]), "rex claim o-"]);

    project.by("rex", &["halt", &id, "-m", "The template is gone"]).ok();
    project.foil(&["watch", "--once", "--exec", "true"]).ok();
    let (page, alarms) = (board.page("/"), board.section("alarms"));
    assert_contains(&alarms, &["1 alarm needs someone", "halted", "The template is gone"]);
    assert_contains(&page, &["<title>1 alarm · ", &format!("data-copy=\"foil resume {}\"", &id[..10])]);
    assert!(!alarms.contains("Nothing is wrong") && !alarms.contains("No watcher"));
    assert!(page.find("id=\"alarms\"") < page.find("id=\"work\""));

    project.by("ada", &["resume", &id[..10]]).ok();
    assert_contains(&board.section("alarms"), &["Nothing is wrong"]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_orders_page_has_its_checks_change_and_history() {
    let project = Project::new();
    let checks = ["exists: `a.txt`", "run: `cat a.txt; grep -q right a.txt`"];
    let id = project.claimed(&text(&checks, "a.txt, README.md, b.bin", ""));
    let board = Board::of(&project);
    let page = || visible_text(&board.page(&format!("/order/{id}")));
    assert_contains(&page(), &["no verdict yet", "○ not run", "The gate has not evaluated a commit"]);

    project.attempt(&[("a.txt", "<wrong>\n")]);
    project.submit(&id).exits(1);
    assert_contains(&page(), &["✕ rejected", "✕ red, exit 1", "✕ check-failed", "&lt;wrong&gt;"]);

    project.attempt(&[("a.txt", "right\nand more\n"), ("README.md", "Changed.\n"), ("b.bin", "\0")]);
    project.submit(&id).ok();
    let page = page();
    assert_contains(
        &page,
        &["✓ verified", "exists: `a.txt` ✕ red ✓ green", "3 paths, +3 −1", "a.txt +2 −0", "b.bin binary"],
    );
    assert_contains(
        &page,
        &["1 claim, 2 submissions", "Signed history 6 events", "ada (unattended) order", "gate verdict"],
    );
    let commit = page.split("git -C .foil verify-commit ").nth(1).unwrap().split(' ').next().unwrap();
    project.git(&["-C", ".foil", "verify-commit", commit]);
}

#[test]
fn engines_are_shown_by_credential_without_their_secrets() {
    let project = Project::new();
    let revoked = "echo 'API Error: 401 invalid x-api-key' >&2; exit 1 # hush-hush";
    for (name, credential) in [("large", "acme"), ("small", "acme"), ("local", "own")] {
        let options = ["--credential", credential, "--env", "KEY=hush-hush", "--command", revoked];
        project.foil(&[&["engine", "add", name], &options[..]].concat()).ok();
    }
    project.foil(&["engine", "assign", "rex", "large"]).ok();
    project.foil(&["engine", "assign", "sam", "small", "local"]).ok();
    let (board, id) = (Board::of(&project), project.order("a.txt", ""));
    assert_contains(
        &board.section("engines"),
        &["acme ○ no failure seen large, small · for rex, sam · no fallback for rex"],
    );

    project.foil(&["run", "--once"]);
    assert_contains(&board.section("engines"), &["acme ✕ down", "auth", "own ○ no failure seen"]);
    assert_contains(&board.section("alarms"), &["provider-down", "foil engine list"]);
    assert_contains(&visible_text(&board.page(&format!("/order/{id}"))), &["rex worked on large", "✕ auth"]);
    assert!(!board.page("/").contains("hush-hush"));
}

#[test]
fn an_engines_file_that_cannot_be_read_is_not_calm() {
    let project = Project::new();
    project.foil(&["engine", "add", "cat", "--command", "cat"]).ok();
    let listed = project.foil(&["engine", "list"]).stdout;
    project.write(listed.lines().next().unwrap().split_once(" in ").unwrap().1, "[engines");
    let board = Board::of(&project);
    assert_contains(
        &board.section("alarms"),
        &["No alarms, but not everything could be checked", "engines.toml"],
    );
    assert_contains(&board.section("engines"), &["cannot tell"]);
}

#[test]
fn the_graph_has_each_kind_of_wait_and_marks_a_deadlock() {
    let project = Project::new();
    let board = Board::of(&project);
    project.by("rex", &["send", "sam", "--fyi", "-m", "So you know"]).ok();
    assert_contains(&board.section("waits"), &["Nobody waits"]);

    let reviewed = project.verified("a.txt", "Review: winnie");
    project.file(&text(&["exists: `b`"], "b", &format!("After: {reviewed}")), &["--to", "sam"]).ok();
    project.by("winnie", &["ask", "-m", "May I?"]).ok();
    assert_contains(
        &board.section("waits"),
        &[
            &format!("rex waits on winnie for a review of {}", &reviewed[..10]),
            &format!("sam waits on rex for the landing of {}", &reviewed[..10]),
            "winnie waits on ada ✕ request-waiting for an answer to q-",
        ],
    );

    let asked = project.by("sam", &["send", "winnie", "-m", "Which?"]).id();
    let asked_back = project.by("winnie", &["send", "sam", "-m", "Where?"]).id();
    assert_contains(
        &board.section("waits"),
        &["sam waits on winnie for an answer", "winnie waits on sam for an answer"],
    );
    let _waiting = [start_wait(&project, "sam", &[&asked]), start_wait(&project, "winnie", &[&asked_back])];
    eventually("the deadlock shows", || board.section("waits").contains("sam waits on winnie ✕ deadlock"));
    assert_contains(&board.section("waits"), &["winnie waits on sam ✕ deadlock", "sam waits on rex for"]);
    assert_contains(&board.section("agents"), &["sam ○ waiting"]);
}

#[test]
fn long_lists_are_cut_and_say_so_and_their_pages_hold_every_order_once() {
    let project = Project::new();
    file_many(&project, 130);
    project.by("ada", &["policy", "set", "unread-after", "1s"]).ok();
    let board = Board::of(&project);
    eventually("all are unclaimed", || board.section("alarms").contains("130 alarms need someone"));
    assert_contains(
        &board.section("alarms"),
        &["tell the agent: foil claim o-", "57 more unclaimed", "70 more of these kinds are not listed"],
    );
    assert_contains(&board.section("work"), &["More of the 130 open"]);
    assert_eq!(board.page("/").matches("id=\"row-o-").count(), 8);
    let (first, second) = (board.page("/orders/open/1"), board.page("/orders/open/2"));
    assert_contains(&first, &["1 to 100", &format!("href=\"{}/orders/open/2\"", board.root)]);
    assert_contains(&second, &["101 to 130", &format!("href=\"{}/orders/open/1\"", board.root)]);
    assert!((0..130).all(|n| [&*first, &*second].concat().matches(&format!("Write f{n}<")).count() == 1));
}
