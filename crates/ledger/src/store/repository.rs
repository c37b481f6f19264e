//! The bare repository that holds the ledger: its layout, its configuration and its one ref.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::{self, Risk};
use counterfoil_local::paths::read_ref;
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;
use gix::ObjectId;
use gix::objs::Kind;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::FdFlags;

use super::StoreError;
use super::objects::Objects;

/// For git commands that read the whole history.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(6 * 3600);
const REF: &str = "refs/heads/ledger";
/// Locked while git packs. It contains the tip at the last packing.
const PACKING: &str = "packing";
/// A geometric repack takes loose objects without their paths, and then finds few good deltas. So the
/// new ones are packed by path first, and it only joins packs and removes what they hold. Temporary
/// files that are a day old were left by a kill.
const PACK: &str = "!f() { git rev-list --objects --ignore-missing $1 $2 -- | \
    nice git pack-objects -q --incremental --non-empty --delta-base-offset objects/pack/pack; \
    nice git repack -d -n -q --geometric=2 --no-write-bitmap-index; \
    find objects -type f -name 'tmp_*' -mtime +0 -exec rm -f {} +; }; f";
const SIGNERS_KEY: &str = "\tallowedSignersFile = ";
/// How long git's own maintenance may keep the ref locked.
const REF_LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Repository {
    pub dir: PathBuf,
}

