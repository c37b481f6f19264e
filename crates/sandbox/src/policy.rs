//! The sandbox policy: what a confined job may access. Together with the allow-list it becomes a layout, one
//! table of canonical paths, which each kind of sandbox enforces in its own way.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::allowed::{credential_paths, parent_settings, system, toolchains};
use crate::process::{Job, Limits};
use crate::user_env::UserEnv;

/// A job can read what is named here, the system's folders and its toolchains, and nothing else.
///
/// If two paths nest, the deeper one decides. A path that is both hidden and opened is open.
#[derive(Clone, Debug, Default)]
pub struct SandboxPolicy {
    /// The key folder. Nothing in it is ever readable.
    pub secret: PathBuf,
    /// Unreadable, along with any toolchain in them: the ledger, for example.
    pub hidden: Vec<PathBuf>,
    /// Treated like the home folder: unreadable, except for toolchains in them.
    pub personal: Vec<PathBuf>,
    /// Readable, even inside a hidden folder. A socket can be connected to.
    pub readable: Vec<PathBuf>,
    /// Programs that the operator names, which are opened with their installations as if they were on `PATH`.
    pub programs: Vec<PathBuf>,
    /// These must exist by the time a job runs.
    pub writable: Vec<PathBuf>,
    /// For publishing and deploying: everything that is not the key folder, `hidden` or `readable` is writable.
    pub write_anywhere: bool,
    /// If the kernel cannot distinguish Unix sockets, allow all of them rather than none.
    pub any_socket: bool,
    pub limits: Limits,
}

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// Access by path, parents before their children. The root is always present.
    pub(crate) rules: BTreeMap<PathBuf, Access>,
    /// The links that lead to open paths, each with its final target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    /// Reads the disk, so it is made again for each job: a path that does not exist has no rule.
    pub(crate) fn of(policy: &SandboxPolicy, job: &Job, user: &UserEnv) -> Result<Self, Error> {
        let secret = Self::check(policy)?;
        let mut layout = Self::default();
        layout.rules.insert("/".into(), if policy.write_anywhere { Access::Write } else { Access::Hidden });
        let mut hidden = canonical(&policy.hidden);
        hidden.push(secret);
        if !policy.write_anywhere {
            layout.allow_defaults(policy, job, user, &hidden);
        }
        layout.hide(hidden);
        for (paths, access) in [(&policy.readable, Access::Read), (&policy.writable, Access::Write)] {
            for path in paths {
                layout.open(path, access, &[]);
            }
        }
        layout.drop_redundant();
        Ok(layout)
    }

    /// Refuses a policy that opens anything in the key folder, and returns that folder's canonical path.
    pub(crate) fn check(policy: &SandboxPolicy) -> Result<PathBuf, Error> {
        let secret = policy.secret.canonicalize().map_err(Error::preparing(&policy.secret))?;
        let opened = canonical(policy.readable.iter().chain(&policy.writable));
        let inside = opened.into_iter().find(|path| path.starts_with(&secret));
        inside.map_or(Ok(secret), |path| Err(Error::InsideSecret(path)))
    }

    fn allow_defaults(&mut self, policy: &SandboxPolicy, job: &Job, user: &UserEnv, hidden: &[PathBuf]) {
        let system = system::allowed();
        let tools = toolchains::of(job, &policy.programs, user, &canonical(&policy.writable));
        for path in &system.readable {
            self.open(path, Access::Read, hidden);
        }
        let mut personal = canonical(policy.personal.iter().chain(&user.path("HOME")));
        // Service accounts have homes such as /bin and /usr/sbin.
        let is_programs = |home: &Path| home.ends_with("bin") || home.ends_with("sbin");
        personal.retain(|home| !is_programs(home) && !self.rules.contains_key(home));
        self.hide(canonical(&system.hidden).into_iter().chain(personal));
        let credentials = canonical(credential_paths(user));
        let closed = [hidden, &credentials].concat();
        for path in &tools.readable {
            self.open(path, Access::Read, &closed);
        }
        self.hide(canonical(&tools.hidden).into_iter().chain(credentials));
        for file in parent_settings(&job.dir) {
            self.open(&file, Access::Read, hidden);
        }
    }

    fn hide(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.rules.extend(paths.into_iter().map(|path| (path, Access::Hidden)));
    }

    /// Opens a path under the name that it was given, unless it is inside one of `closed`.
    fn open(&mut self, path: &Path, access: Access, closed: &[PathBuf]) {
        let Some(canonical) = canonical([path]).pop() else { return };
        if closed.iter().any(|closed_path| canonical.starts_with(closed_path)) {
            return;
        }
        if canonical != path {
            self.record_links(path, MAX_LINKS);
        }
        self.rules.insert(canonical, access);
    }

    fn record_links(&mut self, path: &Path, depth: usize) {
        for (link, target) in path.ancestors().filter_map(|above| Some((above, fs::read_link(above).ok()?))) {
            let folder = link.parent().and_then(|parent| parent.canonicalize().ok());
            if let (Some(folder), Some(name), Ok(end)) = (folder, link.file_name(), link.canonicalize())
                && self.links.insert(folder.join(name), end).is_none()
                && depth > 0
            {
                self.record_links(&folder.join(target), depth - 1);
            }
        }
    }

    /// Each rule costs time, and a needless mount would stop renames across it. A hidden folder around an open
    /// one keeps its rule, so that it cannot be written even in a `/tmp` that is the job's own.
    fn drop_redundant(&mut self) {
        let all = Self { rules: std::mem::take(&mut self.rules), links: BTreeMap::new() };
        for (path, &access) in &all.rules {
            let surrounds_open = access == Access::Hidden && all.contains_open(path);
            if path.parent().is_none() || self.access(path) != access || surrounds_open {
                self.rules.insert(path.clone(), access);
            }
        }
    }

    fn contains_open(&self, folder: &Path) -> bool {
        let mut below =
            self.rules.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        below.any(|(_, access)| *access != Access::Hidden)
    }

    /// The access to a path that has no links in it.
    pub(crate) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::Hidden)
    }

    /// Whether the path, once links are followed, is hidden along with everything in it.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let is_hidden =
            |canonical: PathBuf| self.access(&canonical) == Access::Hidden && !self.contains_open(&canonical);
        path.is_absolute() && path.canonicalize().is_ok_and(is_hidden)
    }
}

/// Those of the paths that exist, with links followed.
///
/// A credential file is often switched off by pointing it at `/dev/null`, which must stay as it is.
pub(crate) fn canonical(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let found = paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok());
    found.filter(|path| path != "/dev/null").collect()
}
