//! Observes which tracked files a job opens, and which folders it lists. This works only on Linux.

use std::collections::BTreeSet;

/// Paths from the repository's root, which is the empty one.
#[derive(Default)]
pub(crate) struct Accesses {
    pub(super) opened: BTreeSet<String>,
    pub(super) listed: BTreeSet<String>,
}

pub(crate) use os::Watch;

#[cfg(target_os = "linux")]
mod os {
    use std::collections::HashMap;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Accesses;
    use crate::file_list::FileList;

    pub(crate) struct Watch {
        events: OwnedFd,
        folders: HashMap<i32, String>,
        /// None once something may have been missed.
        accesses: Option<Accesses>,
    }

    impl Watch {
        /// None if the system's limits do not allow it.
        pub(crate) fn start(work: &Path, files: &FileList) -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let wanted = WatchFlags::OPEN | WatchFlags::ACCESS | WatchFlags::MOVED_FROM;
            let watched = |folder: String| {
                Some((inotify::add_watch(&events, work.join(&folder), wanted).ok()?, folder))
            };
            let folders = super::super::folders(files).into_iter().map(watched).collect::<Option<_>>()?;
            Some(Self { events, folders, accesses: Some(Accesses::default()) })
        }

        /// Drains the kernel's queue, which is bounded.
        pub(crate) fn poll(&mut self) {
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

        pub(crate) fn finish(mut self) -> Option<Accesses> {
            self.poll();
            self.accesses
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(crate) struct Watch;

    impl Watch {
        pub(crate) fn start(_: &std::path::Path, _: &crate::file_list::FileList) -> Option<Self> {
            None
        }

        pub(crate) fn poll(&mut self) {}

        pub(crate) fn finish(self) -> Option<super::Accesses> {
            None
        }
    }
}
