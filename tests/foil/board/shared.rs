//! The board of a ledger that is on several machines.

use std::fs;

use super::{Board, assert_contains, visible_text};
use crate::support::Project;
use crate::waiting::eventually;

/// A project on a remote, and in `../other` a second clone that has the same keys.
fn shared() -> Project {
    let project = Project::new();
    let hub = project.outside("hub.git").display().to_string();
    project.git(&["clone", "-q", "--bare", ".", &hub]);
    project.git(&["remote", "add", "origin", &hub]);
    project.by("ada", &["remote", "add", "origin"]).ok();
    project.git(&["clone", "-q", &hub, "../other"]);
    project.foil(&["-C", "../other", "join", "origin", "--name", "sam"]).ok();
    project
}

fn point_at(project: &Project, folder: &str) {
    project.git(&["remote", "set-url", "origin", project.outside(folder).to_str().unwrap()]);
}

fn export(project: &Project) -> String {
    project.foil(&["board", "--export", "../board.html"]).ok();
    visible_text(&fs::read_to_string(project.outside("board.html")).unwrap())
}

#[test]
fn another_machines_alarm_shows_though_no_command_runs_here() {
    let project = shared();
    project.by("sam", &["-C", "../other", "ask", "-m", "May I export?"]).ok();
    assert_contains(&export(&project), &["May I export?", "Shared through origin, fetched"]);

    let board = Board::of(&project);
    project.by("sam", &["-C", "../other", "ask", "-m", "May I deploy?"]).ok();
    eventually("the request shows", || board.section("alarms").contains("May I deploy?"));
    assert_contains(&board.section("alarms"), &["Shared through origin, fetched"]);
}

#[test]
fn a_remote_out_of_reach_is_never_calm() {
    let project = shared();
    let (id, board) = (project.order("a.txt", ""), Board::of(&project));
    assert_contains(&board.section("alarms"), &["Nothing is wrong"]);

    point_at(&project, "nowhere.git");
    eventually("the view is old", || board.page("/").contains("<title>Old view"));
    assert_contains(&board.section("alarms"), &["No alarms, but not everything could be checked"]);
    for page in
        [visible_text(&board.page("/")), visible_text(&board.page(&format!("/order/{id}"))), export(&project)]
    {
        assert_contains(&page, &["an old view of the team", "origin cannot be reached", "foil sync"]);
    }

    point_at(&project, "hub.git");
    eventually("it is calm again", || board.section("alarms").contains("Nothing is wrong"));
    assert!(!board.page("/").contains("old view"));
}

#[test]
fn what_is_offline_queued_or_undelivered_has_its_command() {
    let project = shared();
    let id = project.order("a.txt", "");
    project.by("ada", &["policy", "set", "stale-after", "1s"]).ok();
    let board = Board::of(&project);
    let commands = |code: &str| {
        let page = board.page("/");
        let alarm =
            page.split("<div class=\"alarm\"").find(|alarm| alarm.contains(&format!("</span>{code}</span>")));
        let copied =
            alarm.unwrap_or_default().split("</section>").next().unwrap().split("data-copy=\"").skip(1);
        copied.map(|rest| rest.split('"').next().unwrap().to_owned()).collect::<Vec<_>>()
    };

    point_at(&project, "nowhere.git");
    project.by("rex", &["refuse", &id, "-m", "Not mine"]);
    eventually("it is offline", || commands("offline") == ["foil sync"]);
    eventually("it is queued", || commands("queued") == ["foil sync", "foil remote show"]);

    project.by("ada", &["-C", "../other", "agent", "revoke", "rex"]).ok();
    point_at(&project, "hub.git");
    eventually("it is undelivered", || !commands("undelivered").is_empty());
    let ack = commands("undelivered").remove(0);
    project.by("ada", &ack.split(' ').skip(1).collect::<Vec<_>>()).ok();
    assert!(["offline", "queued", "undelivered"].iter().all(|code| commands(code).is_empty()));
}
