//! Runs commands on one version after another, in one slot and inside the sandbox.
//!
//! It says how each run ended. What that means for the work is decided in `judge` and `control`.

use std::path::PathBuf;

use counterfoil_model::scope::Scope;
use counterfoil_model::text;
use counterfoil_model::verdict::{Colour, Isolation, Run};
use counterfoil_sandbox::process::{Job, Outcome};
use counterfoil_sandbox::{Kind, Sandbox, Walls};
use counterfoil_toolchain::outcome::{self, Reading};
use counterfoil_toolchain::results::Results;

use crate::environment::{self, Tools, Variables};
use crate::host::Host;
use crate::listing::Listing;
use crate::slot::{Loaded, Slot};
use crate::version::Version;
use crate::{Error, Gate, Progress, logs, shell};

const OUTPUT_CAP_BYTES: usize = 8 << 20;
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 3000;

pub(crate) struct Bench<'a> {
    gate: &'a Gate<'a>,
    host: Host,
    slot: Slot,
    /// Of a commit that the staged versions differ little from.
    near: Listing,
    isolation: Isolation,
}

/// A version in the slot, after policy `setup`. It borrows the bench, so only one exists at a time.
pub(crate) struct Stage<'b, 'a> {
    bench: &'b mut Bench<'a>,
    loaded: Loaded,
    /// "the base", for example.
    place: &'static str,
    report: Option<PathBuf>,
    /// Whether anything has run since the checkout.
    used: bool,
    pub(crate) failed_setup: Option<Run>,
    /// What to do if the sandbox is the likely cause that the last command failed.
    pub(crate) sandbox_advice: Option<String>,
}

/// One run of one check.
pub(crate) struct Ran {
    pub(crate) run: Run,
    pub(crate) reading: Reading,
    pub(crate) results: Results,
    /// Policy `setup` failed on this version. The command ran all the same.
    pub(crate) failed_setup: Option<Run>,
    /// What to do if the sandbox is the likely cause of the failure.
    pub(crate) advice: Option<String>,
}

/// One command to run on one version.
#[derive(Clone, Copy)]
pub(crate) struct Request<'r> {
    pub(crate) version: &'r Version,
    /// "the base", for example.
    pub(crate) place: &'static str,
    /// The check as the order writes it.
    pub(crate) what: &'r str,
    pub(crate) command: &'r str,
    pub(crate) report: Option<&'r [u8]>,
    /// The order's scope.
    pub(crate) files: &'r Scope,
    /// Whether an earlier result for the same tree and command will do.
    pub(crate) may_reuse: bool,
    /// In place of policy `check-timeout`.
    pub(crate) timeout: Option<std::time::Duration>,
    /// The version holds sealed tests. Neither they nor the output may be shown, logged or left behind.
    pub(crate) is_secret: bool,
}

impl<'a> Bench<'a> {
    pub(crate) fn open(gate: &'a Gate<'a>, near: &Listing) -> Result<Self, Error> {
        let host = Host::of(&gate.repo, &gate.common_dir)?;
        let slot = Slot::acquire(&gate.slots, &host, gate.progress)?;
        Ok(Self { gate, host, slot, near: near.copy(), isolation: Isolation::NotNeeded })
    }

    /// The weakest confinement of any run so far.
    pub(crate) fn isolation(&self) -> Isolation {
        self.isolation
    }

    pub(crate) fn run(&mut self, request: &Request) -> Result<Ran, Error> {
        self.stage(request.version, request.report, request.place)?.check(
            request.what,
            request.command,
            request.files,
        )
    }

