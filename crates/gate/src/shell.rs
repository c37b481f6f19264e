//! Turns a check's command into bash's arguments: pipefail, except for SIGPIPE in an earlier stage.
//!
//! Bash has no such option, and the final status cannot be corrected afterwards: in
//! `! git log | grep -q x` the signal has already decided the answer. So each stage that feeds a
//! pipe is wrapped to report success when SIGPIPE ended it. A command that the scanner does not
//! follow (`case`, a here-document) runs as written, under plain pipefail.

use std::env;
use std::path::PathBuf;

use crate::host::Host;

const OPEN: &str = "{ ( ";
const FORGIVE: &str = "exit $(( $? == 141 ? 0 : $? )); }";

/// The caller's bash. A check's own `PATH` may lead into the slot, where the work could supply one.
pub(crate) fn program(host: &Host) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates =
        env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("bash"));
    candidates.find(|bash| bash.is_file() && host.within(bash).is_none()).unwrap_or("/bin/bash".into())
}

pub(crate) fn arguments(command: &str) -> [String; 4] {
    ["-o".into(), "pipefail".into(), "-c".into(), forgiving(command).unwrap_or_else(|| command.to_owned())]
}

fn forgiving(command: &str) -> Option<String> {
    let mut scanner = Scanner { text: command.as_bytes(), at: 0, depth: 0, insertions: Vec::new() };
    scanner.list(false)?;
    scanner.insertions.sort_by_key(|&(at, _)| at);
    let mut script = command.to_owned();
    for (at, text) in scanner.insertions.iter().rev() {
        script.insert_str(*at, text);
    }
    Some(script)
}

/// Every method returns None when it meets syntax that it cannot follow.
struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    insertions: Vec<(usize, String)>,
}

/// The command being read.
#[derive(Clone, Copy)]
struct Stage {
    start: usize,
    compound: bool,
}

