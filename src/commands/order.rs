//! `foil order` and `foil amend`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::{Filed, NewOrders};
use counterfoil_ledger::lookup;
use counterfoil_model::error::Result;
use serde_json::json;

use crate::context::Context;
use crate::reply::Reply;
use crate::{input, view};

const LISTED: usize = 20;

// How to read and test a file of orders.
#[derive(clap::Args)]
struct Reading {
    /// Fill {{K}} with V
    #[arg(long = "var", value_name = "K=V", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// Leave it to the gate to see a check fail without the work
    #[arg(long)]
    defer_control: bool,
    /// Tests that the worker never sees: a folder outside the repository, laid out as its root is
    #[arg(long, value_name = "DIR")]
    sealed: Option<PathBuf>,
}

fn variable(typed: &str) -> Result<(String, String), &'static str> {
    typed
        .split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl Reading {
    fn of<'a>(&'a self, text: &'a str) -> NewOrders<'a> {
        let vars = BTreeMap::from_iter(self.vars.iter().cloned());
        NewOrders {
            text,
            vars,
            defer_control: self.defer_control,
            sealed: self.sealed.as_deref(),
            ..NewOrders::default()
        }
    }

    fn reply(&self, filed: Filed) -> Reply {
        let folder = self.sealed.as_ref().filter(|_| filed.findings.is_empty());
        folder.into_iter().fold(reply(filed), |reply, folder| {
            reply.line(format!(
                "sealed: a copy is kept beside the keys. Move {} off this machine or delete it, since only sandboxes \
                 and hooks keep agents from it",
                folder.display()
            ))
        })
    }
}

#[derive(clap::Args)]
pub struct Order {
    /// A Markdown file with one order or several, or - for stdin
    #[arg(required_unless_present = "template")]
    file: Option<PathBuf>,
    /// The agent who is to do it [default: anyone]
    #[arg(long, value_name = "AGENT")]
    to: Option<String>,
    #[command(flatten)]
    reading: Reading,
    /// Print an order to start from
    #[arg(long, conflicts_with = "file")]
    template: bool,
}

impl Order {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let Some(file) = &self.file else {
            return Ok(Reply::data(
                json!({ "template": counterfoil_order::TEMPLATE }),
                counterfoil_order::TEMPLATE,
            ));
        };
        let (session, text) = (context.session()?, input::text(context, file)?);
        Ok(self.reading.reply(view::recorded!(orders::file(
            session,
            &NewOrders { to: self.to.as_deref(), ..self.reading.of(&text) },
        )?)))
    }
}

#[derive(clap::Args)]
pub struct Amend {
    /// The order
    id: String,
    /// The order's whole new text, or - for stdin
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// Drop the sealed tests, which are otherwise kept
    #[arg(long, conflicts_with = "sealed")]
    unseal: bool,
}

impl Amend {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (session, text) = (context.session()?, input::text(context, &self.file)?);
        let new = NewOrders { unseal: self.unseal, ..self.reading.of(&text) };
        Ok(self.reading.reply(orders::amend(session, &lookup::find_order(session, &self.id)?, &new)?))
    }
}

pub fn reply(Filed { mut orders, findings, warnings }: Filed) -> Reply {
    let ids: Vec<_> = orders.iter().map(|order| order.id.clone()).collect();
    let reply = match (&orders[..], findings.first()) {
        (_, Some((_, first))) => {
            let mut text = "refused, and nothing was recorded\n".to_owned();
            for run in findings.chunk_by(|a, b| a.0 == b.0) {
                let found: Vec<_> = run.iter().map(|(_, finding)| finding.clone()).collect();
                text += &format!("order \"{}\"\n{}", view::brief(&run[0].0), view::finding::list(&found));
            }
            let error = json!({ "code": first.code, "message": first.message, "hint": first.hint });
            Reply::new(json!({ "error": error }), text).exit(1)
        }
        ([order], _) => view::order::step(order),
        _ => {
            orders.truncate(LISTED);
            let lines: String =
                orders.into_iter().map(|order| view::item_line(&order.into()) + "\n").collect();
            let more = if ids.len() > LISTED { "… (--json lists every id)" } else { "" };
            Reply::new(json!({}), format!("filed {} orders\n{lines}{more}", ids.len()))
        }
    };
    let findings: Vec<_> = findings.iter().map(|(_, finding)| finding).collect();
    reply.with("id", ids.first()).with("ids", &ids).with("findings", findings).warning(warnings)
}
