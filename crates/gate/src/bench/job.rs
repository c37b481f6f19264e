//! Starts one job in the slot, inside the sandbox, and records how it ended.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_model::text::{self, Secrets};
use counterfoil_model::verdict::{Colour, Isolation, Run};
use counterfoil_sandbox::process::{Job, Outcome};
use counterfoil_sandbox::{Kind, Sandbox, Walls};

use super::Bench;
use crate::environment::{Tools, Variables};
use crate::error::At;
use crate::{Error, Progress, logs, shell};

const OUTPUT_CAP_BYTES: usize = 8 << 20;
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 3000;

#[derive(Clone)]
pub(super) struct Launch {
    /// For example, ``run: `cargo test` on the base``.
    pub(super) what: String,
    /// Of bash.
    pub(super) arguments: Vec<String>,
    pub(super) variables: Variables,
    pub(super) secrets: Secrets,
    pub(super) timeout: Duration,
    /// Its output is not shown while it runs.
    pub(super) is_quiet: bool,
    /// It may reach beyond the slot.
    pub(super) is_wide: bool,
    /// What it borrows from the user's checkout.
    pub(super) borrowed: Vec<PathBuf>,
}

pub(super) struct Ended {
    /// With secrets masked.
    pub(super) outcome: Outcome,
    /// What to do if the sandbox is the likely cause of a failure.
    pub(super) advice: Option<String>,
}

/// A sandbox that was proved, and what it opens. It serves every job that needs the same.
pub(super) struct Confined {
    readable: Vec<PathBuf>,
    is_wide: bool,
    sandbox: Sandbox,
}

impl Ended {
    pub(super) fn colour(&self) -> Colour {
        if self.outcome.success() { Colour::Green } else { Colour::Red }
    }
}

impl Bench<'_> {
    /// Fits `variables` to the version that is checked out.
    pub(super) fn launch(
        &mut self,
        what: &str,
        place: &str,
        arguments: impl Into<Vec<String>>,
        variables: Variables,
    ) -> Result<Launch, Error> {
        let (rules, work) = (&self.gate.rules, self.slot.work());
        let may_borrow = self.surroundings()?.kind != Kind::None;
        let files = self.loaded().files();
        // A `.venv` that the commit brings along is the worker's, and must not shadow any tool.
        let made_by_setup =
            rules.setup.is_some() && files.get(b".venv").is_none() && files.under(b".venv").next().is_none();
        let own_venv =
            Some(work.join(".venv")).filter(|venv| made_by_setup && venv.join("pyvenv.cfg").exists());
        let tools = Tools { host: &self.host, work: &work, own_venv, may_borrow };
        let mut variables = variables;
        let borrowed = tools.fit(&mut variables);
        tools.shadow_installed_copies(&mut variables, files);
        Ok(Launch {
            what: format!("{} on {place}", text::one_line(what, 200)),
            arguments: arguments.into(),
            secrets: Secrets::of_job(&variables, &rules.env),
            variables,
            timeout: rules.check_timeout,
            is_quiet: false,
            is_wide: false,
            borrowed,
        })
    }

    /// `watch` gets the raw output, and an empty slice in each quiet second.
    pub(super) fn execute(
        &mut self,
        launch: &Launch,
        watch: &mut dyn FnMut(&Job, &[u8]),
    ) -> Result<Ended, Error> {
        let sandbox =
            self.confine([launch.borrowed.clone(), self.loaded().lenders()].concat(), launch.is_wide)?;
        let job = Job::new(shell::program(&self.host), self.slot.work())
            .args(&launch.arguments)
            .envs(launch.variables.clone())
            .timeout(launch.timeout)
            .output_cap(OUTPUT_CAP_BYTES)
            .merge_stderr();
        let progress = self.gate.progress;
        progress(Progress::Started { what: &launch.what });
        let outcome = sandbox.run_watched(&job, &mut |bytes| {
            watch(&job, bytes);
            progress(Progress::Output(if launch.is_quiet { &[] } else { bytes }));
        });
        progress(Progress::Finished);
        let outcome = outcome?;
        let obstacle = sandbox.obstacle(&job, &outcome);
        Ok(Ended {
            advice: obstacle.map(|obstacle| self.gate.rules.confinement.advice(&obstacle)),
            // Here, so that the value is in no finding, excerpt or log.
            outcome: Outcome { stdout: launch.secrets.mask_bytes(&outcome.stdout), ..outcome },
        })
    }

    /// A script's words for starting bash with these arguments.
    pub(super) fn bash_line(&self, arguments: &[String]) -> String {
        let program = shell::program(&self.host).to_string_lossy().into_owned();
        [&program].into_iter().chain(arguments).map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }

    /// A file that a job can write by its path. It is read through the handle, since the path may become a link.
    pub(super) fn scratch_file(&self) -> Result<(tempfile::NamedTempFile, String), Error> {
        let folder = self.slot.private().join("tmp");
        let file = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
        let word = quoted(&file.path().to_string_lossy());
        Ok((file, word))
    }

    pub(super) fn confine(&mut self, readable: Vec<PathBuf>, is_wide: bool) -> Result<Sandbox, Error> {
        if let Some(known) = &self.confined
            && (&known.readable, known.is_wide) == (&readable, is_wide)
        {
            return Ok(known.sandbox.clone());
        }
        let (gate, host) = (self.gate, &self.host);
        let writable = vec![self.slot.work(), self.slot.private()];
        writable.iter().try_for_each(|folder| fs::create_dir_all(folder).at(folder))?;
        let own = [&host.common_dir, &gate.slots, &gate.logs].into_iter();
        let usual = [counterfoil_git::object_folders(&host.objects()), vec![self.slot.dir().to_owned()]];
        let sandbox = gate.rules.confinement.prove(Walls {
            secret: gate.secret.clone(),
            hidden: gate.hidden.iter().chain(&host.worktrees).chain(own).cloned().collect(),
            readable: [readable.clone(), usual.concat()].concat(),
            writable,
            wide: is_wide,
            ..Walls::default()
        })?;
        if self.isolation != Isolation::None {
            self.isolation = match sandbox.kind() {
                Kind::Bubblewrap => Isolation::Bubblewrap,
                Kind::Landlock => Isolation::Landlock,
                Kind::Seatbelt => Isolation::Seatbelt,
                Kind::None => Isolation::None,
            };
        }
        self.confined = Some(Confined { readable, is_wide, sandbox: sandbox.clone() });
        Ok(sandbox)
    }

    /// Of a secret run, no output is kept.
    pub(super) fn record(&self, outcome: &Outcome, result: Colour, is_secret: bool) -> Result<Run, Error> {
        let mut output = String::new();
        if result != Colour::Green && !is_secret {
            // Scrubbing comes before the last cut, which could leave half a secret unrecognisable.
            let end = &outcome.stdout[outcome.stdout.len().saturating_sub(64 << 10)..];
            let end = text::strip_ansi(&String::from_utf8_lossy(end));
            let end = end.replace(&format!("{}/", self.slot.work().display()), "");
            output = text::tail(&text::terminal(&text::scrub(&end)), TAIL_LINES, TAIL_BYTES);
        }
        Ok(Run {
            result,
            exit: outcome.exit,
            timed_out: outcome.timed_out,
            duration_ms: outcome.duration.as_millis() as u64,
            output_sha256: (!is_secret).then(|| logs::store(&self.gate.logs, &outcome.stdout)).transpose()?,
            output,
        })
    }
}

/// Byte for byte, where a word that is quoted for people to read may lose its control characters.
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
