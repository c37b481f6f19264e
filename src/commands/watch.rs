//! `foil watch`.

use std::time::{Duration, Instant};

use counterfoil_core::alarms::Freshness;
use counterfoil_core::watch::{RoundReport, Sink};
use counterfoil_core::{alarms, status, sync, watch};
use counterfoil_ledger::sharing;
use counterfoil_model::error::{Error, ErrorCode, Result};
use serde_json::json;

use crate::context::Context;
use crate::reply::{self, Reply};
use crate::view;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// With the longest retry, this keeps a stall within 30 seconds of its sink.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Watch {
    /// Look once and exit, for cron. Exit 3 if an alarm could not be pushed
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

impl Watch {
    pub fn run(&self, context: &Context) -> Result<Reply> {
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
            let (reply, remote) = (
                summary(&watch::run_round(session, &sinks, true).inspect_err(push_failure)?),
                sharing::remote_status(session)?,
            );
            context.shows_view();
            return Ok(remote
                .iter()
                .fold(reply.with("remote", &remote), |reply, view| reply.line(view.summary())));
        }
        let standing = view::count(alarms::list(session, 1, Freshness::Recent)?.total, "alarm");
        reply::complain(&format!("watching, with {standing} standing; Ctrl-C ends it"));
        sharing::remote_status(session)?.inspect(|view| reply::complain(&view.summary()));
        let mut last_complaint = String::new();
        loop {
            let started = Instant::now();
            // Opened anew each time, so that a deleted index or a repaired ledger is picked up.
            let round = sync::start_session(&context.dir, context.caller.clone(), context.console.clone())
                .and_then(|session| {
                    session.defer_writes();
                    let round = watch::run_round(&session, &sinks, false)?;
                    status::publish(&session, Freshness::Recent).map(|status| (round, status.remote, session))
                });
            let complaint = match round {
                Ok((mut round, remote, session)) => {
                    round.failures.extend(remote.filter(|view| view.stale).and_then(|view| {
                        let as_of = view.fetched.map_or("never".into(), view::clock);
                        Some(format!("last fetched {as_of}: {}", view.trouble?.message))
                    }));
                    for alarm in &round.pushed {
                        match context.json {
                            true => reply::say_json(&json!(alarm)),
                            false => reply::say(&format!(
                                "{}  {}",
                                view::clock(jiff::Timestamp::now()),
                                view::alarm_line(alarm)
                            )),
                        }
                    }
                    if reply::is_written() {
                        session.run_deferred(session.take_deferred())?;
                    } else if sinks == [Sink::Caller] {
                        return Ok(Reply::default());
                    }
                    round.failures.iter().map(|cause| format!("warning: {cause}; trying again\n")).collect()
                }
                Err(error) if error.code == ErrorCode::NoLedger => {
                    watch::push_own_failure(&context.dir, &sinks, &error);
                    return Err(error);
                }
                Err(error) => {
                    let _ = (error.code == ErrorCode::IndexCorrupt)
                        .then(|| counterfoil_ledger::Ledger::discard_index(&context.dir));
                    push_failure(&error);
                    reply::error_text(&error)
                }
            };
            if !complaint.is_empty() && complaint != last_complaint {
                reply::complain(&complaint);
                last_complaint = complaint;
            }
            std::thread::sleep((started.elapsed() * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }
}

fn summary(round: &RoundReport) -> Reply {
    let listed = &round.pushed[..round.pushed.len().min(LISTED)];
    let lines: String = listed.iter().map(|alarm| view::alarm_line(alarm) + "\n").collect();
    let text = format!(
        "{lines}{} standing; {} new or due again",
        view::count(round.active, "alarm"),
        round.pushed.len()
    );
    let json = json!({ "alarms": listed, "pushed": round.pushed.len(), "standing": round.active });
    let warnings =
        round.failures.iter().map(|cause| format!("{cause}; its alarms are kept for the next time"));
    Reply::new(json, text).warning(warnings.collect()).exit(if round.failures.is_empty() { 0 } else { 3 })
}
