//! Parses an engine's output into its report and cost, or its failure.
//!
//! A CLI's machine output is read by its fields. Any other engine is read by its exit status, and by the
//! words that providers use, in the last lines only.

use counterfoil_hosts::Preset;
use counterfoil_hosts::engine::PresetOutput;
use counterfoil_model::attempt::Failure;
use counterfoil_model::outcome;
use counterfoil_model::text::{DecodeError, decode, one_line, scrub, strip_ansi, tail};

/// `sysexits.h`: an engine can use these to report a failure explicitly.
const EX_UNAVAILABLE: i32 = 69;
const EX_TEMPFAIL: i32 = 75;
const EX_NOPERM: i32 = 77;

#[rustfmt::skip]
const PROVIDER_ERRORS: [(Failure, &[&str], &[&str]); 4] = [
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
pub struct RawOutput<'a> {
    pub exit: Option<i32>,
    pub timed_out: bool,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ParsedOutput {
    pub report: String,
    /// With the engine's error message.
    pub failure: Option<(Failure, String)>,
    pub cost_micro_usd: Option<u64>,
    pub tokens: Option<u64>,
}

/// How much of each stream is kept: half from its start and half from its end.
pub(super) const OUTPUT_CAP: usize = 4 << 20;
/// In UTF-8 and UTF-16 alike.
const MAX_CHAR_BYTES: usize = 4;

/// Beyond the cap, either half may have been cut within a character.
pub(super) fn decode_stdout(stdout: &[u8]) -> Result<String, String> {
    if stdout.len() <= OUTPUT_CAP {
        return decode(stdout).map_err(|error| error.to_string());
    }
    let (head, rest) = stdout.split_at(OUTPUT_CAP / 2);
    let (note, tail) = rest.split_at(rest.len() - OUTPUT_CAP / 2);
    let bom = Some(&head[..2]).filter(|bom| matches!(bom, [0xff, 0xfe] | [0xfe, 0xff])).unwrap_or_default();
    let head = decode_trimmed(|cut| decode(&head[..head.len() - cut])).map_err(|error| error.to_string())?;
    let tail = decode_trimmed(|cut| decode(&[bom, &tail[cut..]].concat()))
        .map_err(|error| format!("of its last {} MiB, {error}", (OUTPUT_CAP / 2) >> 20))?;
    Ok(format!("{head}{}{tail}", String::from_utf8_lossy(note)))
}

/// Decodes with as few bytes left off as it takes.
fn decode_trimmed(without: impl Fn(usize) -> Result<String, DecodeError>) -> Result<String, DecodeError> {
    without(0).or_else(|error| (1..MAX_CHAR_BYTES).find_map(|cut| without(cut).ok()).ok_or(error))
}

pub fn parse(preset: Option<Preset>, raw: RawOutput) -> ParsedOutput {
    let PresetOutput { report, error, cost_micro_usd, tokens } = match preset {
        Some(preset) => preset.parse_output(raw.stdout, raw.stderr, raw.exit),
        None => PresetOutput { report: raw.stdout.trim_end().into(), ..PresetOutput::default() },
    };
    let by_status = match raw.exit {
        Some(EX_NOPERM) => Some(Failure::Auth),
        Some(exit) if preset.is_some_and(|preset| preset.is_auth_failure(exit)) => Some(Failure::Auth),
        Some(EX_TEMPFAIL) => Some(Failure::RateLimit),
        Some(EX_UNAVAILABLE) => Some(Failure::Unavailable),
        _ => None,
    };
    // A CLI's stdout is the model's conversation, which is no evidence about its provider.
    let plain = if preset.is_some() && raw.stdout.starts_with('{') { "" } else { raw.stdout };
    let streams = [error.as_deref().unwrap_or(""), raw.stderr, plain];
    let last_line =
        streams.iter().find_map(|text| text.lines().rev().find(|line| !line.trim().is_empty())).unwrap_or("");
    let ended = |exit: Option<i32>| {
        let how = exit.map_or("ended by a signal".into(), |exit| format!("exit {exit}"));
        brief(format!("{how}: {last_line}").trim_end_matches([':', ' ']))
    };
    let failure = match (raw.exit, by_status) {
        _ if raw.timed_out => Some((Failure::Timeout, "it ran out of time".into())),
        (Some(0), _) if error.is_none() => None,
        (exit, Some(failure)) => Some((failure, ended(exit))),
        (exit, None) => {
            streams.into_iter().find_map(provider_error).or_else(|| Some((Failure::Crash, ended(exit))))
        }
    };
    ParsedOutput { report, failure, cost_micro_usd, tokens }
}

/// For an engine that exited 0 and changed nothing: whether its output is empty, or only a provider's error.
pub fn idle_failure(report: &str, stderr: &str) -> Option<(Failure, String)> {
    let is_bare = report.lines().count() <= 3 && report.len() <= 400 && outcome::read(report).is_none();
    let refusal = is_bare
        .then(|| provider_error(report).or_else(|| provider_error(stderr).filter(|_| report.is_empty())))
        .flatten();
    refusal.or_else(|| {
        report.trim().is_empty().then(|| (Failure::Empty, "it changed nothing, and reported nothing".into()))
    })
}

/// Some hosts retry a failing request for minutes, and say so each time.
pub fn futile_retry(preset: Preset, output: &[u8]) -> Option<(Failure, String)> {
    let output = String::from_utf8_lossy(output);
    let line = preset.futile_retry(&output)?;
    provider_error(line).or_else(|| Some((Failure::Unavailable, brief(line))))
}

/// The provider error in the last lines of a text, if any.
fn provider_error(text: &str) -> Option<(Failure, String)> {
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
        let named = || {
            PROVIDER_ERRORS
                .iter()
                .find(|(_, codes, phrases)| names(codes, phrases))
                .map(|(failure, ..)| *failure)
        };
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
    fn failures_are_classified_and_mere_mentions_are_not() {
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
            let reading = parse(
                preset,
                RawOutput { exit: Some(exit), timed_out: false, stdout: &stdout, stderr: &stderr },
            );
            assert_eq!(reading.failure.map(|(failure, _)| failure), expected, "{stdout} {stderr}");
        }
    }

    #[test]
    fn a_bare_refusal_with_exit_zero_is_the_providers_and_a_reasoned_halt_is_not() {
        let class = |report| idle_failure(report, "").map(|(failure, _)| failure);
        assert_eq!([class("Invalid API key"), class(" \n")], [Some(Auth), Some(Empty)]);
        assert_eq!([class("OUTCOME: halt the rate limit is unclear"), class("Done.")], [None, None]);
    }

    #[test]
    fn a_clis_report_and_cost_are_taken_from_its_fields() {
        let stdout = r#"{"type":"result","is_error":false,"result":"Done.","total_cost_usd":0.0016,"usage":{"input_tokens":2,"output_tokens":3}}"#;
        let expected = ParsedOutput {
            report: "Done.".into(),
            failure: None,
            cost_micro_usd: Some(1600),
            tokens: Some(5),
        };
        assert_eq!(
            parse(Preset::find("claude"), RawOutput { exit: Some(0), stdout, ..RawOutput::default() }),
            expected
        );
    }

    #[test]
    fn codex_and_gemini_report_in_fields_of_their_own() {
        let codex = r#"{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}
        {"type":"item.completed","item":{"type":"reasoning","text":"Hmm."}}
        {"type":"turn.completed","usage":{"input_tokens":2,"output_tokens":3}}"#;
        let gemini = "Loaded {a}\n{\n\"response\":\"Done.\",\"stats\":{\"models\":{\"m\":{\"tokens\":{\"total\":5}}}}}";
        let expected = ParsedOutput { report: "Done.".into(), tokens: Some(5), ..ParsedOutput::default() };
        for (preset, stdout) in [("codex", codex), ("gemini", gemini)] {
            assert_eq!(
                parse(Preset::find(preset), RawOutput { exit: Some(0), stdout, ..RawOutput::default() }),
                expected
            );
        }
    }

    #[test]
    fn a_crash_is_described_by_its_last_line_and_a_timeout_as_such() {
        let raw =
            RawOutput { exit: Some(3), stderr: "first\nPASSWORD=swordfish\n \n", ..RawOutput::default() };
        assert_eq!(parse(None, raw).failure, Some((Crash, "exit 3: PASSWORD=[redacted]".into())));
        assert_eq!(parse(None, RawOutput { timed_out: true, ..raw }).failure.unwrap().0, Timeout);
    }

    #[test]
    fn only_geminis_third_failed_try_is_futile() {
        let rows = [
            ((Preset::find("gemini"), "Attempt 3 failed with status 429"), Some(RateLimit)),
            ((Preset::find("gemini"), "Attempt 3 failed"), Some(Unavailable)),
            ((Preset::find("gemini"), "Attempt 2 failed with status 429"), None),
            ((None, "Attempt 3 failed with status 429"), None),
        ];
        table(&rows, |(preset, output)| Some(futile_retry(preset?, output.as_bytes())?.0));
    }
}
