//! The environment that `foil` was started in, as a value, so that tests can supply another.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

#[derive(Clone)]
pub(crate) struct UserEnv(pub(crate) Variables);

impl UserEnv {
    pub(crate) fn current() -> Self {
        let mut variables: Variables = std::env::vars_os().collect();
        variables.extend(std::env::home_dir().map(|home| ("HOME".into(), home.into())));
        Self(variables)
    }

    /// An empty variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// A path from the home folder, given at its default location. `XDG_*_HOME` variables move it.
    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        [(".config/", "XDG_CONFIG_HOME"), (".local/share/", "XDG_DATA_HOME"), (".cache/", "XDG_CACHE_HOME")]
            .iter()
            .find_map(|(prefix, name)| Some(self.path(name)?.join(path.strip_prefix(prefix)?)))
            .or_else(|| Some(self.path("HOME")?.join(path)))
    }

    /// Where a tool keeps its files: at the path in its variable, or else at the default.
    pub(crate) fn tool_home(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.path(variable).or_else(|| self.in_home(usual))
    }
}
