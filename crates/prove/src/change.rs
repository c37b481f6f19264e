//! Which commit is proved, and against which base.

use counterfoil_git::Git;
use counterfoil_local::RepoPaths;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{CommitId, abbreviate};
use counterfoil_model::text::one_line;

use crate::ProveOptions;

const DEEPEN: &str = "in a shallow clone, first: git fetch --unshallow; or name the base with --base REV";

pub(crate) struct Change {
    /// None before the first commit.
    pub base: Option<CommitId>,
    pub commit: CommitId,
    pub paths: Vec<String>,
    /// What is compared with what, in words.
    pub compared: String,
}

/// A base, and why it is the base.
type Base = (Option<CommitId>, String);

impl Change {
    /// `snapshot` is the commit of the working tree, and `target` the team's main branch, if there is a team.
    pub fn find(
        paths: &RepoPaths,
        git: &Git,
        options: &ProveOptions,
        snapshot: Option<&CommitId>,
        target: Option<&str>,
    ) -> Result<Self> {
        let (commit, subject) = match snapshot {
            Some(snapshot) => (snapshot.clone(), "the working tree".to_owned()),
            None => resolve(git, options.rev.unwrap_or("HEAD"))
                .map(|id| (id.clone(), abbreviate(&id).to_owned()))?,
        };
        let branches = Branches::list(git, paths.here.branch())?;
        let named =
            target.map(str::to_owned).filter(|name| branches.has(name)).or_else(|| branches.named_main());
        let (base, why) = match (options.base, snapshot) {
            (Some(rev), _) => given_base(git, rev, &commit)?,
            (None, Some(_)) if git.commit("HEAD")?.is_none() => (None, String::new()),
            (None, _) => match named.clone().map_or_else(|| branches.guess_main(), |name| Ok(Some(name)))? {
                Some(main) if snapshot.is_none() || branches.current.as_ref() != Some(&main) => {
                    branches.fork_point(&main, &commit)?
                }
                _ if snapshot.is_some() => (git.commit("HEAD")?, "HEAD".into()),
                _ => first_parent(git, &commit)?,
            },
        };
        let changed: Vec<String> =
            git.changes(base.as_deref(), &commit)?.into_iter().map(|change| change.path).collect();
        // CI fetches a pull request alone. Finding no change there must not look like a pass.
        let is_guessed = named.is_none() && options.base.is_none();
        if changed.is_empty() && is_guessed && paths.common.join("shallow").exists() {
            let message =
                "there is nothing to prove in the working tree, and this shallow clone has no main branch";
            return Err(Error::new(ErrorCode::NoBase, message)
                .hint("fetch the main branch and name it with --base REV; or, with its parent fetched: foil prove HEAD"));
        }
        let compared = match &base {
            Some(base) => format!("{subject} against {} ({why})", abbreviate(base)),
            None => format!("{subject}, with no commit before it"),
        };
        Ok(Self { base, commit, paths: changed, compared })
    }
}

fn resolve(git: &Git, rev: &str) -> Result<CommitId> {
    git.commit(rev)?.ok_or_else(|| {
        let hint = if rev.contains("..") {
            "name the two ends separately: foil prove B --base A"
        } else {
            "name a branch, a tag or a commit; with no REV, foil prove takes the working tree"
        };
        let message = format!("\"{}\" names no commit in this repository", one_line(rev, 100));
        Error::new(ErrorCode::UnknownRevision, message).hint(hint)
    })
}

/// What the base has gained since the work began is not part of the work.
fn given_base(git: &Git, rev: &str, commit: &str) -> Result<Base> {
    let named = resolve(git, rev)?;
    Ok(match git.merge_base(&named, commit)? {
        Some(shared) if shared != named => (Some(shared), format!("its merge base with {rev}")),
        _ => (Some(named), "--base".into()),
    })
}

fn first_parent(git: &Git, commit: &str) -> Result<Base> {
    // At the edge of a shallow clone, only the object itself still names its parent.
    let object = git.line(&["cat-file", "commit", commit])?;
    let parent =
        object.lines().take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix("parent "));
    match parent {
        Some(parent) if git.commit(parent)?.is_none() => {
            let message = format!("the parent of {} is not in this clone", abbreviate(commit));
            Err(Error::new(ErrorCode::NoBase, message).hint(DEEPEN))
        }
        parent => Ok((parent.map(CommitId::from), "its first parent".into())),
    }
}

struct Branch {
    /// Without the name of its remote.
    name: String,
    full_name: String,
    commit: String,
    /// For a remote's HEAD, the full name of the branch that it points to.
    points_to: String,
}

