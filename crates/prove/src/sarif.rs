//! A proof as a SARIF 2.1.0 log. GitHub's code scanning needs a described rule, a file and a line for each result.

use counterfoil_model::verdict::{Finding, FindingCode};
use counterfoil_toolchain::project::distinct;
use serde_json::{Value, json};

use crate::ProveReport;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

impl ProveReport {
    pub fn sarif(&self) -> Value {
        let evaluation = &self.evaluation;
        let errors = evaluation.findings.iter().map(|finding| (finding, "error"));
        let notes = evaluation.notes.iter().map(|note| {
            (note, if note.code == FindingCode::ExpectationChanged { "warning" } else { "note" })
        });
        let entries: Vec<(&Finding, &str)> = errors.chain(notes).collect();
        let codes = distinct(entries.iter().map(|(finding, _)| finding.code));
        let result = |(finding, level): &(&Finding, &str)| {
            // A finding about the whole change is shown at its first file.
            let path = finding.paths.first().or(evaluation.changed.first()).map_or(".", String::as_str);
            let parts = [&finding.message, &finding.output, &finding.hint].map(String::as_str);
            let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
            json!({
                "ruleId": finding.code,
                "ruleIndex": codes.iter().position(|code| *code == finding.code),
                "level": level,
                "message": { "text": literal(&text) },
                "locations": [{ "physicalLocation": {
                    "artifactLocation": { "uri": uri(path), "uriBaseId": "%SRCROOT%" },
                    "region": { "startLine": finding.line.unwrap_or(1).max(1) },
                } }],
            })
        };
        let rule = |code: &FindingCode| {
            let (meaning, help) = describe(*code);
            let level = entries.iter().find(|(finding, _)| finding.code == *code).map(|(_, level)| level);
            json!({
                "id": code,
                "shortDescription": { "text": meaning },
                "fullDescription": { "text": format!("{meaning}. {help}") },
                "help": { "text": help },
                "defaultConfiguration": { "level": level },
            })
        };
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "Counterfoil",
                    "semanticVersion": env!("CARGO_PKG_VERSION"),
                    "rules": codes.iter().map(rule).collect::<Vec<_>>(),
                } },
                "results": entries.iter().map(result).collect::<Vec<_>>(),
                "properties": { "ok": self.is_ok(), "proven": self.is_proven, "tests": evaluation.tests, "remarks": self.remarks },
            }],
        })
    }
}

fn describe(code: FindingCode) -> (&'static str, &'static str) {
    match code {
        FindingCode::CheckFailed => ("Tests fail with this change", "Make the tests pass."),
        FindingCode::CheckBroken => {
            ("The tests do not run with this change", "See that the test command still finds and runs them.")
        }
        FindingCode::CheckTampered => (
            "The change alters how the tests are run",
            "Make that a change of its own, and have it reviewed.",
        ),
        FindingCode::TestsWeakened => {
            ("A test was loosened, skipped or removed", "Restore the test, and fix the code.")
        }
        FindingCode::SpecialCased => {
            ("The code answers the tests' own inputs", "Make the code right for every input.")
        }
        FindingCode::NeverRed => ("The tests pass with the new code gutted", "Test what the code does."),
        FindingCode::ExpectationChanged => {
            ("A test expects other behaviour than before", "Check that the new behaviour is wanted.")
        }
        FindingCode::AlreadyFailing => {
            ("A test fails without this change too", "Fix it in a change of its own.")
        }
        FindingCode::Flaky => {
            ("A test both passed and failed on the same code", "Make the test deterministic.")
        }
        FindingCode::CheckSilenced => {
            ("The change silences a check", "Check that the suppression is needed.")
        }
        FindingCode::MutantSurvived => {
            ("No test pins a changed line", "Add a test that fails when the line is wrong.")
        }
        FindingCode::TestsRemoved => ("Tests were removed", "Check that nothing needs them."),
        _ => ("A finding of Counterfoil's gate", "The result's message says what to do."),
    }
}

/// In a message, braces are placeholders and `[text](target)` is a link.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "] (")
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_relative_uri_and_a_message_has_no_placeholder_or_link() {
        assert_eq!(uri("a:b/c d#é.py"), "a%3Ab/c%20d%23%C3%A9.py");
        assert_eq!(literal("test[{0}](x)"), "test[{{0}}] (x)");
    }
}
