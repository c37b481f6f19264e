//! Whether a tool call may go ahead: the keys, the ledger, the hooks' own settings, and Files.

use std::path::{Path, PathBuf};

use counterfoil_core::{orders, target};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::paths::Worktree;
use counterfoil_local::{Home, RepoPaths, caller, user_file};
use counterfoil_model::error::Result;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_shell::effects::{self, Call, GitCall};

use crate::approvals::ToolCall;
use crate::losses::{git_in, lost_files};
use crate::others::Others;
use crate::{approvals, sealed};

/// What a shell writes that is nobody's work.
const SCRATCH: [&str; 5] = ["log", "out", "err", "tmp", "pid"];
const MAX_MATCHES: usize = 1000;
/// What foil keeps in its home.
const IN_HOME: [&str; 5] = ["teams", "tips", "sessions", "setup", "engines.toml"];

/// What a tool call would do, with absolute paths whose links are resolved.
#[derive(Debug, Default)]
pub struct Deed {
    edits: Vec<PathBuf>,
    reads: Vec<PathBuf>,
    pub(super) calls: Vec<Call>,
    pub(super) command: String,
    pub(super) tool: Option<ToolCall>,
}

/// Why not, in words for the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial(pub String);

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Resolves the links in as much of the path as exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?).components().collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.into())
}

/// The files that a `*` in the last part of a path stands for.
fn matching(path: &Path) -> Vec<PathBuf> {
    let Some(pattern) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains('*'))
    else {
        return vec![real(path)];
    };
    let fits =
        |name: &str| effects::glob(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'));
    let entries = path.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let found = entries.filter(|entry| fits(&entry.file_name().to_string_lossy()));
    found.take(MAX_MATCHES).map(|entry| real(&entry.path())).collect()
}

impl Deed {
    pub fn editing(folder: &Path, paths: &[&str]) -> Self {
        Self {
            edits: paths.iter().map(|path| real(&effects::absolute(folder, path))).collect(),
            ..Self::default()
        }
    }

    pub fn reading(folder: &Path, paths: &[&str]) -> Self {
        Self { reads: Self::editing(folder, paths).edits, ..Self::default() }
    }

    pub fn running(folder: &Path, command: &str) -> Self {
        let mut calls = effects::calls(command, folder, &variable);
        for call in &mut calls {
            for paths in [&mut call.writes, &mut call.sources, &mut call.removes] {
                *paths = paths.iter().flat_map(|path| matching(path)).collect();
            }
            if let [folder] = &call.writes[..]
                && folder.is_dir()
                && !call.sources.is_empty()
            {
                let names = call.sources.iter().filter_map(|source| source.file_name());
                call.writes = names.map(|name| folder.join(name)).collect();
            }
        }
        Self { calls, command: command.into(), ..Self::default() }
    }

