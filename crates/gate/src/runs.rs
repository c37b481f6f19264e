//! The runs of one verdict: which version each is made on, with none made twice.

use std::rc::Rc;
use std::time::Duration;

use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};

use crate::file_list::FileList;
use crate::runner::{CheckOutcome, CheckRunner, RunRequest};
use crate::version::Version;
use crate::{Gate, Result, Work, scope};

/// An outcome that several parts of a verdict share.
pub(crate) type Run = Rc<CheckOutcome>;

/// Which code is run with which tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunKind {
    Commit,
    Base,
    BaseWithNewTests,
    CommitWithOldTests,
    CommitWithOldData,
    Gutted,
    /// With its time limit.
    Mutant(Duration),
    BaseWithSealed,
    CommitWithSealed,
}

impl RunKind {
    fn label(self) -> &'static str {
        match self {
            Self::Commit => "the commit",
            Self::Base => "the base",
            Self::BaseWithNewTests => "the base with the submitted tests",
            Self::CommitWithOldTests => "the commit with the base's tests",
            Self::CommitWithOldData => "the commit with the base's test data",
            Self::Gutted => "the commit with its code gutted",
            Self::Mutant(_) => "a mutant",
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
    done: Vec<(Version, bool, String, Run)>,
}

impl<'a> Runs<'a> {
    /// For a control, which has no work and uses no cached result. `near` lists the files of the base.
    pub(crate) fn for_base(gate: &'a Gate, spec: &'a Spec, near: &FileList, base: Version) -> Result<Self> {
        let (files, commit) = (scope("Files", &spec.files)?, base.clone());
        let runner = CheckRunner::open(gate, near, Some(&base))?;
        Ok(Self { runner, files, base, commit, may_reuse: false, spec, report: None, done: Vec::new() })
    }

    /// `near` lists the files of the work's commit.
    pub(crate) fn for_work(gate: &'a Gate, work: &Work<'a>, near: &FileList, base: Version) -> Result<Self> {
        let runs = Self::for_base(gate, work.spec, near, base)?;
        Ok(Self { commit: Version::at(work.commit), may_reuse: true, report: work.report, ..runs })
    }

    pub(crate) fn on_commit(&mut self, check: &Check) -> Result<Run> {
        self.on(&self.commit.clone(), RunKind::Commit, check)
    }

    pub(crate) fn on_base(&mut self, check: &Check) -> Result<Run> {
        self.on(&self.base.clone(), RunKind::Base, check)
    }

    pub(crate) fn on(&mut self, version: &Version, kind: RunKind, check: &Check) -> Result<Run> {
        let key = (version, kind.has_work(), check.command().unwrap_or_default());
        match self.done.iter().rfind(|done| (&done.0, done.1, &*done.2) == key) {
            Some((.., outcome)) => Ok(outcome.clone()),
            None => self.run_and_keep(version, kind, check),
        }
    }

    /// Runs it again, to see whether it ends in the same way.
    pub(crate) fn repeat(&mut self, version: &Version, kind: RunKind, check: &Check) -> Result<Run> {
        let may_reuse = std::mem::replace(&mut self.may_reuse, false);
        let outcome = self.run_and_keep(version, kind, check);
        self.may_reuse = may_reuse;
        outcome
    }

    fn run_and_keep(&mut self, version: &Version, kind: RunKind, check: &Check) -> Result<Run> {
        let outcome = Rc::new(self.run(version, kind, check)?);
        let command = check.command().unwrap_or_default().to_owned();
        self.done.push((version.clone(), kind.has_work(), command, outcome.clone()));
        Ok(outcome)
    }

    /// For a run whose outcome is needed only once.
    pub(crate) fn run(&mut self, version: &Version, kind: RunKind, check: &Check) -> Result<CheckOutcome> {
        // Research always has a report, if only an empty one.
        let report = self.report.filter(|_| kind.has_work()).or(self.spec.is_research().then_some(&[]));
        let is_secret = matches!(kind, RunKind::BaseWithSealed | RunKind::CommitWithSealed);
        let timeout = if let RunKind::Mutant(timeout) = kind { Some(timeout) } else { None };
        let (label, files, may_reuse) = (kind.label(), &self.files, self.may_reuse);
        self.runner.run(&RunRequest { version, label, check, report, files, may_reuse, timeout, is_secret })
    }
}
