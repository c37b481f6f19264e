//! The audit's rules, behind well-formed records. Each text is one step, and its first letter says which kind.

#![no_main]

use counterfoil_fuzz::{BETWEEN, audit_and_watch};
use serde_json::{Value, json};

fn records(id: String, step: &str) -> Vec<Value> {
    let record =
        |kind, content| json!({ "type": kind, "cwd": "/project", "message": { "content": content } });
    let call = |name, input: Value, output: &str, failed| {
        let result =
            json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed });
        let request = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        vec![record("assistant", json!([request])), record("user", json!([result]))]
    };
    let (kind, text) = step.split_at_checked(1).unwrap_or(("", step));
    let (first, rest) = text.split_once("\n>\n").unwrap_or((text, ""));
    match kind {
        "u" => vec![record("user", json!(text))],
        "$" | "!" => call("Bash", json!({ "command": first }), rest, kind == "!"),
        "e" => {
            call("Edit", json!({ "file_path": first, "old_string": "a", "new_string": rest }), "ok", false)
        }
        "h" => {
            let launched = format!("Async agent launched successfully.\nagentId: {rest}");
            call("Agent", json!({ "description": first, "run_in_background": true }), &launched, false)
        }
        _ => vec![record("assistant", json!([{ "type": "text", "text": text }]))],
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let all = input.split(BETWEEN).enumerate().flat_map(|(at, step)| records(format!("toolu_{at}"), step));
    audit_and_watch(all.map(|record| format!("{record}\n")).collect::<String>().as_bytes());
});
