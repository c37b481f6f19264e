//! Cuts a file into blocks, each under one label, and groups the blocks into orders.

use std::ops::Range;

use super::label::{self, Form, Label, Meaning, Section};
use super::source::{Kind, Line};
use super::{Report, check, inline, quoted};

/// A label and the lines under it. Text at the top of the file or below a rule has no label.
#[derive(Debug, Clone)]
pub struct Block<'a> {
    pub label: Option<Label<'a>>,
    pub line: usize,
    pub body: &'a [Line],
    /// Its place among the file's lines, label included.
    pub extent: Range<usize>,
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

    fn required(&self) -> Option<Section> {
        match self.meaning()? {
            Meaning::Section(section) | Meaning::Loose(section) | Meaning::Misspelt(section) => {
                Section::REQUIRED.contains(&section).then_some(section)
            }
            _ => None,
        }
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
    /// What stands above the first order.
    pub preamble: Vec<Block<'a>>,
    pub orders: Vec<Order<'a>>,
}

pub fn outline<'a>(lines: &'a [Line], report: &mut Report) -> Outline<'a> {
    let blocks = blocks(lines, report);
    let mut outline = Outline { preamble: Vec::new(), orders: Vec::new() };
    let mut runs = blocks.chunk_by(|_, next| next.meaning() != Some(Meaning::Order)).peekable();
    while let Some(run) = runs.next() {
        let has = |section| run.iter().any(|block| block.required() == Some(section));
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
            outline
                .orders
                .last_mut()
                .map_or(&mut outline.preamble, |last| &mut last.blocks)
                .extend_from_slice(run);
        }
    }
    if let Some(first) = outline.orders.first_mut()
        && let Some(title) = first.title
        && first.blocks[..title].iter().all(|block| block.required().is_none())
        && (first.blocks[title].level().is_some()
            || first.blocks[..title]
                .iter()
                .all(|block| !matches!(block.meaning(), Some(Meaning::Section(_)))))
    {
        outline.preamble.extend(first.blocks.drain(..title));
        first.title = Some(0);
    }
    outline
}

/// Without the words "Work Order", a new order shows as a heading or rule, then a section over again.
fn split_at_headings<'a>(run: &[Block<'a>], orders: &mut Vec<Order<'a>>) {
    let (mut start, mut searched, mut title) = (0, 0, None);
    let mut seen: Vec<Meaning> = Vec::new();
    for (at, block) in run.iter().enumerate() {
        let (Some(section), Some(meaning)) = (block.required(), block.meaning()) else { continue };
        if seen.is_empty() {
            title = find_title(run, 0..at, usize::MAX);
        } else if seen.contains(&meaning) {
            let level = title.and_then(|title: usize| run[title].level()).unwrap_or(usize::MAX);
            let heading = find_title(run, searched..at, level);
            let parted = section == Section::Objective && seen.len() >= Section::REQUIRED.len();
            let rule = (searched..at).rfind(|at| parted && run[*at].label.is_none());
            if let Some(next) = heading.or(rule) {
                orders.push(Order {
                    blocks: run[start..next].to_vec(),
                    title: title.map(|title| title - start),
                });
                (start, title) = (next, heading);
                seen.clear();
            }
        }
        if !seen.contains(&meaning) {
            seen.push(meaning);
        }
        searched = at + 1;
    }
    let title = title.or((seen.is_empty()).then_some(0));
    orders.push(Order { blocks: run[start..].to_vec(), title: title.map(|title| title - start) });
}

/// The block in `among` that best serves as title for the section right after it.
fn find_title(run: &[Block], among: Range<usize>, deepest: usize) -> Option<usize> {
    let named = |at: &usize| matches!(run[*at].meaning(), Some(Meaning::Order | Meaning::Title));
    let section_level = run[among.end].level().unwrap_or(usize::MAX);
    let heading = |at: &usize| {
        run[*at].level().is_some_and(|level| match run[*at].meaning() {
            Some(Meaning::Other) => level <= deepest && (level < section_level || level == 1),
            // `# Notes page` and `# Review: the login flow` are titles, if they outrank the sections.
            Some(Meaning::Note) => {
                level == 1 && section_level > 1 && among.start == *at || level == 1 && *at <= 1
            }
            _ => level == 1 && section_level > 1 && !run[*at].value().is_empty(),
        })
    };
    let worded = among.clone().find(|at| named(at) && !run[*at].is_empty());
    let bare_order = |at: &usize| run[*at].meaning() == Some(Meaning::Order) && run[*at].value().is_empty();
    let last_heading = || among.clone().rfind(heading);
    worded.filter(|at| !bare_order(at)).or_else(last_heading).or_else(|| among.clone().find(named))
}

