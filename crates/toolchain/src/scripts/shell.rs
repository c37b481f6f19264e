//! Cuts shell text into simple commands. It knows quoting, comments, redirections and here-documents, but no
//! control flow: every branch is listed. Text that a shell would refuse is read as far as it goes.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

pub enum Part {
    Text(String),
    /// What follows `$`, without its braces.
    Variable(String),
    /// The commands inside `$(…)` or backticks.
    Output(String),
}

pub type Word = Vec<Part>;

pub enum Step {
    Command(Vec<Word>),
    /// The next command sends output to this file.
    Redirect(Word),
    /// Text that is in no command's words: a file that is read as input, or the items of an array.
    Mention(Word),
    EnterSubshell,
    LeaveSubshell,
}

pub fn steps(text: &str) -> Vec<Step> {
    let mut reader = Reader {
        chars: text.chars().peekable(),
        steps: Vec::new(),
        words: Vec::new(),
        terminators: Vec::new(),
        open_cases: 0,
    };
    reader.read();
    reader.steps
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    steps: Vec<Step>,
    words: Vec<Word>,
    /// The words that end the here-documents which start on the next line.
    terminators: Vec<String>,
    open_cases: usize,
}

impl Reader<'_> {
    fn read(&mut self) {
        while let Some(&c) = self.chars.peek() {
            match c {
                '#' => while self.chars.next_if(|&c| c != '\n').is_some() {},
                // Inside `[[ … ]]` these compare.
                '<' | '>' if self.is_in_test() => drop(self.chars.next()),
                '<' | '>' => self.redirection(),
                _ if ends_word(c) => {
                    self.chars.next();
                    self.separator(c);
                }
                _ => self.argument(),
            }
        }
        self.end_command();
    }

    fn is_in_test(&self) -> bool {
        self.words
            .iter()
            .rev()
            .map(literal)
            .find(|word| word == "[[" || word == "]]")
            .is_some_and(|word| word == "[[")
    }

    fn argument(&mut self) {
        let word = self.word();
        let text = literal(&word);
        let is_descriptor = text.parse::<u8>().is_ok() && matches!(self.chars.peek(), Some('<' | '>'));
        if text.ends_with('=') && self.chars.next_if_eq(&'(').is_some() {
            let items = self.enclosed('(', ')');
            self.steps.push(Step::Mention(vec![Part::Text(items)]));
        } else if !word.is_empty() && !is_descriptor {
            match text.as_str() {
                "case" if self.words.is_empty() => self.open_cases += 1,
                "esac" if self.words.is_empty() => self.open_cases = self.open_cases.saturating_sub(1),
                _ => {}
            }
            self.words.push(word);
        }
    }

    fn separator(&mut self, c: char) {
        match c {
            ' ' | '\t' | '\r' => return,
            '(' if self.chars.peek() == Some(&'(') => return drop(self.enclosed('(', ')')),
            // The pattern of a `case` branch is not a command.
            ')' if self.open_cases > 0 => self.words.clear(),
            _ => self.end_command(),
        }
        match c {
            '(' => self.steps.push(Step::EnterSubshell),
            ')' => self.steps.push(Step::LeaveSubshell),
            '\n' => self.skip_here_documents(),
            _ => {}
        }
    }

    fn end_command(&mut self) {
        if !self.words.is_empty() {
            self.steps.push(Step::Command(take(&mut self.words)));
        }
    }

    fn redirection(&mut self) {
        let mut operator = String::new();
        while let Some(c) = self.chars.next_if(|c| "<>&-".contains(*c)) {
            operator.push(c);
        }
        while self.chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
        let target = self.word();
        let feeds_a_shell = matches!(&self.words[..], [only] if matches!(&*literal(only), "sh" | "bash"));
        match operator.as_str() {
            // A here-document that a shell is fed is commands like any others.
            "<<" | "<<-" if feeds_a_shell => {}
            "<<" | "<<-" => self.terminators.push(literal(&target)),
            ">" | ">>" | "<>" => self.steps.push(Step::Redirect(target)),
            "<" if feeds_a_shell => self.words.push(target),
            "<" => self.steps.push(Step::Mention(target)),
            _ => {}
        }
    }

    fn skip_here_documents(&mut self) {
        for terminator in take(&mut self.terminators) {
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|&c| c != '\n').collect();
                if line.trim() == terminator {
                    break;
                }
            }
        }
    }

    fn word(&mut self) -> Word {
        let mut word = Word::new();
        let mut quoted = false;
        while let Some(c) = self.chars.next_if(|&c| quoted || !ends_word(c)) {
            match c {
                '"' => {
                    quoted = !quoted;
                    word.push(Part::Text(String::new()));
                }
                '\'' if !quoted => word.push(Part::Text(self.until('\''))),
                '`' => word.push(Part::Output(self.until('`'))),
                '$' => word.push(self.expansion()),
                '\\' => match self.chars.next() {
                    None | Some('\n') => {}
                    Some(escaped) => push_char(&mut word, escaped),
                },
                _ => push_char(&mut word, c),
            }
        }
        word
    }

    fn expansion(&mut self) -> Part {
        match self.chars.next_if(|c| "({@*#?$!".contains(*c)) {
            Some('(') if self.chars.peek() == Some(&'(') => Part::Variable(self.enclosed('(', ')')),
            Some('(') => Part::Output(self.enclosed('(', ')')),
            Some('{') => Part::Variable(self.enclosed('{', '}')),
            Some(special) => Part::Variable(special.to_string()),
            None => {
                let next = || self.chars.next_if(|&c| c.is_ascii_alphanumeric() || c == '_');
                let name: String = std::iter::from_fn(next).collect();
                if name.is_empty() { Part::Text("$".to_owned()) } else { Part::Variable(name) }
            }
        }
    }

    fn until(&mut self, end: char) -> String {
        self.chars.by_ref().take_while(|&c| c != end).collect()
    }

    fn enclosed(&mut self, open: char, close: char) -> String {
        let mut depth = 1_usize;
        let still_inside = |&c: &char| {
            depth = depth + usize::from(c == open) - usize::from(c == close);
            depth > 0
        };
        self.chars.by_ref().take_while(still_inside).collect()
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn push_char(word: &mut Word, c: char) {
    match word.last_mut() {
        Some(Part::Text(text)) => text.push(c),
        _ => word.push(Part::Text(c.to_string())),
    }
}

fn literal(word: &Word) -> String {
    word.iter().map(|part| if let Part::Text(text) = part { text.as_str() } else { "$" }).collect()
}
