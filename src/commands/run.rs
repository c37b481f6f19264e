//! `foil run`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use counterfoil_core::alarms::Freshness;
use counterfoil_core::watch::Sink;
use counterfoil_core::{members, status};
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_model::alarm::Alarm;
use counterfoil_model::describe;
use counterfoil_model::order::Order;
use counterfoil_model::text::terminal;
use counterfoil_runner::engines::Engines;
use counterfoil_runner::run;
use counterfoil_runner::run::{RunEvent, RunOptions};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::prelude::*;
use super::watch::Sinks;
use crate::colour;
use crate::reply;

#[derive(clap::Args)]
pub struct Run {
    /// Exit when there is nothing left to do, with 1 if an order is left halted or failed
    #[arg(long)]
    once: bool,
    /// How many engines may run at once
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZero<usize>,
    /// How many orders may be evaluated or landed at once [default: half the cores]
    #[arg(long, value_name = "N")]
    gate_jobs: Option<NonZero<usize>>,
    /// Land verified work, and run its Then
    #[arg(long)]
    land: bool,
    /// Stop starting engines after this long, and exit when the rest is done
    #[arg(long = "for", value_name = "D", value_parser = input::duration)]
    budget: Option<Duration>,
    #[command(flatten)]
    sinks: Sinks,
}

#[derive(Serialize, JsonSchema)]
pub struct RunSummary {
    attempts: usize,
    landed: usize,
    cost_usd: f64,
    stuck: Vec<OrderProblem>,
    failed: Vec<OrderProblem>,
    /// How many are in each state
    orders: BTreeMap<String, usize>,
    alarms: Vec<Alarm>,
    alarms_total: usize,
    remote: Option<RemoteStatus>,
}

#[derive(Serialize, JsonSchema)]
struct OrderProblem {
    id: String,
    message: String,
}

impl Run {
    pub fn run(&self, context: &Context) -> Result<Reply<RunSummary>> {
        let (session, sinks) = (context.session()?, self.sinks.or_caller()?);
        context.shows_alarms();
        let (team, config) = (session.team()?, Engines::load()?.config);
        // A gate on a machine of its own has no engines.
        if !session.is_shared() && !team.names().iter().any(|name| config.agents.contains_key(name.as_str()))
        {
            print::stderr(
                "warning: no agent of this team has an engine: foil engine add, then foil engine assign",
            );
        }
        if session.is_shared() && self.land && !members::has_gate_key(session) {
            print::stderr(
                "warning: this machine has no gate key, so another has to evaluate and land the work",
            );
        }
        if !self.once && sinks == [Sink::Caller] {
            print::stderr(
                "warning: alarms will only be printed here; --webhook URL or --exec CMD pushes them to you",
            );
        }
        let half = || std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let (once, jobs, gate_jobs) =
            (self.once, self.jobs.get(), self.gate_jobs.map_or_else(half, NonZero::get));
        let monitor = Monitor::new(context.json);
        let tally = run::run(
            session,
            &RunOptions { once, jobs, gate_jobs, lands: self.land, budget: self.budget, sinks },
            &|note| {
                let kept = match note {
                    RunEvent::Finished { order, .. } => {
                        run::kept_files_of(session, order).map(|kept| (order, kept))
                    }
                    _ => None,
                };
                monitor.show(note);
                if let Some((order, kept)) = kept {
                    monitor.log(&format!("{}  its ignored files are in {}", order.id, kept.display()));
                }
            },
        )?;
        session.refresh()?;
        let (status, cost) = (status::publish(session, Freshness::Fresh)?, tally.cost_micro_usd as f64 / 1e6);
        let spent = if cost > 0.0 { format!(" for ${cost:.2}") } else { String::new() };
        let mut text = format!(
            "{}{spent}, and {} landed. {}\n",
            count(tally.attempts, "attempt"),
            tally.landed,
            status.summary()
        );
        context.shows_remote();
        text.extend(status.remote.iter().map(|remote| remote.summary() + "\n"));
        text += &view::rows(&status.alarms, |alarm| format!("  {}", view::alarm_line(alarm)));
        text.extend(tally.failed.iter().map(|(id, why)| format!("{id} {}\n", terminal(why))));
        let [stuck, failed] = [tally.stuck, tally.failed].map(|orders| {
            Vec::from_iter(orders.into_iter().map(|(id, message)| OrderProblem { id, message }))
        });
        let is_synced = status.remote.as_ref().is_none_or(|remote| !remote.stale && remote.queued == 0);
        let exit = if stuck.is_empty() && is_synced { u8::from(once && !failed.is_empty()) } else { 3 };
        let output = RunSummary {
            attempts: tally.attempts,
            landed: tally.landed,
            cost_usd: cost,
            stuck,
            failed,
            orders: status.orders,
            alarms: status.alarms.items,
            alarms_total: status.alarms.total,
            remote: status.remote,
        };
        Ok(Reply::new(output, text).exit(exit))
    }
}

