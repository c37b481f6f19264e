//! A repository with a gate beside it, and short ways to write orders.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use counterfoil_gate::{Confinement, Error, Gate, Rules, Work};
use counterfoil_git::Git;
use counterfoil_local::Progress;
use counterfoil_model::id::CommitId;
use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_sandbox::process::Job;
use tempfile::TempDir;

pub struct Project {
    pub top: TempDir,
    pub dir: PathBuf,
    pub base: Option<CommitId>,
    pub rules: Rules,
    /// Everything that the gate has reported as started.
    pub started: RefCell<Vec<String>>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::initialised_with("git init -q -b main", files)
    }

    pub fn initialised_with(init: &str, files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap();
        let dir = top.path().canonicalize().unwrap().join("my repo");
        fs::create_dir(&dir).unwrap();
        fs::create_dir(top.path().join("keys")).unwrap();
        let rules = Rules {
            always_in_scope: vec!["**/*.lock".into(), "**/package-lock.json".into()],
            protect: vec!["default".into()],
            setup: None,
            required: Vec::new(),
            services: None,
            setup_env: Vec::new(),
            mutants: None,
            cache: Vec::new(),
            env: Vec::new(),
            check_timeout: Duration::from_secs(300),
            confinement: Confinement::default(),
        };
        let mut project = Self { top, dir, base: None, rules, started: RefCell::default() };
        project.sh(init);
        if !files.is_empty() {
            project.base = Some(project.commit(files));
        }
        project
    }

    /// Runs a script in the checkout, with none of the user's git configuration.
    pub fn sh(&self, script: &str) -> String {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let identity = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"];
        let outcome = Job::new("bash", &self.dir)
            .args(["-ec", script])
            .envs(counterfoil_sandbox::environment::for_checks(&self.top.path().join("user"), &[]).unwrap())
            .envs(identity.map(|name| (name, "test")))
            // Git dates commits by the second, so two that are made alike could be one and the same.
            .env("GIT_COMMITTER_NAME", format!("test {}", CALLS.fetch_add(1, Ordering::Relaxed)))
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .run()
            .unwrap();
        assert!(outcome.success(), "{script}: {}", String::from_utf8_lossy(&outcome.stderr));
        String::from_utf8_lossy(&outcome.stdout).trim().to_owned()
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            let path = self.dir.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> CommitId {
        self.write(files);
        self.sh("git add -A; git commit -q --allow-empty -m work; git rev-parse HEAD").into()
    }

    /// A commit on the base that contains whatever the script does.
    pub fn attempt(&self, script: &str) -> CommitId {
        let base = self.base.as_ref().unwrap();
        self.sh(&format!("git reset -q --hard {base}\n{script}\ngit add -A; git commit -q --allow-empty -m work; git rev-parse HEAD")).into()
    }

    pub fn git(&self) -> Git {
        Git::at(&self.dir).with_env("GIT_CONFIG_GLOBAL", "/dev/null").with_env("GIT_CONFIG_NOSYSTEM", "1")
    }

    pub fn sibling(&self, name: &str) -> PathBuf {
        self.dir.with_file_name(name)
    }

    pub fn with_gate<T>(&self, act: impl FnOnce(&Gate) -> T) -> T {
        let progress = |progress: Progress| {
            if let Progress::Started { what } = progress {
                self.started.borrow_mut().push(what.to_owned());
            }
        };
        act(&gate(&self.git(), self.dir.parent().unwrap(), &self.rules, &progress))
    }

    pub fn work<'a>(&'a self, spec: &'a Spec, commit: &'a CommitId) -> Work<'a> {
        Work::new(spec, self.base.as_ref(), commit)
    }

    pub fn try_verdict(&self, spec: &Spec, commit: &CommitId) -> Result<Evaluation, Error> {
        self.with_gate(|gate| gate.evaluate(&self.work(spec, commit)))
    }

    /// Runs the gate on what the script does to the base, and expects these codes.
    #[track_caller]
    pub fn expect(&self, spec: &Spec, script: &str, expected: &[FindingCode]) -> Evaluation {
        let verdict = self.try_verdict(spec, &self.attempt(script)).unwrap();
        assert_eq!(codes(&verdict.findings), expected, "{script}\n{verdict:#?}");
        verdict
    }

    pub fn run_checks(&self, spec: &Spec, commit: &CommitId) -> Evaluation {
        self.with_gate(|gate| gate.run_checks(spec, commit, None)).unwrap()
    }

    pub fn control(&self, spec: &Spec) -> Vec<Finding> {
        self.with_gate(|gate| gate.control(spec, self.base.as_ref())).unwrap()
    }
}

pub fn gate<'a>(repo: &Git, top: &Path, rules: &Rules, progress: &'a dyn Fn(Progress)) -> Gate<'a> {
    Gate {
        repo: repo.clone(),
        common_dir: repo.dir().join(repo.line(&["rev-parse", "--git-common-dir"]).unwrap()),
        slots: top.join("slots"),
        logs: top.join("logs"),
        secret: top.join("keys"),
        hidden: Vec::new(),
        rules: rules.clone(),
        progress,
    }
}

pub fn codes(findings: &[Finding]) -> Vec<FindingCode> {
    findings.iter().map(|finding| finding.code).collect()
}

/// `files` has spaces between its patterns. A check reads `run: COMMAND` or `contains: PATH TEXT`.
pub fn order(files: &str, checks: &[&str]) -> Spec {
    let check = |written: &&str| {
        let (kind, rest) = written.split_once(": ").unwrap();
        let check = match (kind, rest.to_owned()) {
            ("exists", path) => Check::Exists { path },
            ("absent", path) => Check::Absent { path },
            ("run", command) => Check::Run { command },
            ("test", command) => Check::Test { command },
            ("keep", command) => Check::Keep { command },
            _ => {
                let (path, text) = rest.split_once(' ').unwrap();
                Check::Contains { path: path.into(), text: text.into() }
            }
        };
        Criterion { text: String::new(), check: Some(check) }
    };
    let files = files.split_whitespace().map(str::to_owned).collect();
    Spec { files, acceptance: checks.iter().map(check).collect(), ..Spec::default() }
}
