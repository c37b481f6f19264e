//! Detects when the sandbox, and not the work, is the likely cause of a job's failure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::SandboxPolicy;
use crate::allowed::{credential_paths, is_too_broad};
use crate::policy::{Access, Layout, canonical};
use crate::process::{Exceeded, Job, JobOutcome};
use crate::user_env::UserEnv;

/// How much is read from the end of each stream.
const READ_BYTES: usize = 64 << 10;
const MAX_PATHS: usize = 500;
const MISSING_MODULE: [&str; 4] =
    ["no module named", "cannot find module", "cannot load such file", "can't locate"];
const PERMISSION_ERRORS: [&str; 4] =
    ["permission denied", "eacces", "operation not permitted", "accessdenied"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The job named a path that the machine has and the sandbox hides. The home folder is written `~`.
    Hidden {
        path: PathBuf,
        has_credentials: bool,
    },
    /// It was denied the machine's `/tmp`, and this kind of sandbox cannot give it another.
    SharedTmp,
    /// It may write anywhere, but was denied a new file in a folder above a hidden one.
    NewEntry,
    /// It was denied a Unix socket.
    Sockets,
    Limit(Exceeded),
}

pub(crate) struct Diagnosis<'a> {
    pub(crate) policy: &'a SandboxPolicy,
    pub(crate) layout: &'a Layout,
    pub(crate) user: &'a UserEnv,
    pub(crate) forbids_sockets: bool,
    pub(crate) has_own_tmp: bool,
    pub(crate) is_landlock_alone: bool,
}

impl Diagnosis<'_> {
    pub(crate) fn explain(&self, job: &Job, outcome: &JobOutcome) -> Option<Obstacle> {
        let end = |stream: &[u8]| {
            String::from_utf8_lossy(&stream[stream.len().saturating_sub(READ_BYTES)..]).into_owned()
        };
        let output = format!("{}\n{}", end(&outcome.stdout), end(&outcome.stderr));
        let lower = output.to_lowercase();
        let denials: Vec<&str> =
            lower.lines().filter(|line| PERMISSION_ERRORS.iter().any(|words| line.contains(words))).collect();
        if self.policy.write_anywhere {
            return (self.is_landlock_alone && !denials.is_empty()).then_some(Obstacle::NewEntry);
        }
        if self.forbids_sockets && !denials.is_empty() && ["sock", ".pipe"].iter().any(|w| lower.contains(w))
        {
            return Some(Obstacle::Sockets);
        }
        // The command comes last: it may name a path and print nothing, as `test -f` does.
        let command = job.args.iter().map(|argument| argument.to_string_lossy()).collect::<Vec<_>>();
        let named = output.lines().rev().chain(command.iter().map(|argument| &**argument)).flat_map(paths_in);
        let mut seen = HashSet::new();
        let mut named = named.filter(|path| seen.insert(*path)).take(MAX_PATHS);
        let lacks_module = MISSING_MODULE.iter().any(|words| lower.contains(words));
        // A script that was opened by itself cannot load the files next to it.
        let script_folder = |path: &str| {
            let script =
                Path::new(path).canonicalize().ok().filter(|script| lacks_module && script.is_file())?;
            let folder = script.parent().filter(|folder| self.layout.access(folder) == Access::Hidden)?;
            self.describe(folder.to_owned()).filter(|_| self.layout.access(&script) == Access::Read)
        };
        let in_tmp =
            |path: &str| path.starts_with("/tmp/") && self.layout.access(path.as_ref()) == Access::Hidden;
        let denies_tmp = |line: &str| denials.contains(&&*line.to_lowercase()) && paths_in(line).any(in_tmp);
        let shared_tmp =
            || (!self.has_own_tmp && output.lines().any(denies_tmp)).then_some(Obstacle::SharedTmp);
        named.find_map(|path| self.hidden(job, path).or_else(|| script_folder(path))).or_else(shared_tmp)
    }

    fn hidden(&self, job: &Job, named: &str) -> Option<Obstacle> {
        let users = self.user.path("HOME");
        let own = job.env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home));
        let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| named.strip_prefix(start));
        let in_home = in_home.map(Path::new).or_else(|| Path::new(named).strip_prefix(own?).ok());
        let path = match in_home {
            Some(inner) if own.is_some_and(|own| own.join(inner).exists()) => return None,
            Some(inner) => users.as_ref()?.join(inner),
            None => named.into(),
        };
        self.layout.hides(&path).then(|| self.describe(path))?
    }

    fn describe(&self, path: PathBuf) -> Option<Obstacle> {
        let (users, found) = (self.user.path("HOME"), path.canonicalize().ok()?);
        let is_inside = |folders: Vec<PathBuf>| folders.iter().any(|inner| found.starts_with(inner));
        let is_special = ["/dev", "/proc"].iter().any(|top| path.starts_with(top));
        // Never advise opening the keys, the ledger or a checkout to unverified work.
        let is_protected = is_inside(canonical(self.policy.hidden.iter().chain([&self.policy.secret])));
        if is_special || is_protected || is_too_broad(&found, self.user) {
            return None;
        }
        let short = users.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
        let has_credentials = is_inside(canonical(credential_paths(self.user)));
        Some(Obstacle::Hidden { path: short.unwrap_or(path), has_credentials })
    }
}

/// Whatever could be a path from the root or from the home folder, in quotes or bare.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 5] = ['"', '\'', '`', '‘', '’'];
    let ends_word = |c: char| c.is_whitespace() || QUOTES.contains(&c) || "()[]<>:;,=|&".contains(c);
    let pieces = line.split(QUOTES).chain(line.split(": ")).chain(line.split(ends_word));
    let pieces = pieces.map(|piece| piece.trim_end_matches(['.', '/']));
    pieces.filter(|piece| ["/", "~/", "$HOME/", "${HOME}/"].iter().any(|start| piece.starts_with(start)))
}
