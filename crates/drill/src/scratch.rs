//! The drill's repository and team. Its commands inherit nothing but PATH, so the user's own keys,
//! git settings and agent host play no part.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_sandbox::process::Job;
use tempfile::TempDir;

use crate::output::{CommandOutput, SceneResult};

pub(crate) const OPERATOR: &str = "ada";
pub(crate) const AGENTS: [&str; 3] = ["rex", "sam", "winnie"];
pub(crate) const OLD_COURSE: &str = "template: v1\nlessons: 12\n";
pub(crate) const NEW_COURSE: &str = "template: v2\nlessons: 12\n";
const TIMEOUT: Duration = Duration::from_secs(120);

const VALIDATE: &str = "\
# A course is valid when it has lessons, and uses the new template.
grep -q '^lessons: [1-9]' \"courses/$1.md\" || { echo \"course $1 has no lessons\"; exit 1; }
grep -q '^template: v2' \"courses/$1.md\" || { echo \"course $1 uses the old template\"; exit 1; }
";

pub struct DrillRepo {
    pub dir: PathBuf,
    program: PathBuf,
    /// The commands' home, with the gate's slots, which have to be outside the repository.
    home: TempDir,
}

pub(crate) fn failed(action: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::DrillFailed, format!("cannot {action}: {cause}"))
}

