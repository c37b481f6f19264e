//! Splits a shell command line into simple commands. It expands nothing and runs nothing.

/// What joins a simple command to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Joint {
    And,
    Or,
    Pipe,
    #[default]
    Then,
    Background,
}

#[derive(Debug, Default)]
pub(super) struct Simple {
    pub words: Vec<String>,
    /// Files that its output is sent to.
    pub targets: Vec<String>,
    pub joint: Joint,
}

const MAX_COMMANDS: usize = 200;

#[derive(Default)]
struct Splitter {
    done: Vec<Simple>,
    current: Simple,
    word: String,
    next: Slot,
    /// The word that ends a here-document which starts on the next line.
    terminator: Option<String>,
}

#[derive(Default, PartialEq)]
enum Slot {
    #[default]
    Argument,
    Target,
    Terminator,
}

impl Splitter {
    fn end_word(&mut self) {
        if self.word.is_empty() {
            return;
        }
        let word = std::mem::take(&mut self.word);
        match std::mem::take(&mut self.next) {
            Slot::Argument => self.current.words.push(word),
            Slot::Target if word.starts_with('&') || word.starts_with("/dev/") => {}
            Slot::Target => self.current.targets.push(word),
            Slot::Terminator => self.terminator = Some(word.trim_start_matches('-').to_owned()),
        }
    }

    fn end_command(&mut self, joint: Joint) {
        self.end_word();
        if !self.current.words.is_empty() || !self.current.targets.is_empty() {
            self.done.push(Simple { joint, ..std::mem::take(&mut self.current) });
        } else if let Some(last) = self.done.last_mut().filter(|_| joint != Joint::Then) {
            last.joint = joint;
        }
    }

    /// Takes in `c`, and returns what is left of `rest`.
    fn step<'a>(&mut self, c: char, rest: &'a str) -> &'a str {
        let doubled = rest.strip_prefix(c);
        match c {
            '\'' | '"' => {
                let end = closing_quote(rest, c);
                self.word.push_str(&rest[..end]);
                return rest.get(end + 1..).unwrap_or("");
            }
            '\\' => {
                let mut chars = rest.chars();
                self.word.extend(chars.next().filter(|next| *next != '\n'));
                return chars.as_str();
            }
            '#' if self.word.is_empty() => return &rest[rest.find('\n').unwrap_or(rest.len())..],
            '\n' => {
                self.end_command(Joint::Then);
                if let Some(word) = self.terminator.take() {
                    let body: usize =
                        rest.split_inclusive('\n').take_while(|l| l.trim() != word).map(str::len).sum();
                    return rest[body..].split_once('\n').map_or("", |(_, after)| after);
                }
            }
            '>' => {
                if matches!(self.word.as_str(), "1" | "2") {
                    self.word.clear();
                }
                self.end_word();
                self.next = Slot::Target;
            }
            '<' if doubled.is_some() => {
                self.end_word();
                self.next = if rest.starts_with("<<") { Slot::Argument } else { Slot::Terminator };
                return rest.trim_start_matches('<');
            }
            '&' if self.next == Slot::Target && self.word.is_empty() => self.word.push(c),
            '&' if rest.starts_with('>') => {}
            '&' | '|' => {
                let joints =
                    if c == '&' { [Joint::Background, Joint::And] } else { [Joint::Pipe, Joint::Or] };
                self.end_command(joints[usize::from(doubled.is_some())]);
                return doubled.unwrap_or(rest);
            }
            ';' | '(' | ')' => self.end_command(Joint::Then),
            ' ' | '\t' | '\r' => self.end_word(),
            _ => {
                let plain = rest
                    .bytes()
                    .take_while(|byte| {
                        byte.is_ascii_alphanumeric() || matches!(byte, b'/' | b'.' | b'-' | b'_')
                    })
                    .count();
                self.word.reserve(plain + 4);
                self.word.push(c);
                self.word.push_str(&rest[..plain]);
                return &rest[plain..];
            }
        }
        rest
    }
}

fn closing_quote(text: &str, quote: char) -> usize {
    let mut escaped = false;
    let closes = |c| {
        let found = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        found
    };
    text.find(closes).unwrap_or(text.len())
}

pub(super) fn split(line: &str) -> Vec<Simple> {
    let mut splitter = Splitter::default();
    let mut rest = line;
    while let Some(c) = rest.chars().next().filter(|_| splitter.done.len() < MAX_COMMANDS) {
        rest = splitter.step(c, &rest[c.len_utf8()..]);
    }
    splitter.end_command(Joint::Then);
    splitter.done
}
