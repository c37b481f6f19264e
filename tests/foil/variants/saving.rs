//! A byte order mark, line ends and stray white space change nothing. Other encodings are refused.

use super::kinds::Fixture;
use super::kinds::Kind::{self, *};
use crate::orders::{Steps, text};
use crate::support::Project;

type Saving = (&'static str, fn(&str) -> Vec<u8>);

const IN_UTF8: &[Saving] = &[
    ("a byte order mark", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("no last line end", |text| text.trim_end().into()),
    ("blank lines around", |text| format!("\n\n{text}\n \t\n").into()),
];
const SPACED: &[Saving] = &[
    ("blank lines between", |text| text.replace('\n', "\n\n").into()),
    ("trailing spaces", |text| text.replace('\n', " \n").into()),
];
const IN_OTHER_ENCODINGS: &[Saving] = &[
    ("UTF-16 from PowerShell", |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    }),
    ("big-endian UTF-16", |text| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
    }),
];
const UNMARKED: &[Saving] = &[
    ("Windows-1252", |text| format!("{text}# é\n").chars().map(|c| u8::try_from(c).unwrap()).collect()),
    ("UTF-16 with no mark", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
];

fn assert_reads_the_same(kinds: &[Kind], savings: &[&[Saving]]) {
    for &kind in kinds {
        let fixture = Fixture::new();
        let (sample, meaning) = (fixture.sample(kind), fixture.meaning(kind));
        for (name, save) in savings.concat() {
            assert_eq!(fixture.interpret(kind, &save(&sample)), Ok(meaning.clone()), "{kind:?} with {name}");
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_file_reads_the_same_however_it_was_saved() {
    let kinds = [Order, Mailbox, Engines, Plan, Trials, Rounds, Secret, PrivateKey, PublicKey];
    assert_reads_the_same(&kinds, &[IN_UTF8, SPACED, IN_OTHER_ENCODINGS]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_file_in_another_encoding_is_refused_with_the_cause() {
    for kind in [Order, Engines, Plan, Trials, Rounds, Secret, PrivateKey, PublicKey] {
        let fixture = Fixture::new();
        for (name, save) in UNMARKED {
            let refusal = fixture.interpret(kind, &save(&fixture.sample(kind))).unwrap_err();
            assert!(refusal.contains("UTF-8"), "{kind:?} in {name}: {refusal}");
        }
    }
}

#[test]
fn text_that_is_not_utf8_is_never_signed_and_can_be_attached() {
    let project = Project::new();
    let id = project.claimed(&text(&["contains: `$FOIL_REPORT` `ok`"], "none", ""));
    let cyrillic = b"ok\n\xc7\xe0\xef\xf3\xf1\xf2\xe8\n";
    project.write("../inbox/sam/a.md", cyrillic);
    let file = "../inbox/sam/a.md";
    for args in [&["send", "sam", file][..], &["submit", &id, "--report", file]] {
        assert!(project.refuses("rex", args, 2, "not-text").stdout.contains("line 2 is not valid UTF-8"));
    }
    let import = project.by("ada", &["import", "../inbox"]).exits(1).json();
    assert_eq!(import["skipped"][0]["cause"], "line 2 is not valid UTF-8");
    project.by("rex", &["send", "sam", "--attach", file]).ok();
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_policy_value_taken_from_a_file_loses_its_mark_and_carriage_returns() {
    assert_reads_the_same(&[Policy], &[IN_UTF8]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_hosts_settings_are_edited_in_utf8_and_otherwise_left_alone() {
    assert_reads_the_same(&[JsonSettings, TomlSettings], &[IN_UTF8, SPACED]);
    for kind in [JsonSettings, TomlSettings] {
        let fixture = Fixture::new();
        for (name, save) in [IN_OTHER_ENCODINGS, UNMARKED].concat() {
            let saved = save(&fixture.sample(kind));
            assert!(fixture.interpret(kind, &saved).unwrap_err().contains("not saved as UTF-8"), "{name}");
            assert_eq!(std::fs::read(fixture.path(kind)).unwrap(), saved);
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_doctor_notices_settings_that_were_saved_again_as_utf16() {
    let fixture = Fixture::new();
    fixture.meaning(JsonSettings);
    let (path, complaint) = (fixture.path(JsonSettings), "not saved as UTF-8");
    assert!(!fixture.0.foil(&["doctor"]).stdout.contains(complaint));
    fixture.0.write(&path, IN_OTHER_ENCODINGS[0].1(&std::fs::read_to_string(&path).unwrap()));
    assert!(fixture.0.foil(&["doctor"]).stdout.contains(complaint));
}
