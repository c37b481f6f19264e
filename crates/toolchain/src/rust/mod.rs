//! Rust.

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem { languages: &[Language::Rust], recording: None };
