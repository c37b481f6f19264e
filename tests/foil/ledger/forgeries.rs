//! Commits that foil did not write, and history that was taken away.

use std::fs;

use serde_json::{Value, json};

use super::{LEDGER, ManualCommit, REF, git, key_file, new_key};
use crate::orders::{Steps, text};
use crate::support::Project;

fn cancel(id: &str) -> Value {
    json!({ "kind": "cancel", "subject": id, "note": "by hand" })
}

fn claim(id: &str) -> Value {
    json!({ "kind": "claim", "order": id, "start": { "base": null } })
}

/// `verify` names the commit and the cause.
#[track_caller]
fn assert_reported(project: &Project, commit: &str, cause: &str) {
    let verified = project.foil(&["--json", "verify"]).exits(1).json();
    let problem =
        verified["problems"].as_array().unwrap().iter().find(|problem| problem["subject"] == commit);
    assert!(problem.is_some_and(|it| it["message"].as_str().unwrap().contains(cause)), "{cause}: {verified}");
    assert_eq!(verified["ok"], false);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_event_counts_whatever_wrote_it_if_its_actor_signed_it() {
    let project = Project::new();
    let id = project.order("page.md", "");
    ManualCommit::by(&project, "ada", cancel(&id)).append(&project);
    assert_eq!((project.state(&id), project.alarms()), ("cancelled".into(), vec![]));
    assert_eq!(
        project.foil(&["--json", "verify"]).ok().json(),
        json!({ "ok": true, "events": 3, "problems": [], "warnings": [] })
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_forged_commit_has_no_effect_and_stays_red_until_the_operator_repairs() {
    let project = Project::new();
    let id = project.order("page.md", "");
    let path = project.show(&id)["path"].as_str().unwrap().to_owned();
    let (rex, stranger) = (Some(key_file(&project, "rex")), Some(new_key(&project, "stranger", "")));
    let honest = || ManualCommit::by(&project, "ada", cancel(&id));
    let forgeries: [(&str, &dyn Fn() -> ManualCommit<'static>); 7] = [
        ("unsigned", &|| ManualCommit { key: None, ..honest() }),
        ("signed by rex in the name of ada", &|| ManualCommit { key: rex.clone(), ..honest() }),
        ("not on the roster", &|| ManualCommit { key: stranger.clone(), ..honest() }),
        ("another author", &|| ManualCommit { author: "rex", ..honest() }),
        ("only its author", &|| ManualCommit::by(&project, "rex", cancel(&id))),
        ("cannot be read", &|| ManualCommit { event: json!("done"), ..honest() }),
        ("does not list", &|| ManualCommit {
            files: vec![("inbox/rex/2026-01-01/m.md", "Approved.")],
            ..honest()
        }),
    ];
    for (cause, forgery) in forgeries {
        assert_reported(&project, &forgery().append(&project), cause);
    }
    for (content, cause) in [("Do less.", "changes"), ("", "removes")] {
        assert_reported(
            &project,
            &ManualCommit { files: vec![(&path, content)], ..honest() }.append(&project),
            cause,
        );
    }
    assert_eq!((project.state(&id), project.alarms()), ("open".into(), vec!["ledger-damaged".to_owned(); 9]));

    project.by("rex", &["claim", &id]).ok();
    assert!(project.by("rex", &["read", &id]).ok().text("body").contains("page.md is there"));
    project.refuses("rex", &["repair"], 1, "operator-only");
    project.foil(&["verify"]).exits(1);
    let before = git(&project, &["rev-parse", REF]);
    project.by("ada", &["repair"]).ok();
    assert_eq!(git(&project, &["rev-parse", "HEAD~1"]), before);
    assert_eq!(project.foil(&["--json", "verify"]).ok().json()["events"], project.events());
    assert_eq!((project.state(&id), project.alarms()), ("claimed".into(), vec![]));
    assert_reported(&project, &ManualCommit { key: None, ..honest() }.append(&project), "unsigned");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_worker_cannot_sign_a_verdict_a_landing_or_policy() {
    let project = Project::new();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", ""));
    let commit = project.attempt(&[("page.md", "")]);
    project.submit(&id).exits(1);
    let mut verdict: Value = serde_json::from_str(&git(&project, &["show", "HEAD:event.json"])).unwrap();
    verdict["judgement"]["findings"] = json!([]);
    verdict["files"] = json!([]);
    for (event, cause) in [
        (verdict, "only a gate"),
        (json!({ "kind": "land", "order": id, "commit": commit, "landed_as": commit }), "only a gate"),
        (json!({ "kind": "policy", "key": "protect", "value": "none" }), "only the operator"),
    ] {
        assert_reported(&project, &ManualCommit::by(&project, "rex", event).append(&project), cause);
    }
    assert_eq!(project.state(&id), "rejected");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_revoked_or_replaced_key_signs_nothing_more_and_what_it_signed_stands() {
    for (step, cause) in [("revoke", "revoked key"), ("rotate", "had replaced")] {
        let project = Project::new();
        let (before, after) = (project.order("a", ""), project.order("b", ""));
        project.by("rex", &["claim", &before]).ok();
        let mut late = ManualCommit::by(&project, "rex", claim(&after));
        late.key = Some(project.outside("copy"));
        fs::copy(key_file(&project, "rex"), project.outside("copy")).unwrap();
        project.by("ada", &["agent", step, "rex"]).ok();
        // Its time is from before the revocation, and only its position counts.
        assert_reported(&project, &late.append(&project), cause);
        assert_eq!([project.state(&before), project.state(&after)], ["claimed", "open"]);
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_old_event_cannot_be_played_again() {
    let project = Project::new();
    let id = project.order("page.md", "");
    let event = ManualCommit::by(&project, "rex", claim(&id));
    event.append(&project);
    project.by("ada", &["release", &id]).ok();
    assert_reported(&project, &event.append(&project), "repeats");
    assert_eq!(project.state(&id), "open");
}

#[test]
fn a_replace_ref_hides_nothing_and_is_reported() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    let genuine = git(&project, &["rev-parse", REF]);
    let forged =
        ManualCommit { key: None, ..ManualCommit::by(&project, "ada", cancel(&id)) }.append(&project);
    git(&project, &["replace", &forged, &genuine]);
    git(&project, &["replace", "--graft", &genuine]);
    git(&project, &["pack-refs", "--all"]);
    fs::remove_file(project.repo.join(".git/foil/index.sqlite")).unwrap();
    assert_reported(&project, &forged, "unsigned");
    assert_reported(&project, &format!("refs/replace/{genuine}"), "a history that is not the ledger's");
    assert_eq!(project.state(&id), "claimed");
    project.by("ada", &["repair"]).ok();
    project.foil(&["verify"]).ok();
    assert_eq!(git(&project, &["replace", "--list"]), "");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_rewound_ledger_is_noticed_and_repair_restores_it() {
    let rewinds: [fn(&Project, &str); 3] = [
        |project, _| drop(git(project, &["update-ref", REF, "HEAD~1"])),
        |project, _| drop(git(project, &["update-ref", "-d", REF])),
        // Every commit of this other history is validly signed.
        |project, id| {
            git(project, &["update-ref", REF, "HEAD~1"]);
            ManualCommit::by(project, "ada", cancel(id)).append(project);
        },
    ];
    for rewind in rewinds {
        let project = Project::new();
        let id = project.order("page.md", "");
        project.by("rex", &["halt", &id, "-m", "on record"]).ok();
        let tip = git(&project, &["rev-parse", REF]);
        rewind(&project, &id);
        fs::remove_file(project.repo.join(".git/foil/index.sqlite")).unwrap();
        assert_reported(&project, &tip, "rewound");
        assert!(project.alarms().contains(&"ledger-damaged".into()));
        assert_eq!(project.state(&id), "halted");
        project.by("ada", &["resume", &id]).fails(4, "ledger-damaged");
        project.by("rex", &["repair"]).fails(1, "operator-only");

        project.by("ada", &["repair"]).ok();
        assert_eq!(git(&project, &["rev-parse", "HEAD~1"]), tip);
        project.foil(&["verify"]).ok();
        project.by("ada", &["resume", &id]).ok();
    }
}

#[test]
fn a_rewind_whose_events_were_destroyed_is_noticed_and_the_loss_goes_on_record() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    let tip = git(&project, &["rev-parse", REF]);
    git(&project, &["update-ref", REF, "HEAD~1"]);
    git(&project, &["prune", "--expire=now"]);
    assert_reported(&project, &tip, "are gone");
    project.by("ada", &["repair"]).ok();
    assert!(git(&project, &["show", "HEAD:event.json"]).contains("are gone"));
    project.foil(&["verify"]).ok();
    assert_eq!(project.state(&id), "open");
}

#[test]
fn a_tip_that_cannot_be_read_is_named_as_the_cause() {
    let project = Project::new();
    let tip = git(&project, &["rev-parse", REF]);
    project.write(project.repo.join(LEDGER).join(REF), "1".repeat(40));
    assert_reported(&project, &tip, "1111 of the ledger is missing");
    project.by("ada", &["repair"]).ok();
    project.foil(&["verify"]).ok();
}

#[test]
fn a_ledger_that_is_gone_or_corrupt_is_never_taken_for_an_empty_one() {
    let project = Project::new();
    project.order("page.md", "");
    let root = git(&project, &["rev-parse", "HEAD~1"]);
    let object = project.repo.join(LEDGER).join("objects").join(&root[..2]).join(&root[2..]);
    fs::remove_file(&object).unwrap();
    project.write(&object, "not an object");
    assert_eq!(project.foil(&["--json", "verify"]).exits(1).codes("problems"), ["unreadable"]);
    fs::remove_dir_all(project.repo.join(".git/foil")).unwrap();
    project.foil(&["--json", "status"]).fails(4, "ledger-damaged");
    project.foil(&["verify"]).exits(1);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_unknown_kind_is_skipped_and_only_the_operator_moves_the_format_on() {
    for (field, value) in [("v", json!(2)), ("critical", json!(true))] {
        let project = Project::new();
        ManualCommit::by(&project, "rex", json!({ "kind": "checkpoint", "state": {} })).append(&project);
        project.foil(&["verify"]).ok();
        let newer = |actor| {
            let mut commit = ManualCommit::by(&project, actor, json!({ "kind": "teleport" }));
            commit.event[field] = value.clone();
            commit.append(&project)
        };
        assert_reported(&project, &newer("rex"), "only the operator");
        project.order("page.md", "");
        newer("ada");
        project.foil(&["--json", "status"]).fails(4, "ledger-too-new");
    }
}
