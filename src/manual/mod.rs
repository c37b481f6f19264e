//! What `foil` says of itself: help, man pages, the reference and schemas.
//!
//! None of it is put together until it is asked for, so it costs other commands nothing.

mod examples;
pub mod man;
pub mod reference;
pub mod schema;

use std::fmt::Write;
use std::io;

use clap::builder::Styles;
use clap::{ColorChoice, Command, CommandFactory};

use self::examples::Example;
use crate::{Cli, colour, reply};

const OPENING: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n";

const EXIT_STATUS: [&str; 5] = [
    "yes",
    "no: refused, red, or there are findings",
    "bad usage or input",
    "cannot tell yet",
    "the ledger or the environment is broken",
];

const VARIABLES: [(&str, &str); 8] = [
    ("FOIL_AGENT", "Who is acting. With it set, --as anyone else is refused"),
    ("FOIL_HOME", "Where the keys are"),
    ("FOIL_CACHE", "Where checks run"),
    ("FOIL_SANDBOX", "The one kind of sandbox to use: bubblewrap, landlock, seatbelt or none"),
    ("FOIL_WEBHOOK", "Where watch and run push alarms"),
    ("FOIL_NOTARY_SECRET", "The notary's keys"),
    ("NO_COLOR", "No colour, whatever else is set"),
    ("CLICOLOR_FORCE", "Colour in a pipe too, unless it is 0"),
];

/// Every command with all its arguments, which the everyday parser leaves unbuilt.
pub fn commands() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    root
}

/// A command and all those under it, each with the words that follow `foil`.
fn tree(command: &Command) -> Vec<(String, &Command)> {
    let under = command.get_subcommands().flat_map(tree);
    std::iter::once((words(command), command)).chain(under).collect()
}

fn words(command: &Command) -> String {
    command.get_bin_name().unwrap_or_default().trim_start_matches("foil").trim().into()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn usage(command: &Command) -> String {
    command.clone().render_usage().to_string().trim_start_matches("Usage: ").into()
}

/// The commands under `foil`, by who uses them.
fn groups(root: &Command) -> Vec<(&'static str, Vec<&Command>)> {
    let find = |names: Vec<&str>| names.into_iter().filter_map(|name| root.find_subcommand(name)).collect();
    examples::groups().into_iter().map(|(heading, names)| (heading, find(names))).collect()
}

/// Prints the help that this process's arguments ask for.
pub fn help(plain: &clap::Error) {
    let is_on = if plain.use_stderr() { colour::is_on(&io::stderr()) } else { colour::is_on(&io::stdout()) };
    let mut root = Cli::command().color(if is_on { ColorChoice::Always } else { ColorChoice::Never });
    root.build();
    add_examples(&mut root);
    let (overview, options, status) = (overview(&root), heading("Options"), heading("Exit status"));
    let template = format!(
        "{OPENING}{overview}{options}\n{{options}}\n\n\
         {status} 0 yes; 1 no; 2 bad usage or input; 3 cannot tell yet; 4 broken\n\
         foil help COMMAND has examples. New here? Try: foil drill"
    );
    let writable = if plain.use_stderr() { Ok(()) } else { crate::stdio::check_writable(io::stdout()) };
    let help = root.help_template(template).try_get_matches().err();
    reply::note_written(writable.and_then(|()| help.as_ref().unwrap_or(plain).print()));
}

fn heading(text: &str) -> String {
    let style = *Styles::default().get_header();
    format!("{style}{text}:{style:#}")
}

/// Clap has one list of commands, so each group is laid out as a program of its own, with names of one width.
fn overview(root: &Command) -> String {
    let width = root.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let row = |command: &Command| {
        Command::new(&*format!("{:width$}", command.get_name()).leak()).about(about(command))
    };
    let group = |(title, commands): (&str, Vec<&Command>)| {
        let list =
            Command::new("foil").disable_help_subcommand(true).subcommands(commands.into_iter().map(row));
        let rows = list.max_term_width(110).help_template("{subcommands}").render_help();
        format!("{}\n{}\n", heading(title), rows.ansi())
    };
    groups(root).into_iter().map(group).collect()
}

fn add_examples(parent: &mut Command) {
    for command in parent.get_subcommands_mut() {
        add_examples(command);
        let (mut text, examples) = (heading("Examples"), examples::of(&words(command)));
        for Example { purpose, line } in &examples {
            let _ = write!(text, "\n  # {purpose}\n  {line}");
        }
        if !examples.is_empty() {
            // Through the template, because clap would wrap a long command into two.
            let template = format!("{OPENING}{{all-args}}\n\n{text}");
            *command = std::mem::take(command).help_template(template);
        }
    }
}

#[cfg(test)]
mod tests;
