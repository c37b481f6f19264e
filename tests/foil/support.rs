//! A scratch repository with a team, and one way to run a command in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use crate::schemas::check;

pub const FOIL: &str = env!("CARGO_BIN_EXE_foil");

/// `ada` is the operator, and `rex`, `sam` and `winnie` are agents.
pub struct Project {
    scratch: TempDir,
    pub repo: PathBuf,
    pub home: PathBuf,
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// An empty folder and a home, with no repository yet.
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let project = Self { repo: root.join("project"), home: root.join("home"), scratch };
        for folder in [&project.repo, &project.home] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(project.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
            .unwrap();
        project
    }

    /// One commit on `main`, with no ledger yet.
    pub fn repository() -> Self {
        let project = Self::empty();
        project.git(&["init", "-q", "-b", "main"]);
        project.commit(&[("README.md", "A project.\n")]);
        project
    }

    /// One commit on `main`, and a ledger.
    pub fn new() -> Self {
        let project = Self::repository();
        project.foil(&["init", "--operator", "ada", "--agents", "rex,sam,winnie"]).ok();
        project
    }

    /// A path outside the repository.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    /// A program in the repository, with nothing of this process's environment but PATH, and no terminal.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear().stdin(Stdio::null());
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        #[allow(unsafe_code, reason = "setsid is safe to call between fork and exec")]
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
        command
    }

    pub fn foil(&self, args: &[&str]) -> Finished {
        run(self.command(FOIL).args(args))
    }

    pub fn foil_with(&self, variables: &[(&str, &str)], args: &[&str]) -> Finished {
        run(self.command(FOIL).envs(variables.iter().copied()).args(args))
    }

    /// Runs `foil --json --as WHO …`.
    pub fn by(&self, who: &str, args: &[&str]) -> Finished {
        run(self.command(FOIL).args(["--json", "--as", who]).args(args))
    }

    /// Each call has a committer of its own. Git dates commits by the second, so a squash, a rebase or an
    /// amendment could otherwise come out as the very commit that it was made from.
    pub fn git(&self, args: &[&str]) -> String {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let committer = format!("Test {}", CALLS.fetch_add(1, Ordering::Relaxed));
        run(self.command("git").env("GIT_COMMITTER_NAME", committer).args(args)).ok().stdout.trim().into()
    }

    /// Writes a file, by its path from the repository or by an absolute one.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Puts a program outside the repository, and returns a `PATH` that leads to it.
    pub fn install(&self, name: &str, script: &str) -> String {
        let program = self.outside("bin").join(name);
        self.write(&program, script);
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        path_to(program)
    }

    /// Writes and commits files on the current branch, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Work"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Has the operator file an order's text.
    pub fn file(&self, text: &str, options: &[&str]) -> Finished {
        let path = self.outside("order.md");
        self.write(&path, text);
        self.by("ada", &[&["order", path.to_str().unwrap()], options].concat())
    }

    /// Files an order for `rex` to create one file. `more` holds further sections.
    pub fn order(&self, path: &str, more: &str) -> String {
        let text = format!(
            "# Write {path}\nObjective: {path} is there.\nAcceptance:\n- exists: `{path}`\n\nFiles: {path}\n{more}\n"
        );
        self.file(&text, &["--to", "rex"]).id()
    }

    pub fn state(&self, id: &str) -> String {
        self.foil(&["--json", "show", id]).text("state")
    }

    /// How many commits the ledger has, by git's own count.
    pub fn events(&self) -> usize {
        self.git(&["-C", ".git/foil/ledger.git", "rev-list", "--count", "HEAD"]).parse().unwrap()
    }

    /// The codes of the active alarms.
    pub fn alarms(&self) -> Vec<String> {
        self.foil(&["--json", "status"]).ok().codes("alarms")
    }
}

/// This process's `PATH`, after the folder of a program.
pub fn path_to(program: impl AsRef<Path>) -> String {
    format!("{}:{}", program.as_ref().parent().unwrap().display(), std::env::var("PATH").unwrap())
}

/// Runs a command to its end. If it is `foil --json`, its answer has to fit its schema.
pub fn run(command: &mut Command) -> Finished {
    let ran = Finished::from(command.output().unwrap());
    check::promised_by(command).inspect(|schema| check::hold(schema, &ran.stdout));
    ran
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            exit: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, exit: i32) -> Self {
        assert_eq!(self.exit, exit, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// The command could not be carried out, for this reason.
    #[track_caller]
    pub fn fails(self, exit: i32, code: &str) -> Self {
        assert_eq!(self.json()["error"]["code"], code, "{self:#?}");
        self.exits(exit)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> String {
        self.json()[field].as_str().unwrap_or_else(|| panic!("no {field}: {self:#?}")).into()
    }

    #[track_caller]
    pub fn id(self) -> String {
        self.ok().text("id")
    }

    /// The `code` of each entry in a list.
    #[track_caller]
    pub fn codes(&self, list: &str) -> Vec<String> {
        let entries = self.json()[list].as_array().unwrap_or_else(|| panic!("no {list}: {self:#?}")).clone();
        entries.iter().map(|entry| entry["code"].as_str().unwrap().into()).collect()
    }
}
