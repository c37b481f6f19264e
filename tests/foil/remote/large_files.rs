//! Git LFS files travel with the commits that point to them.

use crate::orders::{Steps, reaches, text};
use crate::support::Project;

/// A clone with git-lfs set up. Its remote is a folder, since `git daemon` serves no large files.
fn clone_of(hub: &str) -> Project {
    let project = Project::empty();
    project.git(&["lfs", "install", "--skip-repo"]);
    project.git(&["clone", "-q", hub, "."]);
    project
}

#[test]
#[ignore = "needs git-lfs"]
fn a_large_file_reaches_another_machines_gate_and_every_clone_once_it_lands() {
    let start = Project::repository();
    start.commit(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
    let hub = start.outside("hub.git").display().to_string();
    start.git(&["clone", "-q", "--bare", ".", &hub]);
    let (worker, gate) = (clone_of(&hub), clone_of(&hub));
    worker.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
    worker.by("ada", &["remote", "add", "origin"]).ok();
    let key = gate.foil(&["--json", "join", "origin", "--name", "judge", "--gate"]).ok().text("pubkey");
    worker.by("ada", &["agent", "add", "judge", "--gate", "--pubkey", &key]).ok();
    worker.by("ada", &["agent", "revoke", "gate"]).ok();

    let id = worker.claimed(&text(&["run: `grep -qx weights model.bin`"], "model.bin", ""));
    worker.attempt(&[("model.bin", "weights\n")]);
    assert!(worker.git(&["show", "HEAD:model.bin"]).contains("oid sha256:"));
    worker.submit(&id).exits(3);
    gate.foil(&["gate"]).ok();
    reaches(gate.foil(&["--json", "land", &id]), "landed");
    assert_eq!(std::fs::read_to_string(clone_of(&hub).repo.join("model.bin")).unwrap(), "weights\n");
}
