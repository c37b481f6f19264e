//! Chooses a way to confine jobs by trying it. Nothing is assumed from a version or an installed file.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs, io};

use crate::host::Host;
use crate::layout::Layout;
#[cfg(target_os = "linux")]
use crate::linux;
use crate::process::{Job, Outcome, Restraint};
use crate::{Error, Obstacle, Walls, obstacle, seatbelt};

/// What keeps a job inside its walls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// Nothing does.
    None,
}

impl Kind {
    /// The word that `FOIL_SANDBOX` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    #[cfg(target_os = "linux")]
    Bubblewrap,
    #[cfg(target_os = "linux")]
    LandlockWithMounts,
    #[cfg(target_os = "linux")]
    LandlockAlone,
    Seatbelt,
}

/// Best first.
#[cfg(target_os = "linux")]
const METHODS: &[Method] = &[Method::Bubblewrap, Method::LandlockWithMounts, Method::LandlockAlone];
#[cfg(not(target_os = "linux"))]
const METHODS: &[Method] = &[];

impl Method {
    fn kind(self) -> Kind {
        match self {
            #[cfg(target_os = "linux")]
            Self::Bubblewrap => Kind::Bubblewrap,
            #[cfg(target_os = "linux")]
            Self::LandlockWithMounts | Self::LandlockAlone => Kind::Landlock,
            Self::Seatbelt => Kind::Seatbelt,
        }
    }

    fn has_own_tmp(self) -> bool {
        #[cfg(target_os = "linux")]
        return matches!(self, Self::Bubblewrap | Self::LandlockWithMounts);
        #[cfg(not(target_os = "linux"))]
        false
    }

    /// The methods that a value of `FOIL_SANDBOX` leaves to try.
    fn allowed(choice: Option<&OsStr>) -> Result<Vec<Self>, Error> {
        let all = METHODS.iter().copied().chain(cfg!(target_os = "macos").then_some(Self::Seatbelt));
        let Some(choice) = choice else { return Ok(all.collect()) };
        let kind = [Kind::Bubblewrap, Kind::Landlock, Kind::Seatbelt, Kind::None]
            .into_iter()
            .find(|kind| choice.eq_ignore_ascii_case(kind.name()))
            .ok_or_else(|| Error::UnknownKind(choice.to_string_lossy().into_owned()))?;
        Ok(all.filter(|method| method.kind() == kind).collect())
    }
}

/// Walls, and a way to enforce them that was seen to work. Only `prove` makes one.
#[derive(Clone)]
pub struct Sandbox {
    walls: Walls,
    host: Host,
    #[cfg(target_os = "linux")]
    abi: linux::Abi,
    /// Or why there is none.
    method: Result<Method, String>,
}

impl Sandbox {
    /// Finds the best kind under which a job can read an ordinary file and not one beside the keys.
    ///
    /// `FOIL_SANDBOX` limits the choice to one kind. When none passes, the kind is [`Kind::None`].
    pub fn prove(walls: Walls) -> Result<Self, Error> {
        let host = Host::current();
        Self::prove_among(&Method::allowed(host.get("FOIL_SANDBOX"))?, walls, &host)
    }

    pub fn kind(&self) -> Kind {
        self.method.as_ref().map_or(Kind::None, |method| method.kind())
    }

    /// What went wrong with each kind that was tried, when jobs run unconfined.
    pub fn why_none(&self) -> Option<&str> {
        self.method.as_ref().err().map(String::as_str)
    }

