//! Splits a file into blocks, each under one label, and groups the blocks into orders.

use std::ops::Range;

use super::label::{self, Form, Label, Meaning, Section};
use super::source::{Kind, Line};
use super::{Diagnostics, check, inline, quoted};

/// A label and the lines under it. Text at the top of the file or below a rule has no label.
#[derive(Debug, Clone)]
pub struct Block<'a> {
    pub label: Option<Label<'a>>,
    pub line: usize,
    pub body: &'a [Line],
    /// Its range in the file's lines, label included.
    pub range: Range<usize>,
}

impl<'a> Block<'a> {
    pub fn meaning(&self) -> Option<Meaning> {
        self.label.map(|label| label.meaning)
    }

    pub fn value(&self) -> &'a str {
        self.label.map_or("", |label| label.value)
    }

    pub fn level(&self) -> Option<usize> {
        match self.label?.form {
            Form::Heading(level) => Some(level),
            Form::Bold | Form::Plain => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.value().is_empty() && self.body.iter().all(|line| matches!(line.kind, Kind::Blank | Kind::Rule))
    }

    fn required_section(&self) -> Option<Section> {
        self.meaning()?.section().filter(|section| Section::REQUIRED.contains(section))
    }
}

pub struct Order<'a> {
    /// Never empty.
    pub blocks: Vec<Block<'a>>,
    /// The block that gives the title.
    pub title: Option<usize>,
}

impl Order<'_> {
    pub fn line(&self) -> usize {
        let first = || self.blocks.iter().find(|block| block.label.is_some()).unwrap_or(&self.blocks[0]);
        self.title.map_or_else(first, |title| &self.blocks[title]).line
    }
}

pub struct Outline<'a> {
    /// The blocks above the first order.
    pub preamble: Vec<Block<'a>>,
    pub orders: Vec<Order<'a>>,
}

pub fn build<'a>(lines: &'a [Line], diag: &mut Diagnostics) -> Outline<'a> {
    let blocks = split_blocks(lines, diag);
    let mut outline = Outline { preamble: Vec::new(), orders: Vec::new() };
    let mut runs = blocks.chunk_by(|_, next| next.meaning() != Some(Meaning::Order)).peekable();
    while let Some(run) = runs.next() {
        let has = |section| run.iter().any(|block| block.required_section() == Some(section));
        let is_order = if run[0].meaning() == Some(Meaning::Order) {
            Section::REQUIRED.into_iter().any(has) || run[0].level().is_some() && !run[0].value().is_empty()
        } else if runs.peek().is_some() {
            Section::REQUIRED.into_iter().filter(|section| has(*section)).count() > 1
        } else {
            Section::REQUIRED.into_iter().any(has)
        };
        if is_order {
            split_at_headings(run, &mut outline.orders);
        } else {
            let above = outline.orders.last_mut().map_or(&mut outline.preamble, |last| &mut last.blocks);
            above.extend_from_slice(run);
        }
    }
    let is_section = |block: &Block| matches!(block.meaning(), Some(Meaning::Section(_)));
    if let Some(first) = outline.orders.first_mut()
        && let Some(title) = first.title
        && first.blocks[..title].iter().all(|block| block.required_section().is_none())
        && (first.blocks[title].level().is_some() || !first.blocks[..title].iter().any(is_section))
    {
        outline.preamble.extend(first.blocks.drain(..title));
        first.title = Some(0);
    }
    outline
}

/// Without the words "Work Order", a new order is a heading or rule followed by a repeated section.
fn split_at_headings<'a>(run: &[Block<'a>], orders: &mut Vec<Order<'a>>) {
    let (mut start, mut searched, mut title) = (0, 0, None);
    let order = |range: Range<usize>, title: Option<usize>| Order {
        title: title.map(|at| at - range.start),
        blocks: run[range].to_vec(),
    };
    let mut seen: Vec<Meaning> = Vec::new();
    for (at, block) in run.iter().enumerate() {
        let (Some(section), Some(meaning)) = (block.required_section(), block.meaning()) else { continue };
        if seen.is_empty() {
            title = find_title(run, 0..at, usize::MAX);
        } else if seen.contains(&meaning) {
            let level = title.and_then(|title: usize| run[title].level()).unwrap_or(usize::MAX);
            let heading = find_title(run, searched..at, level);
            let is_complete = section == Section::Objective && seen.len() >= Section::REQUIRED.len();
            let rule = (searched..at).rfind(|at| is_complete && run[*at].label.is_none());
            if let Some(next) = heading.or(rule) {
                orders.push(order(start..next, title));
                (start, title) = (next, heading);
                seen.clear();
            }
        }
        if !seen.contains(&meaning) {
            seen.push(meaning);
        }
        searched = at + 1;
    }
    let title = title.or(seen.is_empty().then_some(0));
    orders.push(order(start..run.len(), title));
}

