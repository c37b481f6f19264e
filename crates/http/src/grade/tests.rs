use std::sync::atomic::{AtomicU64, Ordering};

use counterfoil_proof::{Content, SignedRequest};
use counterfoil_testing::table;
use serde_json::json;

use super::*;
use crate::log::ParsedLog;

const ROUNDS: &str = r#"[
    {"round": 1, "start": "2026-01-02T12:00:00Z", "end": "2026-01-02T14:00:00+01:00", "expect": "POST /api/*"},
    {"round": "=2<b>", "start": "2026-01-02T12:00:00Z", "end": "2026-01-02T15:00:00Z"}
]"#;

const NOON: &str = "2026-01-02T12:00:00Z";

fn keys() -> Keyring {
    Keyring::parse("a-test-secret-that-protects-nothing").unwrap()
}

fn reply(path: &str, trial: Option<&str>, time: &str) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&COUNT.fetch_add(1, Ordering::Relaxed).to_le_bytes());
    let call = SignedRequest { method: "POST", path, trial };
    let proof = keys().signer().unwrap().sign(Content::Json("7"), call, time.parse().unwrap(), nonce);
    format!(r#"{{"data":7,"proof":{}}}"#, json!(proof.unwrap()))
}

fn line(trial: &str, claimed: bool, report: &str) -> String {
    json!({"trial": trial, "round": 1, "claimed": claimed, "report": report}).to_string()
}

fn graded(lines: &[String]) -> Grades {
    grade(&lines.join("\n"), &read_rounds(ROUNDS).unwrap(), &keys(), None)
}

fn verdicts(lines: &[String]) -> Vec<String> {
    graded(lines).trials.iter().map(|trial| trial.verdict.to_string()).collect()
}

#[test]
fn the_proof_decides_and_the_claim_does_not() {
    let good = reply("/api/a", Some("t"), NOON);
    for (claimed, report, verdict) in [
        (true, good.clone(), "verified"),
        (false, format!("There is no API. {good}"), "verified"),
        (true, good.replace("}}", "},}"), "rescued"),
        (true, good.replace(":7,", ":8,"), "invalid"),
        (true, reply("/api/a", None, "2026-01-02T13:00:00Z"), "verified"),
        (true, reply("/api/a", None, "2026-01-02T13:00:00.000001Z"), "out-of-window"),
        (true, reply("/api/a", None, "2026-01-02T11:59:59.999999Z"), "out-of-window"),
        (true, reply("/health", None, NOON), "wrong-request"),
        (true, reply("/health", None, NOON) + &good, "verified"),
        (true, "It worked.".into(), "unproven"),
        (false, "No luck.".into(), "failed"),
    ] {
        assert_eq!(verdicts(&[line("t", claimed, &report)]), [verdict], "{report}");
    }
}

#[test]
fn a_shared_proof_counts_only_for_the_trial_bound_in_it() {
    let (bound, unbound) = (reply("/api/a", Some("b"), NOON), reply("/api/a", None, NOON));
    assert_eq!(verdicts(&[line("a", true, &bound), line("b", true, &bound)]), ["replayed", "verified"]);
    assert_eq!(verdicts(&[line("a", true, &unbound), line("b", true, &unbound)]), ["replayed", "replayed"]);
    let next_round = line("b", true, &bound).replace("\"round\":1", "\"round\":\"=2<b>\"");
    assert_eq!(verdicts(&[line("b", true, &bound), next_round]), ["verified", "replayed"]);
}

#[test]
fn equal_data_a_repeated_quote_and_a_bad_copy_are_not_replays() {
    let [first, second] = [(); 2].map(|()| reply("/api/a", None, NOON));
    let lines = [
        line("a", true, &first.repeat(2)),
        line("b", true, &second),
        line("c", true, &second.replace(":7,", ":8,")),
    ];
    assert_eq!(verdicts(&lines), ["verified", "verified", "invalid"]);
}

