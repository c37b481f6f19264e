//! The environment of a check: a short list of the user's variables, and a home folder of its own.
//!
//! Toolchains stay where they are and are only read. Whatever a tool writes goes under the private home.

mod cargo;
mod home;
mod java;
mod scrub;
mod tools;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::host::{Host, Variables};
use home::Home;
pub(crate) use scrub::holds_credentials;

/// Prepares `private`, which the sandbox must leave writable, and returns the whole environment.
///
/// Each of `extra` is `NAME`, to pass the user's value through untouched, or `NAME=value`.
pub fn for_checks(private: &Path, extra: &[String]) -> io::Result<Vec<(OsString, OsString)>> {
    Ok(build(&Host::current(), private, extra)?.into_iter().collect())
}

/// Makes those of `paths` that lie in the user's home folder appear at the same place in the private one.
pub fn link_into_home(private: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let (Some(users), home) = (Host::current().path("HOME"), Home::under(private)?) else { return Ok(()) };
    let mut places: Vec<&Path> = paths.iter().filter_map(|path| path.strip_prefix(&users).ok()).collect();
    places.retain(|place| place.file_name().is_some());
    places.sort();
    places.dedup_by(|inner, outer| inner.starts_with(outer));
    places.into_iter().try_for_each(|place| home.link(place, &users.join(place)))
}

/// The user's downloads and packages that the private home refers to.
pub(crate) fn lent(host: &Host) -> Vec<PathBuf> {
    cargo::lent(host).into_iter().chain(tools::lent(host)).collect()
}

fn build(host: &Host, private: &Path, extra: &[String]) -> io::Result<Variables> {
    let home = Home::under(private)?;
    let mut variables = scrub::variables(host);
    variables.extend([("CI", "1"), ("TERM", "dumb")].map(|(name, value)| (name.into(), value.into())));
    variables.insert("HOME".into(), home.folder("")?.into());
    variables.insert("TMPDIR".into(), home.temporary()?.into());
    tools::provide(host, &home, &mut variables)?;
    cargo::provide(host, &home, &mut variables)?;
    java::provide(host, &home, &mut variables)?;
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
