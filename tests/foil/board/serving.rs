//! Whom the board answers, and that looking changes nothing.

use std::fs;
use std::io::Read;

use rustix::process::{Pid, Signal, kill_process};

use super::{Board, assert_contains, visible_text};
use crate::schemas::check;
use crate::support::Project;
use crate::waiting::eventually;

#[test]
fn it_answers_its_own_names_and_no_other() {
    let project = Project::new();
    let board = Board::of(&project);
    for host in [&*board.address, "localhost:9000", "LOCALHOST", "127.0.0.1"] {
        assert_eq!(board.ask(&format!("GET {}/ HTTP/1.1\r\nHost: {host}", board.root)).status, 200, "{host}");
    }
    for head in [
        "GET / HTTP/1.1\r\nHost: other.example",
        "GET /board.js HTTP/1.1\r\nHost: localhost.other.example",
        "GET / HTTP/1.1\r\nHost: 127.0.0.1.other.example:80",
        "GET / HTTP/1.1\r\nHost: other.example@localhost",
        "GET / HTTP/1.1\r\nHost: localhost\r\nHost: other.example",
        "GET / HTTP/1.1\r\nHost: other.example\r\nX-Forwarded-Host: localhost",
        "GET http://other.example/ HTTP/1.1\r\nHost: localhost",
        "GET / HTTP/1.0",
    ] {
        let answer = board.ask(&head.replacen(" /", &format!(" {}/", board.root), 1));
        assert_eq!(answer.status, 403, "{head}");
        assert_eq!(answer.body, "This board answers only to the names localhost and 127.0.0.1.\n");
    }
}

#[test]
fn nothing_is_served_without_the_token_of_this_very_start() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    let (board, other) = (Board::of(&project), Board::of(&project));
    let (root, token) = (&*board.root, &board.root[1..]);
    assert_eq!(token.len(), 32);
    for start in ["", &other.root, &root[..32], &format!("{root}0"), &format!("/x{root}")] {
        for path in ["/", "/board.js", "/board.css", "/orders/open/1", &format!("/order/{id}"), "/lost"] {
            let answer = board.ask(&format!("GET {start}{path} HTTP/1.1\r\nHost: localhost"));
            assert_eq!(answer.status, 403, "{start}{path}");
            assert!(answer.body.starts_with("This board needs its token."));
            assert!(!answer.head.contains(token) && !answer.body.contains(token));
        }
    }
    for path in ["", "/"] {
        let answer = board.get(path);
        assert_contains(&answer.body, &["Write a.txt", &format!("href=\"{root}/order/{id}\"")]);
        assert!(answer.head.contains("referrer-policy: no-referrer") && !answer.head.contains("cookie"));
    }
    project.foil(&["board", "--export", "../board.html"]).ok();
    assert!(!fs::read_to_string(project.outside("board.html")).unwrap().contains(token));
}

#[test]
fn it_is_read_only_and_every_reply_has_the_policy() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    let (board, events) = (Board::of(&project), project.events());
    for (request, status) in [
        ("GET /", 200),
        ("HEAD /?x=1", 200),
        (&format!("GET /order/{}", &id[..10]), 200),
        ("GET /board.css", 200),
        ("GET /board.js", 200),
        ("GET /orders/open/4294967295", 200),
        ("GET /orders/open/0", 404),
        ("GET /orders/lost/1", 404),
        ("GET /order/o-00000000", 404),
        ("GET /order/o-1", 404),
        ("GET /../README.md", 404),
        ("POST /", 405),
        (&format!("DELETE /order/{id}"), 405),
    ] {
        let request = request.replacen(" /", &format!(" {}/", board.root), 1);
        let answer = board.ask(&format!("{request} HTTP/1.1\r\nHost: localhost"));
        assert_eq!(answer.status, status, "{request}");
        assert_contains(
            &answer.head,
            &["policy: default-src 'none';", "frame-ancestors 'none'", "nosniff", "no-store"],
        );
        assert!(!answer.head.contains("unsafe-") && !answer.head.contains("access-control"));
    }
    assert_eq!(project.events(), events);
}

#[test]
fn it_listens_on_loopback_only_and_says_why_it_cannot() {
    let project = Project::new();
    let listen = |address: &str| project.foil(&["--json", "board", "--listen", address]);
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert_contains(&listen(address).fails(2, "bad-address").stdout, &["loopback only"]);
    }
    for address in ["", "localhost", "99999", "some words"] {
        listen(address).fails(2, "bad-address");
    }
    let mut board = Board::of(&project);
    listen(&board.address).fails(4, "cannot-listen");
    Project::empty().foil(&["--json", "board", "--listen", "0"]).fails(2, "no-repository");

    kill_process(Pid::from_child(&board.child), Signal::TERM).unwrap();
    let mut stopped = String::new();
    board.child.stdout.take().unwrap().read_to_string(&mut stopped).unwrap();
    check::hold("board", &stopped);
    assert!(board.child.wait().unwrap().success() && stopped.contains(&board.address));
}

#[test]
fn looking_from_an_agents_worktree_is_no_sign_of_its_life() {
    let project = Project::new();
    project.by("ada", &["agent", "bind", "rex"]).ok();
    let board = Board::of(&project);
    board.page("/");
    assert_contains(&board.section("agents"), &["rex ○ idle never seen"]);
    project.foil(&["inbox"]).ok();
    assert!(!board.section("agents").contains("rex ○ idle never seen"));
}

#[test]
fn a_stall_shows_though_no_command_runs() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    project.by("ada", &["policy", "set", "stale-after", "2s"]).ok();
    let board = Board::of(&project);
    project.by("rex", &["claim", &id]).ok();
    eventually("rex is silent", || board.section("agents").contains("rex ✕ silent"));
    assert_contains(&board.section("alarms"), &[&format!("foil release {}", &id[..10])]);
}

#[test]
fn a_ledger_that_cannot_be_read_is_never_calm_and_a_lost_index_is_no_matter() {
    let project = Project::new();
    let board = Board::of(&project);
    let (ledger, aside) = (project.repo.join(".git/foil/ledger.git"), project.outside("aside"));
    fs::rename(&ledger, &aside).unwrap();
    let answer = board.get("/");
    assert_eq!(answer.status, 503);
    assert_contains(&visible_text(&answer.body), &["Cannot tell whether anything is wrong", "is gone"]);
    assert!(!answer.body.contains("No alarms"));

    fs::rename(&aside, &ledger).unwrap();
    project.write(".git/foil/index.sqlite", "garbled");
    assert_contains(&board.section("alarms"), &["Nothing is wrong"]);
}
