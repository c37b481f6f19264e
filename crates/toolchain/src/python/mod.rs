//! Python.

mod results;

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem =
    Ecosystem { languages: &[Language::Python], recording: Some(&results::RECORDING) };
