//! One call of a hook: its input, the project that it is about, and its saved state.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use counterfoil_audit::{Disk, Evidence, Watch, WatchInput};
use counterfoil_hosts::hook::HookEvent;
use counterfoil_hosts::{HOSTS, HookInput, Host};
use counterfoil_ledger::Session;
use counterfoil_local::{Caller, RepoPaths};
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::item::Item;
use counterfoil_model::verdict::Finding;

use crate::claim_check::LedgerClaimChecker;
use crate::state::StateStore;

/// How long a host may take to write to its transcript what the event says has happened.
const MAX_WAIT: Duration = Duration::from_millis(300);
/// How many times in a row a stop is blocked. Some hosts would never end the loop themselves.
pub(crate) const MAX_BLOCKS: usize = 3;

/// The command line of `foil hook`.
pub struct HookOptions<'a> {
    pub host: &'a str,
    /// The time budget of `--prove`, as it was typed.
    pub prove: Option<&'a str>,
    pub dir: Option<&'a Path>,
    pub caller: Caller,
    pub views: HookViews,
}

/// The command's own text formats, which hooks also use for the model.
#[derive(Clone, Copy)]
pub struct HookViews {
    pub primer: fn(&Session) -> Result<String>,
    pub item: fn(&Item) -> String,
    pub findings: fn(&[Finding]) -> String,
}

/// The checkout that contains `dir`, or `dir` itself where there is no git.
pub fn project_root(dir: &Path) -> PathBuf {
    RepoPaths::find(dir)
        .map_or_else(|_| dir.canonicalize().unwrap_or_else(|_| dir.into()), |paths| paths.here.root)
}

pub(crate) struct HookCall {
    pub host: &'static Host,
    pub input: HookInput,
    pub event: HookEvent,
    /// The agent's working folder.
    pub folder: PathBuf,
    /// Also has the ledger's folder, if there is one, and the caller.
    pub ledger: LedgerClaimChecker,
    pub state: StateStore,
    pub views: HookViews,
}

impl HookCall {
    pub fn new(host: &'static Host, input: HookInput, options: HookOptions) -> Self {
        let here = || std::env::current_dir().unwrap_or_else(|_| "/".into());
        let folder = input.cwd.as_ref().map_or_else(here, |cwd| here().join(cwd));
        // An agent that has left its project's folder is still on that project's team.
        let project =
            HOSTS.iter().find_map(|host| std::env::var_os(host.hooks.project_variable?)).map(PathBuf::from);
        let has_ledger = |dir: &PathBuf| RepoPaths::find(dir).is_ok_and(|paths| paths.ledger().exists());
        let candidates =
            [options.dir.map(Into::into), Some(folder.clone()), project, (!folder.exists()).then(here)];
        let dir = candidates.into_iter().flatten().find(has_ledger).unwrap_or_else(|| folder.clone());
        let caller = Caller { host: Some("a hook"), ..options.caller };
        Self {
            host,
            event: input.event(),
            folder,
            ledger: LedgerClaimChecker { dir, caller, is_live: true },
            state: StateStore::of(&input.conversation(host)),
            views: options.views,
            input,
        }
    }

    /// Runs `ask` on the saved audit of `transcript`, to which the host is about to write `awaited`.
    pub fn with_watch<T>(
        &self,
        transcript: &Path,
        awaited: &str,
        ask: impl FnOnce(&mut Watch, WatchInput) -> T,
    ) -> T {
        let kind = if transcript.as_os_str().is_empty() { "replies" } else { "watch" };
        let (saved, start) = (self.state.load(kind), Instant::now());
        let evidence = Evidence { workspace: Some(&Disk), ledger: Some(&self.ledger) };
        // After one wait has timed out, the same text is not waited for again until the file grows.
        let size = || transcript.metadata().map_or(0, |metadata| metadata.len());
        let wait_key = || format!("{} {}", size(), sha256(awaited.as_bytes())).into_bytes();
        let timed_out = self.state.load("waited");
        let skips_wait =
            transcript.as_os_str().is_empty() || (!timed_out.is_empty() && timed_out == wait_key());
        let max_wait = if skips_wait { Duration::ZERO } else { MAX_WAIT };
        let mut watch = Watch::from_bytes(&saved);
        let answer = ask(&mut watch, WatchInput { transcript, evidence, max_wait });
        self.state.save(kind, &saved, &watch.to_bytes());
        if start.elapsed() >= MAX_WAIT {
            self.state.save("waited", &timed_out, &wait_key());
        }
        answer
    }

    /// Every file that could switch a host's hooks off for this project.
    pub fn settings_files(&self) -> Vec<PathBuf> {
        let mut roots = vec![project_root(&self.folder), self.folder.clone(), project_root(&self.ledger.dir)];
        roots.dedup();
        let mut files = Vec::new();
        for host in HOSTS {
            for folder in roots.iter().map(|root| root.join(host.folder)).chain([host.user_folder()]) {
                files.extend(host.settings.files.iter().map(|file| folder.join(file)));
            }
        }
        files
    }
}
