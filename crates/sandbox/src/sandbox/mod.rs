//! Chooses a way to confine jobs by trying it. Nothing is assumed from a version or an installed file.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

#[cfg(target_os = "linux")]
use crate::linux::{self, Restrictions};
use crate::policy::Layout;
use crate::process::{ChildSetup, Confine, Job, JobOutcome, OnOutput};
use crate::user_env::UserEnv;
use crate::{Error, Obstacle, SandboxPolicy, obstacle, seatbelt};

/// The mechanism that confines a job. Its name is the value that `FOIL_SANDBOX` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

impl SandboxKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Bubblewrap,
    LandlockWithMounts,
    LandlockAlone,
    Seatbelt,
}

/// Best first.
const METHODS: &[Method] = match (cfg!(target_os = "linux"), cfg!(target_os = "macos")) {
    (true, _) => &[Method::Bubblewrap, Method::LandlockWithMounts, Method::LandlockAlone],
    (_, true) => &[Method::Seatbelt],
    _ => &[],
};

impl Method {
    fn kind(self) -> SandboxKind {
        match self {
            Self::Bubblewrap => SandboxKind::Bubblewrap,
            Self::LandlockWithMounts | Self::LandlockAlone => SandboxKind::Landlock,
            Self::Seatbelt => SandboxKind::Seatbelt,
        }
    }

    /// The methods that a value of `FOIL_SANDBOX` leaves to try.
    fn allowed(choice: Option<&OsStr>) -> Result<Vec<Self>, Error> {
        let all = METHODS.iter().copied();
        let Some(choice) = choice else { return Ok(all.collect()) };
        let choice = choice.to_string_lossy();
        let kind: SandboxKind = choice.parse().map_err(|_| Error::UnknownKind(choice.into_owned()))?;
        Ok(all.filter(|method| method.kind() == kind).collect())
    }
}

/// A policy, and a verified way to enforce it. Only [`Sandbox::detect`] makes one.
#[derive(Clone)]
pub struct Sandbox {
    policy: SandboxPolicy,
    user: UserEnv,
    #[cfg(target_os = "linux")]
    abi: linux::Abi,
    /// The error is the reason that there is none.
    method: Result<Method, String>,
}

impl Sandbox {
    /// Finds the best kind under which a job can read an ordinary file, but not one in the key folder.
    ///
    /// `FOIL_SANDBOX` limits the choice to one kind. When none passes, the kind is [`SandboxKind::None`].
    pub fn detect(policy: SandboxPolicy) -> Result<Self, Error> {
        let user = UserEnv::current();
        Self::detect_among(&Method::allowed(user.get("FOIL_SANDBOX"))?, policy, &user)
    }

    pub fn kind(&self) -> SandboxKind {
        self.method.as_ref().map_or(SandboxKind::None, |method| method.kind())
    }

    /// What went wrong with each kind that was tried, when jobs run unconfined.
    pub fn why_unavailable(&self) -> Option<&str> {
        self.method.as_ref().err().map(String::as_str)
    }

    /// Like [`Job::run_watched`], inside the sandbox. Under bubblewrap, signal N shows as exit 128 + N.
    pub fn run_watched(&self, job: &Job, on_output: OnOutput) -> Result<JobOutcome, Error> {
        let mut job = job.clone();
        job.dir = job.dir.canonicalize().map_err(|cause| job.failure(cause))?;
        let limits = Some(self.policy.limits);
        let Ok(method) = self.method else {
            return job.run_with(ChildSetup { limits, confine: None }, on_output);
        };
        let layout = Layout::of(&self.policy, &job, &self.user)?;
        let (job, confine) = self.wrap(method, with_visible_path(job, &layout)?, &layout)?;
        job.run_with(ChildSetup { limits, confine }, on_output)
    }

    /// The job to start instead, and what confines it after the fork.
    #[cfg(target_os = "linux")]
    fn wrap(&self, method: Method, job: Job, layout: &Layout) -> Result<(Job, Option<Confine>), Error> {
        let dir = job.dir.clone();
        let (job, mut restrictions) = match method {
            Method::Bubblewrap => {
                (linux::bubblewrap(&job, layout, &self.policy)?, Restrictions::for_bubblewrap(self.abi))
            }
            Method::LandlockWithMounts => (job, Restrictions::with_mounts(&dir, layout, self.abi)),
            Method::LandlockAlone => (job, Restrictions::landlock_only(layout, self.abi)),
            Method::Seatbelt => return Ok((seatbelt::wrap(&job, layout), None)),
        };
        if self.forbids_sockets() {
            restrictions = restrictions.and_then(Restrictions::without_sockets);
        }
        let mut restrictions = restrictions.map_err(Error::preparing(&dir))?;
        Ok((job, Some(Box::new(move || restrictions.enter()))))
    }

    /// Seatbelt is the only method here.
    #[cfg(not(target_os = "linux"))]
    fn wrap(&self, _: Method, job: Job, layout: &Layout) -> Result<(Job, Option<Confine>), Error> {
        Ok((seatbelt::wrap(&job, layout), None))
    }

