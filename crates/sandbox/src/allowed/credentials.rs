//! The usual homes of credentials. They stay hidden when a folder around them is opened.

use std::path::PathBuf;

use crate::host::Host;

const IN_HOME: &[&str] = &[
    ".1password",
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/glab-cli",
    ".config/op",
    ".config/sops",
    ".docker",
    ".gem/credentials",
    ".gemini",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube",
    ".local/share/keyrings",
    ".m2/settings-security.xml",
    ".m2/settings.xml",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Keychains",
];

pub(crate) fn paths(host: &Host) -> Vec<PathBuf> {
    let usual = IN_HOME
        .iter()
        .flat_map(|place| [host.in_home(place), host.path("HOME").map(|home| home.join(place))]);
    let moved = host.path("CARGO_HOME").map(|cargo| cargo.join("credentials.toml"));
    let mut paths: Vec<PathBuf> = usual.chain([moved]).flatten().collect();
    paths.dedup();
    paths
}
