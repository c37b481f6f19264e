//! The negative control: runs an order's checks without the work, to confirm that they can fail.

use counterfoil_model::id::CommitId;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{CheckStatus, Finding};
use counterfoil_toolchain::outcome::RunOutcome;

use super::needs_red;
use crate::file_list::FileList;
use crate::runs::Runs;
use crate::version::Version;
use crate::{Gate, Result, file_check, findings};

impl Gate<'_> {
    /// The reasons not to file an order: its checks pass already, cannot run, or guard something that is
    /// broken. A `test:` needs the submitted tests, so it is not run here.
    pub fn control(&self, spec: &Spec, base: Option<&CommitId>) -> Result<Vec<Finding>> {
        let (before, base) = (FileList::of(&self.repo, base)?, Version::landed(base));
        let is_test = |check: &&Check| matches!(check, Check::Test { .. });
        let (mut found, mut has_red) = (Vec::new(), spec.checks().any(|check| is_test(&check)));
        for check in spec.checks() {
            let Some(run) = file_check::on_base(check, &before)? else { continue };
            has_red |= run.result == CheckStatus::Red;
            found.extend(findings::of_file_check(check, &run).filter(|_| run.result == CheckStatus::Broken));
        }
        // Every `run:` and `keep:` is tried, since any of them may be misspelt.
        let commands: Vec<_> = spec.checks().filter(|it| !is_test(it) && it.command().is_some()).collect();
        if !commands.is_empty() {
            let mut runs = Runs::for_base(self, spec, &before, base)?;
            for check in commands {
                let outcome = runs.on_base(check)?;
                if runs.base.commit.is_some() {
                    outcome.require_setup(self, "the base")?;
                }
                let finding = match (&outcome.kind, check) {
                    (RunOutcome::Broken(cause), _) => findings::broken_at_filing(check, &outcome.run, cause),
                    (RunOutcome::Green, _) => continue,
                    (_, Check::Run { .. }) => {
                        has_red = true;
                        continue;
                    }
                    _ => findings::keep_already_red(check, &outcome.run, &self.rules),
                };
                found.push(findings::with_likely_cause(findings::with_setup_advice(finding, self), &outcome));
            }
        }
        if found.is_empty() && !has_red && needs_red(spec) {
            let hint = "add a check that fails now and passes once the work is done; use test: if the work adds the test";
            found.push(findings::never_red(spec, hint));
        }
        Ok(found)
    }
}
