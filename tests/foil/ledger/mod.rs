//! The ledger: who may write to it, what counts in it, and that stock tools can check it.

mod actors;
mod derived;
mod forgeries;
mod format;
mod frozen;
mod later_versions;
mod long;
#[cfg(target_os = "linux")]
mod power_cuts;
mod receipts;
mod repeats;
mod roster;
mod writers;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Project, run};

const LEDGER: &str = ".git/foil/ledger.git";
const REF: &str = "refs/heads/ledger";

fn team_folder(project: &Project) -> PathBuf {
    let data = [".local/share", "Library/Application Support"].map(|data| project.home.join(data));
    let teams = data.iter().find_map(|data| fs::read_dir(data.join("counterfoil/teams")).ok());
    teams.unwrap().next().unwrap().unwrap().path()
}

pub fn key_file(project: &Project, name: &str) -> PathBuf {
    let mut keys =
        fs::read_dir(team_folder(project).join("keys")).unwrap().map(|entry| entry.unwrap().path());
    keys.find(|key| key.file_stem().unwrap() == name).unwrap()
}

/// Stock git, in the ledger.
fn git(project: &Project, args: &[&str]) -> String {
    project.git(&[&["--git-dir", LEDGER], args].concat())
}

fn new_key(project: &Project, name: &str, passphrase: &str) -> PathBuf {
    let key = project.outside(name);
    run(project.command("ssh-keygen").args(["-qt", "ed25519", "-a", "1", "-N", passphrase, "-f"]).arg(&key))
        .ok();
    key
}

/// A commit that stock git puts on top of the ledger.
pub struct ManualCommit<'a> {
    pub event: Value,
    pub author: &'a str,
    pub key: Option<PathBuf>,
    /// Files to put in the tree. An empty one is taken out.
    pub files: Vec<(&'a str, &'a str)>,
}

impl<'a> ManualCommit<'a> {
    /// An event that is in order as far as its form goes, signed by its actor.
    pub fn by(project: &Project, actor: &'a str, mut event: Value) -> Self {
        event["v"] = json!(1);
        event["id"] = json!(format!("e-{:016}", project.events()));
        event["actor"] = json!(actor);
        event["time"] = json!(jiff::Timestamp::now());
        Self { event, author: actor, key: Some(key_file(project, actor)), files: Vec::new() }
    }

    pub fn append(&self, project: &Project) -> String {
        let git = |args: &[&str]| {
            let mut command = project.command("git");
            command.env("GIT_DIR", LEDGER).env("GIT_INDEX_FILE", project.outside("index"));
            command.env("GIT_AUTHOR_NAME", self.author).args(["--work-tree", "."]);
            run(command.args(args)).ok().stdout.trim().to_owned()
        };
        git(&["read-tree", REF]);
        for (path, content) in [("event.json", &*self.event.to_string())].iter().chain(&self.files) {
            project.write("../blob", content);
            let entry = format!("100644,{},{path}", git(&["hash-object", "-w", "../blob"]));
            git(&if content.is_empty() {
                vec!["update-index", "--force-remove", path]
            } else {
                vec!["update-index", "--add", "--cacheinfo", &entry]
            });
        }
        let signing = self.key.as_ref().map_or("--no-gpg-sign".into(), |key| format!("-S{}", key.display()));
        let commit = git(&["commit-tree", &signing, "-p", REF, "-m", "made by hand", &git(&["write-tree"])]);
        git(&["update-ref", REF, &commit]);
        commit
    }
}