impl Repository {
    /// Creates the repository without git, so that none of the user's templates, hooks or defaults apply.
    pub fn create(&self, hash: gix::hash::Kind) -> Result<()> {
        let format = match hash {
            gix::hash::Kind::Sha1 => "\trepositoryformatversion = 0\n",
            _ => "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        };
        let config = format!("[core]\n\tbare = true\n{format}{}", self.settings());
        let lay_out = || {
            for folder in ["objects/pack", "objects/info", "refs/heads"] {
                fs::create_dir_all(self.dir.join(folder))?;
            }
            fs::write(self.dir.join("config"), config)?;
            fs::write(self.dir.join("HEAD"), format!("ref: {REF}\n"))?;
            let synced = ["config", "HEAD", "refs", ".", "..", "../.."];
            synced.iter().try_for_each(|path| disk::sync(&self.dir.join(path)))
        };
        lay_out().at("create", &self.dir)
    }

    /// Recreates any missing part of the layout. Objects and refs are kept.
    pub fn complete(&self, hash: gix::hash::Kind) -> Result<()> {
        let is_intact = ["HEAD", "config", "objects", "refs"].iter().all(|part| self.dir.join(part).exists());
        if is_intact { Ok(()) } else { self.create(hash) }
    }

    /// Whether the ref names a commit, readable or not.
    pub fn has_tip(&self) -> bool {
        self.tip_id().is_some()
    }

    fn tip_id(&self) -> Option<ObjectId> {
        ObjectId::from_hex(self.tip()?.as_bytes()).ok()
    }

    /// The ref's value, unless it names a commit that exists here. A missing ref gives `Some(None)`.
    pub fn broken_tip(&self) -> Option<Option<String>> {
        let found = self.tip();
        let is_commit = |tip: &str| self.git().commit(tip).is_ok_and(|commit| commit.as_deref() == Some(tip));
        (!found.as_deref().is_some_and(is_commit)).then_some(found)
    }

    /// Sets the ref, unless the repository already has one.
    pub fn start_at(&self, paths: &RepoPaths, tip: &str) -> Result<()> {
        let _lock = paths.lock_ledger()?;
        if self.has_tip() {
            return Ok(());
        }
        self.move_tip(self.tip().as_deref(), tip).and_then(|()| self.sync_tip())
    }

    /// Moves the ref away from the value that [`Self::broken_tip`] found.
    pub fn restart_at(&self, paths: &RepoPaths, found: Option<&str>, tip: &str) -> Result<()> {
        let _lock = paths.lock_ledger()?;
        self.move_tip(found, tip).and_then(|()| self.sync_tip())
    }

    fn settings(&self) -> String {
        format!(
            "[core]\n\tuseReplaceRefs = false\n[gc]\n\tauto = 0\n\tpruneExpire = never\n\
             [gpg]\n\tformat = ssh\n[gpg \"ssh\"]\n{}\n",
            self.signers_line()
        )
    }

    pub(crate) fn signers_file(&self) -> PathBuf {
        self.dir.join("allowed_signers")
    }

    fn signers_line(&self) -> String {
        let path = self.signers_file().to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        format!("{SIGNERS_KEY}\"{}\"", path.replace('\n', "\\n"))
    }

    /// Reads the hash function from the configuration, and fixes the configuration after a move or a `git
    /// clone`.
    pub fn hash(&self) -> Result<gix::hash::Kind> {
        let path = self.dir.join("config");
        let config = fs::read_to_string(&path).at("read", &path)?;
        let wanted = self.signers_line();
        let changed = match config.lines().find(|line| line.starts_with(SIGNERS_KEY)) {
            Some(line) => (line != wanted).then(|| config.replace(line, &wanted)),
            None => Some(format!("{config}\n{}", self.settings())),
        };
        if let Some(changed) = changed {
            let temporary = self.dir.join(format!("config.{}", std::process::id()));
            disk::create_secret(&temporary, changed.as_bytes())
                .and_then(|()| fs::rename(&temporary, &path))
                .inspect_err(|_| disk::discard(&temporary))
                .or_log("update the ledger's configuration");
        }
        let is_sha256 = config.lines().any(|line| line.trim().eq_ignore_ascii_case("objectformat = sha256"));
        Ok(if is_sha256 { gix::hash::Kind::Sha256 } else { gix::hash::Kind::Sha1 })
    }

    pub fn tip(&self) -> Option<String> {
        read_ref(&self.dir, REF)
    }

    /// Moves the ref, which is durable only once it is synced. The caller holds the ledger's lock.
    pub fn move_tip(&self, from: Option<&str>, to: &str) -> Result<()> {
        self.replace_tip(from, to, false)
    }

    /// Like [`Self::move_tip`], when the journal can restore a ref that a power cut leaves empty.
    pub(crate) fn move_journalled_tip(&self, from: Option<&str>, to: &str) -> Result<()> {
        self.replace_tip(from, to, true)
    }

    /// Takes git's lock file as a hard link to our own file. A lock that a killed process left can then be
    /// distinguished by its inode from one that git holds, and removed.
    fn replace_tip(&self, from: Option<&str>, to: &str, is_journalled: bool) -> Result<()> {
        let [path, ours, former] = [REF, "next-tip", "last-tip"].map(|name| self.dir.join(name));
        let lock = path.with_extension("lock");
        let inode = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.ino());
        for left in [&ours, &former].into_iter().filter(|left| left.exists()) {
            if inode(left) == inode(&lock) {
                fs::remove_file(&lock).at("remove", &lock)?;
            }
            fs::remove_file(left).at("remove", left)?;
        }
        let write = |mut file: File| {
            file.write_all(format!("{to}\n").as_bytes())?;
            if is_journalled { Ok(()) } else { file.sync_data() }
        };
        outside::crash_point("write the next tip");
        File::create_new(&ours).and_then(write).at("write", &ours)?;
        outside::crash_point("lock the ref");
        let started = Instant::now();
        // Some file systems have no hard links. There a kill can leave the lock for a person to remove.
        let take = || fs::hard_link(&ours, &lock).or_else(|_| File::create_new(&lock).and_then(write));
        while let Err(error) = take() {
            match error.kind() {
                _ if started.elapsed() > REF_LOCK_TIMEOUT => {
                    return Err(StoreError::RefLocked { path: lock, source: error }.into());
                }
                io::ErrorKind::NotFound => {
                    fs::create_dir_all(self.dir.join("refs/heads")).at("create", &lock)?
                }
                io::ErrorKind::AlreadyExists => std::thread::sleep(Duration::from_millis(5)),
                _ => return Err(error).at("create", &lock),
            }
        }
        if self.tip().as_deref() != from {
            disk::discard(&lock);
            return Err(StoreError::RefMoved.into());
        }
        outside::crash_point("move the ref");
        outside::at_risk(&path, if is_journalled { Risk::UndoneOrEmptied } else { Risk::Undone });
        // ext4 flushes a file that is renamed over another, which costs as much as a sync. After an
        // exchange the lock is the former ref, so that too is given a name of ours.
        if !is_journalled || fs::hard_link(&path, &former).is_err() {
            fs::rename(&lock, &path).at("write", &path)?;
        } else {
            if renameat_with(CWD, &lock, CWD, &path, RenameFlags::EXCHANGE).is_err() {
                fs::rename(&lock, &path).at("write", &path)?;
            } else {
                outside::crash_point("unlock the ref");
                if fs::remove_file(&lock).is_err() {
                    return Ok(());
                }
            }
            disk::discard(&former);
        }
        outside::crash_point("tidy up after the ref");
        disk::discard(&ours);
        Ok(())
    }

