//! Man pages: one for `foil`, and one for each command.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::examples::{self, Example};
use super::{EXIT_STATUS, VARIABLES, about, commands, groups, tree, usage};

/// Each page's file name and text.
pub fn pages() -> io::Result<Vec<(String, String)>> {
    let root = commands();
    tree(&root).into_iter().map(|(words, command)| page(&words, command)).collect()
}

fn page(words: &str, command: &Command) -> io::Result<(String, String)> {
    let source = concat!("Counterfoil ", env!("CARGO_PKG_VERSION"));
    // An empty date would be dropped, and the source taken for it.
    let man = Man::new(command.clone()).date("\"\"").source(source).manual("Counterfoil Manual");
    let (mut text, mut more) = (Vec::new(), Roff::new());
    man.render_title(&mut text)?;
    man.render_name_section(&mut text)?;
    Roff::new().control("SH", ["SYNOPSIS"]).text([bold(usage(command))]).to_writer(&mut text)?;
    man.render_options_section(&mut text)?;
    if words.is_empty() {
        overview(command, &mut more);
    } else {
        if command.has_subcommands() {
            list(more.control("SH", ["COMMANDS"]), command.get_subcommands().map(entry));
        }
        more.control("SH", ["EXAMPLES"]);
        for Example { purpose, line } in examples::of(words) {
            more.control("TP", [])
                .text([roman(purpose)])
                .control("nf", [])
                .text([bold(line)])
                .control("fi", []);
        }
        more.control("SH", ["SEE ALSO"]).text([bold("foil"), roman("(1)")]);
    }
    more.to_writer(&mut text)?;
    Ok((man.get_filename(), String::from_utf8_lossy(&text).into_owned()))
}

fn overview(root: &Command, roff: &mut Roff) {
    roff.control("SH", ["COMMANDS"]);
    for (heading, commands) in groups(root) {
        list(roff.control("SS", [heading]), commands.into_iter().map(entry));
    }
    list(roff.control("SH", ["EXIT STATUS"]), (0..).zip(EXIT_STATUS));
    list(roff.control("SH", ["ENVIRONMENT"]), VARIABLES.into_iter());
}

fn entry(command: &Command) -> (String, String) {
    (format!("{}(1)", command.get_display_name().unwrap_or_default()), about(command))
}

fn list(roff: &mut Roff, entries: impl Iterator<Item = (impl ToString, impl Into<String>)>) {
    for (term, meaning) in entries {
        roff.control("TP", []).text([bold(term.to_string())]).text([roman(meaning)]);
    }
}
