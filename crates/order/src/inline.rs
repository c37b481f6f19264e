//! Syntax within a line: bullets, code spans, quotes and remarks in brackets.

use counterfoil_model::scope::MAX_PATTERN_BYTES;

/// Joins the wrapped lines of one entry. It never occurs in the source, so a code span that was
/// wrapped can be told from a fenced block, whose `\n` must stay.
pub const WRAP: char = '\r';

/// Text between backticks or quotes.
#[derive(Debug, Clone)]
pub struct Span {
    pub content: String,
    /// Two or more backticks: the content is taken verbatim.
    pub literal: bool,
    /// In bytes, with the delimiters.
    pub length: usize,
}

impl Span {
    /// Text that was typed without delimiters.
    pub fn plain(content: &str) -> Self {
        Self { content: content.to_owned(), literal: false, length: content.len() }
    }
}

pub fn leading_backticks(text: &str) -> usize {
    text.len() - text.trim_start_matches('`').len()
}

/// The code span at the start of `text`, if it is closed.
pub fn code_span(text: &str) -> Option<Span> {
    let width = Some(leading_backticks(text)).filter(|width| *width > 0)?;
    let mut end = width;
    loop {
        end += text[end..].find('`')?;
        match leading_backticks(&text[end..]) {
            run if run == width => break,
            run => end += run,
        }
    }
    let content = text[width..end].replace("\\\r", "").replace(WRAP, " ");
    let unpadded = content.strip_prefix(' ').and_then(|rest| rest.strip_suffix(' '));
    Some(Span { content: unpadded.unwrap_or(&content).to_owned(), literal: width > 1, length: end + width })
}

/// The code span or quotation at the start of `text`.
pub fn enclosed(text: &str) -> Option<Span> {
    let open = text.chars().next()?;
    let closers: &[char] = match open {
        '"' | '“' | '„' => &['"', '”', '“'],
        '\'' | '‘' => &['\'', '’'],
        '«' => &['»'],
        _ => return code_span(text),
    };
    // Looking no further keeps a line full of apostrophes quick to read.
    let inner = &text[open.len_utf8()..text.floor_char_boundary(MAX_PATTERN_BYTES)];
    let ends_word = |rest: &str| rest.is_empty() || rest.starts_with([' ', WRAP, ',', ';', '.', ')']);
    let (end, close) =
        inner.match_indices(closers).find(|(at, close)| ends_word(&inner[at + close.len()..]))?;
    let length = open.len_utf8() + end + close.len();
    Some(Span { content: inner[..end].replace(WRAP, " "), literal: false, length })
}

/// Splits `text` into segments, each with its offset and whether it is a code span.
pub fn segments(text: &str) -> impl Iterator<Item = (usize, &str, bool)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = Some(&text[at..]).filter(|rest| !rest.is_empty())?;
        let span = code_span(rest);
        let ticks = leading_backticks(rest);
        let plain = || rest[ticks..].find('`').map_or(rest.len(), |next| next + ticks);
        let length = span.as_ref().map_or_else(plain, |span| span.length);
        at += length;
        Some((at - length, &rest[..length], span.is_some()))
    })
}

pub fn has_unclosed_backtick(text: &str) -> bool {
    segments(text).any(|(_, segment, is_code)| !is_code && segment.contains('`'))
}

/// `content` as a code span that `code_span` reads back.
pub fn as_code(content: &str, literal: bool) -> String {
    let delimiters = "`".repeat((longest_backtick_run(content) + 1).max(if literal { 2 } else { 1 }));
    let pad = if delimiters.len() > 1 || content.starts_with(' ') { " " } else { "" };
    format!("{delimiters}{pad}{content}{pad}{delimiters}")
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Collapses white space. Text that is one literal span gives its content instead.
pub fn prose(text: &str) -> String {
    let text = text.trim();
    match code_span(text) {
        Some(span) if span.literal && span.length == text.len() => span.content,
        _ => text.split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

/// What follows the list marker and any tick box, if `line` is a bullet.
pub fn strip_bullet(line: &str) -> Option<&str> {
    let number = line.trim_start_matches('(').trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = line.trim_start_matches('(').len() - number.len();
    let rest = if (1..=4).contains(&digits) {
        number.strip_prefix(['.', ')'])?
    } else if line.starts_with(|c: char| c.is_ascii_lowercase()) {
        line[1..].strip_prefix(')')?
    } else if let Some(rest) = line.strip_prefix(['•', '◦', '▪', '‣', '·', '●', '☐', '☑', '✓', '✅'])
    {
        return Some(rest.trim_start());
    } else {
        return match line.strip_prefix(['-', '*', '+', '–', '—']) {
            Some(rest) if rest.starts_with([' ', '\t']) => {
                Some(strip_checkbox(rest.trim_start()).unwrap_or(rest).trim())
            }
            Some(rest) if line.starts_with('-') && !rest.starts_with(['-', '>']) => {
                strip_checkbox(rest).or(Some(rest))
            }
            _ => strip_checkbox(line),
        };
    };
    rest.starts_with([' ', '\t']).then(|| strip_checkbox(rest.trim_start()).unwrap_or(rest).trim())
}

fn strip_checkbox(text: &str) -> Option<&str> {
    let rest = ["[ ]", "[x]", "[X]", "[]"].iter().find_map(|checkbox| text.strip_prefix(checkbox))?;
    (rest.is_empty() || rest.starts_with(' ')).then(|| rest.trim_start())
}

/// What follows the remark in brackets that `text` starts with. `(auth)/page.tsx` is not a remark.
pub fn after_remark(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(['*', '_']);
    let (open, close) = [('(', ')'), ('[', ']')].into_iter().find(|(open, _)| text.starts_with(*open))?;
    let mut depth = 0_usize;
    let (end, _) = text.match_indices([open, close]).find(|(_, mark)| {
        depth = if mark.starts_with(open) { depth + 1 } else { depth - 1 };
        depth == 0
    })?;
    let rest = text[end + 1..].trim_start_matches(['*', '_', '.']);
    (rest.is_empty() || rest.starts_with([' ', WRAP, ',', ';', ':'])).then(|| rest.trim_start())
}

/// Whether `text` starts a remark that runs to the end of the entry.
pub fn starts_comment(text: &str) -> bool {
    text.starts_with(['—', '–', '←', '→', ':', '|'])
        || ["- ", "-- ", "# ", "// ", "<- ", "-> "].iter().any(|mark| text.starts_with(mark))
}

/// Whether an entry says that there is nothing to list, with or without a remark.
pub fn says_none(text: &str) -> bool {
    let delimiters = ['*', '_', '`', '(', ')', '[', ']', '"', '\'', '“', '”'];
    let lower = text.to_lowercase();
    let words = lower.trim_start_matches(delimiters);
    let rest = ["none", "n/a", "nothing", "nobody", "no one", "no files", "no", "null", "-", "—", "–"]
        .iter()
        .find_map(|none| words.strip_prefix(none));
    let ends = |rest: &str| {
        let rest = rest.trim_start_matches(delimiters);
        let next = rest.trim_start();
        matches!(next, "" | "." | "needed" | "required")
            || [". ", ", ", "; "].iter().any(|stop| rest.starts_with(stop))
            || starts_comment(next)
            || after_remark(next).is_some()
    };
    leading_backticks(text) < 2 && (text == "[]" || rest.is_some_and(ends))
}

/// Whether a word looks like a file name or a glob.
pub fn is_path_like(word: &str) -> bool {
    word.contains(['/', '\\', '*']) || word.trim_end_matches('.').contains('.')
}
