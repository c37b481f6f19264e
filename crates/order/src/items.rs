//! Finds the entries of a section: bullets with their wrapped lines, bare lines and table rows.

use super::inline::{self, WRAP};
use super::outline::Block;
use super::source::{Kind, Line};
use super::{Diagnostics, MAX_BULLET_BYTES, check, quoted};

#[derive(Debug, Default)]
pub struct Item {
    pub line: usize,
    pub indent: usize,
    /// Wrapped lines are joined by `WRAP`, and a fenced block has become a literal code span.
    pub text: String,
    pub bulleted: bool,
    /// A blank line separates it from the previous entry.
    pub after_blank: bool,
}

impl Item {
    pub fn join(&mut self, more: &str) {
        if !self.text.is_empty() {
            self.text.push(WRAP);
        }
        self.text.push_str(more);
    }

    pub fn warn_ignored(&self, diag: &mut Diagnostics) {
        if !self.text.ends_with(':') && inline::after_remark(&self.text) != Some("") {
            diag.warn(self.line, format!("{} is kept as a note, and nothing checks it", quoted(&self.text)));
        }
    }
}

/// How a section's lines are grouped into entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Sentences, which wrap, and commands, which may be fenced.
    Sentences,
    /// As `Sentences`, and the whole list may be fenced.
    Checks,
    /// Names, one or more to a line, inside a fence or not.
    Names,
}

pub fn read_items(block: &Block, layout: Layout, diag: &mut Diagnostics) -> Vec<Item> {
    let mut items = Vec::new();
    if !block.value().is_empty() {
        let text =
            inline::strip_bullet(block.value()).filter(|rest| !rest.is_empty()).unwrap_or(block.value());
        items.push(Item { line: block.line, text: text.to_owned(), ..Item::default() });
    }
    let (mut lines, mut after_blank) = (block.body.iter().peekable(), false);
    while let Some(line) = lines.next() {
        let entry =
            |text, bulleted| Item { line: line.number, indent: line.indent, text, bulleted, after_blank };
        match line.kind {
            Kind::Fence if layout != Layout::Names => {
                let code: Vec<_> = lines.by_ref().take_while(|line| line.kind == Kind::Code).collect();
                let is_list = layout == Layout::Checks
                    && code.iter().any(|line| check::contains_check(without_bullet(line)));
                match items.last_mut() {
                    None if is_list => items.extend(code.into_iter().map(fenced_item)),
                    Some(last) => last.join(&to_code_span(&code)),
                    None => items.push(entry(to_code_span(&code), false)),
                }
            }
            Kind::Code if !without_bullet(line).starts_with('#') => items.push(fenced_item(line)),
            Kind::Text if line.text.starts_with('|') => {
                let is_divider =
                    |line: &Line| line.text.contains('-') && line.text.chars().all(|c| "|-: ".contains(c));
                if !is_divider(line) && !lines.peek().is_some_and(|next| is_divider(next)) {
                    items.push(entry(line.text.trim_matches(['|', ' ']).replace("\\|", "|"), true));
                }
            }
            Kind::Text => match (inline::strip_bullet(&line.text), items.last_mut()) {
                (Some(text), _) => items.push(entry(text.to_owned(), true)),
                (None, Some(last)) if continues(last, line, after_blank, layout) => last.join(&line.text),
                (None, _) => items.push(entry(line.text.clone(), false)),
            },
            _ => {}
        }
        after_blank = line.kind == Kind::Blank;
    }
    for long in items.iter().filter(|item| item.text.len() > MAX_BULLET_BYTES) {
        let cause = format!("this entry is longer than the limit of {} KiB", MAX_BULLET_BYTES >> 10);
        diag.error(long.line, cause, "- It passes. run: `sh scripts/check.sh`");
    }
    items.retain(|item| (1..=MAX_BULLET_BYTES).contains(&item.text.len()));
    items
}

fn without_bullet(line: &Line) -> &str {
    inline::strip_bullet(line.text.trim()).unwrap_or(line.text.trim())
}

/// A line of a list that was typed inside a fence.
fn fenced_item(line: &Line) -> Item {
    Item {
        line: line.number,
        indent: line.indent,
        text: without_bullet(line).to_owned(),
        bulleted: true,
        after_blank: false,
    }
}

fn continues(last: &Item, line: &Line, after_blank: bool, layout: Layout) -> bool {
    let count = |mark| last.text.matches(mark).count();
    let open = || last.text.len() <= 4096 && (count('`') % 2 == 1 || count('(') > count(')'));
    match layout {
        _ if last.bulleted && line.indent > last.indent => true,
        _ if after_blank => false,
        Layout::Sentences | Layout::Checks => {
            last.bulleted || line.indent > last.indent && last.text.ends_with(':') || open()
        }
        Layout::Names => open(),
    }
}

fn to_code_span(code: &[&Line]) -> String {
    let text = code.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    let one_line = Some(text.trim()).filter(|_| code.len() == 1);
    inline::as_code(one_line.map_or(&text, |line| line.strip_prefix("$ ").unwrap_or(line)), true)
}
