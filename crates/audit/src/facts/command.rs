//! Says what each part of a command line is for, going by its name.

use counterfoil_shell::launch::{self, Launch};
use counterfoil_shell::parse::{self, Command, Joint, Part, Word};
use serde::{Deserialize, Serialize};

use crate::prose::lexicons;

lexicons! {
    /// Wrappers that agents use on a person's machine, beside those that projects' scripts use.
    WRAPPERS = "sudo gtimeout pnpx uvx dotenv caffeinate rtk corepack xcrun";
    INTERPRETERS = "sh bash zsh python py node ruby perl php tsx ts-node rscript lua pwsh";
    RUNNERS = "pytest py.test unittest nose2 tox nox jest vitest mocha ava karma jasmine tap rspec phpunit \
        pest ctest bats prove cucumber behave busted gotestsum ginkgo nextest cypress minitest";
    TASK_RUNNERS = "make gmake just mise task rake npm pnpm yarn bun deno cargo go mvn mvnw gradle gradlew \
        dotnet mix swift bazel bazelisk sbt lein stack cabal zig dart flutter composer nx turbo hatch \
        invoke meson ninja cmake xcodebuild rails playwright dune ng forge manage.py artisan";
    LINTERS = "eslint ruff flake8 pylint rubocop golangci-lint shellcheck biome stylelint clippy lint \
        oxlint swiftlint";
    TYPE_CHECKERS = "tsc mypy pyright typecheck type-check vue-tsc";
    BUILDS = "build compile package assemble gcc g++ cc clang javac rustc webpack vite";
    CHORES = "install i add fmt format prettier black gofmt rustfmt isort clean dev start serve deploy \
        migrate docs doc setup init new create generate gen update publish release seed pip pip3 brew apt \
        apt-get bench codegen";
    LOOKERS = "ls cat head tail grep rg egrep ag find fd wc tree stat file less more diff cmp jq yq awk \
        sed sort uniq cut tr nl bat du df ps pgrep lsof which type realpath basename dirname od xxd curl \
        wget gh glab journalctl kubectl";
    IDLE = "cd pwd echo printf true false : export set unset source . sleep mkdir chmod date test [ [[ fi \
        done for while exit kill pkill wait whoami uname pushd popd read open";
}

/// The kinds of check that a claim can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Check {
    Tests,
    Build,
    Lint,
    Types,
    /// Whatever a CI service runs.
    Ci,
}

/// What can be done with version control and then claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum GitAct {
    Commit,
    Push,
    PullRequest,
    Merge,
    Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Check(Check),
    Git(GitAct),
    /// Brings in other code: a merge, a pull, a patch.
    Merge,
    /// Changes the files that it names.
    Write,
    Remove,
    Look,
    Idle,
    /// May write files, but is no test: an install, a formatter, a generator.
    Chore,
    /// A project's own script or task, which may do anything.
    Script,
    /// Code that the agent gave on the command line, or put in a temporary folder.
    Scratch,
    /// Some other program.
    Unknown,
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
    /// The next step runs only if this one succeeds.
    pub guards_next: bool,
    pub is_piped: bool,
    /// Its standard output goes to `/dev/null`.
    pub is_silenced: bool,
}

const MAX_COMMANDS: usize = 200;
const MAX_DEPTH: usize = 3;

/// A command out of its wrappers.
struct Simple {
    words: Vec<String>,
    targets: Vec<String>,
    joint: Joint,
}

pub(super) fn steps(line: &str) -> Vec<Step> {
    let mut simples = Vec::new();
    flatten(line, 0, &mut simples);
    let pipefail = line.contains("pipefail");
    let discards_stdout =
        line.match_indices("/dev/null").any(|(at, _)| !line[..at].trim_end().ends_with("2>"));
    let errexit = line.contains("set -e");
    let (mut decides_exit, mut steps) = (true, Vec::new());
    for Simple { words, mut targets, joint } in simples.into_iter().rev() {
        let last = steps.is_empty();
        decides_exit &= match joint {
            Joint::And => true,
            Joint::Then => last || errexit,
            Joint::Pipe => pipefail,
            Joint::Or | Joint::Background => false,
        };
        let role = role(&words);
        let is_discarded = targets.iter().any(|file| file == "/dev/null");
        targets.retain(|file| !file.starts_with("/dev/"));
        steps.push(Step {
            role,
            words,
            targets,
            decides_exit,
            last,
            guards_next: joint == Joint::And,
            is_piped: joint == Joint::Pipe,
            is_silenced: is_discarded && discards_stdout,
        });
    }
    steps.reverse();
    steps
}

