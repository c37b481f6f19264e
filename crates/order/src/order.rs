//! Builds each order's draft: picks the block for each section, and warns about the other blocks.

use counterfoil_model::spec::Spec;
use counterfoil_model::text;
use strum::VariantArray;

use super::after::{self, Titles};
use super::items::{Item, Layout, read_items};
use super::label::{self, Form, Meaning, Section};
use super::outline::{Block, Order, Outline};
use super::source::{Kind, Line};
use super::vars::Vars;
use super::{
    Diagnostics, Draft, MAX_ENTRIES, MAX_ORDER_BYTES, MAX_TITLE_CHARS, acceptance, check, inline, paths,
    quoted, values,
};

pub const MINIMAL_ORDER: &str = "# Work Order: add a guide\n**Objective:** There is a guide.\n**Acceptance:**\n\
                            - exists: `docs/guide.md`\n**Files:** docs/guide.md";

pub fn read_all(
    outline: &Outline,
    raw: &[&str],
    lines: &[Line],
    vars: &Vars,
    diag: &mut Diagnostics,
) -> Vec<Draft> {
    let titles: Vec<_> = outline.orders.iter().map(|order| title(order, vars)).collect();
    let known: Titles = titles.iter().map(|title| title.to_lowercase()).collect();
    let is_only_order = outline.orders.len() == 1;
    warn_about_preamble(&outline.preamble, is_only_order, diag);
    let mut drafts = Vec::new();
    for (at, (order, title)) in outline.orders.iter().zip(titles).enumerate() {
        let start = if is_only_order { 0 } else { order.blocks[0].line - 1 };
        let end = outline.orders.get(at + 1).map_or(raw.len(), |next| next.blocks[0].line - 1).max(start);
        let text = vars.fill_markdown(&source_text(raw, start..end, lines));
        if text.len() > MAX_ORDER_BYTES {
            report_too_large(order.line(), diag);
            continue;
        }
        let sections = Sections::assign(order, diag);
        for (at, block) in order.blocks.iter().enumerate() {
            let prose = matches!(sections.roles[at], None | Some(Section::Objective));
            lines[block.range.clone()].iter().for_each(|line| vars.check(line, prose, diag));
        }
        let spec = sections.read(title, &known, vars, diag);
        drafts.push(Draft { spec, line: order.line(), text, warnings: std::mem::take(&mut diag.warnings) });
    }
    drafts
}

pub fn report_too_large(line: usize, diag: &mut Diagnostics) {
    let cause = format!("this order is larger than the limit of {} MiB", MAX_ORDER_BYTES >> 20);
    diag.error(line, cause, "commit the long text, and name it:\n**Inputs:** specs/format.md");
}

/// The order's lines as typed, without a surrounding fence or the rule that separates it from the next.
fn source_text(raw: &[&str], range: std::ops::Range<usize>, lines: &[Line]) -> String {
    let kind = |at: usize| {
        lines.binary_search_by_key(&(at + 1), |line| line.number).ok().map(|found| lines[found].kind)
    };
    let mut own: Vec<_> = range.filter(|at| kind(*at) != Some(Kind::Wrapper)).collect();
    while own.pop_if(|at| matches!(kind(*at), Some(Kind::Blank | Kind::Rule))).is_some() {}
    own.into_iter().skip_while(|at| kind(*at) == Some(Kind::Blank)).flat_map(|at| [raw[at], "\n"]).collect()
}

fn warn_about_preamble(preamble: &[Block], is_only_order: bool, diag: &mut Diagnostics) {
    for block in preamble {
        if let Some(Meaning::Section(section)) = block.meaning() {
            diag.warn(block.line, format!("{section:?} is above the title, so it belongs to no order"));
        }
    }
    let prose = preamble.iter().flat_map(|block| block.body).find(|line| line.kind == Kind::Text);
    if let Some(line) = prose.filter(|_| !is_only_order) {
        let warning = "the text above the first title belongs to no order, so no worker will see it";
        diag.warn(line.number, warning);
    }
}

