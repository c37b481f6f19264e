//! `foil`: parses a command, calls the libraries, and prints the result. It decides no policy.

mod colour;
mod commands;
mod context;
mod full_disk;

mod host;
mod input;
mod log;
mod manual;
mod mcp;
mod print;
mod reply;
mod schema;
mod stdio;
mod terminal;
mod view;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use counterfoil_local::{Caller, lock};
use counterfoil_model::error::{Error, ErrorCode, Result};

use crate::commands::{Command, hook};
use crate::context::Context;
use crate::reply::{Body, Reply};

/// Coordinates AI agents so that nobody has to take their word
#[derive(Parser)]
#[command(name = "foil", version, max_term_width = 110)]
struct Cli {
    /// Run as if started in DIR
    #[arg(id = "start_in", short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    dir: Option<PathBuf>,
    /// Act as NAME
    #[arg(long = "as", global = true, value_name = "NAME", help_heading = "Global options")]
    acting_as: Option<String>,
    /// Print one JSON object, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Make retries safe: repeating a command with the same KEY records nothing new
    #[arg(long, global = true, value_name = "KEY", help_heading = "Global options")]
    idempotency_key: Option<String>,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    log::init();
    lock::report_lock_waits(print::stderr);
    // A hook runs at every tool call, and building the whole parser would be much of its cost.
    if let [_, command, host, flags @ ..] = &std::env::args_os().collect::<Vec<_>>()[..]
        && command == "hook"
        && !host.as_encoded_bytes().starts_with(b"-")
        && let prove = flags.first().and_then(|flag| flag.to_str()?.strip_prefix("--prove="))
        && flags.len() == usize::from(prove.is_some())
    {
        hook::run(
            &host.to_string_lossy(),
            prove,
            None,
            Caller::from_environment(counterfoil_hosts::markers()),
        );
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    let Cli { dir, acting_as, json, idempotency_key, command } = cli;
    let caller =
        Caller { acting_as, idempotency_key, ..Caller::from_environment(counterfoil_hosts::markers()) };
    let mut context = Context::new(dir.unwrap_or_else(|| ".".into()), caller, json);
    let result = run(&command, &mut context);
    ExitCode::from(context.answer(result, json && !command.speaks_a_protocol()))
}

/// A corrupt index changes no answer: it is thrown away, and the command runs again.
fn run(command: &Command, context: &mut Context) -> Result<Reply> {
    let attempt = |context: &Context| {
        command.dispatch(context).map_err(|error| full_disk::add_hint(error, &context.dir))
    };
    let mut result = attempt(context);
    if result.as_ref().is_err_and(|error| error.code == ErrorCode::IndexCorrupt)
        || context.is_answer_suspect()
    {
        let has_written = context.close();
        counterfoil_ledger::Ledger::discard_index(&context.dir)?;
        result = if has_written {
            result.map_err(|error| error.hint("it has been rebuilt: foil log shows what was recorded"))
        } else {
            attempt(context)
        };
    }
    match result {
        Ok(mut reply) if !matches!(reply.body, Body::Queued(_)) => {
            reply.warnings.extend(context.staleness());
            Ok(reply)
        }
        result => result,
    }
}

fn usage(error: &clap::Error) -> ExitCode {
    let is_json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    if !error.use_stderr()
        || (error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand && !is_json)
    {
        manual::help(error);
        return ExitCode::from(if error.use_stderr() { 2 } else { print::final_status(0) });
    }
    let text = error.render().to_string();
    if is_json {
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return ExitCode::from(print::result(
            Err(Error::new(ErrorCode::Usage, message).hint("foil --help")),
            true,
        ));
    }
    print::stderr(&text);
    ExitCode::from(2)
}
