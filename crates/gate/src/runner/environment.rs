//! Adapts the caller's environment to a slot, so that nothing in it leads back to the user's checkout.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Variables;
use crate::disk;
use crate::file_list::FileList;
use crate::user_repo::UserRepo;

/// What decides where a check finds its tools.
pub(super) struct SlotEnvironment<'a> {
    pub(super) user_repo: &'a UserRepo,
    pub(super) work: &'a Path,
    /// The slot's own virtual environment, once policy `setup` has made one.
    pub(super) own_venv: Option<PathBuf>,
    /// Whether a sandbox hides the checkout. Only then is it safe to borrow the user's virtual
    /// environment, whose editable installs lead into the checkout.
    pub(super) may_borrow: bool,
}

impl SlotEnvironment<'_> {
    /// Rewrites `variables`, and returns the folders in the checkout that must be readable for them.
    pub(super) fn redirect(&self, variables: &mut Variables) -> Vec<PathBuf> {
        let mut borrowed = Vec::new();
        for (name, value) in variables.iter_mut() {
            let mut entries = Vec::new();
            if name == "PATH" {
                entries.extend(self.own_venv.iter().map(|venv| venv.join("bin")));
            }
            for entry in env::split_paths(value) {
                let Some(inner) = self.user_repo.relative_path(&entry) else {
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

    /// Where Python would find an installed release of one of the project's own packages, puts the slot's first.
    pub(super) fn shadow_installed_copies(&self, variables: &mut Variables, files: &FileList) {
        let has = |path: &str| files.get(path.as_bytes()).is_some();
        if self.own_venv.is_some() || !["pyproject.toml", "setup.py", "setup.cfg"].into_iter().any(has) {
            return;
        }
        let value =
            |wanted: &str| variables.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        let programs: Vec<PathBuf> = env::split_paths(&value("PATH").unwrap_or_default()).collect();
        let prefixes = programs.iter().filter_map(|folder| folder.parent().map(Path::to_owned));
        let is_python = |folder: &PathBuf| {
            folder.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"python"))
        };
        let user = env::home_dir().map(|home| home.join(".local"));
        let prefixes = prefixes.filter(|prefix| !prefix.starts_with(self.work)).chain(user);
        let pythons = prefixes.flat_map(|prefix| children(prefix.join("lib"))).filter(is_python);
        let installed: Vec<_> =
            pythons.flat_map(|it| [it.join("site-packages"), it.join("dist-packages")]).collect();
        let is_installed_too = |root: &&str| {
            let paths = files.under(root.as_bytes()).filter_map(|(path, _)| str::from_utf8(path).ok());
            let packages = paths
                .filter_map(|path| path[root.len()..].trim_start_matches('/').strip_suffix("/__init__.py"));
            let mut packages =
                packages.filter(|name| !name.contains('/') && !["test", "tests"].contains(name));
            packages.any(|name| installed.iter().any(|folder| folder.join(name).is_dir()))
        };
        let roots = ["src", ""].into_iter().filter(is_installed_too);
        let roots: Vec<PathBuf> = roots.map(|root| self.work.join(root).components().collect()).collect();
        let usual: Vec<PathBuf> = value("PYTHONPATH").iter().flat_map(env::split_paths).collect();
        if let Some(joined) = env::join_paths(usual.iter().chain(&roots)).ok().filter(|_| !roots.is_empty()) {
            variables.retain(|(name, _)| name != "PYTHONPATH");
            variables.push(("PYTHONPATH".into(), joined));
        }
    }

    fn can_borrow(&self, venv: &Path) -> bool {
        let is_checkout_root = self.user_repo.relative_path(venv).is_none_or(|inner| inner == Path::new(""));
        self.may_borrow
            && self.own_venv.is_none()
            && !is_checkout_root
            && venv.join("pyvenv.cfg").is_file()
            && !has_installed_copy(venv)
    }
}

fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    disk::entries(&folder).map(|entry| entry.path())
}

/// After `pip install .`, tests would import that copy of the project instead of the commit's.
fn has_installed_copy(venv: &Path) -> bool {
    let packages = children(venv.join("lib")).flat_map(|python| children(python.join("site-packages")));
    packages
        .filter(|package| package.extension() == Some(OsStr::new("dist-info")))
        .filter_map(|package| disk::read_json::<serde_json::Value>(&package.join("direct_url.json")).ok())
        .any(|origin| origin.get("dir_info").is_some_and(|folder| folder["editable"] != true))
}

