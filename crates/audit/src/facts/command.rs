//! Splits a command line into steps, and works out what its exit status says about each.

use counterfoil_shell::launch::{self, Launch};
use counterfoil_shell::parse::{self, Part, Separator, Word};

use super::paths::base_name;
use super::role::{Check, Role, TASK_RUNNERS, role, role_by_name};
use crate::prose::lexicons;

lexicons! {
    /// Wrappers that agents use on a developer's machine, besides those that projects' scripts use.
    WRAPPERS = "sudo gtimeout pnpx uvx dotenv caffeinate rtk corepack xcrun";
    LAUNCHERS = "mise fnm asdf direnv nvm pnpm npm yarn";
}

/// A command line that has ended.
pub(super) struct FinishedCommand<'a> {
    pub command: &'a str,
    pub steps: &'a [Step],
    pub exit: Option<i32>,
    pub output: &'a str,
}

impl FinishedCommand<'_> {
    pub fn failed(&self) -> bool {
        self.exit.is_some_and(|code| code != 0)
    }

    /// Whether the exit status shows that this step succeeded.
    pub fn proves_success(&self, step: &Step) -> bool {
        self.exit == Some(0) && step.decides_exit
    }

    /// Whether the exit status is a failure that no later step can have caused.
    pub fn proves_failure(&self, index: usize) -> bool {
        self.failed()
            && self.steps[index].decides_exit
            && self.steps[index + 1..]
                .iter()
                .all(|later| matches!(later.program(), "echo" | "tail" | "head" | "tee"))
    }
}

#[derive(Debug)]
pub(super) struct Step {
    pub role: Role,
    /// The program, without wrappers or folder, and its arguments.
    pub words: Vec<String>,
    pub targets: Vec<String>,
    /// Whether the line's exit status would show this step's failure.
    pub decides_exit: bool,
    pub last: bool,
    separator: Separator,
    /// Its standard output goes to `/dev/null`.
    pub is_silenced: bool,
}

const MAX_COMMANDS: usize = 200;
const MAX_DEPTH: usize = 3;

pub(super) fn steps(line: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    flatten(line, 0, &mut steps);
    let pipefail = line.contains("pipefail");
    let discards_stdout =
        line.match_indices("/dev/null").any(|(at, _)| !line[..at].trim_end().ends_with("2>"));
    let errexit = line.contains("set -e");
    let mut decides_exit = true;
    for (from_end, step) in steps.iter_mut().rev().enumerate() {
        step.last = from_end == 0;
        decides_exit &= match step.separator {
            Separator::And => true,
            Separator::Then => step.last || errexit,
            Separator::Pipe => pipefail,
            Separator::Or | Separator::Background => false,
        };
        step.decides_exit = decides_exit;
        step.is_silenced = discards_stdout && step.targets.iter().any(|file| file == "/dev/null");
        step.targets.retain(|file| !file.starts_with("/dev/"));
    }
    steps
}

/// Leaves the fields that depend on the whole line for [`steps`] to set.
fn flatten(line: &str, depth: usize, flat: &mut Vec<Step>) {
    for parse::SimpleCommand { words, outputs, separator, .. } in parse::commands(line).take(MAX_COMMANDS) {
        for part in words.iter().flat_map(|word| &word.0).filter(|_| depth < MAX_DEPTH) {
            // A quoted one is text for the command, such as a commit's message.
            if let Part::Output { commands, is_quoted: false } = part {
                flatten(commands, depth + 1, flat);
            }
        }
        let words: Vec<_> = words.iter().map(Word::literal).filter(|word| !word.is_empty()).collect();
        let targets = outputs.iter().map(Word::literal).collect();
        let words = strip_wrappers(&words);
        match words.split_first().map(|(program, arguments)| launch::of(program, arguments).0) {
            Some(Launch::ShellText(script)) if depth < MAX_DEPTH => {
                flatten(script, depth + 1, flat);
                if let Some(last) = flat.last_mut() {
                    last.separator = separator;
                }
            }
            _ => flat.push(Step {
                role: role(words),
                words: words.to_vec(),
                targets,
                separator,
                decides_exit: false,
                last: false,
                is_silenced: false,
            }),
        }
    }
}

