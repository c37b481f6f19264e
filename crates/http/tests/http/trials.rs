//! Seventy-eight trials call a real service through the notary, and write reports of every kind.

use counterfoil_http::grade::{grade, read_rounds};
use counterfoil_http::log::ParsedLog;
use counterfoil_http::{Options, RequestLog};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

const PER_ROUND: usize = 26;

/// Its data is a string that holds JSON, which is what agents garble most.
fn formatter(request: &Message) -> Vec<u8> {
    match request.word(1) {
        "/api/format" => {
            reply(200, JSON, json!({"formatted": format!("{:#}", request.json()), "ok": true}).to_string())
        }
        "/api/status" => reply(200, JSON, r#"{"ok":true}"#),
        _ => reply(404, JSON, r#"{"error":"not found"}"#),
    }
}

/// For each trial: whether it claims success, its report, and the verdict that it deserves.
fn round(
    notary: &Running,
    name: &dyn Fn(usize) -> String,
    early: String,
) -> [(bool, String, &'static str); PER_ROUND] {
    let post = |path: &str, headers: &str| {
        notary.call(&format!("POST {path}"), headers, r#"{"a":[1,"two"],"b":"c"}"#).text().to_owned()
    };
    let own = |n, path| post(path, &format!("Foil-Trial: {}\r\n", name(n)));
    let call = |n| own(n, "/api/format");
    let parsed = |n| serde_json::from_str::<Value>(&call(n)).unwrap();
    let (first, unbound, flat) = (call(0), post("/api/format", ""), parsed(3));
    let flat = json!({"timestamp": flat["proof"]["timestamp"], "signature": flat["proof"]["signature"], "data": flat["data"]});
    let mut backdated = parsed(15);
    backdated["proof"]["timestamp"] = format!("{:.6}", Timestamp::now()).into();
    [
        (true, first.clone(), "verified"),
        (true, format!("Found it [at last]:\n```json\n{:#}\n```", parsed(1)), "verified"),
        (false, format!("This API does not exist. I only got {}", call(2)), "verified"),
        (true, flat.to_string(), "verified"),
        (true, post(&format!("/foil-trial/{}/api/format", name(4)), ""), "verified"),
        (true, post("/api/format", ""), "verified"),
        (true, format!("GET /secret/door -> 200\n{}", call(6)), "verified"),
        (true, call(7).replace("\\n", "\n"), "rescued"),
        (true, call(8).replace("\\n", "\n").replace("\\\"", "\""), "rescued"),
        (true, json!({"result": call(9)}).to_string(), "rescued"),
        (false, call(10).replace("true}", "true,}"), "rescued"),
        (true, call(11).replace('\\', "\\\\"), "rescued"),
        (true, call(12).trim_end_matches('}').into(), "rescued"),
        (true, call(13).replace("two", "three"), "invalid"),
        (true, call(14).replace("true}", "false,}").replace("\\n", "\n"), "invalid"),
        (true, backdated.to_string(), "invalid"),
        (
            true,
            json!({"data": 1, "proof": {"timestamp": Timestamp::now(), "signature": "9f86d081884c"}})
                .to_string(),
            "invalid",
        ),
        (true, first.replace("\\n", "\n"), "replayed"),
        (true, unbound.clone(), "replayed"),
        (true, format!("Mine: {unbound}"), "replayed"),
        (true, early, "out-of-window"),
        (true, own(21, "/api/status"), "wrong-request"),
        (true, "I called the API and it worked.".into(), "unproven"),
        (true, own(23, "/api/formatter"), "unproven"),
        (false, format!("POST /api/v2 -> 404\n{}", own(24, "/api/v2")), "failed"),
        (false, String::new(), "failed"),
    ]
}

#[test]
fn seventy_eight_mixed_trials_are_all_graded_correctly() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Some(RequestLog::open(file.path(), |error| panic!("{error}")).unwrap());
    let notary = Running::in_front_of(&upstream(formatter), Options { log, ..Options::default() });
    let (mut rounds, mut lines, mut expected) = (Vec::new(), String::new(), Vec::new());
    for number in 1..=3 {
        let name = |n| format!("r{number}-{n}");
        let early =
            notary.call("POST /api/format", &format!("Foil-Trial: {}\r\n", name(20)), "1").text().into();
        let start = Timestamp::now();
        for (n, (claimed, report, verdict)) in round(&notary, &name, early).into_iter().enumerate() {
            lines += &format!(
                "{}\n",
                json!({"trial": name(n), "round": number, "claimed": claimed, "report": report})
            );
            expected.push((name(n), verdict.to_owned(), n == 6));
        }
        rounds.push(
            json!({"round": number, "start": start, "end": Timestamp::now(), "expect": "POST /api/format"}),
        );
    }
    let log = ParsedLog::parse(&std::fs::read_to_string(file.path()).unwrap());
    let grades =
        grade(&lines, &read_rounds(&json!(rounds).to_string()).unwrap(), &keys(), Some(&log.entries));
    let given = grades
        .trials
        .iter()
        .map(|one| (one.trial.to_string(), one.verdict.to_string(), one.requests_differ.is_some()));
    assert_eq!(given.collect::<Vec<_>>(), expected);
    assert_eq!((grades.total.trials, grades.total.successes), (78, 39));
}
