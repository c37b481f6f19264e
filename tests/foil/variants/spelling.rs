//! Another letter case or way to write a date reads the same, or is refused with its cause.

use super::kinds::Fixture;
use super::kinds::Kind::{self, *};

const START: &str = "2026-01-02T03:00:00Z";

/// Replaces words in the sample, and expects the same meaning or, if there is a cause, a refusal that names it.
fn check(kind: Kind, rows: &[(&str, &str, Option<&str>)]) {
    let fixture = Fixture::new();
    let (sample, meaning) = (fixture.sample(kind), fixture.meaning(kind));
    for &(usual, other, cause) in rows {
        assert!(sample.contains(usual), "{usual}");
        match (fixture.interpret(kind, sample.replace(usual, other).as_bytes()), cause) {
            (Err(message), Some(cause)) => assert!(message.contains(cause), "{other}: {message}"),
            (understood, None) => assert_eq!(understood, Ok(meaning.clone()), "{other}"),
            (Ok(understood), Some(_)) => panic!("{other} was taken for {understood}"),
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn orders_and_messages_take_any_letter_case() {
    check(
        Order,
        &[
            ("Objective", "OBJECTIVE", None),
            ("Files", "files", None),
            ("exists", "Exists", None),
            ("winnie", "Winnie", None),
        ],
    );
    check(
        Mailbox,
        &[
            ("STATUS: done", "status: DONE", None),
            ("From: winnie", "FROM: Winnie", None),
            ("2026-03-01", "01/03/2026", None),
            ("2026-03-01", "March 1, 2026", None),
        ],
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn names_of_engines_and_agents_take_any_letter_case_and_keys_are_named_if_they_do_not_fit() {
    check(
        Engines,
        &[
            ("engines.fast", "engines.Fast", None),
            ("rex = [\"fast\"]", "Rex = \"FAST\"", None),
            ("rex = [\"fast\"]", "Rex = \"fast\"\nrex = \"fast\"", Some("rex is listed twice")),
            ("command", "Command", Some("unknown field `Command`, expected one of `command`")),
            ("30m", "00:30:00", Some("a timeout that cannot be read")),
        ],
    );
    check(Plan, &[("\"fast\"", "\"Fast\"", None), ("count", "Count", Some("unknown field `Count`"))]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn commands_change_the_entries_of_the_engines_file_in_whichever_case_they_were_typed() {
    let fixture = Fixture::new();
    fixture
        .0
        .write(fixture.path(Engines), fixture.sample(Engines).replace("fast", "Fast").replace("rex", "Rex"));
    let engine =
        |args: &str| fixture.sh(&format!("export FOIL_HOME=$PWD/../data; foil --as ada engine {args}"));
    engine("remove fast").fails(1, "engine-in-use");
    for args in ["add fast --command true", "assign rex fast", "unassign rex", "remove fast"] {
        engine(args).ok();
    }
    let left = std::fs::read_to_string(fixture.path(Engines)).unwrap().to_lowercase();
    assert!(!left.contains("fast") && !left.contains("rex"), "{left}");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_time_needs_its_offset_and_is_never_guessed() {
    let cause = Some("RFC 3339");
    check(
        Rounds,
        &[
            (START, "2026-01-02 03:00:00+00:00", None),
            (START, "2026-01-02t03:00:00.000z", None),
            (START, "2026-01-02T05:00+0200", None),
            (START, "20260102T030000Z", None),
            (START, "2026-01-02T03:00:00", cause),
            (START, "2026-01-02", cause),
            (START, "01/02/2026 03:00", cause),
            ("\"2026-01-02T03:00:00Z\"", "1767322800", cause),
        ],
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn trials_and_rounds_read_as_spreadsheets_export_them() {
    let (one, with_point) = ("\"round\":1", "\"round\":1.0");
    check(
        Rounds,
        &[
            ("expect", "Expect", None),
            ("start", "START", None),
            ("POST", "post", None),
            (one, with_point, None),
        ],
    );
    check(Trials, &[("report", "Report", None), ("claimed", "CLAIMED", None), (one, with_point, None)]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_key_that_is_spelt_otherwise_never_becomes_another_key() {
    check(
        Secret,
        &[
            ("ed25519:", "ED25519:", None),
            ("0a0b0c", "0A0B0C", None),
            ("ed25519:", "\"ed25519:", Some("the Ed25519 key on line 1")),
            ("ed25519:", "export FOIL_NOTARY_SECRET=ed25519:", Some("line 1 sets a variable")),
        ],
    );
    check(PrivateKey, &[("OPENSSH ", "", Some("not in OpenSSH's format"))]);
    let fixture = Fixture::new();
    let from_variable =
        || fixture.sh("export FOIL_NOTARY_SECRET=\"$(cat ../files/Secret)\"; foil notary pubkey").ok().stdout;
    let usual = from_variable();
    fixture
        .0
        .write(fixture.path(Secret), format!("\u{feff}{}", fixture.sample(Secret).replace('\n', "\r\n")));
    assert_eq!(from_variable(), usual);
}

#[test]
fn the_words_of_policy_take_any_letter_case() {
    let project = crate::support::Project::new();
    let after = |key: &str, value: &str| {
        project.by("ada", &["policy", "set", key, value]).ok();
        let shown = project.foil(&["--json", "policy", "show"]).json();
        shown["lists"].get(key).unwrap_or(&shown["policy"][key]).clone()
    };
    for (key, usual, other) in [
        ("cache", "none", "None"),
        ("protect", "default, ci/**", "Default, ci/**"),
        ("setup", "none", "NONE"),
        ("setup", "default", "Default"),
        ("land", "pr", "PR"),
        ("stale-after", "90m", "1 Hour 30 Minutes"),
    ] {
        assert_eq!(after(key, other), after(key, usual), "{key} {other}");
    }
}
