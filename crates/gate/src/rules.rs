//! The part of policy that the gate obeys, and the advice for someone whose job the sandbox stops.

use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_model::policy::{self, Policy};
use counterfoil_model::text::shell_word;
use counterfoil_sandbox::process::{Exceeded, Limits, physical_memory_bytes};
use counterfoil_sandbox::{Obstacle, Sandbox, SandboxPolicy, environment};

use crate::{Error, Result};

/// The gate's settings. Their `Debug` text is part of the key of cached results.
#[derive(Clone, Debug)]
pub struct Rules {
    pub always_in_scope: Vec<String>,
    pub protect: Vec<String>,
    pub setup: Option<String>,
    /// What `setup` gets beyond `env`.
    pub setup_env: Vec<String>,
    /// Starts servers before each check.
    pub services: Option<String>,
    /// Commands that all work must keep green.
    pub required: Vec<String>,
    /// The time to spend on mutants, if any.
    pub mutants: Option<Duration>,
    /// Folders kept between runs in a slot, such as `target`, `node_modules` and `.venv`.
    pub cache: Vec<String>,
    /// What checks get beyond the scrubbed environment.
    pub env: Vec<String>,
    pub check_timeout: Duration,
    pub confinement: Confinement,
}

impl Rules {
    pub fn of(policy: &Policy) -> Self {
        Self {
            always_in_scope: policy.always_in_scope(),
            protect: policy.protect(),
            setup: policy.setup().map(Into::into),
            setup_env: policy.setup_env(),
            services: policy.services().map(Into::into),
            required: policy.required(),
            mutants: policy.mutants().then(|| policy.mutants_time()),
            cache: policy.cache(),
            env: policy.env(),
            check_timeout: policy.check_timeout(),
            confinement: Confinement::of(policy),
        }
    }
}

/// The settings of the sandbox in which checks and engines run.
#[derive(Clone, Debug)]
pub struct Confinement {
    /// Policy `readable`, as it is typed.
    pub readable: Vec<String>,
    pub limits: Limits,
    pub any_socket: bool,
    /// Nothing runs where no sandbox works.
    pub is_required: bool,
    /// Advice names the flags of `foil prove`, whose user may have no policy.
    pub is_set_by_flags: bool,
}

impl Default for Confinement {
    fn default() -> Self {
        Self::of(&Policy::default())
    }
}

impl Confinement {
    pub fn of(policy: &Policy) -> Self {
        Self {
            readable: policy.readable(),
            limits: Limits {
                memory_bytes: policy.max_memory().bytes(physical_memory_bytes()),
                processes: policy.max_processes() as usize,
            },
            any_socket: policy.any_socket(),
            is_required: policy.require_sandbox(),
            is_set_by_flags: false,
        }
    }

    /// Adds what the operator has allowed to the policy, and finds a sandbox that enforces it.
    pub fn sandbox(&self, mut policy: SandboxPolicy) -> Result<Sandbox> {
        // Where everything is writable, naming a path would make it read-only.
        if !policy.write_anywhere {
            policy.readable.extend(self.paths());
        }
        let sandbox =
            Sandbox::detect(SandboxPolicy { limits: self.limits, any_socket: self.any_socket, ..policy })?;
        match sandbox.why_unavailable().filter(|_| self.is_required) {
            Some(why) => Err(Error::NoSandbox { why: why.to_owned() }),
            None => Ok(sandbox),
        }
    }

    /// Makes the allowed paths under `~` visible in the home folder in `private` too.
    pub fn link_into_home(&self, private: &Path) -> Result<()> {
        environment::link_into_home(private, &self.paths())
            .map_err(std::io::Error::other)
            .map_err(Error::Environment)
    }

    fn paths(&self) -> Vec<PathBuf> {
        let expand = |path: &String| match Path::new(path).strip_prefix("~") {
            Ok(inner) => Some(std::env::home_dir()?.join(inner)),
            Err(_) => Some(path.into()),
        };
        self.readable.iter().filter_map(expand).collect()
    }

    /// The command that changes a setting. `value` is quoted already.
    pub(crate) fn how_to_set(&self, key: &str, value: &str) -> String {
        match key {
            _ if !self.is_set_by_flags => format!("foil policy set {key} {value}"),
            "setup" | "readable" | "env" => format!("foil prove --{key} {value}"),
            _ => format!("foil prove --set {key}={value}"),
        }
    }

    /// The likely cause of a failure, and the command that removes it.
    pub fn advice(&self, obstacle: &Obstacle) -> String {
        let (who, code) =
            if self.is_set_by_flags { ("you", "the tests") } else { ("the operator", "agents' code") };
        match obstacle {
            Obstacle::Hidden { path, has_credentials } => {
                let path = path.to_string_lossy().into_owned();
                let warning = if *has_credentials { ", which contains credentials" } else { "" };
                // A flag adds to the list, and a setting replaces it.
                let list = if self.is_set_by_flags { path.clone() } else { policy::join(self.readable.iter().chain([&path])) };
                format!(
                    "the sandbox hides {path}{warning}. If {code} should read it, {who} can allow that: {}",
                    self.how_to_set("readable", &shell_word(&list))
                )
            }
            Obstacle::SharedTmp => format!(
                "without user namespaces the sandbox has no /tmp. Use $TMPDIR, or {who} can install bubblewrap \
                 and allow it namespaces"
            ),
            Obstacle::NewEntry => "without user namespaces, nothing new can be made directly in a folder that contains \
                 the keys, the cache or the checkout, such as the home folder. Make it beforehand, or install \
                 bubblewrap and allow it namespaces"
                .into(),
            Obstacle::Sockets => format!(
                "the sandbox allows no Unix socket, since this kernel cannot distinguish the user's sockets from a \
                 job's own; {who} can install bubblewrap and allow it namespaces, or else allow every socket: {}",
                self.how_to_set("any-socket", "true")
            ),
            Obstacle::Limit(Exceeded::MemoryBytes(bytes)) => format!(
                "it was killed for using over {} of memory. If it needs more, {who} can raise the limit: {}",
                policy::show_bytes(*bytes),
                self.how_to_set("max-memory", "SIZE")
            ),
            Obstacle::Limit(Exceeded::Processes(count)) => format!(
                "it was killed for running over {count} processes at once. If it needs more, {who} can raise the \
                 limit: {}",
                self.how_to_set("max-processes", "COUNT")
            ),
        }
    }
}
