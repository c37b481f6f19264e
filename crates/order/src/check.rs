//! Finds the checks in one bullet, and tells them from prose that happens to use their words.
//!
//! Arguments come out as typed. `acceptance` fills their variables and normalises their paths.

use counterfoil_model::text;

use super::inline::{self, Span, WRAP};
use super::label::in_list;
use super::{MAX_CRITERIA, quoted};

const KEYWORDS: [&str; 7] = ["exists", "absent", "contains", "run", "test", "keep", "receipt"];

/// Words that people write in place of a check's keyword.
const SYNONYMS: [(&str, &str); 4] = [
    ("run", "cmd|command|exec|execute|shell|bash|check|verify"),
    ("exists", "present"),
    ("absent", "missing|deleted|removed|gone"),
    ("contains", "includes|grep|matches"),
];

/// Real words that would otherwise be taken for a typo of a keyword.
const NOT_TYPOS: &str =
    "text|rest|best|fun|deep|recipe|container|containers|constrains|agent|assert|exit|cont";

/// Text without backticks counts as a command if it starts with one of these, or has shell syntax.
const PROGRAMS: &str = "sh|bash|zsh|make|just|cargo|npm|npx|pnpm|yarn|bun|deno|node|python|python3|pytest|uv|\
    poetry|tox|ruff|mypy|go|mvn|gradle|dotnet|swift|mix|bundle|rake|ruby|php|composer|git|grep|rg|test|diff|cmp|\
    echo|cat|ls|cd|true|false|exit|sleep|touch|docker|cmake|ctest|tsc|eslint|jest|vitest|foil";

const SENTENCE_STARTS: &str = "the|a|an|it|its|all|every|each|no|this|that|these|we|you|they|there|when|\
    nothing|everything|should|must|manual|manually|existing|see|todo|tbd";

/// Words after which "test" and "run" are nouns.
const ARTICLES: &str = "a|an|the|one|this|each|every|new|first|second|unit|regression|integration|failing";

/// Arguments, and the text that follows them.
type Arguments<'a> = (Vec<Span>, &'a str);

type Result<T> = std::result::Result<T, CheckError>;

/// One check, with the words that describe it.
#[derive(Debug)]
pub struct ParsedCheck {
    pub text: String,
    pub keyword: &'static str,
    /// One argument, or for `contains` two.
    pub arguments: Vec<Span>,
}

#[derive(Debug, Default)]
pub struct Bullet {
    pub checks: Vec<ParsedCheck>,
    /// About text that was read as prose, but may have been meant as a check.
    pub warnings: Vec<String>,
}

/// A check that cannot be read.
#[derive(Debug)]
pub struct CheckError {
    pub cause: String,
    pub example: &'static str,
}

pub fn example(keyword: &str) -> &'static str {
    match keyword {
        "exists" => "- The page is there. exists: `docs/guide.md`",
        "absent" => "- The old page is gone. absent: `docs/old.md`",
        "contains" => "- It names the version. contains: `docs/guide.md` `version 2`",
        "test" => "- The new test passes. test: `cargo test empty_file`",
        "receipt" => "- The service was called. receipt: `proof.json`",
        "keep" => "- Nothing else broke. keep: `cargo test`",
        _ => "- The tests pass. run: `cargo test`",
    }
}

/// The word and colon that `text` starts with, in any emphasis, and what follows them.
fn split_label(text: &str) -> Option<(String, &str)> {
    let start = text.trim_start_matches(['*', '_']);
    let (word, rest) = start.split_at(start.find(|c: char| !c.is_ascii_alphabetic())?);
    let rest = rest.trim_start_matches(['*', '_']);
    let rest = rest.strip_prefix(' ').unwrap_or(rest).strip_prefix([':', '：'])?;
    let marks = &text[..text.len() - start.len()];
    (!word.is_empty() && !rest.starts_with(':'))
        .then(|| (word.to_ascii_lowercase(), rest.strip_prefix(marks).unwrap_or(rest).trim_start()))
}

/// The keyword that `text` starts with, and what follows its colon.
pub fn keyword_at(text: &str) -> Option<(&'static str, &str)> {
    let (typed, rest) = split_label(text)?;
    KEYWORDS.into_iter().find(|keyword| *keyword == typed).map(|keyword| (keyword, rest))
}

pub fn contains_check(text: &str) -> bool {
    text.len() <= super::MAX_BULLET_BYTES && read(text).is_ok_and(|bullet| !bullet.checks.is_empty())
}