    /// Adds the files of a patch that a shell command applies.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { edits: other.edits, ..self }
    }

    /// Names the tool, for policy `needs-approval`.
    #[must_use]
    pub fn by(self, tool: ToolCall) -> Self {
        Self { tool: Some(tool), ..self }
    }

    /// The paths that it changes, each with whether it is removed.
    fn changes(&self) -> Vec<(&PathBuf, bool)> {
        let is_work = |path: &&PathBuf| {
            !path.is_dir() && !path.extension().is_some_and(|end| SCRATCH.iter().any(|s| end == *s))
        };
        let written =
            self.edits.iter().chain(self.calls.iter().flat_map(|call| &call.writes).filter(is_work));
        let removed = self.calls.iter().flat_map(|call| &call.removes);
        written.map(|path| (path, false)).chain(removed.map(|path| (path, true))).take(100).collect()
    }

    /// It runs something other than a wait.
    pub fn runs_work(&self) -> bool {
        self.calls.iter().any(|call| !call.is_understood && call.words[0] != "sleep")
    }

    /// The guards that need no ledger. `settings` are the files that could switch the hooks off.
    pub fn trespass(&self, folder: &Path, settings: &[PathBuf]) -> Option<Denial> {
        let keys = match Home::from_environment().map(|home| real(&home.dir)) {
            // A FOIL_HOME that is shared with the user's own things is guarded only in part.
            Ok(home)
                if std::env::home_dir()
                    .into_iter()
                    .chain([folder.into()])
                    .any(|own| real(&own).starts_with(&home)) =>
            {
                IN_HOME.map(|name| home.join(name)).into()
            }
            home => Vec::from_iter(home),
        };
        let paths = RepoPaths::find(folder).ok().filter(|paths| paths.ledger().exists());
        let mut walls: Vec<(PathBuf, &str)> = Vec::new();
        walls.extend(
            keys.iter().map(|keys| (keys.clone(), "holds the team's keys. Only foil itself uses them")),
        );
        for paths in paths.iter() {
            let ledger =
                "is the ledger, which only foil commands write. To send a message: foil send NAME -m TEXT";
            walls.extend([(paths.store(), ledger), (paths.mirror(), ledger)]);
            walls.push((paths.here.binding_file(), "says who you are, and is the operator's to change"));
        }
        walls.extend(
            settings
                .iter()
                .map(|file| (real(file), "sets up these hooks. Ask the person to make the change")),
        );
        let denial = |(wall, what): &(PathBuf, &str)| Denial(format!("{} {what}.", wall.display()));
        let inside = |path: &PathBuf| walls.iter().find(|(wall, _)| path.starts_with(wall)).map(denial);
        let in_keys =
            |path: &PathBuf| inside(path).filter(|_| keys.iter().any(|keys| path.starts_with(keys)));
        let against = |call: &Call| {
            // A message may speak of a path. An attachment from the key folder is refused by `send`.
            let is_talk =
                call.words.first().is_some_and(|program| matches!(&**program, "foil" | "echo" | "printf"));
            let mut mentions = call.mentions().filter(|_| !is_talk).take(1000).map(|path| real(&path));
            let swallows = |path: &PathBuf| {
                walls.iter().find(|(wall, _)| wall.starts_with(path) && wall.exists()).map(denial)
            };
            let works_in_ledger =
                !call.is_understood || call.words.starts_with(&["git".into(), "commit".into()]);
            (call.writes.iter().chain(&call.removes).find_map(inside))
                .or_else(|| call.removes.iter().find_map(swallows))
                .or_else(|| inside(&real(&call.folder)).filter(|_| works_in_ledger))
                .or_else(|| {
                    mentions.find_map(|path| if call.is_understood { in_keys(&path) } else { inside(&path) })
                })
                .or_else(|| call.sources.iter().find_map(in_keys))
                .or_else(|| {
                    let (mut quoted, writes) = (call.script_paths().take(1000), call.script_writes());
                    quoted.find_map(|path| if writes { inside(&real(&path)) } else { in_keys(&real(&path)) })
                })
                .or_else(|| misuse_of_foil(call))
                .or_else(|| discards_hooks(call.git.as_ref()?, settings))
        };
        sealed::denial(&Vec::from_iter(self.edits.iter().chain(&self.reads)), &self.calls, paths.as_ref())
            .or_else(|| self.edits.iter().find_map(inside))
            .or_else(|| self.reads.iter().find_map(in_keys))
            .or_else(|| self.calls.iter().find_map(against))
    }
}

pub(crate) fn asks_for_help(call: &Call) -> bool {
    call.words.last().is_some_and(|word| word == "--help")
}

/// A git command that would take the hooks away, since the file that sets them up is not committed.
fn discards_hooks(command: &GitCall, settings: &[PathBuf]) -> Option<Denial> {
    command.discards.first()?;
    let (root, git) = (RepoPaths::find(&command.folder).ok()?.here.root, git_in(&command.folder));
    let calls_foil = |text: &[u8]| {
        String::from_utf8_lossy(text).lines().any(|line| line.contains("foil") && line.contains(" hook "))
    };
    let uncommitted = |file: &PathBuf| {
        let path = real(file).strip_prefix(&root).ok()?.to_str()?.to_owned();
        let is_committed = || git.blob("HEAD", &path).ok().flatten().is_some_and(|text| calls_foil(&text));
        (calls_foil(&user_file::bytes(file).ok()?) && !is_committed()).then_some(path)
    };
    let at_stake: Vec<String> = settings.iter().filter_map(uncommitted).collect();
    let discards = command.discards.iter().filter(|_| !at_stake.is_empty());
    let lost = discards.flat_map(|discard| lost_files(&git, discard, true).unwrap_or_default());
    let path = lost.into_iter().find(|path| at_stake.contains(path))?;
    Some(Denial(format!(
        "that would take away {path}, which sets up these hooks and is not committed. Name the paths that you \
         mean, or ask the person to commit it."
    )))
}

/// A `foil` command that would take the hooks away, or hide that it runs inside a host.
fn misuse_of_foil(call: &Call) -> Option<Denial> {
    call.words.first().filter(|program| *program == "foil")?;
    if !asks_for_help(call)
        && ["foil setup", "foil uninstall"].iter().any(|pattern| effects::matches(pattern, call))
    {
        return Some(Denial(
            "foil setup and foil uninstall change these hooks. Ask the person to run them.".into(),
        ));
    }
    let hides = |(name, value): &&(String, String)| {
        name == "*" || (caller::is_host_marker(name) && variable(name).is_some_and(|now| now != *value))
    };
    call.overrides
        .iter()
        .find(hides)
        .map(|_| Denial("that would hide from foil who is calling. Run it as it is.".into()))
}

/// The guards that the ledger decides. If the call may go ahead, the approvals that it needs are used up.
pub fn permit(session: &Session, deed: &Deed) -> Result<Option<Denial>> {
    let agent = session.known_actor().map(|member| member.name);
    let denial = agent.as_ref().map(|agent| beyond_own_work(session, agent, deed)).transpose()?.flatten();
    denial.map_or_else(|| approvals::unapproved(session, agent.as_ref(), deed), |denial| Ok(Some(denial)))
}

