//! JavaScript and TypeScript.

mod caching;
mod config;
pub(crate) mod literals;
mod lockfiles;
mod project;
mod results;
mod source;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::JavaScript],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[(Language::JavaScript, &source::GRAMMAR)],
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
    caching: &caching::CACHING,
};
