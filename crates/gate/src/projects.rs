//! The projects in a commit that this machine can run, and the policy that `init` proposes for them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use counterfoil_git::Git;
use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use counterfoil_sandbox::process::Job;
use counterfoil_toolchain::project::{self, Machine, Project};

use crate::Result;
use crate::file_list::FileList;

/// Reads git's objects, and runs nothing of the repository's.
pub fn projects(repo: &Git, commit: Option<&CommitId>) -> Result<Vec<Project>> {
    FileList::of(repo, commit)?.read_with(|tree| project::find(tree, &ThisMachine::default()))
}

/// Values for policy `setup`, `required` and `cache`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyProposal {
    pub setup: Option<String>,
    pub required: Vec<String>,
    pub cache: Vec<String>,
}

impl PolicyProposal {
    /// A wrong guess would block every order. So this leaves out what the machine cannot run, and installs
    /// nothing for tests that no manifest describes.
    pub fn of(repo: &Git, commit: Option<&CommitId>) -> Result<Self> {
        let mut found = projects(repo, commit)?;
        found.retain(|project| {
            project.missing.is_none() && (project.manifest.is_some() || project.setup.is_none())
        });
        Ok(Self {
            setup: project::chain(found.iter().filter_map(|project| Some(&*project.setup.as_ref()?.command))),
            required: project::distinct(found.iter().flat_map(|project| project.tests.clone())),
            cache: project::distinct(found.iter().flat_map(|project| project.cache.clone())),
        })
    }
}

/// The proposal for a checkout's HEAD. It is empty if that cannot be read.
pub fn propose(worktree: &Path) -> PolicyProposal {
    let repo = Git::at(worktree);
    let head = repo.commit("HEAD").or_log("read HEAD").flatten();
    PolicyProposal::of(&repo, head.as_ref()).or_log("look for projects").unwrap_or_default()
}

#[derive(Default)]
struct ThisMachine {
    python_modules: RefCell<HashMap<String, bool>>,
}

impl Machine for ThisMachine {
    fn has_program(&self, name: &str) -> bool {
        let folders = env::var_os("PATH").unwrap_or_default();
        let mut files = env::split_paths(&folders).filter_map(|folder| folder.join(name).metadata().ok());
        files.any(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    }

    fn has_python_module(&self, name: &str) -> bool {
        const IS_FOUND: &str =
            "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
        // This runs outside the sandbox. From `/`, and without `PYTHONPATH`, no file of the repository is imported.
        let job = Job::new("python3", "/").args(["-E", "-B", "-c", IS_FOUND, name]);
        let job = job.timeout(Duration::from_secs(30));
        let ask = || job.envs(env::vars_os()).run().or_log("run python3").is_some_and(|it| it.success());
        *self.python_modules.borrow_mut().entry(name.to_owned()).or_insert_with(ask)
    }
}
