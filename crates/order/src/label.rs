//! Reads one line as a label: a heading, or a name in front of a colon.
//!
//! Whether the line acts as a label depends on what surrounds it, which `outline` decides.

use counterfoil_model::text;

use super::inline;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Section {
    Objective,
    Acceptance,
    Files,
    Inputs,
    After,
    Review,
    Domain,
    Then,
    Branching,
}

/// Each section's names, then its synonyms, which count only if none of its names is used.
const SPELLINGS: [(Section, &str, &str); 9] = [
    (Section::Objective, "objective|objectives", "goal|goals|task"),
    (
        Section::Acceptance,
        "acceptance|acceptance criteria|acceptance criterion|acceptance checks|acceptance tests",
        "criteria|checks|done when|definition of done|success criteria",
    ),
    (
        Section::Files,
        "files|files in scope|files to change|files to modify|files to touch|files to edit|allowed files",
        "file|scope|paths|files changed|files touched|files affected|affected files|files to create",
    ),
    (Section::Inputs, "inputs|input files", "input"),
    (Section::After, "after", "depends on|blocked by"),
    (Section::Review, "review|reviewer", "reviewers|reviewed by|review by"),
    (Section::Domain, "domain", ""),
    (Section::Then, "then", ""),
    (Section::Branching, "branching", "branching rules"),
];

/// First words of the labels that hold background for the worker.
const NOTES: &str = "note|notes|context|background|why|rationale|motivation|overview|summary|description|\
    details|constraints|references|links|example|examples|hints|tips|risks|assumptions|priority|deadline|due|\
    estimate|status|date|author|from|to|owner|assignee|important|warning|see|out|non|do|don't|never|not|\
    except|excluded|forbidden|read|readonly|off|ps";

/// Real words that would otherwise be taken for a typo of a section's name.
const NOT_TYPOS: &str =
    "fixes|filed|tiles|when|them|they|than|the|preview|reviewed|branch|branches|alter|object";

pub fn in_list(words: &str, word: &str) -> bool {
    !word.is_empty() && words.split('|').any(|listed| listed == word)
}

impl Section {
    pub const REQUIRED: [Self; 3] = [Self::Objective, Self::Acceptance, Self::Files];

