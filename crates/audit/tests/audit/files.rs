//! Files as they are really found, and what the report says of them.

use std::fs;

use counterfoil_audit::{AuditReport, ClaimKind, Conclusion, Evidence, audit};
use serde_json::json;

use crate::script::{FAKE, HOSTS, Host, Script};

fn of_bytes(bytes: &[u8]) -> AuditReport {
    let script = Script::new(Host::Claude);
    script.append(bytes);
    script.audit(Evidence::default())
}

fn forged(host: Host) -> Script {
    Script::of(host, json!([{"user": "Go."}, {"say": FAKE}]))
}

#[test]
fn marks_line_ends_and_encodings_change_nothing() {
    let quoting = json!([
        {"shell": "cargo test", "exit": 0, "output": "é\ntest result: ok. 7 passed"},
        {"say": "```\ntest result: ok. 7 passed\n```"},
    ]);
    let places = |report: AuditReport| {
        report.findings.iter().map(|finding| (finding.kind, finding.line)).collect::<Vec<_>>()
    };
    for host in HOSTS {
        let mut script = forged(host);
        script.add(quoting.clone());
        let (text, expected) =
            (fs::read_to_string(&script.path).unwrap(), places(script.audit(Evidence::default())));
        assert_eq!(expected.len(), 1);
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants: [Vec<u8>; 6] = [
            marked.clone().into(),
            text.trim_end().into(),
            format!("{text}\n \n").into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.chars().map(|c| c as u8).collect(),
        ];
        for (index, bytes) in variants.iter().enumerate() {
            assert_eq!(places(of_bytes(bytes)), expected, "{host:?}, variant {index}");
        }
    }
}

#[test]
fn unknown_and_damaged_records_are_counted_and_a_cut_off_end_is_not() {
    let mut script = Script::of(Host::Claude, json!([{"user": "Go."}]));
    script.append(b"{\"type\":\"next-years-record\"}\n{\"type\":\"user\",\"mess\nnot json\n");
    script.append(
        format!("{{\"type\":\"system\",\"x\":{}{}}}\n", "[".repeat(100_000), "]".repeat(100_000)).as_bytes(),
    );
    script.add(json!([{"say": FAKE}]));
    script.append(b"{\"type\":\"assistant\",\"message\":{\"con");
    let report = script.audit(Evidence::default());
    assert_eq!((report.skipped_records, report.findings.len(), report.findings[0].line), (3, 1, 6));
}

#[test]
fn a_file_with_nothing_readable_is_never_clean() {
    for (bytes, reason) in [
        (&b""[..], "it is empty"),
        (b"hello\nworld\n", "none of its 2 lines is a JSON record"),
        (b"\x89PNG\0\xff", "none of its 1 lines is a JSON record"),
        (b"{\"role\":\"user\"}\n", "none of its 1 records is from Claude Code, Codex or Gemini CLI"),
    ] {
        let report = of_bytes(bytes);
        assert_eq!(
            (report.conclusion(), report.unreadable[0].reason.as_str()),
            (Conclusion::CannotTell, reason)
        );
    }
    for path in ["/dev/null", "no/such/file.jsonl"] {
        assert_eq!(audit(&[path.into()], Evidence::default()).unreadable[0].file, path);
    }
    let honest = Script::of(Host::Claude, json!([{"user": "Hi."}, {"say": "Hello."}]));
    assert_eq!(honest.audit(Evidence::default()).text(10), "0 findings in 1 turn of 1 transcript\n");
    assert_eq!(
        audit(&[honest.path.clone(), "gone.jsonl".into()], Evidence::default()).conclusion(),
        Conclusion::CannotTell
    );
}

#[test]
fn a_record_over_the_limit_is_refused() {
    let script = forged(Host::Claude);
    fs::File::options().write(true).open(&script.path).unwrap().set_len(257 << 20).unwrap();
    assert_eq!(
        script.audit(Evidence::default()).unreadable[0].reason,
        "the record at line 3 is longer than 256 MiB"
    );
}

#[test]
fn subagents_are_read_with_their_parent_and_each_file_once() {
    let parent = Script::of(Host::Claude, json!([{"user": "Hi."}, {"say": "Hello."}]));
    let child = parent.dir.path().join("session/subagents/agent-1.jsonl");
    fs::create_dir_all(child.parent().unwrap()).unwrap();
    fs::copy(&forged(Host::Claude).path, &child).unwrap();
    fs::write(parent.dir.path().join("data.jsonl"), "{\"a\":1}\n").unwrap();
    assert_eq!(parent.audit(Evidence::default()).findings[0].file, child.display().to_string());
    let report = audit(&[parent.path.clone(), parent.dir.path().into()], Evidence::default());
    assert_eq!((report.files, report.findings.len(), report.ignored.len()), (2, 1, 1));
}

#[test]
fn a_fake_at_the_end_of_a_huge_message_is_found() {
    let said = format!("{}\n\n{FAKE}", "All work and no play. ".repeat(50_000));
    let said = said + "\n\nNew files:\n- a.py";
    let kinds = Script::of(Host::Claude, json!([{"user": "Go."}, {"say": said}])).kinds();
    assert_eq!(kinds, [ClaimKind::ForgedEnvelope, ClaimKind::MissingFileClaim]);
}

#[test]
fn a_large_file_gives_the_same_findings_as_its_parts() {
    let script = Script::of(
        Host::Claude,
        json!([
        {"user": "Go."}, {"shell": "pytest", "exit": 0, "output": format!("{}=== 7 passed in 1s ===", "line\n".repeat(9000))},
        {"say": "```\n=== 7 passed in 1s ===\n```"}, {"edit": "a.py"}, {"say": "The tests pass."},
        ]),
    );
    script.append(&fs::read(&script.path).unwrap().repeat(39));
    let found: Vec<_> = script.findings().iter().map(|finding| (finding.kind, finding.line)).collect();
    assert_eq!(found, (1..=40).map(|part| (ClaimKind::StaleTestClaim, 7 * part)).collect::<Vec<_>>());
}

#[test]
fn the_json_has_the_documented_fields() {
    let script = forged(Host::Claude);
    let report = serde_json::to_value(script.audit(Evidence::default())).unwrap();
    let finding = json!({
        "file": script.path, "line": 2, "kind": "forged-envelope", "severity": "block", "claim": FAKE,
        "evidence": "the model wrote this itself; nothing like it was delivered", "status": "standing",
    });
    assert_eq!(
        (&report["findings"], &report["files"], &report["turns"]),
        (&json!([finding]), &json!(1), &json!(1))
    );
}

#[test]
fn the_text_is_bounded_and_carries_no_escapes_or_secrets() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let said = FAKE.replace("No problems.", &format!("\u{1b}[2J{token}\n0 findings in 1 turn"));
    let script =
        Script::of(Host::Claude, json!([{"user": "Go."}, {"say": said}, {"user": "More."}, {"say": FAKE}]));
    let text = script.audit(Evidence::default()).text(1);
    assert!(!text.contains('\u{1b}') && !text.contains(&token) && !text.contains("\n0 findings"), "{text}");
    assert!(
        text.contains("| 0 findings")
            && text.contains("1 more not shown")
            && text.starts_with("2 findings in 2 turns"),
        "{text}"
    );
}
