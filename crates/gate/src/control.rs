//! The negative control: runs an order's checks without the work, to see that they can fail.

use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{Colour, Finding};
use counterfoil_toolchain::outcome::RunOutcome;

use crate::bench::Bench;
use crate::listing::Listing;
use crate::runs::Runs;
use crate::version::Version;
use crate::{Error, Gate, findings, scope, tree_check};

impl Gate<'_> {
    /// Why an order should not be filed: its checks pass already, cannot run, or guard what is
    /// broken. A `test:` needs the submitted tests, so it is left to [`Gate::judge`].
    pub fn control(&self, spec: &Spec, base: Option<&str>) -> Result<Vec<Finding>, Error> {
        let before = Listing::of(&self.repo, base)?;
        let mut found = Vec::new();
        let mut red = spec.checks().any(|check| matches!(check, Check::Test { .. }));
        for check in spec.checks() {
            let Some(run) = tree_check::on_base(check, &before)? else { continue };
            red |= run.result == Colour::Red;
            found.extend(findings::of_tree_check(check, &run).filter(|_| run.result == Colour::Broken));
        }
        red |= self.control_commands(spec, &Version::landed(base), &before, &mut found)?;
        if found.is_empty() && !red && needs_red(spec) {
            found.push(findings::never_red(spec, findings::Moment::Filing));
        }
        Ok(found)
    }

    /// Runs every `run:` and `keep:`, since any may be misspelt. True if a `run:` was red.
    fn control_commands(
        &self,
        spec: &Spec,
        base: &Version,
        before: &Listing,
        found: &mut Vec<Finding>,
    ) -> Result<bool, Error> {
        let checks = spec.checks().filter(|check| !matches!(check, Check::Test { .. }));
        let commands: Vec<&Check> = checks.filter(|check| check.command().is_some()).collect();
        if commands.is_empty() {
            return Ok(false);
        }
        let files = scope("Files", &spec.files)?;
        let mut runs =
            Runs::new(Bench::open(self, before)?, (spec, &files), (base.clone(), base.clone()), None);
        runs.may_reuse = false;
        let mut red = false;
        for check in commands {
            let ran = runs.on_base(check)?;
            if base.commit.is_some() {
                self.require_setup(ran.failed_setup.as_ref(), ran.advice.as_deref(), "the base")?;
            }
            let finding = match (&ran.reading, check) {
                (RunOutcome::Green, _) => continue,
                (RunOutcome::Broken(cause), _) => findings::broken(check, &ran.run, cause),
                (_, Check::Keep { .. }) => findings::keep_already_red(check, &ran.run, &self.rules),
                _ => {
                    red = true;
                    continue;
                }
            };
            let mut finding = findings::with_setup_advice(findings::at_filing(finding), self);
            if let Some(advice) = &ran.advice {
                findings::add_likely_cause(&mut finding, advice);
            }
            found.push(finding);
        }
        Ok(red)
    }
}

/// A refactor has nothing that fails beforehand. Its reviewer stands in for the red.
pub(crate) fn needs_red(spec: &Spec) -> bool {
    spec.review.is_none() || spec.checks().any(|check| !matches!(check, Check::Keep { .. }))
}
