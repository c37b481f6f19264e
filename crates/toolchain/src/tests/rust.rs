//! Finds the tests in Rust source, and moves test-only items from one version of a file into another.

use std::collections::HashMap;
use std::ops::Range;

use super::found::{Case, MAX_NESTING, Runs};
use super::tokens::{Kind, Language, Tokens};

/// One item with its attributes, as token indices.
struct Item {
    attributes: Vec<Range<usize>>,
    /// From the first attribute to the closing brace or semicolon.
    whole: Range<usize>,
    /// What stands between the attributes and the body.
    header: Range<usize>,
    body: Option<Range<usize>>,
}

fn items(tokens: &Tokens, range: Range<usize>) -> Vec<Item> {
    let mut items = Vec::new();
    let mut at = range.start;
    while at < range.end {
        let start = at;
        if tokens.reads(at, &["#", "!", "["]) {
            at = tokens.past(at + 2);
            continue;
        }
        let mut attributes = Vec::new();
        while tokens.reads(at, &["#", "["]) {
            attributes.push(tokens.inside(at + 1));
            at = tokens.past(at + 1);
        }
        let Some(last) = tokens.level(at..range.end).find(|&at| matches!(tokens.text(at), "{" | ";")) else {
            break;
        };
        let header = at..last;
        at = tokens.past(last);
        let body = (tokens.text(last) == "{").then(|| tokens.inside(last));
        at += usize::from(body.is_some() && tokens.text(at) == ";");
        items.push(Item { attributes, whole: start..at, header, body });
    }
    items
}

impl Item {
    fn name_after<'a>(&self, tokens: &Tokens<'a>, keyword: &str) -> Option<&'a str> {
        tokens.level(self.header.clone()).find(|&at| tokens.text(at) == keyword).map(|at| tokens.text(at + 1))
    }

    fn is_test(&self, tokens: &Tokens) -> bool {
        self.attributes.iter().any(|attribute| {
            let name = attribute
                .clone()
                .take_while(|&at| tokens.is(at, Kind::Word) || tokens.text(at) == ":")
                .last();
            name.is_some_and(|at| {
                matches!(
                    tokens.text(at),
                    "test" | "rstest" | "test_case" | "quickcheck" | "wasm_bindgen_test"
                )
            })
        })
    }

    fn is_only_for_tests(&self, tokens: &Tokens) -> bool {
        let requires_test = |attribute: &Range<usize>| {
            tokens.reads(attribute.start, &["cfg", "(", "test", ")"])
                || (tokens.reads(attribute.start, &["cfg", "(", "all", "("])
                    && tokens.level(tokens.inside(attribute.start + 3)).any(|at| tokens.text(at) == "test"))
        };
        self.is_test(tokens) || self.attributes.iter().any(requires_test)
    }

    fn runs(&self, tokens: &Tokens) -> Runs {
        self.attributes.iter().map(|attribute| runs(tokens, attribute.clone())).max().unwrap_or(Runs::Always)
    }
}

fn runs(tokens: &Tokens, attribute: Range<usize>) -> Runs {
    let condition = attribute.start + 2;
    let never: [&[&str]; 4] = [&["any", "(", ")"], &["false"], &["FALSE"], &["not", "(", "test", ")"]];
    match tokens.text(attribute.start) {
        "ignore" => Runs::Never,
        "cfg_attr" if attribute.clone().any(|at| tokens.text(at) == "ignore") => Runs::Sometimes,
        "cfg" if tokens.reads(condition, &["test", ")"]) => Runs::Always,
        "cfg" => Runs::skipped(never.iter().any(|texts| tokens.reads(condition, texts))),
        _ => Runs::Always,
    }
}

pub fn cases(tokens: &Tokens) -> Vec<Case> {
    let mut cases = Vec::new();
    collect(tokens, 0..tokens.len(), ("", Runs::Always), 0, &mut cases);
    cases
}

fn collect(
    tokens: &Tokens,
    range: Range<usize>,
    (group, outer): (&str, Runs),
    depth: usize,
    cases: &mut Vec<Case>,
) {
    let inner_attributes = tokens.level(range.clone()).filter(|&at| tokens.reads(at, &["#", "!", "["]));
    let outer = inner_attributes.map(|at| runs(tokens, tokens.inside(at + 2))).fold(outer, Runs::max);
    for item in items(tokens, range) {
        let runs = outer.max(item.runs(tokens));
        let Some(body) = item.body.clone() else { continue };
        match item.name_after(tokens, "fn") {
            Some(name) if item.is_test(tokens) => cases.push(Case::new(group, name, runs, tokens, body)),
            None if depth < MAX_NESTING => {
                let group = item.name_after(tokens, "mod").unwrap_or(group);
                collect(tokens, body, (group, runs), depth + 1, cases);
            }
            _ => {}
        }
    }
}

