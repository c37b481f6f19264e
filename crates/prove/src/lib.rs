//! `foil prove`: the gate with no order. It needs no ledger, and writes only to the cache.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod change;
mod first_tests;
mod markdown;
mod moved_tests;
mod plan;
mod sarif;
mod scratch;
mod turn;

use std::path::Path;
use std::rc::Rc;

use counterfoil_gate::{Gate, Rules, Work, proof_spec};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::{Caller, Console, Home, RepoPaths};
use counterfoil_model::error::{Diagnostic, Error, ErrorCode, Result};
use counterfoil_model::policy::{self, Policy};
use counterfoil_model::verdict::{CheckStatus, Evaluation, FindingCode};

use self::change::Change;
use self::plan::Plan;
use self::scratch::Scratch;
pub use self::turn::{TurnChange, TurnStart};

#[derive(Debug, Default)]
pub struct ProveOptions<'a> {
    /// None for the working tree.
    pub rev: Option<&'a str>,
    pub base: Option<&'a str>,
    /// Replaces the commands that would be found.
    pub tests: &'a [String],
    /// Policy for this run alone, as it is typed.
    pub settings: Vec<(String, String)>,
    /// A folder of further git objects, for commits that the repository does not have.
    pub objects: Option<&'a Path>,
}

/// The answer, and how it was reached.
#[derive(Debug)]
pub struct ProveReport {
    pub is_proven: bool,
    pub evaluation: Evaluation,
    /// What was compared with what, in words.
    pub compared: String,
    pub is_working_tree: bool,
    pub setup: Option<String>,
    pub commands: Vec<String>,
    /// What a reader should know of how the commands were chosen.
    pub remarks: Vec<String>,
    /// The change adds tests in a file that no command ran. A remark names it.
    has_unrun_tests: bool,
}

impl ProveReport {
    pub fn is_ok(&self) -> bool {
        self.evaluation.findings.is_empty()
    }

    /// The answer in a word or two, and its reason.
    pub fn answer(&self) -> (&'static str, String) {
        let Evaluation { findings, tests, changed_total, .. } = &self.evaluation;
        let (word, reason) = match findings.len() {
            0 if *changed_total == 0 => ("nothing to prove", "no file changed".into()),
            0 if self.is_proven && tests.counts.fixed > 0 => return ("proven", tests.sentence()),
            0 if self.is_proven => ("proven", "the tests fail without this change and pass with it".into()),
            0 => ("not proven", "no test fails without this change".into()),
            1 => ("failed", "1 finding".into()),
            count => ("failed", format!("{count} findings")),
        };
        (word, if tests.is_empty() { reason } else { format!("{reason}; {}", tests.sentence()) })
    }

    /// The next step, where no finding gives one.
    pub fn hint(&self) -> Option<&'static str> {
        match self.evaluation.changed_total {
            0 if self.is_working_tree => Some("edit something, or prove the last commit: foil prove HEAD"),
            0 => Some("name another commit, or another base with --base"),
            _ if !self.is_ok() || self.is_proven => None,
            _ if self.has_unrun_tests => {
                Some("the added tests were not run; name a command that runs them with --test")
            }
            _ => Some("if it changes behaviour, add a test that fails without it"),
        }
    }
}

