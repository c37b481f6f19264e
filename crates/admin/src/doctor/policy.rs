//! Runs policy `setup` and `required` on the target. If either fails there, it blocks every order.

use std::time::{Duration, Instant};

use counterfoil_core::{orders, target};
use counterfoil_gate::{Gate, PolicyProposal, Rules};
use counterfoil_ledger::Session;
use counterfoil_model::duration;
use counterfoil_model::error::Result;
use counterfoil_model::id::CommitId;
use counterfoil_model::policy::{self, Setting};
use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::text::{one_line, shell_word, tail};
use counterfoil_model::verdict::{CheckStatus, Evaluation};

use super::Diagnosis;

/// How long one command may take, unless the caller waits for it.
const SHORT_TIMEOUT: Duration = Duration::from_secs(60);

/// With `waits`, each command has all of policy `check-timeout`.
pub(super) fn check(session: &Session, waits: bool) -> Result<Vec<Diagnosis>> {
    let Some(commit) = target::current(session)?.start() else { return Ok(Vec::new()) };
    orders::with_gate(session, |gate| {
        let allowed = gate.rules.check_timeout;
        let limit = if waits { allowed } else { allowed.min(SHORT_TIMEOUT) };
        let gate = Gate { rules: Rules { check_timeout: limit, ..gate.rules.clone() }, ..gate.clone() };
        let proposal = PolicyProposal::of(&gate.repo, Some(&commit))?;
        PolicyCheck { gate, commit: &commit, proposal, has_short_timeout: limit < allowed }.run()
    })
}

struct PolicyCheck<'a> {
    gate: Gate<'a>,
    commit: &'a CommitId,
    proposal: PolicyProposal,
    /// The timeout is doctor's, and the gate would wait longer.
    has_short_timeout: bool,
}

impl PolicyCheck<'_> {
    fn run(&self) -> Result<Vec<Diagnosis>, counterfoil_gate::Error> {
        let Rules { setup, required, check_timeout, .. } = &self.gate.rules;
        let mut found = Vec::new();
        if let Some(setup) = setup {
            let started = Instant::now();
            match self.run_commands(&["true".into()]) {
                Err(counterfoil_gate::Error::Setup { .. }) if started.elapsed() >= *check_timeout => {
                    return Ok(vec![self.too_slow(&policy::SETUP, setup)]);
                }
                Err(counterfoil_gate::Error::Setup { output, advice, .. }) => {
                    let usual = || self.correction(&policy::SETUP, self.proposal.setup.as_deref(), setup);
                    let hint = advice.unwrap_or_else(usual);
                    return Ok(vec![Diagnosis::fail("setup", failure(setup, &output), hint)]);
                }
                Err(other) => return Err(other),
                Ok(_) => found.push(Diagnosis::ok("setup", format!("{} works on the target", quoted(setup)))),
            }
        }
        let results = self.run_commands(required)?;
        found.extend(required.iter().enumerate().map(|(at, command)| self.required(&results, at, command)));
        if required.is_empty() && !self.proposal.required.is_empty() {
            let hint =
                format!("foil policy set required {}", as_argument(&self.proposal.required.join("\n")));
            let message = "none is set, so an order can break tests that it does not name";
            found.push(Diagnosis::warn("required", message, hint));
        }
        Ok(found)
    }

    fn run_commands(&self, commands: &[String]) -> Result<Evaluation, counterfoil_gate::Error> {
        let keep = |command: &String| Criterion {
            text: String::new(),
            check: Some(Check::Keep { command: command.clone() }),
        };
        let spec = Spec {
            files: vec!["**".into()],
            acceptance: commands.iter().map(keep).collect(),
            ..Spec::default()
        };
        self.gate.run_checks(&spec, self.commit, None)
    }

    fn required(&self, results: &Evaluation, at: usize, command: &str) -> Diagnosis {
        let run = results.checks.get(at).and_then(|result| result.commit.as_ref());
        match run {
            Some(run) if run.result == CheckStatus::Green => {
                Diagnosis::ok("required", format!("{} passes on the target", quoted(command)))
            }
            Some(run) if run.timed_out => self.too_slow(&policy::REQUIRED, command),
            _ => {
                let rules = &self.gate.rules;
                let proposed =
                    Some(self.proposal.required.join("\n")).filter(|commands| !commands.is_empty());
                let mut hint =
                    self.correction(&policy::REQUIRED, proposed.as_deref(), &rules.required.join("\n"));
                if let (None, Some(setup)) = (&rules.setup, &self.proposal.setup) {
                    hint =
                        format!("nothing is installed for it: foil policy set setup {}", as_argument(setup));
                }
                Diagnosis::fail("required", failure(command, run.map_or("", |run| &run.output)), hint)
            }
        }
    }

    fn too_slow(&self, Setting { key, .. }: &Setting, command: &str) -> Diagnosis {
        let limit = duration::show(self.gate.rules.check_timeout);
        let message = format!("{} had not finished after {limit}", quoted(command));
        if self.has_short_timeout {
            Diagnosis::warn(key, message, "foil doctor --wait lets it finish")
        } else {
            Diagnosis::fail(key, message, "if it is only slow: foil policy set check-timeout DURATION")
        }
    }

    fn correction(&self, Setting { key, .. }: &Setting, proposed: Option<&str>, current: &str) -> String {
        let command = proposed.filter(|proposed| *proposed != current).map_or("CMD".into(), as_argument);
        format!(
            "it has to pass in a fresh clone; fix the target, or correct the command: foil policy set {key} {command}"
        )
    }
}

fn quoted(command: &str) -> String {
    format!("`{}`", one_line(command, 120))
}

fn failure(command: &str, output: &str) -> String {
    format!("{} fails on the target: {}", quoted(command), one_line(&tail(output, 4, 300), 300))
}

/// Several lines as one argument, written on one line.
fn as_argument(lines: &str) -> String {
    match lines.lines().map(shell_word).collect::<Vec<_>>().as_slice() {
        [one] => one.clone(),
        several => format!("\"$(printf '%s\\n' {})\"", several.join(" ")),
    }
}
