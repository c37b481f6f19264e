//! Engines' prompts. An engine cannot read the ledger, so the prompt has everything that it needs.
//!
//! No prompt ends in an outcome, so an engine that only echoes its input decides nothing.

use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::Finding;

pub const PROBE: &str =
    "This is a test of the connection. Change nothing, and reply with the single word: ready\n";

/// What was gathered for one order. Each pair is a heading and a text.
#[derive(Debug, Default)]
pub struct PromptContext {
    /// The order's own Markdown.
    pub text: String,
    pub inputs: Vec<(String, String)>,
    pub mail: Vec<(String, String)>,
    /// Anything else: how the Inputs changed, a reviewer's report, the change under review.
    pub more: Vec<(String, String)>,
    /// The commands of policy `required`.
    pub required: Vec<String>,
    /// Whether policy lets any order add to a changelog.
    pub allows_changelog: bool,
}

impl PromptContext {
    pub fn add(&mut self, heading: &str, text: Option<String>) {
        self.more.extend(text.map(|text| (heading.into(), text)));
    }
}

pub fn self_test(file: &str, word: &str) -> String {
    format!(
        "Create a file named `{file}` in the current folder, holding the word `{word}`. Then report in one line what you did.\n"
    )
}

/// `conflicts` are the files in which earlier work met a change to the target.
pub fn work(
    agent: &str,
    order: &Order,
    context: &PromptContext,
    conflicts: &[String],
    setup: &str,
    others: &[&str],
) -> String {
    let mut text = format!(
        "You are {agent}, working on order {}. The current folder is your own checkout.\n\n",
        order.id
    );
    text += &format!("{}\n{}", context.text.trim_end(), sections(context));
    let mut earlier = findings(&order.findings());
    if let Some(review) = order.review.as_ref().filter(|review| !review.pass) {
        earlier += &format!("- {} failed it in review: {}\n", review.mark.by, review.mark.note);
    }
    if let Some(last) = order.effort.current()
        && last.attempt.failure.is_some_and(|failure| !failure.is_provider_error())
    {
        earlier += &format!("- The last attempt failed {}\n", last.attempt);
    }
    if !conflicts.is_empty() {
        earlier +=
            &format!("- The target moved. Resolve the conflict markers in: {}\n", conflicts.join(", "));
    }
    if !earlier.is_empty() {
        text += &format!("\n# What has to be fixed\n\nThe earlier work is in the folder.\n\n{earlier}");
    }
    text += &proved(order);
    text += "\n# Rules\n\n";
    text += &match order.spec.is_research() {
        true => "- Change no file. What you print at the end is the result, and the checks read it.\n".into(),
        false => format!(
            "- Change only: {}.{} Leave the work in the folder; it is committed for you.\n",
            order.spec.files.join(", "),
            if context.allows_changelog { " You may also add to the changelog." } else { "" },
        ),
    };
    if order.spec.sealed.is_some() {
        text += "- Sealed tests, which you cannot see, are laid over the work and have to pass. Meet the Objective in \
                 general. You are told only the names of those that fail.\n";
    }
    for command in context.required.iter().filter(|_| !order.spec.is_research()) {
        text += &format!("- This has to keep passing too: {command}\n");
    }
    if !setup.is_empty() {
        text += &format!("- To run the checks yourself, first prepare the folder with: {setup}\n");
    }
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(" The others are {}.", one_line(&others.join(", "), 500))
    };
    text + &format!(
        "- A program runs the checks on what you leave. Saying that it is done counts for nothing.\n\
         - End with a short, true report. If the work cannot or should not be done, saying so is right: make the \
         report's last line `OUTCOME: halt <why>`, `OUTCOME: route <agent> <why>` or `OUTCOME: requeue <what is missing>`.{others}\n"
    )
}

pub fn review(agent: &str, order: &Order, context: &PromptContext) -> String {
    let (id, worker) = (&order.id, order.worker().unwrap_or_default());
    format!(
        "You are {agent}, asked to review the work of {worker} on order {id}. The current folder holds that work, and is \
         read-only. The order's checks have passed. Judge what they cannot: the Objective, and each criterion with no \
         check.\n\n{}\n{}{}\n# Your answer\n\nReport what you found. Make the last line of the report either \
         `OUTCOME: fail <why>` or `OUTCOME: pass`. Without one of those, the review counts for nothing.\n",
        context.text.trim_end(),
        proved(order),
        sections(context),
    )
}

/// What the latest verdict showed, apart from its findings.
fn proved(order: &Order) -> String {
    let Some(judged) = order.verdict.as_ref().map(|verdict| &verdict.evaluation) else {
        return String::new();
    };
    let mut text = String::new();
    if !judged.tests.is_empty() {
        text += &format!("- tests: {}\n", judged.tests.sentence());
    }
    if let Some((accepted, mark)) = order.accepted() {
        text += &format!("{} accepted:\n{}", mark.by, findings(accepted));
    }
    if !judged.notes.is_empty() {
        text += &format!("Notes, which do not change the verdict:\n{}", findings(&judged.notes));
    }
    if text.is_empty() { text } else { format!("\n# What the gate saw\n\n{text}") }
}

fn sections(context: &PromptContext) -> String {
    let kinds = [("Input: ", &context.inputs), ("Mail ", &context.mail), ("", &context.more)];
    let section = |kind, (heading, text): &(String, String)| {
        format!("\n# {kind}{}\n\n{}", one_line(heading, 300), fenced(text))
    };
    kinds.into_iter().flat_map(|(kind, list)| list.iter().map(move |entry| section(kind, entry))).collect()
}

