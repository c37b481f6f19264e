//! Finds the changed files that judge the work, and says whether the order may change them.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_model::spec::Check;
use counterfoil_shell::trace::Reach;
use counterfoil_toolchain::config::{self, ConfigChange, Tampering};
use counterfoil_toolchain::{Tree, scripts};

use crate::difference::Difference;
use crate::listing::{Listing, SUBMODULE};
use crate::{Error, scope, then};

impl Difference<'_> {
    /// One reason for each path, sorted by path.
    pub(crate) fn tampered(&self, after: &Listing) -> Result<Vec<Tampering>, Error> {
        let (work, spec) = (self.work, self.work.spec);
        let own: Vec<&str> = spec.checks().filter_map(Check::command).collect();
        let required: Vec<&str> =
            self.rules.required.iter().filter(|_| !spec.is_research()).map(String::as_str).collect();
        let (protects_configuration, outright) = self.protection();

        let mut found = self.by_commands(&[&own[..], &required].concat(), protects_configuration, after)?;
        let outright = scope("policy `protect`", &outright)?;
        let protected = self.changes.iter().filter(|change| outright.contains(&change.path));
        found.extend(protected.map(|change| because(&change.path, "is under policy `protect`")));
        if let Some(command) = &spec.then {
            // A file that only might be a script is no ground to reject work. The operator is asked at landing.
            let scripts =
                then::changed_scripts(command, self.rules, &[], Reach::Started, &self.before, after)?;
            let old =
                self.changes.iter().filter(|change| change.old.is_some() && scripts.contains(&change.path));
            found.extend(old.map(|change| because(&change.path, "steers the order's Then")));
        }

        let first_reasons: BTreeMap<String, String> =
            found.into_iter().rev().map(|it| (it.path, it.reason)).collect();
        let (granted, mut refused) = (scope("a grant of scope", work.granted)?, Vec::new());
        let mut binding = BTreeSet::new();
        if work.is_self_written && !required.is_empty() && !first_reasons.is_empty() {
            binding.extend(
                self.by_commands(&required, protects_configuration, after)?.into_iter().map(|it| it.path),
            );
        }
        for (path, reason) in first_reasons {
            // A worker's own Files free only the program under test, or what a reviewer will see.
            let is_subject =
                |base: &dyn Tree| own.iter().any(|command| scripts::judges_output_of(command, &path, base));
            let is_allowed = granted.names_exactly(&path)
                || self.files.names_exactly(&path)
                    && (!work.is_self_written
                        || !binding.contains(&path)
                            && (spec.review.is_some() || self.before.consult(is_subject)?));
            if !is_allowed {
                refused.push(Tampering { path, reason });
            }
        }
        Ok(refused)
    }

    /// Whether policy `protect` has its default, and the patterns that it has beyond that.
    fn protection(&self) -> (bool, Vec<String>) {
        let (default, paths): (Vec<String>, Vec<String>) =
            self.rules.protect.iter().cloned().partition(|path| path == "default");
        (!default.is_empty(), paths)
    }

    fn by_commands(
        &self,
        checks: &[&str],
        with_configuration: bool,
        after: &Listing,
    ) -> Result<Vec<Tampering>, Error> {
        let before_checks =
            [&self.rules.setup, &self.rules.services].into_iter().flatten().map(String::as_str);
        let commands = checks.iter().copied().chain(before_checks.filter(|_| !checks.is_empty()));
        let found = self.before.consult(|base| {
            after.consult(|work| {
                let change =
                    ConfigChange::new(base, work, self.changes.iter().map(|change| change.path.as_str()));
                let mut found: Vec<Tampering> =
                    commands.flat_map(|command| change.scripts(command)).collect();
                if with_configuration {
                    found.extend(change.configuration(checks));
                    found.extend(config::redirected_packages(&change));
                }
                found
            })
        })??;
        found
            .into_iter()
            .map(|found| Ok(Tampering { path: self.changed_behind(found.path)?, ..found }))
            .collect()
    }

    /// What the work changed, where a file differs only through a link.
    fn changed_behind(&self, path: String) -> Result<String, Error> {
        let ways = [Some(path.clone()), self.before.resolve(&path)?];
        let is_on_the_way = |changed: &&String| {
            ways.iter().flatten().any(|way| std::path::Path::new(way).starts_with(changed))
        };
        Ok(self.changes.iter().map(|change| &change.path).find(is_on_the_way).cloned().unwrap_or(path))
    }

    /// New links to other repositories that `.gitmodules` does not list. Nobody could check those out.
    pub(crate) fn stray_links(&self, after: &Listing) -> Vec<String> {
        let is_link = |side: &Option<counterfoil_git::Entry>| {
            side.as_ref().is_some_and(|entry| entry.mode == SUBMODULE)
        };
        let links = self.changes.iter().filter(|change| is_link(&change.new) && !is_link(&change.old));
        let mut links: Vec<String> = links.map(|change| change.path.clone()).collect();
        if let Some(modules) = after.get(b".gitmodules").filter(|_| !links.is_empty()) {
            // A file that git cannot read lists nothing.
            let settings =
                after.git().run(&["config", "--blob", &modules.id, "-z", "--list"]).unwrap_or_default();
            let settings = String::from_utf8_lossy(&settings);
            let listed = || settings.split('\0').filter_map(|setting| Some(setting.split_once(".path\n")?.1));
            links.retain(|link| listed().all(|path| path != link));
        }
        links
    }
}

fn because(path: &str, reason: &str) -> Tampering {
    Tampering { path: path.to_owned(), reason: reason.to_owned() }
}
