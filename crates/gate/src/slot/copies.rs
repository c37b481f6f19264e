//! Keeps copies of files and folders of a slot, and puts back just what differs from them.
//!
//! A file is known to equal its copy by its inode and its time of last change, which every write
//! renews and no job can set. These walks run outside the sandbox, so they follow no link.

use std::collections::{HashMap, HashSet};
use std::ffi::{CString, OsStr};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sweep::{make_usable, remove};
use crate::error::At;
use crate::{Error, logs};

/// A file up to this size that was written anew is compared with its copy, since tools rewrite their settings.
const COMPARED_BYTES: u64 = 64 << 10;

/// Names a file's copy, or a manifest. None is ever given twice.
pub(super) type Id = u64;
/// The inode, and the seconds and nanoseconds of its last change.
type Stamp = (u64, i64, i64);
/// A file or a folder with all that is in it, by paths from the slot. A folder comes before its content.
type Manifest = Vec<(Name, Node)>;

/// A path that need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Name(Vec<u8>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Node {
    Folder(u32),
    Link(Name),
    /// The copy, the mode, the size, and the seconds and nanoseconds that build tools go by.
    File(Id, u32, u64, (i64, i64)),
}

pub(super) struct Copies {
    slot: PathBuf,
    dir: PathBuf,
    next: Id,
    /// How the file in the slot looked when it was last known to equal each copy.
    stamps: HashMap<Id, Stamp>,
    /// The latest change among the stamps that this process took.
    newest: Option<(i64, i64)>,
    manifests: HashMap<Id, Rc<Manifest>>,
}

impl Copies {
    /// The copies in `dir` of files in `slot`.
    pub(super) fn open(slot: &Path, dir: &Path) -> Self {
        let stamps = fs::read(dir.join("stamps")).ok().and_then(|text| serde_json::from_slice(&text).ok());
        Self {
            slot: slot.to_owned(),
            dir: dir.to_owned(),
            next: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as Id,
            stamps: stamps.unwrap_or_default(),
            newest: None,
            manifests: HashMap::new(),
        }
    }

    /// Copies what differs from the manifest `before`. Also says whether any name or content does.
    pub(super) fn save(&mut self, root: &Name, before: Option<Id>) -> Result<(Id, bool), Error> {
        let old = before.map(|id| self.manifest(id)).transpose()?.unwrap_or_default();
        let known: HashMap<&Name, &Node> = old.iter().map(|(name, node)| (name, node)).collect();
        let folder = self.dir.join("files");
        fs::create_dir_all(&folder).at(&folder)?;
        let (mut manifest, mut differs) = (Manifest::new(), false);
        walk(&self.slot.clone(), root, &mut |name, path, about| {
            let was = known.get(name).copied();
            let node = if about.is_dir() {
                Node::Folder(about.mode() & 0o777 | 0o700)
            } else if about.is_symlink() {
                Node::Link(Name(fs::read_link(path).at(path)?.into_os_string().into_vec()))
            } else if about.is_file() {
                let copy = self.copy_of(path, about, was).at(path)?;
                differs |= !matches!(was, Some(Node::File(old, ..)) if *old == copy);
                file(copy, about)
            } else {
                return Ok(false);
            };
            differs |= !about.is_file() && was != Some(&node);
            manifest.push((name.clone(), node));
            Ok(true)
        })?;
        manifest.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(id) = before.filter(|_| manifest == *old) {
            return Ok((id, false));
        }
        differs |= manifest.len() != old.len();
        let id = self.new_id();
        let text = serde_json::to_vec(&manifest).map_err(io::Error::from).at(&folder)?;
        logs::write_private(&folder, &id.to_string(), &text)?;
        self.manifests.insert(id, manifest.into());
        Ok((id, differs))
    }

    fn copy_of(&mut self, path: &Path, about: &Metadata, was: Option<&Node>) -> io::Result<Id> {
        let id = match was {
            Some(&Node::File(id, ..)) if self.stamps.get(&id) == Some(&stamp(about)) => return Ok(id),
            Some(&Node::File(id, _, size, _))
                if size == about.len()
                    && size <= COMPARED_BYTES
                    && fs::read(path)? == fs::read(self.path(id))? =>
            {
                id
            }
            _ => {
                let id = self.new_id();
                io::copy(&mut File::open(path)?, &mut File::create_new(self.path(id))?)?;
                id
            }
        };
        self.note(id, about);
        Ok(id)
    }

