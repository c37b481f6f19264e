//! The allow-list: what every job may read by default, and what stays hidden within that.

pub(crate) mod system;
pub(crate) mod toolchains;

use std::path::{Path, PathBuf};

use crate::environment::is_free_of_credentials;
use crate::user_env::UserEnv;

/// The usual locations of credentials, from the home folder. They stay hidden when a parent folder is opened.
#[rustfmt::skip]
pub const CREDENTIALS: &[&str] = &[
    // Keys and password stores.
    ".1password", ".config/op", ".config/sops", ".gnupg", ".local/share/keyrings", ".netrc", ".password-store",
    ".pgpass", ".ssh", ".vault-token", "Library/Keychains",
    // Clouds and forges.
    ".aws", ".azure", ".config/gcloud", ".config/gh", ".config/git/credentials", ".config/glab-cli", ".docker",
    ".git-credentials", ".kube", ".terraform.d/credentials.tfrc.json",
    // Registries.
    ".cache/huggingface/token", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
    ".gradle/gradle.properties", ".m2/settings-security.xml", ".m2/settings.xml", ".npmrc", ".pypirc",
    // Agents.
    ".claude", ".claude.json", ".codex", ".config/github-copilot", ".gemini",
];

/// Settings that tools look for in every folder above the one that they run in.
#[rustfmt::skip]
const PARENT_SETTINGS: &[&str] = &[
    ".cargo/config", ".cargo/config.toml", ".clang-format", ".editorconfig", ".go-version", ".java-version",
    ".node-version", ".nvmrc", ".python-version", ".ruby-version", ".rustfmt.toml", ".tool-versions",
    "package.json", "pyproject.toml", "rust-toolchain", "rust-toolchain.toml", "rustfmt.toml",
];
const YARN_SETTINGS: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml"];

/// Paths to open, and paths within them to hide. Many will not exist.
#[derive(Debug, Default)]
pub(crate) struct Allowed {
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
}

/// Whether a folder contains so many unrelated things that it must never be opened on a guess.
pub(crate) fn is_too_broad(path: &Path, user: &UserEnv) -> bool {
    const SHARED: [&str; 5] = ["/dev/shm", "/private/tmp", "/private/var", "/private/var/tmp", "/var/tmp"];
    const IN_HOME: [&str; 7] =
        [".cache/", ".config/", ".local/share/", ".local", "Library", "Library/Application Support", ""];
    let contains = |other: PathBuf| other.canonicalize().unwrap_or(other).starts_with(path);
    path.parent().is_none_or(|parent| ["/", "/home", "/Users"].iter().any(|top| parent == *top))
        || SHARED.iter().any(|shared| path == *shared)
        || IN_HOME.iter().filter_map(|place| user.in_home(place)).any(contains)
}

pub(crate) fn credential_paths(user: &UserEnv) -> Vec<PathBuf> {
    let home = user.path("HOME");
    let usual =
        CREDENTIALS.iter().flat_map(|path| [user.in_home(path), home.as_ref().map(|it| it.join(path))]);
    let moved = user.path("CARGO_HOME").map(|cargo| cargo.join("credentials.toml"));
    let mut paths: Vec<PathBuf> = usual.chain([moved]).flatten().collect();
    paths.dedup();
    paths
}

/// The settings in the folders above `dir` that contain no credential.
///
/// A job's folder is usually below the home folder. Under Landlock alone a tool can see that such a file
/// exists, and most tools stop if they then cannot read it.
pub(crate) fn parent_settings(dir: &Path) -> Vec<PathBuf> {
    let names = [PARENT_SETTINGS, if dir.join("yarn.lock").exists() { YARN_SETTINGS } else { &[] }].concat();
    let files = dir.ancestors().skip(1).flat_map(|above| names.iter().map(|name| above.join(name)));
    files.filter(|file| is_free_of_credentials(file)).collect()
}