/// What is known at a line about the lines above it.
#[derive(Default)]
struct Place<'a> {
    /// The open block's label, and its indent.
    label: Option<(Label<'a>, usize)>,
    /// The open block has some content.
    filled: bool,
    /// The indent of the open block's first bullet.
    list: Option<usize>,
    /// The label of this order's first section, and its indent.
    style: Option<(Label<'a>, usize)>,
}

fn blocks<'a>(lines: &'a [Line], report: &mut Report) -> Vec<Block<'a>> {
    let mut starts: Vec<(usize, Option<Label>)> = Vec::new();
    let mut place = Place::default();
    for (at, line) in lines.iter().enumerate() {
        let label = label_at(lines, at).filter(|label| place.admits(label, line, report));
        let underline = line.kind == Kind::Rule && !place.filled && place.label.is_some();
        if label.is_some() || at == 0 || matches!(line.kind, Kind::Rule | Kind::Wrapper) && !underline {
            starts.push((at, label));
            let labelled = label.map(|label| (label, line.indent));
            let style = match label.map(|label| label.meaning) {
                Some(Meaning::Order) => None,
                Some(Meaning::Section(Section::Objective)) => labelled,
                Some(Meaning::Section(_)) => place.style.or(labelled),
                _ => place.style,
            };
            let filled = label.is_some_and(|label| !label.value.is_empty());
            place = Place { label: labelled, filled, list: None, style };
        } else if !matches!(line.kind, Kind::Blank | Kind::Rule) {
            place.filled = true;
            place.list = place.list.or(inline::bullet(&line.text).map(|_| line.indent));
        }
    }
    let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([lines.len()]);
    let block = |(&(start, label), end): (&(usize, Option<Label<'a>>), usize)| Block {
        label,
        line: lines[start].number,
        body: &lines[start + usize::from(label.is_some())..end],
        extent: start..end,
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

impl Place<'_> {
    fn section(&self) -> Option<Section> {
        match self.label?.0.meaning {
            Meaning::Section(section) | Meaning::Loose(section) | Meaning::Misspelt(section) => Some(section),
            _ => None,
        }
    }

    /// Whether a line that looks like a label starts a block here.
    fn admits(&self, label: &Label, line: &Line, report: &mut Report) -> bool {
        let is_own = matches!(label.meaning, Meaning::Section(_) | Meaning::Order);
        let in_acceptance = self.section() == Some(Section::Acceptance);
        if let Form::Heading(_) = label.form {
            return is_own || self.label.is_none_or(|(_, indent)| line.indent < indent + 4);
        }
        let in_bullet = self.list.is_some_and(|indent| line.indent > indent);
        if label.bulleted {
            return match self.style {
                Some((first, indent)) if first.bulleted => {
                    line.indent <= indent && check::word_at(label.words).is_none()
                }
                _ if in_acceptance || in_bullet || !is_own => false,
                _ if label.meaning == Meaning::Order && self.section() == Some(Section::After) => false,
                None => true,
                Some(_) => label.form == Form::Bold || self.is_meant(label, line, report),
            };
        }
        match label.meaning {
            _ if in_bullet && !(is_own && label.form == Form::Bold) => false,
            Meaning::Order => true,
            Meaning::Section(_) | Meaning::Loose(_) | Meaning::Misspelt(_) => {
                label.form == Form::Bold || self.is_meant(label, line, report)
            }
            Meaning::Title => self.section() != Some(Section::Objective),
            Meaning::Note | Meaning::Other => self.admits_unknown(label),
        }
    }

    /// Where labels are bold or headings, a sentence that starts "Then: ..." is most likely prose.
    fn is_meant(&self, label: &Label, line: &Line, report: &mut Report) -> bool {
        let in_prose = matches!(self.section(), None | Some(Section::Objective | Section::Branching));
        let marked = self.style.is_some_and(|(first, _)| first.form != Form::Plain);
        let value = label.value;
        let terse = !value.contains(' ')
            || value.starts_with(['`', '"'])
            || value.split(", ").all(inline::is_path_like);
        let meant = match label.meaning {
            _ if !marked || !in_prose => true,
            Meaning::Section(section) => {
                terse || section != Section::Files && Section::REQUIRED.contains(&section)
            }
            Meaning::Loose(Section::After | Section::Review) | Meaning::Misspelt(_) => terse,
            _ => return false,
        };
        if !meant && matches!(label.meaning, Meaning::Section(_)) {
            let words = quoted(label.words);
            report.warn(
                line.number,
                format!("{words} is read as prose; put its label in bold if it is a section"),
            );
        }
        meant
    }

    fn admits_unknown(&self, label: &Label) -> bool {
        let marked = label.form == Form::Bold;
        match self.section() {
            None => marked,
            Some(_) if check::word_at(label.words).is_some() => false,
            Some(Section::Acceptance) if label.meaning == Meaning::Other && check::holds_one(label.words) => {
                false
            }
            Some(Section::Acceptance | Section::Files | Section::Inputs) => {
                label.value.is_empty()
                    || label.meaning == Meaning::Note
                    || marked && !label.value.starts_with('`')
            }
            Some(_) if !self.filled => marked && label.meaning == Meaning::Note,
            Some(Section::Objective | Section::Branching) => {
                marked
                    || label.meaning == Meaning::Note
                        && self.style.is_some_and(|(first, _)| first.form == Form::Plain)
            }
            Some(_) => true,
        }
    }
}