/// Evaluates a change with its project's own tests.
pub fn prove(dir: &Path, options: &ProveOptions, console: Rc<dyn Console>) -> Result<ProveReport> {
    let (paths, home) = (RepoPaths::find(dir)?, Home::from_environment()?);
    let (mut policy, mut hidden) = (Policy::default(), Vec::new());
    if paths.ledger().join("HEAD").exists() {
        let ledger = Ledger::open_unchecked(paths.clone(), home.clone())?;
        let session = Session::new(ledger, Caller::default(), console.clone());
        session.refresh()?;
        (policy, hidden) = (session.team()?.policy, session.secret_paths()?);
    }
    apply(&mut policy, options)?;

    // Any commit can be named as the base here, so no cache is shared with the team's gate.
    let slots = home.slots(&paths.ledger()).join("prove");
    hidden.extend(Some(home.cache.clone()).filter(|cache| cache.exists()));
    if options.rev.is_none() && paths.here.is_bare() {
        return Err(Error::new(ErrorCode::NoWorkingTree, "a bare repository has no working tree to prove")
            .hint("name a commit: foil prove HEAD"));
    }
    let scratch = Scratch::open(&paths, &slots, options.objects)?;
    let snapshot = options.rev.is_none().then(|| scratch.snapshot()).transpose()?;
    let repo = scratch.git.clone();
    let change = Change::find(&paths, &repo, options, snapshot.as_ref(), policy.explicit(&policy::TARGET))?;
    let plan = Plan::make(&repo, &change, options.tests, &policy)?;
    let mut report = ProveReport {
        is_proven: false,
        evaluation: Evaluation { base: change.base.clone(), ..Evaluation::empty(&change.commit, []) },
        compared: change.compared.clone(),
        is_working_tree: snapshot.is_some(),
        setup: None,
        commands: Vec::new(),
        remarks: Vec::new(),
        has_unrun_tests: false,
    };
    if change.paths.is_empty() {
        return Ok(report);
    }

    let mut rules = Rules { setup: plan.setup.clone(), required: Vec::new(), ..Rules::of(&policy) };
    rules.cache.extend(plan.cache.iter().cloned());
    rules.confinement.is_set_by_flags = true;
    let mut gate = Gate {
        repo,
        common_dir: paths.common.clone(),
        logs: slots.join("logs"),
        slots,
        secret: home.dir.clone(),
        hidden,
        rules,
        progress: &|progress| console.progress(progress),
    };
    let prepared = first_tests::prepared_base(&gate, &scratch, &change, &plan)?;
    if prepared.is_some() {
        // The gate trusts what a base leaves in its caches, and this base contains a part of the change.
        gate.slots.push("first-tests");
    }
    let base = prepared.as_ref().or(change.base.as_ref());
    let spec = proof_spec(&plan.commands);
    let proof = gate.prove(&Work::new(&spec, base, &change.commit)).map_err(prove_error)?;
    if options.tests.is_empty() {
        moved_tests::require_matching_command(&gate.repo, &proof.evaluation, &plan)?;
    }
    report.has_unrun_tests = !proof.unrun.is_empty();
    let unrun = proof.unrun.iter().take(Evaluation::MAX_PATHS);
    let unrun = unrun.map(|path| format!("{path} was not run: no command finds the tests added there"));
    let remarks = plan.remarks.into_iter().chain(unrun).collect();
    report.is_proven =
        proof.is_proven || (!options.tests.is_empty() && is_proven_by_status(&proof.evaluation));
    let (changed_total, changed) =
        (change.paths.len(), change.paths.into_iter().take(Evaluation::MAX_PATHS).collect());
    report.evaluation = Evaluation { base: change.base, changed, changed_total, ..proof.evaluation };
    Ok(ProveReport { setup: plan.setup, commands: plan.commands, remarks, ..report })
}

/// Applies the flags to the policy. Those for lists of paths and variables add to the team's.
fn apply(policy: &mut Policy, options: &ProveOptions) -> Result<()> {
    if options.tests.iter().any(|command| command.trim().is_empty()) {
        let hint = "for example: --test 'make test'";
        return Err(Error::new(ErrorCode::Usage, "--test needs a command").hint(hint));
    }
    for (key, value) in &options.settings {
        let setting = policy::Setting::find_or(key, "foil prove --help names the settings")?;
        let mut value = setting.normalize(value)?;
        if [policy::READABLE, policy::ENV, policy::SETUP_ENV].contains(setting) {
            value = format!("{} {value}", policy.text(setting));
        }
        policy.insert(setting.key.into(), value);
    }
    Ok(())
}

/// A command that the user names is a test, even if it reports nothing but its exit status.
fn is_proven_by_status(evaluation: &Evaluation) -> bool {
    let was_red =
        evaluation.checks.iter().flat_map(|check| &check.base).any(|run| run.result == CheckStatus::Red);
    let is_vacuous = evaluation.notes.iter().any(|note| note.code == FindingCode::NeverRed);
    was_red && !is_vacuous && evaluation.findings.is_empty() && evaluation.tests.counts.passed == 0
}

/// The gate's hints are for a team with a policy. These name flags.
fn prove_error(error: counterfoil_gate::Error) -> Error {
    use counterfoil_gate::Error as Gate;
    let hint = match &error {
        Gate::NoSandbox { why } => {
            let message = format!("tests run in a sandbox, and none works on this machine: {why}");
            return Error::new(ErrorCode::NoSandbox, message).hint(
                "install bubblewrap and allow it user namespaces; or, if you trust this code with all your \
                 rights: foil prove --allow-unconfined",
            );
        }
        Gate::Setup { command, place, output, advice } => {
            let usual = "name a command that works in a fresh clone with --setup CMD, or none with --setup ''; \
                         --set setup-env=NAME gives it a variable, such as a registry's login";
            let message = format!("setup `{command}` fails on {place}:\n{output}");
            return Error::new(ErrorCode::SetupFailed, message).hint(advice.as_deref().unwrap_or(usual));
        }
        Gate::FailsOnBase { .. } => return Error::new(ErrorCode::NoTestsRan, error.to_string()).hint(error.hint()),
        Gate::Services { advice, .. } => advice.clone().unwrap_or_else(|| {
            "the command must start the servers in the background, and return once they answer: --set services=CMD".into()
        }),
        Gate::Environment(_) => "check --env and the free space, then try again".into(),
        Gate::Git(_) | Gate::Process(_) => "check that git works here (git status), then try again".into(),
        other => other.hint(),
    };
    Error::new(ErrorCode::GateCannotTell, error.to_string()).hint(hint)
}