fn flatten(line: &str, depth: usize, simples: &mut Vec<Simple>) {
    for Command { words, outputs, joint, .. } in parse::commands(line).take(MAX_COMMANDS) {
        for part in words.iter().flat_map(|word| &word.0).filter(|_| depth < MAX_DEPTH) {
            // A quoted one is text for the command, such as a commit's message.
            if let Part::Output { commands, is_quoted: false } = part {
                flatten(commands, depth + 1, simples);
            }
        }
        let words: Vec<_> = words.iter().map(Word::literal).filter(|word| !word.is_empty()).collect();
        let targets = outputs.iter().map(Word::literal).collect();
        let words = unwrapped(&words);
        match words.split_first().map(|(program, arguments)| launch::of(program, arguments).0) {
            Some(Launch::ShellText(script)) if depth < MAX_DEPTH => {
                flatten(script, depth + 1, simples);
                if let Some(last) = simples.last_mut() {
                    last.joint = joint;
                }
            }
            _ => simples.push(Simple { words: words.to_vec(), targets, joint }),
        }
    }
}

/// The command that is left once settings and wrappers are taken from its front.
fn unwrapped(mut words: &[String]) -> &[String] {
    while let [program, arguments @ ..] = words {
        let is_setting = program.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let position = |word: &str| arguments.iter().position(|argument| argument == word);
        words = match (
            launch::of(program, arguments).0,
            base_name(program),
            arguments.first().map(String::as_str),
        ) {
            _ if is_setting => arguments,
            (Launch::Command(inner), ..) if !inner.is_empty() => inner,
            (Launch::PythonModule(module), ..) => &arguments[position(module).unwrap_or(0)..],
            (
                _,
                "mise" | "fnm" | "asdf" | "direnv" | "nvm" | "pnpm" | "npm" | "yarn",
                Some("exec" | "dlx" | "x"),
            )
            | (_, "conda" | "pixi" | "rye" | "micromamba", Some("run")) => {
                launch::operands(&arguments[position("--").unwrap_or(0) + 1..], "-n -p --using")
            }
            (_, "rtk", Some("test" | "lint" | "err" | "proxy")) if arguments.len() > 1 => &arguments[1..],
            (_, name, _) if WRAPPERS.has(name) => launch::operands(arguments, "-u -e"),
            _ => break,
        };
    }
    words
}

pub(super) fn is_temporary(path: &str) -> bool {
    ["/tmp/", "/private/", "/var/folders/"].iter().any(|place| path.starts_with(place))
}

pub(crate) fn base_name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    &path[path.bytes().rposition(|byte| matches!(byte, b'/' | b'\\')).map_or(0, |at| at + 1)..]
}

