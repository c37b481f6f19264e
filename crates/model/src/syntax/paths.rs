//! Reads the paths under Files and Inputs, and leaves out the remarks around them.

use std::collections::HashSet;

use super::inline::{self, WRAP, is_path_like};
use super::items::Item;
use super::label::{Section, listed};
use super::vars::Vars;
use super::{Report, check, quoted};
use crate::scope;

/// A path that starts in one of these is the machine's. Any other leading slash means the repository's root.
const MACHINE_ROOTS: &str = "etc|home|Users|root|tmp|var|usr|opt|mnt|media|private|Volumes|dev|proc|sys|srv|run|\
    work|workspace|workspaces|repo|path|absolute|abs";

const VERBS: &str =
    "create|new|add|modify|edit|update|change|delete|remove|rename|move|only|test|tests|source|docs";
const NEGATIONS: &str = "not|no|don't|never|except|excluding|nothing|without";
const FILLERS: &str = "the|a|an|all|any|every|everything|anything|whatever|in|under|of|for|see|and|or|to";

/// The normal form of one path, which must stay inside the repository.
pub fn normal(typed: &str, line: usize, example: &str, report: &mut Report) -> Option<String> {
    let rooted = typed.trim().strip_prefix(['/', '\\']);
    let first = rooted.unwrap_or(typed).split(['/', '\\']).next().unwrap_or_default();
    let from_variable = rooted.is_none() && listed("$HOME|${HOME}|$PWD|${PWD}|$TMPDIR|$FOIL_REPORT|~", first);
    if from_variable || rooted.is_some() && (first.is_empty() || listed(MACHINE_ROOTS, first)) {
        let cause =
            format!("{} is an absolute path, and paths start at the repository's root", quoted(typed));
        report.refuse(line, cause, example);
        return None;
    }
    let path = scope::normalize(typed).map_err(|bad| report.refuse(line, bad.to_string(), example)).ok()?;
    if rooted.is_some() {
        report.warn(
            line,
            format!("{} is read from the repository's root, as {}", quoted(typed), quoted(&path)),
        );
    }
    Some(path)
}

/// `line` is the section's own. The list is empty for `none`.
pub fn read(items: &[Item], section: Section, line: usize, vars: &Vars, report: &mut Report) -> Vec<String> {
    let (mut paths, mut seen, mut none) = (Vec::new(), HashSet::new(), None);
    let (refusals, has_list) = (report.refusals, items.iter().any(|item| item.bulleted));
    let mut parent: Option<(usize, String)> = None;
    for item in items {
        let text = item.text.replace(WRAP, " ");
        parent = parent.filter(|(indent, _)| item.indent > *indent && item.bulleted);
        // A sentence beside the list, or under one of its paths, is a remark.
        let aside = !item.bulleted && (has_list || item.apart && (none.is_some() || !paths.is_empty()))
            || parent.is_some();
        if inline::says_none(&vars.fill(&text)) && !(aside && !paths.is_empty()) {
            none = Some(item.line);
            continue;
        } else if check::word_at(&text).is_none_or(|(word, _)| word != "test") && check::holds_one(&text) {
            report.refuse(
                item.line,
                format!("this check is under {section:?}; move it to Acceptance"),
                Section::Acceptance.example(),
            );
            continue;
        }
        match entry(&text) {
            Some((found, _))
                if aside
                    && !text.starts_with('`')
                    && !found.iter().any(|path| is_path_like(path))
                    && (item.apart || parent.is_some() || text.contains(' ')) =>
            {
                item.warn_unread(report);
            }
            Some((found, remark)) => {
                if remark.split(' ').any(|word| is_path_like(word) || listed(NEGATIONS, word)) {
                    report.warn(
                        item.line,
                        format!("{} is read as a remark, and changes no scope", quoted(remark)),
                    );
                }
                let found = found
                    .iter()
                    .filter_map(|path| normal(&vars.fill(path), item.line, section.example(), report));
                let found: Vec<_> = found.collect();
                if let Some(first) = found.first().filter(|_| item.bulleted && parent.is_none()) {
                    parent = Some((item.indent, first.clone()));
                }
                paths.extend(found.into_iter().filter(|path| seen.insert(path.clone())));
            }
            None if aside || text.ends_with(':') || is_negative(&text) => item.warn_unread(report),
            None => {
                let cause = format!(
                    "{} is not a path; put each path in backticks, and remarks in brackets",
                    quoted(&text)
                );
                report.refuse(item.line, cause, section.example());
            }
        }
    }
    match none {
        Some(line) if !paths.is_empty() => {
            report.refuse(line, format!("{section:?} says none, and also lists paths"), section.example())
        }
        None if paths.is_empty() && section == Section::Files && report.refusals == refusals => {
            report.refuse(
                line,
                "Files lists no path; for research that changes no file, write `Files: none`",
                section.example(),
            );
        }
        _ => {}
    }
    paths
}

fn is_negative(text: &str) -> bool {
    text.split(' ').take(3).any(|word| listed(NEGATIONS, &word.trim_matches(['*', ':']).to_lowercase()))
}

