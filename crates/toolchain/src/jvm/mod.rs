//! Java and Kotlin.

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem =
    Ecosystem { languages: &[Language::Java, Language::Kotlin], recording: None };
