//! Whether a call is one that policy `needs-approval` names.

use super::ShellCall;
use crate::file_name;

/// A pattern is a program, then subcommands, then options in any order: `git push --force`. In each
/// word, `*` matches anything.
pub fn matches(pattern: &str, call: &ShellCall) -> bool {
    let wanted: Vec<&str> = pattern.split_whitespace().collect();
    let Some((program, wanted)) = wanted.split_first() else { return false };
    let Some((first, args)) = call.words.split_first() else { return false };
    // `sh deploy.sh` runs what `./deploy.sh` does.
    let is_interpreter = crate::among(first, "sh bash zsh python python3 node");
    let script = args.split_first().filter(|_| is_interpreter);
    let starts = [Some((first, args)), script].into_iter().flatten();
    let is_match = |(name, args): (&String, &[String])| {
        let (options, operands): (Vec<&str>, Vec<&str>) =
            wanted.iter().partition(|word| word.starts_with('-'));
        glob(file_name(program), file_name(name))
            && options.iter().all(|option| has_option(option, args))
            && has_operands(&operands, args)
    };
    starts.into_iter().any(is_match)
        || (pattern.starts_with('*') && !call.is_understood && glob(pattern, &call.words.join(" ")))
}

fn has_option(option: &str, args: &[String]) -> bool {
    if option.starts_with("--") {
        return args.iter().any(|it| glob(option, it) || glob(option, it.split('=').next().unwrap_or(it)));
    }
    let clusters = || args.iter().filter(|arg| arg.starts_with('-') && !arg.starts_with("--"));
    option.trim_end_matches('*').chars().all(|letter| clusters().any(|cluster| cluster.contains(letter)))
}

/// The wanted words come first among the operands. A word after an option may be that option's value.
fn has_operands(mut wanted: &[&str], args: &[String]) -> bool {
    let mut follows_option = false;
    for arg in args {
        match wanted.split_first() {
            None => break,
            Some(_) if arg.starts_with('-') => {}
            Some((next, rest)) if glob(next, arg) => wanted = rest,
            Some(_) if follows_option => {}
            Some(_) => return false,
        }
        follows_option = arg.starts_with('-') && !arg.contains('=');
    }
    wanted.iter().all(|word| *word == "*")
}

/// Whether `text` matches `pattern`, in which `*` matches anything.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut inner) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    middle.split('*').all(|piece| inner.split_once(piece).map(|(_, after)| inner = after).is_some())
}
