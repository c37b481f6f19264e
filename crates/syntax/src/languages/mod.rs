//! The registry of languages. Each one is a module that says how its tests are declared and, optionally, how its
//! syntax maps to the shared expression tree.

mod go;
mod javascript;
mod jvm;
mod python;
mod ruby;
pub(crate) mod rust;
pub(crate) mod shell;

use crate::declaration::Conventions;
use crate::expr::Expr;
use crate::lowering::Grammar;
use crate::{Language, Source};

fn support(language: Language) -> (&'static Conventions, Option<&'static Grammar>) {
    match language {
        Language::Python => (&python::CONVENTIONS, Some(&python::GRAMMAR)),
        Language::JavaScript => (&javascript::CONVENTIONS, Some(&javascript::GRAMMAR)),
        Language::Go => (&go::CONVENTIONS, Some(&go::GRAMMAR)),
        Language::Rust => (&rust::CONVENTIONS, Some(&rust::GRAMMAR)),
        Language::Java => (&jvm::CONVENTIONS, Some(&jvm::GRAMMAR)),
        Language::Kotlin => (&jvm::CONVENTIONS, None),
        Language::Ruby => (&ruby::CONVENTIONS, None),
        Language::Shell => (&shell::CONVENTIONS, None),
    }
}

pub(crate) fn conventions(language: Language) -> &'static Conventions {
    support(language).0
}

/// None for a language whose tests are analysed, but whose source is not.
pub(crate) fn grammar_for(path: &str) -> Option<&'static Grammar> {
    support(Language::of(path)?).1
}

/// Parses a file into the shared expression tree.
pub(crate) fn parse_expr(path: &str, bytes: &[u8]) -> Option<Expr> {
    Some(grammar_for(path)?.lower_source(&Source::parse(path, bytes)?))
}
