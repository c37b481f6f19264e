//! Finds the checks in one bullet, and tells them from prose that happens to use their words.
//!
//! Arguments come out as typed. `acceptance` fills their variables and normalises their paths.

use counterfoil_model::text;

use super::inline::{self, Span, WRAP};
use super::label::listed;
use super::{MAX_CRITERIA, quoted};

const WORDS: [&str; 7] = ["exists", "absent", "contains", "run", "test", "keep", "receipt"];

/// What people write for a check, beside slips of the hand.
const STAND_INS: [(&str, &str); 4] = [
    ("run", "cmd|command|exec|execute|shell|bash|check|verify"),
    ("exists", "present"),
    ("absent", "missing|deleted|removed|gone"),
    ("contains", "includes|grep|matches"),
];

/// Real words that lie within a slip of a check's word.
const NO_SLIPS: &str =
    "text|rest|best|fun|deep|recipe|container|containers|constrains|agent|assert|exit|cont";

/// A command without backticks is believed if it starts with one of these, or has a shell's marks.
const PROGRAMS: &str = "sh|bash|zsh|make|just|cargo|npm|npx|pnpm|yarn|bun|deno|node|python|python3|pytest|uv|\
    poetry|tox|ruff|mypy|go|mvn|gradle|dotnet|swift|mix|bundle|rake|ruby|php|composer|git|grep|rg|test|diff|cmp|\
    echo|cat|ls|cd|true|false|exit|sleep|touch|docker|cmake|ctest|tsc|eslint|jest|vitest|foil";

const SENTENCE_STARTS: &str = "the|a|an|it|its|all|every|each|no|this|that|these|we|you|they|there|when|\
    nothing|everything|should|must|manual|manually|existing|see|todo|tbd";

/// Words after which "test" and "run" are nouns.
const ARTICLES: &str = "a|an|the|one|this|each|every|new|first|second|unit|regression|integration|failing";

/// Arguments, and the text that follows them.
type Arguments<'a> = (Vec<Span>, &'a str);

/// One check, with the words that describe it.
#[derive(Debug)]
pub struct Found {
    pub text: String,
    pub word: &'static str,
    /// One argument, or for `contains` two.
    pub arguments: Vec<Span>,
}

#[derive(Debug, Default)]
pub struct Bullet {
    pub checks: Vec<Found>,
    /// What was read as prose, though it may have been meant as more.
    pub doubts: Vec<String>,
}

/// A check that cannot be read.
#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    pub example: &'static str,
}

