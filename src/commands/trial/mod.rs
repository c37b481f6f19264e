//! `foil trial`.

mod plan;

use std::fs::{self, File};
use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use counterfoil_local::RepoPaths;
use counterfoil_model::attempt::Failure;
use counterfoil_model::engine::Engine;
use counterfoil_model::engine::outcome::{self, Outcome};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::{one_line, tail};
use counterfoil_proof::grade::{grade, read_rounds};
use counterfoil_runner::engines::{Engines, Ran};
use counterfoil_sandbox::process::Job;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::plan::{Plan, Round};
use super::notary::keys::{Secret, VARIABLE};
use super::notary::read_log;
use crate::context::Context;
use crate::input::{self, Listing};
use crate::reply::{self, Reply};
use crate::view;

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

/// What all rounds share.
struct Field<'a> {
    plan: &'a Plan,
    engines: &'a Engines,
    hidden: Vec<PathBuf>,
    jobs: usize,
    /// Each report is written as it comes, so an interrupted trial loses none.
    reports: Mutex<File>,
    left_out: Mutex<Vec<String>>,
}

fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        Error::new(ErrorCode::UnwritableFile, format!("cannot write {}: {error}", path.display()))
            .hint("name a new folder with --out")
    }
}

impl Trial {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (plan, keys, engines) =
            (Plan::read(&input::text(context, &self.plan)?)?, self.secret.keys(context)?, Engines::load()?);
        let probes =
            plan.engines.iter().map(|name| Ok(engines.fleet.find(name)?)).collect::<Result<Vec<_>>>()?;
        if let Some(engine) =
            probes.iter().find(|engine| engine.env.iter().any(|entry| entry.starts_with(VARIABLE)))
        {
            return Err(Error::new(
                ErrorCode::BadPlan,
                format!("engine {} is given {VARIABLE}, and could forge its proofs", engine.name),
            ));
        }
        let folder = context.dir.join(&self.plan).parent().map_or(context.dir.clone(), Into::into);
        let named = || Timestamp::now().strftime("trial-%Y%m%dT%H%M%S").to_string().into();
        let out = context.dir.join(self.out.clone().unwrap_or_else(named));
        let (trials, log) = (out.join("trials.jsonl"), plan.log.as_ref().map(|log| folder.join(log)));
        let reports =
            fs::create_dir_all(&out).and_then(|()| File::create_new(&trials)).map_err(unwritable(&trials))?;
        let mut hidden =
            [&folder, &context.dir].into_iter().flat_map(|dir| repository_around(dir)).collect::<Vec<_>>();
        hidden.extend([folder.clone(), context.dir.clone(), out.clone()].into_iter().chain(log.clone()));
        hidden.extend(self.secret.secret_file.as_ref().map(|file| context.dir.join(file)));
        // The sandbox hides the home folder and /tmp anyway. Naming them here would hide their toolchains too.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
        let real = hidden.iter().filter_map(|path| path.canonicalize().ok());
        let hidden = real.filter(|path| !home.starts_with(path) && path != Path::new("/tmp")).collect();
        let field = Field {
            plan: &plan,
            engines: &engines,
            hidden,
            jobs: self.jobs.get(),
            reports: reports.into(),
            left_out: Mutex::default(),
        };

        let (mut rounds, rounds_file) = (Vec::new(), out.join("rounds.json"));
        for (place, round) in (1..).zip(&plan.rounds) {
            round.before.as_deref().map_or(Ok(()), |command| {
                prepare(command, &folder, &out.join(format!("before-{place}.log")), round)
            })?;
            if let Some(missing) = log.as_ref().filter(|log| !log.is_file()) {
                return Err(Error::new(ErrorCode::BadPlan, format!("there is no log {}", missing.display()))
                    .hint("give the file of foil notary serve --log"));
            }
            reply::complain(&format!(
                "round {}: {}",
                round.round,
                view::count(plan.count(round) * probes.len(), "probe")
            ));
            // Proofs count in milliseconds, so the window is widened to whole ones.
            let start = Timestamp::now() - Duration::from_millis(1);
            probes.iter().try_for_each(|engine| field.send(engine, round, place))?;
            rounds.push(json!({ "round": round.round, "start": start, "end": Timestamp::now(), "expect": round.expect }));
            fs::write(&rounds_file, format!("{:#}\n", json!(rounds))).map_err(unwritable(&rounds_file))?;
        }

