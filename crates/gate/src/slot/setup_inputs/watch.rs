//! Observes with inotify which tracked files a job opens, and which folders it lists.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Accesses, folders, paths};
use crate::file_list::FileList;

/// Calls `job`, which must call its argument now and then. The accesses are None if one may have been missed.
pub(crate) fn observe<T>(
    work: &Path,
    files: &FileList,
    job: impl FnOnce(&mut dyn FnMut()) -> T,
) -> (T, Option<Accesses>) {
    let mut watch = Watch::start(work, files);
    let mut poll = || watch.iter_mut().for_each(Watch::poll);
    let result = job(&mut poll);
    poll();
    let mut accesses = watch.and_then(|watch| watch.accesses);
    // A file can be hard-linked without being opened.
    let is_linked = |path: &String| work.join(path).symlink_metadata().is_ok_and(|it| it.nlink() > 1);
    accesses.iter_mut().for_each(|seen| seen.opened.extend(paths(files).filter(is_linked)));
    (result, accesses)
}

struct Watch {
    events: OwnedFd,
    folders: HashMap<i32, String>,
    /// None once something may have been missed.
    accesses: Option<Accesses>,
}

impl Watch {
    /// None if the system's limits do not allow it.
    fn start(work: &Path, files: &FileList) -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let wanted = WatchFlags::OPEN | WatchFlags::ACCESS | WatchFlags::MOVED_FROM;
        let watched =
            |folder: String| Some((inotify::add_watch(&events, work.join(&folder), wanted).ok()?, folder));
        let folders = folders(files).into_iter().map(watched).collect::<Option<_>>()?;
        Some(Self { events, folders, accesses: Some(Accesses::default()) })
    }

    /// Drains the kernel's queue, which is bounded.
    fn poll(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while let Some(accesses) = &mut self.accesses {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return,
                event => event.ok().and_then(|event| Some((self.folders.get(&event.wd())?, event))),
            };
            // An overflow belongs to no folder.
            let Some((folder, event)) = event else { return self.accesses = None };
            let path = event.file_name().map(|name| match &**folder {
                "" => name.to_string_lossy().into_owned(),
                _ => format!("{folder}/{}", name.to_string_lossy()),
            });
            let is = |flag| event.events().contains(flag);
            let is_watched = |path: &String| self.folders.values().any(|known| known == path);
            match path {
                None if is(ReadFlags::ACCESS) => _ = accesses.listed.insert(folder.clone()),
                Some(path) if !is(ReadFlags::ISDIR) => _ = accesses.opened.insert(path),
                Some(path) if is(ReadFlags::MOVED_FROM) && is_watched(&path) => self.accesses = None,
                _ => {}
            }
        }
    }
}
