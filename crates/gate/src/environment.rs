//! Fits the caller's environment to a slot, so that nothing in it leads back to the user's checkout.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::host::Host;

pub(crate) type Variables = Vec<(OsString, OsString)>;

/// Where a check finds its tools.
pub(crate) struct Tools<'a> {
    pub(crate) host: &'a Host,
    pub(crate) work: &'a Path,
    /// The slot's own virtual environment, once policy `setup` has made one.
    pub(crate) own_venv: Option<PathBuf>,
    /// Whether a sandbox hides the checkout. Only then is it safe to borrow the user's virtual
    /// environment, whose editable installs lead into the checkout.
    pub(crate) may_borrow: bool,
}

impl Tools<'_> {
    /// Rewrites `variables`, and returns the folders in the checkout that must be readable for them.
    pub(crate) fn fit(&self, variables: &mut Variables) -> Vec<PathBuf> {
        let mut borrowed = Vec::new();
        for (name, value) in variables.iter_mut() {
            let mut entries = Vec::new();
            if name == "PATH" {
                entries.extend(self.own_venv.iter().map(|venv| venv.join("bin")));
            }
            for entry in env::split_paths(value) {
                let Some(inner) = self.host.within(&entry) else {
                    entries.push(entry);
                    continue;
                };
                entries.push(self.work.join(inner).components().collect());
                if let Some(venv) = entry.parent().filter(|venv| name == "PATH" && self.can_borrow(venv)) {
                    borrowed.push(venv.to_owned());
                    entries.push(entry);
                }
            }
            if let Ok(joined) = env::join_paths(entries) {
                *value = joined;
            }
        }
        if let Some(venv) = self.own_venv.as_ref().or(borrowed.first()) {
            variables.push(("VIRTUAL_ENV".into(), venv.into()));
        }
        borrowed
    }

    fn can_borrow(&self, venv: &Path) -> bool {
        let is_the_checkout = self.host.within(venv).is_none_or(|inner| inner == Path::new(""));
        self.may_borrow
            && self.own_venv.is_none()
            && !is_the_checkout
            && venv.join("pyvenv.cfg").is_file()
            && !holds_local_copy(venv)
    }
}

/// After `pip install .`, tests would import that copy of the project instead of the commit's.
fn holds_local_copy(venv: &Path) -> bool {
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|found| found.path());
    let packages = inside(venv.join("lib")).flat_map(|python| inside(python.join("site-packages")));
    packages
        .filter(|package| package.extension() == Some(OsStr::new("dist-info")))
        .filter_map(|package| fs::read(package.join("direct_url.json")).ok())
        .filter_map(|origin| serde_json::from_slice::<serde_json::Value>(&origin).ok())
        .any(|origin| origin.get("dir_info").is_some_and(|folder| folder["editable"] != true))
}

/// The caller's own variables, for an order's Then: all but Counterfoil's, and those that would
/// point git or a shell away from the slot.
pub(crate) fn callers() -> Variables {
    const LEFT_OUT: [&str; 8] =
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "PWD", "OLDPWD", "_"];
    let wanted =
        |name: &OsStr| !name.as_encoded_bytes().starts_with(b"FOIL_") && !LEFT_OUT.iter().any(|n| name == *n);
    env::vars_os().filter(|(name, _)| wanted(name)).collect()
}
