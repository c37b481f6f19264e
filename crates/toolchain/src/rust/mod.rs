//! Rust.

mod libtest;
mod project;
mod results;
mod test_code;

pub(crate) use self::test_code::{Layout, declared_modules};
use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Rust],
    tests: test_code::CONVENTIONS,
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
};
