//! What an engine is told. It knows nothing of the ledger, so everything that it needs is in here.
//!
//! No instruction ends in an outcome, so an engine that only echoes its input decides nothing.

use crate::order::Order;
use crate::text::one_line;
use crate::verdict::Finding;

pub const PROBE: &str =
    "This is a test of the connection. Change nothing, and reply with the single word: ready\n";

/// What was gathered for one order. Each pair is a heading and a text.
#[derive(Debug, Default)]
pub struct Dossier {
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

pub fn exercise(file: &str, word: &str) -> String {
    format!(
        "Create a file named `{file}` in the current folder, holding the word `{word}`. Then report in one line what you did.\n"
    )
}

/// `conflicts` are the files in which earlier work met a change to the target.
pub fn work(
    agent: &str,
    order: &Order,
    dossier: &Dossier,
    conflicts: &[String],
    setup: &str,
    others: &[&str],
) -> String {
    let mut text = format!(
        "You are {agent}, working on order {}. The current folder is your own checkout.\n\n",
        order.id
    );
    text += &format!("{}\n{}", dossier.text.trim_end(), sections(dossier));
    let mut earlier = findings(&order.findings());
    if let Some(review) = order.review.as_ref().filter(|review| !review.pass) {
        earlier += &format!("- {} failed it in review: {}\n", review.mark.by, review.mark.note);
    }
    if let Some(last) = order
        .effort
        .current()
        .filter(|last| last.attempt.failure.is_some_and(|failure| !failure.is_providers()))
    {
        earlier += &format!("- The last attempt failed {}\n", last.attempt);
    }
    if !conflicts.is_empty() {
        earlier +=
            &format!("- The target moved. Resolve the conflict markers in: {}\n", conflicts.join(", "));
    }
    if !earlier.is_empty() {
        text += &format!("\n# What has to be mended\n\nThe earlier work is in the folder.\n\n{earlier}");
    }
    text += &proved(order);
    text += "\n# Rules\n\n";
    text += &match order.spec.is_research() {
        true => "- Change no file. What you print at the end is the result, and the checks read it.\n".into(),
        false => format!(
            "- Change only: {}.{} Leave the work in the folder; it is committed for you.\n",
            order.spec.files.join(", "),
            if dossier.allows_changelog { " You may also add to the changelog." } else { "" },
        ),
    };
    if order.spec.sealed.is_some() {
        text += "- Sealed tests, which you cannot see, are laid over the work and have to pass. Meet the Objective in \
                 general. You are told only the names of those that fail.\n";
    }
    for command in dossier.required.iter().filter(|_| !order.spec.is_research()) {
        text += &format!("- This has to go on passing too: {command}\n");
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

pub fn review(agent: &str, order: &Order, dossier: &Dossier) -> String {
    let (id, worker) = (&order.id, order.worker().unwrap_or_default());
    format!(
        "You are {agent}, asked to review the work of {worker} on order {id}. The current folder holds that work, and is \
         read-only. The order's checks have passed. Judge what they cannot: the Objective, and each criterion with no \
         check.\n\n{}\n{}{}\n# Your answer\n\nReport what you found. Make the last line of the report either \
         `OUTCOME: fail <why>` or `OUTCOME: pass`. Without one of those, the review counts for nothing.\n",
        dossier.text.trim_end(),
        proved(order),
        sections(dossier),
    )
}

/// What the latest verdict showed, besides what stands against the work.
fn proved(order: &Order) -> String {
    let Some(judged) = order.verdict.as_ref().map(|verdict| &verdict.judgement) else { return String::new() };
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

fn sections(dossier: &Dossier) -> String {
    let kinds = [("Input: ", &dossier.inputs), ("Mail ", &dossier.mail), ("", &dossier.more)];
    let section = |kind, (heading, text): &(String, String)| {
        format!("\n# {kind}{}\n\n{}", one_line(heading, 300), fenced(text))
    };
    kinds.into_iter().flat_map(|(kind, list)| list.iter().map(move |entry| section(kind, entry))).collect()
}

fn findings(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let paths = finding
            .location()
            .into_iter()
            .chain(finding.paths.iter().skip(finding.line.iter().len()).cloned());
        let paths = one_line(&paths.collect::<Vec<_>>().join(", "), 10_000);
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
