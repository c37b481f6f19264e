//! The ledger's tree: `event.json`, which each commit replaces, and files, which only accumulate.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::objs::Kind;

use super::objects::{Batch, Objects};
use crate::error::{Error, Result};

pub(crate) const EVENT_FILE: &str = "event.json";
const MAX_DEPTH: usize = 8;

/// Entries by name. A folder's name ends in `/`, which is also the order that git sorts them in.
type Entries = BTreeMap<String, ObjectId>;

pub(super) fn entries(objects: &Objects, tree: Option<ObjectId>) -> Result<Entries> {
    let Some(tree) = tree else { return Ok(Entries::new()) };
    let data = objects.read(tree, Kind::Tree)?;
    let odd = || Error::damaged("its tree holds something other than plain files and folders");
    let mut entries = Entries::new();
    for entry in gix::objs::TreeRefIter::from_bytes(&data, objects.hash) {
        let entry = entry.map_err(|_| odd())?;
        let name =
            std::str::from_utf8(entry.filename).ok().filter(|name| is_plain_name(name)).ok_or_else(odd)?;
        let key = match entry.mode.kind() {
            gix::objs::tree::EntryKind::Tree if !entries.contains_key(name) => format!("{name}/"),
            gix::objs::tree::EntryKind::Blob => name.to_owned(),
            _ => return Err(odd()),
        };
        if entries.last_key_value().is_some_and(|(last, _)| *last >= key) {
            return Err(odd());
        }
        entries.insert(key, entry.oid.to_owned());
    }
    Ok(entries)
}

/// Ledger paths become paths in the mirror, so they can climb nowhere and hide nothing.
fn is_plain_name(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub(crate) fn find(objects: &Objects, tree: ObjectId, path: &str) -> Result<Option<ObjectId>> {
    let mut at = Some(tree);
    for name in path.split_inclusive('/') {
        at = entries(objects, at)?.get(name).copied();
    }
    Ok(at)
}

/// Stages the tree that is `tree` with these files put in.
pub(crate) fn with_files(
    objects: &Objects,
    batch: &mut Batch,
    tree: Option<ObjectId>,
    files: &[(&str, ObjectId)],
) -> Result<ObjectId> {
    let mut entries = entries(objects, tree)?;
    let mut folders: BTreeMap<&str, Vec<(&str, ObjectId)>> = BTreeMap::new();
    for (path, blob) in files {
        match path.find('/') {
            Some(slash) => folders.entry(&path[..=slash]).or_default().push((&path[slash + 1..], *blob)),
            None if !is_plain_name(path)
                || (entries.insert((*path).into(), *blob).is_some() && *path != EVENT_FILE) =>
            {
                return Err(Error::broken("bad-path", format!("{path} cannot be added to the ledger")));
            }
            None => {}
        }
    }
    for (folder, files) in folders {
        let edited = with_files(objects, batch, entries.get(folder).copied(), &files)?;
        entries.insert(folder.into(), edited);
    }
    let mut data = Vec::new();
    for (key, id) in &entries {
        let (mode, name) = key.strip_suffix('/').map_or(("100644 ", &**key), |folder| ("40000 ", folder));
        for part in [mode.as_bytes(), name.as_bytes(), b"\0", id.as_bytes()] {
            data.extend_from_slice(part);
        }
    }
    objects.stage(batch, Kind::Tree, data)
}

/// The files that `new` adds to `old`. An error if it changes or removes any but `event.json`.
pub(crate) fn additions(
    objects: &Objects,
    old: Option<ObjectId>,
    new: ObjectId,
) -> Result<BTreeMap<String, ObjectId>> {
    let mut added = BTreeMap::new();
    let mut pending = vec![(String::new(), old, new)];
    while let Some((folder, old, new)) = pending.pop() {
        if folder.matches('/').count() > MAX_DEPTH {
            return Err(Error::damaged("its tree is nested too deeply"));
        }
        let mut before = entries(objects, old)?;
        for (name, id) in entries(objects, Some(new))? {
            match before.remove(&name) {
                Some(same) if same == id => {}
                was if name.ends_with('/') => pending.push((format!("{folder}{name}"), was, id)),
                Some(_) if !(folder.is_empty() && name == EVENT_FILE) => {
                    return Err(Error::damaged(format!("it changes {folder}{name}")));
                }
                _ => drop(added.insert(format!("{folder}{name}"), id)),
            }
        }
        if let Some(name) = before.keys().next() {
            return Err(Error::damaged(format!("it removes {folder}{name}")));
        }
    }
    Ok(added)
}
