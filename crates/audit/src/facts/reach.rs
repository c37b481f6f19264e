//! How far a command reaches: which code a check covers, and which code a command changes.

use serde::{Deserialize, Serialize};

use super::command::{Check, Role, Step, base_name, task};
use super::files::{affects_tests, is_source};
use crate::excerpt::{head, tail};
use crate::prose::lexicons;
use crate::timeline::Edit;

lexicons! {
    PACKAGES = "npm pnpm yarn bun cargo go pip pip3 uv poetry bundle";
    REWRITES = "rewrote rewritten modified updated changed patched migrated replaced renamed regenerated";
}

/// A language and its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stack {
    Python,
    Web,
    Rust,
    Go,
    Ruby,
}

impl Stack {
    pub fn of_program(name: &str) -> Option<Self> {
        Some(match name {
            "pytest" | "unittest" | "tox" | "mypy" | "pyright" | "ruff" | "flake8" => Self::Python,
            "npm" | "pnpm" | "yarn" | "bun" | "jest" | "vitest" | "mocha" | "tsc" | "eslint" => Self::Web,
            "cargo" => Self::Rust,
            "go" => Self::Go,
            "rspec" | "rubocop" => Self::Ruby,
            _ => return None,
        })
    }

    /// Native code, data and configuration may be part of anything; another scripting language is not.
    pub(super) fn depends_on(self, path: &str) -> bool {
        match path.rsplit('.').next() {
            Some("py") => self == Self::Python,
            Some("rb") => self == Self::Ruby,
            Some("css" | "scss" | "ts" | "tsx" | "jsx" | "vue" | "svelte") => self == Self::Web,
            _ => true,
        }
    }
}

impl Step {
    pub fn stack(&self) -> Option<Stack> {
        Stack::of_program(self.program())
    }

    /// What the step changed that a test could depend on.
    pub fn changed_code(&self, folder: &str, output: &str) -> Option<Edit> {
        if self.rewrites_tree(output) {
            return Some(Edit::whole(format!("the code, by `{}`,", head(&self.words.join(" "), 80))));
        }
        let in_place = matches!(self.program(), "sed" | "perl");
        let tracked = self.program() == "git";
        let named = self
            .operands()
            .last()
            .filter(|_| matches!(self.role, Role::Write | Role::Remove) && self.program() != "touch");
        let sources = |path: &str| path.starts_with("src/") || path.starts_with("lib/");
        let mut paths = named.into_iter().chain(self.targets.iter().map(String::as_str));
        let code =
            |path: &&str| is_source(path) || (named == Some(path) && (in_place || tracked || sources(path)));
        paths
            .find(|path| code(path) && affects_tests(path, folder) && !path.contains("cache"))
            .map(Edit::whole)
    }

    fn rewrites_tree(&self, output: &str) -> bool {
        let operands: Vec<_> = self.operands().take(2).collect();
        match (self.program(), operands.as_slice()) {
            _ if self.role == Role::Merge => {
                !output.contains("up to date") && !self.has(&["--abort", "--check", "--autosquash"])
            }
            _ if self.role == Role::Check(Check::Lint) => {
                self.has(&["--fix", "-A"])
                    && output.to_lowercase().contains("fixed")
                    && !output.contains("(0 fixed")
            }
            _ if self.role == Role::Script => tail(output, 300).lines().any(|line| {
                let counted = line.contains(" files") && !line.contains(" 0 files");
                (counted || line.split(' ').any(is_source)) && REWRITES.mentioned(line)
            }),
            ("git", ["checkout" | "switch", _]) => !self.has(&["-b", "-c", "-B", "--"]),
            ("git", ["stash", "pop" | "apply"]) => true,
            ("git", ["reset", ..]) => self.has(&["--hard"]),
            (
                program,
                ["update" | "upgrade" | "up", ..]
                | ["add" | "install" | "i" | "get" | "remove" | "uninstall", _],
            ) => PACKAGES.has(program) && !self.has(&["-g", "-r", "-e", "--path"]),
            _ => false,
        }
    }

    /// Whether a test command picks out some tests rather than running them all.
    pub fn is_narrow(&self) -> bool {
        const FILTERS: [&str; 15] = [
            "-k",
            "-t",
            "-run",
            "-p",
            "-g",
            "--grep",
            "--test",
            "--lib",
            "--filter",
            "--tests",
            "--deselect",
            "--ignore",
            "--skip",
            "--exclude",
            "--testPathIgnorePatterns",
        ];
        let named = |word: &str| {
            word.contains("::") || word.contains(".test.") || word.contains(".spec.") || word.contains('_')
        };
        let nested = |word: &str| {
            word.trim_start_matches("./").trim_end_matches("...").trim_end_matches('/').contains('/')
        };
        let after_runner = self.words.iter().skip_while(|word| task(base_name(word)).is_none()).skip(1);
        let cargo = self.words.first().is_some_and(|program| program == "cargo");
        let mut previous = "";
        after_runner.map(String::as_str).any(|word| {
            let operand = !word.starts_with('-') && (!previous.starts_with('-') || previous.len() == 2);
            previous = word;
            FILTERS.contains(&word.split('=').next().unwrap_or(word))
                || word.starts_with("-Dtest=")
                || (operand
                    && (named(word)
                        || nested(word)
                        || (cargo && word != "run" && word.parse::<u32>().is_err())))
        })
    }
}

/// The source file that a script, given on the command line, names and then writes.
pub(super) fn written_inline(command: &str) -> Option<&str> {
    let writes = [".write(", ".write_text("].iter().any(|call| command.contains(call))
        && !command.contains("stdout.write");
    command.split(['"', '\'']).find(|text| writes && !text.contains([' ', '\n']) && is_source(text))
}
