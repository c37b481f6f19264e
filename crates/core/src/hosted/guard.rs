//! Whether a tool call may go ahead: the keys, the ledger, the hooks' own settings, Files, and approvals.

use std::path::{Path, PathBuf};

use counterfoil_model::event::Wish;
use counterfoil_model::id::Id;
use counterfoil_model::order::Order;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_shell::effects::{self, Call};

use crate::error::Result;
use crate::home::Home;
use crate::session::Foil;
use crate::site::{Site, Worktree};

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
    calls: Vec<Call>,
    command: String,
}

/// Why not, in words for the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial(pub String);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Resolves the links in as much of the path as exists.
fn real(path: &Path) -> PathBuf {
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
        let site = Site::find(folder).ok().filter(|site| site.ledger().exists());
        let mut walls: Vec<(PathBuf, &str)> = Vec::new();
        walls.extend(
            keys.iter().map(|keys| (keys.clone(), "holds the team's keys. Only foil itself uses them")),
        );
        for site in site.iter() {
            let ledger =
                "is the ledger, which only foil commands write. To send a message: foil send NAME -m TEXT";
            walls.extend([(site.store(), ledger), (site.mirror(), ledger)]);
            walls.push((site.here.binding_file(), "says who you are, and is the operator's to change"));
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
                .or_else(|| misuse_of_foil(call))
        };
        (self.near_sealed_tests(site.as_ref()))
            .or_else(|| self.edits.iter().find_map(inside))
            .or_else(|| self.reads.iter().find_map(in_keys))
            .or_else(|| self.calls.iter().find_map(against))
    }

    /// Sealed tests are in the key folder, in their author's folder, and in a slot while they run.
    fn near_sealed_tests(&self, site: Option<&Site>) -> Option<Denial> {
        let home = Home::from_environment().ok()?;
        let stores = Some(home.sealed_stores()).filter(|stores| !stores.is_empty())?;
        let slots = site.map(|site| home.slots(&site.ledger()));
        let places: Vec<PathBuf> =
            stores.into_iter().chain(home.sealed_sources()).chain(slots).map(|place| real(&place)).collect();
        let named = |call: &Call| {
            // Their author may file them again, and `foil` refuses anyone else.
            let is_filing = call.words.first().is_some_and(|program| program == "foil")
                && call.words.iter().any(|word| word.starts_with("--sealed"));
            let mentions = call.mentions().filter(|_| !is_filing).take(1000);
            let touched = call.writes.iter().chain(&call.sources).chain(&call.removes).chain([&call.folder]);
            mentions.chain(touched.cloned()).map(|path| real(&path)).collect::<Vec<_>>()
        };
        let mut paths =
            self.edits.iter().chain(&self.reads).cloned().chain(self.calls.iter().flat_map(named));
        let place = paths.find_map(|path| places.iter().find(|place| path.starts_with(place)))?;
        Some(Denial(format!(
            "{} is closed to agents, since sealed tests are kept or run there. foil check says which of them fail.",
            place.display()
        )))
    }
}

fn asks_for_help(call: &Call) -> bool {
    call.words.last().is_some_and(|word| word == "--help")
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
        name == "*"
            || (crate::identity::is_host_marker(name) && variable(name).is_some_and(|now| now != *value))
    };
    call.overrides
        .iter()
        .find(hides)
        .map(|_| Denial("that would hide from foil who is calling. Run it as it is.".into()))
}

impl Foil {
    /// The guards that the ledger decides. If the call may go ahead, the approvals that it needs are used up.
    pub fn permit(&self, deed: &Deed) -> Result<Option<Denial>> {
        let agent = self.someone().map(|member| member.name);
        if let Some(denial) =
            agent.as_deref().map(|agent| self.as_another(agent, deed)).transpose()?.flatten()
        {
            return Ok(Some(denial));
        }
        if let Some(denial) =
            agent.as_deref().map(|agent| self.out_of_scope(agent, deed)).transpose()?.flatten()
        {
            return Ok(Some(denial));
        }
        self.unapproved(agent.as_deref(), deed)
    }

    fn as_another(&self, agent: &str, deed: &Deed) -> Result<Option<Denial>> {
        let team = self.team()?;
        for call in
            deed.calls.iter().filter(|call| call.words.first().is_some_and(|program| program == "foil"))
        {
            let after =
                |flag: &str| call.words.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
            let named = after("--as")
                .or(call.words.iter().find_map(|word| word.strip_prefix("--as=")))
                .or(call.overrides.iter().find(|(name, _)| name == "FOIL_AGENT").map(|(_, value)| &**value))
                .or_else(|| after("bind").filter(|_| effects::matches("foil agent bind", call)));
            if let Some(other) =
                named.and_then(|name| team.find(name).ok()).filter(|other| other.name != agent)
            {
                return Ok(Some(Denial(format!("you are {agent}, and cannot act as {}.", other.name))));
            }
        }
        Ok(None)
    }

