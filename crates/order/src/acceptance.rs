//! Reads the Acceptance section into criteria, and enforces the rules on prose and `keep:`.

use counterfoil_model::spec::{Check, Criterion};

use super::check::{self, ParsedCheck};
use super::inline::{self, Span};
use super::items::Item;
use super::vars::Vars;
use super::{Diagnostics, MAX_CRITERIA, REPORT_PATH, paths, quoted};

const CHECK_OR_REVIEW: &str = "- The tests pass. run: `cargo test`\nor name a reviewer:\n**Review:** winnie";

/// `line` is that of the section's label, and `reviewed` says whether the order has a Review.
pub fn read(
    items: Vec<Item>,
    line: usize,
    reviewed: bool,
    vars: &Vars,
    diag: &mut Diagnostics,
) -> Vec<Criterion> {
    let errors_before = diag.error_count;
    let mut criteria = Vec::new();
    for item in group_bullets(items, diag) {
        let bullet = match check::read(&item.text) {
            Ok(bullet) => bullet,
            Err(error) => {
                diag.error(item.line, error.cause, error.example);
                continue;
            }
        };
        if bullet.checks.is_empty() {
            let text = vars.fill(&inline::prose(&item.text));
            if !reviewed {
                let why = bullet.warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
                let cause =
                    format!("{} has no check, and the order has no Review to judge it{why}", quoted(&text));
                diag.error(item.line, cause, CHECK_OR_REVIEW);
            }
            criteria.push(Criterion { text, check: None });
        }
        bullet.warnings.iter().for_each(|warning| diag.warn(item.line, warning));
        for parsed in bullet.checks {
            let check = build_check(&parsed, item.line, vars, diag);
            criteria.push(Criterion { text: vars.fill(&parsed.text), check });
        }
    }
    if diag.error_count == errors_before {
        validate_criteria(&criteria, line, reviewed, diag);
    }
    criteria
}

fn validate_criteria(criteria: &[Criterion], line: usize, reviewed: bool, diag: &mut Diagnostics) {
    let count = criteria.len();
    if count == 0 {
        diag.error(line, "Acceptance has no bullets", check::example("run"));
    } else if count > MAX_CRITERIA {
        let cause = format!("Acceptance has {count} criteria, more than the limit of {MAX_CRITERIA}");
        diag.error(line, cause, "- All the pages pass. run: `sh scripts/check-pages.sh`");
    } else if !reviewed
        && !diag.has_sealed_tests
        && criteria.iter().all(|criterion| matches!(criterion.check, Some(Check::Keep { .. })))
    {
        let cause = "every check is `keep:`, so none can show that the work was done; add one that fails \
                     without it, or a Review";
        diag.error(line, cause, CHECK_OR_REVIEW);
    } else if !(3..=5).contains(&count) {
        let bullets = if count == 1 { "bullet" } else { "bullets" };
        diag.warn(line, format!("Acceptance has {count} {bullets}; 3 to 5 usually work best"));
    }
}

/// Joins each check to its description, and skips the paragraphs around a list.
fn group_bullets(items: Vec<Item>, diag: &mut Diagnostics) -> Vec<Item> {
    let has_list = items.iter().any(|item| item.bulleted);
    let mut bullets: Vec<Item> = Vec::new();
    // Only its first line tells whether a bullet is waiting for a check, so each is read once.
    let mut waiting = false;
    for item in items {
        let starts_check = check::keyword_at(&item.text).is_some();
        let is_prose = check::read(&item.text).is_ok_and(|bullet| bullet.checks.is_empty());
        let belongs = bullets.last().is_some_and(|last| match (item.indent > last.indent, item.bulleted) {
            (true, true) if last.bulleted => {
                let is_code =
                    inline::code_span(&item.text).is_some_and(|span| span.length == item.text.len());
                waiting || is_code || is_prose && inline::after_remark(&item.text).is_some()
            }
            (_, false) => waiting && (starts_check || last.text.ends_with(':') && item.text.starts_with('`')),
            _ => false,
        });
        match bullets.last_mut() {
            Some(last) if belongs => {
                last.join(&item.text);
                waiting = false;
            }
            _ if is_prose && has_list && !item.bulleted => item.warn_ignored(diag),
            _ => {
                waiting = !check::contains_check(&item.text);
                bullets.push(item);
            }
        }
    }
    bullets
}

fn build_check(parsed: &ParsedCheck, line: usize, vars: &Vars, diag: &mut Diagnostics) -> Option<Check> {
    let first = parsed.arguments.first()?;
    Some(match parsed.keyword {
        "exists" => Check::Exists { path: check_path(parsed, line, vars, diag)? },
        "absent" => Check::Absent { path: check_path(parsed, line, vars, diag)? },
        "contains" => {
            let text = fill_argument(&parsed.arguments.get(1)?.content, line, vars, diag);
            Check::Contains { path: check_path(parsed, line, vars, diag)?, text }
        }
        "receipt" => Check::Receipt { path: check_path(parsed, line, vars, diag)?, keys: Vec::new() },
        "test" => Check::Test { command: clean_command(first, line, vars, diag) },
        "keep" => Check::Keep { command: clean_command(first, line, vars, diag) },
        _ => Check::Run { command: clean_command(first, line, vars, diag) },
    })
}

fn fill_argument(argument: &str, line: usize, vars: &Vars, diag: &mut Diagnostics) -> String {
    let filled = vars.fill(argument);
    if filled.trim().is_empty() {
        diag.error(line, format!("{} is empty", quoted(argument)), check::example("run"));
    } else if filled.contains('\0') {
        diag.error(line, "this argument contains a zero byte", check::example("run"));
    }
    filled
}

fn check_path(parsed: &ParsedCheck, line: usize, vars: &Vars, diag: &mut Diagnostics) -> Option<String> {
    let typed = vars.fill(&parsed.arguments.first()?.content);
    if !["$FOIL_REPORT", "${FOIL_REPORT}"].contains(&typed.trim_matches(['"', ' '])) {
        return paths::normalize(&typed, line, check::example(parsed.keyword), diag);
    }
    if parsed.keyword == "absent" {
        let cause = "a report is never absent; it can be the path of `exists:` or `contains:`";
        diag.error(line, cause, "- The report names a cause. contains: `$FOIL_REPORT` `Cause:`");
    }
    Some(REPORT_PATH.to_owned())
}

/// Curly quotes in a command that has no straight ones were put there by a word processor.
pub fn clean_command(typed: &Span, line: usize, vars: &Vars, diag: &mut Diagnostics) -> String {
    let mut command = typed.content.clone();
    if !typed.literal {
        command = command.trim().to_owned();
        let mut curly = vec![(['“', '”'], "\""), (['‘', '’'], "'")];
        curly.retain(|(marks, _)| marks.iter().all(|mark| command.contains(*mark)));
        if !curly.is_empty() && !command.contains(['"', '\'']) {
            command = curly.into_iter().fold(command, |text, (marks, plain)| text.replace(marks, plain));
            diag.warn(line, "curly quotes in the command are read as straight ones");
        }
    }
    fill_argument(&command, line, vars, diag)
}
