//! Asks git which files a command would discard uncommitted work in.

use std::path::Path;
use std::time::Duration;

use counterfoil_git::Git;
use counterfoil_model::error::Result;
use counterfoil_shell::effects::{Discard, Untracked};

/// Well within the time that a host gives a hook.
const GIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Git in a command's own folder, reading pathspecs as that command would.
pub(crate) fn git_in(folder: &Path) -> Git {
    Git::at(folder).with_env("GIT_LITERAL_PATHSPECS", "0").with_timeout(GIT_TIMEOUT)
}

/// The paths, from the checkout's root. Ignored files are listed only on request.
pub(crate) fn lost_files(git: &Git, discard: &Discard, lists_ignored: bool) -> Result<Vec<String>> {
    match discard {
        Discard::Changes(pathspecs) => changed(git, pathspecs),
        Discard::Checkout { words, is_forced } => match words.split_first() {
            Some((first, rest)) if git.commit(first)?.is_some() => match rest {
                [] if !is_forced => Ok(Vec::new()),
                _ => changed(git, rest),
            },
            // A branch that only a remote has.
            Some((first, [])) if *is_forced && !git.dir().join(first).exists() => changed(git, &[]),
            _ => changed(git, words),
        },
        Discard::Untracked(files) => untracked(git, files, lists_ignored),
        Discard::CommitsAfter(revision) => git.commit(revision)?.map_or(Ok(Vec::new()), |kept| {
            // A commit that is also on another branch is not lost.
            let current = git.line(&["branch", "--show-current"])?;
            let log = ["log", "--format=", "--name-only", "--no-renames", "-z", "HEAD"];
            let others = ["--not", &kept, "--remotes", &format!("--exclude={current}"), "--branches", "--"];
            list(git, &[log, others].concat(), &[])
        }),
        Discard::Branch(_) | Discard::Worktree(_) | Discard::Stash { .. } => Ok(Vec::new()),
    }
}

/// A conflict is left out: whoever began the merge has to be able to resolve it, or abort it.
fn changed(git: &Git, pathspecs: &[String]) -> Result<Vec<String>> {
    let options = ["status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all", "--"];
    let path = |entry: &String| {
        let (state, path) = entry.split_at_checked(3)?;
        (!state.contains('U') && !matches!(state, "AA " | "DD ")).then(|| path.to_owned())
    };
    Ok(list(git, &options, pathspecs)?.iter().filter_map(path).collect())
}

fn untracked(git: &Git, files: &Untracked, lists_ignored: bool) -> Result<Vec<String>> {
    let mut options = vec!["ls-files", "-z", "--others", "--full-name"];
    match (files.takes_unignored, files.takes_ignored && lists_ignored) {
        (true, true) => {}
        (true, false) => options.push("--exclude-standard"),
        (false, true) => options.extend(["--exclude-standard", "--ignored"]),
        (false, false) => return Ok(Vec::new()),
    }
    options.extend((!files.enters_folders).then_some("--directory"));
    options.extend(files.spared.iter().flat_map(|pattern| ["--exclude", pattern]));
    options.push("--");
    let mut found = list(git, &options, &files.pathspecs)?;
    found.retain(|path| !path.ends_with('/'));
    Ok(found)
}

/// Where git refuses the arguments, it would refuse the command too, and nothing is lost.
pub(crate) fn list(git: &Git, options: &[&str], pathspecs: &[String]) -> Result<Vec<String>> {
    let args: Vec<&str> = options.iter().copied().chain(pathspecs.iter().map(String::as_str)).collect();
    match git.fields(&args) {
        Err(counterfoil_git::Error::Failed { .. }) => Ok(Vec::new()),
        listing => Ok(listing?),
    }
}
