//! Rust.

mod grammar;
mod test_code;

pub(crate) use self::grammar::GRAMMAR;
pub(crate) use self::test_code::{CONVENTIONS, Layout, declared_modules};