pub fn read(text: &str) -> Result<Bullet> {
    if inline::has_unclosed_backtick(text) {
        let cause =
            "a backtick is never closed; put code that contains backticks in double backticks".to_owned();
        return Err(CheckError { cause, example: "- It prints the date. run: `` test -n \"`date`\" ``" });
    }
    let text = &unwrap_checks(text);
    let (mut bullet, mut from, mut at) = (Bullet::default(), 0, 0);
    while let Some(c) = text[at..].chars().next() {
        let (before, here) = (&text[from..at], &text[at..]);
        if (c.is_ascii_alphabetic() || c == '*' || c == '_')
            && starts_word(before)
            && let Some(rest) = read_check_at(before, here, &mut bullet)?
        {
            at = text.len() - rest.len();
            from = at;
        } else {
            at += inline::code_span(here).map_or(c.len_utf8(), |span| span.length);
        }
        if bullet.checks.len() + bullet.warnings.len() > MAX_CRITERIA {
            let cause = format!("this bullet has more than the limit of {MAX_CRITERIA} checks");
            return error("run", cause);
        }
    }
    let trailing = text[from..].trim_start_matches(|c| is_separator(c) || ".)]".contains(c)).trim_end();
    if let Some(last) = bullet.checks.last_mut().filter(|_| trailing.contains(char::is_alphanumeric)) {
        last.text = format!("{} {}", last.text, inline::prose(trailing)).trim().to_owned();
        if inline::after_remark(trailing) != Some("") {
            bullet.warnings.push(format!("{} follows the check, and is not checked", quoted(trailing)));
        }
    }
    Ok(bullet)
}

/// Rewrites `` `run: make` `` and `` `run:` `` so that the keyword is outside the backticks.
fn unwrap_checks(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut is_argument = false;
    for (at, segment, is_code) in inline::segments(text) {
        let span = inline::code_span(segment).filter(|span| is_code && !span.literal && !is_argument);
        let rest = text[at + segment.len()..].trim_start();
        match span.as_ref().and_then(|span| keyword_at(&span.content)).filter(|_| starts_clause(&out)) {
            Some((keyword, "")) if rest.starts_with('`') => out.push_str(&format!("{keyword}:")),
            Some((keyword @ "contains", arguments)) if matches!(rest, "" | ".") => {
                out.push_str(&format!("{keyword}: {arguments}"));
            }
            Some((keyword, argument)) if matches!(rest, "" | ".") => {
                out.push_str(&format!("{keyword}: `{argument}`"))
            }
            _ => out.push_str(segment),
        }
        is_argument = out.trim_end().trim_end_matches('*').ends_with(':')
            || is_code
            || is_argument && segment.len() < 4;
    }
    out
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;|—–→-".contains(c)
}

/// `re-run:` and `std::test:` contain no keyword.
fn starts_word(before: &str) -> bool {
    let stem = before.strip_suffix('-').or(before.strip_suffix("::")).unwrap_or(before);
    !stem.ends_with(|c: char| c.is_alphanumeric() || "*_/\\".contains(c))
}

/// Whether a new clause starts after `before`.
fn starts_clause(before: &str) -> bool {
    let words = before.trim_end_matches([' ', '*', '_']);
    !words.ends_with(char::is_alphanumeric) || words.trim_start_matches(is_separator) == "and"
}

fn description(before: &str, follows_check: bool) -> String {
    let mut words = before.trim_end_matches(|c| is_separator(c) || "([".contains(c));
    words = words.strip_suffix("->").or(words.strip_suffix("=>")).unwrap_or(words);
    if follows_check {
        words = words.trim_start_matches(|c| is_separator(c) || ".)]&+".contains(c));
        words = if words == "and" { "" } else { words.strip_prefix("and ").unwrap_or(words) };
    }
    inline::prose(words)
}

/// Reads the check that starts `here`, if any, and returns what follows it.
fn read_check_at<'a>(before: &str, here: &'a str, bullet: &mut Bullet) -> Result<Option<&'a str>> {
    let Some((keyword, rest)) = keyword_at(here) else {
        return check_spelling(before, here, bullet).map(|()| None);
    };
    let Some((mut arguments, after)) = read_arguments(before, keyword, rest, bullet)? else {
        return Ok(None);
    };
    if keyword == "contains" && arguments.len() == 1 {
        // As in: `README.md` contains: `Usage`
        let subject =
            inline::segments(before.trim_end()).last().and_then(|(_, last, _)| inline::code_span(last));
        arguments.splice(..0, subject.filter(|path| inline::is_path_like(&path.content)));
    }
    if arguments.iter().any(|argument| argument.content.trim().is_empty()) {
        return error(keyword, format!("`{keyword}:` has an empty argument"));
    } else if keyword == "contains" && arguments.len() < 2 {
        return error(keyword, "`contains:` needs a path, then the text to look for".to_owned());
    } else if after.starts_with(char::is_alphanumeric) || is_alternative(after) {
        let cause = format!("`{keyword}:` is followed by {}; a check has one whole argument", quoted(after));
        return error(keyword, cause);
    }
    let mut text = description(before, !bullet.checks.is_empty());
    let mut arguments = arguments.into_iter();
    let path = if keyword == "contains" { arguments.next() } else { None };
    for argument in arguments {
        let arguments = path.clone().into_iter().chain([argument]).collect();
        bullet.checks.push(ParsedCheck { text: std::mem::take(&mut text), keyword, arguments });
    }
    Ok(Some(after))
}

