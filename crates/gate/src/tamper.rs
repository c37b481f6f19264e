//! Finds the changed files that judge the work.

use std::collections::BTreeSet;

use counterfoil_git::Change;
use counterfoil_model::spec::Check;
use counterfoil_toolchain::{protect, scripts};

use crate::difference::Difference;
use crate::listing::Listing;
use crate::{Error, then};

impl Difference<'_> {
    pub(crate) fn tampered(&self, after: &Listing) -> Result<Vec<String>, Error> {
        let mut commands: Vec<&str> = self.work.spec.checks().filter_map(Check::command).collect();
        if !commands.is_empty() {
            commands.extend(self.rules.setup.as_deref());
        }
        let mut judges = BTreeSet::new();
        for command in commands {
            judges.extend(
                self.before
                    .consult(|base| after.consult(|work| scripts::redefined(command, base, work)))??,
            );
            for script in self.before.consult(|tree| scripts::executed(command, tree))? {
                judges.extend(self.before.resolve(&script)?);
                judges.insert(script);
            }
        }
        if let Some(command) = &self.work.spec.then {
            // A file that only might be a script is no ground to reject work. The operator is asked at landing.
            let reach = scripts::Reach::Started;
            judges.extend(then::changed_scripts(command, self.rules, &[], reach, &self.before, after)?);
        }
        let altered = |change: &&Change| {
            let is_judge = change.old.is_some() && judges.contains(&change.path);
            let configures = || self.edit(&change.path).is_none_or(protect::tampers);
            is_judge || self.protected.contains(&change.path) && configures()
        };
        let paths = self.changes.iter().filter(altered).map(|change| change.path.clone());
        Ok(paths.filter(|path| !self.files.names_exactly(path)).collect())
    }
}
