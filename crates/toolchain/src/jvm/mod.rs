//! Java and Kotlin.

mod project;
mod results;
mod test_code;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem {
    languages: &[Language::Java, Language::Kotlin],
    tests: test_code::CONVENTIONS,
    recording: Some(&results::RECORDING),
    projects: project::FINDER,
};
