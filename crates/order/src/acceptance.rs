//! Reads the Acceptance section into criteria, and holds them to the rules on prose and `keep:`.

use counterfoil_model::spec::{Check, Criterion};

use super::check::{self, Found};
use super::inline::{self, Span};
use super::items::Item;
use super::vars::Vars;
use super::{MAX_CRITERIA, REPORT_PATH, Report, paths, quoted};

const WITH_A_REVIEW: &str = "- The tests pass. run: `cargo test`\nor name a reviewer:\n**Review:** winnie";

/// `line` is the section's own, and `reviewed` says whether the order has a Review.
pub fn read(
    items: Vec<Item>,
    line: usize,
    reviewed: bool,
    vars: &Vars,
    report: &mut Report,
) -> Vec<Criterion> {
    let refusals = report.refusals;
    let mut criteria = Vec::new();
    for item in bullets(items, report) {
        let bullet = match check::read(&item.text) {
            Ok(bullet) => bullet,
            Err(fault) => {
                report.refuse(item.line, fault.cause, fault.example);
                continue;
            }
        };
        if bullet.checks.is_empty() {
            let text = vars.fill(&inline::prose(&item.text));
            if !reviewed {
                let doubt = bullet.doubts.first().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
                let cause =
                    format!("{} has no check, and the order has no Review to judge it{doubt}", quoted(&text));
                report.refuse(item.line, cause, WITH_A_REVIEW);
            }
            criteria.push(Criterion { text, check: None });
        }
        bullet.doubts.iter().for_each(|doubt| report.warn(item.line, doubt));
        for found in bullet.checks {
            let check = finish(&found, item.line, vars, report);
            criteria.push(Criterion { text: vars.fill(&found.text), check });
        }
    }
    if report.refusals == refusals {
        judge_whole(&criteria, line, reviewed, report);
    }
    criteria
}

fn judge_whole(criteria: &[Criterion], line: usize, reviewed: bool, report: &mut Report) {
    let count = criteria.len();
    if count == 0 {
        report.refuse(line, "Acceptance has no bullets", check::example("run"));
    } else if count > MAX_CRITERIA {
        let cause = format!("Acceptance has {count} criteria, more than the limit of {MAX_CRITERIA}");
        report.refuse(line, cause, "- All the pages pass. run: `sh scripts/check-pages.sh`");
    } else if !reviewed
        && !report.has_sealed_tests
        && criteria.iter().all(|criterion| matches!(criterion.check, Some(Check::Keep { .. })))
    {
        let cause = "every check is `keep:`, so none can show that the work was done; add one that fails \
                     without it, or a Review";
        report.refuse(line, cause, WITH_A_REVIEW);
    } else if !(3..=5).contains(&count) {
        let bullets = if count == 1 { "bullet" } else { "bullets" };
        report.warn(line, format!("Acceptance has {count} {bullets}; 3 to 5 usually serve best"));
    }
}

/// Joins each check to the words it belongs to, and sets aside the paragraphs around a list.
fn bullets(items: Vec<Item>, report: &mut Report) -> Vec<Item> {
    let has_list = items.iter().any(|item| item.bulleted);
    let mut bullets: Vec<Item> = Vec::new();
    // Only its first line tells whether a bullet is waiting for a check, so each is read once.
    let mut waiting = false;
    for item in items {
        let starts_check = check::word_at(&item.text).is_some();
        let is_prose = check::read(&item.text).is_ok_and(|bullet| bullet.checks.is_empty());
        let belongs = bullets.last().is_some_and(|last| match (item.indent > last.indent, item.bulleted) {
            (true, true) if last.bulleted => {
                let is_code = inline::code(&item.text).is_some_and(|span| span.length == item.text.len());
                waiting || is_code || is_prose && inline::after_remark(&item.text).is_some()
            }
            (_, false) => waiting && (starts_check || last.text.ends_with(':') && item.text.starts_with('`')),
            _ => false,
        });
        match bullets.last_mut() {
            Some(last) if belongs => last.join(&item.text),
            _ if is_prose && has_list && !item.bulleted => {
                item.warn_unread(report);
                continue;
            }
            _ => {
                waiting = !check::holds_one(&item.text);
                bullets.push(item);
                continue;
            }
        }
        waiting = false;
    }
    bullets
}

fn finish(found: &Found, line: usize, vars: &Vars, report: &mut Report) -> Option<Check> {
    let first = found.arguments.first()?;
    Some(match found.word {
        "exists" => Check::Exists { path: path(found, line, vars, report)? },
        "absent" => Check::Absent { path: path(found, line, vars, report)? },
        "contains" => {
            let text = filled(&found.arguments.get(1)?.content, line, vars, report);
            Check::Contains { path: path(found, line, vars, report)?, text }
        }
        "receipt" => Check::Receipt { path: path(found, line, vars, report)?, keys: Vec::new() },
        "test" => Check::Test { command: command(first, line, vars, report) },
        "keep" => Check::Keep { command: command(first, line, vars, report) },
        _ => Check::Run { command: command(first, line, vars, report) },
    })
}

fn filled(argument: &str, line: usize, vars: &Vars, report: &mut Report) -> String {
    let filled = vars.fill(argument);
    if filled.trim().is_empty() {
        report.refuse(line, format!("{} is empty", quoted(argument)), check::example("run"));
    } else if filled.contains('\0') {
        report.refuse(line, "this argument holds a zero byte", check::example("run"));
    }
    filled
}

fn path(found: &Found, line: usize, vars: &Vars, report: &mut Report) -> Option<String> {
    let typed = vars.fill(&found.arguments.first()?.content);
    if !["$FOIL_REPORT", "${FOIL_REPORT}"].contains(&typed.trim_matches(['"', ' '])) {
        return paths::normal(&typed, line, check::example(found.word), report);
    }
    if found.word == "absent" {
        let example = "- The report names a cause. contains: `$FOIL_REPORT` `Cause:`";
        report.refuse(
            line,
            "a report is never absent; it can be the path of `exists:` or `contains:`",
            example,
        );
    }
    Some(REPORT_PATH.to_owned())
}

/// Curly quotes in a command that has no straight ones are a word processor's doing.
pub fn command(typed: &Span, line: usize, vars: &Vars, report: &mut Report) -> String {
    let mut command = typed.content.clone();
    if !typed.literal {
        command = command.trim().to_owned();
        let paired = |marks: [char; 2]| command.contains(marks[0]) && command.contains(marks[1]);
        let curly = [(['“', '”'], "\""), (['‘', '’'], "'")]
            .map(|(marks, plain)| paired(marks).then_some((marks, plain)));
        if curly.iter().any(Option::is_some) && !command.contains(['"', '\'']) {
            command =
                curly.into_iter().flatten().fold(command, |text, (marks, plain)| text.replace(marks, plain));
            report.warn(line, "curly quotes in the command are read as straight ones");
        }
    }
    filled(&command, line, vars, report)
}
