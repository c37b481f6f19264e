use clap::Parser;

use super::*;

/// The command that an example runs, as `foil` would parse it.
fn parse(line: &str) -> Result<String, String> {
    let typed = shlex::split(line).ok_or("it is no shell line")?;
    let args: Vec<_> =
        typed.iter().take_while(|word| !["<", ">", "|", "&&", "||"].contains(&&***word)).collect();
    if args.first().is_none_or(|program| *program != "foil") {
        return Err("it does not start with foil".into());
    }
    Cli::try_parse_from(&args).map_err(|error| error.to_string())?;
    let matches = Cli::command().get_matches_from(args);
    let path = std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
    Ok(path.map(|(name, _)| name).collect::<Vec<_>>().join(" "))
}

fn leaves(root: &Command) -> impl Iterator<Item = (String, &Command)> {
    tree(root).into_iter().filter(|(_, command)| !command.has_subcommands())
}

#[test]
fn every_command_has_examples_that_parse_as_that_command() {
    for (words, _) in leaves(&commands()) {
        let examples = examples::of(&words);
        assert!(!examples.is_empty(), "give `{words}` an example in src/manual/examples.txt");
        for Example { line, .. } in examples {
            assert_eq!(parse(line), Ok(words.clone()), "{line}");
        }
    }
    for wrong in
        ["foil claim", "foil status --chek", "foil wait --timeout soon", "foil send 'sam", "git status"]
    {
        assert!(parse(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn the_groups_name_each_command_once_and_nothing_else() {
    let mut listed: Vec<_> = examples::groups().into_iter().flat_map(|(_, names)| names).collect();
    let mut real = command_names();
    listed.sort_unstable();
    real.sort();
    assert_eq!(listed, real, "src/manual/examples.txt");
}

#[test]
fn every_argument_is_explained() {
    for (words, command) in tree(&commands()) {
        for arg in command.get_arguments() {
            assert!(arg.get_help().is_some(), "{arg} of `{words}` has no help");
        }
    }
}

#[test]
fn every_command_that_prints_json_has_a_schema() {
    for (words, _) in leaves(&commands()) {
        let schema = crate::commands::Command::schema(&Vec::from_iter(words.split(' ')));
        assert_eq!(schema.is_none(), ["hook", "mcp"].contains(&&*words), "{words}");
    }
}
