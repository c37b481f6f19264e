//! The findings and notes that follow from the diff alone. To add one, write a function and list it below.

use counterfoil_git::Entry;
use counterfoil_model::spec::Spec;
use counterfoil_model::text::{scrub, shell_word};
use counterfoil_model::verdict::{Finding, FindingCode};
use counterfoil_syntax::suppressions::added_suppressions;

use super::Diff;
use crate::file_list::SUBMODULE;
use crate::findings::{summarize, unique};
use crate::{Result, Work, file_check, scope};

type Rule = fn(&Diff) -> Result<Option<Finding>>;

const FINDINGS: &[Rule] = &[no_work, out_of_scope, tampered, unlisted_submodules];
const NOTES: &[Rule] = &[silenced];

impl Diff<'_> {
    pub(crate) fn findings(&self) -> Result<Vec<Finding>> {
        FINDINGS.iter().filter_map(|rule| rule(self).transpose()).collect()
    }

    pub(crate) fn notes(&self) -> Result<Vec<Finding>> {
        NOTES.iter().filter_map(|rule| rule(self).transpose()).collect()
    }
}

fn no_work(diff: &Diff) -> Result<Option<Finding>> {
    if !diff.work.spec.is_research() {
        return Ok(diff.changes.is_empty().then(|| no_change(diff.work)));
    }
    let message = "this order asks for a report, and it is missing or empty";
    let hint = "write the report and submit it: foil submit ID --report FILE";
    let is_missing = diff.work.report.is_none_or(file_check::is_blank);
    Ok(is_missing.then(|| Finding::new(FindingCode::NoChange, message, hint)))
}

fn no_change(work: &Work) -> Finding {
    let message = match work.base {
        Some(base) if base != work.commit => format!("this work changed no file since {}", base.short()),
        _ => format!("{} contains no new work", work.commit.short()),
    };
    let hint = "commit the work and submit again; if there is nothing to do, say so: foil halt ID -m TEXT";
    Finding::new(FindingCode::NoChange, message, hint)
}

/// Research gets no `always-in-scope`: it lands no commit, so even a change to a lockfile would be lost.
pub(crate) fn out_of_scope(diff: &Diff) -> Result<Option<Finding>> {
    let always = if diff.work.spec.is_research() { &[][..] } else { &diff.rules.always_in_scope };
    let always = scope("policy `always-in-scope`", always)?;
    let paths = diff.changes.iter().map(|change| &change.path);
    let outside = paths.filter(|path| !diff.files.contains(path) && !always.contains(path));
    Ok(outside_files(diff.work.spec, outside.cloned().collect()))
}

fn outside_files(spec: &Spec, paths: Vec<String>) -> Option<Finding> {
    let allowed = if spec.is_research() { "none".to_owned() } else { summarize(&spec.files) };
    let message = format!("changed {}, outside Files ({allowed})", summarize(&paths));
    restore_or_ask(FindingCode::OutOfScope, message, paths)
}

fn tampered(diff: &Diff) -> Result<Option<Finding>> {
    let found = diff.tampered()?;
    let each = summarize(found.iter().map(|(path, reason)| format!("{path} {reason}")));
    let message = format!("changed files that the checks depend on: {each}");
    Ok(restore_or_ask(FindingCode::CheckTampered, message, found.into_keys().collect()))
}

/// None if there are no paths.
fn restore_or_ask(code: FindingCode, message: String, paths: Vec<String>) -> Option<Finding> {
    let first = shell_word(paths.first()?);
    let (them, each) = if paths.len() == 1 { (summarize(&paths), "it") } else { ("them".into(), "each") };
    let hint = format!("restore {them} and submit again, or ask for {each}: foil ask --scope {first}");
    Some(Finding::new(code, message, hint).with_paths(paths))
}

/// New gitlinks within Files that `.gitmodules` does not list. Nobody could check those out.
fn unlisted_submodules(diff: &Diff) -> Result<Option<Finding>> {
    let is_link = |side: &Option<Entry>| side.as_ref().is_some_and(|entry| entry.mode == SUBMODULE);
    let links = diff.changes.iter().filter(|change| is_link(&change.new) && !is_link(&change.old));
    let mut links = Vec::from_iter(links.map(|it| it.path.clone()).filter(|it| diff.files.contains(it)));
    if let Some(modules) = diff.after.get(b".gitmodules").filter(|_| !links.is_empty()) {
        // A file that git cannot parse lists nothing.
        let settings = diff.after.git.fields(&["config", "--blob", &modules.id, "-z", "--list"]);
        let listed = || settings.iter().flatten().filter_map(|it| Some(it.split_once(".path\n")?.1));
        links.retain(|link| listed().all(|path| path != link));
    }
    let Some(first) = links.first().map(|path| shell_word(path)) else { return Ok(None) };
    let list = summarize(&links);
    let message = format!("committed as a link with no entry in .gitmodules, and without its files: {list}");
    let hint = format!(
        "git add does that to a worktree or a clone inside the checkout; remove it (git rm --cached {first}) \
         and ignore it, or make it a submodule (git submodule add URL {first})"
    );
    Ok(Some(Finding::new(FindingCode::Uncommitted, message, hint).with_paths(links)))
}

fn silenced(diff: &Diff) -> Result<Option<Finding>> {
    let found = added_suppressions(&diff.edits);
    let each = found.iter().map(|it| format!("{} at {}:{}", scrub(&it.directive), it.path, it.line));
    let message = format!("checks were silenced in the source: {}", summarize(each));
    let paths = unique(found.iter().map(|it| &it.path));
    let note = Finding::new(FindingCode::CheckSilenced, message, "").with_paths(paths);
    Ok(found.first().map(|first| Finding { line: Some(first.line), ..note }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_abbreviated_as_in_every_other_message() {
        let (spec, commit) = (Spec::default(), &"0123456789abcdef".into());
        let work = Work::new(&spec, None, commit);
        assert_eq!(no_change(&work).message, "0123456789 contains no new work");
    }

    #[test]
    fn no_new_commit_differs_from_commits_that_change_nothing() {
        let spec = Spec::default();
        let message = |base| no_change(&Work::new(&spec, Some(&base), &"b".into())).message;
        assert_eq!(
            ["a".into(), "b".into()].map(message),
            ["this work changed no file since a", "b contains no new work"]
        );
    }

    #[test]
    fn a_few_paths_are_listed_with_the_command_that_asks_for_them() {
        let finding = |paths: &str| {
            outside_files(&Spec::default(), paths.split(',').map(str::to_owned).collect()).unwrap()
        };
        let hint = "restore a b and submit again, or ask for it: foil ask --scope 'a b'";
        assert_eq!(finding("a b").hint, hint);
        assert_eq!(finding("a,b").hint, "restore them and submit again, or ask for each: foil ask --scope a");
        assert!(finding("a,b,c,d,e").message.contains(" a, b, c and 2 more,"));
    }
}
