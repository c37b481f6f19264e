//! `foil board --export`.

use std::collections::BTreeSet;
use std::fs;

use super::{assert_contains, file_many, visible_text};
use crate::support::Project;

/// The values of one attribute, in the whole page.
fn values<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    page.split(&format!(" {name}=\"")).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[track_caller]
fn assert_self_contained(page: &str) {
    let ids: BTreeSet<&str> = values(page, "id").into_iter().collect();
    assert_eq!(ids.len(), values(page, "id").len());
    for link in values(page, "href").into_iter().filter(|link| !["data:,", "#top"].contains(link)) {
        assert!(link.strip_prefix('#').is_some_and(|id| ids.contains(id)), "{link}");
    }
    assert!(["<script", " src=", "url(", "@import"].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn the_file_stands_alone_and_says_that_it_is_a_snapshot() {
    let project = Project::new();
    let id = project.order("a.txt", "");
    project.by("rex", &["refuse", &id, "-m", "</style><script>run()</script>"]).ok();
    let answer = project.foil(&["--json", "board", "--export", "../board.html"]).ok().json();
    let page = fs::read_to_string(project.outside("board.html")).unwrap();
    assert_self_contained(&page);
    assert_eq!([&answer["alarms_total"], &answer["order_pages"], &answer["bytes"]], [1, 1, page.len()]);
    assert_contains(
        &visible_text(&page),
        &["It does not update", "every order's page", "&lt;script&gt;run()", "Signed history"],
    );
    assert_contains(&page, &[&format!("href=\"#{id}\""), "default-src 'none'"]);

    project.foil(&["--json", "board", "--export", "nowhere/board.html"]).fails(2, "unwritable-file");
    project.foil(&["--json", "board", "--export", "x", "--listen", "0"]).fails(2, "usage");
}

#[test]
fn a_large_state_is_cut_and_crowds_out_no_other() {
    let project = Project::new();
    let claimed = project.order("a.txt", "");
    project.by("rex", &["claim", &claimed]).ok();
    file_many(&project, 320);
    let answer = project.foil(&["--json", "board", "--export", "../board.html"]).ok().json();
    assert_eq!([&answer["order_pages"], &answer["orders_total"]], [300, 321]);
    let page = fs::read_to_string(project.outside("board.html")).unwrap();
    assert_self_contained(&page);
    assert_contains(
        &page,
        &["the pages of 300 of 321 orders", "21 more are not in this file", &format!("id=\"{claimed}\"")],
    );
}
