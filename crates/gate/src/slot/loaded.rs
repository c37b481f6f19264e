//! A slot that holds one version: its checkout, and whatever jobs have left around that.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use super::checkout::Checkout;
use super::copies::{Name, walk};
use super::sweep::{self, Caches, Swept, is_real_folder};
use super::{Slot, home};
use crate::Error;
use crate::error::At;
use crate::host::Host;
use crate::listing::{Listing, SUBMODULE};

pub(crate) struct Loaded {
    checkout: Checkout,
    dir: PathBuf,
    private: PathBuf,
    caches: Caches,
    /// When git last wrote the files, once it has.
    written: Option<SystemTime>,
    swept: Option<Swept>,
}

impl Loaded {
    pub(super) fn new(slot: &Slot, checkout: Checkout, cache: &[String]) -> Self {
        let (dir, private, caches) = (slot.dir.clone(), slot.private(), Caches::new(&slot.work(), cache));
        Self { checkout, dir, private, caches, written: None, swept: None }
    }

    pub(crate) fn files(&self) -> &Listing {
        &self.checkout.files
    }

    pub(crate) fn work(&self) -> &Path {
        &self.checkout.work
    }

    /// The object folders of the submodules.
    pub(crate) fn lenders(&self) -> Vec<PathBuf> {
        self.checkout.lenders()
    }

    /// Whether the last job looked for the git directory, as far as the file system tells.
    pub(crate) fn was_git_used(&self) -> bool {
        self.checkout.was_pointer_read()
    }

    /// Makes the tracked files the version's, and removes all others but those at the `kept` paths.
    pub(super) fn reset(&mut self, host: &Host, kept: &HashSet<PathBuf>) -> Result<(), Error> {
        let private = home::survey(&self.private)?;
        private
            .iter()
            .filter(|(path, _)| !kept.contains(path))
            .try_for_each(|(path, _)| sweep::remove(path))?;
        match self.written {
            Some(_) => self.checkout.restore(&self.caches, kept)?,
            None => self.checkout.populate(host, &self.caches, kept)?,
        }
        let now = SystemTime::now();
        (self.written, self.swept) = (Some(now), Some(Swept::at(now, kept)));
        Ok(())
    }

    /// Undoes what a job did to the tracked files, and keeps what it made.
    pub(crate) fn restore_tracked(&mut self, host: &Host) -> Result<(), Error> {
        self.reset(host, &self.untracked()?.into_iter().map(|(path, _)| path).collect())
    }

    /// The topmost paths that jobs have made, each with whether it is a cache.
    pub(super) fn untracked(&self) -> Result<Vec<(PathBuf, bool)>, Error> {
        Ok([self.checkout.untracked(&self.caches, None)?, home::survey(&self.private)?].concat())
    }

    /// As [`Self::untracked`] within the checkout, from the folders that have changed.
    fn output(&self) -> Result<Vec<(PathBuf, bool)>, Error> {
        self.checkout.untracked(&self.caches, self.swept.as_ref())
    }

    /// The files and folders that may hold a test report, before a job or after it.
    pub(crate) fn report_places(&self, has_run: bool) -> Vec<PathBuf> {
        let untracked: Option<Vec<PathBuf>> = match &self.swept {
            Some(swept) if !has_run => Some(swept.kept.iter().cloned().collect()),
            _ => self.output().ok().map(|found| found.into_iter().map(|(path, _)| path).collect()),
        };
        let Some(untracked) = untracked else { return vec![self.work().to_owned()] };
        let tracked =
            self.files().iter().filter(|(path, entry)| path.ends_with(b".xml") || entry.mode == SUBMODULE);
        tracked.map(|(path, _)| self.work().join(OsStr::from_bytes(path))).chain(untracked).collect()
    }

    /// The untracked files that were changed at this time or later, perhaps only those in caches.
    pub(crate) fn changed_since(
        &self,
        time: SystemTime,
        only_in_caches: bool,
    ) -> Result<Vec<PathBuf>, Error> {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (time, mut found) = ((time.as_secs() as i64, i64::from(time.subsec_nanos())), Vec::new());
        let roots = if only_in_caches {
            [self.output()?, home::survey(&self.private)?].concat()
        } else {
            self.untracked()?
        };
        for (root, _) in roots.into_iter().filter(|(_, is_cache)| *is_cache || !only_in_caches) {
            walk(&self.dir, &Name::within(&self.dir, &root), &mut |_, path, about| {
                if about.is_file() && (about.ctime(), about.ctime_nsec()) >= time {
                    found.push(path.to_owned());
                }
                Ok(true)
            })?;
        }
        Ok(found)
    }

    /// Makes the folder above an untracked path. False if the version leaves no place for that path.
    pub(super) fn make_room(&self, path: &Path) -> Result<bool, Error> {
        let Some(folder) = path.parent().filter(|_| !self.checkout.holds(path)) else { return Ok(false) };
        let nearest = folder.ancestors().find(|above| above.symlink_metadata().is_ok());
        let may_make = folder.starts_with(&self.private) || self.caches.lies_below(folder);
        if !nearest.is_some_and(|nearest| is_real_folder(nearest) && (nearest == folder || may_make)) {
            return Ok(false);
        }
        fs::create_dir_all(folder).at(folder).map(|()| true)
    }

    /// Git reads every file that is no older than its index, so a tool that asks it for a version number would
    /// seem to read them all. Call this before any job has run on the checkout.
    pub(crate) fn spare_git_rereading(&self) -> Result<(), Error> {
        self.outwait_checkout();
        self.checkout.renew_index_time()
    }

    /// Python's bytecode and some other caches know a source by its size and the second in which it was
    /// written. So once such a cache is saved, no source may be written again in that second.
    pub(super) fn outwait_checkout(&self) {
        // The make of macOS also compares what it built by whole seconds.
        let last = if cfg!(target_os = "macos") { Some(SystemTime::now()) } else { self.written };
        sleep(last.map_or(Duration::ZERO, |last| until_next_second(last, SystemTime::now())));
    }
}

fn until_next_second(last: SystemTime, now: SystemTime) -> Duration {
    /// File times come from a clock that can lag by one scheduler tick.
    const LAG: Duration = Duration::from_millis(15);
    let seconds = last.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let next = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds + 1) + LAG;
    next.duration_since(now).unwrap_or_default().min(Duration::from_secs(1) + LAG)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_ends_in_the_next_second_and_is_never_longer_than_one() {
        let at = |milliseconds| SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds);
        for (last, now, wait) in [(5_200, 5_700, 315), (5_200, 6_100, 0), (600_000, 5_000, 1_015)] {
            assert_eq!(until_next_second(at(last), at(now)), Duration::from_millis(wait));
        }
    }
}
