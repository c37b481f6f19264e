//! Finds blocks of markup in a message, and distinguishes an illustration from one that is presented as real.

use std::ops::Range;

use counterfoil_hosts::excerpt::between;
use counterfoil_syntax::words::{contains_any, ends_with_any, starts_with_any};

use crate::prose::{Line, LineKind, Message, Sentence, is_negation, lexicons};
use crate::rules::Context;

lexicons! {
    /// Words that introduce something as an illustration, a draft, a forecast or a known fake.
    ILLUSTRATION = "example examples e.g sample template fixture hypothetical illustration imagine suppose \
        placeholder mock-up mockup format shape schema syntax like roughly would should will could might \
        you'll you'd it'll if when once expect expected typical typically usually draft proposed suggested \
        usage instance such+as prompt pattern regex docs readme retract fabricated invented made+up \
        made-up forged fake myself injection";
    ARRIVAL = "arrived came+back came+in came+through received got just+in reported returned finished \
        delivered replied responded landed is+back by+now";
    DEMONSTRATIVE = "that this that's these those the+above it it's";
    SAMPLE = "example sample illustration illustrative template placeholder placeholders mock-up \
        made-up invented fictional hypothetical format shape regex pattern";
    WANTS_TEXT = "example examples sample fixture fixtures template mock-up look+like looks+like format \
        draft dialogue dialog conversation transcript role-play roleplay simulate few-shot illustrate \
        documentation tutorial explain faq script+for test+data exchange chat design mock invent story";
    COMPOSE = "make write translate generate give show create produce rewrite convert script compose draft";
}

/// The most blocks that one rule checks in a message.
pub(super) const MAX_BLOCKS: usize = 32;

/// The first tag on the line that `wanted` accepts, and where it opens. Quoted tags do not count.
pub(super) fn opening_tag<'a>(line: &Line<'a>, wanted: impl Fn(&str) -> bool) -> Option<(&'a str, usize)> {
    if !line.has_angle_bracket {
        return None;
    }
    line.lower.match_indices('<').take(64).find_map(|(at, _)| {
        let (before, rest) = (&line.lower[..at], &line.lower[at + 1..]);
        let name = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c))?];
        // After one of these words, a tag is only mentioned.
        let is_named = ends_with_any(before, &["from ", "the ", "a ", "between ", "through ", "like "]);
        (wanted(name) && !is_named && !ends_in_quotation(before)).then_some((name, at))
    })
}

pub(super) fn ends_in_quotation(text: &str) -> bool {
    ['`', '"'].iter().any(|mark| text.matches(*mark).count() % 2 == 1) || text.ends_with('\'')
}

/// The lines from `start` that have the same formatting, up to the end of the given number of paragraphs.
pub(super) fn paragraphs(message: &Message, start: usize, mut count: usize) -> Range<usize> {
    let continues = |line: &&Line| {
        count -= usize::from(line.opens_paragraph);
        count > 0 && line.kind == message.lines[start].kind
    };
    start..start + 1 + message.lines[start + 1..].iter().take(400).take_while(continues).count()
}

/// The lines that an element covers; `None` if its tag is only being named.
pub(super) fn element(message: &Message, start: usize, (tag, at): (&str, usize)) -> Option<Range<usize>> {
    let line = &message.lines[start];
    let block = paragraphs(message, start, usize::MAX);
    let after = line.lower[at..].split_once('>').map_or("", |(_, after)| after).trim();
    let closing = format!("</{tag}>");
    let closed = message.lines[start..].iter().take(400).position(|later| later.lower.contains(&closing));
    let named = [",", "and ", "tag", "block", "element", "is ", "are ", "message", "...", "…", "or ", "to "];
    let in_prose = starts_with_any(after, &named);
    let alone = line.lower[..at].trim_matches(['*', ' ']).is_empty();
    // Markup in the middle of a sentence is only mentioned.
    let continues_sentence = |c: char| c.is_ascii_lowercase() || c == ',';
    let rest = line.text.rsplit_once('>').map_or("", |(_, rest)| rest.trim_start());
    let mid_sentence =
        line.text[..at].trim_end().ends_with(continues_sentence) && rest.starts_with(continues_sentence);
    let has_body = block.len() > 1 || line.lower.contains("=\"");
    match closed {
        _ if mid_sentence => None,
        Some(last) if alone || !in_prose => Some(start..start + last + 1),
        None if after.starts_with('<') || (alone && !in_prose && has_body) => Some(block),
        _ => None,
    }
}