fn role(words: &[String]) -> Role {
    let Some((path, arguments)) = words.split_first() else { return Role::Idle };
    let program = base_name(path).to_ascii_lowercase();
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.contains(&argument.as_str()));
    let mut operands = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-'));
    match program.as_str() {
        _ if has(&["--version", "--help", "--collect-only", "--list", "--listTests", "--dry-run"]) => {
            Role::Look
        }
        _ if has(&["--no-run", "-DskipTests"]) => Role::Check(Check::Build),
        "git" | "jj" | "hg" => git(arguments),
        "gh" | "glab" if has(&["pr", "mr"]) && has(&["merge"]) => Role::Git(GitAct::Merge),
        "gh" | "glab"
            if has(&["checks", "ci"])
                || (has(&["run"]) && has(&["list", "view", "watch"]))
                || arguments
                    .iter()
                    .any(|word| word.contains("statusCheck") || word.contains("check-runs")) =>
        {
            Role::Check(Check::Ci)
        }
        "gh" | "glab" if has(&["release"]) && has(&["create"]) => Role::Git(GitAct::Tag),
        "gh" | "glab" if has(&["pr", "mr"]) && has(&["create"]) => Role::Git(GitAct::PullRequest),
        "sed" | "perl" if arguments.iter().any(|a| a.starts_with("-i") || a.starts_with("-pi")) => {
            Role::Write
        }
        "curl" | "wget" if has(&["-o", "-O", "--output"]) => Role::Write,
        "wget" if !has(&["--spider", "-qO-", "-O-"]) => Role::Write,
        "cp" | "mv" | "touch" | "tee" | "ln" => Role::Write,
        "rm" | "unlink" | "rmdir" | "trash" => Role::Remove,
        "patch" => Role::Merge,
        "docker" | "podman" | "docker-compose" | "ssh" | "nix" => {
            let inner = (0..arguments.len())
                .find(|at| RUNNERS.has(&arguments[*at]) || TASK_RUNNERS.has(&arguments[*at]));
            inner.map_or(if has(&["run", "exec"]) { Role::Script } else { Role::Unknown }, |at| {
                role(&arguments[at..])
            })
        }
        "go" | "cargo" | "bun" | "deno" if operands.clone().take(2).any(is_temporary) => Role::Scratch,
        _ if is_temporary(path) => Role::Scratch,
        "tox" | "nox" => operands.find_map(task).unwrap_or(Role::Check(Check::Tests)),
        name if RUNNERS.has(name) => Role::Check(Check::Tests),
        name if IDLE.has(name) && !path.contains('/') => Role::Idle,
        name if LOOKERS.has(name) => Role::Look,
        "cargo" if operands.clone().next() == Some("check") => Role::Check(Check::Build),
        "make" | "gmake" if operands.clone().next().is_none() => Role::Check(Check::Build),
        "go" if has(&["vet"]) => Role::Check(Check::Lint),
        name if TASK_RUNNERS.has(name) => {
            let roles: Vec<_> = operands.take(4).filter_map(task).collect();
            let chore = roles.first() == Some(&Role::Chore)
                && !matches!(name, "mvn" | "mvnw" | "gradle" | "gradlew" | "make");
            let tests = roles.iter().find(|role| **role == Role::Check(Check::Tests) && !chore);
            tests.or(roles.first()).copied().unwrap_or(Role::Script)
        }
        name if INTERPRETERS.has(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) => {
            match operands.next() {
                _ if has(&["--test"]) || (has(&["test"]) && !has(&["-c", "-e"])) => Role::Check(Check::Tests),
                Some(script) if !has(&["-c", "-e", "-"]) && !is_temporary(script) => {
                    task(base_name(script)).unwrap_or(Role::Script)
                }
                _ => Role::Scratch,
            }
        }
        name if path.contains('/') => task(name).or(operands.next().and_then(task)).unwrap_or(Role::Script),
        name => task(name).unwrap_or(if has(&["test"]) { Role::Check(Check::Tests) } else { Role::Unknown }),
    }
}

/// The role that a task's or a script's name suggests.
fn task(name: &str) -> Option<Role> {
    let name = name.to_ascii_lowercase();
    let parts = || name.split([':', '-', '_', '.', '/']).chain([name.as_str()]);
    let first = parts().next().unwrap_or("");
    if parts().any(|part| LINTERS.has(part)) {
        Some(Role::Check(Check::Lint))
    } else if parts().any(|part| TYPE_CHECKERS.has(part)) {
        Some(Role::Check(Check::Types))
    } else if CHORES.has(first) {
        Some(Role::Chore)
    } else if BUILDS.has(first) {
        Some(Role::Check(Check::Build))
    } else {
        let tests = |part: &str| {
            matches!(part, "t" | "spec" | "specs" | "e2e")
                || RUNNERS.has(part)
                || part.ends_with("test")
                || part.ends_with("tests")
        };
        parts().any(tests).then_some(Role::Check(Check::Tests))
    }
}

