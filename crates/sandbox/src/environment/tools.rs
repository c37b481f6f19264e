//! Keeps version managers, package managers and git working once the home folder has moved.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::home::Home;
use super::scrub;
use crate::host::{Host, Variables};
use crate::process::Job;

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

/// What `provide` refers to in files and addresses. Paths in variables are open for being there.
pub(super) fn lent(host: &Host) -> Vec<PathBuf> {
    let python = python_user_packages(host).into_iter().map(|(_, packages)| packages);
    // pnpm's own installer puts a script on `PATH` that starts it from one of these.
    let pnpm = host.tool_home("PNPM_HOME", ".local/share/pnpm");
    let pnpm = pnpm.iter().flat_map(|home| [".tools", "global", "nodejs"].map(|part| home.join(part)));
    go_downloads(host).into_iter().chain(python).chain(pnpm).collect()
}

pub(super) fn provide(host: &Host, home: &Home, variables: &mut Variables) -> io::Result<()> {
    for (name, usual) in INSTALLED {
        let folder = host.tool_home(name, usual).filter(|folder| folder.is_dir());
        variables.extend(folder.map(|folder| (name.into(), folder.into())));
    }
    for (name, usual) in SETTINGS {
        home.set(usual, settings(host, name, usual).as_deref())?;
    }
    variables.insert("PATH".into(), path(host, home)?);
    if let Some(proxies) = go_proxies(host, variables) {
        variables.insert("GOPROXY".into(), proxies.into());
    }
    if rustix::process::geteuid().is_root() {
        // As root, tar restores owners, which takes a capability that the sandbox has dropped.
        variables.insert("TAR_OPTIONS".into(), "--no-same-owner".into());
    }
    spare_pyenv_shims(home, variables)?;
    for (version, packages) in python_user_packages(host) {
        home.set(Path::new(".local/lib").join(version).join("site-packages/user.pth"), packages.to_str())?;
    }
    home.set(".gitconfig", Some(&git_identity(host)))
}

fn settings(host: &Host, variable: &str, usual: &str) -> Option<String> {
    let text = fs::read_to_string(host.tool_home(variable, usual)?).ok()?;
    Some(scrub::settings(&if usual.contains("mise") { scrub::without_env_table(&text) } else { text }))
}

/// Programs that set-up installs come last, so that one check cannot replace a tool for the next.
fn path(host: &Host, home: &Home) -> io::Result<OsString> {
    let users = host.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
    let own = [home.folder(".local/bin")?, home.folder(".cargo/bin")?, home.folder("go/bin")?];
    Ok(env::join_paths(env::split_paths(users).chain(own)).unwrap_or_else(|_| users.to_owned()))
}

fn go_downloads(host: &Host) -> Option<PathBuf> {
    let modules =
        host.path("GOMODCACHE").or_else(|| Some(host.tool_home("GOPATH", "go")?.join("pkg/mod")))?;
    Some(modules.join("cache/download"))
}

/// Go's download cache is laid out as a proxy, so modules that the user has need no network.
fn go_proxies(host: &Host, variables: &Variables) -> Option<String> {
    let downloads = go_downloads(host)?;
    let downloads =
        downloads.to_str().filter(|text| downloads.is_dir() && !text.contains([',', '|', ' ', '%']))?;
    let file = settings(host, "GOENV", ".config/go/env").unwrap_or_default();
    let usual = variables
        .get(OsStr::new("GOPROXY"))
        .and_then(|value| value.to_str())
        .or_else(|| file.lines().find_map(|line| line.strip_prefix("GOPROXY=")))
        .unwrap_or("https://proxy.golang.org,direct");
    Some(format!("file://{downloads},{usual}"))
}

/// pyenv rewrites its shims after each `pip install`, and fails the install when they are read-only.
fn spare_pyenv_shims(home: &Home, variables: &mut Variables) -> io::Result<()> {
    home.set(".pyenv.d/exec/no-rehash.bash", Some("pyenv-rehash() { :; }\nexport -f pyenv-rehash\n"))?;
    variables.insert("PYENV_HOOK_PATH".into(), home.folder(".pyenv.d")?.into());
    Ok(())
}

/// Finds what `pip install --user` put in the real home. Python does not read the `.pth` files of a
/// folder added this way, which leaves out editable installs of the user's checkout.
fn python_user_packages(host: &Host) -> Vec<(OsString, PathBuf)> {
    let versions =
        host.tool_home("PYTHONUSERBASE", ".local").and_then(|base| fs::read_dir(base.join("lib")).ok());
    let found = versions.into_iter().flatten().flatten();
    let found = found.map(|version| (version.file_name(), version.path().join("site-packages")));
    found.filter(|(_, packages)| packages.is_dir()).collect()
}

/// Tests that make commits need a name. Signing, credential helpers and hooks are left behind.
fn git_identity(host: &Host) -> String {
    let wanted = r"^(user\.(name|email)|init\.defaultbranch)$";
    let job = Job::new("git", "/").args(["config", "--global", "--includes", "-z", "--get-regexp", wanted]);
    let found = job.envs(&host.0).timeout(Duration::from_secs(30)).run().map(|outcome| outcome.stdout);
    String::from_utf8_lossy(&found.unwrap_or_default())
        .split('\0')
        .filter_map(|setting| {
            let (key, value) = setting.split_once('\n')?;
            let (section, name) = key.split_once('.')?;
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            Some(format!("[{section}]\n\t{name} = \"{value}\"\n"))
        })
        .collect()
}
