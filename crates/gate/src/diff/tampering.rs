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
    /// One reason for each path, sorted by path.
    pub(crate) fn tampered(&self) -> Result<Vec<Tampering>> {
        let (work, spec) = (self.work, self.work.spec);
        let own: Vec<&str> = spec.checks().filter_map(Check::command).collect();
        let required: Vec<&str> =
            self.rules.required.iter().filter(|_| !spec.is_research()).map(String::as_str).collect();
        let because = |path: &str, reason: &str| Tampering { path: path.into(), reason: reason.into() };

        let mut found = self.used_by(&[&own[..], &required].concat())?;
        let patterns: Vec<String> =
            self.rules.protect.iter().filter(|it| *it != "default").cloned().collect();
        let protect = scope("policy `protect`", &patterns)?;
        let protected = self.changes.iter().filter(|change| protect.contains(&change.path));
        found.extend(protected.map(|change| because(&change.path, "is under policy `protect`")));
        if let Some(command) = &spec.then {
            // A file that only might be a script is no reason to reject work. The operator is asked at landing.
            let scripts =
                changed_then_scripts(command, self.rules, &[], Reach::Started, [&self.before, &self.after])?;
            let old = self.changes.iter().filter(|it| it.old.is_some() && scripts.contains(&it.path));
            found.extend(old.map(|change| because(&change.path, "is used by the order's Then")));
        }

        let first_reasons: BTreeMap<String, String> =
            found.into_iter().rev().map(|it| (it.path, it.reason)).collect();
        let (granted, mut refused) = (scope("a grant of scope", work.granted)?, Vec::new());
        let mut used_by_required = BTreeSet::new();
        if work.is_self_written && !required.is_empty() && !first_reasons.is_empty() {
            used_by_required.extend(self.used_by(&required)?.into_iter().map(|it| it.path));
        }
        for (path, reason) in first_reasons {
            // Files that the worker wrote allow only the program under test, or what a reviewer will see.
            let is_under_test =
                |base: &dyn Tree| own.iter().any(|command| scripts::checks_output_of(command, &path, base));
            let is_allowed = granted.names_exactly(&path)
                || self.files.names_exactly(&path)
                    && (!work.is_self_written
                        || !used_by_required.contains(&path)
                            && (spec.review.is_some() || self.before.read_with(is_under_test)?));
            if !is_allowed {
                refused.push(Tampering { path, reason });
            }
        }
        Ok(refused)
    }

    /// The changed scripts of these checks and, if policy `protect` has its default, their configuration.
    fn used_by(&self, checks: &[&str]) -> Result<Vec<Tampering>> {
        let before_checks =
            [&self.rules.setup, &self.rules.services].into_iter().flatten().map(String::as_str);
        let commands = checks.iter().copied().chain(before_checks.filter(|_| !checks.is_empty()));
        let find = |base: &dyn Tree, work: &dyn Tree| {
            let change =
                ConfigChange::new(base, work, self.changes.iter().map(|change| change.path.as_str()));
            let mut found: Vec<Tampering> = commands.flat_map(|command| change.scripts(command)).collect();
            if self.rules.protect.iter().any(|entry| entry == "default") {
                found.extend(change.configuration(checks));
                found.extend(config::redirected_packages(&change));
            }
            found
        };
        let found = self.before.read_with(|base| self.after.read_with(|work| find(base, work)))??;
        found.into_iter().map(|it| Ok(Tampering { path: self.changed_path(it.path)?, ..it })).collect()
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
        for listing in [before, after] {
            listing.read_with(|tree| inputs.follow(command, search, reach, tree))?;
        }
    }
    let mut changed = before.read_with(|old| after.read_with(|new| inputs.redefined(old, new)))??;
    for path in &inputs.files {
        // A link, a linked folder or a submodule on the way decides which file that is.
        let routes = [Some(path.clone()), before.resolve(path)?, after.resolve(path)?];
        let steps =
            routes.iter().flatten().flat_map(|route| Path::new(route).ancestors()).filter_map(Path::to_str);
        changed.extend(
            steps.filter(|step| before.get(step.as_bytes()) != after.get(step.as_bytes())).map(str::to_owned),
        );
    }
    Ok(changed)
}
