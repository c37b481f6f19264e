//! Turns walls into one table of real paths, which every kind of sandbox enforces in its own way.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Walls};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

/// Access by path, parents before their children. The root is always present.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) rules: BTreeMap<PathBuf, Access>,
}

impl Layout {
    /// Looks at the disk, so it is made anew for each job: a path that does not exist has no rule.
    pub(crate) fn of(walls: &Walls, also_hidden: &[PathBuf]) -> Result<Self, Error> {
        let secret = walls.secret.canonicalize().map_err(Error::preparing(&walls.secret))?;
        let mut rules = BTreeMap::from([("/".into(), if walls.wide { Access::Write } else { Access::Read })]);
        for (paths, access) in [
            (also_hidden, Access::Hidden),
            (&walls.hidden, Access::Hidden),
            (&walls.readable, Access::Read),
            (&walls.writable, Access::Write),
        ] {
            // A login file is often switched off by pointing it at /dev/null, which must stay usable.
            for path in paths.iter().filter_map(|path| path.canonicalize().ok()).filter(|p| p != "/dev/null")
            {
                if access != Access::Hidden && path.starts_with(&secret) {
                    return Err(Error::InsideSecret(path));
                }
                rules.insert(path, access);
            }
        }
        rules.insert(secret, Access::Hidden);
        Ok(Self { rules })
    }

    /// The access to a path that has no links in it.
    pub(crate) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::Hidden)
    }

    /// Whether the path, once links are followed, is hidden.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        path.is_absolute() && path.canonicalize().is_ok_and(|real| self.access(&real) == Access::Hidden)
    }
}