pub fn example(word: &str) -> &'static str {
    match word {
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
fn labelled(text: &str) -> Option<(String, &str)> {
    let start = text.trim_start_matches(['*', '_']);
    let (word, rest) = start.split_at(start.find(|c: char| !c.is_ascii_alphabetic())?);
    let rest = rest.trim_start_matches(['*', '_']);
    let rest = rest.strip_prefix(' ').unwrap_or(rest).strip_prefix([':', '：'])?;
    let marks = &text[..text.len() - start.len()];
    (!word.is_empty() && !rest.starts_with(':'))
        .then(|| (word.to_ascii_lowercase(), rest.strip_prefix(marks).unwrap_or(rest).trim_start()))
}

/// The check word that `text` starts with, and what follows its colon.
pub fn word_at(text: &str) -> Option<(&'static str, &str)> {
    let (typed, rest) = labelled(text)?;
    WORDS.into_iter().find(|word| *word == typed).map(|word| (word, rest))
}

pub fn holds_one(text: &str) -> bool {
    text.len() <= super::MAX_BULLET_BYTES && read(text).is_ok_and(|bullet| !bullet.checks.is_empty())
}

pub fn read(text: &str) -> Result<Bullet, Fault> {
    if inline::stretches(text).any(|(_, stretch, is_code)| !is_code && stretch.contains('`')) {
        let cause = "a backtick is never closed; code that holds backticks goes between two".to_owned();
        return Err(Fault { cause, example: "- It prints the date. run: `` test -n \"`date`\" ``" });
    }
    let text = &unwrap_checks(text);
    let (mut bullet, mut from, mut at) = (Bullet::default(), 0, 0);
    while let Some(c) = text[at..].chars().next() {
        let (before, here) = (&text[from..at], &text[at..]);
        if (c.is_ascii_alphabetic() || c == '*' || c == '_')
            && starts_word(before)
            && let Some(rest) = check_at(before, here, &mut bullet)?
        {
            at = text.len() - rest.len();
            from = at;
        } else {
            at += inline::code(here).map_or(c.len_utf8(), |span| span.length);
        }
        if bullet.checks.len() + bullet.doubts.len() > MAX_CRITERIA {
            let cause = format!("this bullet has more than the limit of {MAX_CRITERIA} checks");
            return Err(Fault { cause, example: example("run") });
        }
    }
    let trailing = text[from..].trim_start_matches(|c| is_joint(c) || ".)]".contains(c)).trim_end();
    if let Some(last) = bullet.checks.last_mut().filter(|_| trailing.contains(char::is_alphanumeric)) {
        last.text = format!("{} {}", last.text, inline::prose(trailing)).trim().to_owned();
        if inline::after_remark(trailing) != Some("") {
            bullet.doubts.push(format!("{} follows the check, and is not checked", quoted(trailing)));
        }
    }
    Ok(bullet)
}

/// Rewrites `` `run: make` `` and `` `run:` `` so that the word stands outside the backticks.
fn unwrap_checks(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut is_argument = false;
    for (at, stretch, is_code) in inline::stretches(text) {
        let span = inline::code(stretch).filter(|span| is_code && !span.literal && !is_argument);
        let rest = text[at + stretch.len()..].trim_start();
        match span.as_ref().and_then(|span| word_at(&span.content)).filter(|_| after_pause(&out)) {
            Some((word, "")) if rest.starts_with('`') => out.push_str(&format!("{word}:")),
            Some((word @ "contains", arguments)) if matches!(rest, "" | ".") => {
                out.push_str(&format!("{word}: {arguments}"));
            }
            Some((word, argument)) if matches!(rest, "" | ".") => {
                out.push_str(&format!("{word}: `{argument}`"))
            }
            _ => out.push_str(stretch),
        }
        is_argument = out.trim_end().trim_end_matches('*').ends_with(':')
            || is_code
            || is_argument && stretch.len() < 4;
    }
    out
}

fn is_joint(c: char) -> bool {
    c.is_whitespace() || ",;|—–→-".contains(c)
}

/// `re-run:` and `std::test:` hold no check word.
fn starts_word(before: &str) -> bool {
    let stem = before.strip_suffix('-').or(before.strip_suffix("::")).unwrap_or(before);
    !stem.ends_with(|c: char| c.is_alphanumeric() || "*_/\\".contains(c))
}

/// Whether a new clause starts after `before`.
fn after_pause(before: &str) -> bool {
    let words = before.trim_end_matches([' ', '*', '_']);
    !words.ends_with(char::is_alphanumeric) || words.trim_start_matches(is_joint) == "and"
}

fn description(before: &str, follows_check: bool) -> String {
    let mut words = before.trim_end_matches(|c| is_joint(c) || "([".contains(c));
    words = words.strip_suffix("->").or(words.strip_suffix("=>")).unwrap_or(words);
    if follows_check {
        words = words.trim_start_matches(|c| is_joint(c) || ".)]&+".contains(c));
        words = if words == "and" { "" } else { words.strip_prefix("and ").unwrap_or(words) };
    }
    inline::prose(words)
}

/// Reads the check that starts `here`, if one does, and gives what follows it.
fn check_at<'a>(before: &str, here: &'a str, bullet: &mut Bullet) -> Result<Option<&'a str>, Fault> {
    let Some((word, rest)) = word_at(here) else {
        return misspelling(before, here, bullet).map(|()| None);
    };
    let Some((mut arguments, after)) = typed_arguments(before, word, rest, bullet)? else { return Ok(None) };
    if word == "contains" && arguments.len() == 1 {
        // As in: `README.md` contains: `Usage`
        let subject = inline::stretches(before.trim_end()).last().and_then(|(_, last, _)| inline::code(last));
        arguments.splice(..0, subject.filter(|path| inline::is_path_like(&path.content)));
    }
    if arguments.iter().any(|argument| argument.content.trim().is_empty()) {
        return fault(word, format!("`{word}:` has an empty argument"));
    } else if word == "contains" && arguments.len() < 2 {
        return fault(word, "`contains:` needs a path, then the text to look for".to_owned());
    } else if after.starts_with(char::is_alphanumeric) || is_alternative(after) {
        return fault(
            word,
            format!("`{word}:` is followed by {}; a check has one whole argument", quoted(after)),
        );
    }
    let mut text = description(before, !bullet.checks.is_empty());
    let mut arguments = arguments.into_iter();
    let path = if word == "contains" { arguments.next() } else { None };
    for argument in arguments {
        let path = path.as_ref().map(|path| Span { content: path.content.clone(), ..*path });
        let arguments = path.into_iter().chain([argument]).collect();
        bullet.checks.push(Found { text: std::mem::take(&mut text), word, arguments });
    }
    Ok(Some(after))
}

