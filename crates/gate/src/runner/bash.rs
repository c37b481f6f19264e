//! Turns a check's command into bash's arguments: pipefail, except for SIGPIPE in an earlier stage.
//!
//! Bash has no such option, and the final status cannot be corrected afterwards: in
//! `! git log | grep -q x` the signal has already decided the answer. So each stage that feeds a
//! pipe is wrapped to report success when SIGPIPE ended it. A command that cannot be parsed runs as
//! written, under plain pipefail.

use std::env;
use std::path::PathBuf;

use counterfoil_shell::parse::piped_stages;

use crate::user_repo::UserRepo;

const OPEN: &str = "{ ( ";
const IGNORE_SIGPIPE: &str = "exit $(( $? == 141 ? 0 : $? )); }";

/// The caller's bash. A check's own `PATH` may lead into the slot, where the work could supply one.
pub(super) fn program(user_repo: &UserRepo) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_usable = |it: &PathBuf| it.is_absolute() && it.is_file() && user_repo.relative_path(it).is_none();
    env::split_paths(&path).map(|folder| folder.join("bash")).find(is_usable).unwrap_or("/bin/bash".into())
}

pub(super) fn arguments(command: &str) -> Vec<String> {
    let script = ignoring_sigpipe(command).unwrap_or_else(|| command.to_owned());
    vec!["-o".into(), "pipefail".into(), "-c".into(), script]
}

/// The shell text that starts bash with these arguments.
pub(super) fn line(user_repo: &UserRepo, arguments: &[String]) -> String {
    let program = program(user_repo).to_string_lossy().into_owned();
    [&program].into_iter().chain(arguments).map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Keeps every byte, unlike the quoting for display, which drops control characters.
pub(super) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn ignoring_sigpipe(command: &str) -> Option<String> {
    let mut insertions = Vec::new();
    for stage in piped_stages(command)? {
        // `||` would switch a `set -e` off within a compound stage.
        let then = if stage.is_compound { ";" } else { "||" };
        let close = format!(" ) {then} {IGNORE_SIGPIPE} ");
        insertions.extend([(stage.range.start, OPEN.to_owned()), (stage.range.end, close)]);
    }
    insertions.sort_by_key(|&(at, _)| at);
    let mut script = command.to_owned();
    for (at, text) in insertions.iter().rev() {
        script.insert_str(*at, text);
    }
    Some(script)
}

#[cfg(test)]
mod tests {
    use counterfoil_sandbox::process::Job;

    use super::*;

    fn exit(command: &str) -> Option<i32> {
        Job::new("bash", "/").env("PATH", "/usr/bin:/bin").args(arguments(command)).run().unwrap().exit
    }

    #[test]
    fn only_sigpipe_in_an_earlier_stage_is_ignored() {
        for (command, status) in [
            ("yes | head -1", 0),
            ("yes|cat|head -1 && yes |& head -1", 0),
            ("while :; do echo y; done | head -1", 0),
            ("for i in 1 2; do yes; done 2>&1 | head -1", 0),
            ("if true; then yes | head -1; fi | cat", 0),
            ("set -e; X=1 yes | head -1; true", 0),
            ("f() { yes | head -1; }; f", 0),
            ("x=\"$(yes | head -1)\" && (yes | grep -q \"$x\")", 0),
            ("function f { yes | head -1; }; case a in a) f && yes 2>&1 | head -1;; esac", 0),
            ("yes <<END | head -1\na | b\nEND", 0),
            ("cd /usr && yes 2>&1 | head -1 && test $PWD = /usr", 0),
            ("false | cat", 1),
            ("(exit 3) | yes | head -1", 3),
            ("yes | head -1 && exit 4", 4),
            ("! yes | grep -q y", 1),
            ("set -e; { false; true; } | cat", 1),
            ("exit 141", 141),
            ("true | (exit 141)", 141),
            ("no-such-command | cat", 127),
            ("| cat", 2),
        ] {
            assert_eq!(exit(command), Some(status), "{command}");
        }
    }

    #[test]
    fn a_vertical_bar_that_is_not_a_pipe_keeps_its_meaning() {
        for command in [
            r#"test 'a|b' = "a|b" && test a\|b = $'a|b'"#,
            "test $((1 | 2)) = 3 && (( 1 | 0 ))",
            "[[ b =~ ^(a|b)$ ]] && test \"${unset:-a|b}\" = 'a|b'",
            "case b in a|b) true;; *) false;; esac",
            "grep -q 'a|b' <<END\na|b\nEND",
            "echo é >| /dev/null # a | b",
            "(exit 2); echo $? | grep -q 2",
            "a=(do done); echo done if \"${a[1]}\" | grep -qx 'done if done'",
            "diff <(echo a | cat) <(echo a) &>/dev/null | cat",
            "test `echo a | cat` = a",
        ] {
            assert_eq!(exit(command), Some(0), "{command}");
        }
    }

    #[test]
    fn unfinished_or_very_deep_syntax_is_left_alone() {
        for command in ["echo 'a | b", "echo \"$(a | b", "a | b \\", "[[ a", "done | b", &"$(".repeat(50_000)]
        {
            assert_eq!(arguments(command)[3], command);
        }
    }

    /// The command with brackets around each stage that is wrapped, or nothing if it is left alone.
    fn stages(command: &str) -> String {
        let script = ignoring_sigpipe(command).unwrap_or_default().replace(OPEN, "«");
        ["||", ";"].iter().fold(script, |it, then| it.replace(&format!(" ) {then} {IGNORE_SIGPIPE} "), "»"))
    }

    #[test]
    fn each_stage_that_feeds_a_pipe_is_found_whole() {
        for expected in [
            "\t«a »| \\\n «b if »| c",
            "x; «a 2>&1 <&3 >|f <<<s »| b # | c",
            "x && «a 2>&1 »| «b >f »| c",
            "«a »| b # c\n«d »| e",
            "«diff <(«a »| b) >(«c »| d) »| e",
            r"«a ${b:-{|}} $((1 | (2))) »| c",
            r#"«a $'\'|' '\' "$'" `b \` | c` »| d"#,
            &format!("{}«a »| b", "(x); ".repeat(100)),
            &format!("«{} »| b", "a".repeat(100)),
        ] {
            assert_eq!(stages(&expected.replace(['«', '»'], "")), expected);
        }
        for unparsed in ["a | b )", "( { a | b )", "{ a | b", "a $(b | c", "coproc a | b"] {
            assert_eq!(stages(unparsed), "", "{unparsed}");
        }
    }
}
