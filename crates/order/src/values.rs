//! Reads the sections that hold one value or plain prose: Objective, Review, Domain, Then, Branching.

use super::inline::{self, Span, WRAP};
use super::items::Item;
use super::label::Section;
use super::outline::Block;
use super::source::Kind;
use super::vars::Vars;
use super::{Report, acceptance, check, quoted};

/// Wrapped lines are joined. Paragraphs, lists and code keep their breaks.
pub fn objective(block: &Block) -> String {
    let solid: Vec<_> =
        block.body.iter().filter(|line| !matches!(line.kind, Kind::Blank | Kind::Rule)).collect();
    if let [open, code @ .., _] = &solid[..]
        && block.value().is_empty()
        && open.kind == Kind::Fence
        && code.iter().all(|line| line.kind == Kind::Code)
    {
        return code.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    }
    let mut text = inline::prose(block.value());
    let mut previous = Kind::Text;
    for line in block.body {
        let bullet = inline::bullet(&line.text);
        let (gap, words) = match (previous, line.kind) {
            (_, Kind::Blank | Kind::Rule | Kind::Wrapper) => ("", String::new()),
            (_, Kind::Text) if text.is_empty() && solid.len() == 1 => {
                ("", inline::prose(bullet.unwrap_or(&line.text)))
            }
            (Kind::Text, Kind::Text) if bullet.is_none() => (" ", inline::prose(&line.text)),
            (Kind::Blank, _) => ("\n\n", line.text.clone()),
            _ => ("\n", line.text.clone()),
        };
        text.extend([if text.is_empty() { "" } else { gap }, &words]);
        previous = line.kind;
    }
    text
}

/// The one entry of a section, unless it says "none". Paragraphs below it are notes.
fn only<'a>(items: &'a [Item], section: Section, vars: &Vars, report: &mut Report) -> Option<&'a Item> {
    let (first, others) = items.split_first()?;
    let mut apart = false;
    for other in others {
        apart |= other.apart;
        let is_sentence = other.text.contains(' ') && !other.text.starts_with('`');
        if other.bulleted || !apart && !is_sentence {
            report.refuse(
                other.line,
                format!("{section:?} takes one value, and this is a second"),
                section.example(),
            );
        } else {
            other.warn_unread(report);
        }
    }
    (!inline::says_none(&vars.fill(&first.text))).then_some(first)
}

/// The value of Review or Domain.
pub fn name(items: &[Item], section: Section, vars: &Vars, report: &mut Report) -> Option<String> {
    let item = only(items, section, vars, report)?;
    let text = item.text.replace(WRAP, " ");
    if let Some(span) = inline::code(&text).filter(|span| span.literal && span.length == text.len()) {
        return Some(vars.fill(&span.content));
    }
    let is_remark = |at: &usize| {
        let rest = &text[at + 1..];
        inline::starts_aside(rest) || rest.starts_with(['(', '[']) && inline::after_remark(rest).is_some()
    };
    let end = text.match_indices(' ').map(|(at, _)| at).take(8).find(is_remark).unwrap_or(text.len());
    let name = vars.fill(&text[..end]);
    let name = name.trim_matches(|c: char| !c.is_alphanumeric() && !"+#{}<>".contains(c));
    let name = name.strip_prefix("by ").map_or(name, |rest| rest.trim_start_matches(['@', '`']));
    let most_words = if section == Section::Review { 1 } else { 3 };
    if name.is_empty()
        || name.split(' ').count() > most_words
        || name.contains([',', ';', ':', '`', '<'])
        || name.contains(char::is_control)
    {
        report.refuse(
            item.line,
            format!("{section:?} takes one name, not {}", quoted(&text)),
            section.example(),
        );
    }
    Some(name.to_owned())
}

pub fn then(items: &[Item], vars: &Vars, report: &mut Report) -> Option<String> {
    let item = only(items, Section::Then, vars, report)?;
    let text =
        check::word_at(&item.text).filter(|(word, _)| *word == "run").map_or(&*item.text, |(_, rest)| rest);
    let pieces: Vec<_> = inline::stretches(text).collect();
    let spans: Vec<_> = pieces.iter().filter(|(.., is_code)| *is_code).collect();
    let unclosed = pieces.iter().any(|(_, stretch, is_code)| !is_code && stretch.contains('`'));
    // Whatever is read here gets run, so "tell the team about `deploy.sh`" must not pass for a command.
    let introduces = |words: &str| {
        let words = words.trim_end().to_lowercase();
        words.is_empty() || words.ends_with([':', '.']) || words == "run"
    };
    let command = match spans[..] {
        _ if unclosed => None,
        [(at, stretch, _)] if introduces(&text[..*at]) => inline::code(stretch),
        [] => inline::enclosed(text).filter(|span| span.length == text.len()).or_else(|| {
            let command = check::bare_command(text).filter(|_| !text.contains(WRAP))?;
            Some(Span { content: command.to_owned(), literal: false, length: command.len() })
        }),
        _ => None,
    };
    if command.is_none() {
        let cause = format!("Then takes one command in backticks, not {}", quoted(text));
        report.refuse(item.line, cause, Section::Then.example());
    }
    Some(acceptance::command(&command?, item.line, vars, report))
}

pub fn branching(items: &[Item], vars: &Vars) -> Vec<String> {
    let has_list = items.iter().any(|item| item.bulleted);
    let entries =
        items.iter().enumerate().filter(|(at, item)| item.bulleted || !has_list && (*at == 0 || !item.apart));
    let advice = entries.filter(|(_, item)| !inline::says_none(&item.text));
    advice.map(|(_, item)| vars.fill(&inline::prose(&item.text))).collect()
}
