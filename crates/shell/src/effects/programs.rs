//! Which files the common programs write and remove, by their arguments.

use std::path::Path;

use super::{ShellCall, git, paths};
use crate::among;
use crate::launch::value;

const READERS: &str = "cat head tail less more ls tree stat file wc du grep egrep fgrep rg ag diff cmp jq yq awk \
                       sort uniq cut tr nl od xxd bat echo printf test [ [[ realpath readlink dirname basename \
                       sha256sum shasum md5sum cd pushd popd which type foil gh openssl ssh-keygen for case read \
                       done true false : pwd date column comm tac strings";

/// The parts of a call that depend on its program. `input` is the text that it is fed.
pub(super) fn effects(folder: &Path, program: &str, args: &[String], input: Option<&str>) -> ShellCall {
    let has = |flag: &dyn Fn(&str) -> bool| args.iter().any(|arg| flag(arg));
    let files = |valued: &str| {
        let is_value = |at: usize| at > 0 && among(&args[at - 1], valued);
        let files = args.iter().enumerate().filter(|(at, arg)| !arg.starts_with('-') && !is_value(*at));
        files.map(|(_, arg)| arg.as_str()).collect::<Vec<_>>()
    };
    let understood = |is_understood| ShellCall { is_understood, ..ShellCall::default() };
    let writing = |files: Vec<&str>, is_understood| ShellCall {
        writes: paths(folder, files),
        ..understood(is_understood)
    };
    let is_cluster = |arg: &str| arg.starts_with('-') && !arg.starts_with("--");
    let is_in_place = |arg: &str| arg.trim_start_matches(['-', '0', '7', 'l', 'n', 'p']).starts_with('i');
    match program {
        "tee" | "touch" | "truncate" => writing(files("-s -d -t -r"), true),
        "rm" | "unlink" | "rmdir" | "shred" => {
            ShellCall { removes: paths(folder, files("")), ..understood(true) }
        }
        "cp" | "mv" | "install" => {
            let mut sources = files("-m -o -g -t --target-directory");
            let copy = value(args, "-t --target-directory").or_else(|| sources.pop());
            let sources = paths(folder, sources);
            let removes = if program == "mv" { sources.clone() } else { Vec::new() };
            ShellCall { sources, removes, ..writing(Vec::from_iter(copy), true) }
        }
        "sed" if has(&|arg| arg.starts_with("--in-place") || (is_cluster(arg) && arg.contains('i'))) => {
            let scripts = usize::from(!has(&|arg| among(arg, "-e -f") || arg.starts_with("--expression")));
            writing(files("-e -f").into_iter().filter(|arg| !arg.is_empty()).skip(scripts).collect(), true)
        }
        "perl" if has(&|arg| is_cluster(arg) && is_in_place(arg)) => {
            writing(files("-e -E -pe -ne -0pe"), false)
        }
        "sort" => writing(Vec::from_iter(value(args, "-o --output")), true),
        "curl" => writing(Vec::from_iter(value(args, "-o --output").filter(|file| *file != "-")), false),
        "dd" => writing(Vec::from_iter(value(args, "of")), false),
        "patch" if !has(&|arg| among(arg, "--dry-run -d")) => writing(patched(input), false),
        "find" => {
            let runs_more = |pair: &[String]| pair[0].starts_with("-exec") && !among(&pair[1], READERS);
            understood(!has(&|arg| arg == "-delete") && !args.windows(2).any(runs_more))
        }
        "yq" | "awk" if has(&|arg| among(arg, "-i --inplace")) => understood(false),
        "python" | "python3" => understood(matches!(args, [m, tool, _] if m == "-m" && tool == "json.tool")),
        "git" => {
            let git::GitEffects { call, removes, destination, is_harmless } = git::read(folder, args);
            let applies = call.changes_checkout && has(&|arg| arg == "apply");
            let written = destination.as_deref().into_iter().chain(patched(input.filter(|_| applies)));
            let (writes, removes) = (paths(&call.folder, written), paths(&call.folder, removes));
            let sources = if destination.is_some() { removes.clone() } else { Vec::new() };
            ShellCall { writes, sources, removes, git: Some(call), ..understood(is_harmless) }
        }
        _ => understood(program == "sed" || among(program, READERS)),
    }
}

/// The files that a unified diff changes.
fn patched(diff: Option<&str>) -> Vec<&str> {
    let lines: Vec<&str> = diff.unwrap_or("").lines().collect();
    let headers =
        lines.windows(2).filter_map(|it| it[0].strip_prefix("--- ").zip(it[1].strip_prefix("+++ ")));
    let names = headers.map(|(old, new)| if new.starts_with("/dev/null") { old } else { new });
    let names = names.filter_map(|name| name.split('\t').next());
    names.map(|name| name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(name)).collect()
}
