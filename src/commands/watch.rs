//! `foil watch`.

use std::time::{Duration, Instant};

use counterfoil_core::alarms::Freshness;
use counterfoil_core::watch::{RoundReport, Sink};
use counterfoil_core::{alarms, status, sync, watch};
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_model::alarm::Alarm;
use serde_json::json;

use super::prelude::*;
use crate::reply;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// With the longest retry, this keeps a stall within 30 seconds of its sink.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Watch {
    /// Check once and exit, for cron. Exit 3 if an alarm could not be pushed
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    sinks: Sinks,
}

// Where alarms go.
#[derive(clap::Args)]
pub struct Sinks {
    /// Run CMD with each alarm as JSON on stdin
    #[arg(long, value_name = "CMD")]
    exec: Vec<String>,
    /// POST each alarm as JSON that Slack and ntfy accept
    #[arg(long, value_name = "URL", env = "FOIL_WEBHOOK", hide_env_values = true)]
    webhook: Vec<String>,
}

impl Sinks {
    pub fn or_caller(&self) -> Result<Vec<Sink>> {
        let mut sinks = self.webhook.iter().map(|url| Sink::webhook(url)).collect::<Result<Vec<_>>>()?;
        sinks.extend(self.exec.iter().cloned().map(Sink::Command));
        if sinks.is_empty() {
            sinks.push(Sink::Caller);
        }
        Ok(sinks)
    }
}

/// The output with --once. Without it, each alarm is printed on a line of its own.
#[derive(Serialize, JsonSchema)]
pub struct RoundSummary {
    alarms: Vec<Alarm>,
    pushed: usize,
    standing: usize,
    remote: Option<RemoteStatus>,
}

impl Watch {
    pub fn run(&self, context: &Context) -> Result<Reply<Either<Warned<RoundSummary>, Alarm>>> {
        let sinks = self.sinks.or_caller()?;
        context.shows_alarms();
        let push_failure = |error: &Error| {
            // A corrupt index is only thrown away, and where there is no ledger there is nothing to watch.
            if !matches!(error.code, ErrorCode::IndexCorrupt | ErrorCode::NoLedger) {
                watch::push_own_failure(&context.dir, &sinks, error);
            }
        };
        let session = context.session().inspect_err(push_failure)?;
        if self.once {
            let round = watch::run_round(session, &sinks, true).inspect_err(push_failure)?;
            let remote = sharing::remote_status(session)?;
            context.shows_remote();
            return Ok(summary(&round, remote).map(Either::Left));
        }
        let active = count(alarms::list(session, 1, Freshness::Recent)?.total, "alarm");
        print::stderr(&format!("watching, with {active} active; Ctrl-C to stop"));
        sharing::remote_status(session)?.inspect(|view| print::stderr(&view.summary()));
        let mut last_warning = String::new();
        loop {
            let started = Instant::now();
            // Opened anew each time, so that a deleted index or a repaired ledger is picked up.
            let round = sync::start_session(&context.dir, context.caller.clone(), context.console.clone())
                .and_then(|session| {
                    session.defer_writes();
                    let round = watch::run_round(&session, &sinks, false)?;
                    status::publish(&session, Freshness::Recent).map(|status| (round, status.remote, session))
                });
            let warning = match round {
                Ok((mut round, remote, session)) => {
                    round.failures.extend(remote.filter(|remote| remote.stale).and_then(|view| {
                        let as_of = view.fetched.map_or("never".into(), view::clock);
                        Some(format!("last fetched {as_of}: {}", view.trouble?.message))
                    }));
                    for alarm in &round.pushed {
                        match context.json {
                            true => print::json(&json!(alarm)),
                            false => print::stdout(&format!(
                                "{}  {}",
                                view::clock(jiff::Timestamp::now()),
                                view::alarm_line(alarm)
                            )),
                        }
                    }
                    if print::is_written() {
                        session.run_deferred(session.take_deferred())?;
                    } else if sinks == [Sink::Caller] {
                        return Ok(Reply::empty());
                    }
                    round.failures.iter().map(|cause| format!("warning: {cause}; trying again\n")).collect()
                }
                Err(error) if error.code == ErrorCode::NoLedger => {
                    watch::push_own_failure(&context.dir, &sinks, &error);
                    return Err(error);
                }
                Err(error) => {
                    if error.code == ErrorCode::IndexCorrupt {
                        Ledger::discard_index(&context.dir).or_log("discard the index");
                    }
                    push_failure(&error);
                    reply::error_text(&error)
                }
            };
            if !warning.is_empty() && warning != last_warning {
                print::stderr(&warning);
                last_warning = warning;
            }
            std::thread::sleep((started.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }
}

fn summary(round: &RoundReport, remote: Option<RemoteStatus>) -> Reply<Warned<RoundSummary>> {
    let listed = &round.pushed[..round.pushed.len().min(LISTED)];
    let lines: String = listed.iter().map(|alarm| view::alarm_line(alarm) + "\n").collect();
    let text =
        format!("{lines}{} active; {} new or due again", count(round.active, "alarm"), round.pushed.len());
    let sync = remote.as_ref().map(RemoteStatus::summary);
    let output =
        RoundSummary { alarms: listed.into(), pushed: round.pushed.len(), standing: round.active, remote };
    let warnings =
        round.failures.iter().map(|cause| format!("{cause}; its alarms are kept for the next time"));
    Reply::new(output, text).lines(sync).warn(warnings).exit(if round.failures.is_empty() { 0 } else { 3 })
}
