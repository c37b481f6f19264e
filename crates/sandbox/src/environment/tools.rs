//! Keeps version managers, package managers and git working once the home folder has moved.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use counterfoil_model::log::OrLog;

use super::home::Home;
use super::scrub;
use crate::Error;
use crate::process::Job;
use crate::user_env::{UserEnv, Variables};

/// Installed toolchains, which are only read: the variable that finds each, and its usual place.
const INSTALLED: &[(&str, &str)] = &[
    ("ASDF_DATA_DIR", ".asdf"),
    ("ELAN_HOME", ".elan"),
    ("FNM_DIR", ".local/share/fnm"),
    ("GOENV_ROOT", ".goenv"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NODENV_ROOT", ".nodenv"),
    ("NVM_DIR", ".nvm"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("RUSTUP_HOME", ".rustup"),
    ("SDKMAN_DIR", ".sdkman"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

/// Settings that are copied, scrubbed: the variable that can move each file, and its usual place.
const SETTINGS: &[(&str, &str)] = &[
    ("GOENV", ".config/go/env"),
    ("MISE_GLOBAL_CONFIG_FILE", ".config/mise/config.toml"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
    ("", ".pip/pip.conf"),
    ("", ".tool-versions"),
    ("", ".yarnrc"),
    ("", ".yarnrc.yml"),
];

/// The paths that [`configure`] refers to in files and URLs. Paths in variables are opened anyway.
pub(super) fn shared_paths(user: &UserEnv) -> Vec<PathBuf> {
    let python = python_user_packages(user).into_iter().map(|(_, packages)| packages);
    // pnpm's own installer puts a script on `PATH` that starts it from one of these.
    let pnpm = user.tool_home("PNPM_HOME", ".local/share/pnpm");
    let pnpm = pnpm.iter().flat_map(|home| [".tools", "global", "nodejs"].map(|part| home.join(part)));
    go_downloads(user).into_iter().chain(python).chain(pnpm).collect()
}

pub(super) fn configure(user: &UserEnv, home: &Home, variables: &mut Variables) -> Result<(), Error> {
    for (name, usual) in INSTALLED {
        let folder = user.tool_home(name, usual).filter(|folder| folder.is_dir());
        variables.extend(folder.map(|folder| (name.into(), folder.into())));
    }
    for (name, usual) in SETTINGS {
        home.set(usual, settings(user, name, usual).as_deref())?;
    }
    variables.insert("PATH".into(), path(user, home)?);
    if let Some(proxies) = go_proxies(user, variables) {
        variables.insert("GOPROXY".into(), proxies.into());
    }
    if rustix::process::geteuid().is_root() {
        // As root, tar restores owners, which takes a capability that the sandbox has dropped.
        variables.insert("TAR_OPTIONS".into(), "--no-same-owner".into());
    }
    disable_pyenv_rehash(home, variables)?;
    for (version, packages) in python_user_packages(user) {
        home.set(Path::new(".local/lib").join(version).join("site-packages/user.pth"), packages.to_str())?;
    }
    home.set(".gitconfig", Some(&git_identity(user)))
}

fn settings(user: &UserEnv, variable: &str, usual: &str) -> Option<String> {
    let text = fs::read_to_string(user.tool_home(variable, usual)?).ok()?;
    Some(scrub::settings(&if usual.contains("mise") { scrub::without_env_table(&text) } else { text }))
}

/// Programs that `setup` installs come last, so that one check cannot replace a tool for the next.
fn path(user: &UserEnv, home: &Home) -> Result<OsString, Error> {
    let users = user.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
    let own = [home.folder(".local/bin")?, home.folder(".cargo/bin")?, home.folder("go/bin")?];
    Ok(env::join_paths(env::split_paths(users).chain(own)).unwrap_or_else(|_| users.to_owned()))
}

fn go_downloads(user: &UserEnv) -> Option<PathBuf> {
    let modules =
        user.path("GOMODCACHE").or_else(|| Some(user.tool_home("GOPATH", "go")?.join("pkg/mod")))?;
    Some(modules.join("cache/download"))
}

/// Go's download cache is laid out as a proxy, so modules that the user has need no network.
fn go_proxies(user: &UserEnv, variables: &Variables) -> Option<String> {
    let downloads = go_downloads(user)?;
    let downloads =
        downloads.to_str().filter(|text| downloads.is_dir() && !text.contains([',', '|', ' ', '%']))?;
    let file = settings(user, "GOENV", ".config/go/env").unwrap_or_default();
    let set = variables.get(OsStr::new("GOPROXY")).and_then(|value| value.to_str());
    let set = set.or_else(|| file.lines().find_map(|line| line.strip_prefix("GOPROXY=")));
    let usual = set.unwrap_or("https://proxy.golang.org,direct");
    Some(format!("file://{downloads},{usual}"))
}

/// pyenv rewrites its shims after each `pip install`, and fails the install when they are read-only.
fn disable_pyenv_rehash(home: &Home, variables: &mut Variables) -> Result<(), Error> {
    home.set(".pyenv.d/exec/no-rehash.bash", Some("pyenv-rehash() { :; }\nexport -f pyenv-rehash\n"))?;
    variables.insert("PYENV_HOOK_PATH".into(), home.folder(".pyenv.d")?.into());
    Ok(())
}

/// Finds what `pip install --user` put in the real home. Python does not read the `.pth` files of a
/// folder added this way, which leaves out editable installs of the user's checkout.
fn python_user_packages(user: &UserEnv) -> Vec<(OsString, PathBuf)> {
    let Some(base) = user.tool_home("PYTHONUSERBASE", ".local") else { return Vec::new() };
    let found = crate::entries(&base.join("lib")).map(|it| (it.file_name(), it.path().join("site-packages")));
    found.filter(|(_, packages)| packages.is_dir()).collect()
}

/// Tests that make commits need an identity. Signing, credential helpers and hooks are not copied.
fn git_identity(user: &UserEnv) -> String {
    let wanted = r"^(user\.(name|email)|init\.defaultbranch)$";
    let job = Job::new("git", "/").args(["config", "--global", "--includes", "-z", "--get-regexp", wanted]);
    let outcome = job.envs(&user.0).timeout(Duration::from_secs(30)).run().or_log("read git's identity");
    let entry = |setting: &str| {
        let (key, value) = setting.split_once('\n')?;
        let (section, name) = key.split_once('.')?;
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Some(format!("[{section}]\n\t{name} = \"{value}\"\n"))
    };
    let found = outcome.map(|outcome| outcome.stdout).unwrap_or_default();
    String::from_utf8_lossy(&found).split('\0').filter_map(entry).collect()
}