fn fault<T>(word: &str, cause: String) -> Result<T, Fault> {
    Err(Fault { cause, example: example(word) })
}

/// The arguments in `rest`, unless the check word in front of it is only a word in a sentence.
fn typed_arguments<'a>(
    before: &str,
    word: &str,
    rest: &'a str,
    bullet: &mut Bullet,
) -> Result<Option<Arguments<'a>>, Fault> {
    let pause = after_pause(before);
    let enclosed =
        arguments(rest, word).filter(|(_, after)| rest.starts_with('`') || pause && ends_clause(after));
    if pause && (rest.chars().all(|c| is_joint(c) || c == '.') || word_at(rest).is_some()) {
        return fault(
            word,
            format!("`{word}:` has no {}", if is_command(word) { "command" } else { "path" }),
        );
    }
    let is_bare = enclosed.is_none();
    let reason = match enclosed.or_else(|| bare(rest, word)) {
        None if !pause => return Ok(None),
        None => "no argument in backticks follows it",
        Some((found, after)) if !pause && is_mention(before, &found[0].content, after, is_bare) => {
            "it is in the middle of a sentence"
        }
        Some((_, after)) if is_bare && after.starts_with(['`', WRAP]) && !resumes(after) => {
            return fault(
                word,
                format!("it is unclear where the argument of `{word}:` ends; put it in backticks"),
            );
        }
        found => return Ok(found),
    };
    bullet.doubts.push(format!("`{word}:` is read as prose, because {reason}"));
    Ok(None)
}

fn is_command(word: &str) -> bool {
    matches!(word, "run" | "test" | "keep")
}

/// Whether the next line is plainly no part of the argument above it.
fn resumes(after: &str) -> bool {
    after
        .strip_prefix(WRAP)
        .is_some_and(|line| word_at(line).is_some() || inline::after_remark(line).is_some())
}

fn ends_clause(after: &str) -> bool {
    let next = after.trim_start_matches(' ');
    !next.starts_with(|c: char| c.is_alphanumeric() || "-$<>=&".contains(c))
        || word_at(next.strip_prefix("and ").unwrap_or(next)).is_some()
}

/// "Or" between checks would be read as "and", which is not what was asked for.
fn is_alternative(after: &str) -> bool {
    let next = after.trim_start_matches([' ', ',', WRAP]);
    let rest = ["or ", "OR ", "|| ", "&& ", "| "].iter().find_map(|joint| next.strip_prefix(joint));
    rest.is_some_and(|rest| rest.starts_with('`') || next.starts_with(['o', 'O']) && word_at(rest).is_some())
}

/// "A dry run: `--dry-run` writes nothing" mentions code, and asks for nothing to be run.
fn is_mention(before: &str, argument: &str, after: &str, is_bare: bool) -> bool {
    let previous = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
    let first = argument.split(' ').next().unwrap_or_default();
    let runs = listed(PROGRAMS, first) || first.starts_with("./");
    let one_name = first == argument && !runs;
    let as_noun = listed(ARTICLES, &previous);
    if is_bare {
        return previous == "dry" || as_noun || !(runs || inline::is_path_like(first) && after.len() <= 1);
    }
    previous == "dry" || one_name && (as_noun || !ends_clause(after))
}

