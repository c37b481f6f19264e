//! The plan of a trial, as its TOML file gives it.

use std::path::PathBuf;

use counterfoil_local::user_file;
use counterfoil_local::user_file::MAX_BYTES;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_proof::{Route, TRIAL_PREFIX};
use serde::Deserialize;
use serde_json::Value;

const MAX_COUNT: usize = 10_000;
const EXAMPLE: &str = "for example:\nprompt = \"Call the API at {{url}}\"\nurl = \"http://127.0.0.1:8080\"\n\
                       engines = [\"claude\"]\ncount = 5\n[[rounds]]\nbefore = \"./serve.sh full\"";
const ASK: &str = "Put the service's whole reply in your report, exactly as you got it. Make the report's last line \
                   `OUTCOME: fail <why>`, or if you succeeded `OUTCOME: pass`. Then stop.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    prompt: String,
    url: Option<String>,
    pub engines: Vec<String>,
    count: usize,
    pub log: Option<PathBuf>,
    #[serde(alias = "round")]
    pub rounds: Vec<Round>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Round {
    /// A name or a number. By default, its place.
    #[serde(alias = "name", default)]
    pub round: Value,
    pub before: Option<String>,
    pub expect: Option<String>,
    prompt: Option<String>,
    count: Option<usize>,
}

impl Plan {
    pub fn read(text: &str) -> Result<Self> {
        let bad = |cause: &str| {
            Error::new(
                ErrorCode::BadPlan,
                format!("the plan cannot be used: {}", user_file::complaint(cause)),
            )
            .hint(EXAMPLE)
        };
        if text.len() as u64 > MAX_BYTES {
            return Err(bad(&format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let mut plan: Self = toml_edit::de::from_str(text).map_err(|error| bad(&error.to_string()))?;
        if plan.engines.is_empty() || plan.rounds.is_empty() {
            return Err(bad("it needs an engine and a round"));
        }
        if plan
            .engines
            .iter()
            .map(|name| name.to_lowercase())
            .collect::<std::collections::BTreeSet<_>>()
            .len()
            < plan.engines.len()
        {
            return Err(bad("it names an engine twice; raise count instead"));
        }
        for (place, round) in (1..).zip(&mut plan.rounds).filter(|(_, round)| round.round.is_null()) {
            round.round = Value::from(place);
        }
        for (place, round) in plan.rounds.iter().enumerate() {
            let name = &round.round;
            if plan.rounds[..place].iter().any(|earlier| earlier.round == *name)
                || !(name.is_string() || name.is_i64())
            {
                return Err(bad(&format!("round {name} needs a name or a whole number of its own")));
            }
            if !(1..=MAX_COUNT).contains(&plan.count(round)) {
                return Err(bad(&format!("the count of round {name} is not between 1 and {MAX_COUNT}")));
            }
            round
                .expect
                .as_deref()
                .map(str::parse::<Route>)
                .transpose()
                .map_err(|error| bad(&error.to_string()))?;
            if plan.instruction(round, "t").contains("{{url}}") {
                return Err(bad("its prompt has {{url}}, and it gives no url"));
            }
        }
        Ok(plan)
    }

    pub fn count(&self, round: &Round) -> usize {
        round.count.unwrap_or(self.count)
    }

    /// Each trial gets an address of its own, which binds its proofs to it.
    pub fn instruction(&self, round: &Round, trial: &str) -> String {
        let name = round.round.as_str().map_or(round.round.to_string(), Into::into);
        let tight =
            |text: String, name: &str| text.replace(&format!("{{{{ {name} }}}}"), &format!("{{{{{name}}}}}"));
        let typed = ["url", "trial", "round"]
            .into_iter()
            .fold(round.prompt.as_ref().unwrap_or(&self.prompt).clone(), tight);
        let mut prompt = typed.replace("{{trial}}", trial).replace("{{round}}", &name);
        if let Some(url) = &self.url {
            prompt =
                prompt.replace("{{url}}", &format!("{}{TRIAL_PREFIX}{trial}", url.trim_end_matches('/')));
        }
        format!("{}\n\n{ASK}\n", prompt.trim_end())
    }
}
