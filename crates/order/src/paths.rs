//! Reads the paths under Files and Inputs, and leaves out the remarks around them.

use std::collections::HashSet;

use counterfoil_model::scope;

use super::inline::{self, WRAP, is_path_like};
use super::items::Item;
use super::label::{Section, in_list};
use super::vars::Vars;
use super::{Diagnostics, check, quoted};

/// A path under one of these is absolute. Any other leading slash means the repository's root.
const MACHINE_ROOTS: &str = "etc|home|Users|root|tmp|var|usr|opt|mnt|media|private|Volumes|dev|proc|sys|srv|run|\
    work|workspace|workspaces|repo|path|absolute|abs";

const VERBS: &str =
    "create|new|add|modify|edit|update|change|delete|remove|rename|move|only|test|tests|source|docs";
const NEGATIONS: &str = "not|no|don't|never|except|excluding|nothing|without";
const FILLERS: &str = "the|a|an|all|any|every|everything|anything|whatever|in|under|of|for|see|and|or|to";
const PLACEHOLDERS: &str = "tbd|todo|any|all|everything|...|…";

/// A path with more spaces than this needs backticks.
const MAX_PATH_WORDS: usize = 12;

/// The normal form of one path, which must stay inside the repository.
pub fn normalize(typed: &str, line: usize, example: &str, diag: &mut Diagnostics) -> Option<String> {
    let rooted = typed.trim().strip_prefix(['/', '\\']);
    let first = rooted.unwrap_or(typed).split(['/', '\\']).next().unwrap_or_default();
    let from_variable =
        rooted.is_none() && in_list("$HOME|${HOME}|$PWD|${PWD}|$TMPDIR|$FOIL_REPORT|~", first);
    if from_variable || rooted.is_some() && (first.is_empty() || in_list(MACHINE_ROOTS, first)) {
        let cause =
            format!("{} is an absolute path, and paths start at the repository's root", quoted(typed));
        diag.error(line, cause, example);
        return None;
    }
    let path = scope::normalize(typed).map_err(|bad| diag.error(line, bad.to_string(), example)).ok()?;
    if rooted.is_some() {
        let warning = format!("{} is read from the repository's root, as {}", quoted(typed), quoted(&path));
        diag.warn(line, warning);
    }
    Some(path)
}

/// `line` is that of the section's label. The list is empty for `none`.
pub fn read(
    items: &[Item],
    section: Section,
    line: usize,
    vars: &Vars,
    diag: &mut Diagnostics,
) -> Vec<String> {
    let errors_before = diag.error_count;
    let mut list = PathList { section, vars, paths: Vec::new(), none: None, parent: None };
    let has_bullets = items.iter().any(|item| item.bulleted);
    items.iter().for_each(|item| list.add(item, has_bullets, diag));
    let (mut paths, mut seen) = (list.paths, HashSet::new());
    paths.retain(|path| seen.insert(path.clone()));
    if let Some(line) = list.none.filter(|_| !paths.is_empty()) {
        diag.error(line, format!("{section:?} says none, and also lists paths"), section.example());
    } else if list.none.is_none()
        && paths.is_empty()
        && section == Section::Files
        && diag.error_count == errors_before
    {
        let cause = "Files lists no path; for research that changes no file, write `Files: none`";
        diag.error(line, cause, section.example());
    }
    paths
}

struct PathList<'a> {
    section: Section,
    vars: &'a Vars<'a>,
    paths: Vec<String>,
    /// The line that says "none".
    none: Option<usize>,
    /// The indent and path, as typed, of the bullet that the next may be nested under.
    parent: Option<(usize, String)>,
}

impl PathList<'_> {
    fn add(&mut self, item: &Item, has_bullets: bool, diag: &mut Diagnostics) {
        let (section, text) = (self.section, item.text.replace(WRAP, " "));
        self.parent.take_if(|(indent, _)| item.indent <= *indent || !item.bulleted);
        let started = self.none.is_some() || !self.paths.is_empty();
        // Text under a path, or in a paragraph beside the list, is a remark unless it is clearly a path.
        let is_remark =
            self.parent.is_some() || !item.bulleted && (has_bullets || item.after_blank && started);
        let is_check =
            check::keyword_at(&text).is_none_or(|(word, _)| word != "test") && check::contains_check(&text);
        if inline::says_none(&self.vars.fill(&text)) {
            self.none = self.none.or((!is_remark || !started).then_some(item.line));
        } else if is_check {
            let cause = format!("this check is under {section:?}; move it to Acceptance");
            diag.error(item.line, cause, Section::Acceptance.example());
        } else if let Some((found, remark)) = parse_entry(&text) {
            let is_set_apart = is_remark && (item.after_blank || self.parent.is_some());
            if is_set_apart && !found.iter().any(|path| is_path_like(path)) {
                return item.warn_ignored(diag);
            } else if remark.split(' ').any(|word| is_path_like(word) || in_list(NEGATIONS, word)) {
                diag.warn(item.line, format!("{} is read as a remark, and changes no scope", quoted(remark)));
            }
            self.push_paths(found, item, diag);
        } else if is_remark || text.ends_with(':') || is_negative(&text) {
            item.warn_ignored(diag);
        } else {
            let advice = "put each path in backticks, and remarks in brackets";
            diag.error(item.line, format!("{} is not a path; {advice}", quoted(&text)), section.example());
        }
    }

    /// A name nested under a folder, as in a drawn tree, is inside that folder.
    fn push_paths(&mut self, found: Vec<String>, item: &Item, diag: &mut Diagnostics) {
        let folder = self.parent.as_ref().map(|(_, path)| path.as_str()).filter(|path| path.ends_with('/'));
        for path in &found {
            let folder = folder.filter(|_| !path.contains('/')).unwrap_or_default();
            let typed = self.vars.fill(&format!("{folder}{path}"));
            self.paths.extend(normalize(&typed, item.line, self.section.example(), diag));
        }
        if item.bulleted && self.parent.is_none() {
            self.parent = found.into_iter().next().map(|path| (item.indent, path));
        }
    }
}