    /// As [`Job::run_watched`], inside the walls. Under bubblewrap, signal N shows as exit 128 + N.
    pub fn run_watched(&self, job: &Job, on_output: &mut dyn FnMut(&[u8])) -> Result<Outcome, Error> {
        let mut job = job.clone();
        job.dir = job.dir.canonicalize().map_err(|cause| job.failure(cause))?;
        let restraint = Restraint::untrusted(self.walls.limits);
        let Ok(method) = self.method else { return job.run_restrained(restraint, on_output) };
        let layout = Layout::of(&self.walls, &job, &self.host)?;
        let job = located(job, &layout)?;
        #[cfg(target_os = "linux")]
        let in_cell = |cell: io::Result<linux::Cell>| {
            let cell =
                if self.forbids_sockets() { cell.and_then(linux::Cell::without_sockets) } else { cell };
            let cell = Some(cell.map_err(Error::preparing(&job.dir))?);
            Ok::<_, Error>(Restraint { cell, ..Restraint::untrusted(self.walls.limits) })
        };
        match method {
            #[cfg(target_os = "linux")]
            Method::Bubblewrap => linux::bubblewrap(&job, &layout, &self.walls)?
                .run_restrained(in_cell(linux::Cell::around_bubblewrap(self.abi))?, on_output),
            #[cfg(target_os = "linux")]
            Method::LandlockWithMounts => {
                job.run_restrained(in_cell(linux::Cell::with_mounts(&job, &layout, self.abi))?, on_output)
            }
            #[cfg(target_os = "linux")]
            Method::LandlockAlone => {
                job.run_restrained(in_cell(linux::Cell::alone(&layout, self.abi))?, on_output)
            }
            Method::Seatbelt => seatbelt::wrap(&job, &layout).run_restrained(restraint, on_output),
        }
    }

    /// What about the sandbox is the likely cause that a job failed, if anything is.
    pub fn obstacle(&self, job: &Job, outcome: &Outcome) -> Option<Obstacle> {
        if let Some(limit) = outcome.exceeded {
            return Some(Obstacle::Limit(limit));
        }
        self.method.as_ref().ok().filter(|_| !outcome.success())?;
        let scene = obstacle::Scene {
            walls: &self.walls,
            layout: &Layout::of(&self.walls, job, &self.host).ok()?,
            host: &self.host,
            forbids_sockets: self.forbids_sockets(),
            has_own_tmp: self.has_own_tmp(),
            is_landlock_alone: self.kind() == Kind::Landlock && !self.has_own_tmp(),
        };
        scene.explain(job, outcome)
    }

    /// Whether jobs get an empty `/tmp`, rather than none.
    pub fn has_own_tmp(&self) -> bool {
        self.method.as_ref().is_ok_and(|method| method.has_own_tmp())
    }

    /// Whether jobs can make no Unix socket, because this kernel could not keep them from the user's.
    pub fn forbids_sockets(&self) -> bool {
        #[cfg(target_os = "linux")]
        if !self.walls.wide && !self.walls.any_socket {
            let bus = self.host.get("DBUS_SESSION_BUS_ADDRESS").unwrap_or_default();
            return match self.method {
                Ok(Method::LandlockAlone) => self.abi < linux::Abi::SOCKET_PATHS,
                Ok(_) => self.abi < linux::Abi::SCOPES && bus.to_string_lossy().contains("abstract="),
                Err(_) => false,
            };
        }
        false
    }

    fn prove_among(methods: &[Method], walls: Walls, host: &Host) -> Result<Self, Error> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&walls.secret);
        made.map_err(Error::preparing(&walls.secret))?;
        let unasked = "FOIL_SANDBOX allows no kind that this platform has".to_owned();
        let mut sandbox = Self {
            walls,
            host: host.clone(),
            #[cfg(target_os = "linux")]
            abi: linux::Abi::current(),
            method: Err(unasked),
        };
        // Walls that contradict themselves are an error, not a reason to run without any.
        Layout::check(&sandbox.walls)?;
        if methods.is_empty() {
            return Ok(sandbox);
        }
        let canary = canary(&sandbox.walls.secret).map_err(Error::preparing(&sandbox.walls.secret))?;
        let mut failures = Vec::new();
        for &method in methods {
            sandbox.method = Ok(method);
            match sandbox.keeps_out(canary.path()) {
                Ok(()) => return Ok(sandbox),
                Err(why) => failures.push(format!("{}: {why}", method.kind())),
            }
        }
        failures.dedup();
        sandbox.method = Err(failures.join("; "));
        Ok(sandbox)
    }

    /// The control read shows that the refusal comes from the walls and not from a broken shell.
    fn keeps_out(&self, canary: &Path) -> Result<(), String> {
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

/// Settles `PATH` and the program outside, so that every kind reports their absence alike.
///
/// Hidden folders leave `PATH`: under Landlock a shell would find a program there and fail to run it.
fn located(mut job: Job, layout: &Layout) -> Result<Job, Error> {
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