/// The block in `range` that best serves as title for the section right after it.
fn find_title(run: &[Block], range: Range<usize>, deepest: usize) -> Option<usize> {
    let named = |at: &usize| matches!(run[*at].meaning(), Some(Meaning::Order | Meaning::Title));
    let section_level = run[range.end].level().unwrap_or(usize::MAX);
    let heading = |at: &usize| {
        run[*at].level().is_some_and(|level| match run[*at].meaning() {
            Some(Meaning::Other) => level <= deepest && (level < section_level || level == 1),
            // `# Notes page` and `# Review: the login flow` are titles, if they outrank the sections.
            Some(Meaning::Note) => {
                level == 1 && section_level > 1 && range.start == *at || level == 1 && *at <= 1
            }
            _ => level == 1 && section_level > 1 && !run[*at].value().is_empty(),
        })
    };
    let with_text = range.clone().find(|at| named(at) && !run[*at].is_empty());
    let bare_order = |at: &usize| run[*at].meaning() == Some(Meaning::Order) && run[*at].value().is_empty();
    let last_heading = || range.clone().rfind(heading);
    with_text.filter(|at| !bare_order(at)).or_else(last_heading).or_else(|| range.clone().find(named))
}

/// What the scan remembers of the lines above the current one.
#[derive(Default)]
struct ScanState<'a> {
    /// The open block's label, and its indent.
    label: Option<(Label<'a>, usize)>,
    /// The open block has some content.
    has_content: bool,
    /// The indent of the open block's first bullet.
    list_indent: Option<usize>,
    /// The label of this order's first section, and its indent.
    first_section: Option<(Label<'a>, usize)>,
}

fn split_blocks<'a>(lines: &'a [Line], diag: &mut Diagnostics) -> Vec<Block<'a>> {
    let mut starts: Vec<(usize, Option<Label>)> = Vec::new();
    let mut state = ScanState::default();
    for (at, line) in lines.iter().enumerate() {
        let label = label_at(lines, at).filter(|label| state.starts_block(label, line, diag));
        let underline = line.kind == Kind::Rule && !state.has_content && state.label.is_some();
        if label.is_some() || at == 0 || matches!(line.kind, Kind::Rule | Kind::Wrapper) && !underline {
            starts.push((at, label));
            let labelled = label.map(|label| (label, line.indent));
            let first_section = match label.map(|label| label.meaning) {
                Some(Meaning::Order) => None,
                Some(Meaning::Section(Section::Objective)) => labelled,
                Some(Meaning::Section(_)) => state.first_section.or(labelled),
                _ => state.first_section,
            };
            let has_content = label.is_some_and(|label| !label.value.is_empty());
            state = ScanState { label: labelled, has_content, list_indent: None, first_section };
        } else if !matches!(line.kind, Kind::Blank | Kind::Rule) {
            state.has_content = true;
            state.list_indent = state.list_indent.or(inline::strip_bullet(&line.text).map(|_| line.indent));
        }
    }
    let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([lines.len()]);
    let block = |(&(start, label), end): (&(usize, Option<Label<'a>>), usize)| Block {
        label,
        line: lines[start].number,
        body: &lines[start + usize::from(label.is_some())..end],
        range: start..end,
    };
    starts.iter().zip(ends).map(block).collect()
}