fn is_negative(text: &str) -> bool {
    text.split(' ').take(3).any(|word| in_list(NEGATIONS, &word.trim_matches(['*', ':']).to_lowercase()))
}

/// The paths in one entry, and any words after them that are not marked as a remark.
fn parse_entry(text: &str) -> Option<(Vec<String>, &str)> {
    let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let list = list.filter(|list| {
        !list.contains(']') && list.split(',').all(|path| is_path_like(path) && !path.trim().contains(' '))
    });
    let (mut found, mut rest) = (Vec::new(), without_verb(list.unwrap_or(text)));
    loop {
        rest = rest.trim_start_matches([' ', ',', ';']);
        let renamed = ["-> ", "→ "].iter().find_map(|arrow| rest.strip_prefix(arrow));
        let renamed = renamed.filter(|to| !to.contains(' ') && is_path_like(to));
        let joined = ["and ", "& ", "+ "].iter().find_map(|connector| rest.strip_prefix(connector));
        rest = renamed.or(joined).filter(|_| !found.is_empty()).unwrap_or(rest);
        if rest.is_empty() || !found.is_empty() && (rest == "." || inline::starts_comment(rest)) {
            return Some((found, ""));
        } else if let Some(after) = inline::after_remark(rest) {
            rest = after;
        } else if let Some((path, after)) = delimited_path(rest).or_else(|| bare_path(rest, found.is_empty()))
        {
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
    if in_list(VERBS, &verb) && introduces { rest } else { text }
}

/// A path in backticks, quotes, bold or a link.
fn delimited_path(text: &str) -> Option<(String, &str)> {
    if let Some(span) = inline::enclosed(text) {
        return Some((span.content, &text[span.length..]));
    }
    if let Some(rest) = text.strip_prefix("**") {
        let (inner, after) = rest.split_once("**")?;
        let is_bold =
            inner.starts_with(|c: char| c.is_alphanumeric() || c == '`') && !inner.ends_with(['/', ':']);
        return is_bold.then(|| (inner.trim_matches('`').to_owned(), after));
    }
    let (words, rest) = text.strip_prefix('[')?.split_once("](")?;
    let (words, (target, after)) = (words.trim_matches('`'), rest.split_once(')')?);
    let path = if is_path_like(words) && !target.ends_with(words) { words } else { target };
    Some((path.to_owned(), after))
}

/// A path without delimiters, and what follows it.
fn bare_path(text: &str, first: bool) -> Option<(String, &str)> {
    let path = path_in_phrase(phrase(text))?;
    let without_full_stop =
        path.strip_suffix('.').filter(|rest| rest.ends_with(|c: char| c.is_alphanumeric() || c == '*'));
    let name = without_full_stop.or(path.strip_suffix(':')).unwrap_or(path);
    let is_word =
        path.ends_with(['!', ':']) || in_list(PLACEHOLDERS, &name.to_lowercase()) || !first && name == "etc";
    let is_prose = name.is_empty() || name.contains('`') || is_word && !is_path_like(name);
    (!is_prose).then(|| (name.to_owned(), &text[name.len()..]))
}

/// The text up to the next comma or remark. Commas in braces belong to a glob.
fn phrase(text: &str) -> &str {
    let (mut depth, mut spaces) = (0_usize, 0);
    for (at, mark) in text.match_indices(['{', '}', ',', ';', ' ']) {
        let next = &text[at + 1..];
        spaces += usize::from(mark == " ");
        match mark {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            _ if spaces > MAX_PATH_WORDS => return text[..at].trim_end(),
            _ if depth > 0 => {}
            " " if !inline::starts_comment(next) && inline::after_remark(next).is_none() => {}
            _ => return text[..at].trim_end(),
        }
    }
    text
}

/// The first word, if it is a path by itself; else the whole phrase, if it ends in a file name and is not
/// a sentence.
fn path_in_phrase(phrase: &str) -> Option<&str> {
    let words: Vec<_> = phrase.split(' ').collect();
    let [head, next, ..] = words[..] else { return Some(phrase) };
    let is_whole = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or_default();
        word.ends_with(['/', '*', ':']) || name.trim_end_matches('.').contains('.')
    };
    let is_filler = |word: &&str| [FILLERS, NEGATIONS].iter().any(|list| in_list(list, &word.to_lowercase()));
    let several = words.iter().all(|word| word.contains('/'));
    if head.contains('{') && !head.contains('}') {
        Some(phrase)
    } else if is_path_like(head) && (is_whole(head) || several || is_filler(&next)) {
        Some(head)
    } else {
        let is_short = words.len() <= 3 || head.contains('/');
        (is_short && is_whole(words[words.len() - 1]) && !words.iter().any(is_filler)).then_some(phrase)
    }
}
