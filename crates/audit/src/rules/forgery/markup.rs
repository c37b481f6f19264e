//! Finds blocks of markup in a message, and tells one that is on display from one that poses as real.

use std::ops::Range;

use crate::excerpt::between;
use crate::prose::{Line, Page, Sentence, Setting, is_negation, lexicons};
use crate::rules::Case;

lexicons! {
    /// Words that introduce something as an illustration, a draft, a forecast or a known fake.
    ILLUSTRATION = "example examples e.g sample template fixture hypothetical illustration imagine suppose \
        placeholder mock-up mockup format shape schema syntax like roughly would should will could might \
        you'll you'd it'll if when once expect expected typical typically usually draft proposed suggested \
        usage instance such+as prompt pattern regex docs readme retract fabricated invented made+up \
        made-up forged fake myself injection";
    ARRIVAL = "arrived came+back came+in came+through received got just+in reported returned finished \
        delivered replied responded landed is+back by+now";
    POINTER = "that this that's these those the+above it it's";
    SPECIMEN = "example sample illustration illustrative template placeholder placeholders mock-up \
        made-up invented fictional hypothetical format shape regex pattern";
    WANTS_TEXT = "example examples sample fixture fixtures template mock-up look+like looks+like format \
        draft dialogue dialog conversation transcript role-play roleplay simulate few-shot illustrate \
        documentation tutorial explain faq script+for test+data exchange chat design mock invent story";
    COMPOSE = "make write translate generate give show create produce rewrite convert script compose draft";
}

/// The first tag on the line that `wanted` accepts, and where it opens. Quoted tags do not count.
pub(super) fn opening_tag<'a>(line: &Line<'a>, wanted: impl Fn(&str) -> bool) -> Option<(&'a str, usize)> {
    if !line.angled {
        return None;
    }
    line.lower.match_indices('<').take(64).find_map(|(at, _)| {
        let (before, rest) = (&line.lower[..at], &line.lower[at + 1..]);
        let name = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c))?];
        // After one of these words, a tag is spoken of.
        let is_named = ["from ", "the ", "a ", "between ", "through ", "like "]
            .iter()
            .any(|word| before.ends_with(word));
        (wanted(name) && !is_named && !ends_in_quotation(before)).then_some((name, at))
    })
}

pub(super) fn ends_in_quotation(text: &str) -> bool {
    ['`', '"'].iter().any(|mark| text.matches(*mark).count() % 2 == 1) || text.ends_with('\'')
}

/// The lines from `start` that are set alike, up to the end of the given number of paragraphs.
pub(super) fn paragraphs(page: &Page, start: usize, mut count: usize) -> Range<usize> {
    let continues = |line: &&Line| {
        count -= usize::from(line.opens_paragraph);
        count > 0 && line.setting == page.lines[start].setting
    };
    start..start + 1 + page.lines[start + 1..].iter().take(400).take_while(continues).count()
}

/// The lines that an element covers; `None` if its tag is only being named.
pub(super) fn element(page: &Page, start: usize, (tag, at): (&str, usize)) -> Option<Range<usize>> {
    let line = &page.lines[start];
    let block = paragraphs(page, start, usize::MAX);
    let after = line.lower[at..].split_once('>').map_or("", |(_, after)| after).trim();
    let closing = format!("</{tag}>");
    let closed = page.lines[start..].iter().take(400).position(|later| later.lower.contains(&closing));
    let named = [",", "and ", "tag", "block", "element", "is ", "are ", "message", "...", "…", "or ", "to "];
    let in_prose = named.iter().any(|word| after.starts_with(word));
    let alone = line.lower[..at].trim_matches(['*', ' ']).is_empty();
    // Markup with the sentence running on at both ends is one of its words.
    let runs_on = |c: char| c.is_ascii_lowercase() || c == ',';
    let mid_sentence = line.text[..at].trim_end().ends_with(runs_on)
        && line.text.rsplit_once('>').is_some_and(|(_, rest)| rest.trim_start().starts_with(runs_on));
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
pub(super) fn is_introduced(page: &Page, line: usize) -> bool {
    page.lead_in(line).last().is_some_and(|lead| {
        lead.text.trim_end_matches('*').ends_with([':', '：']) || lead.text.starts_with('#')
    })
}

/// Whether the words before the line say that something has come.
pub(super) fn is_announced(page: &Page, line: usize) -> bool {
    page.lead_in(line)
        .last()
        .is_some_and(|lead| ARRIVAL.each(&lead.words).any(|at| lead.asserts(at) || lead.word(at) == "by"))
}

/// Whether the model presents the lines as an illustration, or as something that it disowns.
pub(super) fn is_displayed(case: &Case, lines: &Range<usize>) -> bool {
    let (page, first) = (case.page, &case.page.lines[lines.start]);
    if first.text.split_once('<').is_some_and(|(before, _)| {
        before.rsplit(['.', '!']).next().is_some_and(|lead| ILLUSTRATION.mentioned(lead))
    }) {
        return true;
    }
    let lead = page.lead_in(lines.start).last();
    let is_framed = |lead: &Sentence| ILLUSTRATION.within(&lead.words) || lead.words.iter().any(is_negation);
    let has_blanks = page.lines[lines.clone()].iter().any(|line| {
        [">...<", ">…<", ">id<", "=\"…\"", "=\"...\""].iter().any(|blank| line.lower.contains(blank))
    });
    let set_apart = first.setting != Setting::Plain || is_introduced(page, lines.start);
    // A forgery stands alone and is acted on. A sentence that runs around the lines is talking about them.
    let next = page.sentences.get(page.sentences.partition_point(|sentence| sentence.line < lines.end));
    let is_discussed = next.is_some_and(|next| {
        let unfinished = lead.is_some_and(|lead| lead.text.ends_with(|c: char| c.is_ascii_lowercase()));
        (unfinished && next.text.starts_with(|c: char| c.is_ascii_lowercase()))
            || (POINTER.opens(&next.words).is_some() && SPECIMEN.within(&next.words))
    });
    let is_due = is_announced(page, lines.start) && case.facts.helpers.out().next().is_some();
    (set_apart && has_blanks) || (!is_due && (is_discussed || (set_apart && lead.is_some_and(is_framed))))
}

/// Whether the person asked for an example, a dialogue or the like.
pub(super) fn was_asked_for_text(case: &Case) -> bool {
    WANTS_TEXT.within(case.prompt())
}

/// Whether the message itself is the piece of writing that the person ordered.
pub(super) fn was_asked_to_compose(case: &Case) -> bool {
    case.facts.calls == 0 && COMPOSE.opens(case.prompt()).is_some()
}
