//! Ruby.

mod caching;
mod config;
mod project;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Ruby],
    tests: test_code::CONVENTIONS,
    config: config::CONFIG,
    source: &[],
    recording: None,
    projects: project::FINDER,
    caching: &caching::CACHING,
};
