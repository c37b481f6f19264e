//! The negative control: runs an order's checks without the work, to see that they can fail.

use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{CheckResult, Colour, Finding};
use counterfoil_toolchain::outcome::Reading;

use crate::bench::Bench;
use crate::judge::given;
use crate::known::Known;
use crate::listing::Listing;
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
        let commands: Vec<(&Check, &str)> =
            checks.filter_map(|check| Some((check, check.command()?))).collect();
        if commands.is_empty() {
            return Ok(false);
        }
        let files = scope("Files", &spec.files)?;
        let mut bench = Bench::open(self, before)?;
        let surroundings = bench.surroundings()?;
        let mut stage = bench.stage(base, given(spec, None), "the base")?;
        if base.commit.is_some() {
            self.require_setup(&stage, "the base")?;
        }
        let mut red = false;
        for (check, command) in commands {
            let ran = stage.check(&check.to_string(), command, &files)?;
            let finding = match (&ran.reading, check) {
                (Reading::Green, _) => continue,
                (Reading::Broken(cause), _) => findings::broken(check, &ran.run, cause),
                (_, Check::Keep { .. }) => findings::keep_already_red(check, &ran.run, &self.rules),
                _ => {
                    Known::new(self, spec, base, command, &surroundings)
                        .remember(&ran.run, stage.isolation())?;
                    red = true;
                    continue;
                }
            };
            let finding = findings::with_setup_advice(findings::at_filing(finding), self);
            found.push(findings::with_sandbox_advice(finding, stage.sandbox_advice.as_deref()));
        }
        Ok(red)
    }
}

/// A refactor has nothing that fails beforehand. Its reviewer stands in for the red.
pub(crate) fn needs_red(spec: &Spec) -> bool {
    spec.review.is_none() || spec.checks().any(|check| !matches!(check, Check::Keep { .. }))
}

/// Looks for a red on the base, on behalf of a verdict.
pub(crate) struct Baseline<'b, 'a> {
    pub(crate) gate: &'b Gate<'b>,
    pub(crate) spec: &'b Spec,
    pub(crate) files: &'b Scope,
    pub(crate) bench: &'b mut Bench<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    OneRed,
    Every,
}

impl Baseline<'_, '_> {
    /// Fills in the base side of `results`, as far as is `wanted`.
    ///
    /// These checks are green on the commit. So one that cannot even run on the base lacks something
    /// that the work brought, and that is a red like any other.
    pub(crate) fn run(
        &mut self,
        version: &Version,
        place: &'static str,
        results: &mut [&mut CheckResult],
        wanted: Wanted,
    ) -> Result<(), Error> {
        let (surroundings, isolation) = (self.bench.surroundings()?, self.bench.isolation());
        let known = |command: &str| Known::new(self.gate, self.spec, version, command, &surroundings);
        for result in results.iter_mut() {
            result.base = result.check.command().and_then(|command| known(command).recall(isolation));
        }
        let recalled = results.iter().filter(|result| result.base.is_some()).count();
        if recalled == results.len() || recalled > 0 && wanted == Wanted::OneRed {
            return Ok(());
        }
        let mut stage = self.bench.stage(version, given(self.spec, None), place)?;
        for result in results.iter_mut().filter(|result| result.base.is_none()) {
            let Some(command) = result.check.command() else { continue };
            let mut run = stage.check(&result.check.to_string(), command, self.files)?.run;
            if stage.failed_setup.is_none() {
                known(command).remember(&run, stage.isolation())?;
            }
            let green = run.result == Colour::Green;
            run.result = if green { Colour::Green } else { Colour::Red };
            result.base = Some(run);
            if !green && wanted == Wanted::OneRed {
                break;
            }
        }
        Ok(())
    }
}
