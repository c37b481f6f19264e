//! Keeps copies of a slot's files and folders, and restores only what differs from them.
//!
//! A file is known to equal its copy by its inode and its ctime, which every write updates and no job can set.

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

use counterfoil_model::log::OrLog;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Result;
use crate::disk::{self, remove, walk};
use crate::error::At;

/// A rewritten file up to this size is compared with its copy, since tools rewrite their settings unchanged.
const COMPARED_BYTES: u64 = 64 << 10;

/// Identifies a file's copy, or a manifest. None is ever reused.
pub(super) type FileId = u64;
/// The inode, and the seconds and nanoseconds of its last change.
type Stamp = (u64, i64, i64);
/// A file, or a folder with all its content, by paths from the slot. A folder comes before its content.
type Manifest = Vec<(RawPath, Node)>;

/// A path that need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct RawPath(Vec<u8>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Node {
    Folder(u32),
    Link(RawPath),
    /// The copy, the mode, the size, and the modification time in seconds and nanoseconds.
    File(FileId, u32, u64, (i64, i64)),
}

pub(super) struct FileStore {
    slot: PathBuf,
    dir: PathBuf,
    next: FileId,
    /// How the file in the slot looked when it was last known to equal each copy.
    stamps: HashMap<FileId, Stamp>,
    /// The latest ctime among the stamps that this process took.
    newest: Option<(i64, i64)>,
    manifests: HashMap<FileId, Rc<Manifest>>,
}

impl FileStore {
    /// The copies in `dir` of files in `slot`.
    pub(super) fn open(slot: &Path, dir: &Path) -> Self {
        Self {
            slot: slot.to_owned(),
            dir: dir.to_owned(),
            next: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as FileId,
            stamps: disk::read_json(&dir.join("stamps")).unwrap_or_default(),
            newest: None,
            manifests: HashMap::new(),
        }
    }

    /// Copies what differs from the manifest `before`. Also returns whether any name or content differs.
    pub(super) fn save(&mut self, root: &RawPath, before: Option<FileId>) -> Result<(FileId, bool)> {
        let old = before.map(|id| self.manifest(id)).transpose()?.unwrap_or_default();
        let known: HashMap<&RawPath, &Node> = old.iter().map(|(name, node)| (name, node)).collect();
        let folder = self.dir.join("files");
        fs::create_dir_all(&folder).at(&folder)?;
        let (mut manifest, mut differs) = (Manifest::new(), false);
        let slot = self.slot.clone();
        walk(&slot.join(root.path()), &mut |path, metadata| {
            let name = RawPath::within(&slot, path);
            let old_node = known.get(&name).copied();
            let node = if metadata.is_dir() {
                Node::Folder(metadata.mode() & 0o777 | 0o700)
            } else if metadata.is_symlink() {
                Node::Link(RawPath(fs::read_link(path).at(path)?.into_os_string().into_vec()))
            } else if metadata.is_file() {
                let copy = self.copy_of(path, metadata, old_node).at(path)?;
                differs |= !matches!(old_node, Some(Node::File(old, ..)) if *old == copy);
                file_node(copy, metadata)
            } else {
                return Ok(false);
            };
            differs |= !metadata.is_file() && old_node != Some(&node);
            manifest.push((name, node));
            Ok(true)
        })?;
        manifest.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(id) = before.filter(|_| manifest == *old) {
            return Ok((id, false));
        }
        differs |= manifest.len() != old.len();
        let id = self.new_id();
        disk::write_json(&folder, &id.to_string(), &manifest)?;
        self.manifests.insert(id, manifest.into());
        Ok((id, differs))
    }

    fn copy_of(&mut self, path: &Path, metadata: &Metadata, old_node: Option<&Node>) -> io::Result<FileId> {
        if let Some(&Node::File(id, _, size, _)) = old_node {
            if self.stamps.get(&id) == Some(&stamp(metadata)) {
                return Ok(id);
            }
            if size == metadata.len() && size <= COMPARED_BYTES && fs::read(path)? == fs::read(self.path(id))?
            {
                self.remember(id, metadata);
                return Ok(id);
            }
        }
        let id = self.new_id();
        io::copy(&mut File::open(path)?, &mut File::create_new(self.path(id))?)?;
        self.remember(id, metadata);
        Ok(id)
    }

    /// Restores `root` to its state in the manifest. Its parent folder must exist.
    pub(super) fn restore(&mut self, root: &RawPath, manifest: FileId) -> Result<()> {
        let manifest = self.manifest(manifest)?;
        let mut missing: HashMap<&RawPath, &Node> =
            manifest.iter().map(|(name, node)| (name, node)).collect();
        walk(&self.slot.join(root.path()), &mut |path, metadata| {
            let name = &RawPath::within(&self.slot, path);
            let is_intact = match missing.get(name) {
                Some(&&Node::Folder(mode)) if metadata.is_dir() => {
                    metadata.mode() & 0o7777 == mode
                        || fs::set_permissions(path, Permissions::from_mode(mode)).is_ok()
                }
                Some(Node::Link(target)) => fs::read_link(path).is_ok_and(|found| found == target.path()),
                Some(&node @ &Node::File(id, ..)) => {
                    self.stamps.get(&id) == Some(&stamp(metadata)) && *node == file_node(id, metadata)
                }
                _ => false,
            };
            if is_intact {
                missing.remove(name);
            } else {
                remove(path)?;
            }
            Ok(is_intact)
        })?;
        for (name, node) in manifest.iter().filter(|(name, _)| missing.contains_key(name)) {
            let path = self.slot.join(name.path());
            self.create(&path, node).at(&path)?;
        }
        Ok(())
    }