/// The modules whose files this one brings into the build, and whether it always does.
pub fn declared_modules<'a>(tokens: &Tokens<'a>) -> Vec<(&'a str, bool, Runs)> {
    let declarations = items(tokens, 0..tokens.len()).into_iter().filter(|item| item.body.is_none());
    declarations
        .filter_map(|item| {
            Some((item.name_after(tokens, "mod")?, item.is_only_for_tests(tokens), item.runs(tokens)))
        })
        .collect()
}

/// A file's test-only items, and where more could be put, by the header of the enclosing module or `impl`.
#[derive(Default)]
struct Layout {
    tests: Vec<(String, Range<usize>)>,
    ends: HashMap<String, usize>,
}

impl Layout {
    fn of(source: &[u8]) -> Self {
        let tokens = Tokens::new(source, Language::Rust);
        let mut layout = Self::default();
        layout.ends.insert(String::new(), source.len());
        layout.add(&tokens, 0..tokens.len(), "", 0);
        layout
    }

    fn add(&mut self, tokens: &Tokens, range: Range<usize>, parent: &str, depth: usize) {
        const MAX_HEADER_TOKENS: usize = 40;
        for item in items(tokens, range) {
            let (first, last) = (&tokens.0[item.whole.start], &tokens.0[item.whole.end - 1]);
            let keyword = tokens
                .level(item.header.clone())
                .find(|&at| matches!(tokens.text(at), "mod" | "impl" | "fn"));
            if item.is_only_for_tests(tokens) {
                self.tests.push((parent.to_owned(), first.offset..last.offset + last.text.len()));
            } else if let (Some(keyword), Some(body)) = (keyword, item.body)
                && let Some(brace) = tokens.0.get(body.end)
                && tokens.text(keyword) != "fn"
                && depth < MAX_NESTING
            {
                let header = (keyword..item.header.end).take(MAX_HEADER_TOKENS).map(|at| tokens.text(at));
                let key = header.fold(format!("{parent}/"), |key, word| key + " " + word);
                self.add(tokens, body, &key, depth + 1);
                self.ends.insert(key, brace.offset);
            }
        }
    }

    fn texts<'a>(&'a self, source: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.tests.iter().map(|(_, bytes)| &source[bytes.clone()])
    }
}

/// The code of `before` with the test-only items of `after`. None when those items did not change.
pub fn splice(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    let (old, new) = (Layout::of(before), Layout::of(after));
    if old.texts(before).eq(new.texts(after)) {
        return None;
    }
    let mut changes: Vec<(Range<usize>, &[u8])> = Vec::new();
    changes.extend(old.tests.iter().map(|(_, bytes)| (with_docs(before, bytes.clone()), &[][..])));
    for (parent, bytes) in &new.tests {
        // Tests of a module that the base lacks have nowhere to go, as with a file that is new.
        changes.extend(old.ends.get(parent).map(|&end| (end..end, &after[bytes.clone()])));
    }
    changes.sort_by_key(|(replaced, _)| replaced.start);
    let mut spliced = Vec::new();
    let mut copied = 0;
    for (replaced, text) in changes {
        spliced.extend_from_slice(&before[copied..replaced.start.max(copied)]);
        if !text.is_empty() {
            spliced.extend([b"\n", text, b"\n"].concat());
        }
        copied = copied.max(replaced.end);
    }
    spliced.extend_from_slice(&before[copied..]);
    Some(spliced)
}

/// Takes in the doc comment above an item, which would not compile if it were left behind.
fn with_docs(source: &[u8], item: Range<usize>) -> Range<usize> {
    let mut start = item.start;
    loop {
        let above = source[..start].trim_ascii_end();
        if !source[above.len()..start].contains(&b'\n') {
            return start..item.end;
        }
        let line = above.rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_start();
        if !line.starts_with(b"//") || line.starts_with(b"//!") {
            return start..item.end;
        }
        start = above.len() - line.len();
    }
}