impl Scanner<'_> {
    const MAX_DEPTH: usize = 64;

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.text.get(self.at..).is_some_and(|rest| rest.starts_with(token.as_bytes()));
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Commands up to the end, or up to and including a closing parenthesis.
    fn list(&mut self, nested: bool) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < Self::MAX_DEPTH)?;
        let mut stage: Option<Stage> = None;
        let mut blocks = Vec::new();
        while let Some(byte) = self.peek() {
            let here = self.at;
            if self.eat(" ") || self.eat("\t") || self.eat("\\\n") {
            } else if self.eat("&>") {
                stage.get_or_insert(Stage { start: here, compound: false });
            } else if self.eat("||") || self.eat("&") || self.eat(";") || self.eat("\n") || self.eat("()") {
                stage = None;
            } else if self.eat("|&") || self.eat("|") {
                self.wrap(stage.take()?, here);
            } else if self.eat(")") {
                self.depth -= 1;
                return (nested && blocks.is_empty()).then_some(());
            } else if self.eat("(") {
                self.parenthesised()?;
                stage.get_or_insert(Stage { start: here, compound: true });
            } else if byte == b'#' {
                self.at += self.text[here..].iter().take_while(|&&byte| byte != b'\n').count();
            } else {
                self.word()?;
                stage = self.after_word(here, stage, &mut blocks)?;
            }
        }
        (!nested && blocks.is_empty()).then_some(())
    }

    fn wrap(&mut self, stage: Stage, end: usize) {
        // `||` would switch a `set -e` off within a compound stage.
        let then = if stage.compound { ";" } else { "||" };
        self.insertions.extend([(stage.start, OPEN.to_owned()), (end, format!(" ) {then} {FORGIVE} "))]);
    }

    /// The stage after the word at `start`. `blocks` holds where each open `if`, loop or `{` began.
    fn after_word(
        &mut self,
        start: usize,
        stage: Option<Stage>,
        blocks: &mut Vec<usize>,
    ) -> Option<Option<Stage>> {
        if stage.is_some_and(|stage| !stage.compound) {
            return Some(stage);
        }
        Some(match &self.text[start..self.at] {
            b"case" | b"coproc" | b"function" => return None,
            b"!" | b"then" | b"elif" | b"else" | b"do" => None,
            b"{" | b"if" | b"while" | b"until" => {
                blocks.push(start);
                None
            }
            b"for" | b"select" => {
                blocks.push(start);
                Some(Stage { start, compound: true })
            }
            b"}" | b"fi" | b"done" => Some(Stage { start: blocks.pop()?, compound: true }),
            b"[[" => {
                while !self.eat(" ]]") {
                    self.piece(false)?;
                }
                Some(Stage { start, compound: true })
            }
            _ => stage.or(Some(Stage { start, compound: false })),
        })
    }

    /// What follows an opening parenthesis: commands, or arithmetic.
    fn parenthesised(&mut self) -> Option<()> {
        if self.peek() == Some(b'(') { self.balanced(b'(', b')') } else { self.list(true) }
    }

    fn balanced(&mut self, open: u8, close: u8) -> Option<()> {
        let mut unclosed = 1;
        while unclosed > 0 {
            let byte = self.peek()?;
            unclosed += i32::from(byte == open) - i32::from(byte == close);
            self.piece(false)?;
        }
        Some(())
    }

    fn word(&mut self) -> Option<()> {
        while self.peek().is_some_and(|byte| !b" \t\n;&|()".contains(&byte)) {
            if self.eat("<<<") || self.eat(">&") || self.eat("<&") || self.eat(">|") {
            } else if self.eat("<<") {
                return None;
            } else if self.eat("<(") || self.eat(">(") {
                self.list(true)?;
            } else if ["=(", "@(", "?(", "*(", "+("].iter().any(|array_or_glob| self.eat(array_or_glob)) {
                self.balanced(b'(', b')')?;
            } else {
                self.piece(false)?;
            }
        }
        Some(())
    }

    /// One byte, or one whole quotation or expansion.
    fn piece(&mut self, quoted: bool) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < Self::MAX_DEPTH)?;
        if self.eat("$(") {
            self.parenthesised()?;
        } else if self.eat("${") {
            self.balanced(b'{', b'}')?;
        } else if self.eat("`") {
            self.skip_to(b'`', true)?;
        } else if !quoted && self.eat("$'") {
            self.skip_to(b'\'', true)?;
        } else if !quoted && self.eat("'") {
            self.skip_to(b'\'', false)?;
        } else if self.eat("\"") {
            while !self.eat("\"") {
                self.piece(true)?;
            }
        } else {
            self.at += if self.peek()? == b'\\' { 2 } else { 1 };
        }
        self.depth -= 1;
        (self.at <= self.text.len()).then_some(())
    }

    fn skip_to(&mut self, end: u8, escapes: bool) -> Option<()> {
        loop {
            let byte = self.peek()?;
            self.at += if escapes && byte == b'\\' { 2 } else { 1 };
            if byte == end {
                return Some(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_sandbox::process::Job;

    use super::*;

    fn exit(command: &str) -> Option<i32> {
        Job::new("bash", "/").env("PATH", "/usr/bin:/bin").args(arguments(command)).run().unwrap().exit
    }

    #[test]
    fn only_sigpipe_in_an_earlier_stage_is_forgiven() {
        for (command, status) in [
            ("yes | head -1", 0),
            ("yes|cat|head -1 && yes |& head -1", 0),
            ("while :; do echo y; done | head -1", 0),
            ("for i in 1 2; do yes; done 2>&1 | head -1", 0),
            ("if true; then yes | head -1; fi | cat", 0),
            ("set -e; X=1 yes | head -1; true", 0),
            ("f() { yes | head -1; }; f", 0),
            ("x=\"$(yes | head -1)\" && (yes | grep -q \"$x\")", 0),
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
    fn a_bar_that_is_no_pipe_keeps_its_meaning() {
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
        let script = forgiving(command).unwrap_or_default().replace(OPEN, "«");
        script.replace(&format!(" ) || {FORGIVE} "), "»").replace(&format!(" ) ; {FORGIVE} "), "»")
    }

    #[test]
    fn each_stage_that_feeds_a_pipe_is_found_whole() {
        for expected in [
            "\t«a »| \\\n «b if »| c",
            "x; «a 2>&1 <&3 >|f <<<s »| b # | c",
            "«a »| b # c\n«d »| e",
            "«diff <(«a »| b) >(«c »| d) »| e",
            r"«a ${b:-{|}} $((1 | (2))) x=(|) »| c",
            r#"«a $'\'|' '\' "$'" `b \` | c` »| d"#,
            &format!("{}«a »| b", "(x); ".repeat(100)),
            &format!("«{} »| b", "a".repeat(100)),
        ] {
            assert_eq!(stages(&expected.replace(['«', '»'], "")), expected);
        }
        for unfollowed in
            ["a | b )", "( { a | b )", "{ a | b", "a $(b | c", "function f { a | b; }", "coproc a | b"]
        {
            assert_eq!(stages(unfollowed), "", "{unfollowed}");
        }
    }
}
