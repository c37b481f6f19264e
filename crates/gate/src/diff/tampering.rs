//! Finds the changed files that the checks or a Then depend on, and decides whether the order may change them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use counterfoil_model::spec::Check;
use counterfoil_shell::trace::{CommandInputs, Reach};
use counterfoil_toolchain::config::{self, ConfigChange, Tampering};
use counterfoil_toolchain::{Tree, scripts};

use super::Diff;
use crate::file_list::FileList;
use crate::{Result, Rules, scope};

impl Diff<'_> {
    /// The paths that the order may not change, each with the first reason found.
    pub(crate) fn tampered(&self) -> Result<BTreeMap<String, String>> {
        let (work, spec) = (self.work, self.work.spec);
        let own: Vec<&str> = spec.checks().filter_map(Check::command).collect();
        let required = self.rules.required.iter().filter(|_| !spec.is_research());
        let required: Vec<&str> = required.map(String::as_str).collect();

        let mut found = self.used_by(&[&own[..], &required].concat())?;
        let patterns = Vec::from_iter(self.rules.protect.iter().filter(|it| *it != "default").cloned());
        let protect = scope("policy `protect`", &patterns)?;
        for change in self.changes.iter().filter(|change| protect.contains(&change.path)) {
            found.entry(change.path.clone()).or_insert("is under policy `protect`".into());
        }
        if let Some(command) = &spec.then {
            // A file that only might be a script is no reason to reject work. The operator is asked at landing.
            let sides = [&self.before, &self.after];
            let scripts = changed_then_scripts(command, self.rules, &[], Reach::Started, sides)?;
            for change in self.changes.iter().filter(|it| it.old.is_some() && scripts.contains(&it.path)) {
                found.entry(change.path.clone()).or_insert("is used by the order's Then".into());
            }
        }

        let (granted, mut refused) = (scope("a grant of scope", work.granted)?, BTreeMap::new());
        let guards_required = work.is_self_written && !required.is_empty() && !found.is_empty();
        let used_by_required = if guards_required { self.used_by(&required)? } else { BTreeMap::new() };
        for (path, reason) in found {
            // Files that the worker wrote allow only the program under test, or what a reviewer will see.
            let is_under_test =
                |base: &dyn Tree| own.iter().any(|command| scripts::checks_output_of(command, &path, base));
            let is_allowed = granted.names_exactly(&path)
                || self.files.names_exactly(&path)
                    && (!work.is_self_written
                        || !used_by_required.contains_key(&path)
                            && (spec.review.is_some() || self.before.read_with(is_under_test)?));
            refused.extend((!is_allowed).then_some((path, reason)));
        }
        Ok(refused)
    }

    /// The changed scripts of these checks and, if policy `protect` has its default, their configuration.
    fn used_by(&self, checks: &[&str]) -> Result<BTreeMap<String, String>> {
        let before_checks =
            [&self.rules.setup, &self.rules.services].into_iter().flatten().map(String::as_str);
        let commands = checks.iter().copied().chain(before_checks.filter(|_| !checks.is_empty()));
        let find = |base: &dyn Tree, work: &dyn Tree| {
            let change = ConfigChange::new(base, work, self.changes.iter().map(|it| &*it.path));
            let mut found: Vec<Tampering> = commands.flat_map(|command| change.scripts(command)).collect();
            if self.rules.protect.iter().any(|entry| entry == "default") {
                found.extend(change.configuration(checks));
                found.extend(config::redirected_packages(&change));
            }
            found
        };
        let found = self.before.read_with(|base| self.after.read_with(|work| find(base, work)))??;
        let mut reasons = BTreeMap::new();
        for Tampering { path, reason } in found {
            reasons.entry(self.changed_path(path)?).or_insert(reason);
        }
        Ok(reasons)
    }

    /// The path that the work changed, if a file differs only through a link.
    fn changed_path(&self, path: String) -> Result<String> {
        let routes = [Some(path.clone()), self.before.resolve(&path)?];
        let is_on_route =
            |changed: &&String| routes.iter().flatten().any(|it| Path::new(it).starts_with(changed));
        Ok(self.changes.iter().map(|change| &change.path).find(is_on_route).cloned().unwrap_or(path))
    }
}

/// The scripts of a Then, and of policy `setup` before it, that differ between two commits.
pub(crate) fn changed_then_scripts(
    command: &str,
    rules: &Rules,
    search: &[String],
    reach: Reach,
    [before, after]: [&FileList; 2],
) -> Result<BTreeSet<String>> {
    let mut inputs = CommandInputs::default();
    for command in [command].into_iter().chain(rules.setup.as_deref()) {
        for files in [before, after] {
            files.read_with(|tree| inputs.follow(command, search, reach, tree))?;
        }
    }
    let mut changed = before.read_with(|old| after.read_with(|new| inputs.redefined(old, new)))??;
    for path in &inputs.files {
        // A link, a linked folder or a submodule on the way decides which file that is.
        let routes = [Some(path.clone()), before.resolve(path)?, after.resolve(path)?];
        let steps = routes.iter().flatten().flat_map(|route| Path::new(route).ancestors());
        let differs = |step: &&str| before.get(step.as_bytes()) != after.get(step.as_bytes());
        changed.extend(steps.filter_map(Path::to_str).filter(differs).map(str::to_owned));
    }
    Ok(changed)
}
