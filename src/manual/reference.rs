//! The command reference, as the Markdown of `docs/cli.md`.

use clap::{Arg, Command};

use super::examples::{self, Example};
use super::{EXIT_STATUS, VARIABLES, about, commands, groups, tree, usage};

const OPENING: &str = "\
# Command reference

This page is generated. To bring it up to date, run `cargo run -q -- manual > docs/cli.md`.
`foil help COMMAND` and the man pages say the same. [JSON output](json.md) covers `--json`,
and `foil schema COMMAND` prints the schema of a command's output.
";

pub fn markdown() -> String {
    let root = commands();
    let groups = groups(&root);
    let link = |command: &&Command| format!("[{0}](#foil-{0})", command.get_name());
    let index = groups.iter().map(|(heading, commands)| {
        (heading.to_string(), commands.iter().map(link).collect::<Vec<_>>().join(", "))
    });
    let mut page = format!("{OPENING}\n{}## Every command\n\n", table("Group | Commands", index));
    page += &table("Option | Meaning", root.get_arguments().filter(|arg| arg.is_global_set()).map(argument));
    page += &table(
        "Exit status | Meaning",
        (0..).zip(EXIT_STATUS).map(|(exit, means)| (exit.to_string(), means.into())),
    );
    page +=
        &table("Variable | Meaning", VARIABLES.iter().map(|(name, sets)| (format!("`{name}`"), cell(sets))));
    page +=
        "Colour is for terminals whose `TERM` is not `dumb`. JSON, files and other data never have any.\n\n";
    for (heading, commands) in groups {
        page += &format!("## {heading}\n\n");
        page.extend(commands.into_iter().flat_map(tree).map(|(words, command)| section(&words, command)));
    }
    page
}

fn section(words: &str, command: &Command) -> String {
    let level = if words.contains(' ') { "####" } else { "###" };
    let mut text = format!("{level} foil {words}\n\n{}.\n\n", cell(&about(command)));
    if command.has_subcommands() {
        return text;
    }
    text += &format!("`{}`\n\n", usage(command));
    let is_own = |arg: &&Arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help";
    text += &table("Argument | Meaning", command.get_arguments().filter(is_own).map(argument));
    let example = |Example { purpose, line }| format!("# {purpose}\n{line}\n");
    text + &format!("```sh\n{}```\n\n", examples::of(words).into_iter().map(example).collect::<String>())
}

fn argument(arg: &Arg) -> (String, String) {
    let short = arg.get_long().and(arg.get_short()).map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut means = cell(&arg.get_help().map(ToString::to_string).unwrap_or_default());
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values().iter().map(|choice| choice.get_name().into()).collect();
        let defaults = arg.get_default_values().iter().map(|value| value.to_string_lossy().into()).collect();
        let variable = arg.get_env().map(|name| name.to_string_lossy().into()).into_iter().collect();
        let notes: [(_, Vec<String>); 3] = [("one of", choices), ("default", defaults), ("env", variable)];
        for (label, values) in notes.iter().filter(|(_, values)| !values.is_empty()) {
            means += &format!(" [{label}: `{}`]", values.join("`, `"));
        }
    }
    (format!("`{short}{arg}`").replace('|', "\\|"), means)
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('<', "&lt;").replace('*', "\\*")
}

fn table(head: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let rows: String = rows.map(|(first, second)| format!("| {first} | {second} |\n")).collect();
    if rows.is_empty() { rows } else { format!("| {head} |\n|---|---|\n{rows}\n") }
}
