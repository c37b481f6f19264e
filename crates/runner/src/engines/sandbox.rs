//! The sandbox of one run of an engine.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_gate::Confinement;
use counterfoil_ledger::Ledger;
use counterfoil_model::error::Result;
use counterfoil_sandbox::{Sandbox, SandboxPolicy};
use counterfoil_shell::parse::{self, ShellStep, Word};

use super::{Engine, Engines};

/// The team's limits on what engines can access. Outside a repository, a new team's defaults apply.
#[derive(Clone, Debug, Default)]
pub struct EngineLimits {
    /// Besides the keys: the ledger, the user's git settings, and the others' work.
    pub hidden: Vec<PathBuf>,
    /// Hidden for the untracked secrets in them, apart from toolchains.
    pub checkouts: Vec<PathBuf>,
    /// Variables beyond the engine's own.
    pub env: Vec<String>,
    pub confinement: Confinement,
}

pub fn engine_limits(ledger: &Ledger) -> Result<EngineLimits> {
    let policy = ledger.team()?.policy;
    let own = [ledger.paths.common.clone(), ledger.paths.mirror(), ledger.home.cache.clone()];
    Ok(EngineLimits {
        hidden: ledger.secret_paths()?.into_iter().chain(own).collect(),
        checkouts: ledger.paths.worktrees().into_iter().map(|worktree| worktree.root).collect(),
        env: policy.env(),
        confinement: Confinement::of(&policy),
    })
}

/// Where an engine runs, and what it can access.
#[derive(Debug, Default)]
pub struct LaunchOptions {
    pub work: PathBuf,
    /// Its home and temporary files.
    pub private: PathBuf,
    pub is_read_only: bool,
    pub readable: Vec<PathBuf>,
    pub limits: EngineLimits,
    /// A limit below the engine's own.
    pub timeout: Option<Duration>,
}

/// The files and folders that a preset's CLI needs outside its workspace and its private folder.
#[derive(Debug, Default)]
pub(super) struct PresetPaths {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Engines {
    pub(super) fn confine(
        &self,
        engine: &Engine,
        launch: &LaunchOptions,
        preset: &PresetPaths,
    ) -> Result<Sandbox> {
        let EngineLimits { hidden, checkouts, confinement, .. } = &launch.limits;
        let programs = scripts(engine.command.as_deref().unwrap_or_default());
        let is_hidden = |path: &&PathBuf| path.starts_with(&self.home.dir) || hidden.contains(path);
        let own = programs.iter().filter(|path| !is_hidden(path));
        let mut policy = SandboxPolicy {
            secret: self.home.dir.clone(),
            hidden: hidden.clone(),
            personal: checkouts.clone(),
            readable: own.chain(&launch.readable).chain(&preset.readable).cloned().collect(),
            programs,
            writable: [&preset.writable[..], std::slice::from_ref(&launch.private)].concat(),
            ..SandboxPolicy::default()
        };
        policy.readable.extend(engine.readable.iter().map(PathBuf::from));
        policy.writable.extend(engine.writable.iter().map(PathBuf::from));
        if launch.is_read_only { &mut policy.readable } else { &mut policy.writable }
            .push(launch.work.clone());
        confinement.link_into_home(&launch.private)?;
        Ok(confinement.sandbox(policy)?)
    }
}

/// The programs and scripts that an engine's command names by their full paths and, if it starts with one, the files
/// that it is given. Other files stay hidden.
fn scripts(command: &str) -> Vec<PathBuf> {
    const ENDINGS: [&str; 11] = ["bash", "cjs", "jar", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts"];
    const INTERPRETERS: [&str; 6] = ["bash", "node", "python", "python3", "sh", "zsh"];
    let is_script = |path: &Path| {
        let mut start = [0; 2];
        path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
            || path.metadata().is_ok_and(|about| about.permissions().mode() & 0o111 != 0)
            || fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && &start == b"#!"
    };
    let commands = words_of(command);
    let mut words = commands.iter().flatten().map(Path::new);
    let is_interpreter = |word: &Path| INTERPRETERS.iter().any(|name| word.ends_with(name));
    let started =
        words.find(|word| !is_interpreter(word) && !word.as_os_str().as_encoded_bytes().starts_with(b"-"));
    let is_one_script = started.is_some_and(|file| {
        file.is_absolute() && file.is_file() && !file.starts_with("/usr") && !file.starts_with("/bin")
    }) && commands.len() == 1;
    // A word may be a command line in turn, as after `sh -c`, or a setting with a path for its value.
    let inner: Vec<String> = commands.iter().flatten().flat_map(|word| words_of(word)).flatten().collect();
    let words = commands.iter().flatten().chain(&inner);
    let values = words
        .flat_map(|word| word.split_once('=').map(|(_, value)| value).into_iter().chain([word.as_str()]));
    let files: BTreeSet<&Path> =
        values.map(Path::new).filter(|path| path.is_absolute() && path.is_file()).collect();
    let is_needed = |path: &&Path| is_script(path) || is_one_script || Some(*path) == started;
    files.into_iter().filter(is_needed).map(Path::to_owned).collect()
}

/// The words of each simple command, and each file that one reads as its input.
fn words_of(text: &str) -> Vec<Vec<String>> {
    let (mut commands, mut inputs) = (Vec::new(), Vec::new());
    for step in parse::steps(text) {
        match step {
            ShellStep::Mention(word) => inputs.push(word.literal()),
            ShellStep::Command(command) => {
                commands.push(command.words.iter().map(Word::literal).chain(inputs.drain(..)).collect())
            }
            ShellStep::EnterSubshell | ShellStep::LeaveSubshell => {}
        }
    }
    commands
}
