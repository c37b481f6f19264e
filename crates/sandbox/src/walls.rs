//! What a confined job may not touch: the caller's list, and the usual homes of credentials.

use std::path::PathBuf;

use crate::host::Host;

/// Everything not named here is readable and not writable.
///
/// Where two paths nest, the deeper one decides. A path that is both hidden and opened is open.
#[derive(Clone, Debug, Default)]
pub struct Walls {
    /// The key folder. Nothing in it is ever readable.
    pub secret: PathBuf,
    /// Unreadable files, folders and sockets, such as the user's checkouts and the ledger.
    pub hidden: Vec<PathBuf>,
    /// Readable, even inside a hidden folder.
    pub readable: Vec<PathBuf>,
    /// Writable. These must exist by the time a job runs.
    pub writable: Vec<PathBuf>,
    /// For publishing and deploying: everything not named is writable, and credentials are readable.
    pub wide: bool,
}

const CREDENTIALS_IN_HOME: &[&str] = &[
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
    ".docker",
    ".gem/credentials",
    ".gemini",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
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

const CREDENTIALS_BY_VARIABLE: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "SSH_AUTH_SOCK",
];

/// Services that sign for the caller, or start a program for it outside any sandbox.
const SESSION_SOCKETS: &[&str] = &[
    "bus",
    "docker.sock",
    "gcr",
    "gnupg",
    "keyring",
    "openssh_agent",
    "podman",
    "ssh-agent.socket",
    "systemd",
];
const SYSTEM_SOCKETS: &[&str] =
    &["/run/containerd", "/run/dbus", "/run/podman", "/run/systemd/private", "/var/run/docker.sock"];

impl Walls {
    /// What is hidden without being asked for. Many of these paths will not exist.
    pub(crate) fn also_hidden(&self, host: &Host) -> Vec<PathBuf> {
        if self.wide {
            return Vec::new();
        }
        let mut paths: Vec<PathBuf> = SYSTEM_SOCKETS.iter().map(PathBuf::from).collect();
        for place in CREDENTIALS_IN_HOME {
            paths.extend(host.in_home(place));
            paths.extend(host.path("HOME").map(|home| home.join(place)));
        }
        paths.extend(CREDENTIALS_BY_VARIABLE.iter().filter_map(|name| host.path(name)));
        paths.extend(host.path("CARGO_HOME").map(|cargo| cargo.join("credentials.toml")));
        let session = host
            .path("XDG_RUNTIME_DIR")
            .unwrap_or_else(|| format!("/run/user/{}", rustix::process::getuid().as_raw()).into());
        paths.extend(SESSION_SOCKETS.iter().map(|name| session.join(name)));
        paths.extend(self.inherited_node_modules());
        paths
    }

    /// Node looks for packages in every parent folder, so a check could pass on one it never declared.
    fn inherited_node_modules(&self) -> Vec<PathBuf> {
        let writable: Vec<PathBuf> =
            self.writable.iter().filter_map(|path| path.canonicalize().ok()).collect();
        writable
            .iter()
            .flat_map(|path| path.ancestors())
            .filter(|parent| !writable.iter().any(|own| parent.starts_with(own)))
            .map(|parent| parent.join("node_modules"))
            .collect()
    }
}
