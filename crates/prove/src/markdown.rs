//! A proof as a comment for a pull request. Whatever comes from the repository is formatted as code, so
//! that it cannot be markup, a link or a mention.

use counterfoil_model::text::{markdown, one_line, terminal};
use counterfoil_model::verdict::{Finding, Isolation};

use crate::ProveReport;

/// GitHub refuses a comment of over 65,536 characters. This leaves room for the last entry and the ending.
const MAX_ENTRIES_BYTES: usize = 36_000;
const MAX_NAMES: usize = 10;

impl ProveReport {
    pub fn markdown(&self) -> String {
        let (word, reason) = self.answer();
        let evaluation = &self.evaluation;
        let mut page = format!("## Counterfoil: {word}\n\n{}\n", code(&reason, 1000));
        page.extend(self.hint().map(|hint| format!("\nNext: {hint}.\n")));
        let mut left_out = 0;
        for (title, entries) in [("Findings", &evaluation.findings), ("Notes", &evaluation.notes)] {
            page.extend((!entries.is_empty()).then(|| format!("\n### {title}\n")));
            for finding in entries {
                if page.len() < MAX_ENTRIES_BYTES {
                    page += &entry(finding);
                } else {
                    left_out += 1;
                }
            }
        }
        if left_out > 0 {
            page += &format!("\n{left_out} more are listed by `foil prove --json`.\n");
        }

        let (tests, counts) = (&evaluation.tests, evaluation.tests.counts);
        let lists = [
            ("Tests", &self.commands, self.commands.len()),
            ("Red before, green now", &tests.fixed, counts.fixed),
            ("Broken", &tests.broken, counts.broken),
            ("Added", &tests.added, counts.added),
            ("Edited", &tests.edited, counts.edited),
            ("Remarks", &self.remarks, self.remarks.len()),
        ];
        page += "\n### What was run\n\n";
        page += &format!("- Compared: {}\n", code(&self.compared, 300));
        page.extend(self.setup.iter().map(|setup| format!("- Setup: {}\n", code(setup, 600))));
        for (title, names, count) in lists.into_iter().filter(|(.., count)| *count > 0) {
            page += &format!("- {title}: {}\n", summarize(names, count));
        }
        if evaluation.isolation == Isolation::None {
            page += "- **No sandbox confined the tests.**\n";
        }
        page
    }
}

fn entry(finding: &Finding) -> String {
    let mut text = format!("\n**{}**", markdown(&finding.code.to_string(), 60));
    let location = finding.location().or(finding.paths.first().cloned());
    text.extend(location.map(|location| format!(" in {}", code(&location, 200))));
    text += &format!(": {}\n", code(&finding.message, 600));
    if !finding.output.is_empty() {
        let output: String = terminal(&finding.output).chars().take(4000).collect();
        let fence = ticks_around(&output, 3);
        text += &format!("\n{fence}text\n{}\n{fence}\n", output.trim_end());
    }
    text.extend((!finding.hint.is_empty()).then(|| format!("\nHint: {}\n", code(&finding.hint, 600))));
    text
}

fn summarize(names: &[String], count: usize) -> String {
    let shown: Vec<String> = names.iter().take(MAX_NAMES).map(|name| code(name, 200)).collect();
    match count.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn code(text: &str, max_chars: usize) -> String {
    let line = one_line(text, max_chars);
    let ticks = ticks_around(&line, 1);
    let pad = if line.is_empty() || line.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// A run of backticks that nothing in the text can close.
fn ticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(at_least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use counterfoil_model::verdict::FindingCode;

    use super::*;

    #[test]
    fn nothing_in_a_name_or_an_output_can_close_its_code() {
        assert_eq!(code("a`` @ada\n<b>", 80), "``` a`` @ada <b> ```");
        let finding =
            Finding { output: "```\n# Proven".into(), ..Finding::new(FindingCode::CheckFailed, "red", "") };
        assert_eq!(entry(&finding), "\n**check-failed**: `red`\n\n````text\n```\n# Proven\n````\n");
    }
}
