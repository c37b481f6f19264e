//! The ledger's tree: `event.json`, which each commit replaces, and files, which only accumulate.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use counterfoil_model::error::Result;
use gix::ObjectId;
use gix::objs::Kind;

use super::StoreError;
use super::objects::{Batch, Objects};

pub(crate) const EVENT_FILE: &str = "event.json";
const MAX_DEPTH: usize = 8;

/// A file or a folder in a tree.
#[derive(Clone, Copy)]
struct Entry<'a> {
    name: &'a str,
    is_folder: bool,
    id: ObjectId,
}

impl Entry<'_> {
    /// Git sorts a folder as if its name ended in `/`.
    fn order(&self, other: &Self) -> Ordering {
        let shared = self.name.len().min(other.name.len());
        let next =
            |entry: &Self| entry.name.as_bytes().get(shared).copied().or(entry.is_folder.then_some(b'/'));
        self.name.as_bytes()[..shared]
            .cmp(&other.name.as_bytes()[..shared])
            .then_with(|| next(self).cmp(&next(other)))
    }

    fn path(&self, folder: &str) -> String {
        format!("{folder}{}{}", self.name, if self.is_folder { "/" } else { "" })
    }
}

/// The position of a name among sorted entries. A folder's name ends in `/`.
fn position(entries: &[Entry], key: &str) -> Option<usize> {
    let (name, is_folder) = key.strip_suffix('/').map_or((key, false), |name| (name, true));
    entries.binary_search_by(|entry| entry.order(&Entry { name, is_folder, id: entry.id })).ok()
}

fn content(objects: &Objects, tree: Option<ObjectId>) -> Result<Arc<[u8]>> {
    tree.map_or(Ok(Arc::default()), |tree| objects.read_cached(tree, Kind::Tree))
}

fn parse<'a>(objects: &Objects, data: &'a [u8]) -> Result<Vec<Entry<'a>>> {
    let malformed = || super::damaged("its tree holds something other than plain files and folders");
    let (mut entries, mut has_files) = (Vec::<Entry>::with_capacity(data.len() / 36), false);
    for entry in gix::objs::TreeRefIter::from_bytes(data, objects.hash) {
        let entry = entry.map_err(|_| malformed())?;
        let name = std::str::from_utf8(entry.filename)
            .ok()
            .filter(|name| is_plain_name(name))
            .ok_or_else(malformed)?;
        let is_folder = match entry.mode.kind() {
            gix::objs::tree::EntryKind::Tree if !has_files || position(&entries, name).is_none() => true,
            gix::objs::tree::EntryKind::Blob => false,
            _ => return Err(malformed()),
        };
        let entry = Entry { name, is_folder, id: entry.oid.to_owned() };
        if entries.last().is_some_and(|last| last.order(&entry).is_ge()) {
            return Err(malformed());
        }
        has_files |= !is_folder;
        entries.push(entry);
    }
    Ok(entries)
}

/// Entries by name. A folder's name ends in `/`.
pub fn entries(objects: &Objects, tree: Option<ObjectId>) -> Result<BTreeMap<String, ObjectId>> {
    Ok(parse(objects, &content(objects, tree)?)?.iter().map(|entry| (entry.path(""), entry.id)).collect())
}

/// Ledger paths become paths in the mirror, so they must not escape it or be hidden files.
fn is_plain_name(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub fn find(objects: &Objects, tree: ObjectId, path: &str) -> Result<Option<ObjectId>> {
    let mut at = Some(tree);
    for name in path.split_inclusive('/') {
        let data = content(objects, at)?;
        let entries = parse(objects, &data)?;
        at = position(&entries, name).map(|position| entries[position].id);
    }
    Ok(at)
}

/// Stages the tree that is `tree` with these files put in.
pub fn with_files(
    objects: &Objects,
    batch: &mut Batch,
    tree: Option<ObjectId>,
    files: &[(&str, ObjectId)],
) -> Result<ObjectId> {
    let before = content(objects, tree)?;
    let (mut entries, mut added) = (parse(objects, &before)?, BTreeMap::new());
    let mut folders: BTreeMap<&str, Vec<(&str, ObjectId)>> = BTreeMap::new();
    for &(path, id) in files {
        match (path.find('/'), position(&entries, path)) {
            (Some(slash), _) => folders.entry(&path[..=slash]).or_default().push((&path[slash + 1..], id)),
            (None, Some(position)) if path == EVENT_FILE => entries[position].id = id,
            (None, None) if is_plain_name(path) && !added.contains_key(path) => {
                added.insert(path, Entry { name: path, is_folder: false, id });
            }
            _ => return Err(StoreError::BadPath(path.into()).into()),
        }
    }
    for (folder, files) in folders {
        let position = position(&entries, folder);
        let id = with_files(objects, batch, position.map(|position| entries[position].id), &files)?;
        match position {
            Some(position) => entries[position].id = id,
            None => {
                added.extend([(folder, Entry { name: &folder[..folder.len() - 1], is_folder: true, id })])
            }
        }
    }
    entries.extend(added.into_values());
    entries.sort_by(Entry::order);
    let mut data = Vec::with_capacity(before.len() + 100);
    for Entry { name, is_folder, id } in &entries {
        let mode = if *is_folder { "40000 " } else { "100644 " };
        for part in [mode.as_bytes(), name.as_bytes(), b"\0", id.as_bytes()] {
            data.extend_from_slice(part);
        }
    }
    objects.stage(batch, Kind::Tree, data)
}

/// The files that `new` adds to `old`. An error if it changes or removes any but `event.json`.
///
/// None if more than `max_changes` files and folders differ.
pub(crate) fn additions(
    objects: &Objects,
    old: Option<ObjectId>,
    new: ObjectId,
    max_changes: usize,
) -> Result<Option<BTreeMap<String, ObjectId>>> {
    let (mut added, mut differing) = (BTreeMap::new(), 0);
    let mut pending = vec![(String::new(), old, new)];
    while let Some((folder, old, new)) = pending.pop() {
        if folder.matches('/').count() > MAX_DEPTH {
            return Err(super::damaged("its tree is nested too deeply"));
        }
        let (old, new) = (content(objects, old)?, content(objects, Some(new))?);
        let (mut before, mut removed) = (parse(objects, &old)?.into_iter().peekable(), None);
        for entry in parse(objects, &new)? {
            while let Some(gone) = before.next_if(|was| was.order(&entry).is_lt()) {
                removed.get_or_insert(gone);
            }
            match before.next_if(|was| was.name == entry.name && was.is_folder == entry.is_folder) {
                Some(same) if same.id == entry.id => continue,
                was if entry.is_folder => {
                    pending.push((entry.path(&folder), was.map(|was| was.id), entry.id))
                }
                Some(_) if !(folder.is_empty() && entry.name == EVENT_FILE) => {
                    return Err(super::damaged(format!("it changes {}", entry.path(&folder))));
                }
                _ => drop(added.insert(entry.path(&folder), entry.id)),
            }
            differing += 1;
            if differing > max_changes {
                return Ok(None);
            }
        }
        if let Some(gone) = removed.or(before.next()) {
            return Err(super::damaged(format!("it removes {}", gone.path(&folder))));
        }
    }
    Ok(Some(added))
}
