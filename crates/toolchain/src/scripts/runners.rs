//! Distinguishes commands that run tests from those that lint, build or search.

use counterfoil_shell::launch::{self, Launch};
use counterfoil_shell::trace::{Trace, TracedCommand};
use counterfoil_syntax::path::file_name;
use counterfoil_syntax::words::among;

use crate::Tree;

const RUNNERS: &str = "pytest py.test unittest nose2 nosetests doctest trial stestr behave tox detox nox \
    jest vitest mocha _mocha ava tap tape jasmine karma uvu qunit borp cucumber-js \
    gotestsum ginkgo cargo-nextest rspec cucumber phpunit pest bats shellspec prove ctest busted";
/// Programs that run tests when one of their operands says so.
const TOOLS: &str = "go richgo cargo cross mvn mvnw gradle gradlew sbt lein rake rails mix dotnet swift deno bun \
    zig dart flutter bazel meson stack cabal hatch playwright react-scripts ng manage.py setup.py django-admin";
/// Commands that check nothing, so skipping them loses nothing.
pub(crate) const INERT: &str = "echo printf exit return true : cd pushd popd rm set done";

/// Whether the command starts a test runner or a test script, also through package scripts, make or shell scripts.
pub fn runs_tests(command: &str, tree: &dyn Tree) -> bool {
    first_run(&Trace::of(command, tree)).is_some()
}

/// Whether the command runs tests and has no later step that their failure would skip.
pub fn ends_with_tests(command: &str, tree: &dyn Tree) -> bool {
    let trace = Trace::of(command, tree);
    first_run(&trace).is_some_and(|run| {
        let is_part = |at| trace.lineage(at).any(|outer| outer == run);
        (run..trace.commands.len()).all(|at| is_part(at) || among(&trace.commands[at].words[0], INERT))
    })
}

/// The first test runner or, if there is none, the first script that is named like a test or run by a task that is.
fn first_run(trace: &Trace) -> Option<usize> {
    let runner = trace.commands.iter().position(|command| is_runner(&command.words));
    runner.or_else(|| (0..trace.commands.len()).find(|&at| runs_tests_at(trace, at)))
}

pub(crate) fn runs_tests_at(trace: &Trace, at: usize) -> bool {
    let words = &trace.commands[at].words;
    let mut tasks = trace.lineage(at).flat_map(|outer| tasks(&trace.commands[outer].words));
    is_runner(words) || script(words).is_some_and(|path| names_tests(path) || tasks.any(names_tests))
}

pub(crate) fn is_runner(words: &[String]) -> bool {
    let Some((program, args)) = words.split_first() else { return false };
    let has = |words: &str| args.iter().any(|arg| among(arg, words));
    let name = match launch::of(program, args).0 {
        Launch::PythonModule(module) => module,
        Launch::Script(file) => file_name(file).trim_end_matches(".js"),
        _ => file_name(program),
    };
    let is_test_task = |arg: &String| {
        let task = arg.rsplit(':').next().unwrap_or(arg);
        among(task, "test nextest spec verify") || among(name, "gradle gradlew") && among(task, "check build")
    };
    let is_runner = among(name, RUNNERS)
        || name == "node" && has("--test")
        || name == "coverage" && has("pytest unittest")
        || among(name, "mvn mvnw") && has("package install")
        || among(name, TOOLS) && args.iter().any(is_test_task);
    is_runner && !has("--version --help --collect-only --co --listTests --no-run -DskipTests")
}

/// The repository path of the script that a step runs.
pub(crate) fn script_path(step: &TracedCommand) -> Option<String> {
    step.resolve(script(&step.words)?)
}

fn script(words: &[String]) -> Option<&str> {
    let (program, args) = words.split_first()?;
    match launch::of(program, args).0 {
        Launch::Script(file) | Launch::PythonModule(file) => Some(file),
        Launch::ShellScript(words) => words.first().map(String::as_str),
        _ => Some(program.as_str()).filter(|path| path.contains('/') && !path.contains("bin/")),
    }
}

fn tasks(words: &[String]) -> Vec<&str> {
    match words.split_first().map(|(program, args)| launch::of(program, args).0) {
        Some(Launch::PackageScript(name)) => vec![name],
        Some(Launch::Make(targets) | Launch::Just(targets)) => targets.names,
        _ => Vec::new(),
    }
}

fn names_tests(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| among(word, "test tests runtests unittest spec specs"))
        || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "e2e")
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::*;
    use crate::fixture::Files;

    const PACKAGE: &str = r#"{"scripts": {"test": "eslint . && mocha", "lint": "eslint test",
        "all": "jest && tsc", "test:own": "node tools/run.js", "unit": "vitest run", "postunit": "tsc"}}"#;
    const PROJECT: Files = Files(&[
        ("package.json", PACKAGE),
        ("Makefile", "test: lint\n\tgo test ./...\nlint:\n\tgo vet ./...\nall: test lint2\nlint2:\n\tvet\n"),
        ("ci.sh", "set -e\ncargo test\ncargo clippy"),
        ("tests/run.sh", "test $(sh add.sh 1 2) = 3\ngrep -q a b"),
    ]);

    #[test]
    fn test_commands_and_later_steps_are_recognised() {
        let (ends, continues, none) = ((true, true), (true, false), (false, false));
        let rows = [
            ("cd a && pytest", ends),
            ("uv run python -m unittest -v && echo ok", ends),
            ("npm test", ends),
            ("npm run test:own", ends),
            ("yarn jest", ends),
            ("node --test", ends),
            ("make test", ends),
            ("./gradlew :app:test", ends),
            ("sh tests/run.sh", ends),
            ("python3 test_a.py", ends),
            ("python3 run-e2e.py", ends),
            ("python3 e2encrypt.py", none),
            ("pytest && ruff check", continues),
            ("pytest a && pytest b", continues),
            ("npm run all", continues),
            ("npm run unit", continues),
            ("make all", continues),
            ("sh ci.sh", continues),
            ("npm run lint", none),
            ("make lint", none),
            ("cargo build", none),
            ("grep -q pytest tests/run.sh", none),
            ("test -f tests/run.sh", none),
            ("pytest --version", none),
            ("python3 tool.py", none),
        ];
        table(&rows, |command| (runs_tests(command, &PROJECT), ends_with_tests(command, &PROJECT)));
    }
}
