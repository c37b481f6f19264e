//! Python.

mod caching;
mod config;
mod conftest;
mod project;
mod results;

mod source;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Python],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[(Language::Python, &source::GRAMMAR)],
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
    caching: &caching::CACHING,
};
