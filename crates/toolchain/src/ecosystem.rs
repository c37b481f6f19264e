//! The register of ecosystems. Each is one module, with one file for each of these concerns.

use crate::caching::Caching;
use crate::config::tool::Config;
use crate::project::Finder;
use crate::results::Recording;
use crate::source::Grammar;
use crate::syntax::Language;
use crate::tests::declared::Conventions;
use crate::{go, javascript, jvm, python, ruby, rust};

pub(crate) struct Ecosystem {
    pub languages: &'static [Language],
    /// None where only JUnit reports give per-test results.
    pub recording: Option<&'static Recording>,
    pub tests: Conventions,
    pub config: Config,
    /// For those of its languages whose source is read.
    pub source: &'static [(Language, &'static Grammar)],
    pub projects: Finder,
    pub caching: &'static Caching,
}

pub(crate) static ALL: &[&Ecosystem] = &[
    &python::ECOSYSTEM,
    &javascript::ECOSYSTEM,
    &go::ECOSYSTEM,
    &rust::ECOSYSTEM,
    &jvm::ECOSYSTEM,
    &ruby::ECOSYSTEM,
];

pub(crate) fn of(language: Language) -> Option<&'static Ecosystem> {
    ALL.iter().copied().find(|ecosystem| ecosystem.languages.contains(&language))
}
