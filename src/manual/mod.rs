//! Help, man pages and the command reference.
//!
//! None of it is built until it is requested, so it costs other commands nothing.

mod examples;
pub mod man;
pub mod reference;

use std::io;

use clap::builder::Styles;
use clap::{ColorChoice, Command, CommandFactory};

use self::examples::Example;
use crate::{Cli, colour, print};

const OPENING: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n";

/// What the short help lists.
const FIRST_COMMANDS: [(&str, &[&str]); 3] = [
    ("Without any set-up", &["prove", "audit", "drill"]),
    ("Set up a team", &["init", "setup", "doctor"]),
    ("Get work done", &["order", "claim", "submit", "land", "status", "show"]),
];

const EXIT_STATUS: [&str; 5] = [
    "yes",
    "no: refused, red, or there are findings",
    "bad usage or input",
    "cannot tell yet",
    "the ledger or the environment is broken",
];

const VARIABLES: [(&str, &str); 9] = [
    ("FOIL_AGENT", "The member to act as. When it is set, --as cannot name anyone else"),
    ("FOIL_HOME", "Where the keys are"),
    ("FOIL_CACHE", "Where checks run"),
    ("FOIL_SANDBOX", "The one kind of sandbox to use: bubblewrap, landlock, seatbelt or none"),
    ("FOIL_WEBHOOK", "Where watch and run push alarms"),
    ("FOIL_NOTARY_SECRET", "The notary's keys"),
    ("FOIL_LOG", "With debug, log failures that a command otherwise ignores"),
    ("NO_COLOR", "No colour, whatever else is set"),
    ("CLICOLOR_FORCE", "Colour in a pipe too, unless it is 0"),
];

/// Every command with all its arguments, which the normal parser defers.
pub fn commands() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    root
}

/// Such as `agent add`.
pub fn command_names() -> Vec<String> {
    tree(&commands()).into_iter().skip(1).map(|(words, _)| words).collect()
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
    examples::groups().into_iter().map(|(heading, names)| (heading, find(root, &names))).collect()
}

fn find<'a>(root: &'a Command, names: &[&str]) -> Vec<&'a Command> {
    names.iter().filter_map(|name| root.find_subcommand(name)).collect()
}

/// Prints the help that this process's arguments ask for.
pub fn help(plain: &clap::Error) {
    let is_on = if plain.use_stderr() { colour::is_on(&io::stderr()) } else { colour::is_on(&io::stdout()) };
    let mut root = Cli::command().color(if is_on { ColorChoice::Always } else { ColorChoice::Never });
    root.build();
    add_examples(&mut root);
    let is_short = plain.use_stderr() || std::env::args_os().any(|arg| arg == "-h");
    let (listed, more) = if is_short {
        let first = FIRST_COMMANDS.map(|(heading, names)| (heading, find(&root, names)));
        (first.into(), "foil --help lists all commands.".into())
    } else {
        let statuses = "0 yes; 1 no; 2 bad usage or input; 3 cannot tell yet; 4 broken";
        (groups(&root), format!("{} {statuses}", heading("Exit status")))
    };
    let (overview, options) = (overview(listed), heading("Options"));
    let template = format!(
        "{OPENING}{overview}{options}\n{{options}}\n\n\
         {more}\nfoil help COMMAND has examples. New here? Try: foil drill"
    );
    let writable = if plain.use_stderr() { Ok(()) } else { crate::stdio::check_writable(io::stdout()) };
    let help = root.help_template(template).try_get_matches().err();
    print::note_written(writable.and_then(|()| help.as_ref().unwrap_or(plain).print()));
}

fn heading(text: &str) -> String {
    let style = *Styles::default().get_header();
    format!("{style}{text}:{style:#}")
}

/// Clap has one list of commands, so each group is laid out as a program of its own, with names of one width.
fn overview(groups: Vec<(&str, Vec<&Command>)>) -> String {
    let commands = groups.iter().flat_map(|(_, commands)| commands);
    let width = commands.map(|command| command.get_name().len()).max().unwrap_or(0);
    let row = |command: &Command| {
        Command::new(&*format!("{:width$}", command.get_name()).leak()).about(about(command))
    };
    let group = |(title, commands): (&str, Vec<&Command>)| {
        let list =
            Command::new("foil").disable_help_subcommand(true).subcommands(commands.into_iter().map(row));
        let rows = list.max_term_width(110).help_template("{subcommands}").render_help();
        format!("{}\n{}\n", heading(title), rows.ansi())
    };
    groups.into_iter().map(group).collect()
}

fn add_examples(parent: &mut Command) {
    for command in parent.get_subcommands_mut() {
        add_examples(command);
        let (mut text, examples) = (heading("Examples"), examples::of(&words(command)));
        for Example { purpose, line } in &examples {
            text += &format!("\n  # {purpose}\n  {line}");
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
