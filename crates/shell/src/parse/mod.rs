//! Shell text as a list of simple commands, in the order of the text. Every branch is listed, nothing is
//! expanded, and text that a shell would refuse is read as far as it goes.
//!
//! The grammar decides where each word, quotation and here-document ends. Commands are put together from those
//! tokens, because the grammar's own nesting binds a redirection to a whole list, and is lost at an error.

mod grammar;
mod pipes;
#[cfg(test)]
mod tests;
mod tokens;

use std::mem::take;

pub use self::grammar::walk;
pub use self::pipes::{PipeStage, piped_stages};
use self::tokens::Token;
use crate::launch::is_shell;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// What follows `$`, without its braces.
    Variable(String),
    /// The commands inside `$(…)`, `<(…)` or backticks.
    Output {
        commands: String,
        is_quoted: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Word(pub Vec<Part>);

impl Word {
    /// Without its quotes, and with expansions left as such.
    pub fn literal(&self) -> String {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Text(piece) => text += piece,
                Part::Variable(name) => text.extend(["$", name]),
                Part::Output { commands, .. } => text.extend(["$(", commands, ")"]),
            }
        }
        text
    }

    /// The text of a word that is in one piece.
    pub(crate) fn plain(&self) -> &str {
        if let [Part::Text(text)] = &self.0[..] { text } else { "" }
    }
}

/// The operator between a command and the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Separator {
    And,
    Or,
    Pipe,
    #[default]
    Then,
    Background,
}

/// One simple command. The head of a `for` or a `case` is one too, and so is the `done` of a loop.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// Empty for a bare redirection.
    pub words: Vec<Word>,
    /// Files that its output is sent to.
    pub outputs: Vec<Word>,
    /// The here-document or here-string that it is fed. A shell's is among its words, after `-c`.
    pub document: Option<Word>,
    pub separator: Separator,
    /// It is in a branch, a loop or a function, or after `||`.
    pub is_conditional: bool,
    /// Its status is a condition, or is negated.
    pub is_tested: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ShellStep {
    Command(SimpleCommand),
    /// Text that is in no command's words: a file that is read as input, or the items of an array.
    Mention(Word),
    EnterSubshell,
    LeaveSubshell,
}

pub fn steps(text: &str) -> Vec<ShellStep> {
    let mut builder = Builder::default();
    for token in tokens::of(text) {
        builder.add(token);
    }
    builder.end_command(Separator::Then);
    builder.steps
}

/// The commands among the [`steps`].
pub fn commands(text: &str) -> impl Iterator<Item = SimpleCommand> {
    steps(text).into_iter().filter_map(|step| if let ShellStep::Command(it) = step { Some(it) } else { None })
}

#[derive(Default)]
struct Builder {
    steps: Vec<ShellStep>,
    command: SimpleCommand,
    /// The position of the last command among the steps.
    last: Option<usize>,
    /// The operator that waits for its word.
    redirection: String,
    /// For each open block, whether its content may be skipped.
    blocks: Vec<bool>,
    /// How many blocks are open within each open `case`.
    cases: Vec<usize>,
    /// The next block is the body of a function, or follows `||`.
    may_skip_next: bool,
    is_in_condition: bool,
}

impl Builder {
    fn add(&mut self, token: Token) {
        match token {
            Token::Word(word) if self.redirection.is_empty() => self.word(word),
            Token::Word(word) => self.redirect(word),
            Token::Mention(word) => self.steps.push(ShellStep::Mention(word)),
            Token::Redirection(operator) => self.redirection += &operator,
            Token::Separator(separator) => self.end_command(separator),
            Token::Function => self.may_skip_next = true,
            Token::Open => {
                self.end_command(Separator::Then);
                self.open_block(false);
                self.steps.push(ShellStep::EnterSubshell);
            }
            // The grammar ends a `case` at `echo esac`, and mistakes the next pattern for a command.
            Token::Close if self.cases.last() == Some(&self.blocks.len()) => self.command.words.clear(),
            Token::Close => {
                self.end_command(Separator::Then);
                self.blocks.pop();
                self.steps.push(ShellStep::LeaveSubshell);
            }
        }
    }

    fn is_conditional(&self) -> bool {
        self.may_skip_next || self.blocks.last() == Some(&true)
    }

    fn open_block(&mut self, is_branch: bool) {
        self.blocks.push(is_branch || self.is_conditional());
        self.may_skip_next = false;
    }

    fn word(&mut self, word: Word) {
        if self.command.words.is_empty() {
            match word.plain() {
                "!" => return self.command.is_tested = true,
                "{" => return self.open_block(false),
                "if" | "while" | "until" => {
                    self.is_in_condition = true;
                    return self.open_block(true);
                }
                "elif" => return self.is_in_condition = true,
                "then" | "else" | "do" => return self.is_in_condition = false,
                "}" | "fi" | "esac" => {
                    self.cases.pop_if(|depth| *depth == self.blocks.len());
                    self.blocks.pop();
                    return;
                }
                "done" => drop(self.blocks.pop()),
                "for" | "select" => self.open_block(true),
                "case" => {
                    self.open_block(true);
                    self.cases.push(self.blocks.len());
                }
                _ => {}
            }
        }
        self.command.words.push(word);
    }

    fn redirect(&mut self, target: Word) {
        let feeds_a_shell = self.command.words.split_first().is_some_and(|(program, options)| {
            is_shell(program.plain()) && options.iter().all(|option| option.plain().starts_with('-'))
        });
        match take(&mut self.redirection).as_str() {
            // A shell's input is parsed as commands too.
            "<<<" if feeds_a_shell => {
                self.command.words.extend([Word(vec![Part::Text("-c".into())]), target])
            }
            "<" if feeds_a_shell => self.command.words.push(target),
            "<" => self.steps.push(ShellStep::Mention(target)),
            ">&" if target.plain() == "-" || target.plain().parse::<u8>().is_ok() => {}
            ">" | ">>" | ">|" | "<>" | "&>" | "&>>" | ">&" => self.command.outputs.push(target),
            operator => {
                if operator == "<<<" {
                    self.command.document = Some(target.clone());
                }
                let outputs = target.0.into_iter().filter(|part| matches!(part, Part::Output { .. }));
                self.steps.extend(outputs.map(|part| ShellStep::Mention(Word(vec![part]))));
            }
        }
    }

    fn end_command(&mut self, separator: Separator) {
        self.redirection.clear();
        if !self.command.words.is_empty() || !self.command.outputs.is_empty() {
            self.command.separator = separator;
            self.command.is_conditional = self.is_conditional();
            self.command.is_tested |= self.is_in_condition;
            self.last = Some(self.steps.len());
            self.steps.push(ShellStep::Command(take(&mut self.command)));
        } else if separator == Separator::Then {
            self.command.document = None;
            return;
        } else if let Some(ShellStep::Command(last)) = self.last.and_then(|at| self.steps.get_mut(at)) {
            // What follows a block joins its last command.
            last.separator = separator;
        }
        self.may_skip_next = separator == Separator::Or;
    }
}