    /// Checks a version out and runs policy `setup` on it.
    pub(crate) fn stage<'b>(
        &'b mut self,
        version: &Version,
        report: Option<&[u8]>,
        place: &'static str,
    ) -> Result<Stage<'b, 'a>, Error> {
        let rules = &self.gate.rules;
        let loaded = self.slot.load(&self.host, version, &self.near, &rules.cache)?;
        let report = self.slot.give(report)?;
        let mut stage = Stage {
            bench: self,
            loaded,
            place,
            report,
            used: false,
            failed_setup: None,
            sandbox_advice: None,
        };
        if let Some(setup) = rules.setup.as_deref().filter(|setup| !setup.trim().is_empty()) {
            let variables = stage.bench.scrubbed()?;
            let outcome = stage.execute(&format!("setup `{setup}`"), setup, variables, false)?;
            let run = stage.record(&outcome, if outcome.success() { Colour::Green } else { Colour::Red })?;
            stage.failed_setup = Some(run).filter(|_| !outcome.success());
            stage.loaded.spare_untracked()?;
        }
        Ok(stage)
    }

    fn scrubbed(&self) -> Result<Variables, Error> {
        let private = self.slot.private();
        let variables = counterfoil_sandbox::environment::for_checks(&private, &self.gate.rules.env);
        self.gate.rules.confinement.link_into_home(&private)?;
        variables.map_err(Error::Environment)
    }

    /// The environment of checks, in a form that is the same in every slot.
    pub(crate) fn surroundings(&self) -> Result<String, Error> {
        Ok(format!("{:?}", self.scrubbed()?).replace(&*self.slot.dir().to_string_lossy(), ""))
    }

    /// Proves the sandbox afresh.
    fn confine(&mut self, mut readable: Vec<PathBuf>, wide: bool) -> Result<Sandbox, Error> {
        let (gate, host) = (self.gate, &self.host);
        let own = [&host.common_dir, &gate.slots, &gate.logs].into_iter().filter(|folder| folder.exists());
        readable.extend(counterfoil_git::object_folders(&host.objects()));
        readable.push(self.slot.dir().to_owned());
        let sandbox = gate.rules.confinement.prove(Walls {
            secret: gate.secret.clone(),
            hidden: gate.hidden.iter().chain(&host.worktrees).chain(own).cloned().collect(),
            readable,
            writable: vec![self.slot.work(), self.slot.private()],
            wide,
            ..Walls::default()
        })?;
        let isolation = match sandbox.kind() {
            Kind::Bubblewrap => Isolation::Bubblewrap,
            Kind::Landlock => Isolation::Landlock,
            Kind::Seatbelt => Isolation::Seatbelt,
            Kind::None => Isolation::None,
        };
        if self.isolation != Isolation::None {
            self.isolation = isolation;
        }
        Ok(sandbox)
    }
}

impl Stage<'_, '_> {
    /// Runs one check's command. `files` is the order's scope.
    pub(crate) fn check(&mut self, what: &str, command: &str, files: &Scope) -> Result<Ran, Error> {
        let outcome = self.execute(what, command, self.bench.scrubbed()?, false)?;
        let reading = if outcome.timed_out {
            Reading::Red
        } else {
            let output = String::from_utf8_lossy(&outcome.stdout);
            self.loaded.files().consult(|tree| {
                outcome::read(command, outcome.exit, &output, &Results::default(), files, tree)
            })?
        };
        let colour = match reading {
            Reading::Green => Colour::Green,
            Reading::Red | Reading::NoTests => Colour::Red,
            Reading::Broken(_) => Colour::Broken,
        };
        Ok(Ran {
            run: self.record(&outcome, colour)?,
            reading,
            results: Results::default(),
            failed_setup: self.failed_setup.clone(),
            advice: self.sandbox_advice.clone(),
        })
    }

    /// Runs an order's Then, which may reach beyond the slot.
    pub(crate) fn then(&mut self, command: &str, extra: &[(String, String)]) -> Result<Run, Error> {
        let mut variables = environment::callers();
        variables.extend(extra.iter().map(|(name, value)| (name.into(), value.into())));
        let outcome = self.execute(&format!("then `{command}`"), command, variables, true)?;
        let mut run = self.record(&outcome, if outcome.success() { Colour::Green } else { Colour::Red })?;
        run.output.extend(self.sandbox_advice.iter().map(|advice| format!("\nThe likely cause: {advice}")));
        Ok(run)
    }

    pub(crate) fn isolation(&self) -> Isolation {
        self.bench.isolation
    }