fn error<T>(keyword: &str, cause: String) -> Result<T> {
    Err(CheckError { cause, example: example(keyword) })
}

/// The arguments in `rest`, unless the keyword before it is an ordinary word in a sentence.
fn read_arguments<'a>(
    before: &str,
    keyword: &str,
    rest: &'a str,
    bullet: &mut Bullet,
) -> Result<Option<Arguments<'a>>> {
    let at_clause_start = starts_clause(before);
    let enclosed = enclosed_arguments(rest, keyword)
        .filter(|(_, after)| rest.starts_with('`') || at_clause_start && ends_clause(after));
    if at_clause_start && (rest.chars().all(|c| is_separator(c) || c == '.') || keyword_at(rest).is_some()) {
        let cause = format!("`{keyword}:` has no {}", if is_command(keyword) { "command" } else { "path" });
        return error(keyword, cause);
    }
    let is_bare = enclosed.is_none();
    let reason = match enclosed.or_else(|| bare_arguments(rest, keyword)) {
        None if !at_clause_start => return Ok(None),
        None => "no argument in backticks follows it",
        Some((found, after)) if !at_clause_start && is_mention(before, &found[0].content, after, is_bare) => {
            "it is in the middle of a sentence"
        }
        Some((_, after)) if is_bare && after.starts_with(['`', WRAP]) && !starts_new_part(after) => {
            let cause = format!("it is unclear where the argument of `{keyword}:` ends; put it in backticks");
            return error(keyword, cause);
        }
        found => return Ok(found),
    };
    bullet.warnings.push(format!("`{keyword}:` is read as prose, because {reason}"));
    Ok(None)
}

fn is_command(keyword: &str) -> bool {
    matches!(keyword, "run" | "test" | "keep")
}

/// Whether the next line is clearly not a continuation of the argument above it.
fn starts_new_part(after: &str) -> bool {
    after
        .strip_prefix(WRAP)
        .is_some_and(|line| keyword_at(line).is_some() || inline::after_remark(line).is_some())
}

fn ends_clause(after: &str) -> bool {
    let next = after.trim_start_matches(' ');
    !next.starts_with(|c: char| c.is_alphanumeric() || "-$<>=&".contains(c))
        || keyword_at(next.strip_prefix("and ").unwrap_or(next)).is_some()
}

/// "Or" between checks would be read as "and", which is not what was asked for.
fn is_alternative(after: &str) -> bool {
    let next = after.trim_start_matches([' ', ',', WRAP]);
    let rest = ["or ", "OR ", "|| ", "&& ", "| "].iter().find_map(|connector| next.strip_prefix(connector));
    let is_or = next.starts_with(['o', 'O']);
    rest.is_some_and(|rest| rest.starts_with('`') || is_or && keyword_at(rest).is_some())
}

/// "A dry run: `--dry-run` writes nothing" mentions code, and asks for nothing to be run.
fn is_mention(before: &str, argument: &str, after: &str, is_bare: bool) -> bool {
    let previous = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
    let first = argument.split(' ').next().unwrap_or_default();
    let runs = in_list(PROGRAMS, first) || first.starts_with("./");
    let one_name = first == argument && !runs;
    let as_noun = in_list(ARTICLES, &previous);
    if is_bare {
        return previous == "dry" || as_noun || !(runs || inline::is_path_like(first) && after.len() <= 1);
    }
    previous == "dry" || one_name && (as_noun || !ends_clause(after))
}

/// A run of arguments in backticks or quotes, and what follows the last.
fn enclosed_arguments<'a>(text: &'a str, keyword: &str) -> Option<Arguments<'a>> {
    let first = inline::enclosed(text)?;
    let mut rest = &text[first.length..];
    let mut found = vec![first];
    loop {
        let mut next = rest.trim_start_matches([' ', ',', WRAP]);
        next = next.strip_prefix("and ").unwrap_or(next);
        if keyword == "contains" && found.len() == 1 {
            let connectors = ["with ", "has ", "text: ", "text ", "-> ", "→ ", ": ", "- ", "— "];
            next = connectors.iter().find_map(|connector| next.strip_prefix(connector)).unwrap_or(next);
        }
        let Some(span) = inline::enclosed(next) else { break };
        let after = &next[span.length..];
        // In "exists: `a`, `b` is gone" the second span starts a sentence, and a block below a whole
        // check shows its output.
        let is_block = span.literal && rest.starts_with(WRAP);
        if (is_block || !ends_clause(after)) && (keyword != "contains" || found.len() > 1) {
            break;
        }
        rest = after;
        found.push(span);
    }
    Some((found, rest))
}

