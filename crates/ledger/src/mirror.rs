//! `.foil/`: a copy of the open items for people and `cat`. Nothing ever reads state from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::error::Result;
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::rules::Changes;
use counterfoil_model::team::{Role, Team};
use counterfoil_model::text;

use crate::store::{self, Replayed, Store};
use crate::{index, keys};

const EXCLUDE_LINE: &str = "/.foil/";

pub struct Mirror<'a> {
    pub(crate) paths: &'a RepoPaths,
    pub(crate) store: &'a Store,
}

impl Mirror<'_> {
    fn dir(&self) -> PathBuf {
        self.paths.mirror()
    }

    pub fn exists(&self) -> bool {
        self.dir().join(".git").exists()
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        write_if_changed(&self.dir().join(path), content)
    }

    pub fn rebuild(&self) -> Result<()> {
        // A symlink here could lead anywhere, and the mirror's folders are about to be emptied.
        if self.dir().is_symlink() {
            fs::remove_file(self.dir()).at("remove", &self.dir())?;
        }
        exclude(&self.paths.common, true)?;
        self.write_keys(&self.store.index.head()?.team)?;
        let mut paths = BTreeSet::new();
        self.store.index.each_open(&mut |item| paths.extend(item.paths().into_iter().map(str::to_owned)))?;
        for mailbox in ["inbox", "outbox"] {
            self.sweep(mailbox, &paths);
        }
        self.copy(&paths.iter().map(String::as_str).collect::<Vec<_>>())?;
        let store = self.paths.ledger();
        let relative = store.strip_prefix(self.paths.main().root).map(|inside| Path::new("..").join(inside));
        self.put(".git", format!("gitdir: {}\n", relative.unwrap_or(store).display()).as_bytes())
    }

    /// Removes all but the `kept` files, and follows no link.
    fn sweep(&self, name: &str, kept: &BTreeSet<String>) {
        let (path, inside) = (self.dir().join(name), format!("{name}/"));
        let is_needed = || kept.range(inside.clone()..).next().is_some_and(|path| path.starts_with(&inside));
        let removed = match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_file() && kept.contains(name) => return,
            Ok(metadata) if metadata.is_dir() && is_needed() => {
                for entry in disk::entries(&path) {
                    match entry.file_name().and_then(|name| name.to_str()) {
                        Some(name) => self.sweep(&format!("{inside}{name}"), kept),
                        None => drop(
                            fs::remove_file(&entry)
                                .or_else(|_| fs::remove_dir_all(&entry))
                                .or_log("tidy the mirror"),
                        ),
                    }
                }
                return;
            }
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(&path),
            _ => disk::remove_if_present(&path),
        };
        removed.or_log("clean the mirror");
    }

    /// Copies files out of the ledger. The paths come sorted.
    fn copy(&self, paths: &[&str]) -> Result<()> {
        self.store.each_file(paths, &mut |path, content| {
            let content = match std::str::from_utf8(&content) {
                // `cat` would hand escapes to the terminal.
                Ok(markdown) if path.ends_with(".md") => text::terminal(markdown).as_bytes().to_vec(),
                _ => content,
            };
            self.put(path, &content)
        })
    }

    /// Every key that ever signed is listed, so that stock git accepts old events too.
    pub(crate) fn write_keys(&self, team: &Team) -> Result<()> {
        let mut signers = String::new();
        for member in &team.members {
            for key in member.keys() {
                signers += &format!("{} namespaces=\"git\" {key}\n", store::address(&member.name));
            }
        }
        write_if_changed(&self.store.repository.signers_file(), signers.as_bytes())?;
        self.put("allowed_signers", signers.as_bytes())?;
        team.in_role(Role::Gate).try_for_each(|gate| {
            self.put(&format!("{}.pem", gate.name), keys::pem(&gate.key).unwrap_or_default().as_bytes())
        })
    }

    /// Applies one event that this process wrote. The caller holds the ledger's lock.
    pub(crate) fn apply(&self, before: &[Item], changes: &Changes) -> Result<()> {
        self.catch_up(self.store.take_replayed())?;
        changes.team.as_ref().map_or(Ok(()), |team| self.write_keys(team))?;
        self.update(before, &changes.items)
    }

    /// Applies the replayed events. The caller holds the ledger's lock.
    pub(crate) fn catch_up(&self, replayed: Option<Replayed>) -> Result<()> {
        match replayed {
            _ if !self.exists() => self.rebuild(),
            None => Ok(()),
            Some(Replayed::Many) => self.rebuild(),
            Some(Replayed::Few(touched)) => {
                let (ids, before): (BTreeSet<_>, Vec<_>) = touched.into_iter().unzip();
                let now = ids.iter().filter_map(|id| self.store.index.item(id).transpose());
                self.write_keys(&self.store.index.team()?)?;
                let before: Vec<Item> = before.into_iter().flatten().collect();
                self.update(&before, &now.collect::<Result<Vec<_>>>()?)
            }
        }
    }

    /// Removes the files of `before` that no open item has any more, and adds the new ones.
    fn update(&self, before: &[Item], now: &[Item]) -> Result<()> {
        let shown: BTreeSet<&str> = now.iter().filter(|item| item.is_open()).flat_map(Item::paths).collect();
        let today = index::day(jiff::Timestamp::now());
        for gone in before.iter().flat_map(Item::paths).filter(|path| !shown.contains(path)) {
            let path = self.dir().join(gone);
            // Today's folder stays, since the next message would only create it again.
            let emptied = path.parent().filter(|_| !gone.contains(&today));
            let _ = fs::remove_file(&path).and_then(|()| emptied.map_or(Ok(()), fs::remove_dir));
        }
        let missing: Vec<&str> = shown.into_iter().filter(|path| !self.dir().join(path).exists()).collect();
        self.copy(&missing)
    }

    pub fn status_page(&self) -> PathBuf {
        self.dir().join("STATUS.md")
    }
}

fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    let is_same = fs::metadata(path).is_ok_and(|metadata| metadata.len() == content.len() as u64)
        && fs::read(path).is_ok_and(|found| found == content);
    if is_same { Ok(()) } else { disk::replace(path, content).at("write", path) }
}

pub fn remove(paths: &RepoPaths) -> Result<()> {
    if paths.mirror().exists() {
        fs::remove_dir_all(paths.mirror()).at("remove", &paths.mirror())?;
    }
    exclude(&paths.common, false)
}

/// Adds the mirror to `info/exclude`, or takes it out, leaving the user's lines as they are.
fn exclude(common: &Path, wanted: bool) -> Result<()> {
    let path = common.join("info/exclude");
    let mut content = fs::read(&path).unwrap_or_default();
    let is_ours = |line: &[u8]| line.trim_ascii_end() == EXCLUDE_LINE.as_bytes();
    if content.split(|byte| *byte == b'\n').any(is_ours) == wanted {
        return Ok(());
    }
    if wanted {
        let gap = if content.last().is_some_and(|last| *last != b'\n') { "\n" } else { "" };
        content.extend(format!("{gap}{EXCLUDE_LINE}\n").bytes());
    } else {
        let lines = content.split_inclusive(|byte| *byte == b'\n');
        content = lines.filter(|line| !is_ours(line)).flatten().copied().collect();
    }
    fs::create_dir_all(common.join("info")).and_then(|()| fs::write(&path, content)).at("write", &path)
}