    /// The restriction of the sandbox that is the likely cause of a job's failure, if there is one.
    pub fn obstacle(&self, job: &Job, outcome: &JobOutcome) -> Option<Obstacle> {
        if let Some(limit) = outcome.exceeded {
            return Some(Obstacle::Limit(limit));
        }
        self.method.as_ref().ok().filter(|_| !outcome.success())?;
        let diagnosis = obstacle::Diagnosis {
            policy: &self.policy,
            layout: &Layout::of(&self.policy, job, &self.user).ok()?,
            user: &self.user,
            forbids_sockets: self.forbids_sockets(),
            has_own_tmp: self.has_own_tmp(),
            is_landlock_alone: self.method == Ok(Method::LandlockAlone),
        };
        diagnosis.explain(job, outcome)
    }

    /// Whether jobs get an empty `/tmp`, rather than none.
    pub fn has_own_tmp(&self) -> bool {
        matches!(self.method, Ok(Method::Bubblewrap | Method::LandlockWithMounts))
    }

    /// Whether jobs can create no Unix socket, because this kernel could not keep them from the user's.
    pub fn forbids_sockets(&self) -> bool {
        #[cfg(target_os = "linux")]
        if !self.policy.write_anywhere && !self.policy.any_socket {
            let bus = self.user.get("DBUS_SESSION_BUS_ADDRESS").unwrap_or_default();
            return match self.method {
                Ok(Method::LandlockAlone) => self.abi < linux::Abi::SOCKET_PATHS,
                Ok(_) => self.abi < linux::Abi::SCOPES && bus.to_string_lossy().contains("abstract="),
                Err(_) => false,
            };
        }
        false
    }

    fn detect_among(methods: &[Method], policy: SandboxPolicy, user: &UserEnv) -> Result<Self, Error> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&policy.secret);
        made.map_err(Error::preparing(&policy.secret))?;
        let no_kind = "FOIL_SANDBOX allows no kind that this platform has".to_owned();
        let mut sandbox = Self {
            policy,
            user: user.clone(),
            #[cfg(target_os = "linux")]
            abi: linux::Abi::current(),
            method: Err(no_kind),
        };
        // A policy that contradicts itself is an error, not a reason to run without one.
        Layout::check(&sandbox.policy)?;
        if methods.is_empty() {
            return Ok(sandbox);
        }
        let canary = canary(&sandbox.policy.secret).map_err(Error::preparing(&sandbox.policy.secret))?;
        let mut failures = Vec::new();
        for &method in methods {
            sandbox.method = Ok(method);
            match sandbox.test_canary(canary.path()) {
                Ok(()) => return Ok(sandbox),
                Err(why) => failures.push(format!("{}: {why}", method.kind())),
            }
        }
        failures.dedup();
        sandbox.method = Err(failures.join("; "));
        Ok(sandbox)
    }

    /// Reading an ordinary file first shows that the denial comes from the sandbox, and not from a broken shell.
    fn test_canary(&self, canary: &Path) -> Result<(), String> {
        const SCRIPT: &str =
            r#"for f; do if (: <"$f") 2>/dev/null; then echo open; else echo shut; fi; done"#;
        let job = Job::new("/bin/sh", "/").args(["-c", SCRIPT, "sh", "/bin/sh"]).arg(canary);
        let outcome = self.run_watched(&job.timeout(Duration::from_secs(60)), &mut |_| {});
        let outcome = outcome.map_err(|error| error.to_string())?;
        match &outcome.stdout[..] {
            b"open\nshut\n" => Ok(()),
            b"open\nopen\n" => Err("a file beside the keys could be read".to_owned()),
            _ => {
                let stderr = String::from_utf8_lossy(&outcome.stderr);
                Err(stderr.lines().next().unwrap_or("an ordinary file could not be read").to_owned())
            }
        }
    }
}

fn canary(secret: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix(".canary-").tempfile_in(secret.canonicalize()?)?;
    file.write_all(b"No sandboxed process may read this.\n")?;
    Ok(file)
}

/// Resolves `PATH` and the program outside the sandbox, so that every kind reports a missing one in the same way.
///
/// Hidden folders are removed from `PATH`: under Landlock a shell would find a program there and fail to run it.
fn with_visible_path(mut job: Job, layout: &Layout) -> Result<Job, Error> {
    let mut folders = vec![PathBuf::from("/usr/bin"), PathBuf::from("/bin")];
    for (_, path) in job.env.iter_mut().filter(|(name, _)| name == "PATH") {
        folders = env::split_paths(path).filter(|folder| !layout.hides(folder)).collect();
        *path = env::join_paths(&folders).unwrap_or_default();
    }
    if job.program.as_encoded_bytes().contains(&b'/') {
        folders = vec![PathBuf::new()];
    }
    let mut candidates = folders.iter().map(|folder| job.dir.join(folder).join(&job.program));
    if !candidates.any(|file| file.is_file() && !layout.hides(&file)) {
        return Err(job.failure(io::ErrorKind::NotFound.into()));
    }
    Ok(job)
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
