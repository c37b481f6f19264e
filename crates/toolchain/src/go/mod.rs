//! Go.

use crate::ecosystem::Ecosystem;
use crate::syntax::Language;

pub(crate) static ECOSYSTEM: Ecosystem = Ecosystem { languages: &[Language::Go], recording: None };