/// At a terminal, a line for each task that is running, under a log of those that have ended.
struct Monitor {
    bars: Option<MultiProgress>,
    running: RefCell<BTreeMap<Id, ProgressBar>>,
    /// Stdout is kept for the one JSON object.
    is_json: bool,
}

impl Monitor {
    fn new(is_json: bool) -> Self {
        Self {
            bars: colour::supports_escapes(&std::io::stderr()).then(MultiProgress::new),
            running: RefCell::default(),
            is_json,
        }
    }

    fn show(&self, note: RunEvent) {
        match note {
            RunEvent::Started { order, doing } => {
                let line = format!("{}  {doing}: {}", order.id, view::brief(&order.spec.title));
                let Some(bars) = &self.bars else { return self.log(&line) };
                let style = ProgressStyle::with_template("{spinner} {elapsed:>6}  {wide_msg}");
                let bar = bars.add(
                    ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner())),
                );
                bar.set_message(terminal(&line));
                bar.enable_steady_tick(Duration::from_millis(200));
                self.running.borrow_mut().insert(order.id.clone(), bar);
            }
            RunEvent::Finished { order, agent, attempt } => {
                let attempt =
                    attempt.map(|attempt| format!(" after {} {attempt}", agent.unwrap_or_default()));
                self.end(&order.id, &format!("{}{}", state_with_reason(order), attempt.unwrap_or_default()));
            }
            RunEvent::Failed { order: Some(id), error } => self.end(id, &reply::error_text(error)),
            RunEvent::Failed { order: None, error } => self.log(&reply::error_text(error)),
            RunEvent::CredentialRestored(label) => {
                self.log(&format!("credential {} works again", one_line(label, 60)))
            }
            RunEvent::Alarm(alarm) => self.log(&format!("ALARM {}", view::alarm_line(alarm))),
        }
    }

    fn end(&self, id: &Id, words: &str) {
        if let (Some(bars), Some(bar)) = (&self.bars, self.running.borrow_mut().remove(id)) {
            bar.finish_and_clear();
            bars.remove(&bar);
        }
        self.log(&format!("{id}  {words}"));
    }

    fn log(&self, words: &str) {
        let line = format!("{}  {}", jiff::Timestamp::now().strftime("%H:%M:%S"), one_line(words, 600));
        let print = || if self.is_json { print::stderr(&line) } else { print::stdout(&line) };
        self.bars.as_ref().map_or_else(print, |bars| bars.suspend(print));
    }
}

fn state_with_reason(order: &Order) -> String {
    let why = match order.state {
        OrderState::Rejected if !order.findings().is_empty() => describe::finding_codes(&order.findings()),
        OrderState::Rejected | OrderState::Halted => order.moved.note.clone(),
        _ => String::new(),
    };
    if why.is_empty() {
        order.state.to_string()
    } else {
        format!("{} ({})", order.state, one_line(&why, 200))
    }
}
