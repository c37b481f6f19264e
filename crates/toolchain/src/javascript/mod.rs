//! JavaScript and TypeScript.

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem { languages: &[Language::JavaScript], recording: None };
