//! What an engine's output comes to: its report and cost, or how it failed.
//!
//! A CLI's machine output is read by its fields. Any other engine is read by its exit status, and by the
//! words that providers use, in the last lines only.

use counterfoil_hosts::Preset;
use counterfoil_hosts::engine::PresetOutput;
use counterfoil_model::attempt::Failure;
use counterfoil_model::text::{one_line, scrub, strip_ansi, tail};

/// `sysexits.h`: how an engine says so without any guessing.
const EX_UNAVAILABLE: i32 = 69;
const EX_TEMPFAIL: i32 = 75;
const EX_NOPERM: i32 = 77;

#[rustfmt::skip]
const WORDS: [(Failure, &[&str], &[&str]); 4] = [
    (Failure::Quota, &["402"], &[
        "quota exceeded", "insufficient quota", "exceeded your current quota", "daily quota", "credit balance",
        "usage limit", "out of credits", "billing error", "payment required",
        "session limit", "weekly limit", "hour limit", "daily limit", "monthly limit", "spend limit", "spending limit",
        "out of usage", "out of extra usage", "quota will reset",
    ]),
    (Failure::RateLimit, &["429"], &["rate limit", "too many requests", "resource exhausted", "resource has been exhausted"]),
    (Failure::Auth, &["401", "403"], &[
        "unauthorized", "unauthenticated", "invalid api key", "incorrect api key", "api key not valid", "invalid x api key",
        "authentication failed", "authentication error", "invalid authentication", "not logged in", "please run /login",
        "missing environment variable", "token has expired", "token expired", "key has been revoked", "key revoked",
    ]),
    (Failure::Unavailable, &["500", "502", "503", "504", "529"], &[
        "overloaded", "service unavailable", "bad gateway", "connection refused", "econnrefused", "enotfound",
        "could not resolve host", "connection error", "unable to connect", "error sending request", "fetch failed",
        "stream disconnected",
    ]),
];

/// How a process ended.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ending<'a> {
    pub exit: Option<i32>,
    pub timed_out: bool,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    pub report: String,
    /// With the engine's own words for it.
    pub failure: Option<(Failure, String)>,
    pub cost_micro_usd: Option<u64>,
    pub tokens: Option<u64>,
}

pub fn read(preset: Option<Preset>, ending: Ending) -> Reading {
    let PresetOutput { report, error, cost_micro_usd, tokens } = match preset {
        Some(preset) => preset.parse_output(ending.stdout, ending.stderr, ending.exit),
        None => PresetOutput { report: ending.stdout.trim_end().into(), ..PresetOutput::default() },
    };
    let by_status = match ending.exit {
        Some(EX_NOPERM) => Some(Failure::Auth),
        Some(exit) if preset.is_some_and(|preset| preset.is_auth_failure(exit)) => Some(Failure::Auth),
        Some(EX_TEMPFAIL) => Some(Failure::RateLimit),
        Some(EX_UNAVAILABLE) => Some(Failure::Unavailable),
        _ => None,
    };
    // A CLI's stdout holds the model's own talk, which says nothing of its provider.
    let plain = if preset.is_some() && ending.stdout.starts_with('{') { "" } else { ending.stdout };
    let said = [error.as_deref().unwrap_or(""), ending.stderr, plain];
    let last_words =
        said.iter().find_map(|text| text.lines().rev().find(|line| !line.trim().is_empty())).unwrap_or("");
    let ended = |exit: Option<i32>| {
        let how = exit.map_or("ended by a signal".into(), |exit| format!("exit {exit}"));
        brief(format!("{how}: {last_words}").trim_end_matches([':', ' ']))
    };
    let providers = || said.iter().find_map(|text| blame(text));
    let failure = match ending.exit {
        _ if ending.timed_out => Some((Failure::Timeout, "it ran out of time".into())),
        Some(0) if error.is_none() => None,
        exit => Some(
            by_status
                .map(|failure| (failure, ended(exit)))
                .or_else(providers)
                .unwrap_or_else(|| (Failure::Crash, ended(exit))),
        ),
    };
    Reading { report, failure, cost_micro_usd, tokens }
}

