//! Rust.

mod caching;
mod config;
mod libtest;
mod project;
mod results;
mod source;
mod test_code;

pub(crate) use self::test_code::{Layout, declared_modules};
use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Rust],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[(Language::Rust, &source::GRAMMAR)],
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
    caching: &caching::CACHING,
};
