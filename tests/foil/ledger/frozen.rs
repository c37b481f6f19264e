//! All that a team stores, frozen as version 1 left it. Every later version has to open it and work on.
//!
//! `v1.tar.gz` and `v1.json` are never replaced. A later format gets files of its own, which
//! `FOIL_FREEZE=PATH cargo test format::` writes. The keys in the archive protect nothing.

use std::fs;

use counterfoil_proof::{Content, Keyring, SignedRequest};
use serde_json::{Value, json};

use crate::orders::{Steps, column};
use crate::support::{Project, run};

const NOTARY_KEYS: [&str; 2] = ["home/shared.key", "home/pair.key"];

/// What the stored files add up to.
fn meaning(project: &Project, ids: &[String]) -> Value {
    let answer = |args: &[&str]| project.foil(&[&["--json"], args].concat()).json();
    let pick = |whole: &Value, fields: &[&str]| {
        Value::from_iter(fields.iter().map(|field| (*field, whole[field].clone())))
    };
    let rows = |args: &[&str], fields: &[&str]| {
        Value::from_iter(answer(args)["items"].as_array().unwrap().iter().map(|row| pick(row, fields)))
    };
    let order_fields = ["state", "title", "worker", "files", "commit", "landed_as", "findings"];
    let item =
        |id: &String| pick(&project.show(id), if id.starts_with("o-") { &order_fields } else { &["state"] });
    let proof = |key: &str| {
        answer(&["notary", "verify", "--secret-file", &format!("../{key}"), &format!("../{key}.reply")])
    };
    json!({
        "events": rows(&["log", "--all"], &["kind", "actor", "time", "commit"]),
        "items": Value::from_iter(ids.iter().map(|id| (id, item(id)))),
        "team": rows(&["agent", "list"], &["name", "role", "pubkey", "revoked"]),
        "policy": answer(&["policy", "show"])["policy"],
        "engines": rows(&["engine", "list"], &["name", "credential", "command"]),
        "queued": rows(&["remote", "show"], &["event", "actor", "time"]),
        "receipt": serde_json::from_str::<Value>(&project.foil(&["show", &ids[0], "--receipt"]).ok().stdout).unwrap(),
        "proofs": NOTARY_KEYS.map(proof),
    })
}

/// Adds what is stored beside a ledger, and writes it all to `PATH.tar.gz` and `PATH.json`.
pub fn freeze(project: &Project, ids: &[String], path: &str) {
    for (file, options) in NOTARY_KEYS.into_iter().zip([&[][..], &["--ed25519"]]) {
        let key = project.foil(&[&["notary", "keygen"], options].concat()).ok().stdout;
        let call = SignedRequest { method: "POST", path: "/api", trial: Some("t1") };
        let keys = Keyring::parse(&key).unwrap();
        let proof = keys.signer().unwrap().sign(
            Content::Json("{\"n\":1}"),
            call,
            jiff::Timestamp::now(),
            std::array::from_fn(|_| 7),
        );
        project.write(project.outside(file), key);
        project.write(
            format!("../{file}.reply"),
            json!({ "data": { "n": 1 }, "proof": proof.unwrap() }).to_string(),
        );
    }
    project.git(&["init", "-q", "--bare", "--template=", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
    project.by("ada", &["remote", "add", "origin"]).ok();
    fs::rename(project.outside("origin.git"), project.outside("away.git")).unwrap();
    project.by("rex", &["send", "kit", "-m", "Queued by version 1.", "--attach", "README.md"]).ok();
    let meaning = json!({ "ids": ids, "meaning": meaning(project, ids) });
    fs::write(format!("{path}.json"), format!("{meaning:#}\n")).unwrap();
    let packing = [
        "--exclude=*.sample",
        "--exclude=.cache",
        "--numeric-owner",
        "-C",
        "..",
        "project",
        "home",
        "away.git",
    ];
    run(project.command("tar").args(["-czf", &format!("{path}.tar.gz")]).args(packing)).ok();
}

/// Later versions may add fields, and rows at the end of a list.
fn is_within(then: &Value, now: &Value) -> bool {
    match then {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_within(value, &now[key])),
        Value::Array(rows) if !rows.is_empty() => {
            rows.iter().enumerate().all(|(at, row)| is_within(row, &now[at]))
        }
        _ => then == now,
    }
}

#[test]
fn what_version_1_stored_opens_whole_and_works_on() {
    let mut frozen: Value = serde_json::from_str(include_str!("v1.json")).unwrap();
    // That team never set it, so what is frozen is the default of its day.
    frozen["meaning"]["policy"]["require-sandbox"] = "true".into();
    let ids: Vec<String> = serde_json::from_value(frozen["ids"].clone()).unwrap();
    let (project, archive) =
        (Project::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/foil/ledger/v1.tar.gz"));
    run(project.command("tar").args(["--no-same-owner", "-xzf", archive, "-C", ".."])).ok();
    // First with the index as it was stored, and then from the events alone.
    for _ in 0..2 {
        let now = meaning(&project, &ids);
        for (part, then) in frozen["meaning"].as_object().unwrap() {
            assert!(is_within(then, &now[part]), "{part} was {then:#}, and is {:#}", now[part]);
        }
        project.foil(&["verify"]).ok();
        fs::remove_file(project.repo.join(".git/foil/index.sqlite")).unwrap();
    }

    fs::rename(project.outside("away.git"), project.outside("origin.git")).unwrap();
    assert_eq!(project.foil(&["--json", "sync"]).ok().json()["pushed"], 1);
    assert_eq!(column(project.by("kit", &["inbox"]), "subject"), ["Queued by version 1."]);
    project.git(&["clean", "-fdq"]);
    let id = project.verified("later", "");
    project.by("rex", &["land", &id]).ok();
    project.foil(&["verify"]).ok();
}

#[test]
fn a_changed_or_missing_value_is_not_within_and_an_added_one_is() {
    let then = json!({ "items": [{ "state": "open", "findings": [] }] });
    assert!(is_within(
        &then,
        &json!({ "items": [{ "state": "open", "findings": [], "new": 1 }], "more": 2 })
    ));
    for now in [
        json!([]),
        json!([{ "state": "landed", "findings": [] }]),
        json!([{ "state": "open", "findings": [1] }]),
    ] {
        assert!(!is_within(&then, &json!({ "items": now })), "{now}");
    }
}