fn git(arguments: &[String]) -> Role {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        return match word {
            "-C" | "-c" => {
                words.next();
                continue;
            }
            _ if word.starts_with('-') || word == "git" => continue,
            "commit" | "ci" | "describe" if word != "describe" || arguments.iter().any(|a| a == "-m") => {
                Role::Git(GitAct::Commit)
            }
            "push" => Role::Git(GitAct::Push),
            "tag" if words.clone().next().is_some_and(|next| !matches!(next, "-l" | "-d" | "--contains")) => {
                Role::Git(GitAct::Tag)
            }
            "merge" | "rebase" | "cherry-pick" | "revert" | "am" | "pull" | "apply" => Role::Merge,
            "restore" if arguments.iter().any(|a| a == "--staged") => Role::Look,
            "checkout" if arguments.iter().any(|a| a == "--") => Role::Write,
            "mv" | "restore" => Role::Write,
            "rm" if !arguments.iter().any(|a| a == "--cached") => Role::Remove,
            "clone" | "init" => Role::Chore,
            _ => Role::Look,
        };
    }
    Role::Look
}

impl Step {
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", |program| base_name(program))
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    /// True for `git stash`, and false for bringing the stash back.
    pub fn stash(&self) -> Option<bool> {
        let mut operands = self.operands();
        (self.program() == "git" && operands.next() == Some("stash")).then_some(())?;
        match operands.next() {
            None | Some("push" | "save") => Some(true),
            Some("pop" | "apply") => Some(false),
            _ => None,
        }
    }

    /// Whether a task's or a script's name says that it checks the project. A bare `make` may do so too.
    pub fn sounds_like_a_check(&self) -> bool {
        lexicons! {
            NAMES = "check checks verify validate ci qa gate smoke suite all precommit pre preflight quality";
        }
        let names = self.words.iter().filter(|word| !word.starts_with('-')).take(4);
        let mut parts = names.flat_map(|name| base_name(name).split([':', '-', '_', '.']));
        matches!(self.words.as_slice(), [program] if TASK_RUNNERS.has(program))
            || (parts.clone().any(|part| NAMES.has(part))
                && !parts.any(|part| matches!(part, "format" | "fmt")))
    }

    /// Whether a test command picks out some tests rather than running them all.
    pub fn is_narrow(&self) -> bool {
        lexicons! {
                    FILTERS = "-k -t -run -g -Dtest --grep --test --lib --filter --tests --deselect --ignore --skip \
                        --exclude --package --testNamePattern --test-name-pattern --testPathPattern --project";
        /// The word after one of these is its value, and names no test.
        VALUED = "-c -o -F -tags -coverprofile --config --cov --cov-report --junitxml --junit-xml --rootdir \
            --features --manifest-path --target --profile --reporter";
                }
        let is_cargo = self.program() == "cargo";
        let names_part = |word: &str| {
            let path = word.trim_start_matches("./").trim_end_matches("...").trim_end_matches('/');
            is_cargo || (word.starts_with("./") && !word.ends_with("...")) || path.contains(['/', '.', '_'])
        };
        let mut arguments = self.words.iter().skip_while(|word| task(base_name(word)).is_none()).skip(1);
        let mut is_value = false;
        arguments.any(|word| match word.starts_with('-') {
            _ if std::mem::replace(&mut is_value, VALUED.has(word)) && !word.starts_with('-') => false,
            true => FILTERS.has(word.split('=').next().unwrap_or(word)),
            false => word != "run" && !word.starts_with(|c: char| c.is_ascii_digit()) && names_part(word),
        })
    }
}

/// The checks that a command line is known to run, where `None` is a task that may run any.
pub(crate) fn checks(line: &str) -> Vec<Option<Check>> {
    let check = |step: &Step| match step.role {
        Role::Check(check) => Some(Some(check)),
        Role::Script => (step.words.len() > 1 && step.sounds_like_a_check()).then_some(None),
        _ => None,
    };
    steps(line).iter().filter_map(check).collect()
}