    /// Makes `root` what it was when the manifest was made. The folder above it must exist.
    pub(super) fn restore(&mut self, root: &Name, manifest: Id) -> Result<(), Error> {
        let manifest = self.manifest(manifest)?;
        let mut missing: HashMap<&Name, &Node> = manifest.iter().map(|(name, node)| (name, node)).collect();
        walk(&self.slot, root, &mut |name, path, about| {
            let is_sound = match missing.get(name) {
                Some(&&Node::Folder(mode)) if about.is_dir() => {
                    about.mode() & 0o7777 == mode
                        || fs::set_permissions(path, Permissions::from_mode(mode)).is_ok()
                }
                Some(Node::Link(target)) => fs::read_link(path).is_ok_and(|found| found == target.path()),
                Some(&node @ &Node::File(id, ..)) => {
                    self.stamps.get(&id) == Some(&stamp(about)) && *node == file(id, about)
                }
                _ => false,
            };
            if is_sound {
                missing.remove(name);
            } else {
                remove(path)?;
            }
            Ok(is_sound)
        })?;
        for (name, node) in manifest.iter().filter(|(name, _)| missing.contains_key(name)) {
            let path = self.slot.join(name.path());
            self.put(&path, node).at(&path)?;
        }
        Ok(())
    }

    fn put(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        match *node {
            Node::Folder(mode) => {
                fs::create_dir(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
            }
            Node::Link(ref target) => symlink(target.path(), path),
            Node::File(id, mode, size, (seconds, nanoseconds)) => {
                let mut made = File::create_new(path)?;
                if io::copy(&mut File::open(self.path(id))?, &mut made)? != size {
                    return Err(io::Error::other("its saved copy is damaged"));
                }
                made.set_permissions(Permissions::from_mode(mode))?;
                let since_epoch = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
                made.set_modified(SystemTime::UNIX_EPOCH + since_epoch)?;
                self.note(id, &made.metadata()?);
                Ok(())
            }
        }
    }

    /// Waits until the file system's clock has passed every stamp, since a write within the same tick would not show.
    pub(super) fn settle(&mut self) -> Result<(), Error> {
        let Some(newest) = self.newest else { return Ok(()) };
        let probe = self.dir.join("clock");
        // The coarsest file systems count in two seconds.
        for _ in 0..2100 {
            let about = fs::write(&probe, ".").and_then(|()| fs::metadata(&probe)).at(&probe)?;
            if (about.ctime(), about.ctime_nsec()) > newest {
                return Ok(());
            }
            sleep(Duration::from_millis(1));
        }
        // The clock was set back, so the stamps prove nothing.
        self.stamps.clear();
        self.newest = Some((0, 0));
        Ok(())
    }

    /// The regular files of a manifest, with their sizes.
    pub(super) fn files(&mut self, manifest: Id) -> Result<Vec<(PathBuf, u64)>, Error> {
        let sized = |(name, node): &(Name, Node)| match node {
            Node::File(_, _, size, _) => Some((self.slot.join(name.path()), *size)),
            _ => None,
        };
        let found = self.read_manifest(manifest)?.iter().filter_map(sized).collect();
        Ok(found)
    }

    /// Removes whatever these manifests do not need.
    pub(super) fn retain(&mut self, manifests: HashSet<Id>) -> Result<(), Error> {
        let mut needed = manifests.clone();
        for id in manifests {
            needed.extend(self.manifest(id)?.iter().filter_map(|(_, node)| match node {
                Node::File(copy, ..) => Some(*copy),
                _ => None,
            }));
        }
        self.stamps.retain(|id, _| needed.contains(id));
        self.manifests.retain(|id, _| needed.contains(id));
        for found in fs::read_dir(self.dir.join("files")).into_iter().flatten().flatten() {
            let id = found.file_name().to_str().and_then(|name| name.parse().ok());
            if !id.is_some_and(|id| needed.contains(&id)) {
                remove(&found.path())?;
            }
        }
        Ok(())
    }

    fn manifest(&mut self, id: Id) -> Result<Rc<Manifest>, Error> {
        let manifest = self.read_manifest(id)?;
        self.manifests.insert(id, manifest.clone());
        Ok(manifest)
    }

    fn read_manifest(&self, id: Id) -> Result<Rc<Manifest>, Error> {
        if let Some(manifest) = self.manifests.get(&id) {
            return Ok(manifest.clone());
        }
        let path = self.path(id);
        fs::read(&path).and_then(|text| Ok(Rc::new(serde_json::from_slice(&text)?))).at(&path)
    }

    fn note(&mut self, id: Id, about: &Metadata) {
        self.stamps.insert(id, stamp(about));
        self.newest = self.newest.max(Some((about.ctime(), about.ctime_nsec())));
    }

    fn new_id(&mut self) -> Id {
        self.next += 1;
        self.next
    }

    fn path(&self, id: Id) -> PathBuf {
        self.dir.join("files").join(id.to_string())
    }
}

impl Drop for Copies {
    /// A stamp that is lost or out of date only costs a copy.
    fn drop(&mut self) {
        if self.newest.is_some()
            && self.settle().is_ok()
            && let Ok(text) = serde_json::to_vec(&self.stamps)
        {
            let _ = logs::write_private(&self.dir, "stamps", &text);
        }
    }
}

fn stamp(about: &Metadata) -> Stamp {
    (about.ino(), about.ctime(), about.ctime_nsec())
}

fn file(copy: Id, about: &Metadata) -> Node {
    Node::File(copy, about.mode() & 0o777, about.len(), (about.mtime(), about.mtime_nsec()))
}

type Visit<'v> = dyn FnMut(&Name, &Path, &Metadata) -> Result<bool, Error> + 'v;

/// Visits `root`, if it exists, and what is in each folder for which `visit` says true.
pub(super) fn walk(slot: &Path, root: &Name, visit: &mut Visit) -> Result<(), Error> {
    let path = slot.join(root.path());
    let mut folders = match fs::symlink_metadata(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => {
            let about = found.at(&path)?;
            Vec::from_iter((visit(root, &path, &about)? && about.is_dir()).then(|| root.clone()))
        }
    };
    while let Some(folder) = folders.pop() {
        let dir = slot.join(folder.path());
        for found in make_usable(&dir).and_then(|_| fs::read_dir(&dir)).at(&dir)? {
            let found = found.at(&dir)?;
            let (path, about) = (found.path(), found.metadata().at(&dir)?);
            let name = Name([&folder.0, &b"/"[..], found.file_name().as_bytes()].concat());
            if visit(&name, &path, &about)? && about.is_dir() {
                folders.push(name);
            }
        }
    }
    Ok(())
}

impl Name {
    pub(super) fn within(slot: &Path, path: &Path) -> Self {
        Self(path.strip_prefix(slot).unwrap_or(path).as_os_str().as_bytes().to_vec())
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => to.serialize_str(text),
            Err(_) => to.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    /// A C string is read from text and from a list of bytes alike.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        CString::deserialize(from).map(|name| Self(name.into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slot with a saved cache.
    fn saved() -> (tempfile::TempDir, PathBuf, Name, Id) {
        let top = tempfile::tempdir().unwrap();
        let (cache, root) = (top.path().join("slot/cache"), Name(b"cache".to_vec()));
        fs::create_dir_all(cache.join("inner")).unwrap();
        for name in ["kept", "edited", "gone", "inner/deep"] {
            fs::write(cache.join(name), "good").unwrap();
        }
        symlink("kept", cache.join("link")).unwrap();
        let (id, differs) = open(&top).save(&root, None).unwrap();
        assert!(differs);
        (top, cache, root, id)
    }

    fn open(top: &tempfile::TempDir) -> Copies {
        Copies::open(&top.path().join("slot"), &top.path().join("saved"))
    }

    #[test]
    fn only_what_differs_is_put_back_even_if_its_size_and_time_were_forged() {
        let (top, cache, root, id) = saved();
        let [kept, edited] = ["kept", "edited"].map(|name| fs::metadata(cache.join(name)).unwrap());
        fs::write(cache.join("edited"), "evil").unwrap();
        File::open(cache.join("edited")).unwrap().set_modified(edited.modified().unwrap()).unwrap();
        fs::write(cache.join("added"), "evil").unwrap();
        fs::rename(cache.join("inner"), top.path().join("outside")).unwrap();
        fs::write(top.path().join("outside/deep"), "precious").unwrap();
        symlink(top.path().join("outside"), cache.join("inner")).unwrap();
        ["gone", "link"].iter().for_each(|name| fs::remove_file(cache.join(name)).unwrap());
        symlink("added", cache.join("link")).unwrap();

        open(&top).restore(&root, id).unwrap();
        for name in ["kept", "edited", "gone", "inner/deep", "link"] {
            assert_eq!(fs::read_to_string(cache.join(name)).unwrap(), "good", "{name}");
        }
        assert!(!cache.join("added").exists());
        assert_eq!(fs::read_to_string(top.path().join("outside/deep")).unwrap(), "precious");
        assert_eq!(stamp(&fs::metadata(cache.join("kept")).unwrap()), stamp(&kept));
        assert_eq!(
            fs::metadata(cache.join("edited")).unwrap().modified().unwrap(),
            edited.modified().unwrap()
        );
    }

    #[test]
    fn only_new_content_is_copied_and_what_no_manifest_needs_is_removed() {
        let (top, cache, root, first) = saved();
        let count = || fs::read_dir(top.path().join("saved/files")).unwrap().count();
        let mut copies = open(&top);
        assert_eq!(copies.save(&root, Some(first)).unwrap(), (first, false));
        fs::write(cache.join("kept"), "good").unwrap();
        assert!(!copies.save(&root, Some(first)).unwrap().1);
        fs::write(cache.join("edited"), "else").unwrap();
        let (second, differs) = copies.save(&root, Some(first)).unwrap();
        copies.retain([first, second].into()).unwrap();
        assert_eq!((differs, count()), (true, 2 + 5));
        copies.retain([second].into()).unwrap();
        assert_eq!(count(), 1 + 4);
    }

    #[test]
    fn a_name_need_not_be_text() {
        for name in [Name(b"caf\xc3\xa9 \"".to_vec()), Name(b"\xff".to_vec())] {
            assert_eq!(serde_json::from_slice::<Name>(&serde_json::to_vec(&name).unwrap()).unwrap(), name);
        }
    }
}