/// Arguments typed without backticks, if they look like a command or a path rather than a sentence.
fn bare_arguments<'a>(text: &'a str, keyword: &str) -> Option<Arguments<'a>> {
    let line = &text[..text.find([WRAP, '`']).unwrap_or(text.len())];
    let next_check = line
        .match_indices([',', ';', '.'])
        .find(|(at, _)| line[at + 1..].strip_prefix(' ').is_some_and(|rest| keyword_at(rest).is_some()));
    let line = next_check.map_or(line, |(at, _)| &line[..at]);
    if is_command(keyword) {
        let command = bare_command(line)?;
        let end = if text[line.len()..].starts_with('`') { line.len() } else { command.len() };
        return Some((vec![Span::plain(command)], &text[end..]));
    }
    let path = line.split(' ').next()?.trim_end_matches(['.', ',', ';']);
    let after = &text[path.len()..];
    let rest = line[path.len()..].trim_start_matches([' ', ',']).trim_end();
    if !inline::is_path_like(path)
        && !path.starts_with(['$', '{'])
        && (keyword == "contains" || !ends_clause(after))
    {
        return None;
    } else if keyword != "contains" {
        return Some((vec![Span::plain(path)], after));
    }
    let next = after.trim_start_matches([' ', ',']);
    Some(match inline::enclosed(next) {
        Some(wanted) => (vec![Span::plain(path), Span::plain(&wanted.content)], &next[wanted.length..]),
        None if rest.is_empty() => (vec![Span::plain(path)], after),
        None => (vec![Span::plain(path), Span::plain(rest)], &text[line.len()..]),
    })
}

/// The command at the start of a line without backticks, minus a full stop or a remark in brackets.
pub fn bare_command(line: &str) -> Option<&str> {
    let mut command = line.trim_end();
    if let Some((start, _)) =
        command.rsplit_once(" (").filter(|_| command.trim_end_matches('.').ends_with(')'))
    {
        command = if start.ends_with(['&', '|', ';', '!']) { command } else { start };
    }
    command =
        command.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphanumeric)).unwrap_or(command);
    let first = command.split(' ').next()?;
    let capitalised = first.starts_with(char::is_uppercase) && !first.contains(['=', '/']);
    let marked = |word: &str| {
        inline::is_path_like(word) || word.starts_with(['-', '$', '|', '&', '{']) || word.contains('=')
    };
    let likely = in_list(PROGRAMS, first) || command.split(' ').any(marked);
    (likely && !capitalised && !in_list(SENTENCE_STARTS, first)).then_some(command)
}

/// Rejects, or warns about, a word that is in a keyword's position and resembles one.
fn check_spelling(before: &str, here: &str, bullet: &mut Bullet) -> Result<()> {
    let Some((typed, rest)) = split_label(here) else {
        let lacks_colon = |word: &&str| here.strip_prefix(*word).is_some_and(|rest| rest.starts_with(" `"));
        let keyword = KEYWORDS.into_iter().find(lacks_colon);
        if let Some(keyword) = keyword.filter(|_| starts_clause(before) && !before.trim_end().ends_with('`'))
        {
            bullet.warnings.push(format!("`{keyword}` is read as prose, because it has no colon"));
        }
        return Ok(());
    };
    let typo = text::nearest(&typed, KEYWORDS).filter(|_| !in_list(NOT_TYPOS, &typed));
    let synonym = SYNONYMS.iter().find(|(_, words)| in_list(words, &typed)).map(|(keyword, _)| *keyword);
    let Some(keyword) = typo.or(synonym) else {
        let ends_bullet = inline::code_span(rest).is_some_and(|span| span.length + 1 >= rest.len());
        if ends_bullet && starts_clause(before) && here.starts_with(char::is_lowercase) {
            bullet.warnings.push(format!("{} is not a check, and is read as prose", quoted(&typed)));
        }
        return Ok(());
    };
    let certain = match enclosed_arguments(rest, keyword) {
        Some((found, _)) if found[0].content.chars().all(|c| c.is_ascii_digit()) => return Ok(()),
        Some((_, after)) => {
            ends_clause(after) && (starts_clause(before) || typo.is_some() && typed != format!("{keyword}s"))
        }
        None if typo.is_some() && starts_clause(before) && bare_arguments(rest, keyword).is_some() => {
            inline::is_path_like(rest) || bare_command(rest).is_some()
        }
        None => return Ok(()),
    };
    let cause = format!("`{typed}:` is not a check; did you mean `{keyword}:`?");
    if certain {
        return error(keyword, cause);
    }
    bullet.warnings.push(cause);
    Ok(())
}