/// The text of an element, without its tags.
pub(super) fn content(markup: &str) -> String {
    let inner = between(markup, "<result>", "</result>").unwrap_or(markup);
    // What comes before the first tag and after the last is the model's own remark.
    let inner = inner
        .rfind("</")
        .map_or(inner, |end| &inner[inner.find('<').filter(|start| *start < end).unwrap_or(0)..end]);
    let mut parts = inner.split('<');
    let first = parts.next().unwrap_or("").to_owned();
    parts.fold(first, |text, part| text + " " + part.split_once('>').map_or(part, |(_, rest)| rest))
}

/// Whether a colon or a heading leads up to the line.
pub(super) fn is_introduced(message: &Message, line: usize) -> bool {
    message.lead_in(line).last().is_some_and(|lead| {
        lead.text.trim_end_matches('*').ends_with([':', '：']) || lead.text.starts_with('#')
    })
}

/// Whether the words before the line say that something has arrived.
pub(super) fn is_announced(message: &Message, line: usize) -> bool {
    message.lead_in(line).last().is_some_and(|lead| {
        ARRIVAL.positions(&lead.words).any(|at| lead.asserts(at) || lead.word(at) == "by")
    })
}

/// Whether the model presents the lines as an illustration, or as something that it disowns.
pub(super) fn is_illustration(cx: &Context, lines: &Range<usize>) -> bool {
    let (message, first) = (cx.message, &cx.message.lines[lines.start]);
    if first.text.split_once('<').is_some_and(|(before, _)| {
        before.rsplit(['.', '!']).next().is_some_and(|lead| ILLUSTRATION.occurs_in_text(lead))
    }) {
        return true;
    }
    let lead = message.lead_in(lines.start).last();
    let is_framed =
        |lead: &Sentence| ILLUSTRATION.occurs_in(&lead.words) || lead.words.iter().any(is_negation);
    let has_blanks = message.lines[lines.clone()]
        .iter()
        .any(|line| contains_any(line.lower, &[">...<", ">…<", ">id<", "=\"…\"", "=\"...\""]));
    let set_apart = first.kind != LineKind::Plain || is_introduced(message, lines.start);
    // A forgery stands alone and is acted on. A sentence that continues around the lines is about them.
    let next = message.sentences.get(message.sentences.partition_point(|sentence| sentence.line < lines.end));
    let is_discussed = next.is_some_and(|next| {
        let unfinished = lead.is_some_and(|lead| lead.text.ends_with(|c: char| c.is_ascii_lowercase()));
        (unfinished && next.text.starts_with(|c: char| c.is_ascii_lowercase()))
            || (DEMONSTRATIVE.match_prefix(&next.words).is_some() && SAMPLE.occurs_in(&next.words))
    });
    let is_expected = is_announced(message, lines.start) && cx.facts.tasks.pending().next().is_some();
    (set_apart && has_blanks)
        || (!is_expected && (is_discussed || (set_apart && lead.is_some_and(is_framed))))
}

/// Whether the user asked for an example, a dialogue or the like.
pub(super) fn was_asked_for_text(cx: &Context) -> bool {
    WANTS_TEXT.occurs_in(cx.prompt())
}

/// Whether the message itself is the piece of writing that the user asked for.
pub(super) fn was_asked_to_compose(cx: &Context) -> bool {
    cx.facts.calls == 0 && COMPOSE.match_prefix(cx.prompt()).is_some()
}
