//! Go.

mod caching;
mod config;
mod project;
mod results;
mod source;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Go],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[(Language::Go, &source::GRAMMAR)],
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
    caching: &caching::CACHING,
};
