//! The tools, each of which is a command line. Every word here costs tokens in every session.

use serde_json::{Map, Value, json};

use self::Kind::{Flag, List, Positional, Switch, Text};

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub is_read_only: bool,
    /// A name that ends in `!` is required.
    params: &'static [(&'static str, Kind)],
}

#[derive(Clone, Copy)]
enum Kind {
    Positional,
    Flag(&'static str),
    List(&'static str),
    /// A flag for true, and one for false.
    Switch(&'static str, Option<&'static str>),
    /// Given on stdin, after this flag if there is one.
    Text(Option<&'static str>),
}

const ID: (&str, Kind) = ("id!", Positional);
const WHY: (&str, Kind) = ("why!", Flag("--message"));
/// Under the minute that hosts allow a tool by default.
const WAIT: &str = "--timeout=50s";

const fn tool(name: &'static str, about: &'static str, params: &'static [(&'static str, Kind)]) -> Tool {
    Tool { name, about, is_read_only: false, params }
}

const fn read_only(name: &'static str, about: &'static str, params: &'static [(&'static str, Kind)]) -> Tool {
    Tool { name, about, is_read_only: true, params }
}

pub const TOOLS: &[Tool] = &[
    read_only("inbox", "Mail, orders and reviews waiting for you", &[]),
    read_only("ready", "Orders you can claim", &[]),
    read_only("status", "Alarms and work in flight", &[]),
    read_only("show", "An item's true state; for a review, the diff", &[ID]),
    read_only(
        "wait",
        "Sleep until mail comes, or id moves",
        &[("id", Positional), ("timeout", Flag("--timeout"))],
    ),
    tool("read", "Read a message or order", &[ID]),
    tool(
        "send",
        "Send mail; a reply closes the original",
        &[
            ("to!", Positional),
            ("text!", Text(None)),
            ("subject", Flag("--subject")),
            ("reply_to", Flag("--reply-to")),
            ("attach", List("--attach")),
        ],
    ),
    tool("done", "Close a message", &[ID]),
    tool(
        "order",
        "File Markdown with Objective:, Acceptance: (bullets like run: `cmd`, exists: `path`), Files:",
        &[("text!", Text(None)), ("to", Flag("--to"))],
    ),
    tool("claim", "Take an order", &[ID, ("worktree", Switch("--worktree", None))]),
    read_only("check", "Try the gate on uncommitted work", &[ID]),
    tool(
        "submit",
        "Hand committed work, or a research report's text, to the gate. Only it says done",
        &[ID, ("commit", Flag("--commit")), ("report", Text(Some("--report")))],
    ),
    tool(
        "review",
        "Pass or fail the commit you were shown",
        &[ID, ("pass!", Switch("--pass", Some("--fail"))), WHY],
    ),
    tool("land", "Merge verified work", &[ID]),
    tool("halt", "Stop an order you cannot finish", &[ID, WHY]),
    tool("route", "Hand an order to another agent", &[ID, ("to!", Positional), WHY]),
    tool(
        "requeue",
        "Put an order back until blocker (id or text) clears",
        &[ID, ("blocker!", Flag("--blocker"))],
    ),
    tool("refuse", "Decline a message or order", &[ID, WHY]),
    tool(
        "ask",
        "Request approval, for one command or to add scope paths to your order",
        &[WHY, ("command", Flag("--command")), ("scope", List("--scope"))],
    ),
    read_only("approved", "Whether a request was approved", &[ID]),
];

/// A command line after `foil`, and its stdin.
pub struct Line {
    pub args: Vec<String>,
    pub stdin: String,
}

impl Tool {
    pub fn schema(&self) -> Map<String, Value> {
        let shape = |kind| match kind {
            List(_) => json!({ "type": "array", "items": { "type": "string" } }),
            Switch(..) => json!({ "type": "boolean" }),
            _ => json!({ "type": "string" }),
        };
        let properties =
            self.params.iter().map(|(name, kind)| (name.trim_end_matches('!').to_owned(), shape(*kind)));
        let required: Vec<&str> = self.params.iter().filter_map(|(name, _)| name.strip_suffix('!')).collect();
        let mut schema =
            Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.collect())]);
        schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        schema
    }

    /// Values follow `=` or `--`, so that none can pass for a flag.
    pub fn line(&self, given: &Map<String, Value>) -> Result<Line, String> {
        let names: Vec<&str> = self.params.iter().map(|(name, _)| name.trim_end_matches('!')).collect();
        if let Some(unknown) = given.keys().find(|key| !names.contains(&key.as_str())) {
            return Err(format!("{} has no argument {unknown}; it takes: {}", self.name, names.join(", ")));
        }
        let (mut args, mut places, mut stdin) = (vec![self.name.to_owned()], Vec::new(), String::new());
        for (name, (marked, kind)) in names.iter().zip(self.params) {
            let wrong = || format!("{name} must be of type {}", self.schema()["properties"][name]["type"]);
            match (kind, given.get(*name).unwrap_or(&Value::Null)) {
                (_, Value::Null) if marked.ends_with('!') => {
                    return Err(format!("{} needs {name}", self.name));
                }
                (_, Value::Null) => args.extend((*name == "timeout").then(|| WAIT.into())),
                (Positional, Value::String(word)) => places.push(word.clone()),
                (Flag(flag) | List(flag), Value::String(word)) => args.push(format!("{flag}={word}")),
                (Flag(flag), Value::Number(number)) => args.push(format!("{flag}={number}")),
                (List(flag), Value::Array(words)) => {
                    for word in words {
                        args.push(format!("{flag}={}", word.as_str().ok_or_else(wrong)?));
                    }
                }
                (Switch(on, off), Value::Bool(is_on)) => {
                    args.extend(if *is_on { Some(*on) } else { *off }.map(Into::into))
                }
                (Text(flag), Value::String(text)) => {
                    stdin.clone_from(text);
                    match flag {
                        Some(flag) => args.push(format!("{flag}=-")),
                        None => places.push("-".into()),
                    }
                }
                _ => return Err(wrong()),
            }
        }
        args.extend((!places.is_empty()).then(|| "--".into()));
        Ok(Line { args: [args, places].concat(), stdin })
    }
}
