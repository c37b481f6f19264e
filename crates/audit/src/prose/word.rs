//! Splits text into words, keeping the punctuation and quoting around each.

/// The punctuation before a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Separator {
    Space,
    /// A colon, a table's bar or an arrow: a label is followed by its value.
    Colon,
    Comma,
    /// A semicolon or a dash.
    Break,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Code,
    Quoted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Word<'a> {
    /// In lower case.
    pub text: &'a str,
    pub written: &'a str,
    pub separator: Separator,
    pub style: Style,
    /// Known to be nothing but letters, and so not a figure, a hash or a path.
    pub simple: bool,
    pub in_parentheses: bool,
    pub(super) hash: u16,
    /// Where it starts in its line.
    pub(super) offset: u32,
}

impl Word<'_> {
    /// Its value, if it is a count in digits or a small one in letters.
    pub fn number(&self) -> Option<u32> {
        const NAMES: [&str; 11] =
            ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
        let by_name = || (0..).zip(NAMES).find(|(_, name)| *name == self.text).map(|(n, _)| n);
        self.text.parse().ok().or_else(by_name)
    }
}

/// Whether any of the words is in `list`.
#[inline]
pub(crate) fn has_any(words: &[Word], list: &[&str]) -> bool {
    words.iter().any(|word| list.contains(&word.text))
}

/// Reads four bytes at most, so that its cost does not grow with the word.
pub(super) const fn hash(word: &[u8]) -> u16 {
    let [first, ..] = word else { return 0 };
    let length = word.len();
    let sample = u32::from_le_bytes([*first, word[length / 3], word[2 * length / 3], word[length - 1]]);
    (sample.wrapping_add((length as u32).wrapping_mul(0x0705_0301)).wrapping_mul(0x9e37_79b1) >> 16) as u16
}

pub(crate) fn words<'a>(text: &'a str, lower: &'a str) -> Vec<Word<'a>> {
    let (mut words, bytes) = (Vec::with_capacity(text.len() / 4 + 1), lower.as_bytes());
    let (mut separator, mut style, mut at) = (Separator::Space, Style::Plain, 0);
    let mut in_parentheses = false;
    while let Some(first) = bytes.get(at) {
        if *first == b' ' {
            at += 1;
            continue;
        }
        let letters = bytes[at..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        let simple =
            letters > 0 && matches!(bytes.get(at + letters), None | Some(b' ' | b',' | b'`' | b'*' | b':'));
        let c = if first.is_ascii() { char::from(*first) } else { text[at..].chars().next().unwrap_or(' ') };
        let length = if simple { letters } else { word_length(&text[at..], c) };
        if length > 0 {
            let range = at..at + length;
            let hash = hash(&lower.as_bytes()[range.clone()]);
            words.push(Word {
                text: &lower[range.clone()],
                written: &text[range],
                separator,
                style,
                hash,
                simple,
                in_parentheses,
                offset: at as u32,
            });
            (separator, at) =
                (Separator::Space, at + length + usize::from(bytes.get(at + length) == Some(&b' ')));
            continue;
        }
        at += c.len_utf8();
        let rest = &text[at..];
        match (c, style) {
            ('`', Style::Code) => style = Style::Plain,
            ('"' | '”', Style::Quoted) => {
                style = Style::Plain;
                if separator == Separator::Space && text[..at - c.len_utf8()].ends_with('.') {
                    separator = Separator::Stop;
                }
            }
            ('`', Style::Plain) if rest.contains('`') => style = Style::Code,
            ('"' | '“', Style::Plain) if rest.contains(['"', '”']) => style = Style::Quoted,
            (_, Style::Plain) => {
                in_parentheses = c == '(' || (in_parentheses && c != ')');
                separator = separator.max(punctuation(c, rest));
            }
            _ => {}
        }
    }
    words
}

fn punctuation(c: char, rest: &str) -> Separator {
    match c {
        '.' | '!' | '?' if rest.starts_with([' ', '*', '\n']) => Separator::Stop,
        '。' | '！' | '？' | '\n' => Separator::Stop,
        ';' | '—' | '–' => Separator::Break,
        '-' if rest.starts_with(' ') => Separator::Break,
        ',' | '(' | ')' | '，' => Separator::Comma,
        ':' | '|' | '→' => Separator::Colon,
        _ => Separator::Space,
    }
}

/// Paths, ids, numbers and contractions are one word each, and so is a tick or a cross.
fn word_length(text: &str, first: char) -> usize {
    let letters = text.bytes().take_while(u8::is_ascii_alphanumeric).count();

    if matches!(first, '✅' | '🟢' | '✓' | '✔' | '❌' | '✗') {
        return first.len_utf8();
    }
    let leads = matches!(first, '.' | '/' | '~' | '#')
        && text[1..].starts_with(|c: char| c.is_ascii_alphanumeric() || (c == '/' && first != '/'));
    if !first.is_alphanumeric() && !leads && !text.starts_with("__") && !text.starts_with("../") {
        return 0;
    }
    let inner = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/' | '\'' | '~' | '#' | '@');
    let end = text[letters..].find(|c| !inner(c)).map_or(text.len(), |more| letters + more);
    text[..end].trim_end_matches(['.', '-', '\'', '_']).len()
}
