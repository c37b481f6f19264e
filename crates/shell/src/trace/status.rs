//! Determines which commands of a shell text decide its exit status.

use crate::among;
use crate::parse::{Part, Separator, SimpleCommand, Word};

/// The options of a shell that affect its status.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub errexit: bool,
    pub pipefail: bool,
}

impl Options {
    /// Applies the arguments of `set`, or of a shell.
    pub fn set<'a>(&mut self, args: impl IntoIterator<Item = &'a str>) {
        let mut is_on = true;
        for arg in args {
            if arg.starts_with(['-', '+']) && !arg.starts_with("--") {
                is_on = arg.starts_with('-');
                self.errexit = if arg.contains('e') { is_on } else { self.errexit };
            }
            match arg {
                "errexit" => self.errexit = is_on,
                "pipefail" => self.pipefail = is_on,
                _ => {}
            }
        }
    }
}

/// For each command, whether the text fails when it does.
pub(super) fn propagates_failure(commands: &[&SimpleCommand], mut options: Options) -> Vec<bool> {
    let options_at = |command: &&SimpleCommand| {
        if program(command) == "set" {
            options.set(command.words.iter().map(Word::plain));
        }
        options
    };
    let options: Vec<Options> = commands.iter().map(options_at).collect();
    let mut propagates = vec![false; commands.len()];
    // Whether a failure that skips the next command, as one before `&&` does, reaches the exit status.
    let mut counts_if_skipped = true;
    for (at, command) in commands.iter().enumerate().rev() {
        let later = &commands[at + 1..];
        counts_if_skipped = match command.separator {
            Separator::And | Separator::Pipe => counts_if_skipped,
            Separator::Or => {
                later.iter().take_while(|next| next.is_conditional).take(4).any(|next| fails(next))
            }
            Separator::Then => later.first().is_none_or(|next| keeps_status(next)),
            Separator::Background => false,
        };
        propagates[at] = match command.separator {
            _ if command.is_tested => later.iter().take(4).any(|next| fails(next)),
            Separator::Pipe => options[at].pipefail && propagates.get(at + 1) == Some(&true),
            Separator::Then => counts_if_skipped || options[at].errexit || program(command) == "exec",
            _ => counts_if_skipped,
        };
    }
    propagates
}

/// Whether the command ends the text with success, whatever would follow.
pub(super) fn succeeds_early(command: &SimpleCommand) -> bool {
    among(program(command), "exit return") && !fails(command)
        || program(command) == "trap" && command.words.iter().any(|word| word.literal().contains("exit 0"))
}

fn program(command: &SimpleCommand) -> &str {
    command.words.first().map_or("", Word::plain)
}

fn fails(command: &SimpleCommand) -> bool {
    let status = command.words.get(1).map(Word::plain);
    program(command) == "false" || among(program(command), "exit return") && status.is_some_and(|s| s != "0")
}

/// A bare `exit`, or `status=$?`.
fn keeps_status(command: &SimpleCommand) -> bool {
    let reads_status = command.words.iter().any(|word| word.0.contains(&Part::Variable("?".into())));
    reads_status && !among(program(command), "echo printf")
        || program(command) == "exit" && command.words.len() == 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse;

    #[test]
    fn a_failure_counts_only_if_it_reaches_the_exit_status() {
        let kept = "x,a; x,x && a | b,x || exit 1,x || { echo no; exit 2; },set -eu; x; a,x; s=$?; a; exit $s,\
            set -o pipefail; x | a,if ! x; then exit 1; fi,a || true; x";
        let lost = "x; a,x || true,x && a || exit 0,x | a,x &,! x,set -e; set +e; x; a,x; echo $?,\
            if x; then a; fi,set -e; x && a; b";
        for (texts, expected) in [(kept, true), (lost, false)] {
            for text in texts.split(',') {
                let commands: Vec<SimpleCommand> = parse::commands(text).collect();
                let at = commands.iter().position(|command| program(command) == "x").unwrap();
                assert_eq!(
                    propagates_failure(&Vec::from_iter(&commands), Options::default())[at],
                    expected,
                    "{text}"
                );
            }
        }
    }
}
