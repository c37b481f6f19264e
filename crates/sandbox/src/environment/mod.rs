//! The environment of a check: a short list of the user's variables, and a home folder of its own.
//!
//! Toolchains stay where they are and are only read. Whatever a tool writes goes under the private home.

mod cargo;
mod home;
mod scrub;
mod tools;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::host::{Host, Variables};
use home::Home;

/// Prepares `private`, which the sandbox must leave writable, and returns the whole environment.
///
/// Each of `extra` is `NAME`, to pass the user's value through untouched, or `NAME=value`.
pub fn for_checks(private: &Path, extra: &[String]) -> io::Result<Vec<(OsString, OsString)>> {
    Ok(build(&Host::current(), private, extra)?.into_iter().collect())
}

fn build(host: &Host, private: &Path, extra: &[String]) -> io::Result<Variables> {
    let home = Home::under(private)?;
    let mut variables = scrub::variables(host);
    variables.extend([("CI", "1"), ("TERM", "dumb")].map(|(name, value)| (name.into(), value.into())));
    variables.insert("HOME".into(), home.folder("")?.into());
    variables.insert("TMPDIR".into(), home.temporary()?.into());
    tools::provide(host, &home, &mut variables)?;
    cargo::provide(host, &home, &mut variables)?;
    for entry in extra {
        let (name, value) = match entry.split_once('=') {
            Some((name, value)) => (name, Some(value.into())),
            None => (entry.as_str(), host.0.get(&OsString::from(entry)).cloned()),
        };
        if name.is_empty() || name.contains(char::is_whitespace) || entry.contains('\0') {
            let message = format!("{entry:?} is not a variable: expected NAME or NAME=value");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        variables.extend(value.map(|value| (name.into(), value)));
    }
    Ok(variables)
}

#[cfg(test)]
mod tests;