/// The command that is left once leading assignments and wrappers are removed.
fn strip_wrappers(mut words: &[String]) -> &[String] {
    while let [program, arguments @ ..] = words {
        let is_assignment = program.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let position = |word: &str| arguments.iter().position(|argument| argument == word);
        let launched = || launch::operands(&arguments[position("--").unwrap_or(0) + 1..], "-n -p --using");
        let verb = arguments.first().map(String::as_str);
        words = match (launch::of(program, arguments).0, base_name(program), verb) {
            _ if is_assignment => arguments,
            (Launch::Command(inner), ..) if !inner.is_empty() => inner,
            (Launch::PythonModule(module), ..) => &arguments[position(module).unwrap_or(0)..],
            (_, name, Some("exec" | "dlx" | "x")) if LAUNCHERS.has(name) => launched(),
            (_, "conda" | "pixi" | "rye" | "micromamba", Some("run")) => launched(),
            (_, "rtk", Some("test" | "lint" | "err" | "proxy")) if arguments.len() > 1 => &arguments[1..],
            (_, name, _) if WRAPPERS.has(name) => launch::operands(arguments, "-u -e"),
            _ => break,
        };
    }
    words
}

impl Step {
    /// Whether the next step runs only if this one succeeds.
    pub fn guards_next(&self) -> bool {
        self.separator == Separator::And
    }

    pub fn is_piped(&self) -> bool {
        self.separator == Separator::Pipe
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", |program| base_name(program))
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    /// True for `git stash`, and false for `pop` and `apply`.
    pub fn stash(&self) -> Option<bool> {
        let mut operands = self.operands();
        (self.program() == "git" && operands.next() == Some("stash")).then_some(())?;
        match operands.next() {
            None | Some("push" | "save") => Some(true),
            Some("pop" | "apply") => Some(false),
            _ => None,
        }
    }

    /// Whether the name of a script or a build target says that it checks the project. A bare `make` may do so too.
    pub fn is_named_like_a_check(&self) -> bool {
        lexicons! {
            NAMES = "check checks verify validate ci qa gate smoke suite all precommit pre preflight quality";
        }
        let names = self.words.iter().filter(|word| !word.starts_with('-')).take(4);
        let mut parts = names.flat_map(|name| base_name(name).split([':', '-', '_', '.']));
        matches!(self.words.as_slice(), [program] if TASK_RUNNERS.has(program))
            || (parts.clone().any(|part| NAMES.has(part))
                && !parts.any(|part| matches!(part, "format" | "fmt")))
    }

    /// Whether a test command selects some tests rather than running them all.
    pub fn is_narrow(&self) -> bool {
        lexicons! {
            FILTERS = "-k -t -run -g -Dtest --grep --test --lib --filter --tests --deselect --ignore --skip \
                --exclude --package --testNamePattern --test-name-pattern --testPathPattern --project";
            /// The word after one of these is its value, not a test's name.
            TAKES_VALUE = "-c -o -F -tags -coverprofile --config --cov --cov-report --junitxml --junit-xml \
                --rootdir --features --manifest-path --target --profile --reporter";
        }
        let is_cargo = self.program() == "cargo";
        let names_part = |word: &str| {
            let path = word.trim_start_matches("./").trim_end_matches("...").trim_end_matches('/');
            is_cargo || (word.starts_with("./") && !word.ends_with("...")) || path.contains(['/', '.', '_'])
        };
        let mut arguments =
            self.words.iter().skip_while(|word| role_by_name(base_name(word)).is_none()).skip(1);
        let mut is_value = false;
        arguments.any(|word| match word.starts_with('-') {
            _ if std::mem::replace(&mut is_value, TAKES_VALUE.has(word)) && !word.starts_with('-') => false,
            true => FILTERS.has(word.split('=').next().unwrap_or(word)),
            false => word != "run" && !word.starts_with(|c: char| c.is_ascii_digit()) && names_part(word),
        })
    }
}

/// The checks that a command line is known to run, where `None` is a script that may run any.
pub(crate) fn checks(line: &str) -> Vec<Option<Check>> {
    let check = |step: &Step| match step.role {
        Role::Check(check) => Some(Some(check)),
        Role::Script => (step.words.len() > 1 && step.is_named_like_a_check()).then_some(None),
        _ => None,
    };
    steps(line).iter().filter_map(check).collect()
}
