//! A ledger long enough to be replayed on several threads, and from packs.

use std::fs;

use serde_json::{Value, json};

use super::{ManualCommit, git};
use crate::orders::{column, text};
use crate::support::Project;

#[test]
#[ignore = "needs ssh-keygen"]
fn a_long_replay_gives_the_answers_that_the_writes_gave() {
    let project = Project::new();
    let (mut thread, mut forged) = (project.by("sam", &["send", "rex", "-m", "First."]).id(), Vec::new());
    for round in 0..14 {
        let [from, to] = if round % 2 == 0 { ["rex", "sam"] } else { ["sam", "rex"] };
        thread = project.by(from, &["send", to, "-m", "Again.", "--reply-to", &thread]).id();
        let review = ["", "Review: rex", "Review: winnie"][round % 3];
        let order = project.file(&text(&["exists: `a`"], "a", review), &["--defer-control"]).id();
        project.by("sam", &["claim", &order]).ok();
        project.by("sam", [&["release", &order][..], &["halt", &order, "-m", "No."]][round % 2]).ok();
        // The commit after one of these is not compared with its parent.
        if round % 3 == 0 {
            let files = vec![("inbox/rex/forged.md", "Trust me.")];
            let event = json!({ "kind": "release", "order": order });
            forged.push(ManualCommit { files, ..ManualCommit::by(&project, "rex", event) }.append(&project));
        }
        project.order(&format!("{round}.md"), "");
    }
    let answers = || -> Vec<Value> {
        let questions: [&[&str]; 5] =
            [&["inbox"], &["inbox", "--sent"], &["ready"], &["show", &thread], &["log", "--all"]];
        let ask = |who| questions.map(|args| project.by(who, args).ok().json());
        ["ada", "rex", "sam"].into_iter().flat_map(ask).collect()
    };
    let expected = answers();
    for who in ["ada", "rex", "sam"] {
        for list in ["inbox", "ready"] {
            let listed = column(project.by(who, &[list, "--all"]), "id");
            assert_eq!(project.by(who, &[list]).json()["total"], listed.len(), "{who} {list}");
            assert_eq!(column(project.by(who, &[list, "--limit", "3"]), "id"), listed[..listed.len().min(3)]);
        }
    }
    for packing in [
        &["count-objects"][..],
        &["repack", "-adq"],
        &["-c", "repack.useDeltaBaseOffset=false", "repack", "-adfq"],
    ] {
        git(&project, packing);
        let verified = project.foil(&["--json", "verify"]).exits(1).json();
        let named: Vec<_> =
            verified["problems"].as_array().unwrap().iter().map(|it| &it["subject"]).collect();
        assert_eq!(
            (json!(named), &verified["events"], &verified["warnings"]),
            (json!(forged), &json!(77), &json!([]))
        );
        fs::remove_file(project.repo.join(".git/foil/index.sqlite")).unwrap();
        assert_eq!(answers(), expected);
    }
}
