//! The fuzzer's entry point to the commit and tree readers. It panics if one of them is wrong.

use gix::objs::Kind;

use super::commit::Commit;
use super::objects::{Batch, Objects};
use super::tree::{self, EVENT_FILE};

pub fn fuzz_objects(commit: &[u8], old_tree: &[u8], new_tree: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("objects")).unwrap();
    let (objects, mut batch) =
        (Objects::open(folder.path(), gix::hash::Kind::Sha1).unwrap(), Batch::default());
    let [commit, old, new] = [(Kind::Commit, commit), (Kind::Tree, old_tree), (Kind::Tree, new_tree)]
        .map(|(kind, data)| objects.stage(&mut batch, kind, data.into()).unwrap());
    objects.write(&batch).unwrap();
    if let Ok(commit) = Commit::read(&objects, commit) {
        drop((commit.author(), commit.signing_key()));
    }
    let Ok(Some(added)) = tree::additions(&objects, Some(old), new, usize::MAX) else { return };
    let [before, after] = [old, new].map(|tree| tree::entries(&objects, Some(tree)).unwrap());
    for (name, id) in &before {
        assert!(after.contains_key(name), "{name} was removed unnoticed");
        assert!(name == EVENT_FILE || name.ends_with('/') || after[name] == *id, "{name} changed unnoticed");
    }
    for (name, id) in after.iter().filter(|(name, _)| !name.ends_with('/')) {
        assert_eq!(tree::find(&objects, new, name).unwrap(), Some(*id));
        assert_eq!(added.contains_key(name), before.get(name) != Some(id), "{name}");
    }
}
