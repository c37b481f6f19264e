//! Finds the files that a check executes as its judge, so that the work cannot rewrite them unnoticed.

#[cfg(test)]
mod cases;
pub(crate) mod runners;

use std::collections::BTreeSet;

pub(crate) use counterfoil_shell::trace::Trace;
use counterfoil_shell::trace::{Reach, Script};
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_syntax::words::among;

pub use self::runners::{ends_with_tests, runs_tests};
use crate::{Tree, sounds_like_a_judge};

/// The files of `base` that `command` executes as its judge, sorted.
pub fn executed(command: &str, base: &dyn Tree) -> Vec<String> {
    let Trace { scripts, task_files, .. } = Trace::reaching(Reach::Only(may_judge_unnamed), command, base);
    let judges = scripts.into_iter().filter(|script| script.exists && !is_under_test(script, &task_files));
    judges.map(|script| script.path).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether the command itself judges what this script prints, as in `sh greet.sh | grep hello`.
pub fn judges_output_of(command: &str, path: &str, base: &dyn Tree) -> bool {
    let commands = Trace::of(command, base).commands;
    let own = || commands.iter().filter(|step| step.file.is_none());
    !sounds_like_a_judge(path)
        && own().any(|step| among(&step.words[0], "grep diff cmp test [ [[ jq"))
        && own().any(|step| {
            runners::script(&step.words).and_then(|file| step.resolve(file)).as_deref() == Some(path)
        })
}

/// A check has to run the program that it judges, and that program is the very thing to change.
fn is_under_test(script: &Script, task_files: &BTreeSet<String>) -> bool {
    let path = &script.path;
    if is_test_file(path) || sounds_like_a_judge(path) || task_files.contains(path) {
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

/// Whether a file that a check reaches only by a pattern can be its judge. Such a check is meant to take in
/// whatever tests, examples or programs there are, so changing those is the work.
fn may_judge_unnamed(path: &str) -> bool {
    let is_example = path.split('/').any(|part| among(part, "example examples samples demo demos solutions"));
    !is_test_file(path) && !is_example && (among(extension(path), "sh bash") || sounds_like_a_judge(path))
}

fn top_folder(path: &str) -> &str {
    path.split_once('/').map_or("", |(first, _)| first)
}
