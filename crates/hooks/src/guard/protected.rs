//! The guards that need no ledger. They protect the keys, the ledger's files and the hooks' own settings.

use std::path::{Path, PathBuf};

use counterfoil_local::caller::AGENT_VARIABLE;
use counterfoil_local::{Home, RepoPaths, user_file};
use counterfoil_shell::effects::{self, GitCall, ShellCall};

use super::effects::{Denial, ToolEffects, asks_for_help, env_variable, resolve_links};
use super::losses::{git_in, lost_files};
use super::sealed;

/// What foil keeps in its home.
const IN_HOME: [&str; 5] = ["teams", "tips", "sessions", "setup", "engines.toml"];

/// `settings` are the files that could switch the hooks off.
pub(crate) fn check_protected_paths(
    action: &ToolEffects,
    folder: &Path,
    settings: &[PathBuf],
) -> Option<Denial> {
    let paths = RepoPaths::find(folder).ok().filter(|paths| paths.ledger().exists());
    let protected = Protected::new(folder, paths.as_ref(), settings);
    let check_call = |call: &ShellCall| {
        (protected.check_command(call))
            .or_else(|| misuse_of_foil(call))
            .or_else(|| discards_hooks(call.git.as_ref()?, settings))
    };
    sealed::check(&Vec::from_iter(action.edits.iter().chain(&action.reads)), &action.calls, paths.as_ref())
        .or_else(|| action.edits.iter().find_map(|path| protected.check_write(path)))
        .or_else(|| action.reads.iter().find_map(|path| protected.check_read(path)))
        .or_else(|| action.calls.iter().find_map(check_call))
}

struct Protected {
    /// What may not even be read.
    keys: Vec<PathBuf>,
    /// What may not be written, each with the reason.
    paths: Vec<(PathBuf, &'static str)>,
}

fn denial((path, reason): &(PathBuf, &str)) -> Denial {
    Denial(format!("{} {reason}.", path.display()))
}

impl Protected {
    fn new(folder: &Path, repository: Option<&RepoPaths>, settings: &[PathBuf]) -> Self {
        let own: Vec<PathBuf> = std::env::home_dir().into_iter().chain([folder.into()]).collect();
        let holds_user_files = |home: &Path| own.iter().any(|own| resolve_links(own).starts_with(home));
        let keys: Vec<PathBuf> = match Home::from_environment().map(|home| resolve_links(&home.dir)) {
            // A FOIL_HOME that also holds the user's own files is guarded only in part.
            Ok(home) if holds_user_files(&home) => IN_HOME.map(|name| home.join(name)).into(),
            home => Vec::from_iter(home),
        };
        let holds_keys = "holds the team's keys. Only foil itself uses them";
        let mut paths = Vec::from_iter(keys.iter().map(|keys| (keys.clone(), holds_keys)));
        if let Some(repository) = repository {
            let ledger =
                "is the ledger, which only foil commands write. To send a message: foil send NAME -m TEXT";
            paths.extend([(repository.store(), ledger), (repository.mirror(), ledger)]);
            paths.push((
                repository.here.binding_file(),
                "identifies you, and only the operator may change it",
            ));
        }
        let sets_up_hooks = "sets up these hooks. Ask the user to make the change";
        paths.extend(settings.iter().map(|file| (resolve_links(file), sets_up_hooks)));
        Self { keys, paths }
    }

    fn check_write(&self, path: &Path) -> Option<Denial> {
        self.paths.iter().find(|(protected, _)| path.starts_with(protected)).map(denial)
    }

    fn check_read(&self, path: &Path) -> Option<Denial> {
        self.check_write(path).filter(|_| self.keys.iter().any(|keys| path.starts_with(keys)))
    }

    /// Removing a folder removes what is in it.
    fn check_removal(&self, path: &Path) -> Option<Denial> {
        self.paths.iter().find(|(protected, _)| protected.starts_with(path) && protected.exists()).map(denial)
    }

    fn check_command(&self, call: &ShellCall) -> Option<Denial> {
        let check = |path: PathBuf, may_write: bool| {
            let path = resolve_links(&path);
            if may_write { self.check_write(&path) } else { self.check_read(&path) }
        };
        // A message may mention a path. `send` itself refuses an attachment from the key folder.
        let is_message =
            call.words.first().is_some_and(|program| matches!(&**program, "foil" | "echo" | "printf"));
        let mut mentions = call.mentions().filter(|_| !is_message).take(1000);
        let may_write_folder =
            !call.is_understood || call.words.starts_with(&["git".into(), "commit".into()]);
        (call.writes.iter().chain(&call.removes).find_map(|path| self.check_write(path)))
            .or_else(|| call.removes.iter().find_map(|path| self.check_removal(path)))
            .or_else(|| self.check_write(&resolve_links(&call.folder)).filter(|_| may_write_folder))
            .or_else(|| mentions.find_map(|path| check(path, !call.is_understood)))
            .or_else(|| call.sources.iter().find_map(|path| self.check_read(path)))
            .or_else(|| {
                let may_write = call.script_writes();
                call.script_paths().take(1000).find_map(|path| check(path, may_write))
            })
    }
}

/// A git command that would remove the hooks, since the file that sets them up is not committed.
fn discards_hooks(command: &GitCall, settings: &[PathBuf]) -> Option<Denial> {
    command.discards.first()?;
    let (root, git) = (RepoPaths::find(&command.folder).ok()?.here.root, git_in(&command.folder));
    let calls_foil = |text: &[u8]| {
        String::from_utf8_lossy(text).lines().any(|line| line.contains("foil") && line.contains(" hook "))
    };
    let uncommitted = |file: &PathBuf| {
        let path = resolve_links(file).strip_prefix(&root).ok()?.to_str()?.to_owned();
        let is_committed = || git.blob("HEAD", &path).ok().flatten().is_some_and(|text| calls_foil(&text));
        (calls_foil(&user_file::bytes(file).ok()?) && !is_committed()).then_some(path)
    };
    let at_risk: Vec<String> = settings.iter().filter_map(uncommitted).collect();
    let discards = command.discards.iter().filter(|_| !at_risk.is_empty());
    let lost = discards.flat_map(|discard| lost_files(&git, discard, true).unwrap_or_default());
    let path = lost.into_iter().find(|path| at_risk.contains(path))?;
    Some(Denial(format!(
        "that would remove {path}, which sets up these hooks and is not committed. Name the paths that you \
         mean, or ask the user to commit it."
    )))
}

/// A `foil` command that would remove the hooks, or hide that it runs inside a host.
fn misuse_of_foil(call: &ShellCall) -> Option<Denial> {
    call.words.first().filter(|program| *program == "foil")?;
    if !asks_for_help(call)
        && ["foil setup", "foil uninstall"].iter().any(|pattern| effects::matches(pattern, call))
    {
        return Some(Denial(
            "foil setup and foil uninstall change these hooks. Ask the user to run them.".into(),
        ));
    }
    let hides = |(name, value): &&(String, String)| {
        let is_marker = name == AGENT_VARIABLE || counterfoil_hosts::markers().any(|marker| marker == name);
        name == "*" || (is_marker && env_variable(name).is_some_and(|now| now != *value))
    };
    call.overrides.iter().find(hides)?;
    Some(Denial("that would hide your identity from foil. Run it with the environment unchanged.".into()))
}
