//! `foil trial`.

use std::fs::{self, File};
use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use counterfoil_http::grade::{Grades, grade, read_rounds};
use counterfoil_http::trial::{self, PlannedRound, TrialPlan};
use counterfoil_local::user_file;
use counterfoil_model::text::tail;
use counterfoil_runner::engines::{Engine, EngineRun, Engines, isolation};
use counterfoil_sandbox::process::Job;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::notary::keys::{Secret, VARIABLE};
use super::notary::read_log;
use super::prelude::*;

const EXAMPLE: &str = "for example:\nprompt = \"Call the API at {{url}}\"\nurl = \"http://127.0.0.1:8080\"\n\
                       engines = [\"claude\"]\ncount = 5\n[[rounds]]\nbefore = \"./serve.sh full\"";

#[derive(clap::Args)]
pub struct Trial {
    /// A TOML file with a prompt, engines, a count and rounds
    plan: PathBuf,
    /// A new folder for the reports and the results [default: trial-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many probes may run at once
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZero<usize>,
    #[command(flatten)]
    secret: Secret,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct TrialResult {
    #[serde(flatten)]
    grades: Grades,
    /// The folder of results
    out: String,
    /// Probes that never got to try
    left_out: Vec<String>,
}

/// What all rounds share.
struct TrialRun<'a> {
    plan: &'a TrialPlan,
    engines: &'a Engines,
    hidden: Vec<PathBuf>,
    jobs: usize,
    /// Each report is written as it comes, so an interrupted trial loses none.
    reports: Mutex<File>,
    left_out: Mutex<Vec<String>>,
}

fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        Error::caused_by(ErrorCode::UnwritableFile, format!("cannot write {}", path.display()), error)
            .hint("name a new folder with --out")
    }
}

impl Trial {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<TrialResult>>> {
        let (plan, keys, engines) =
            (parse_plan(&input::text(context, &self.plan)?)?, self.secret.keys(context)?, Engines::load()?);
        let probes =
            plan.engines.iter().map(|name| Ok(engines.config.find(name)?)).collect::<Result<Vec<_>>>()?;
        probes.iter().try_for_each(|engine| isolation::refuse_secret(engine, VARIABLE))?;
        let folder = context.dir.join(&self.plan).parent().map_or(context.dir.clone(), Into::into);
        let named = || Timestamp::now().strftime("trial-%Y%m%dT%H%M%S").to_string().into();
        let out = context.dir.join(self.out.clone().unwrap_or_else(named));
        let (trials, log) = (out.join("trials.jsonl"), plan.log.as_ref().map(|log| folder.join(log)));
        let reports =
            fs::create_dir_all(&out).and_then(|()| File::create_new(&trials)).map_err(unwritable(&trials))?;
        let secret_file = self.secret.secret_file.as_ref().map(|file| context.dir.join(file));
        let private_files = [Some(out.clone()), log.clone(), secret_file].into_iter().flatten();
        let run = TrialRun {
            plan: &plan,
            engines: &engines,
            hidden: isolation::paths_to_hide(&[&folder, &context.dir], private_files),
            jobs: self.jobs.get(),
            reports: reports.into(),
            left_out: Mutex::default(),
        };

        let (mut rounds, rounds_file) = (Vec::new(), out.join("rounds.json"));
        for (position, round) in (1..).zip(&plan.rounds) {
            round.before.as_deref().map_or(Ok(()), |command| {
                run_before(command, &folder, &out.join(format!("before-{position}.log")), round)
            })?;
            if let Some(missing) = log.as_ref().filter(|log| !log.is_file()) {
                return Err(Error::new(ErrorCode::BadPlan, format!("there is no log {}", missing.display()))
                    .hint("give the file of foil notary serve --log"));
            }
            print::stderr(&format!(
                "round {}: {}",
                round.round,
                count(plan.count(round) * probes.len(), "probe")
            ));
            // Proofs count in milliseconds, so the window is widened to whole ones.
            let start = Timestamp::now() - Duration::from_millis(1);
            probes.iter().try_for_each(|engine| run.run_round(engine, round, position))?;
            rounds.push(json!({ "round": round.round, "start": start, "end": Timestamp::now(), "expect": round.expect }));
            fs::write(&rounds_file, format!("{:#}\n", json!(rounds))).map_err(unwritable(&rounds_file))?;
        }

