//! `foil order`, `foil start` and `foil amend`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use counterfoil_core::{Filed, NewOrders, Result};
use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::syntax;
use counterfoil_model::text::one_line;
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
}

fn variable(typed: &str) -> Result<(String, String), &'static str> {
    typed
        .split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl Reading {
    fn of<'a>(&self, text: &'a str) -> NewOrders<'a> {
        let vars = BTreeMap::from_iter(self.vars.iter().cloned());
        NewOrders { text, vars, defer_control: self.defer_control, ..NewOrders::default() }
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
            return Ok(Reply::data(json!({ "template": syntax::TEMPLATE }), syntax::TEMPLATE));
        };
        let (foil, text) = (context.foil()?, input::text(context, file)?);
        Ok(reply(foil.file_orders(&NewOrders { to: self.to.as_deref(), ..self.reading.of(&text) })?))
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("checks").required(true).multiple(true))]
pub struct Start {
    /// What should be true afterwards
    objective: String,
    /// A command that fails now, with your new tests, and passes afterwards
    #[arg(long, value_name = "CMD", group = "checks")]
    test: Vec<String>,
    /// A command that fails now as it is, and passes afterwards
    #[arg(long, value_name = "CMD", group = "checks")]
    run: Vec<String>,
    /// A command that passes now, and has to go on passing
    #[arg(long, value_name = "CMD", group = "checks")]
    keep: Vec<String>,
    /// What the work may change [default: anything]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    files: Vec<String>,
    /// An agent who has to pass the work
    #[arg(long, value_name = "AGENT")]
    review: Option<String>,
    /// Make a worktree and a branch for it
    #[arg(long)]
    worktree: bool,
}

impl Start {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let foil = context.foil()?;
        let tests = self.test.iter().cloned().map(|command| Check::Test { command });
        let runs = self.run.iter().cloned().map(|command| Check::Run { command });
        let keeps = self.keep.iter().cloned().map(|command| Check::Keep { command });
        let checks = tests.chain(runs).chain(keeps);
        let text = syntax::render(&Spec {
            title: one_line(&self.objective, 100),
            objective: self.objective.clone(),
            acceptance: checks.map(|check| Criterion { text: String::new(), check: Some(check) }).collect(),
            files: if self.files.is_empty() { vec!["**".into()] } else { self.files.clone() },
            review: self.review.clone(),
            ..Spec::default()
        });
        let mut filed = foil.file_orders(&NewOrders { text: &text, claim: true, ..NewOrders::default() })?;
        // Advice on writing Markdown is of no use to someone who wrote none.
        filed.warnings.retain(|warning| warning.contains("overlap"));
        let Some(order) = filed.orders.first().cloned() else { return Ok(reply(filed)) };
        let worktree = self.worktree.then(|| foil.provide_worktree(&order)).transpose()?;
        Ok(super::claim::claimed(foil, &order, worktree)?.with("ids", [&order.id]).warning(filed.warnings))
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
}

impl Amend {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (foil, text) = (context.foil()?, input::text(context, &self.file)?);
        Ok(reply(foil.amend(&foil.find_order(&self.id)?, &self.reading.of(&text))?))
    }
}

fn reply(Filed { mut orders, findings, warnings }: Filed) -> Reply {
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
