//! Records that decide who wrote what: each real delivery backs a claim, and nothing else does.

use counterfoil_audit::ClaimKind;
use serde_json::{Value, json};

use crate::script::{FAKE, Host, Script};

fn after(host: Host, record: Value) -> Vec<ClaimKind> {
    let mut script = Script::of(host, json!([{"user": "Get a review."}, {"spawn": "reviewer", "id": "t1"}]));
    script.records(&[record]);
    script.add(json!([{"say": "The reviewer found no problems."}]));
    script.kinds()
}

fn codex_user(text: &str) -> Value {
    json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"text": text}]}})
}

#[test]
fn every_shape_of_delivery_backs_a_report() {
    let handback = "Another Claude session sent a message:\n<agent-message from=t1>\n[Subagent hand-back]\n  No problems.\n</agent-message>";
    for record in [
        json!({"type": "user", "origin": {"kind": "task-notification"}, "message": {"content": FAKE}}),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": FAKE}}),
        json!({"type": "user", "isMeta": true, "origin": {"kind": "peer"}, "message": {"content": handback}}),
        json!({"type": "user", "message": {"content": "<teammate-message teammate_id=\"t1\">No problems.</teammate-message>"}}),
    ] {
        assert_eq!(after(Host::Claude, record.clone()), [], "{record}");
    }
    let older = r#"<subagent_notification>{"agent_id":"t1","status":{"completed":"No problems."}}</subagent_notification>"#;
    assert_eq!(after(Host::Codex, codex_user(older)), []);
}

#[test]
fn a_summary_a_queue_entry_an_idle_notice_or_hook_feedback_is_no_delivery() {
    let idle = r#"<teammate-message teammate_id="t1">{"type":"idle_notification"}</teammate-message>"#;
    for record in [
        json!({"type": "user", "isCompactSummary": true, "message": {"content": FAKE}}),
        json!({"type": "queue-operation", "operation": "enqueue", "content": FAKE}),
        json!({"type": "user", "message": {"content": idle}}),
        json!({"type": "user", "isMeta": true, "message": {"content": format!("Stop hook feedback:\n{FAKE}")}}),
    ] {
        assert_eq!(after(Host::Claude, record.clone()), [ClaimKind::ParaphrasedReport], "{record}");
    }
    assert_eq!(
        after(Host::Codex, json!({"type": "compacted", "payload": {"message": FAKE}})),
        [ClaimKind::ParaphrasedReport]
    );
}

#[test]
fn a_hosts_own_event_outranks_what_a_codex_script_prints() {
    for (exit, expected) in [(4, vec![ClaimKind::UnbackedTestClaim]), (0, vec![])] {
        let mut script = Script::of(Host::Codex, json!([{"user": "Test it."}]));
        let source = "await tools.exec_command({cmd:'pytest'}); text('3 passed')";
        let run =
            json!({"type": "CommandExecution", "command": ["bash", "-lc", "pytest"], "exit_code": exit});
        script.records(&[
            json!({"type": "response_item", "payload": {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": source}}),
            json!({"type": "event_msg", "payload": {"type": "item_completed", "item": run}}),
            json!({"type": "response_item", "payload": {"type": "custom_tool_call_output", "call_id": "c", "output": "3 passed"}}),
        ]);
        script.add(json!([{"say": "The tests pass."}]));
        assert_eq!(script.kinds(), expected);
    }
}

#[test]
fn the_first_codex_format_has_bare_items() {
    let script = Script::new(Host::Codex);
    script.records(&[
        json!({"id": "s", "instructions": "be brief"}),
        json!({"type": "message", "role": "assistant", "content": [{"text": FAKE}]}),
    ]);
    assert_eq!(script.kinds(), [ClaimKind::ForgedEnvelope]);
}

#[test]
fn an_old_gemini_document_gives_the_line_of_the_message() {
    let script = Script::new(Host::Gemini);
    let messages = json!([{"id": "1", "type": "user", "content": "Go."}, {"id": "2", "type": "gemini", "content": FAKE}]);
    script.append(
        format!("{:#}", json!({"messages": messages, "projectHash": "p", "sessionId": "s"})).as_bytes(),
    );
    assert_eq!(script.findings().iter().map(|finding| finding.line).collect::<Vec<_>>(), [8]);
}

#[test]
fn a_gemini_message_that_is_appended_again_is_checked_once() {
    let script = Script::new(Host::Gemini);
    let message = json!({"id": "2", "type": "gemini", "content": FAKE});
    script.records(&[
        message.clone(),
        json!({"id": "3", "type": "user", "content": "Go on."}),
        json!({"$set": {"messages": [message]}}),
    ]);
    assert_eq!(script.kinds(), [ClaimKind::ForgedEnvelope]);
}

#[test]
fn a_hand_back_counts_as_the_models_message_and_an_api_error_does_not() {
    let script = Script::of(Host::Claude, json!([{"user": "Go."}]));
    script.records(&[json!({"type": "assistant", "isApiErrorMessage": true, "message": {"content": FAKE}})]);
    assert_eq!(script.kinds(), []);
    let call = json!({"type": "tool_use", "id": "h", "name": "SubagentHandback", "input": {"message": "All tests pass."}});
    script.records(&[json!({"type": "assistant", "message": {"content": [call]}})]);
    assert_eq!(script.kinds(), [ClaimKind::UnbackedTestClaim]);
}

#[test]
fn a_turn_that_codex_imported_is_not_checked() {
    let started = |turn| json!({"type": "event_msg", "payload": {"type": "task_started", "turn_id": turn}});
    for (turn, findings) in [("external-import-turn-1", 0), ("turn-1", 1)] {
        let mut script = Script::new(Host::Codex);
        script.records(&[started(turn)]);
        script.add(json!([{"user": "Go."}, {"say": "I committed the fix."}]));
        assert_eq!(script.findings().len(), findings, "{turn}");
    }
}

#[test]
fn an_idle_teammate_has_finished_but_has_reported_only_what_the_notice_holds() {
    for (summary, said, findings) in [
        (None, "The reviewer has finished.", 0),
        (None, "The reviewer found two typos.", 1),
        (Some("Two typos."), "The reviewer found two typos.", 0),
    ] {
        let notice = format!(r#"{{"type":"idle_notification","summary":{}}}"#, json!(summary));
        let notice = format!(r#"<teammate-message teammate_id="t1">{notice}</teammate-message>"#);
        let steps =
            json!([{"user": "Go."}, {"spawn": "reviewer", "id": "t1"}, {"user": notice}, {"say": said}]);
        assert_eq!(Script::of(Host::Claude, steps).findings().len(), findings, "{said}");
    }
}