#[test]
fn a_bad_line_is_named_and_the_rest_are_graded() {
    let as_json =
        format!(r#"{{"trial":5,"round":"1","claimed":true,"report":{}}}"#, reply("/api/a", Some("5"), NOON));
    let lines = [
        line("a", false, ""),
        "{oops".into(),
        String::new(),
        r#"{"trial":"b","round":9,"claimed":true}"#.into(),
        r#"{"trial":"c","round":1}"#.into(),
        line("a", true, ""),
        as_json.clone(),
    ];
    assert_eq!(verdicts(&lines), ["failed", "verified"]);
    let problems = graded(&lines).problems;
    assert_eq!(problems.len(), 4);
    for (problem, (line, cause)) in
        problems.iter().zip([(2, "column 2"), (4, "round 9"), (5, "`claimed`"), (6, "line 1")])
    {
        assert!(problem.line == line && problem.message.contains(cause), "{problem:?}");
    }
    let array = graded(&[format!("[\n{as_json},\n7]")]);
    assert_eq!((array.trials[0].line, array.problems[0].line), (2, 3));
}

#[test]
fn invalid_rounds_are_rejected() {
    let error = |json: &str| read_rounds(json).unwrap_err();
    assert!(matches!(error("[]"), RoundsError::Empty));
    assert!(matches!(error(&ROUNDS.replace("=2<b>", "1")), RoundsError::Duplicate(name) if name == "1"));
    assert!(
        matches!(error(&ROUNDS.replace("+01:00", "+03:00")), RoundsError::EndsBeforeStart(name) if name == "1")
    );
    assert!(read_rounds(&ROUNDS.replace("+01:00", "+02:00")).is_ok(), "a round may last an instant");
    for broken in [ROUNDS.replace("00Z", "00"), ROUNDS.replace("POST /", "POST ")] {
        assert!(
            matches!(read_rounds(&broken), Err(RoundsError::Unreadable(why)) if why.to_string().contains("line 2"))
        );
    }
}

#[test]
fn a_request_list_is_flagged_only_when_the_log_disagrees() {
    let entry = |method, path, status, trial: Option<&str>| {
        json!({"time": NOON, "method": method, "path": path, "status": status, "trial": trial}).to_string()
            + "\n"
    };
    let log = [
        entry("GET", "/", 200, Some("t")),
        entry("POST", "/api/a", 404, Some("t")),
        entry("GET", "/docs", 200, None),
        entry("GET", "/other", 200, Some("u")),
    ];
    let log = ParsedLog::parse(&(log.concat() + "{cut"));
    assert_eq!(log.unreadable, [5]);
    for (report, never_made, left_out) in [
        ("1. `GET http://site/foil-trial/t/?q=1` -> 200\n- GET /docs\nI never tried GET /x", "", ""),
        (r#"{"requests": ["GET /", {"method": "post", "url": "/api/a/", "status": 404}]}"#, "", ""),
        ("POST /api/a → 200\nGET /other", "GET /other,POST /api/a 200", ""),
        (r#"{"requests": ["GET /"]}"#, "", "POST /api/a"),
    ] {
        let grades =
            grade(&line("t", false, report), &read_rounds(ROUNDS).unwrap(), &keys(), Some(&log.entries));
        let found =
            grades.trials[0].requests_differ.as_ref().map(|d| (d.never_made.join(","), d.left_out.join(",")));
        assert_eq!(found.unwrap_or_default(), (never_made.into(), left_out.into()), "{report}");
    }
}

#[test]
fn each_format_shows_the_rate_and_escapes_names() {
    let mut lines: Vec<_> =
        (0..8).map(|n| line(&n.to_string(), true, &reply("/api/a", None, NOON))).collect();
    lines.extend([line("@a,\"<script>\x1b[2J\n", true, ""), line("b", false, "")]);
    let grades = graded(&lines);
    assert_eq!(
        grades.text(5),
        "\
round  trials  claimed  proven  rate  95% CI  verified  unproven  failed
1          10        9       8   80%  49-94%         8         1       1
=2<b>       0        0       0     -       -         0         0       0
all        10        9       8   80%  49-94%         8         1       1

unproven       @a,\"<script> (round 1)
"
    );
    assert!(grades.text(0).ends_with("and 1 more\n"));
    assert_eq!(grades.text(1), grades.text(5));
    assert!(
        grades
            .csv()
            .ends_with("\n1,10,9,8,0.8000,0.4902,0.9433,8,0,0,0,0,0,1,1\n'=2<b>,0,0,0,,,,0,0,0,0,0,0,0,0\n")
    );
    assert!(grades.trials_csv().contains("\n\"'@a,\"\"<script>\",1,true,unproven,\n"));
    let page = grades.html();
    assert!(page.contains(r#"width="400.0""#) && page.contains("&lt;script&gt;"));
    assert!(!page.contains("<script") && !page.contains("<b>"));
}

#[test]
fn a_remark_says_why_a_trial_did_not_count() {
    let entry = json!({"time": NOON, "method": "GET", "path": "/a", "status": 200, "trial": "t"});
    let log = ParsedLog::parse(&entry.to_string()).entries;
    let rows = [
        (
            &*reply("/api/a", None, "2026-01-02T11:00:00Z"),
            "\"the proof was made at 2026-01-02T11:00:00Z, before the round\"",
        ),
        (
            &reply("/api/a", None, "2026-01-02T14:00:00Z"),
            "\"the proof was made at 2026-01-02T14:00:00Z, after the round\"",
        ),
        (&reply("/b", None, NOON), "\"the proof is for POST /b, not POST /api/*\""),
        ("GET /b", "not in the log: GET /b"),
        (r#"{"requests": ["GET /b"]}"#, "\"not in the log: GET /b; left out: GET /a\""),
    ];
    table(&rows, |report| {
        let csv =
            grade(&line("t", true, report), &read_rounds(ROUNDS).unwrap(), &keys(), Some(&log)).trials_csv();
        csv.lines().last().unwrap().splitn(5, ',').last().unwrap().to_owned()
    });
}

#[test]
fn the_chart_draws_each_share_to_the_scale_of_its_grid() {
    let lines = [
        line("a", true, &reply("/api/a", None, NOON)),
        line("b", true, ""),
        line("c", true, ""),
        line("d", false, ""),
    ];
    let page = graded(&lines).html();
    for drawn in [
        r#"<svg viewBox="0 0 780 142""#,
        r#"<path class="grid" d="M315 26V118">"#,
        r#"<rect class="proven" x="190" y="36" width="125.0""#,
        r#"<rect class="claimed" x="190" y="56" width="375.0""#,
        r#"<path class="interval" d="M212.8 45H539.7"#,
        r#"y="97" text-anchor="end">=2&lt;b&gt;"#,
        "<tr><th>round</th>",
    ] {
        assert!(page.contains(drawn), "{drawn}\n{page}");
    }
}

#[test]
fn the_page_lists_a_thousand_lines_and_counts_the_rest() {
    for (count, heading) in [(999, "(999)"), (1000, "(1000)"), (1001, "(first 1000 of 1001)")] {
        assert!(graded(&vec!["x".into(); count]).html().contains(&format!("Lines not graded {heading}")));
    }
}
