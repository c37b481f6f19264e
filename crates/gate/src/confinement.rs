//! What policy says about the sandbox of checks and engines, and what to tell someone whom it stops.

use std::path::{Path, PathBuf};

use counterfoil_model::policy::{self, Policy};
use counterfoil_model::text::shell_word;
use counterfoil_sandbox::process::{Exceeded, Limits, physical_memory_bytes};
use counterfoil_sandbox::{Obstacle, Sandbox, Walls, environment};

use crate::Error;

#[derive(Clone, Debug)]
pub struct Confinement {
    /// Policy `readable`, as it is typed.
    pub readable: Vec<String>,
    pub limits: Limits,
    pub any_socket: bool,
    /// Nothing runs where no sandbox works.
    pub is_required: bool,
}

impl Default for Confinement {
    fn default() -> Self {
        Self::of(&Policy::default())
    }
}

impl Confinement {
    pub fn of(policy: &Policy) -> Self {
        Self {
            readable: policy.list("readable"),
            limits: Limits {
                memory_bytes: policy.bytes("max-memory", physical_memory_bytes()),
                processes: policy.count("max-processes") as usize,
            },
            any_socket: policy.is_on("any-socket"),
            is_required: policy.is_on("require-sandbox"),
        }
    }

    /// Adds what the operator has allowed to `walls`, and finds a sandbox that enforces them.
    pub fn prove(&self, mut walls: Walls) -> Result<Sandbox, Error> {
        // Where everything is writable, naming a path would make it read-only.
        if !walls.wide {
            walls.readable.extend(self.paths());
        }
        let sandbox = Sandbox::prove(Walls { limits: self.limits, any_socket: self.any_socket, ..walls })?;
        match sandbox.why_none().filter(|_| self.is_required) {
            Some(why) => Err(Error::NoSandbox { why: why.to_owned() }),
            None => Ok(sandbox),
        }
    }

    /// Lets a job whose home is in `private` find the allowed paths under `~` too.
    pub fn link_into_home(&self, private: &Path) -> Result<(), Error> {
        environment::link_into_home(private, &self.paths()).map_err(Error::Environment)
    }

    fn paths(&self) -> Vec<PathBuf> {
        let expand = |path: &String| match Path::new(path).strip_prefix("~") {
            Ok(place) => Some(std::env::home_dir()?.join(place)),
            Err(_) => Some(path.into()),
        };
        self.readable.iter().filter_map(expand).collect()
    }

    /// The likely cause of a failure, and the operator's command that removes it.
    pub fn advice(&self, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::Hidden { path, holds_credentials } => {
                let path = path.to_string_lossy().into_owned();
                let warning = if *holds_credentials { ", which holds credentials" } else { "" };
                let list = policy::join(self.readable.iter().chain([&path]));
                format!(
                    "the sandbox hides {path}{warning}. If agents' code should read it, the operator can allow \
                     that: foil policy set readable {}",
                    shell_word(&list)
                )
            }
            Obstacle::SharedTmp => "without user namespaces the sandbox has no /tmp. Use $TMPDIR, or have the operator \
                 install bubblewrap and allow it namespaces"
                .into(),
            Obstacle::NewEntry => "without user namespaces, nothing new can be made directly in a folder that holds \
                 the keys, the cache or the checkout, such as the home folder. Make it beforehand, or install \
                 bubblewrap and allow it namespaces"
                .into(),
            Obstacle::Sockets => "the sandbox allows no Unix socket, since this kernel cannot tell the user's \
                 from a job's own. The operator can allow namespaces (see foil doctor), or else every socket: \
                 foil policy set any-socket true"
                .into(),
            Obstacle::Limit(Exceeded::MemoryBytes(bytes)) => format!(
                "it was ended for using over {} of memory. If it needs more, the operator can raise the limit: \
                 foil policy set max-memory SIZE",
                policy::show_bytes(*bytes)
            ),
            Obstacle::Limit(Exceeded::Processes(count)) => format!(
                "it was ended for running over {count} processes at once. If it needs more, the operator can \
                 raise the limit: foil policy set max-processes COUNT"
            ),
        }
    }
}