/// A run of arguments in backticks or quotes, and what follows the last.
fn arguments<'a>(text: &'a str, word: &str) -> Option<Arguments<'a>> {
    let first = inline::enclosed(text)?;
    let mut rest = &text[first.length..];
    let mut found = vec![first];
    loop {
        let mut next = rest.trim_start_matches([' ', ',', WRAP]);
        next = next.strip_prefix("and ").unwrap_or(next);
        if word == "contains" && found.len() == 1 {
            let joints = ["with ", "has ", "text: ", "text ", "-> ", "→ ", ": ", "- ", "— "];
            next = joints.iter().find_map(|joint| next.strip_prefix(joint)).unwrap_or(next);
        }
        let Some(span) = inline::enclosed(next) else { break };
        let after = &next[span.length..];
        // In "exists: `a`, `b` is gone" the second span starts a sentence, and a block below a whole
        // check shows its output.
        let is_block = span.literal && rest.starts_with(WRAP);
        if (is_block || !ends_clause(after)) && (word != "contains" || found.len() > 1) {
            break;
        }
        rest = after;
        found.push(span);
    }
    Some((found, rest))
}

/// Arguments typed without backticks, if they look like a command or a path rather than a sentence.
fn bare<'a>(text: &'a str, word: &str) -> Option<Arguments<'a>> {
    let span = |content: &str| Span { content: content.to_owned(), literal: false, length: content.len() };
    let line = &text[..text.find([WRAP, '`']).unwrap_or(text.len())];
    let next_check = line
        .match_indices([',', ';', '.'])
        .find(|(at, _)| line[at + 1..].strip_prefix(' ').is_some_and(|rest| word_at(rest).is_some()));
    let line = next_check.map_or(line, |(at, _)| &line[..at]);
    if is_command(word) {
        let command = bare_command(line)?;
        let end = if text[line.len()..].starts_with('`') { line.len() } else { command.len() };
        return Some((vec![span(command)], &text[end..]));
    }
    let path = line.split(' ').next()?.trim_end_matches(['.', ',', ';']);
    let after = &text[path.len()..];
    let rest = line[path.len()..].trim_start_matches([' ', ',']).trim_end();
    if !inline::is_path_like(path)
        && !path.starts_with(['$', '{'])
        && (word == "contains" || !ends_clause(after))
    {
        return None;
    } else if word != "contains" {
        return Some((vec![span(path)], after));
    }
    let next = after.trim_start_matches([' ', ',']);
    Some(match inline::enclosed(next) {
        Some(wanted) => (vec![span(path), span(&wanted.content)], &next[wanted.length..]),
        None if rest.is_empty() => (vec![span(path)], after),
        None => (vec![span(path), span(rest)], &text[line.len()..]),
    })
}

/// The command at the start of a line without backticks, less a full stop or a remark in brackets.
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
    let likely = listed(PROGRAMS, first) || command.split(' ').any(marked);
    (likely && !capitalised && !listed(SENTENCE_STARTS, first)).then_some(command)
}

/// Refuses a word that stands where a check's would, and is nearly one.
fn misspelling(before: &str, here: &str, bullet: &mut Bullet) -> Result<(), Fault> {
    let Some((typed, rest)) = labelled(here) else {
        let bare_word =
            WORDS.iter().find(|word| here.strip_prefix(**word).is_some_and(|rest| rest.starts_with(" `")));
        if let Some(word) = bare_word.filter(|_| after_pause(before) && !before.trim_end().ends_with('`')) {
            bullet.doubts.push(format!("`{word}` is read as prose, because it has no colon"));
        }
        return Ok(());
    };
    let slip = text::nearest(&typed, WORDS).filter(|_| !listed(NO_SLIPS, &typed));
    let stand_in = STAND_INS.iter().find(|(_, words)| listed(words, &typed)).map(|(word, _)| *word);
    let Some(word) = slip.or(stand_in) else {
        let ends_bullet = inline::code(rest).is_some_and(|span| span.length + 1 >= rest.len());
        if ends_bullet && after_pause(before) && here.starts_with(char::is_lowercase) {
            bullet.doubts.push(format!("{} is not a check, and is read as prose", quoted(&typed)));
        }
        return Ok(());
    };
    let certain = match arguments(rest, word) {
        Some((found, _)) if found[0].content.chars().all(|c| c.is_ascii_digit()) => return Ok(()),
        Some((_, after)) => {
            ends_clause(after) && (after_pause(before) || slip.is_some() && typed != format!("{word}s"))
        }
        None if slip.is_some() && after_pause(before) && bare(rest, word).is_some() => {
            inline::is_path_like(rest) || bare_command(rest).is_some()
        }
        None => return Ok(()),
    };
    let cause = format!("`{typed}:` is not a check; did you mean `{word}:`?");
    if certain {
        return Err(Fault { cause, example: example(word) });
    }
    bullet.doubts.push(cause);
    Ok(())
}