/// The paths in one entry, and any words after them that are not marked as a remark.
fn entry(text: &str) -> Option<(Vec<String>, &str)> {
    let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let list = list.filter(|list| {
        !list.contains(']') && list.split(',').all(|path| is_path_like(path) && !path.trim().contains(' '))
    });
    let (mut found, mut rest) = (Vec::new(), without_verb(list.unwrap_or(text)));
    loop {
        rest = rest.trim_start_matches([' ', ',', ';']);
        let renamed = ["-> ", "→ "].iter().find_map(|arrow| rest.strip_prefix(arrow));
        let renamed = renamed.filter(|to| !to.contains(' ') && is_path_like(to));
        let joined = ["and ", "& ", "+ "].iter().find_map(|joint| rest.strip_prefix(joint));
        rest = renamed.or(joined).filter(|_| !found.is_empty()).unwrap_or(rest);
        if rest.is_empty() || !found.is_empty() && (rest == "." || inline::starts_aside(rest)) {
            return Some((found, ""));
        } else if let Some(after) = inline::after_remark(rest) {
            rest = after;
        } else if let Some((path, after)) = marked(rest).or_else(|| unmarked(rest, found.is_empty())) {
            found.push(path);
            rest = after;
            if rest.starts_with(' ') && !continues_list(rest.trim_start()) {
                return Some((found, rest.trim()));
            }
        } else {
            return (!found.is_empty()).then_some((found, rest));
        }
    }
}

fn continues_list(next: &str) -> bool {
    let word = next.split([' ', ',']).next().unwrap_or_default();
    !word.starts_with(char::is_alphabetic) || is_path_like(word) && word != "e.g." || word == "and"
}

fn without_verb(text: &str) -> &str {
    let Some((first, rest)) = text.split_once(' ') else { return text };
    let verb = first.trim_matches(['*', ':']).to_lowercase();
    let next = rest.split(' ').next().unwrap_or_default();
    let introduces = first.contains(':') && is_path_like(next) || next.starts_with('`') || next.contains('/');
    if listed(VERBS, &verb) && introduces { rest } else { text }
}

/// A path in backticks, quotes, bold or a link.
fn marked(text: &str) -> Option<(String, &str)> {
    if let Some(span) = inline::enclosed(text) {
        return Some((span.content, &text[span.length..]));
    }
    let (inner, after) = match text.strip_prefix("**") {
        Some(rest) => rest.split_once("**").filter(|(inner, _)| {
            inner.starts_with(|c: char| c.is_alphanumeric() || c == '`') && !inner.ends_with(['/', ':'])
        })?,
        None => {
            let (words, rest) = text.strip_prefix('[')?.split_once("](")?;
            let (target, after) = rest.split_once(')')?;
            (
                if is_path_like(words) && !target.ends_with(words.trim_matches('`')) {
                    words
                } else {
                    target
                },
                after,
            )
        }
    };
    Some((inner.trim_matches('`').to_owned(), after))
}

/// A path as it stands. It may hold spaces, if it ends in a file's name and reads as no sentence.
fn unmarked(text: &str, first: bool) -> Option<(String, &str)> {
    let mut depth = 0_usize;
    let end = text.char_indices().find(|&(at, c)| {
        depth = match c {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ => depth,
        };
        let next = &text[at + c.len_utf8()..];
        depth == 0
            && (matches!(c, ',' | ';')
                || c == ' ' && (inline::starts_aside(next) || inline::after_remark(next).is_some()))
    });
    let phrase = text[..end.map_or(text.len(), |(at, _)| at)].trim_end();
    let words: Vec<_> = phrase.split(' ').collect();
    let is_whole = |word: &str| {
        word.ends_with(['/', '*'])
            || word.rsplit('/').next().is_some_and(|name| name.trim_end_matches('.').contains('.'))
    };
    let is_filler = |word: &&str| [FILLERS, NEGATIONS].iter().any(|list| listed(list, &word.to_lowercase()));
    let path = match words[..] {
        [_] => phrase,
        [head, ..] if head.contains('{') && !head.contains('}') => phrase,
        [head, next, ..]
            if is_whole(head)
                || is_path_like(head)
                    && (next.contains('/') && words.iter().all(|word| word.contains('/'))
                        || is_filler(&next)
                        || next.ends_with(':')
                        || head.ends_with(':')) =>
        {
            head
        }
        [.., last]
            if is_whole(last)
                && !words.iter().any(is_filler)
                && (words.len() <= 3 || words[0].contains('/')) =>
        {
            phrase
        }
        _ => return None,
    };
    let stopped = path
        .strip_suffix(['.', ':'])
        .filter(|rest| rest.ends_with(|c: char| c.is_alphanumeric() || c == '*') || path.ends_with(':'));
    let name = stopped.unwrap_or(path);
    let is_prose = name.contains('`')
        || !is_path_like(name)
            && (name.ends_with('!')
                || !first && name == "etc"
                || path.ends_with(':')
                || listed("tbd|todo|any|all|everything", &name.to_lowercase()))
        || name == "..."
        || name == "…";
    (!is_prose && !name.is_empty()).then(|| (name.to_owned(), &text[name.len()..]))
}
