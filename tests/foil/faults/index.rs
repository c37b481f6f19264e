//! Damage to the index, as a failing disk does it: the file's time stays the same.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use super::{INDEX, LEDGER, Rng, assert_ledger_valid, project_with_work, query_results};
use crate::orders::{Steps, text};
use crate::support::Project;

const PAGE: usize = 4096;

fn damage(project: &Project, edit: impl FnOnce(&mut [u8])) {
    let path = project.repo.join(INDEX);
    let (mut bytes, file) = (fs::read(&path).unwrap(), File::options().write(true).open(&path).unwrap());
    let time = file.metadata().unwrap().modified().unwrap();
    edit(&mut bytes);
    file.write_all_at(&bytes, 0).and_then(|()| file.set_modified(time)).unwrap();
}

fn replace(bytes: &mut [u8], old: &str, new: &str) {
    let places: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..][..new.len()].copy_from_slice(new.as_bytes()));
}

#[test]
fn damage_that_still_reads_as_data_changes_no_answer() {
    let project = Project::new();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", ""));
    project.submit(&id).exits(1);
    damage(&project, |bytes| replace(bytes, "rejected", "verified"));
    assert_eq!(project.state(&id), "rejected");
    // The row is whole, and a search would no longer find it.
    damage(&project, |bytes| replace(bytes, &id[..8], "o-zzzzzz"));
    assert_eq!(project.state(&id), "rejected");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn damage_to_any_page_changes_no_answer_and_loses_no_write() {
    let ((project, _), mut rng) = (project_with_work(), Rng::new());
    let expected = query_results(&project);
    for page in 0..fs::metadata(project.repo.join(INDEX)).unwrap().len() as usize / PAGE {
        // A page says at its start how many rows it has, and fills from its end.
        let at = [4, PAGE - 5 - rng.below(60)][rng.below(2)];
        damage(&project, |bytes| bytes.get_mut(page * PAGE + at).into_iter().for_each(|byte| *byte ^= 1));
        assert_eq!(query_results(&project), expected, "page {page}");
    }
    let events = project.events();
    project.by("rex", &["send", "sam", "-m", "Hello."]).ok();
    assert_eq!(project.events(), events + 1);
    assert_ledger_valid(&project);
}

#[test]
fn the_index_outlasts_a_lost_object_and_a_repair_that_is_refused() {
    let (project, _) = project_with_work();
    let (expected, index) = (query_results(&project), File::open(project.repo.join(INDEX)).unwrap());
    let id = project.git(&["--git-dir", LEDGER, "rev-parse", "HEAD~:event.json"]);
    fs::remove_file(project.repo.join(LEDGER).join("objects").join(&id[..2]).join(&id[2..])).unwrap();
    project.foil(&["verify"]).exits(1);
    project.by("rex", &["repair"]).fails(1, "operator-only");
    project.foil_with(&[("FOIL_AGENT", "rex")], &["--json", "repair"]).fails(1, "operator-only");
    assert_eq!((query_results(&project), index.metadata().unwrap().nlink()), (expected, 1));
}