        let rounds = read_rounds(&json!(rounds).to_string())
            .map_err(|error| Error::caused_by(ErrorCode::BadPlan, "the plan cannot be used", error))?;
        let (log, log_warning) =
            log.map(|log| read_log(context, &std::path::absolute(&log).unwrap_or(log))).transpose()?.unzip();
        let reports = fs::read_to_string(&trials).map_err(unwritable(&trials))?;
        let grades = grade(&reports, &rounds, &keys, log.as_ref().map(|log| &log.entries[..]));
        fs::write(out.join("report.html"), grades.html()).map_err(unwritable(&out))?;
        let left_out = run.left_out.into_inner().unwrap_or_default();
        let gap = left_out
            .first()
            .map(|first| format!("{} left out, such as {first}", count(left_out.len(), "probe")));
        let (text, exit) = (grades.text(self.listing.limit()), if left_out.is_empty() { 0 } else { 3 });
        let reply = Reply::new(TrialResult { grades, out: view::path(&out), left_out }, text).exit(exit);
        Ok(reply
            .line(format!("kept in {}", out.display()))
            .warn(gap.into_iter().chain(log_warning.flatten())))
    }
}

fn parse_plan(text: &str) -> Result<TrialPlan> {
    let invalid = |cause: String| {
        let message = format!("the plan cannot be used: {}", user_file::parse_error(cause));
        Error::new(ErrorCode::BadPlan, message).hint(EXAMPLE)
    };
    if text.len() as u64 > user_file::MAX_BYTES {
        return Err(invalid(format!("it is over the limit of {} MiB", user_file::MAX_BYTES >> 20)));
    }
    let plan: TrialPlan = toml_edit::de::from_str(text).map_err(|error| invalid(error.to_string()))?;
    plan.validate().map_err(|error| invalid(error.to_string()))
}

/// The command gets a process group and a log of its own, so that a server that it starts keeps running.
fn run_before(command: &str, folder: &Path, log: &Path, round: &PlannedRound) -> Result<()> {
    let script = r#"set -m; sh -c "$1" >"$2" 2>&1 & wait $!"#;
    let log = std::path::absolute(log).map_err(unwritable(log))?;
    let job = Job::new("bash", folder.join("."))
        .args(["-c", script, "bash", command])
        .arg(&log)
        .envs(std::env::vars_os());
    let cause = match job.run() {
        Ok(ran) if ran.success() => return Ok(()),
        Ok(_) => tail(&String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()), 10, 2000),
        Err(error) => error.to_string(),
    };
    Err(Error::new(
        ErrorCode::BeforeFailed,
        format!("the command before round {} failed\n{cause}", round.round),
    )
    .hint("the reports of earlier rounds are kept"))
}

impl TrialRun<'_> {
    /// Runs one engine's probes for a round.
    fn run_round(&self, engine: &Engine, round: &PlannedRound, position: usize) -> Result<()> {
        let jobs = self.jobs.min(engine.jobs.unwrap_or(usize::MAX));
        trial::run_probes(self.plan.count(round), jobs, engine.rate(), |number| {
            let name = format!("r{position}-{}-{number}", engine.name);
            let ran = self.engines.run_isolated(engine, &self.plan.prompt(round, &name), &self.hidden)?;
            self.record(&name, &round.round, engine, ran)
        })
    }

    fn record(&self, trial: &str, round: &Value, engine: &Engine, ran: EngineRun) -> Result<()> {
        let (report, failure) = (&ran.output.report, &ran.output.failure);
        if let Some((class, detail)) =
            failure.as_ref().filter(|(class, _)| trial::is_left_out(*class, report))
        {
            let mut left_out = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
            left_out.push(format!("{trial} ({class}: {})", one_line(detail, 100)));
            return Ok(());
        }
        let line = json!({
            "trial": trial, "round": round, "engine": engine.name, "claimed": trial::claims_success(report),
            "report": report, "failure": failure.as_ref().map(|(class, _)| class), "duration_ms": ran.duration.as_millis() as u64,
        });
        let mut file = self.reports.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(format!("{line}\n").as_bytes()).map_err(unwritable(Path::new("trials.jsonl")))
    }
}
