//! Java and Kotlin.

mod caching;
mod config;
mod project;
mod results;
mod source;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Java, Language::Kotlin],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[(Language::Java, &source::GRAMMAR)],
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
    caching: &caching::CACHING,
};
