//! The bare repository that holds the ledger: its layout, its configuration and its one ref.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::Risk;
use counterfoil_local::paths::read_ref;
use counterfoil_local::{RepoPaths, disk, outside};
use counterfoil_model::error::{Error, ErrorCode, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::FdFlags;

const REF: &str = "refs/heads/ledger";
/// Locked while git packs. It holds the tip that the last packing went up to.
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
const REF_LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub struct Repository {
    pub dir: PathBuf,
}

impl Repository {
    /// Lays the repository out by hand, so that no template, hook or default of the user's gets in.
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
            ["config", "HEAD", "refs", ".", "..", "../.."]
                .iter()
                .try_for_each(|path| disk::sync(&self.dir.join(path)))
        };
        lay_out().at("create", &self.dir)
    }

    /// Lays out a repository that is gone, or has lost a part of its layout. Objects and refs stay.
    pub fn complete(&self, hash: gix::hash::Kind) -> Result<()> {
        let is_whole = ["HEAD", "config", "objects", "refs"].iter().all(|part| self.dir.join(part).exists());
        if is_whole { Ok(()) } else { self.create(hash) }
    }

    /// Whether the ref names a commit, readable or not.
    pub fn has_tip(&self) -> bool {
        self.tip().is_some_and(|tip| gix::ObjectId::from_hex(tip.as_bytes()).is_ok())
    }

    /// What the ref holds, if that is no commit that is here. A ref that is gone holds None.
    pub fn broken_tip(&self) -> Option<Option<String>> {
        let found = self.tip();
        let is_commit = |tip: &str| self.git().commit(tip).is_ok_and(|commit| commit.as_deref() == Some(tip));
        (!found.as_deref().is_some_and(is_commit)).then_some(found)
    }

    /// Gives a repository that has lost its ref one. Any other keeps its own.
    pub fn start_at(&self, paths: &RepoPaths, tip: &str) -> Result<()> {
        let lock_file = paths.store().join("lock");
        let _lock = disk::lock(&lock_file).at("lock", &lock_file)?;
        if self.has_tip() {
            return Ok(());
        }
        self.move_tip(self.tip().as_deref(), tip).and_then(|()| self.sync_tip())
    }

    /// Moves the ref off what [`Self::broken_tip`] found.
    pub fn restart_at(&self, paths: &RepoPaths, found: Option<&str>, tip: &str) -> Result<()> {
        let lock_file = paths.store().join("lock");
        let _lock = disk::lock(&lock_file).at("lock", &lock_file)?;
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

    /// Reads the hash function from the configuration, and mends that after a move or a restore by `git clone`.
    pub fn hash(&self) -> Result<gix::hash::Kind> {
        let path = self.dir.join("config");
        let config = fs::read_to_string(&path).at("read", &path)?;
        let wanted = self.signers_line();
        let changed = match config.lines().find(|line| line.starts_with(SIGNERS_KEY)) {
            Some(line) => (line != wanted).then(|| config.replace(line, &wanted)),
            None => Some(format!("{config}\n{}", self.settings())),
        };
        if let Some(changed) = changed {
            let mended = self.dir.join(format!("config.{}", std::process::id()));
            let _ = disk::create_secret(&mended, changed.as_bytes())
                .and_then(|()| fs::rename(&mended, &path))
                .inspect_err(|_| drop(fs::remove_file(&mended)));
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

    /// As [`Self::move_tip`], where the journal can mend a ref that a power cut leaves empty.
    pub(crate) fn move_journalled_tip(&self, from: Option<&str>, to: &str) -> Result<()> {
        self.replace_tip(from, to, true)
    }

    /// git's lock file is taken as a hard link to a file of ours. One that a kill left behind can
    /// then be told from one that git holds, by its inode, and removed.
    fn replace_tip(&self, from: Option<&str>, to: &str, is_journalled: bool) -> Result<()> {
        let [path, ours, former] = [REF, "next-tip", "last-tip"].map(|name| self.dir.join(name));
        let lock = path.with_extension("lock");
        let inode = |path: &Path| fs::metadata(path).ok().map(|about| about.ino());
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
        outside::step("write the next tip");
        File::create_new(&ours).and_then(write).at("write", &ours)?;
        outside::step("lock the ref");
        let started = Instant::now();
        // Some file systems have no hard links. There a kill can leave the lock for a person to remove.
        let take = || fs::hard_link(&ours, &lock).or_else(|_| File::create_new(&lock).and_then(write));
        while let Err(error) = take() {
            match error.kind() {
                _ if started.elapsed() > REF_LOCK_PATIENCE => return Err(held(&lock, &error)),
                io::ErrorKind::NotFound => {
                    fs::create_dir_all(self.dir.join("refs/heads")).at("create", &lock)?
                }
                io::ErrorKind::AlreadyExists => std::thread::sleep(Duration::from_millis(5)),
                _ => return Err(error).at("create", &lock),
            }
        }
        if self.tip().as_deref() != from {
            let _ = fs::remove_file(&lock);
            return Err(Error::new(
                ErrorCode::LedgerMoved,
                "something other than foil moved the ledger just now",
            )
            .hint("nothing was recorded: run the command again"));
        }
        outside::step("move the ref");
        outside::at_risk(&path, if is_journalled { Risk::UndoneOrEmptied } else { Risk::Undone });
        // ext4 flushes a file that is renamed over another, which costs as much as a sync. After an
        // exchange the lock is the former ref, so that too is given a name of ours.
        if !is_journalled || fs::hard_link(&path, &former).is_err() {
            fs::rename(&lock, &path).at("write", &path)?;
        } else {
            if renameat_with(CWD, &lock, CWD, &path, RenameFlags::EXCHANGE).is_err() {
                fs::rename(&lock, &path).at("write", &path)?;
            } else {
                outside::step("unlock the ref");
                if fs::remove_file(&lock).is_err() {
                    return Ok(());
                }
            }
            let _ = fs::remove_file(&former);
        }
        outside::step("tidy up after the ref");
        let _ = fs::remove_file(&ours);
        Ok(())
    }

    pub(crate) fn sync_tip(&self) -> Result<()> {
        let paths = [REF, "refs/heads", "packed-refs", "."].map(|path| self.dir.join(path));
        paths.iter().filter(|path| path.exists()).try_for_each(|path| disk::sync(path).at("sync", path))
    }

    pub fn git(&self) -> counterfoil_git::Git {
        counterfoil_git::Git::at(&self.dir).with_env("GIT_DIR", &self.dir)
    }

    /// Has git pack the loose objects in the background. It drops none, reachable or not.
    ///
    /// Git inherits a lock, so one packing runs at a time, and no writer waits for it.
    pub fn pack(&self) {
        let Ok(mut alone) = disk::open(&self.dir.join(PACKING)) else { return };
        if alone.try_lock().is_err() || rustix::io::fcntl_setfd(&alone, FdFlags::empty()).is_err() {
            return;
        }
        let mut noted = String::new();
        let packed = alone
            .read_to_string(&mut noted)
            .ok()
            .and_then(|_| gix::ObjectId::from_hex(noted.as_bytes()).ok());
        let Some(tip) = self.tip().and_then(|tip| gix::ObjectId::from_hex(tip.as_bytes()).ok()) else {
            return;
        };
        let _ = alone.write_all_at(tip.to_string().as_bytes(), 0);
        let git = self.git().with_config("pack.threads", "1").with_config("core.fsync", "pack,pack-metadata");
        let since = packed.map(|packed| format!("^{packed}")).unwrap_or_default();
        let _ =
            git.with_config("alias.foil-pack", PACK).spawn_detached(&["foil-pack", &tip.to_string(), &since]);
    }

    #[cfg(feature = "synthetic")]
    pub fn await_packing(&self) {
        drop(disk::lock(&self.dir.join(PACKING)));
    }

    /// Whatever makes stock git show other history than there is, by its path in the repository.
    pub fn disguises(&self) -> Vec<String> {
        let loose = fs::read_dir(self.dir.join("refs/replace")).into_iter().flatten().flatten();
        let loose = loose.map(|entry| format!("refs/replace/{}", entry.file_name().to_string_lossy()));
        let packed = fs::read_to_string(self.dir.join("packed-refs")).unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split(' ').nth(1));
        let files = ["info/grafts", "shallow"].into_iter().filter(|file| self.dir.join(file).exists());
        loose
            .chain(packed.filter(|name| name.starts_with("refs/replace/")).chain(files).map(str::to_owned))
            .collect()
    }

    pub fn remove_disguise(&self, name: &str) -> Result<()> {
        let path = self.dir.join(name);
        if name.starts_with("refs/") {
            let _ = self.git().run(&["update-ref", "--no-deref", "-d", name]);
        }
        if path.exists() { fs::remove_file(&path).at("remove", &path) } else { Ok(()) }
    }
}

fn held(lock: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::LedgerLocked, format!("cannot take {}: {error}", lock.display()))
        .hint("if no git command is running in the ledger, remove that file")
}