fn label_at(lines: &[Line], at: usize) -> Option<Label<'_>> {
    let line = Some(&lines[at]).filter(|line| line.kind == Kind::Text)?;
    let label = label::read(&line.text);
    let underlined =
        lines.get(at + 1).is_some_and(|next| next.kind == Kind::Rule && next.text.starts_with('='));
    let alone = at == 0 || lines[at - 1].kind != Kind::Text;
    if !underlined || !alone || label.is_some_and(|label| label.meaning != Meaning::Order) {
        return label;
    }
    let (form, words) = (Form::Heading(1), line.text.as_str());
    let heading = Label { form, meaning: Meaning::Other, bulleted: false, name: words, value: "", words };
    Some(label.map_or(heading, |label| Label { form, ..label }))
}

impl ScanState<'_> {
    fn section(&self) -> Option<Section> {
        self.label?.0.meaning.section()
    }

    /// Whether a line that looks like a label starts a block here.
    fn starts_block(&self, label: &Label, line: &Line, diag: &mut Diagnostics) -> bool {
        let is_known = matches!(label.meaning, Meaning::Section(_) | Meaning::Order);
        let in_acceptance = self.section() == Some(Section::Acceptance);
        if let Form::Heading(_) = label.form {
            return is_known || self.label.is_none_or(|(_, indent)| line.indent < indent + 4);
        }
        let in_bullet = self.list_indent.is_some_and(|indent| line.indent > indent);
        if label.bulleted {
            return match self.first_section {
                Some((first, indent)) if first.bulleted => {
                    line.indent <= indent && check::keyword_at(label.words).is_none()
                }
                _ if in_acceptance || in_bullet || !is_known => false,
                _ if label.meaning == Meaning::Order && self.section() == Some(Section::After) => false,
                None => true,
                Some(_) => label.form == Form::Bold || self.is_intended_label(label, line, diag),
            };
        }
        match label.meaning {
            _ if in_bullet && !(is_known && label.form == Form::Bold) => false,
            Meaning::Order => true,
            Meaning::Section(_) | Meaning::Synonym(_) | Meaning::Misspelt(_) => {
                label.form == Form::Bold || self.is_intended_label(label, line, diag)
            }
            Meaning::Title => self.section() != Some(Section::Objective),
            Meaning::Note | Meaning::Other => self.unknown_label_starts_block(label),
        }
    }

    /// Where labels are bold or headings, a sentence that starts "Then: ..." is most likely prose.
    fn is_intended_label(&self, label: &Label, line: &Line, diag: &mut Diagnostics) -> bool {
        let in_prose = matches!(self.section(), None | Some(Section::Objective | Section::Branching));
        let marked = self.first_section.is_some_and(|(first, _)| first.form != Form::Plain);
        let value = label.value;
        let terse = !value.contains(' ')
            || value.starts_with(['`', '"'])
            || value.split(", ").all(inline::is_path_like);
        let is_intended = match label.meaning {
            _ if !marked || !in_prose => true,
            Meaning::Section(section) => {
                terse || section != Section::Files && Section::REQUIRED.contains(&section)
            }
            Meaning::Synonym(Section::After | Section::Review) | Meaning::Misspelt(_) => terse,
            _ => return false,
        };
        if !is_intended && matches!(label.meaning, Meaning::Section(_)) {
            let words = quoted(label.words);
            let warning = format!("{words} is read as prose; put its label in bold if it is a section");
            diag.warn(line.number, warning);
        }
        is_intended
    }

    fn unknown_label_starts_block(&self, label: &Label) -> bool {
        let marked = label.form == Form::Bold;
        match self.section() {
            None => marked,
            Some(_) if check::keyword_at(label.words).is_some() => false,
            Some(Section::Acceptance)
                if label.meaning == Meaning::Other && check::contains_check(label.words) =>
            {
                false
            }
            Some(Section::Acceptance | Section::Files | Section::Inputs) => {
                label.value.is_empty()
                    || label.meaning == Meaning::Note
                    || marked && !label.value.starts_with('`')
            }
            Some(_) if !self.has_content => marked && label.meaning == Meaning::Note,
            Some(Section::Objective | Section::Branching) => {
                marked
                    || label.meaning == Meaning::Note
                        && self.first_section.is_some_and(|(first, _)| first.form == Form::Plain)
            }
            Some(_) => true,
        }
    }
}