    pub fn example(self) -> &'static str {
        match self {
            Self::Objective => "**Objective:** The parser accepts empty files.",
            Self::Acceptance => "**Acceptance:**\n- The tests pass. run: `cargo test`",
            Self::Files => "**Files:**\n- src/parser.rs\n- `docs/user guide/**`",
            Self::Inputs => "**Inputs:**\n- specs/format.md",
            Self::After => "**After:** o-7f3k2a9x, \"the title of another order\"",
            Self::Review => "**Review:** winnie",
            Self::Domain => "**Domain:** content",
            Self::Then => "**Then:** `sh scripts/publish.sh`",
            Self::Branching => "**Branching:**\n- halt-with-note if the work is done already",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Heading(usize),
    Bold,
    Plain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// `Work Order:`
    Order,
    /// `Title:`
    Title,
    Section(Section),
    Synonym(Section),
    Misspelt(Section),
    Note,
    Other,
}

impl Meaning {
    /// The section that the label names, however it is spelt.
    pub fn section(self) -> Option<Section> {
        match self {
            Self::Section(section) | Self::Synonym(section) | Self::Misspelt(section) => Some(section),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Label<'a> {
    pub form: Form,
    pub meaning: Meaning,
    pub bulleted: bool,
    pub name: &'a str,
    /// What follows the name on its line.
    pub value: &'a str,
    /// The line without its bullet or heading marks.
    pub words: &'a str,
}

pub fn is_section(line: &str, section: Section) -> bool {
    read(line).is_some_and(|label| label.meaning == Meaning::Section(section))
}

pub fn read(line: &str) -> Option<Label<'_>> {
    let after_marks = line.trim_start_matches('#');
    let level = line.len() - after_marks.len();
    let is_heading =
        (1..=6).contains(&level) && !after_marks.starts_with(|c: char| c == '!' || c.is_numeric());
    let bullet = inline::strip_bullet(line);
    let words = if is_heading { without_closing_marks(after_marks.trim()) } else { bullet.unwrap_or(line) };
    let start = if is_heading { inline::strip_bullet(words).unwrap_or(words) } else { words };
    let start = start.trim_start_matches(|c: char| c == ' ' || !c.is_ascii() && !c.is_alphanumeric());
    let (name, value, bold, colon) = split_label(start);
    let (meaning, value) = match order_title(words) {
        Some(title) => (Meaning::Order, title),
        None if !is_heading && !is_name(name) => return None,
        None => (classify(name), value),
    };
    let form = match (is_heading, bold) {
        (true, _) => Form::Heading(level),
        (false, true) => Form::Bold,
        (false, false) => Form::Plain,
    };
    let is_label = match meaning {
        _ if is_heading => true,
        Meaning::Order => true,
        Meaning::Section(_) => colon || bold || bullet.is_none() && name.starts_with(char::is_uppercase),
        _ => colon || bold && value.is_empty(),
    };
    is_label.then_some(Label { form, meaning, bulleted: bullet.is_some(), name, value, words })
}

fn without_closing_marks(heading: &str) -> &str {
    heading.trim_end_matches('#').strip_suffix(' ').map_or(heading, str::trim_end)
}

fn is_name(name: &str) -> bool {
    let words = name.split(['(', '[']).next().unwrap_or_default();
    (1..=40).contains(&words.len())
        && words.chars().all(|c| c.is_alphanumeric() || " -_'&*".contains(c) || !c.is_ascii())
}

/// The name, the value, and whether there were emphasis and a colon.
fn split_label(text: &str) -> (&str, &str, bool, bool) {
    const COLONS: [char; 2] = [':', '：'];
    let inner = text.trim_start_matches(['*', '_']);
    let marks = &text[..text.len() - inner.len()];
    let Some((inside, after)) = inner.split_once(marks).filter(|_| !marks.is_empty()) else {
        return match inner.split_once(COLONS) {
            Some((name, value)) => (name.trim(), value.trim(), false, true),
            None => (inner, "", false, false),
        };
    };
    match inside.split_once(COLONS) {
        Some((name, value)) if value.trim().is_empty() => (name.trim(), after.trim(), true, true),
        Some((name, value)) if after.trim().is_empty() => (name.trim(), value.trim(), true, true),
        Some(_) => (text, "", false, false),
        None => {
            let after = after.trim();
            let after = inline::after_remark(after).filter(|rest| rest.starts_with(':')).unwrap_or(after);
            match after.strip_prefix([':', '：', '—', '–']).or(after.strip_prefix("- ")) {
                Some(value) => (inside.trim(), value.trim(), true, true),
                None => (inside.trim(), after, true, false),
            }
        }
    }
}

fn classify(name: &str) -> Meaning {
    let name = name.split(['(', '[']).next().unwrap_or_default();
    if name.len() > 60 || name.contains(['`', '>', '"', '/']) {
        return Meaning::Other;
    }
    let key = name
        .trim_matches(|c: char| "*_ ".contains(c) || !c.is_ascii() && !c.is_alphabetic())
        .to_lowercase()
        .replace(['-', '_'], " ");
    let key = key.split_whitespace().collect::<Vec<_>>().join(" ");
    for (section, names, synonyms) in SPELLINGS {
        if in_list(names, &key) {
            return Meaning::Section(section);
        } else if in_list(synonyms, &key) {
            return Meaning::Synonym(section);
        }
    }
    let words: Vec<_> = key.split(' ').collect();
    let starts_like_note = words.len() <= 4 && in_list(NOTES, words[0]);
    if key == "title" {
        return Meaning::Title;
    } else if starts_like_note || words.contains(&"not") || key.ends_with(" notes") {
        return Meaning::Note;
    }
    let close = |name: &&str| name.len().abs_diff(key.len()) <= 2 && strsim::osa_distance(name, &key) <= 2;
    let typo =
        SPELLINGS.iter().find(|(_, names, _)| text::nearest(&key, names.split('|').filter(close)).is_some());
    match typo {
        Some((section, ..)) if !in_list(NOT_TYPOS, &key) => Meaning::Misspelt(*section),
        _ => Meaning::Other,
    }
}

/// The title in `Work Order: title`, `Work order 2 - title` and the like. It may be empty.
pub fn order_title(words: &str) -> Option<&str> {
    let start = words.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"'>([".contains(c));
    let opener = ["work order", "work-order", "workorder", "work_order"]
        .iter()
        .find(|opener| start.get(..opener.len()).is_some_and(|typed| typed.eq_ignore_ascii_case(opener)))?;
    let rest = &start[opener.len()..];
    let numbered = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " #/".contains(c));
    let has_number = rest[..rest.len() - numbered.len()].contains(|c: char| c.is_ascii_digit());
    let rest = numbered.trim_start_matches(['*', '_']);
    let title = rest.trim_start().strip_prefix([':', '：', '-', '–', '—', '|']);
    let title = title.or(rest.strip_prefix('.').filter(|_| has_number)).or(rest.is_empty().then_some(""))?;
    let bold = words.starts_with("**") && rest.len() == numbered.len();
    let title = title.strip_prefix("**").or(title.strip_suffix("**")).filter(|_| bold).unwrap_or(title);
    Some(title.trim())
}

/// Splits `**Review:** winnie | **Domain:** content` into its labels.
pub fn split_labels(line: &str) -> Vec<&str> {
    let mut starts = vec![0];
    if line.starts_with("**") && !is_section(line, Section::Objective) {
        for (at, segment, _) in inline::segments(line).filter(|(_, _, is_code)| !is_code) {
            starts.extend(segment.match_indices(" **").map(|(space, _)| at + space + 1).filter(|start| {
                let near = &line[*start..line.floor_char_boundary(start + 30)];
                let starts_section = |label: Label| matches!(label.meaning, Meaning::Section(_));
                near.contains(':') && read(near).is_some_and(starts_section) && split_label(near).3
            }));
        }
    }
    let ends =
        starts.iter().skip(1).map(|end| line[..*end].trim_end_matches([' ', '|', '·', ',', ';']).len());
    starts.iter().zip(ends.chain([line.len()])).map(|(start, end)| &line[*start..end]).collect()
}
