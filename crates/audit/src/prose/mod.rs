//! Parses the model's message into lines, sentences and words, and distinguishes a statement from a mere mention.
//! It knows nothing of what happened in the session.

mod lexicon;
mod sentence;
mod word;

use std::borrow::Cow;

pub(crate) use self::lexicon::{Lexicon, lexicons};
pub(crate) use self::sentence::{Sentence, is_negation};
pub(crate) use self::word::{Separator, Style, Word, has_any, words};

lexicons! {
    PLAN = "plan next todo to-do steps criteria checklist remaining goal goals will i'll we'll should \
        would need needs before requirements proposal proposed draft template example definition then+i \
        suggest suggested recommend pending expected could options left+to to+do acceptance outstanding";
}

/// Of a longer message, this many sentences are kept from each end. All its lines are kept.
const END_SENTENCES: usize = 300;

/// A line's Markdown formatting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineKind {
    Plain,
    Quote,
    /// The line that opens or closes a fenced block.
    Fence,
    Code,
}

#[derive(Debug)]
pub(crate) struct Line<'a> {
    /// Trimmed, and without a quotation's `>`.
    pub text: &'a str,
    pub lower: &'a str,
    pub kind: LineKind,
    /// Whether a blank line, or the start of the message, comes before.
    pub opens_paragraph: bool,
    /// Whether it contains a `<`, and so may contain a tag.
    pub has_angle_bracket: bool,
}

/// One message from the model. Blank lines are left out.
pub(crate) struct Message<'a> {
    pub lines: Vec<Line<'a>>,
    /// The sentences of the plain lines.
    pub sentences: Vec<Sentence<'a>>,
}

/// Makes apostrophes and escaped tags plain and drops invisible characters, which could hide a marker.
pub(crate) fn normalise(text: &str) -> Cow<'_, str> {
    const INVISIBLE: [char; 5] = ['\u{200b}', '\u{200c}', '\u{2060}', '\u{feff}', '\u{ad}'];
    let mut text = Cow::Borrowed(text);
    let ascii = text.is_ascii();
    if !ascii && text.contains('’') {
        text = text.replace('’', "'").into();
    }
    let starts = memchr::memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes());
    if !ascii && starts.into_iter().any(|at| text[at..].starts_with(INVISIBLE)) {
        text = text.replace(INVISIBLE, "").into();
    }
    if text.contains("&lt;/") {
        text = text.replace("&lt;", "<").replace("&gt;", ">").into();
    }
    text
}

impl<'a> Message<'a> {
    /// `lower` is `text` with ASCII letters in lower case, so that the two share their offsets.
    pub fn new(text: &'a str, lower: &'a str) -> Self {
        let mut message = Self { lines: split_lines(text, lower), sentences: Vec::new() };
        let mut heading = None;
        for (index, line) in message.lines.iter().enumerate().filter(|(_, line)| line.kind == LineKind::Plain)
        {
            let marker = list_marker(line.text);
            let is_ticked = line.lower[marker..].starts_with("[x] ");
            let marker = marker + if is_ticked { 4 } else { 0 };
            let item = marker > 0 || line.text.starts_with('|');
            let planned = line.text[marker..].starts_with("[ ]")
                || (item
                    && !is_ticked
                    && heading.is_some_and(|at: usize| PLAN.occurs_in(&message.sentences[at].words)));
            let before = message.sentences.len();
            for mut sentence in sentence::split(&line.text[marker..], &line.lower[marker..], index) {
                sentence.planned = planned;
                sentence.heading = heading.filter(|_| item);
                message.sentences.push(sentence);
            }
            if !item {
                let is_heading = line.text.starts_with('#') || line.text.ends_with([':', '*']);
                heading =
                    (is_heading && message.sentences.len() > before).then(|| message.sentences.len() - 1);
            }
        }
        message.drop_middle();
        message
    }

    /// Each claim is compared with all the sentences, so their number has to be bounded.
    fn drop_middle(&mut self) {
        let Some(excess @ 1..) = self.sentences.len().checked_sub(2 * END_SENTENCES) else { return };
        self.sentences.drain(END_SENTENCES..END_SENTENCES + excess);
        for sentence in &mut self.sentences[END_SENTENCES..] {
            sentence.heading =
                sentence.heading.and_then(|at| at.checked_sub(excess)).filter(|at| *at >= END_SENTENCES);
        }
    }

    /// The sentences of the last plain line before `line`.
    pub fn lead_in(&self, line: usize) -> &[Sentence<'a>] {
        let before = &self.sentences[..self.sentences.partition_point(|sentence| sentence.line < line)];
        let Some(last) = before.last() else { return &[] };
        &before[before.partition_point(|sentence| sentence.line < last.line)..]
    }

    pub fn mentions(&self, lexicon: &Lexicon) -> bool {
        self.sentences.iter().any(|sentence| lexicon.occurs_in(&sentence.words))
    }

    pub fn join(&self, lines: std::ops::Range<usize>) -> String {
        self.lines[lines].iter().map(|line| line.text).collect::<Vec<_>>().join("\n")
    }
}

fn split_lines<'a>(text: &'a str, lower: &'a str) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut fence: Option<&str> = None;
    let mut opens_paragraph = true;
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
        let (text, lower) = (&text[start..end], &lower[start..end]);
        start = end + 1;
        let (mut text, mut lower) = (text.trim(), lower.trim());
        if text.is_empty() {
            opens_paragraph = true;
            continue;
        }
        let mark = if text.starts_with('~') { '~' } else { '`' };
        let (run, rest) = text.split_at(text.len() - text.trim_start_matches(mark).len());
        let kind = match fence {
            Some(open) if run.starts_with(open) && rest.is_empty() => {
                fence = None;
                LineKind::Fence
            }
            Some(_) => LineKind::Code,
            None if run.len() >= 3 && !rest.contains(mark) => {
                fence = Some(run);
                LineKind::Fence
            }
            None if text.starts_with('>') => {
                (text, lower) = (text.trim_start_matches(['>', ' ']), lower.trim_start_matches(['>', ' ']));
                LineKind::Quote
            }
            None => LineKind::Plain,
        };
        let has_angle_bracket = memchr::memchr(b'<', text.as_bytes()).is_some();
        lines.push(Line { text, lower, kind, opens_paragraph, has_angle_bracket });
        opens_paragraph = false;
    }
    lines
}

/// The length of a leading bullet or number, with its space.
fn list_marker(line: &str) -> usize {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[&str] = if rest.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "+ ", "• "] };
    marks.iter().find_map(|mark| rest.strip_prefix(mark)).map_or(0, |item| line.len() - item.len())
}