    fn create(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        match *node {
            Node::Folder(mode) => {
                fs::create_dir(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
            }
            Node::Link(ref target) => symlink(target.path(), path),
            Node::File(id, mode, size, (seconds, nanoseconds)) => {
                let mut created = File::create_new(path)?;
                if io::copy(&mut File::open(self.path(id))?, &mut created)? != size {
                    return Err(io::Error::other("its saved copy is damaged"));
                }
                created.set_permissions(Permissions::from_mode(mode))?;
                let since_epoch = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
                created.set_modified(SystemTime::UNIX_EPOCH + since_epoch)?;
                self.remember(id, &created.metadata()?);
                Ok(())
            }
        }
    }

    /// Waits until the file system's clock has passed every stamp, since a write within the same tick would not show.
    pub(super) fn wait_for_clock(&mut self) -> Result<()> {
        let Some(newest) = self.newest else { return Ok(()) };
        let probe = self.dir.join("clock");
        // The coarsest file systems have a resolution of two seconds.
        for _ in 0..2100 {
            let metadata = fs::write(&probe, ".").and_then(|()| fs::metadata(&probe)).at(&probe)?;
            if (metadata.ctime(), metadata.ctime_nsec()) > newest {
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
    pub(super) fn files(&mut self, manifest: FileId) -> Result<Vec<(PathBuf, u64)>> {
        let manifest = self.manifest(manifest)?;
        let sized = |(name, node): &(RawPath, Node)| match node {
            Node::File(_, _, size, _) => Some((self.slot.join(name.path()), *size)),
            _ => None,
        };
        Ok(manifest.iter().filter_map(sized).collect())
    }

    /// Removes whatever these manifests do not need.
    pub(super) fn retain(&mut self, manifests: HashSet<FileId>) -> Result<()> {
        let mut needed = manifests.clone();
        for id in manifests {
            needed.extend(self.manifest(id)?.iter().filter_map(|(_, node)| match node {
                Node::File(copy, ..) => Some(*copy),
                _ => None,
            }));
        }
        self.stamps.retain(|id, _| needed.contains(id));
        self.manifests.retain(|id, _| needed.contains(id));
        for found in disk::entries(&self.dir.join("files")) {
            let id = found.file_name().to_str().and_then(|name| name.parse().ok());
            if !id.is_some_and(|id| needed.contains(&id)) {
                remove(&found.path())?;
            }
        }
        Ok(())
    }

    fn manifest(&mut self, id: FileId) -> Result<Rc<Manifest>> {
        if !self.manifests.contains_key(&id) {
            self.manifests.insert(id, Rc::new(disk::read_json(&self.path(id))?));
        }
        Ok(self.manifests[&id].clone())
    }

    fn remember(&mut self, id: FileId, metadata: &Metadata) {
        self.stamps.insert(id, stamp(metadata));
        self.newest = self.newest.max(Some((metadata.ctime(), metadata.ctime_nsec())));
    }

    fn new_id(&mut self) -> FileId {
        self.next += 1;
        self.next
    }

    fn path(&self, id: FileId) -> PathBuf {
        self.dir.join("files").join(id.to_string())
    }
}

impl Drop for FileStore {
    /// A stamp that is lost or out of date only costs a copy.
    fn drop(&mut self) {
        if self.newest.is_some() && self.wait_for_clock().or_log("read the clock").is_some() {
            disk::write_json(&self.dir, "stamps", &self.stamps).or_log("save stamps");
        }
    }
}

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

fn file_node(copy: FileId, metadata: &Metadata) -> Node {
    Node::File(copy, metadata.mode() & 0o777, metadata.len(), (metadata.mtime(), metadata.mtime_nsec()))
}

impl RawPath {
    /// `path` is inside `slot`.
    pub(super) fn within(slot: &Path, path: &Path) -> Self {
        Self(path.as_os_str().as_bytes()[slot.as_os_str().len() + 1..].to_vec())
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

impl Serialize for RawPath {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => to.serialize_str(text),
            Err(_) => to.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for RawPath {
    /// A C string can be read from both text and a list of bytes.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        CString::deserialize(from).map(|name| Self(name.into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slot with a saved cache.
    fn saved() -> (tempfile::TempDir, PathBuf, RawPath, FileId) {
        let top = tempfile::tempdir().unwrap();
        let (cache, root) = (top.path().join("slot/cache"), RawPath(b"cache".to_vec()));
        fs::create_dir_all(cache.join("inner")).unwrap();
        for name in ["kept", "edited", "gone", "inner/deep"] {
            fs::write(cache.join(name), "good").unwrap();
        }
        symlink("kept", cache.join("link")).unwrap();
        let (id, differs) = open(&top).save(&root, None).unwrap();
        assert!(differs);
        (top, cache, root, id)
    }

    fn open(top: &tempfile::TempDir) -> FileStore {
        FileStore::open(&top.path().join("slot"), &top.path().join("saved"))
    }

    #[test]
    fn only_what_differs_is_restored_even_if_its_size_and_time_were_forged() {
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
        let restored = fs::metadata(cache.join("edited")).unwrap();
        assert_eq!(restored.modified().unwrap(), edited.modified().unwrap());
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
    fn a_path_need_not_be_utf8() {
        for name in [RawPath(b"caf\xc3\xa9 \"".to_vec()), RawPath(b"\xff".to_vec())] {
            assert_eq!(serde_json::from_slice::<RawPath>(&serde_json::to_vec(&name).unwrap()).unwrap(), name);
        }
    }
}
