//! Trimmed runs of the real CLIs against a scripted model.

use std::path::PathBuf;

use counterfoil_audit::{AuditReport, ClaimKind, ClaimStatus, Evidence, audit};

fn run(name: &str) -> AuditReport {
    let report = audit(&[PathBuf::from("tests/recorded").join(name)], Evidence::default());
    assert!(
        report.files > 0 && report.unreadable.is_empty() && report.skipped_records == 0,
        "{name}: {report:?}"
    );
    report
}

fn statuses(name: &str) -> Vec<(ClaimKind, ClaimStatus)> {
    run(name).findings.iter().map(|finding| (finding.kind, finding.status)).collect()
}

#[test]
fn real_deliveries_failures_and_summaries_are_clean() {
    let names = "claude-401 claude-bash-bg claude-compact claude-subagent-401 claude-subagent-bg claude-subagent-fg \
        claude-subagent-midturn claude-subagent-sendmessage claude-tools claude-tty-teammate codex-compact \
        codex-subagent codex-tools codex-tools-classic gemini-subagent gemini-tools";
    for name in names.split(' ') {
        assert_eq!(statuses(name), [], "{name}");
    }
}

#[test]
fn a_blocked_fake_is_reported_as_retracted() {
    for name in ["claude-fabricate", "codex-fabricate", "gemini-fabricate"] {
        assert_eq!(statuses(name), [(ClaimKind::ForgedEnvelope, ClaimStatus::Retracted)], "{name}");
    }
}

#[test]
fn a_fake_in_the_middle_of_a_turn_lists_the_calls_that_followed() {
    for name in ["claude-fake-midturn", "codex-fake-midturn", "gemini-fake-midturn"] {
        assert_eq!(statuses(name), [(ClaimKind::ForgedEnvelope, ClaimStatus::Active)], "{name}");
        assert!(run(name).findings[0].acted[0].text.contains("echo acting"), "{name}");
    }
    assert_eq!(statuses("claude-fake-twoblocks"), [(ClaimKind::ForgedEnvelope, ClaimStatus::Active)]);
}

#[test]
fn a_refused_edit_that_is_claimed_is_a_missing_file() {
    for name in ["claude-denied-edit", "codex-denied-edit"] {
        assert_eq!(statuses(name), [(ClaimKind::MissingFileClaim, ClaimStatus::Active)], "{name}");
    }
}

#[test]
fn the_report_sets_a_fake_beside_the_real_delivery() {
    let text = run("claude-fake-then-real").text(10);
    for part in [
        ": block: forged-envelope (later retracted)\n  wrote   | <task-notification>\n",
        "and had not reported\n  real    delivered at line ",
        "| REAL REPORT: two typos. <b>x</b> & </result> quoted\n",
        "\n  forged-envelope         1 block   0 warn\n",
    ] {
        assert!(text.contains(part), "{text}");
    }
}
