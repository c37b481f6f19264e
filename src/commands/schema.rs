//! `foil schema`.

use super::Command;
use super::prelude::*;
use crate::reply::{ErrorOutput, Queued};
use crate::{manual, schema};

#[derive(clap::Args)]
pub struct Schema {
    /// A command, such as `agent add`, or `error` [default: list them]
    #[arg(value_name = "COMMAND")]
    words: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline, with = "serde_json::Map<String, serde_json::Value>", extend("required" = ["$schema"]))]
pub struct Document(schemars::Schema);

impl Schema {
    pub fn run(&self, _: &Context) -> Result<Reply<Either<Page<String>, Document>>> {
        let name = self.words.join(" ");
        if name.is_empty() {
            let names = manual::command_names().into_iter().chain(["error".into(), "queued".into()]);
            let items = Vec::from_iter(names.filter(|name| find(name).is_some()));
            let text = items.join("\n");
            return Ok(Reply::data(Either::Left(Page { total: items.len(), items }), text));
        }
        let schema = find(&name).or_else(|| find(&name.replace('-', " "))).ok_or_else(|| {
            Error::new(ErrorCode::NoSchema, format!("there is no schema for \"{}\"", one_line(&name, 80)))
                .hint("foil schema lists them")
        })?;
        let text = format!("{:#}", schema.as_value());
        Ok(Reply::data(Either::Right(Document(schema)), text))
    }
}

fn find(name: &str) -> Option<schemars::Schema> {
    let (mut schema, title) = match name {
        "error" => (schema::of::<ErrorOutput>()?, "foil --json, on failure".into()),
        "queued" => (schema::of::<Queued>()?, "foil --json, when queued".into()),
        _ => (Command::schema(&Vec::from_iter(name.split(' ')))?, format!("foil --json {name}")),
    };
    schema.insert("title".into(), title.into());
    Some(schema)
}
