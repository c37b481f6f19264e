//! Reading and building shell command lines.

use counterfoil_model::text::shell_word;
use counterfoil_shell::parse;

/// The words of each simple command in a script, without leading assignments. Variables are not expanded.
pub(crate) fn commands(script: &str) -> Vec<Vec<String>> {
    let words = |command: parse::SimpleCommand| -> Vec<String> {
        command.words.iter().map(parse::Word::literal).skip_while(|word| word.contains('=')).collect()
    };
    parse::commands(script).map(words).filter(|words| !words.is_empty()).collect()
}

/// The words, each quoted if necessary and preceded by a space.
pub(crate) fn arguments<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| format!(" {}", shell_word(word.as_ref()))).collect()
}

/// The values that a command gives an option, as `--name value` or `--name=value`.
pub(crate) fn option_values<'w>(words: &'w [String], names: &[&str]) -> Vec<&'w str> {
    let value = |(at, word): (usize, &'w String)| match word.split_once('=') {
        Some((name, value)) if names.contains(&name) => Some(value),
        _ if names.contains(&word.as_str()) => words.get(at + 1).map(String::as_str),
        _ => None,
    };
    words.iter().enumerate().filter_map(value).filter(|value| is_literal(value)).collect()
}

/// Whether a word contains no variable of CI, make or tox.
pub(crate) fn is_literal(word: &str) -> bool {
    !word.contains(['$', '{', '`'])
}