/// For an engine that exited 0 and changed nothing: whether all that it said is its provider's refusal.
pub fn idle(report: &str, stderr: &str) -> Option<(Failure, String)> {
    let is_bare = report.lines().count() <= 3
        && report.len() <= 400
        && counterfoil_model::engine::outcome::read(report).is_none();
    let refusal =
        is_bare.then(|| blame(report).or_else(|| blame(stderr).filter(|_| report.is_empty()))).flatten();
    refusal.or_else(|| {
        report.trim().is_empty().then(|| (Failure::Empty, "it changed nothing, and reported nothing".into()))
    })
}

/// Some hosts retry a failing request for minutes, and say so each time.
pub fn is_retrying_in_vain(preset: Option<Preset>, output: &str) -> Option<(Failure, String)> {
    let line = preset?.futile_retry(output)?;
    blame(line).or_else(|| Some((Failure::Unavailable, brief(line))))
}

/// The provider's failure that the last lines of a text name.
fn blame(text: &str) -> Option<(Failure, String)> {
    strip_ansi(&tail(text, 15, 4000)).lines().rev().find_map(|line| {
        let plain = line.to_lowercase().replace(['_', '-'], " ");
        let words: Vec<&str> =
            plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        // A number alone could be a line or a count.
        let is_status = |at: usize| {
            let before = &words[at.saturating_sub(3)..at];
            before.iter().any(|word| ["http", "status", "error", "code", "rejected"].contains(word))
                && before.last() != Some(&"line")
        };
        let names = |codes: &[&str], phrases: &[&str]| {
            phrases.iter().any(|phrase| plain.contains(phrase))
                || words.iter().enumerate().any(|(at, word)| codes.contains(word) && is_status(at))
        };
        // A plan's limits have many names, such as a model's.
        let is_plans_limit = ["hit your ", "reached your "].iter().any(|start| {
            let name = plain.split_once(start).and_then(|(_, rest)| rest.split_once("limit"));
            name.is_some_and(|(name, _)| name.split_whitespace().count() <= 4 && !name.contains("rate"))
        });
        let named =
            || WORDS.iter().find(|(_, codes, phrases)| names(codes, phrases)).map(|(failure, ..)| *failure);
        is_plans_limit.then_some(Failure::Quota).or_else(named).map(|failure| (failure, brief(line)))
    })
}

