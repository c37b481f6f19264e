//! The runs of one verdict: which version each is made on, with none made twice.

use std::rc::Rc;
use std::time::Duration;

use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};

use crate::file_list::FileList;
use crate::runner::{CheckOutcome, CheckRunner, RunRequest};
use crate::version::Version;
use crate::{Gate, Result, scope};

/// Which code is run with which tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Commit,
    Base,
    BaseWithNewTests,
    CommitWithOldTests,
    CommitWithOldData,
    Gutted,
    Mutant,
    BaseWithSealed,
    CommitWithSealed,
}

impl Target {
    fn label(self) -> &'static str {
        match self {
            Self::Commit => "the commit",
            Self::Base => "the base",
            Self::BaseWithNewTests => "the base with the submitted tests",
            Self::CommitWithOldTests => "the commit with the base's tests",
            Self::CommitWithOldData => "the commit with the base's test data",
            Self::Gutted => "the commit with its code gutted",
            Self::Mutant => "a mutant",
            Self::BaseWithSealed => "the base with the sealed tests",
            Self::CommitWithSealed => "the commit with the sealed tests",
        }
    }

    fn has_work(self) -> bool {
        !matches!(self, Self::Base | Self::BaseWithNewTests | Self::BaseWithSealed)
    }
}

pub(crate) struct Runs<'a> {
    pub(crate) runner: CheckRunner<'a>,
    pub(crate) files: Scope,
    pub(crate) base: Version,
    pub(crate) commit: Version,
    /// Whether cached results of earlier verdicts are acceptable.
    pub(crate) may_reuse: bool,
    spec: &'a Spec,
    report: Option<&'a [u8]>,
    /// Each with its version, whether that has the work, and its command.
    done: Vec<(Version, bool, String, Rc<CheckOutcome>)>,
}

impl<'a> Runs<'a> {
    /// `near` lists a commit that is close to both versions.
    pub(crate) fn open(
        gate: &'a Gate<'a>,
        near: &FileList,
        spec: &'a Spec,
        [base, commit]: [Version; 2],
        report: Option<&'a [u8]>,
    ) -> Result<Self> {
        let (files, runner) = (scope("Files", &spec.files)?, CheckRunner::open(gate, near, Some(&base))?);
        Ok(Self { runner, files, base, commit, may_reuse: true, spec, report, done: Vec::new() })
    }

    pub(crate) fn on_commit(&mut self, check: &Check) -> Result<Rc<CheckOutcome>> {
        self.on(&self.commit.clone(), Target::Commit, check)
    }

    pub(crate) fn on_base(&mut self, check: &Check) -> Result<Rc<CheckOutcome>> {
        self.on(&self.base.clone(), Target::Base, check)
    }

    pub(crate) fn on(
        &mut self,
        version: &Version,
        target: Target,
        check: &Check,
    ) -> Result<Rc<CheckOutcome>> {
        let key = (version, target.has_work(), check.command().unwrap_or_default());
        let mut done = self.done.iter();
        match done.rfind(|(version, has_work, command, _)| (version, *has_work, &**command) == key) {
            Some((.., outcome)) => Ok(outcome.clone()),
            None => self.run_and_keep(version, target, check, self.may_reuse),
        }
    }

    /// Runs it again, to see whether it ends in the same way.
    pub(crate) fn repeat(
        &mut self,
        version: &Version,
        target: Target,
        check: &Check,
    ) -> Result<Rc<CheckOutcome>> {
        self.run_and_keep(version, target, check, false)
    }

    pub(crate) fn on_mutant(
        &mut self,
        version: &Version,
        check: &Check,
        timeout: Duration,
    ) -> Result<CheckOutcome> {
        self.run(version, Target::Mutant, check, self.may_reuse, Some(timeout))
    }

    fn run_and_keep(
        &mut self,
        version: &Version,
        target: Target,
        check: &Check,
        may_reuse: bool,
    ) -> Result<Rc<CheckOutcome>> {
        let outcome = Rc::new(self.run(version, target, check, may_reuse, None)?);
        let command = check.command().unwrap_or_default().to_owned();
        self.done.push((version.clone(), target.has_work(), command, outcome.clone()));
        Ok(outcome)
    }

    pub(crate) fn run(
        &mut self,
        version: &Version,
        target: Target,
        check: &Check,
        may_reuse: bool,
        timeout: Option<Duration>,
    ) -> Result<CheckOutcome> {
        // Research always has a report, if only an empty one.
        let report = self.report.filter(|_| target.has_work()).or(self.spec.is_research().then_some(&[]));
        let is_secret = matches!(target, Target::BaseWithSealed | Target::CommitWithSealed);
        let (label, files) = (target.label(), &self.files);
        self.runner.run(&RunRequest { version, label, check, report, files, may_reuse, timeout, is_secret })
    }
}
