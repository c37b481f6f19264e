//! The plan of a trial, as its TOML file gives it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use counterfoil_proof::{Route, RouteError, TRIAL_PREFIX};
use serde::Deserialize;
use serde_json::Value;

const MAX_COUNT: usize = 10_000;
const REPORT_INSTRUCTIONS: &str = "Put the service's whole reply in your report, exactly as you got it. Make the report's last line \
                   `OUTCOME: fail <why>`, or if you succeeded `OUTCOME: pass`. Then stop.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrialPlan {
    prompt: String,
    url: Option<String>,
    pub engines: Vec<String>,
    count: usize,
    pub log: Option<PathBuf>,
    #[serde(alias = "round")]
    pub rounds: Vec<PlannedRound>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedRound {
    /// A name or a number. By default, its position.
    #[serde(alias = "name", default)]
    pub round: Value,
    pub before: Option<String>,
    pub expect: Option<String>,
    prompt: Option<String>,
    count: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("it needs an engine and a round")]
    Empty,
    #[error("it names an engine twice; raise count instead")]
    DuplicateEngine,
    #[error("round {0} needs a name or a whole number of its own")]
    RoundName(Value),
    #[error("the count of round {0} is not between 1 and {MAX_COUNT}")]
    Count(Value),
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error("its prompt has {{{{url}}}}, and it gives no url")]
    NoUrl,
}

impl TrialPlan {
    /// Numbers the rounds that have no name, and checks that the plan can be run.
    pub fn validate(mut self) -> Result<Self, PlanError> {
        if self.engines.is_empty() || self.rounds.is_empty() {
            return Err(PlanError::Empty);
        }
        let distinct: BTreeSet<_> = self.engines.iter().map(|name| name.to_lowercase()).collect();
        if distinct.len() < self.engines.len() {
            return Err(PlanError::DuplicateEngine);
        }
        for (number, round) in (1..).zip(&mut self.rounds).filter(|(_, round)| round.round.is_null()) {
            round.round = Value::from(number);
        }
        for (index, round) in self.rounds.iter().enumerate() {
            let name = &round.round;
            let is_taken = self.rounds[..index].iter().any(|earlier| earlier.round == *name);
            if is_taken || !(name.is_string() || name.is_i64()) {
                return Err(PlanError::RoundName(name.clone()));
            }
            if !(1..=MAX_COUNT).contains(&self.count(round)) {
                return Err(PlanError::Count(name.clone()));
            }
            round.expect.as_deref().map(str::parse::<Route>).transpose()?;
            if self.prompt(round, "t").contains("{{url}}") {
                return Err(PlanError::NoUrl);
            }
        }
        Ok(self)
    }

    pub fn count(&self, round: &PlannedRound) -> usize {
        round.count.unwrap_or(self.count)
    }

    /// Each trial gets an address of its own, which binds its proofs to it.
    pub fn prompt(&self, round: &PlannedRound, trial: &str) -> String {
        let name = round.round.as_str().map_or(round.round.to_string(), Into::into);
        let trim_placeholder =
            |text: String, name: &str| text.replace(&format!("{{{{ {name} }}}}"), &format!("{{{{{name}}}}}"));
        let template = round.prompt.as_ref().unwrap_or(&self.prompt).clone();
        let template = ["url", "trial", "round"].into_iter().fold(template, trim_placeholder);
        let mut prompt = template.replace("{{trial}}", trial).replace("{{round}}", &name);
        if let Some(url) = &self.url {
            prompt =
                prompt.replace("{{url}}", &format!("{}{TRIAL_PREFIX}{trial}", url.trim_end_matches('/')));
        }
        format!("{}\n\n{REPORT_INSTRUCTIONS}\n", prompt.trim_end())
    }
}
