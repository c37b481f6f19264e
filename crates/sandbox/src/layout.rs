//! Turns walls and the allow-list into one table of real paths, which each kind of sandbox enforces in its own way.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::allowed::{credentials, parents, system, toolchains};
use crate::host::Host;
use crate::process::Job;
use crate::{Error, Walls};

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
    /// The links on the way to what is open, with where each ends.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    /// Looks at the disk, so it is made anew for each job: a path that does not exist has no rule.
    pub(crate) fn of(walls: &Walls, job: &Job, host: &Host) -> Result<Self, Error> {
        let secret = Self::check(walls)?;
        let mut layout = Self::default();
        layout.rules.insert("/".into(), if walls.wide { Access::Write } else { Access::Hidden });
        let mut hidden = real(&walls.hidden);
        hidden.push(secret);
        if !walls.wide {
            layout.allow_usual(walls, job, host, &hidden);
        }
        layout.hide(hidden);
        for (paths, access) in [(&walls.readable, Access::Read), (&walls.writable, Access::Write)] {
            for path in paths {
                layout.open(path, access, &[]);
            }
        }
        layout.drop_redundant();
        Ok(layout)
    }

    /// Refuses walls that open anything in the key folder, and returns that folder's real path.
    pub(crate) fn check(walls: &Walls) -> Result<PathBuf, Error> {
        let secret = walls.secret.canonicalize().map_err(Error::preparing(&walls.secret))?;
        let opened = real(walls.readable.iter().chain(&walls.writable));
        let inside = opened.into_iter().find(|path| path.starts_with(&secret));
        inside.map_or(Ok(secret), |path| Err(Error::InsideSecret(path)))
    }

    fn allow_usual(&mut self, walls: &Walls, job: &Job, host: &Host, hidden: &[PathBuf]) {
        let (system, tools) =
            (system::allowed(), toolchains::of(job, &walls.programs, host, &real(&walls.writable)));
        for path in &system.readable {
            self.open(path, Access::Read, hidden);
        }
        let mut personal = real(walls.personal.iter().chain(&host.path("HOME")));
        // Service accounts have homes such as /bin and /usr/sbin.
        let is_programs = |home: &Path| home.ends_with("bin") || home.ends_with("sbin");
        personal.retain(|home| !is_programs(home) && !self.rules.contains_key(home));
        self.hide(real(&system.hidden).into_iter().chain(personal));
        let credentials = real(credentials::paths(host));
        let closed = [hidden, &credentials].concat();
        for path in &tools.readable {
            self.open(path, Access::Read, &closed);
        }
        self.hide(real(&tools.hidden).into_iter().chain(credentials));
        for file in parents::settings(&job.dir) {
            self.open(&file, Access::Read, hidden);
        }
    }

    fn hide(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.rules.extend(paths.into_iter().map(|path| (path, Access::Hidden)));
    }

    /// Opens a path under the name that it was given, unless it lies in one of `closed`.
    fn open(&mut self, path: &Path, access: Access, closed: &[PathBuf]) {
        let Some(real) = real([path]).pop() else { return };
        if closed.iter().any(|shut| real.starts_with(shut)) {
            return;
        }
        if real != path {
            self.note_links(path, MAX_LINKS);
        }
        self.rules.insert(real, access);
    }

    fn note_links(&mut self, path: &Path, depth: usize) {
        for (link, target) in path.ancestors().filter_map(|above| Some((above, fs::read_link(above).ok()?))) {
            let folder = link.parent().and_then(|parent| parent.canonicalize().ok());
            if let (Some(folder), Some(name), Ok(end)) = (folder, link.file_name(), link.canonicalize())
                && self.links.insert(folder.join(name), end).is_none()
                && depth > 0
            {
                self.note_links(&folder.join(target), depth - 1);
            }
        }
    }

    /// Each rule costs time, and a needless mount would stop renames across it. A hidden folder around an open
    /// one keeps its rule, so that it cannot be written even in a `/tmp` that is the job's own.
    fn drop_redundant(&mut self) {
        let all = Self { rules: std::mem::take(&mut self.rules), links: BTreeMap::new() };
        for (path, &access) in &all.rules {
            let is_frame = access == Access::Hidden && all.holds_open(path);
            if path.parent().is_none() || self.access(path) != access || is_frame {
                self.rules.insert(path.clone(), access);
            }
        }
    }

    fn holds_open(&self, folder: &Path) -> bool {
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
        path.is_absolute()
            && path
                .canonicalize()
                .is_ok_and(|real| self.access(&real) == Access::Hidden && !self.holds_open(&real))
    }
}

/// Those of the paths that exist, with links followed.
///
/// A login file is often switched off by pointing it at `/dev/null`, which must stay as it is.
pub(crate) fn real(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    let found = paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok());
    found.filter(|path| path != "/dev/null").collect()
}