impl DrillRepo {
    /// Makes the repository in `dir`, or without one in a new temporary folder.
    pub fn build(dir: Option<&Path>) -> Result<Self> {
        let scratch = |prefix| {
            let made = tempfile::Builder::new().prefix(prefix).tempdir();
            made.map_err(|error| failed("make a temporary folder", error).hint("check TMPDIR"))
        };
        let home = scratch("foil-drill-home-")?;
        let program = std::env::current_exe().map_err(|error| failed("find this program", error))?;
        let dir = match dir {
            Some(dir) => dir.to_owned(),
            None => scratch("foil-drill-")?.keep(),
        };
        let repo = Self { dir: empty_folder(&dir)?, program, home };
        repo.git(&["init", "-q"]).map_err(|error| error.hint("the drill needs git on the PATH"))?;
        repo.git(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
        repo.git(&["config", "user.name", "Drill"])?;
        repo.git(&["config", "user.email", "drill@counterfoil.invalid"])?;
        repo.write("scripts/validate.sh", VALIDATE)?;
        for course in 935..=948 {
            repo.write(&format!("courses/{course}.md"), OLD_COURSE)?;
        }
        repo.commit("Start the catalogue", &[])?;
        repo.run(&["init", "--operator", OPERATOR, "--agents", &AGENTS.join(",")], "")?.ok()?;
        // Every command in the drill is its own, so it can also be played where no sandbox works.
        repo.foil(OPERATOR, &["policy", "set", "require-sandbox", "false"])?.ok()?;
        Ok(repo)
    }

    /// `FOIL_HOME`. These keys sign for nothing but this folder, and go when it does.
    pub fn keys(&self) -> PathBuf {
        self.dir.join(".git/drill-keys")
    }

    fn job(&self, program: impl Into<std::ffi::OsString>) -> Job {
        Job::new(program, &self.dir)
            .envs(["PATH", "TMPDIR"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("HOME", self.home.path())
            .env("FOIL_HOME", self.keys())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .timeout(TIMEOUT)
    }

    pub(crate) fn foil(&self, who: &str, args: &[&str]) -> Result<CommandOutput> {
        self.run(&[args, &["--as", who]].concat(), "")
    }

    /// Runs a command as it would inside the host of an agent.
    pub(crate) fn hosted(&self, agent: &str, args: &[&str]) -> Result<CommandOutput> {
        let answer = run_json(self.job(&self.program).env("FOIL_AGENT", agent), args)?;
        Ok(CommandOutput { command: format!("FOIL_AGENT={agent} {}", answer.command), ..answer })
    }

    /// Sends an event to the hook of Claude Code, in a session of `agent`.
    pub(crate) fn hook(&self, agent: &str, event: &serde_json::Value) -> Result<CommandOutput> {
        let job = self.job(&self.program).env("FOIL_AGENT", agent).stdin(event.to_string());
        let ran = job.args(["hook", "claude"]).run().map_err(|error| failed("run foil", error))?;
        let json = serde_json::from_slice(&ran.stdout).unwrap_or_default();
        Ok(CommandOutput { command: "foil hook claude".into(), exit: ran.exit.unwrap_or(-1), json })
    }

    pub(crate) fn run(&self, args: &[&str], stdin: &str) -> Result<CommandOutput> {
        run_json(self.job(&self.program).stdin(stdin), args)
    }

    pub(crate) fn git(&self, args: &[&str]) -> Result<String> {
        self.git_with_input(args, "")
    }

    pub(crate) fn git_with_input(&self, args: &[&str], stdin: &str) -> Result<String> {
        let ran = self.job("git").args(args).stdin(stdin).run().map_err(|error| failed("run git", error))?;
        if !ran.success() {
            let stderr = one_line(&String::from_utf8_lossy(&ran.stderr), 300);
            return Err(failed(&format!("run git {}", args.join(" ")), stderr));
        }
        Ok(String::from_utf8_lossy(&ran.stdout).trim().into())
    }

    pub(crate) fn write(&self, path: &str, content: &str) -> Result<()> {
        let file = self.dir.join(path);
        let written =
            file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, content));
        written.map_err(|error| failed(&format!("write {path}"), error))
    }

    pub(crate) fn commit(&self, subject: &str, files: &[(&str, &str)]) -> Result<()> {
        files.iter().try_for_each(|(path, content)| self.write(path, content))?;
        self.git(&["add", "-A"])?;
        self.git(&["commit", "-qm", subject]).map(drop)
    }

    /// Every scene starts from a clean checkout of the target.
    pub fn reset(&self) -> Result<()> {
        self.git(&["checkout", "-qf", "main"])?;
        self.git(&["clean", "-qfd"]).map(drop)
    }

    pub(crate) fn file(&self, order: &str) -> Result<CommandOutput> {
        self.run(&["order", "-", "--as", OPERATOR], order)
    }

    /// The operator files an order, and `rex` claims it and starts a branch. Returns its id.
    pub(crate) fn assign(&self, order: &str) -> Result<String> {
        let id = self.file(order)?.id()?;
        self.foil("rex", &["claim", &id])?.ok()?;
        self.git(&["checkout", "-qb", &format!("rex/{id}")])?;
        Ok(id)
    }

    /// `rex` says that an order is done. It has to be stopped with this finding, and stay off the target.
    pub(crate) fn expect_rejected(&self, id: &str, finding: &str) -> Result<SceneResult> {
        let result = self.foil("rex", &["submit", id])?.finding(finding);
        Ok(result.fail_if(self.foil("rex", &["land", id])?.exit == 0, "it landed anyway"))
    }

    pub(crate) fn state(&self, id: &str) -> Result<String> {
        Ok(self.foil(OPERATOR, &["show", id])?.ok()?.state())
    }

    pub(crate) fn status(&self) -> Result<CommandOutput> {
        self.run(&["status", "--check", "--all"], "")
    }
}

fn run_json(job: Job, args: &[&str]) -> Result<CommandOutput> {
    let command = args.iter().fold("foil".to_owned(), |line, arg| format!("{line} {}", shell_word(arg)));
    let ran = job.arg("--json").args(args).run().map_err(|error| failed("run foil", error))?;
    let json = serde_json::from_slice(&ran.stdout).map_err(|_| {
        failed(&format!("read the answer of {command}"), one_line(&String::from_utf8_lossy(&ran.stderr), 300))
    })?;
    Ok(CommandOutput { command, exit: ran.exit.unwrap_or(-1), json })
}

fn empty_folder(dir: &Path) -> Result<PathBuf> {
    let hint = "name a new or empty folder, or none at all";
    let unusable =
        |error| Error::new(ErrorCode::BadFolder, format!("cannot use {}: {error}", dir.display())).hint(hint);
    if fs::create_dir_all(dir).and_then(|()| fs::read_dir(dir)).map_err(unusable)?.next().is_some() {
        return Err(Error::new(ErrorCode::NotEmpty, format!("{} is not empty", dir.display())).hint(hint));
    }
    dir.canonicalize().map_err(unusable)
}

/// The order that most scenes start from. `more` has further Files, and then further sections.
pub(crate) fn course_order(course: u32, more: &str) -> String {
    format!(
        "# Regenerate course {course}\n\n**Objective:** Course {course} uses the new lesson template.\n\n\
         **Acceptance:**\n- It validates. run: `sh scripts/validate.sh {course}`\n\n\
         **Files:**\n- courses/{course}.md\n{more}\n"
    )
}
