//! A slot with one version loaded: its checkout, and whatever jobs have left in and around it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use counterfoil_model::log::OrLog;

use super::checkout::Checkout;
use super::scan::{self, Caches, Kept, LastClean, Untracked};
use crate::Result;
use crate::disk::{is_real_folder, remove, walk};
use crate::error::At;
use crate::file_list::{FileList, SUBMODULE};
use crate::user_repo::UserRepo;

pub(crate) struct Workspace {
    pub(crate) checkout: Checkout,
    private: PathBuf,
    caches: Caches,
    /// When git last wrote the files, if it has.
    written: Option<SystemTime>,
    last_clean: Option<LastClean>,
}

impl Workspace {
    pub(super) fn new(checkout: Checkout, private: PathBuf, cache: &[String]) -> Self {
        let caches = Caches::new(&checkout.work, cache);
        Self { checkout, private, caches, written: None, last_clean: None }
    }

    pub(crate) fn files(&self) -> &FileList {
        &self.checkout.files
    }

    /// Resets the tracked files to the version's, and removes all others except at the `kept` paths.
    pub(super) fn reset(&mut self, user_repo: &UserRepo, kept: &Kept) -> Result<()> {
        let private = scan::private_folder(&self.private)?;
        private.iter().filter(|(path, _)| !kept.contains(path)).try_for_each(|(path, _)| remove(path))?;
        match self.written {
            Some(_) => self.checkout.restore(&self.caches, kept)?,
            None => self.checkout.populate(user_repo, &self.caches, kept)?,
        }
        let now = SystemTime::now();
        (self.written, self.last_clean) = (Some(now), Some(LastClean::at(now, kept)));
        Ok(())
    }

    /// Undoes what a job did to the tracked files, and keeps what it made.
    pub(crate) fn restore_tracked(&mut self, user_repo: &UserRepo) -> Result<()> {
        self.reset(user_repo, &self.untracked()?.into_iter().map(|(path, _)| path).collect())
    }

    /// The topmost paths that jobs have made, each with whether it is a cache.
    pub(super) fn untracked(&self) -> Result<Untracked> {
        Ok([self.checkout.untracked(&self.caches, None)?, scan::private_folder(&self.private)?].concat())
    }

    /// Like [`Self::untracked`], but only within the checkout, and reading only the folders that have changed.
    fn output(&self) -> Result<Untracked> {
        self.checkout.untracked(&self.caches, self.last_clean.as_ref())
    }

    /// The files and folders that may contain a test report, before a job or after it.
    pub(crate) fn report_paths(&self, has_run: bool) -> Vec<PathBuf> {
        let untracked: Option<Vec<PathBuf>> = match &self.last_clean {
            Some(last_clean) if !has_run => Some(last_clean.kept.iter().cloned().collect()),
            _ => self
                .output()
                .or_log("look for reports")
                .map(|found| found.into_iter().map(|(path, _)| path).collect()),
        };
        let Some(untracked) = untracked else { return vec![self.checkout.work.clone()] };
        let tracked =
            self.files().iter().filter(|(path, entry)| path.ends_with(b".xml") || entry.mode == SUBMODULE);
        tracked.map(|(path, _)| self.checkout.work.join(OsStr::from_bytes(path))).chain(untracked).collect()
    }

    /// The untracked files that were changed at this time or later, optionally only those in caches.
    pub(crate) fn changed_since(&self, time: SystemTime, only_in_caches: bool) -> Result<Vec<PathBuf>> {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (time, mut found) = ((time.as_secs() as i64, i64::from(time.subsec_nanos())), Vec::new());
        let roots = if only_in_caches {
            [self.output()?, scan::private_folder(&self.private)?].concat()
        } else {
            self.untracked()?
        };
        for (root, _) in roots.into_iter().filter(|(_, is_cache)| *is_cache || !only_in_caches) {
            walk(&root, &mut |path, metadata| {
                if metadata.is_file() && (metadata.ctime(), metadata.ctime_nsec()) >= time {
                    found.push(path.to_owned());
                }
                Ok(true)
            })?;
        }
        Ok(found)
    }

    /// Creates the parent of an untracked path. False if the version's own files are in the way.
    pub(super) fn prepare_parent(&self, path: &Path) -> Result<bool> {
        let Some(folder) = path.parent().filter(|_| !self.checkout.contains(path)) else { return Ok(false) };
        let nearest = folder.ancestors().find(|above| above.symlink_metadata().is_ok());
        let may_make = folder.starts_with(&self.private) || self.caches.has_cache_below(folder);
        if !nearest.is_some_and(|nearest| is_real_folder(nearest) && (nearest == folder || may_make)) {
            return Ok(false);
        }
        fs::create_dir_all(folder).at(folder).map(|()| true)
    }

    /// Git rereads every file that is not older than its index, so a tool that asks it for a version number would
    /// seem to read them all. Call this before any job has run on the checkout.
    pub(crate) fn refresh_index(&self) -> Result<()> {
        self.wait_for_next_second();
        self.checkout.renew_index_time()
    }

    /// Python's bytecode and some other caches identify a source by its size and the second in which it was
    /// written. So once such a cache is saved, no source may be written again in that second.
    pub(super) fn wait_for_next_second(&self) {
        // On macOS, make also compares its outputs by whole seconds.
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