fn title(order: &Order, vars: &Vars) -> String {
    let typed = order.title.map(|at| &order.blocks[at]).and_then(|block| {
        let label = block.label?;
        let below = block.body.iter().find(|line| line.kind == Kind::Text).map(|line| line.text.as_str());
        match label.meaning {
            Meaning::Title if label.value.is_empty() => below,
            Meaning::Order | Meaning::Title => Some(label.value),
            _ => Some(label.words),
        }
    });
    let typed = typed.map(|words| {
        let bold = words.strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
        let bold = bold.filter(|inner| !inner.contains("**"));
        let quotation =
            inline::enclosed(words).filter(|span| span.length == words.len() && !words.starts_with('`'));
        quotation.map_or_else(|| inline::prose(bold.unwrap_or(words)), |span| span.content)
    });
    let typed = text::one_line(&vars.fill(&typed.unwrap_or_default()), MAX_TITLE_CHARS);
    if !typed.is_empty() {
        return typed;
    }
    let blocks = defining_block(order, Section::Objective).map_or(&[][..], |at| &order.blocks[at..]);
    let objective = blocks.iter().map(values::objective).find(|part| !part.is_empty());
    let objective = vars.fill(&objective.unwrap_or_default());
    let sentence = objective.lines().next().unwrap_or_default().split(". ").next().unwrap_or_default();
    text::one_line(sentence.trim_end_matches(['.', ':']), 72)
}

/// The block that defines a section: the first with its name, else with a synonym, else with a typo.
fn defining_block(order: &Order, section: Section) -> Option<usize> {
    let candidates = || (0..order.blocks.len()).filter(|at| order.title != Some(*at));
    let meanings = [Meaning::Section(section), Meaning::Synonym(section), Meaning::Misspelt(section)];
    meanings.iter().find_map(|meaning| candidates().find(|at| order.blocks[*at].meaning() == Some(*meaning)))
}

struct Sections<'a> {
    order: &'a Order<'a>,
    /// For each block, the section that it starts or continues.
    roles: Vec<Option<Section>>,
}

impl<'a> Sections<'a> {
    fn assign(order: &'a Order<'a>, diag: &mut Diagnostics) -> Self {
        let defining: Vec<_> =
            Section::VARIANTS.iter().map(|section| defining_block(order, *section)).collect();
        let mut roles = vec![None; order.blocks.len()];
        let mut open: Option<(Section, &Block)> = None;
        for (at, block) in order.blocks.iter().enumerate().filter(|(at, _)| order.title != Some(*at)) {
            let named = block.meaning().and_then(Meaning::section);
            let name = quoted(block.label.map_or("", |label| label.name));
            if let Some(section) = named.filter(|section| defining[*section as usize] == Some(at)) {
                if block.meaning() == Some(Meaning::Misspelt(section)) {
                    let cause = format!("{name} is not a section; did you mean {section:?}?");
                    diag.error(block.line, cause, section.example());
                }
                open = Some((section, block));
            } else if let Some(Meaning::Section(section)) = block.meaning() {
                let first = defining[section as usize].map_or(0, |first| order.blocks[first].line);
                let cause = format!(
                    "{section:?} is given twice, first on line {first}; merge the two, or start a new order with a title"
                );
                diag.error(block.line, cause, "# Work Order: the next task");
                open = None;
            } else if !open.is_some_and(|(section, head)| continues(block, section, head)) {
                report_unknown_section(block, open.map(|(section, _)| section), diag);
                open = None;
            }
            roles[at] = open.map(|(section, _)| section);
        }
        for section in Section::REQUIRED.into_iter().filter(|section| defining[*section as usize].is_none()) {
            diag.error(order.line(), format!("this order has no {section:?} section"), section.example());
        }
        Self { order, roles }
    }

    fn blocks(&self, section: Section) -> impl Iterator<Item = &'a Block<'a>> {
        let blocks = self.order.blocks.iter().zip(&self.roles);
        blocks.filter(move |(_, role)| **role == Some(section)).map(|(block, _)| block)
    }

    fn line(&self, section: Section) -> Option<usize> {
        self.blocks(section).next().map(|block| block.line)
    }

    fn items(&self, section: Section, layout: Layout, diag: &mut Diagnostics) -> Vec<Item> {
        let all: Vec<_> = self.blocks(section).flat_map(|block| read_items(block, layout, diag)).collect();
        if let Some(line) =
            self.line(section).filter(|_| all.is_empty() && !Section::REQUIRED.contains(&section))
        {
            diag.warn(line, format!("{section:?} is empty"));
        }
        all
    }

    fn paths(&self, section: Section, vars: &Vars, diag: &mut Diagnostics) -> Vec<String> {
        let Some(line) = self.line(section) else { return Vec::new() };
        paths::read(&self.items(section, Layout::Names, diag), section, line, vars, diag)
    }

