//! `--help`.

use crate::support::Project;

#[test]
fn each_commands_help_opens_with_its_line_in_the_list() {
    let project = Project::empty();
    let list = project.foil(&["-h"]).ok().stdout;
    let rows =
        list.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let rows: Vec<_> = rows.filter_map(|row| row.strip_prefix("  ")?.split_once(' ')).collect();
    assert!(rows.len() > 30, "{list}");
    for (command, about) in rows.into_iter().filter(|(command, _)| !["", "help"].contains(command)) {
        let help = project.foil(&[command, "-h"]).ok().stdout;
        assert!(help.starts_with(about.trim()), "{command}: {help}");
    }
}