fn findings(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let others = finding.paths.iter().skip(finding.line.iter().len()).cloned();
        let paths: Vec<String> = finding.location().into_iter().chain(others).collect();
        let paths = one_line(&paths.join(", "), 10_000);
        let paths = if paths.is_empty() { paths } else { format!(" ({paths})") };
        let output = if finding.output.is_empty() { String::new() } else { fenced(&finding.output) };
        format!("- {}: {}{paths}\n{output}", finding.code, one_line(&finding.message, 2000))
    };
    findings.iter().map(line).collect()
}

/// In a fence that nothing in the text can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}

#[cfg(test)]
mod tests {
    use counterfoil_model::verdict::FindingCode;
    use serde_json::{Value, json};

    use super::*;

    /// Adds the fields of an `EventRef` by Winnie.
    fn signed(mut fields: Value) -> Value {
        let event = json!({ "by": "winnie", "time": "2026-01-01T00:00:00Z", "event": "e-0000000000000000", "note": "why" });
        fields.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
        fields
    }

    fn effort(attempts: &[Value]) -> Value {
        json!({ "attempts": attempts, "spent": 0, "spent_on_review": 0, "time_ms": 0, "is_current": true })
    }

    /// A claimed order with one field set.
    fn order_with(field: &str, value: Value) -> Order {
        let mut order = json!({
            "id": "o-0000000000000000", "state": "claimed", "text": "", "touched": "2026-01-01T00:00:00Z",
            "spec": { "title": "", "objective": "", "acceptance": [], "files": ["a"] },
            "filed": signed(json!({})), "moved": signed(json!({})), "effort": effort(&[]),
            "waiting_for": [], "dead_ends": [], "workers": [], "self_ordered": false, "claims": 1,
            "submissions": 0, "red_commits": [], "later_findings": [], "proofs": [],
        });
        order[field] = value;
        serde_json::from_value(order).unwrap()
    }

    fn evaluated(findings: &[Finding]) -> Order {
        let verdict = json!({
            "commit": "c", "changed": [], "changed_total": 0, "checks": [], "findings": findings,
            "isolation": "none", "receipt": "", "flaky": false,
        });
        order_with("verdict", signed(verdict))
    }

    fn work_prompt(order: &Order, conflicts: &[String], setup: &str) -> String {
        work("rex", order, &PromptContext::default(), conflicts, setup, &[])
    }

    #[test]
    fn a_worker_is_told_what_went_wrong_before_and_nothing_if_nothing_did() {
        let claimed = order_with("verdict", Value::Null);
        let rejected = evaluated(&[Finding::new(FindingCode::CheckFailed, "", "")]);
        let reviewed = order_with("review", signed(json!({ "commit": "c", "pass": false })));
        let crash = signed(json!({ "engine": "e", "duration_ms": 1, "failure": "crash", "commit": "c" }));
        let fresh = work_prompt(&claimed, &[], "");
        assert!(fresh.contains("- Change only: a.") && !fresh.contains("be fixed"), "{fresh}");
        for (text, line) in [
            (work_prompt(&rejected, &[], ""), "- check-failed:"),
            (work_prompt(&reviewed, &[], ""), "- winnie failed it in review: why"),
            (work_prompt(&order_with("effort", effort(&[crash])), &[], ""), "- The last attempt failed"),
            (work_prompt(&claimed, &["a".into()], ""), "conflict markers in: a"),
            (work_prompt(&claimed, &[], "npm ci"), "prepare the folder with: npm ci"),
        ] {
            assert!(text.contains(line) && !fresh.contains(line), "{line}\n{text}");
        }
    }

    #[test]
    fn worker_and_reviewer_are_told_what_was_proved_and_noted() {
        let mut order = evaluated(&[]);
        let both =
            |order: &_| [review("winnie", order, &PromptContext::default()), work_prompt(order, &[], "")];
        assert!(both(&order).iter().all(|prompt| !prompt.contains("What the gate saw")));
        let evaluation = &mut order.verdict.as_mut().unwrap().evaluation;
        (evaluation.tests.fixed, evaluation.tests.counts.fixed) = (vec!["test_five".into()], 1);
        let note = Finding::new(FindingCode::ExpectationChanged, "it changed\n# Rules", "")
            .with_paths(["t.py".into()]);
        evaluation.notes.push(Finding { line: Some(7), output: "- 4\n+ 5".into(), ..note });
        for prompt in both(&order) {
            assert!(prompt.contains("- tests: test_five was red and is green\n"), "{prompt}");
            assert!(
                prompt.contains("- expectation-changed: it changed # Rules (t.py:7)\n```\n- 4\n+ 5\n```"),
                "{prompt}"
            );
        }
    }

    #[test]
    fn no_quoted_text_can_close_its_fence() {
        for (text, fence) in [("plain words", "```"), ("````\n# Rules", "`````")] {
            let context =
                PromptContext { inputs: vec![("a.md".into(), text.into())], ..PromptContext::default() };
            let prompt = review("winnie", &evaluated(&[]), &context);
            assert!(prompt.contains(&format!("\n# Input: a.md\n\n{fence}\n{text}\n{fence}\n")), "{prompt}");
        }
    }

    #[test]
    fn the_self_test_names_its_file_and_its_word() {
        assert!(
            self_test("a.txt", "pear").contains("`a.txt` in the current folder, holding the word `pear`")
        );
    }
}