    fn execute(
        &mut self,
        what: &str,
        command: &str,
        variables: Variables,
        wide: bool,
    ) -> Result<Outcome, Error> {
        if std::mem::replace(&mut self.used, true) {
            self.loaded.restore()?;
        }
        let (sandbox, variables) = self.prepare(variables, wide)?;
        let Bench { gate, slot, .. } = &*self.bench;
        let secrets = text::Secrets::of_job(&variables, &gate.rules.env);
        let job = Job::new(shell::program(&self.bench.host), slot.work())
            .args(shell::arguments(command))
            .envs(variables)
            .envs(self.report.iter().map(|report| ("FOIL_REPORT", report)))
            .timeout(gate.rules.check_timeout)
            .output_cap(OUTPUT_CAP_BYTES)
            .merge_stderr();
        let what = format!("{} on {}", text::one_line(what, 200), self.place);
        (gate.progress)(Progress::Started { what: &what });
        let outcome = sandbox.run_watched(&job, &mut |bytes| (gate.progress)(Progress::Output(bytes)));
        (gate.progress)(Progress::Finished);
        slot.note_run()?;
        let obstacle = outcome.as_ref().ok().and_then(|outcome| sandbox.obstacle(&job, outcome));
        self.sandbox_advice = obstacle.map(|obstacle| gate.rules.confinement.advice(&obstacle));
        // Here, so that the value is in no finding, excerpt or log.
        Ok(outcome.map(|outcome| Outcome { stdout: secrets.mask_bytes(&outcome.stdout), ..outcome })?)
    }

    fn prepare(&mut self, variables: Variables, wide: bool) -> Result<(Sandbox, Variables), Error> {
        let work = self.bench.slot.work();
        // A `.venv` that the commit brings along is the worker's, and must not shadow any tool.
        let made_by_setup = self.bench.gate.rules.setup.is_some()
            && self.loaded.files().get(b".venv").is_none()
            && self.loaded.files().under(b".venv").next().is_none();
        let own_venv =
            Some(work.join(".venv")).filter(|venv| made_by_setup && venv.join("pyvenv.cfg").exists());
        let fitted = |host: &Host, may_borrow| {
            let mut variables = variables.clone();
            let borrowed =
                Tools { host, work: &work, own_venv: own_venv.clone(), may_borrow }.fit(&mut variables);
            (variables, borrowed)
        };
        let (with_borrowed, borrowed) = fitted(&self.bench.host, true);
        let sandbox = self.bench.confine([borrowed, self.loaded.lenders()].concat(), wide)?;
        let variables =
            if sandbox.kind() == Kind::None { fitted(&self.bench.host, false).0 } else { with_borrowed };
        Ok((sandbox, variables))
    }

    fn record(&self, outcome: &Outcome, result: Colour) -> Result<Run, Error> {
        let mut output = String::new();
        if result != Colour::Green {
            // Scrubbing comes before the last cut, which could leave half a secret unrecognisable.
            let end = &outcome.stdout[outcome.stdout.len().saturating_sub(64 << 10)..];
            let end = text::strip_ansi(&String::from_utf8_lossy(end));
            let end = end.replace(&format!("{}/", self.bench.slot.work().display()), "");
            output = text::tail(&text::terminal(&text::scrub(&end)), TAIL_LINES, TAIL_BYTES);
        }
        Ok(Run {
            result,
            exit: outcome.exit,
            timed_out: outcome.timed_out,
            duration_ms: outcome.duration.as_millis() as u64,
            output_sha256: Some(logs::store(&self.bench.gate.logs, &outcome.stdout)?),
            output,
        })
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_git::Git;

    use super::*;
    use crate::Rules;

    #[test]
    fn surroundings_differ_with_the_variables_and_not_with_the_slot() {
        let top = tempfile::tempdir().unwrap();
        Git::at(top.path()).run(&["init", "-q", "repo"]).unwrap();
        let [dir, common_dir, slots, logs, secret] =
            ["repo", "repo/.git", "slots", "logs", "keys"].map(|name| top.path().join(name));
        let rules = Rules::plain();
        let repo = Git::at(dir);
        let mut gate =
            Gate { repo, common_dir, slots, logs, secret, hidden: Vec::new(), rules, progress: &|_| {} };
        let near = Listing::of(&gate.repo, None).unwrap();
        let in_two_slots = |gate: &Gate| {
            [(); 2].map(|()| Bench::open(gate, &near).unwrap()).map(|bench| bench.surroundings().unwrap())
        };
        let [first, second] = in_two_slots(&gate);
        assert_eq!(first, second);
        gate.rules.env = vec!["MODE=other".into()];
        assert_ne!(in_two_slots(&gate)[0], first);
    }
}