    pub(crate) fn sync_tip(&self) -> Result<()> {
        let paths = [REF, "refs/heads", "packed-refs", "."].map(|path| self.dir.join(path));
        paths.iter().filter(|path| path.exists()).try_for_each(|path| disk::sync(path).at("sync", path))
    }

    pub fn git(&self) -> counterfoil_git::Git {
        counterfoil_git::Git::at(&self.dir).with_env("GIT_DIR", &self.dir)
    }

    /// Starts packing the loose objects in the background. No object is dropped, reachable or not.
    ///
    /// Git inherits a lock, so one packing runs at a time, and no writer waits for it.
    pub fn pack(&self) {
        let Ok(mut lock) = disk::open(&self.dir.join(PACKING)) else { return };
        if lock.try_lock().is_err() || rustix::io::fcntl_setfd(&lock, FdFlags::empty()).is_err() {
            return;
        }
        let mut last_tip = String::new();
        lock.read_to_string(&mut last_tip).or_log("read the packed tip");
        let packed = ObjectId::from_hex(last_tip.as_bytes()).ok();
        let Some(tip) = self.tip_id() else { return };
        lock.write_all_at(tip.to_string().as_bytes(), 0).or_log("record the packed tip");
        let git = self.git().with_config("pack.threads", "1").with_config("core.fsync", "pack,pack-metadata");
        let since = packed.map(|packed| format!("^{packed}")).unwrap_or_default();
        git.with_config("alias.foil-pack", PACK)
            .spawn_detached(&["foil-pack", &tip.to_string(), &since])
            .or_log("start packing");
    }

    #[cfg(feature = "synthetic")]
    pub fn await_packing(&self) {
        drop(disk::lock(&self.dir.join(PACKING)));
    }

    /// Copies from `source` the objects that are unreadable here and not `excluded`, and returns their count.
    /// No ref moves. `source` must be on the same file system.
    pub fn copy_lost_objects(&self, source: &Self, excluded: &[String]) -> Result<usize> {
        let objects = Objects::open(&self.dir, self.hash()?)?.in_bulk()()?;
        let git = source.git().with_timeout(LONG_TIMEOUT).with_config("core.fsync", "pack,pack-metadata");
        let format = "--batch-check=%(objectname) %(objecttype)";
        let listing = git.line(&["cat-file", "--batch-all-objects", "--unordered", format])?;
        let mut lost = Vec::new();
        for (hex, kind) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let (id, kind) = (objects.id(hex)?, Kind::from_bytes(kind.as_bytes()).unwrap_or(Kind::Tag));
            if objects.read(id, kind).is_err() && !excluded.iter().any(|id| id == hex) {
                lost.push(id);
            }
        }
        if lost.is_empty() {
            return Ok(0);
        }
        // Git names a pack for its content, and would keep a damaged one that has the same name.
        let packs = self.dir.join("objects/pack");
        let name = packs.join(format!("pack-{}", counterfoil_model::id::hex(&outside::random::<4>()?)));
        let wanted: String = lost.iter().map(|id| format!("{id}\n")).collect();
        fs::create_dir_all(&packs).at("create", &packs)?;
        let pack = ["pack-objects", "-q", "--delta-base-offset", &name.to_string_lossy()];
        git.run_with_input(&pack, wanted.as_bytes())?;
        disk::sync(&packs).at("sync", &packs)?;
        lost.iter().for_each(|id| disk::discard(&objects.path(*id)));
        Ok(lost.len())
    }

    /// The replace refs, grafts and shallow files that make git show a different history, by path in the
    /// repository.
    pub fn history_overrides(&self) -> Vec<String> {
        let loose = fs::read_dir(self.dir.join("refs/replace")).into_iter().flatten().flatten();
        let loose = loose.map(|entry| format!("refs/replace/{}", entry.file_name().to_string_lossy()));
        let packed = fs::read_to_string(self.dir.join("packed-refs")).unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split(' ').nth(1));
        let files = ["info/grafts", "shallow"].into_iter().filter(|file| self.dir.join(file).exists());
        let packed = packed.filter(|name| name.starts_with("refs/replace/"));
        loose.chain(packed.chain(files).map(str::to_owned)).collect()
    }

    pub fn remove_history_override(&self, name: &str) -> Result<()> {
        let path = self.dir.join(name);
        if name.starts_with("refs/") {
            self.git().run(&["update-ref", "--no-deref", "-d", name]).or_log("delete a replace ref");
        }
        if path.exists() { fs::remove_file(&path).at("remove", &path) } else { Ok(()) }
    }
}
