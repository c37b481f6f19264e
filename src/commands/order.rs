//! `foil order` and `foil amend`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::{Filed, NewOrders};
use counterfoil_order::TEMPLATE;

use super::prelude::*;
use crate::reply::{Body, ErrorOutput};

const LISTED: usize = 20;

// How to read and test a file of orders.
#[derive(clap::Args)]
struct FilingOptions {
    /// Fill {{K}} with V
    #[arg(long = "var", value_name = "K=V", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// Let the gate confirm later that a check fails without the work
    #[arg(long)]
    defer_control: bool,
    /// Tests that the worker never sees: a folder outside the repository, laid out like its root
    #[arg(long, value_name = "DIR")]
    sealed: Option<PathBuf>,
}

fn variable(typed: &str) -> Result<(String, String), &'static str> {
    typed
        .split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl FilingOptions {
    fn apply<'a>(&'a self, text: &'a str) -> NewOrders<'a> {
        let vars = BTreeMap::from_iter(self.vars.iter().cloned());
        NewOrders {
            text,
            vars,
            defer_control: self.defer_control,
            sealed: self.sealed.as_deref(),
            ..NewOrders::default()
        }
    }

    fn reply(&self, filed: Filed) -> Reply<Warned<Filing>> {
        let folder = self.sealed.as_ref().filter(|_| filed.findings.is_empty());
        reply(filed).lines(folder.map(|folder| {
            format!(
                "sealed: a copy is kept beside the keys. Move {} off this machine or delete it, since only sandboxes \
                 and hooks keep agents from it",
                folder.display()
            )
 }))
    }
}

#[derive(clap::Args)]
pub struct Order {
    /// A Markdown file with one order or several, or - for stdin
    #[arg(required_unless_present = "template")]
    file: Option<PathBuf>,
    /// The agent who should do it [default: anyone]
    #[arg(long, value_name = "AGENT")]
    to: Option<String>,
    #[command(flatten)]
    options: FilingOptions,
    /// Print a template for an order
    #[arg(long, conflicts_with = "file")]
    template: bool,
}

/// What was filed, with its state if it is one order.
#[derive(Serialize, JsonSchema)]
pub struct Filing {
    #[serde(flatten)]
    first: Either<OrderStep, FirstId>,
    ids: Vec<Id>,
    findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
struct FirstId {
    id: Option<Id>,
}

#[derive(Serialize, JsonSchema)]
pub struct Template {
    template: &'static str,
}

impl Order {
    pub fn run(&self, context: &Context) -> Result<Reply<Either<Warned<Filing>, Template>>> {
        let Some(file) = &self.file else {
            return Ok(Reply::data(Either::Right(Template { template: TEMPLATE }), TEMPLATE));
        };
        let (session, text) = (context.session()?, input::text(context, file)?);
        let new = NewOrders { to: self.to.as_deref(), ..self.options.apply(&text) };
        Ok(self.options.reply(recorded!(orders::file(session, &new)?)).map(Either::Left))
    }
}

#[derive(clap::Args)]
pub struct Amend {
    /// The order
    id: String,
    /// The order's whole new text, or - for stdin
    file: PathBuf,
    #[command(flatten)]
    options: FilingOptions,
    /// Drop the sealed tests, which are otherwise kept
    #[arg(long, conflicts_with = "sealed")]
    unseal: bool,
}

impl Amend {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<Filing>>> {
        let (session, text) = (context.session()?, input::text(context, &self.file)?);
        let new = NewOrders { unseal: self.unseal, ..self.options.apply(&text) };
        Ok(self.options.reply(orders::amend(session, &lookup::find_order(session, &self.id)?, &new)?))
    }
}

fn reply(filed: Filed) -> Reply<Warned<Filing>> {
    if let Some(refusal) = refusal(&filed) {
        return refusal;
    }
    let warnings = filed.all_warnings();
    let ids: Vec<_> = filed.orders.iter().map(|order| order.id.clone()).collect();
    let reply = if let [order] = &filed.orders[..] {
        view::order::step(order).map(Either::Left)
    } else {
        let lines = filed.orders.into_iter().take(LISTED).map(|order| view::item_line(&order.into()));
        let first = Either::Right(FirstId { id: ids.first().cloned() });
        let more = (ids.len() > LISTED).then(|| "… (--json lists every id)".into());
        Reply::new(first, format!("filed {} orders", ids.len())).lines(lines.chain(more))
    };
    reply.map(|first| Filing { first, ids, findings: Vec::new() }).warn(warnings)
}

/// The reply when there are findings. Its JSON is an error with the code of the first one.
pub fn refusal<T>(filed: &Filed) -> Option<Reply<T>> {
    let (orders, findings, warnings) = (&filed.orders, &filed.findings, filed.all_warnings());
    let (_, first) = findings.first()?;
    let mut text = "refused, and nothing was recorded\n".to_owned();
    for run in findings.chunk_by(|a, b| a.0 == b.0) {
        let found: Vec<_> = run.iter().map(|(_, finding)| finding.clone()).collect();
        text += &format!("order \"{}\"\n{}", view::brief(&run[0].0), view::finding::list(&found));
    }
    let ids = Vec::from_iter(orders.iter().map(|order| &order.id));
    let findings = Vec::from_iter(findings.iter().map(|(_, finding)| finding));
    let error = Error::new(ErrorCode::BadOrder, &first.message).hint(&first.hint).detail("id", ids.first());
    let mut output = ErrorOutput::from(
        error.detail("ids", ids).detail("findings", findings).detail("warnings", &warnings),
    );
    output.error.code = first.code.to_string();
    Some(Reply { warnings, ..Reply::with_body(Body::Error(output), text).exit(1) })
}
