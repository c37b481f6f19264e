//! Reads `examples.txt`, which gives each command its group and its examples.
//!
//! `= Heading` opens a group, and a line of its own names a command. Indented under that, each example is a
//! `# purpose` and then one line for a shell.

const TEXT: &str = include_str!("examples.txt");

pub struct Example {
    pub purpose: &'static str,
    pub line: &'static str,
}

/// Each heading, with the names under it.
pub fn groups() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in TEXT.lines().filter(|line| !line.is_empty() && !line.starts_with(' ')) {
        match (line.strip_prefix("= "), groups.last_mut()) {
            (Some(heading), _) => groups.push((heading, Vec::new())),
            (None, Some((_, names))) => names.push(line),
            (None, None) => {}
        }
    }
    groups
}

/// The examples of a command such as `agent add`. One that has subcommands takes the first of each.
pub fn of(command: &str) -> Vec<Example> {
    let under = TEXT.lines().skip_while(|line| *line != command).skip(1);
    let lines: Vec<&str> = under.map_while(|line| line.strip_prefix("    ")).collect();
    if lines.is_empty() && !command.is_empty() {
        let is_under = |line: &&str| line.strip_prefix(command).is_some_and(|rest| rest.starts_with(' '));
        return TEXT.lines().filter(is_under).filter_map(|name| of(name).into_iter().next()).collect();
    }
    let example =
        |pair: &[&'static str]| Example { purpose: pair[0].trim_start_matches("# "), line: pair[1] };
    lines.chunks_exact(2).map(example).collect()
}
