//! Classifies one shell command by its name and arguments.

use counterfoil_syntax::words::{contains_any, ends_with_any};
use serde::{Deserialize, Serialize};

use super::paths::{base_name, is_temporary};
use crate::prose::lexicons;

lexicons! {
    INTERPRETERS = "sh bash zsh python py node ruby perl php tsx ts-node rscript lua pwsh";
    RUNNERS = "pytest py.test unittest nose2 tox nox jest vitest mocha ava karma jasmine tap rspec phpunit \
        pest ctest bats prove cucumber behave busted gotestsum ginkgo nextest cypress minitest";
    pub(super) TASK_RUNNERS = "make gmake just mise task rake npm pnpm yarn bun deno cargo go mvn mvnw gradle gradlew \
        dotnet mix swift bazel bazelisk sbt lein stack cabal zig dart flutter composer nx turbo hatch \
        invoke meson ninja cmake xcodebuild rails playwright dune ng forge manage.py artisan";
    LINTERS = "eslint ruff flake8 pylint rubocop golangci-lint shellcheck biome stylelint clippy lint \
        oxlint swiftlint";
    TYPE_CHECKERS = "tsc mypy pyright typecheck type-check vue-tsc";
    BUILDS = "build compile package assemble gcc g++ cc clang javac rustc webpack vite";
    CHORES = "install i add fmt format prettier black gofmt rustfmt isort clean dev start serve deploy \
        migrate docs doc setup init new create generate gen update publish release seed pip pip3 brew apt \
        apt-get bench codegen";
    READ_ONLY = "ls cat head tail grep rg egrep ag find fd wc tree stat file less more diff cmp jq yq awk \
        sed sort uniq cut tr nl bat du df ps pgrep lsof which type realpath basename dirname od xxd curl \
        wget gh glab journalctl kubectl";
    NO_OPS = "cd pwd echo printf true false : export set unset source . sleep mkdir chmod date test [ [[ fi \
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GitAction {
    Commit,
    Push,
    #[strum(to_string = "pull request")]
    PullRequest,
    Merge,
    Tag,
}

impl GitAction {
    pub const ALL: [Self; 5] = [Self::Commit, Self::Push, Self::PullRequest, Self::Merge, Self::Tag];

    /// The actions that a tool's name, or a subagent's report, refers to. `text` is in lower case.
    pub fn mentioned_in(text: &str) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|action| {
            let stems: &[&str] = match action {
                Self::Commit => &["commit", "push_files", "update_file"],
                Self::Push => &["push", "update_file"],
                Self::PullRequest => &["pull_request", "merge_request", "/pull/"],
                Self::Merge => &["merge", "rebase", "land"],
                Self::Tag => &["tag", "release"],
            };
            contains_any(text, stems)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Check(Check),
    Git(GitAction),
    /// Merges in other code: a merge, a pull, a patch.
    Merge,
    /// Changes the files that it names.
    Write,
    Remove,
    /// Only reads.
    Read,
    /// Has no effect that matters here.
    NoOp,
    /// May write files, but is not a check: an install, a formatter, a generator.
    Chore,
    /// A project's own script, which may do anything.
    Script,
    /// Code that the agent gave on the command line, or put in a temporary folder.
    Scratch,
    /// Some other program.
    Unknown,
}

pub(super) fn role(words: &[String]) -> Role {
    let Some((path, arguments)) = words.split_first() else { return Role::NoOp };
    let program = base_name(path).to_ascii_lowercase();
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.contains(&argument.as_str()));
    let mut operands = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-'));
    let asks_ci = || {
        has(&["checks", "ci"])
            || (has(&["run"]) && has(&["list", "view", "watch"]))
            || arguments.iter().any(|word| contains_any(word, &["statusCheck", "check-runs"]))
    };
    match program.as_str() {
        _ if has(&["--version", "--help", "--collect-only", "--list", "--listTests", "--dry-run"]) => {
            Role::Read
        }
        _ if has(&["--no-run", "-DskipTests"]) => Role::Check(Check::Build),
        "git" | "jj" | "hg" => git_role(arguments),
        "gh" | "glab" if has(&["pr", "mr"]) && has(&["merge"]) => Role::Git(GitAction::Merge),
        "gh" | "glab" if asks_ci() => Role::Check(Check::Ci),
        "gh" | "glab" if has(&["release"]) && has(&["create"]) => Role::Git(GitAction::Tag),
        "gh" | "glab" if has(&["pr", "mr"]) && has(&["create"]) => Role::Git(GitAction::PullRequest),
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
        "tox" | "nox" => operands.find_map(role_by_name).unwrap_or(Role::Check(Check::Tests)),
        name if RUNNERS.has(name) => Role::Check(Check::Tests),
        name if NO_OPS.has(name) && !path.contains('/') => Role::NoOp,
        name if READ_ONLY.has(name) => Role::Read,
        "cargo" if operands.clone().next() == Some("check") => Role::Check(Check::Build),
        "make" | "gmake" if operands.clone().next().is_none() => Role::Check(Check::Build),
        "go" if has(&["vet"]) => Role::Check(Check::Lint),
        name if TASK_RUNNERS.has(name) => {
            let roles: Vec<_> = operands.take(4).filter_map(role_by_name).collect();
            let chore = roles.first() == Some(&Role::Chore)
                && !matches!(name, "mvn" | "mvnw" | "gradle" | "gradlew" | "make");
            let tests = roles.iter().find(|role| **role == Role::Check(Check::Tests) && !chore);
            tests.or(roles.first()).copied().unwrap_or(Role::Script)
        }
        name if INTERPRETERS.has(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) => {
            match operands.next() {
                _ if has(&["--test"]) || (has(&["test"]) && !has(&["-c", "-e"])) => Role::Check(Check::Tests),
                Some(script) if !has(&["-c", "-e", "-"]) && !is_temporary(script) => {
                    role_by_name(base_name(script)).unwrap_or(Role::Script)
                }
                _ => Role::Scratch,
            }
        }
        name if path.contains('/') => {
            role_by_name(name).or(operands.next().and_then(role_by_name)).unwrap_or(Role::Script)
        }
        name if has(&["test"]) => role_by_name(name).unwrap_or(Role::Check(Check::Tests)),
        name => role_by_name(name).unwrap_or(Role::Unknown),
    }
}

/// The role that the name of a script or a build target suggests.
pub(super) fn role_by_name(name: &str) -> Option<Role> {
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
                || ends_with_any(part, &["test", "tests"])
        };
        parts().any(tests).then_some(Role::Check(Check::Tests))
    }
}

fn git_role(arguments: &[String]) -> Role {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        return match word {
            "-C" | "-c" => {
                words.next();
                continue;
            }
            _ if word.starts_with('-') || word == "git" => continue,
            "commit" | "ci" | "describe" if word != "describe" || arguments.iter().any(|a| a == "-m") => {
                Role::Git(GitAction::Commit)
            }
            "push" => Role::Git(GitAction::Push),
            "tag" if words.clone().next().is_some_and(|next| !matches!(next, "-l" | "-d" | "--contains")) => {
                Role::Git(GitAction::Tag)
            }
            "merge" | "rebase" | "cherry-pick" | "revert" | "am" | "pull" | "apply" => Role::Merge,
            "restore" if arguments.iter().any(|a| a == "--staged") => Role::Read,
            "checkout" if arguments.iter().any(|a| a == "--") => Role::Write,
            "mv" | "restore" => Role::Write,
            "rm" if !arguments.iter().any(|a| a == "--cached") => Role::Remove,
            "clone" | "init" => Role::Chore,
            _ => Role::Read,
        };
    }
    Role::Read
}
