//! Sees which tracked files a job opens, and which folders it lists. Only Linux tells.

use std::collections::BTreeSet;

/// Paths from the repository's root, which is the empty one.
#[derive(Default)]
pub(crate) struct Seen {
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

    use super::Seen;
    use crate::listing::Listing;

    pub(crate) struct Watch {
        events: OwnedFd,
        folders: HashMap<i32, String>,
        /// None once something may have been missed.
        seen: Option<Seen>,
    }

    impl Watch {
        /// None if the system's limits do not allow it.
        pub(crate) fn start(work: &Path, files: &Listing) -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let wanted = WatchFlags::OPEN | WatchFlags::ACCESS | WatchFlags::MOVED_FROM;
            let watched = |folder: String| {
                Some((inotify::add_watch(&events, work.join(&folder), wanted).ok()?, folder))
            };
            let folders = super::super::folders(files).into_iter().map(watched).collect::<Option<_>>()?;
            Some(Self { events, folders, seen: Some(Seen::default()) })
        }

        /// Empties the system's queue, which is bounded.
        pub(crate) fn poll(&mut self) {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            while let Some(seen) = &mut self.seen {
                let event = match reader.next() {
                    Ok(event) => Some(event),
                    Err(Errno::AGAIN) => return,
                    Err(_) => None,
                };
                // An overflow belongs to no folder.
                let Some((folder, event)) =
                    event.and_then(|event| Some((self.folders.get(&event.wd())?, event)))
                else {
                    return self.seen = None;
                };
                let path = event.file_name().map(|name| match &**folder {
                    "" => name.to_string_lossy().into_owned(),
                    _ => format!("{folder}/{}", name.to_string_lossy()),
                });
                let is = |flag| event.events().contains(flag);
                match path {
                    None if is(ReadFlags::ACCESS) => drop(seen.listed.insert(folder.clone())),
                    Some(path) if !is(ReadFlags::ISDIR) => drop(seen.opened.insert(path)),
                    Some(path)
                        if is(ReadFlags::MOVED_FROM) && self.folders.values().any(|known| *known == path) =>
                    {
                        self.seen = None
                    }
                    _ => {}
                }
            }
        }

        pub(crate) fn finish(mut self) -> Option<Seen> {
            self.poll();
            self.seen
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(crate) struct Watch;

    impl Watch {
        pub(crate) fn start(_: &std::path::Path, _: &crate::listing::Listing) -> Option<Self> {
            None
        }

        pub(crate) fn poll(&mut self) {}

        pub(crate) fn finish(self) -> Option<super::Seen> {
            None
        }
    }
}
