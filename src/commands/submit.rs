//! `foil check`, `foil submit` and `foil gate`.

use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::{Forced, SubmitOptions};
use counterfoil_ledger::lookup;
use counterfoil_model::error::Result;
use counterfoil_model::order::OrderState;
use counterfoil_model::text::one_line;
use serde_json::json;

use super::step::Force;
use crate::context::Context;
use crate::input;
use crate::reply::{self, Reply};
use crate::view::{self, finding};

/// A report is read as text, so that checks see the same words however it was saved.
fn report(context: &Context, file: Option<&PathBuf>) -> Result<Option<Vec<u8>>> {
    file.map(|file| input::text(context, file).map(String::into_bytes)).transpose()
}

#[derive(clap::Args)]
pub struct Check {
    /// The order [default: the one that you work on]
    id: Option<String>,
    /// The report of a research order
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Check {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let order = self
            .id
            .as_ref()
            .map_or_else(|| orders::current(session), |id| lookup::find_order(session, id))?;
        let judged = orders::check(session, &order, report(context, self.report.as_ref())?.as_deref())?;
        let (id, ok) = (&order.id, judged.findings.is_empty());
        let proved = finding::proved(&judged);
        let text = if ok {
            let checks = finding::checks(&judged.checks);
            format!(
                "green so far: {id}, with nothing recorded\n{checks}{proved}next: commit, and foil submit {id}"
            )
        } else {
            format!("red: {id}, with nothing recorded\n{proved}{}", finding::list(&judged.findings))
        };
        let json = json!({
            "id": id, "state": order.state, "ok": ok, "findings": judged.findings, "checks": judged.checks,
            "base": judged.base, "changed": judged.changed, "isolation": judged.isolation,
        });
        Ok(Reply::new(finding::with_proved(json, Some(&judged)), text).red_if(!ok))
    }
}

#[derive(clap::Args)]
pub struct Submit {
    /// The order [default: the one that you work on]
    id: Option<String>,
    /// The commit to judge [default: HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// For work committed straight onto the target: the commits that are yours
    #[arg(long, value_name = "A..B", conflicts_with = "commit")]
    range: Option<String>,
    /// The report of a research order, or - for stdin
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

impl Submit {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let order = self
            .id
            .as_ref()
            .map_or_else(|| orders::current(session), |id| lookup::find_order(session, id))?;
        let report = report(context, self.report.as_ref())?;
        let handing = || SubmitOptions {
            commit: self.commit.as_deref(),
            range: self.range.as_deref(),
            report: report.as_deref(),
        };
        let forced = self.force.instead(session, &order, &Forced::Submit(handing()));
        forced.unwrap_or_else(|| {
            let edits = one_line(&orders::concurrent_edits(session, &order)?.join(", "), 300);
            let warning = (!edits.is_empty()).then(|| {
                format!("research changes no file, and this checkout has edits since the claim, which will not land: {edits}")
            });
            Ok(view::order::outcome(session, &orders::submit(session, &order, &handing())?).warning(Vec::from_iter(warning)))
        })
    }
}

#[derive(clap::Args)]
pub struct Gate {
    /// The order [default: every one that is submitted]
    id: Option<String>,
    /// First give this machine the order's sealed tests, if it was filed on another
    #[arg(long, value_name = "DIR", requires = "id")]
    sealed: Option<PathBuf>,
}

impl Gate {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        session.maybe_actor()?;
        if let Some(typed) = &self.id {
            let order = lookup::find_order(session, typed)?;
            if let Some(folder) = &self.sealed {
                orders::import_sealed_tests(session, &order, folder)?;
                if order.state != OrderState::Submitted {
                    return Ok(view::order::outcome(session, &order)
                        .line("its sealed tests are on this machine")
                        .exit(0));
                }
            }
            if order.submission.is_none() {
                return Err(counterfoil_model::rules::wrong_state(&order, "judge").into());
            }
            return Ok(view::order::outcome(session, &orders::evaluate(session, &order.id)?));
        }
        let replies = orders::evaluate_waiting(session)?.into_iter().map(|(id, judged)| match judged {
            Ok(order) => view::order::outcome(session, &order),
            Err(error) => {
                let reply =
                    Reply::new(reply::error_json(&error), format!("{id}: {}", reply::error_text(&error)));
                reply.with("id", id).with("state", "submitted").exit(error.class() as u8)
            }
        });
        let replies: Vec<Reply> = replies.collect();
        let items: Vec<_> = replies.iter().map(|reply| &reply.json).collect();
        let held = orders::being_evaluated(session)?.into_iter();
        let held = held.map(|(id, holder)| format!("{id} is being judged by {holder}\n"));
        let text: String = replies.iter().map(|reply| reply.text.clone()).chain(held).collect();
        let all = view::count(session.counts(counterfoil_model::id::IdKind::Order)?.values().sum(), "order");
        let exit = replies.iter().map(|reply| reply.exit).max().unwrap_or(0);
        let reply = Reply::new(json!({ "items": items, "total": items.len() }), text);
        Ok(reply.line(format!("{} of {all} waited for a verdict", items.len())).exit(exit))
    }
}
