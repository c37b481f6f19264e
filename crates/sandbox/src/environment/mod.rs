//! The environment of a check: a short list of the user's variables, and a home folder of its own.
//!
//! Toolchains stay where they are and are only read. Whatever a tool writes goes under the private home.

mod cargo;
mod home;
mod java;
mod scrub;
mod tools;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::home::Home;
pub(crate) use self::scrub::is_free_of_credentials;
use crate::Error;
use crate::user_env::{UserEnv, Variables};

/// Prepares `private`, which the sandbox must leave writable, and returns the whole environment.
///
/// Each of `extra` is `NAME`, to pass the user's value through untouched, or `NAME=value`.
pub fn for_checks(private: &Path, extra: &[String]) -> std::io::Result<Vec<(OsString, OsString)>> {
    Ok(build(&UserEnv::current(), private, extra).map_err(std::io::Error::other)?.into_iter().collect())
}

/// Makes those of `paths` that are in the user's home folder appear at the same place in the private one.
pub fn link_into_home(private: &Path, paths: &[PathBuf]) -> Result<(), Error> {
    let (Some(users), home) = (UserEnv::current().path("HOME"), Home::under(private)?) else { return Ok(()) };
    let mut inner: Vec<&Path> = paths.iter().filter_map(|path| path.strip_prefix(&users).ok()).collect();
    inner.retain(|path| path.file_name().is_some());
    inner.sort();
    inner.dedup_by(|path, outer| path.starts_with(outer));
    inner.into_iter().try_for_each(|path| home.link(path, &users.join(path)))
}

/// The user's downloads and packages that the private home refers to.
pub(crate) fn shared_paths(user: &UserEnv) -> Vec<PathBuf> {
    cargo::shared_paths(user).into_iter().chain(tools::shared_paths(user)).collect()
}

fn build(user: &UserEnv, private: &Path, extra: &[String]) -> Result<Variables, Error> {
    let home = Home::under(private)?;
    let mut variables = scrub::variables(user);
    variables.extend([("CI", "1"), ("TERM", "dumb")].map(|(name, value)| (name.into(), value.into())));
    variables.insert("HOME".into(), home.folder("")?.into());
    variables.insert("TMPDIR".into(), home.temporary()?.into());
    tools::configure(user, &home, &mut variables)?;
    cargo::configure(user, &home, &mut variables)?;
    java::configure(user, &home, &mut variables)?;
    for entry in extra {
        let (name, value) = match entry.split_once('=') {
            Some((name, value)) => (name, Some(value.into())),
            None => (entry.as_str(), user.0.get(&OsString::from(entry)).cloned()),
        };
        if name.is_empty() || name.contains(char::is_whitespace) || entry.contains('\0') {
            return Err(Error::InvalidVariable(entry.clone()));
        }
        variables.extend(value.map(|value| (name.into(), value)));
    }
    Ok(variables)
}

#[cfg(test)]
mod tests;