/// The variables of an order's Then: all of the caller's, except Counterfoil's own and those that would
/// point git or a shell away from the slot.
pub(super) fn inherited() -> Variables {
    const EXCLUDED: [&str; 8] =
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "PWD", "OLDPWD", "_"];
    let wanted =
        |name: &OsStr| !name.as_encoded_bytes().starts_with(b"FOIL_") && !EXCLUDED.iter().any(|n| name == *n);
    env::vars_os().filter(|(name, _)| wanted(name)).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A checkout with a virtual environment.
    struct Checkout {
        top: tempfile::TempDir,
        own_venv: Option<PathBuf>,
        may_borrow: bool,
    }

    impl Checkout {
        fn with(files: &[(&str, &str)]) -> Self {
            let top = tempfile::tempdir().unwrap();
            for (path, content) in files {
                let path = top.path().join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
            Self { top, own_venv: None, may_borrow: true }
        }

        /// `@` is the checkout. The result lists the variables, and then the borrowed folders.
        fn redirect(&self, name: &str, value: &str) -> String {
            let top = self.top.path().canonicalize().unwrap();
            let (git, worktrees) = (counterfoil_git::Git::at(&top), vec![top.clone()]);
            let user_repo = UserRepo { git, common_dir: top.join(".git"), worktrees, sha256: false };
            let (top, work) = (top.to_str().unwrap(), Path::new("/slot"));
            let mut variables = vec![(name.into(), value.replace('@', top).into())];
            let tools = SlotEnvironment {
                user_repo: &user_repo,
                work,
                own_venv: self.own_venv.clone(),
                may_borrow: self.may_borrow,
            };
            let borrowed =
                tools.redirect(&mut variables).into_iter().map(|folder| folder.display().to_string());
            let set = variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
            set.chain(borrowed).collect::<Vec<_>>().join(" ").replace(top, "@")
        }
    }

    const VENV: (&str, &str) = (".venv/pyvenv.cfg", "");
    const BORROWED: &str = "PATH=/slot/.venv/bin:@/.venv/bin VIRTUAL_ENV=@/.venv @/.venv";
    const NOT_BORROWED: &str = "PATH=/slot/.venv/bin";

    #[test]
    fn only_a_virtual_environment_on_the_path_is_borrowed_and_only_in_a_sandbox() {
        let mut checkout = Checkout::with(&[VENV, ("pyvenv.cfg", "")]);
        assert_eq!(checkout.redirect("PATH", "@/.venv/bin"), BORROWED);
        let path = checkout.redirect("PATH", "@/bin:@/tools/bin:/usr/bin");
        assert_eq!(path, "PATH=/slot/bin:/slot/tools/bin:/usr/bin");
        assert_eq!(checkout.redirect("PYTHONPATH", "@/.venv/lib"), "PYTHONPATH=/slot/.venv/lib");
        checkout.may_borrow = false;
        assert_eq!(checkout.redirect("PATH", "@/.venv/bin"), NOT_BORROWED);
    }

    #[test]
    fn the_slots_own_virtual_environment_comes_first_and_none_is_borrowed() {
        let checkout = Checkout { own_venv: Some("/own".into()), ..Checkout::with(&[VENV]) };
        let path = checkout.redirect("PATH", "@/.venv/bin");
        assert_eq!(path, "PATH=/own/bin:/slot/.venv/bin VIRTUAL_ENV=/own");
        assert_eq!(checkout.redirect("LANG", "C"), "LANG=C VIRTUAL_ENV=/own");
    }

    #[test]
    fn a_virtual_environment_with_a_copy_of_the_project_is_not_borrowed() {
        for (origin, expected) in [
            (r#"{"dir_info": {}}"#, NOT_BORROWED),
            (r#"{"dir_info": {"editable": true}}"#, BORROWED),
            (r#"{"vcs_info": {}}"#, BORROWED),
        ] {
            let package = (".venv/lib/python3/site-packages/a-1.dist-info/direct_url.json", origin);
            let path = Checkout::with(&[VENV, package]).redirect("PATH", "@/.venv/bin");
            assert_eq!(path, expected, "{origin}");
        }
    }
}