    fn read(&self, title: String, known: &Titles, vars: &Vars, diag: &mut Diagnostics) -> Spec {
        let parts = self.blocks(Section::Objective).map(values::objective).filter(|part| !part.is_empty());
        let objective = vars.fill(&parts.collect::<Vec<_>>().join("\n\n"));
        if let Some(line) = self.line(Section::Objective).filter(|_| objective.trim().is_empty()) {
            diag.error(line, "Objective is empty", Section::Objective.example());
        }
        let mut name =
            |section| values::single_name(&self.items(section, Layout::Names, diag), section, vars, diag);
        let (review, domain) = (name(Section::Review), name(Section::Domain));
        let acceptance = self.line(Section::Acceptance).map(|line| {
            let items = self.items(Section::Acceptance, Layout::Checks, diag);
            acceptance::read(items, line, review.is_some(), vars, diag)
        });
        let spec = Spec {
            sealed: None,
            title,
            objective,
            acceptance: acceptance.unwrap_or_default(),
            files: self.paths(Section::Files, vars, diag),
            inputs: self.paths(Section::Inputs, vars, diag),
            after: after::read(&self.items(Section::After, Layout::Names, diag), known, vars, diag),
            review,
            domain,
            then: values::then(&self.items(Section::Then, Layout::Sentences, diag), vars, diag),
            branching: values::branching(&self.items(Section::Branching, Layout::Sentences, diag), vars),
        };
        for (section, list) in
            [(Section::Files, &spec.files), (Section::Inputs, &spec.inputs), (Section::After, &spec.after)]
        {
            if let Some(line) = self.line(section).filter(|_| list.len() > MAX_ENTRIES) {
                let cause = format!("{section:?} has more than the limit of {MAX_ENTRIES} entries");
                diag.error(line, cause, section.example());
            }
        }
        spec
    }
}

fn bullets<'a>(block: &Block<'a>) -> impl Iterator<Item = (usize, &'a str)> {
    let text = block.body.iter().filter(|line| line.kind == Kind::Text);
    text.filter_map(|line| Some((line.number, inline::strip_bullet(&line.text)?)))
}

/// Whether `block` is a group within the list that `head` began, like `### Regression` under Acceptance.
fn continues(block: &Block, section: Section, head: &Block) -> bool {
    let is_note = block.meaning() == Some(Meaning::Note);
    let below = head.level().is_some_and(|level| block.level().is_none_or(|own| own > level));
    let grouped = block.label.is_some() && !is_note && (below && block.value().is_empty() || head.is_empty());
    match section {
        Section::Acceptance => {
            let interrupts = !is_note || !block.value().is_empty();
            grouped || interrupts && bullets(block).any(|(_, text)| check::contains_check(text))
        }
        Section::Objective => head.is_empty() && below && block.label.is_some(),
        Section::Files | Section::Inputs => grouped && block.meaning() == Some(Meaning::Other),
        _ => false,
    }
}

/// An unknown section stays in the text as a note. This reports one that seems meant to have an effect.
fn report_unknown_section(block: &Block, follows: Option<Section>, diag: &mut Diagnostics) {
    let is_note = block.meaning() == Some(Meaning::Note);
    if let Some((line, _)) = bullets(block).find(|(_, text)| check::contains_check(text)) {
        let cause = "this check is outside Acceptance, where it would never run";
        if is_note {
            diag.warn(line, cause);
        } else {
            diag.error(line, cause, Section::Acceptance.example());
        }
    }
    let Some(label) = block.label else { return };
    let key = label.name.to_lowercase();
    let first_word = bullets(block).next().and_then(|(_, text)| text.split(' ').next());
    let lists_paths = first_word.is_some_and(inline::is_path_like);
    let advice = match label.meaning {
        Meaning::Misspelt(section) => format!("{section:?} is given elsewhere"),
        Meaning::Synonym(section) if section != Section::Objective && label.form != Form::Plain => {
            format!("{section:?} is given elsewhere")
        }
        _ if label::in_list("dependencies|prerequisites|requires|depends", &key) => {
            "to wait for an order, use After".into()
        }
        _ if label::in_list("to|owner|assignee|assigned to|agent", &key) => {
            "to pick the worker, use --to".into()
        }
        _ if follows == Some(Section::Files) && (!is_note || !label.value.is_empty()) && lists_paths => {
            "its paths are not in Files".into()
        }
        _ if follows == Some(Section::Acceptance) && !is_note && bullets(block).next().is_some() => {
            "its bullets are not in Acceptance".into()
        }
        _ => return,
    };
    diag.warn(block.line, format!("{} is kept as a note; {advice}", quoted(label.name)));
}