fn beyond_own_work(session: &Session, agent: &MemberName, deed: &Deed) -> Result<Option<Denial>> {
    let (denial, changes) = (as_another(session, agent, deed)?, deed.changes());
    let has_git = |git: &GitCall| git.changes_checkout || !git.discards.is_empty();
    if denial.is_some() || (changes.is_empty() && !deed.calls.iter().flat_map(|call| &call.git).any(has_git))
    {
        return Ok(denial);
    }
    let orders = session.orders_with_worker(agent)?;
    let others = Others::new(session, agent, &orders);
    for (path, is_removal) in changes {
        let Some((worktree, inside)) = in_checkout(session, path) else { continue };
        let denial = match others.closed(&worktree)? {
            Some(denial) => would_count(session, &worktree, &inside, false)?.then_some(denial),
            None => {
                out_of_scope(session, &orders, &worktree, &inside, is_removal, deed.edits.contains(path))?
            }
        };
        if denial.is_some() {
            return Ok(denial);
        }
    }
    others.harm(deed)
}

fn as_another(ledger: &Ledger, agent: &MemberName, deed: &Deed) -> Result<Option<Denial>> {
    let team = ledger.team()?;
    for call in deed.calls.iter().filter(|call| call.words.first().is_some_and(|program| program == "foil")) {
        let after =
            |flag: &str| call.words.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
        let named = after("--as")
            .or(call.words.iter().find_map(|word| word.strip_prefix("--as=")))
            .or(call.overrides.iter().find(|(name, _)| name == "FOIL_AGENT").map(|(_, value)| &**value))
            .or_else(|| after("bind").filter(|_| effects::matches("foil agent bind", call)));
        if let Some(other) = named.and_then(|name| team.find(name).ok()).filter(|other| other.name != *agent)
        {
            return Ok(Some(Denial(format!("you are {agent}, and cannot act as {}.", other.name))));
        }
    }
    Ok(None)
}

fn out_of_scope(
    ledger: &Ledger,
    orders: &[Order],
    worktree: &Worktree,
    path: &str,
    is_removal: bool,
    is_file: bool,
) -> Result<Option<Denial>> {
    let Some(first) = orders.first() else { return Ok(None) };
    for order in orders {
        // A whole folder is copied or removed by its name, and Files may list all that is in it.
        if orders::allows(ledger, order, path)?
            || (!is_file && orders::allows(ledger, order, &format!("{path}/any"))?)
        {
            return Ok(None);
        }
    }
    // Clearing away one's own stray file is honest, and so is writing a research report.
    let must_be_tracked = is_removal || orders.iter().any(|order| order.spec.is_research());
    let here = |order: &&Order| {
        orders::work_location(ledger, order).is_some_and(|place| place.root == worktree.root)
    };
    let counts = would_count(ledger, worktree, path, must_be_tracked)?;
    Ok(counts.then(|| outside_files(orders.iter().find(here).unwrap_or(first), path)))
}

/// The checkout of this repository that holds a path.
pub(crate) fn checkout_at(ledger: &Ledger, path: &Path) -> Option<Worktree> {
    path.ancestors().find_map(Worktree::at).filter(|found| found.git_dir.starts_with(&ledger.paths.common))
}

/// As [`checkout_at`], with the path from its root.
fn in_checkout(ledger: &Ledger, path: &Path) -> Option<(Worktree, String)> {
    let worktree = checkout_at(ledger, path)?;
    let inside = path.strip_prefix(&worktree.root).ok().filter(|inside| !inside.starts_with(".git"))?;
    Some((worktree, inside.to_string_lossy().into_owned())).filter(|(_, inside)| !inside.is_empty())
}

/// Whether the gate would see a change to this path.
fn would_count(ledger: &Ledger, worktree: &Worktree, path: &str, must_be_tracked: bool) -> Result<bool> {
    let git = worktree.git();
    if must_be_tracked {
        return target::target(ledger)?
            .start()
            .map_or(Ok(false), |tip| Ok(git.object(&tip, path)?.is_some()));
    }
    Ok(!git.with_env("GIT_LITERAL_PATHSPECS", "0").attempt(&["check-ignore", "-q", "--", path])?.success())
}

fn outside_files(order: &Order, path: &str) -> Denial {
    let (id, shown) = (&order.id, one_line(path, 200));
    if order.spec.is_research() {
        return Denial(format!("{id} is research and changes no file, so {shown} has to stay as it is."));
    }
    let (files, word) = (one_line(&order.spec.files.join(", "), 400), shell_word(&shown));
    Denial(format!(
        "{shown} is outside the Files of {id} ({files}). If the work needs it: foil ask {id} --scope {word} -m WHY. \
         To undo a change to it, use git restore."
    ))
}