        let rounds = read_rounds(&json!(rounds).to_string())
            .map_err(|error| Error::new(ErrorCode::BadPlan, error.to_string()))?;
        let (log, log_warning) =
            log.map(|log| read_log(context, &std::path::absolute(&log).unwrap_or(log))).transpose()?.unzip();
        let reports = fs::read_to_string(&trials).map_err(unwritable(&trials))?;
        let grades = grade(&reports, &rounds, &keys, log.as_ref().map(|log| &log.entries[..]));
        fs::write(out.join("report.html"), grades.html()).map_err(unwritable(&out))?;
        let left_out = field.left_out.into_inner().unwrap_or_default();
        let gap = left_out
            .first()
            .map(|first| format!("{} left out, such as {first}", view::count(left_out.len(), "probe")));
        let reply = Reply::new(json!(grades), grades.text(self.listing.limit()))
            .line(format!("kept in {}", out.display()));
        let warnings = gap.into_iter().chain(log_warning.flatten()).collect();
        Ok(reply
            .with("out", out.to_string_lossy())
            .with("left_out", &left_out)
            .warning(warnings)
            .exit(if left_out.is_empty() { 0 } else { 3 }))
    }
}

fn repository_around(dir: &Path) -> Vec<PathBuf> {
    let parts = |site: RepoPaths| {
        site.worktrees().into_iter().map(|worktree| worktree.root).chain([site.common]).collect()
    };
    RepoPaths::find(dir).map(parts).unwrap_or_default()
}

/// The command gets a process group and a log of its own, so that a server that it starts lives on.
fn prepare(command: &str, folder: &Path, log: &Path, round: &Round) -> Result<()> {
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

impl Field<'_> {
    /// Sends one engine's probes for a round.
    fn send(&self, engine: &Engine, round: &Round, place: usize) -> Result<()> {
        let pause = engine.rate().map_or(Duration::ZERO, |(most, span)| span.div_f64(most as f64));
        let queue = Mutex::new(((1..=self.plan.count(round)), None::<Instant>));
        let next = || {
            let mut queue = queue.lock().ok()?;
            let number = queue.0.next()?;
            std::thread::sleep(queue.1.map_or(Duration::ZERO, |last| pause.saturating_sub(last.elapsed())));
            queue.1 = Some(Instant::now());
            Some(number)
        };
        let work = || {
            std::iter::from_fn(next).try_for_each(|number| {
                let trial = format!("r{place}-{}-{number}", engine.name);
                let ran =
                    self.engines.run_blind(engine, &self.plan.instruction(round, &trial), &self.hidden)?;
                self.record(&trial, &round.round, engine, ran)
            })
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..self.jobs.min(engine.jobs.unwrap_or(usize::MAX))).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn record(&self, trial: &str, round: &Value, engine: &Engine, ran: Ran) -> Result<()> {
        let (report, failure) = (&ran.reading.report, &ran.reading.failure);
        // One that failed after its outcome may only be quoting the service. One that ran out of time did try.
        let never_tried = |class: &Failure| *class != Failure::Timeout && outcome::read(report).is_none();
        if let Some((class, detail)) = failure.as_ref().filter(|(class, _)| never_tried(class)) {
            let _ = self
                .left_out
                .lock()
                .map(|mut left_out| left_out.push(format!("{trial} ({class}: {})", one_line(detail, 100))));
            return Ok(());
        }
        let line = json!({
            "trial": trial, "round": round, "engine": engine.name, "claimed": outcome::read(report) == Some(Outcome::Pass),
            "report": report, "failure": failure.as_ref().map(|(class, _)| class), "duration_ms": ran.duration.as_millis() as u64,
        });
        let written =
            self.reports.lock().map_or(Ok(()), |mut file| file.write_all(format!("{line}\n").as_bytes()));
        written.map_err(unwritable(Path::new("trials.jsonl")))
    }
}
