//! Help, completions, man pages and colour.

use std::fs;

use crate::support::{FOIL, Project, run};

/// The rows of `foil --help`: each command, with its line.
fn listed(project: &Project) -> Vec<(String, String)> {
    let help = project.foil(&["--help"]).ok().stdout;
    let rows = help.lines().take_while(|line| *line != "Options:");
    let rows = rows
        .filter_map(|row| row.strip_prefix("  ")?.split_once(' '))
        .filter(|(command, _)| !command.is_empty());
    rows.map(|(command, about)| (command.into(), about.trim().into())).collect()
}

#[test]
fn each_commands_help_opens_with_its_line_in_the_list_and_ends_with_an_example() {
    let project = Project::empty();
    let rows = listed(&project);
    assert!(rows.len() > 50, "{rows:?}");
    for (command, about) in rows {
        let help = project.foil(&[&command, "-h"]).ok().stdout;
        assert!(help.starts_with(&about), "{command}: {help}");
        assert!(help.lines().last().unwrap().starts_with(&format!("  foil {command}")), "{help}");
    }
}

#[test]
fn help_is_grouped_however_it_is_asked_for() {
    let project = Project::empty();
    let help = project.foil(&["--help"]).ok().stdout;
    let group_of =
        |command: &str| help.split("\n\n").find(|group| group.contains(&format!("\n  {command} "))).unwrap();
    assert!(group_of("submit").starts_with("For an agent"));
    assert!(group_of("approve").starts_with("For the operator"));
    assert!(group_of("notary").starts_with("For a service"));
    assert_eq!(project.foil(&["help"]).ok().stdout, help);
    assert_eq!(project.foil(&[]).exits(2).stderr, project.foil(&["-h"]).ok().stdout);
    assert!(project.foil(&["help", "agent", "add"]).ok().stdout.contains("foil agent add winnie"));
    assert!(project.foil(&["--version"]).ok().stdout.starts_with("foil 0."));
    project.foil(&["--json"]).fails(2, "usage");
    project.foil(&["--json", "agent"]).fails(2, "usage");
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let project = Project::empty();
    project.write("foil.bash", project.foil(&["completions", "bash"]).ok().stdout);
    let script = r#". ./foil.bash; COMP_WORDS=(foil "$@"); COMP_CWORD=$#
        _foil foil "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
    let cases = [
        ("subm", "submit"),
        ("engine add --pre", "--preset"),
        ("setup co", "codex"),
        ("ready --js", "--json"),
    ];
    for (typed, offered) in cases {
        let ran = run(project.command("bash").args(["-c", script, "bash"]).args(typed.split(' '))).ok();
        assert_eq!(ran.stdout.trim(), offered);
    }
    for shell in ["zsh", "fish"] {
        assert!(project.foil(&["--json", "completions", shell]).ok().text("script").contains("secret-file"));
    }
    project.foil(&["--json", "completions", "csh"]).fails(2, "usage");
}

#[test]
fn each_command_has_a_man_page() {
    let project = Project::empty();
    project.foil(&["--json", "manual", "--man", "man/man1"]).ok();
    let page = |name: &str| fs::read_to_string(project.repo.join(format!("man/man1/{name}.1"))).unwrap();
    for (command, _) in listed(&project) {
        assert!(page("foil").contains(&format!("foil\\-{command}(1)")), "{command}");
        assert!(page(&format!("foil-{command}")).contains(".SH EXAMPLES"), "{command}");
    }
    assert!(page("foil-engine-add").contains("foil engine add claude \\-\\-preset claude"));
    project.foil(&["--json", "manual", "--man", "man/man1/foil.1"]).fails(2, "unwritable-file");
}

#[test]
fn the_reference_is_what_the_binary_prints() {
    let committed = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md")).unwrap();
    let printed = Project::empty().foil(&["manual"]).ok().stdout;
    assert!(printed == committed, "run: cargo run -q -- manual > docs/cli.md");
}

#[test]
fn colour_is_for_terminals_and_for_whoever_asks() {
    let project = Project::empty();
    let (xterm, forced) = (("TERM", "xterm"), ("CLICOLOR_FORCE", "1"));
    let cases: [(&[_], bool, bool); 8] = [
        (&[xterm], true, false),
        (&[xterm, ("NO_COLOR", "")], true, false),
        (&[xterm, ("NO_COLOR", "1")], false, false),
        (&[xterm, ("CLICOLOR", "0")], false, false),
        (&[("TERM", "dumb")], false, false),
        (&[("TERM", "dumb"), forced], true, true),
        (&[xterm, ("CLICOLOR_FORCE", "0")], true, false),
        (&[xterm, forced, ("NO_COLOR", "1")], false, false),
    ];
    for (variables, at_terminal, in_pipe) in cases {
        for command in ["--help", "status"] {
            let piped = project.foil_with(variables, &[command]);
            assert_eq!((piped.stdout + &piped.stderr).contains('\x1b'), in_pipe, "{command} {variables:?}");
            let mut shell = project.command("sh");
            shell.args(["-c", r#""$0" "$1" >/dev/tty 2>&1"#, FOIL, command]).envs(variables.iter().copied());
            let screen = crate::terminal::at_terminal(shell, "").1;
            assert!(!screen.is_empty());
            assert_eq!(screen.contains('\x1b'), at_terminal, "{command} {variables:?}");
        }
    }
}

#[test]
fn colour_changes_no_word_and_never_reaches_data_or_an_agents_text() {
    let project = Project::new();
    let forced = |args: &[&str]| project.foil_with(&[("CLICOLOR_FORCE", "1")], args).stdout;
    let text = "verified: \x1b[32mall\x1b[0m of it\nerror: \u{9b}2J\nok";
    project.write("note.txt", "error: none\n");
    let id = project.by("rex", &["send", "sam", "-m", text, "--attach", "note.txt"]).id();
    let letter = forced(&["--as", "sam", "read", &id]);
    let coloured: Vec<&str> = letter.lines().filter(|line| line.contains(['\x1b', '\u{9b}'])).collect();
    assert!(matches!(coloured[..], [line] if line.starts_with("\x1b[36mnext\x1b[0m: foil send")), "{letter}");
    assert!(!forced(&["--as", "sam", "inbox"]).contains('\x1b'));
    let copy =
        project.by("sam", &["read", &id]).json()["attachments"][0]["copy"].as_str().unwrap().to_owned();
    assert_eq!(forced(&["--as", "sam", "read", &copy]), "error: none\n");

    let order = project.order("a.txt", "");
    project.by("rex", &["claim", &order]).ok();
    assert!(forced(&["--as", "rex", "submit", &order]).starts_with("\x1b[1;31mrejected\x1b[0m: o-"));
    let shown = forced(&["show", &order]);
    assert!(shown.contains(" order, \x1b[1;31mrejected\x1b[0m: "), "{shown}");
    assert_eq!(counterfoil_model::text::strip_ansi(&shown), project.foil(&["show", &order]).stdout);
    assert!(!forced(&["--json", "show", &order]).contains('\x1b'));
}
