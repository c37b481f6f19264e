//! Finds the scripts that decide a check's result, so that a change cannot rewrite them unnoticed.

#[cfg(test)]
mod cases;
pub(crate) mod runners;

use std::collections::BTreeSet;

use counterfoil_shell::trace::{Reach, Trace, TracedScript};
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_syntax::words::{among, has_word};

pub use self::runners::{ends_with_tests, runs_tests};
use crate::Tree;

/// The scripts in `base` that `command` runs to decide its result, sorted.
pub fn executed(command: &str, base: &dyn Tree) -> Vec<String> {
    let Trace { scripts, task_files, .. } = Trace::reaching(Reach::Only(may_be_checker), command, base);
    let checkers = scripts.into_iter().filter(|script| script.exists && !is_under_test(script, &task_files));
    checkers.map(|script| script.path).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether the command itself checks what this script prints, as in `sh greet.sh | grep hello`.
pub fn checks_output_of(command: &str, path: &str, base: &dyn Tree) -> bool {
    let commands = Trace::of(command, base).commands;
    let own = || commands.iter().filter(|step| step.file.is_none());
    !has_checker_name(path)
        && own().any(|step| among(&step.words[0], "grep diff cmp test [ [[ jq"))
        && own().any(|step| runners::script_path(step).as_deref() == Some(path))
}

/// A check has to run the program under test, and changing that program is the point of the work.
fn is_under_test(script: &TracedScript, task_files: &BTreeSet<String>) -> bool {
    let path = &script.path;
    if is_test_file(path) || has_checker_name(path) || task_files.contains(path) {
        return false;
    }
    let folder = top_folder(path);
    match &script.caller {
        _ if among(folder, "src app bin cmd") || file_name(path) == "__main__.py" => true,
        None => false,
        Some(caller) if is_test_file(caller) => folder.is_empty() || folder != top_folder(caller),
        Some(caller) if folder.is_empty() => {
            !task_files.contains(caller) && !among(path, "lib.sh common.sh helpers.sh env.sh")
        }
        Some(caller) => folder != top_folder(caller) && !among(folder, "scripts script tools .github hack"),
    }
}

/// Whether a file that a check reaches only through a glob can decide its result. Such a check is meant to pick up
/// any tests, examples or programs, so changing those is legitimate.
fn may_be_checker(path: &str) -> bool {
    let is_example = path.split('/').any(|part| among(part, "example examples samples demo demos solutions"));
    !is_test_file(path) && !is_example && (among(extension(path), "sh bash") || has_checker_name(path))
}

fn top_folder(path: &str) -> &str {
    path.split_once('/').map_or("", |(first, _)| first)
}

/// Whether a file or script name suggests that it checks other code.
fn has_checker_name(name: &str) -> bool {
    const WORDS: &str = "test tests testing unittest spec specs check checks typecheck lint validate validation \
                         verify assert asserts e2e ci coverage smoke";
    has_word(name, WORDS)
}