    fn out_of_scope(&self, agent: &str, deed: &Deed) -> Result<Option<Denial>> {
        let is_work = |path: &&PathBuf| {
            !path.is_dir() && !path.extension().is_some_and(|end| SCRATCH.iter().any(|s| end == *s))
        };
        let written =
            deed.edits.iter().chain(deed.calls.iter().flat_map(|call| &call.writes).filter(is_work));
        let removed = deed.calls.iter().flat_map(|call| &call.removes);
        let changes: Vec<_> =
            written.map(|path| (path, false)).chain(removed.map(|path| (path, true))).take(100).collect();
        let orders = if changes.is_empty() { Vec::new() } else { self.work_of(agent)? };
        let Some(first) = orders.first() else { return Ok(None) };
        for (path, is_removal) in changes {
            let Some((worktree, inside)) = self.in_checkout(path) else { continue };
            let mut allowed = false;
            for order in &orders {
                // A whole folder is copied or removed by its name, and Files may list all that is in it.
                allowed |= self.allows(order, &inside)?
                    || (!deed.edits.contains(path) && self.allows(order, &format!("{inside}/any"))?);
            }
            // Clearing away one's own stray file is honest, and so is writing a research report.
            let must_be_tracked = is_removal || orders.iter().any(|order| order.spec.is_research());
            if !allowed && self.would_count(&worktree, &inside, must_be_tracked)? {
                let here =
                    |order: &&Order| self.place_of(order).is_some_and(|place| place.root == worktree.root);
                return Ok(Some(outside_files(orders.iter().find(here).unwrap_or(first), &inside)));
            }
        }
        Ok(None)
    }

    /// The checkout of this repository that holds a path, and the path from its root.
    fn in_checkout(&self, path: &Path) -> Option<(Worktree, String)> {
        let worktree = path
            .ancestors()
            .find_map(Worktree::at)
            .filter(|found| found.git_dir.starts_with(&self.site.common))?;
        let inside = path.strip_prefix(&worktree.root).ok().filter(|inside| !inside.starts_with(".git"))?;
        Some((worktree, inside.to_string_lossy().into_owned())).filter(|(_, inside)| !inside.is_empty())
    }

    /// Whether the gate would see a change to this path.
    fn would_count(&self, worktree: &Worktree, path: &str, must_be_tracked: bool) -> Result<bool> {
        let git = worktree.git();
        if must_be_tracked {
            return self.target()?.start().map_or(Ok(false), |tip| Ok(git.object(&tip, path)?.is_some()));
        }
        Ok(!git
            .with_env("GIT_LITERAL_PATHSPECS", "0")
            .attempt(&["check-ignore", "-q", "--", path])?
            .success())
    }

    fn unapproved(&self, agent: Option<&str>, deed: &Deed) -> Result<Option<Denial>> {
        let patterns = self.team()?.policy.list("needs-approval");
        let is_guarded = |call: &Call| {
            !asks_for_help(call) && patterns.iter().any(|pattern| effects::matches(pattern, call))
        };
        let guarded = |calls: &[Call]| {
            calls.iter().filter(|call| is_guarded(call)).map(|call| call.words.clone()).collect::<Vec<_>>()
        };
        let mut needed = guarded(&deed.calls);
        let Some(folder) = deed.calls.first().map(|call| &call.folder).filter(|_| !needed.is_empty()) else {
            return Ok(None);
        };
        let unchecked = |error: crate::Error| {
            let shown = one_line(&deed.command, 300);
            Ok(Some(Denial(format!(
                "`{shown}` needs the operator's approval, which cannot be used now: {error}"
            ))))
        };
        let fetched = match self.is_shared().then(|| self.in_touch_at_once()).transpose() {
            Ok(fetched) => fetched,
            Err(error) => return unchecked(error),
        };
        let (foil, mut used) = (fetched.as_ref().unwrap_or(self), Vec::<Id>::new());
        for request in agent.map_or(Ok(Vec::new()), |agent| foil.index().approved_commands(agent))? {
            let Wish::Permission { command: Some(command), .. } = &request.wish else { continue };
            // An approval is for all that it names or for nothing, and each thing once.
            let (named, mut left) = (guarded(&effects::calls(command, folder, &variable)), needed.clone());
            let take = |words: &Vec<String>| {
                left.iter().position(|needed| needed == words).map(|at| left.remove(at)).is_some()
            };
            if !named.is_empty() && named.iter().all(take) {
                needed = left;
                used.push(request.id);
            }
        }
        let is_covered =
            match needed.is_empty().then(|| used.iter().try_for_each(|id| foil.spend(id).map(drop))) {
                Some(Err(error)) if error.class != crate::Class::Refused => return unchecked(error),
                spent => matches!(spent, Some(Ok(()))),
            };
        Ok((!is_covered).then(|| {
            let words = needed.first().map_or(deed.command.clone(), |words| words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "));
            let (shown, asked) = (one_line(&words, 300), shell_word(&one_line(&words, 2000)));
            Denial(format!(
                "`{shown}` needs the operator's approval, and the ledger holds no unused one for exactly that. \
                 Ask with: foil ask --command {asked} -m WHY; then foil wait for the answer."
            ))
        }))
    }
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
