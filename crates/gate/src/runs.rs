//! The runs that one verdict needs: which version each is made on, and that none is made twice.

use std::rc::Rc;
use std::time::Duration;

use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};

use crate::bench::{Bench, Ran, Request};
use crate::version::Version;
use crate::{Error, mutants};

/// Which code meets which tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Commit,
    Base,
    BaseWithNewTests,
    CommitWithOldTests,
    CommitWithOldData,
    Gutted,
    Mutant,
}

impl Place {
    fn name(self) -> &'static str {
        match self {
            Self::Commit => "the commit",
            Self::Base => "the base",
            Self::BaseWithNewTests => "the base with the submitted tests",
            Self::CommitWithOldTests => "the commit with the base's tests",
            Self::CommitWithOldData => "the commit with the base's test data",
            Self::Gutted => "the commit with its code gutted",
            Self::Mutant => "a mutant",
        }
    }
}

pub(crate) struct Runs<'r, 'a> {
    pub(crate) bench: Bench<'a>,
    pub(crate) files: &'r Scope,
    pub(crate) commit: Version,
    pub(crate) base: Version,
    /// Whether results of earlier verdicts will do.
    pub(crate) may_reuse: bool,
    spec: &'r Spec,
    report: Option<&'r [u8]>,
    made: Vec<(Version, bool, String, Rc<Ran>)>,
}

impl<'r, 'a> Runs<'r, 'a> {
    pub(crate) fn new(
        mut bench: Bench<'a>,
        (spec, files): (&'r Spec, &'r Scope),
        (base, commit): (Version, Version),
        report: Option<&'r [u8]>,
    ) -> Self {
        bench.set_base(&base);
        Self { bench, files, commit, base, may_reuse: true, spec, report, made: Vec::new() }
    }

    pub(crate) fn on_commit(&mut self, check: &Check) -> Result<Rc<Ran>, Error> {
        self.on(&self.commit.clone(), Place::Commit, check)
    }

    pub(crate) fn on_base(&mut self, check: &Check) -> Result<Rc<Ran>, Error> {
        self.on(&self.base.clone(), Place::Base, check)
    }

    pub(crate) fn on(&mut self, version: &Version, place: Place, check: &Check) -> Result<Rc<Ran>, Error> {
        let key = (version, is_without_work(place), check.command().unwrap_or_default());
        match self
            .made
            .iter()
            .rev()
            .find(|(version, is_base, command, _)| (version, *is_base, &**command) == key)
        {
            Some((.., ran)) => Ok(ran.clone()),
            None => self.run(version, place, check, self.may_reuse),
        }
    }

    /// Runs it anew, to see whether it ends in the same way.
    pub(crate) fn repeat(
        &mut self,
        version: &Version,
        place: Place,
        check: &Check,
    ) -> Result<Rc<Ran>, Error> {
        self.run(version, place, check, false)
    }

    /// `usual` is how long the check takes on code that is right.
    pub(crate) fn on_mutant(
        &mut self,
        version: &Version,
        check: &Check,
        usual: Duration,
    ) -> Result<Ran, Error> {
        let (what, command) = (check.to_string(), check.command().unwrap_or_default());
        let timeout = Some(mutants::patience(usual));
        self.bench.run(&Request { timeout, ..self.request(version, Place::Mutant, &what, command) })
    }

    fn run(
        &mut self,
        version: &Version,
        place: Place,
        check: &Check,
        may_reuse: bool,
    ) -> Result<Rc<Ran>, Error> {
        let (what, command) = (check.to_string(), check.command().unwrap_or_default());
        let request = Request { may_reuse, ..self.request(version, place, &what, command) };
        let ran = Rc::new(self.bench.run(&request)?);
        self.made.push((version.clone(), is_without_work(place), command.to_owned(), ran.clone()));
        Ok(ran)
    }

    pub(crate) fn request<'q>(
        &self,
        version: &'q Version,
        place: Place,
        what: &'q str,
        command: &'q str,
    ) -> Request<'q>
    where
        'r: 'q,
    {
        Request {
            version,
            place: place.name(),
            what,
            command,
            report: given(self.spec, self.report.filter(|_| !is_without_work(place))),
            files: self.files,
            may_reuse: self.may_reuse,
            timeout: None,
            is_secret: false,
        }
    }
}

fn is_without_work(place: Place) -> bool {
    matches!(place, Place::Base | Place::BaseWithNewTests)
}

/// Research always has a report, if only an empty one.
pub(crate) fn given<'r>(spec: &Spec, report: Option<&'r [u8]>) -> Option<&'r [u8]> {
    report.or(spec.is_research().then_some(&[]))
}

impl Ran {
    /// Whether tests may be missing from the results because they did not load, or were never reached.
    pub(crate) fn is_partial(&self) -> bool {
        let results = &self.results;
        !results.load_errors.is_empty()
            || results.is_unfinished
            || results.stopped_early
            || self.run.timed_out
    }
}