struct Branches<'a> {
    git: &'a Git,
    all: Vec<Branch>,
    current: Option<String>,
}

impl<'a> Branches<'a> {
    fn list(git: &'a Git, current: Option<String>) -> Result<Self> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        let listed = git.line(&["for-each-ref", format, "refs/heads", "refs/remotes"])?;
        let branch = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            let (commit, full_name) = (words.next()?, words.next()?);
            let (name, points_to) = (short_name(&full_name)?.to_owned(), words.next().unwrap_or_default());
            Some(Branch { name, full_name, commit, points_to })
        };
        Ok(Self { git, all: listed.lines().filter_map(branch).collect(), current })
    }

    fn has(&self, name: &str) -> bool {
        self.all.iter().any(|branch| branch.name == name)
    }

    /// The remote's default branch, or one with a usual name.
    fn named_main(&self) -> Option<String> {
        let heads = || self.all.iter().filter(|branch| branch.name == "HEAD");
        let head = heads().find(|head| head.full_name == "refs/remotes/origin/HEAD").or(heads().next());
        let default = head.and_then(|head| short_name(&head.points_to));
        // The HEAD of a checkout that was cloned is only the branch that somebody was working on.
        let url = self.git.line(&["config", "remote.origin.url"]).unwrap_or_default();
        let is_checkout =
            !url.is_empty() && self.git.dir().join(url.trim_start_matches("file://")).join(".git").exists();
        let (first, last) = if is_checkout { (None, default) } else { (default, None) };
        let mut candidates = first.into_iter().chain(["main", "master", "trunk"]).chain(last);
        candidates.find(|name| self.has(name)).map(str::to_owned)
    }

    /// None if there is no branch at all.
    fn guess_main(&self) -> Result<Option<String>> {
        let names = |under: &str| {
            let listed =
                self.all.iter().filter(|branch| branch.full_name.starts_with(under) && branch.name != "HEAD");
            counterfoil_toolchain::project::distinct(listed.map(|branch| branch.name.as_str()))
        };
        let all = names("refs/");
        if all.len() <= 1 {
            return Ok(all.first().map(|name| (*name).to_owned()));
        }
        let configured = self.git.line(&["config", "init.defaultBranch"]).unwrap_or_default();
        let usual = [&*configured, "develop", "development", "default", "mainline"];
        let is_first = |name: &&str| {
            let log = self.git.line(&["reflog", "show", "--format=%gs", &format!("refs/heads/{name}"), "--"]);
            let is_start = |entry: &str| entry.starts_with("commit (initial)") || entry.starts_with("clone:");
            log.is_ok_and(|log| log.lines().last().is_some_and(is_start))
        };
        let others = |under| {
            Vec::from_iter(names(under).into_iter().filter(|it| Some(*it) != self.current.as_deref()))
        };
        let only_other = || {
            let lists = [names("refs/remotes/"), others("refs/remotes/"), others("refs/")];
            lists.into_iter().find(|names| names.len() == 1)?.pop()
        };
        let main = usual.into_iter().find(|name| self.has(name));
        let main = main.or_else(|| names("refs/heads/").into_iter().find(is_first)).or_else(only_other);
        let main = main.ok_or_else(|| {
            let message = format!("cannot tell which is the main branch: {}", one_line(&all.join(", "), 200));
            Error::new(ErrorCode::NoBase, message).hint("name it with --base BRANCH")
        })?;
        Ok(Some(main.to_owned()))
    }

    /// Where a commit forked from the main branch, here or on any remote. For one that is on it, its first parent.
    fn fork_point(&self, main: &str, commit: &str) -> Result<Base> {
        let tips = self.all.iter().filter(|branch| branch.name == main).map(|branch| branch.commit.as_str());
        let found =
            self.git.run_unchecked(&["merge-base", commit].into_iter().chain(tips).collect::<Vec<_>>())?;
        match String::from_utf8_lossy(&found.stdout).trim() {
            "" => Err(Error::new(ErrorCode::NoBase, format!("this work shares no history with {main} here"))
                .hint(DEEPEN)),
            shared if shared == commit => first_parent(self.git, commit),
            shared => Ok((Some(shared.into()), format!("its merge base with {main}"))),
        }
    }
}

fn short_name(full_name: &str) -> Option<&str> {
    full_name
        .strip_prefix("refs/heads/")
        .or_else(|| Some(full_name.strip_prefix("refs/remotes/")?.split_once('/')?.1))
}