fn brief(words: &str) -> String {
    one_line(&scrub(words), 200)
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::Failure::*;
    use super::*;

    #[test]
    fn failures_are_classed_and_honest_talk_of_them_is_not() {
        let claude = |status: u32, text: &str| {
            format!(
                r#"{{"type":"result","subtype":"success","is_error":true,"api_error_status":{status},"result":"{text}"}}"#
            )
        };
        let codex = |text: &str| format!(r#"{{"type":"turn.failed","error":{{"message":"{text}"}}}}"#);
        let gemini = |code: u32, text: &str| {
            format!("  at f (x.js)\n}}\n{{\n  \"error\": {{\"message\": \"{text}\", \"code\": {code}}}\n}}")
        };
        let talk =
            r#"{"type":"item.completed","item":{"type":"agent_message","text":"HTTP 401 is handled"}}"#;
        for (preset, exit, stdout, stderr, expected) in [
            (Preset::find("claude"), 1, claude(401, "Invalid API key"), String::new(), Some(Auth)),
            (Preset::find("claude"), 0, claude(429, "Request rejected"), String::new(), Some(RateLimit)),
            (Preset::find("claude"), 1, claude(400, "Credit balance is too low"), String::new(), Some(Quota)),
            (
                Preset::find("claude"),
                1,
                claude(429, "You've hit your weekly limit · resets Mon"),
                String::new(),
                Some(Quota),
            ),
            (None, 1, "You’ve hit your Opus limit".into(), String::new(), Some(Quota)),
            (None, 1, "5-hour limit reached ∙ resets 3am".into(), String::new(), Some(Quota)),
            (None, 1, "You have hit your rate limit".into(), String::new(), Some(RateLimit)),
            (None, 1, "error: recursion limit reached".into(), String::new(), Some(Crash)),
            (Preset::find("claude"), 1, claude(400, "Prompt is too long"), String::new(), Some(Crash)),
            (
                Preset::find("claude"),
                1,
                "Not logged in · Please run /login".into(),
                String::new(),
                Some(Auth),
            ),
            (
                Preset::find("codex"),
                1,
                codex("exceeded retry limit, last status: 429"),
                String::new(),
                Some(RateLimit),
            ),
            (Preset::find("codex"), 1, codex("Quota exceeded. Check your plan"), String::new(), Some(Quota)),
            (Preset::find("codex"), 0, talk.into(), String::new(), None),
            (Preset::find("codex"), 1, talk.into(), "thread panicked".into(), Some(Crash)),
            (Preset::find("gemini"), 145, String::new(), gemini(401, "No"), Some(Auth)),
            (Preset::find("gemini"), 144, String::new(), gemini(400, "API key not valid"), Some(Auth)),
            (Preset::find("gemini"), 41, String::new(), "Set a key".into(), Some(Auth)),
            (
                None,
                1,
                String::new(),
                "curl: (22) The requested URL returned error: 503".into(),
                Some(Unavailable),
            ),
            (None, 1, "401 Unauthorized".into(), String::new(), Some(Auth)),
            (None, 75, String::new(), String::new(), Some(RateLimit)),
            (None, 77, String::new(), String::new(), Some(Auth)),
            (None, 69, String::new(), String::new(), Some(Unavailable)),
            (None, 41, String::new(), String::new(), Some(Crash)),
            (Preset::find("gemini"), 0, String::new(), gemini(401, "No"), None),
            (Preset::find("gemini"), 0, gemini(429, "No"), String::new(), Some(RateLimit)),
            (None, 1, "wrote 401 lines".into(), "error on line 429".into(), Some(Crash)),
            (None, 0, "The API now answers 401 Unauthorized.".into(), String::new(), None),
        ] {
            let reading =
                read(preset, Ending { exit: Some(exit), timed_out: false, stdout: &stdout, stderr: &stderr });
            assert_eq!(reading.failure.map(|(failure, _)| failure), expected, "{stdout} {stderr}");
        }
    }

    #[test]
    fn a_bare_refusal_with_exit_zero_is_the_providers_and_a_reasoned_halt_is_not() {
        let class = |report| idle(report, "").map(|(failure, _)| failure);
        assert_eq!([class("Invalid API key"), class(" \n")], [Some(Auth), Some(Empty)]);
        assert_eq!([class("OUTCOME: halt the rate limit is unclear"), class("Done.")], [None, None]);
    }

    #[test]
    fn a_clis_report_and_cost_are_taken_from_its_fields() {
        let stdout = r#"{"type":"result","is_error":false,"result":"Done.","total_cost_usd":0.0016,"usage":{"input_tokens":2,"output_tokens":3}}"#;
        let expected =
            Reading { report: "Done.".into(), failure: None, cost_micro_usd: Some(1600), tokens: Some(5) };
        assert_eq!(
            read(Preset::find("claude"), Ending { exit: Some(0), stdout, ..Ending::default() }),
            expected
        );
    }

    #[test]
    fn codex_and_gemini_report_in_fields_of_their_own() {
        let codex = r#"{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}
        {"type":"item.completed","item":{"type":"reasoning","text":"Hmm."}}
        {"type":"turn.completed","usage":{"input_tokens":2,"output_tokens":3}}"#;
        let gemini = "Loaded {a}\n{\n\"response\":\"Done.\",\"stats\":{\"models\":{\"m\":{\"tokens\":{\"total\":5}}}}}";
        let expected = Reading { report: "Done.".into(), tokens: Some(5), ..Reading::default() };
        for (preset, stdout) in [("codex", codex), ("gemini", gemini)] {
            assert_eq!(
                read(Preset::find(preset), Ending { exit: Some(0), stdout, ..Ending::default() }),
                expected
            );
        }
    }

    #[test]
    fn a_crash_is_told_by_its_last_words_and_a_time_out_as_such() {
        let ending = Ending { exit: Some(3), stderr: "first\nPASSWORD=swordfish\n \n", ..Ending::default() };
        assert_eq!(read(None, ending).failure, Some((Crash, "exit 3: PASSWORD=[redacted]".into())));
        assert_eq!(read(None, Ending { timed_out: true, ..ending }).failure.unwrap().0, Timeout);
    }

    #[test]
    fn only_geminis_third_failed_try_is_in_vain() {
        let rows = [
            ((Preset::find("gemini"), "Attempt 3 failed with status 429"), Some(RateLimit)),
            ((Preset::find("gemini"), "Attempt 3 failed"), Some(Unavailable)),
            ((Preset::find("gemini"), "Attempt 2 failed with status 429"), None),
            ((None, "Attempt 3 failed with status 429"), None),
        ];
        table(&rows, |(preset, output)| is_retrying_in_vain(preset, output).map(|(failure, _)| failure));
    }
}
