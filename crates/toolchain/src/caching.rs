//! What the gate needs to know about build tools and package managers to keep their caches and to pass them registry
//! credentials.

use counterfoil_shell::effects::glob;
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::words::among;

use crate::ecosystems::{self, Caching};

fn all() -> impl Iterator<Item = &'static Caching> {
    ecosystems::ALL.iter().map(|ecosystem| &ecosystem.caching)
}

/// Whether the file tells a package manager what to install.
pub fn is_manifest(path: &str) -> bool {
    all().any(|caching| is_listed(file_name(path), caching.manifests))
        || extension(path) == "txt" && path.split('/').any(|part| part == "requirements")
}

/// The runner that `command` calls, if it does nothing else: `cargo test` for `cargo test -q parser`.
pub fn plain_runner(command: &str) -> Option<&'static str> {
    let words: Vec<&str> = command.split(' ').filter(|word| !word.is_empty()).collect();
    all().find_map(|caching| {
        let is_harmless = |word: &&str| {
            word.chars().all(|c| c.is_ascii_alphanumeric() || "_./:=,-".contains(c))
                && !word.split(['/', '=']).any(|part| part == "..")
                && if word.starts_with('-') {
                    is_listed(word, caching.options)
                } else {
                    // Maven downloads and runs `group:plugin:goal`.
                    !word.starts_with('/') && !word.replace("::", "").contains([':', '='])
                }
        };
        caching.runners.split(", ").find(|runner| {
            let own: Vec<&str> = runner.split(' ').collect();
            let at = words.iter().position(|word| *word == own[own.len() - 1]).unwrap_or_default();
            let leading =
                words.iter().take(at + 1).filter(|word| own.contains(word) || !word.starts_with('-'));
            leading.eq(&own) && words.iter().filter(|word| !own.contains(word)).all(is_harmless)
        })
    })
}

pub fn compiles(command: &str) -> bool {
    words(command).any(|word| all().any(|caching| among(word, caching.compilers)))
}

/// The files under `~/` that contain registry credentials for the installers that `text` mentions.
pub fn login_files(text: &str) -> Vec<&'static str> {
    let sources = installers_in(text).flat_map(|caching| caching.logins.split_ascii_whitespace());
    sources.filter(|source| source.starts_with("~/")).collect()
}

/// Whether an installer that `text` mentions may read registry credentials from this variable.
pub fn is_login_variable(text: &str, name: &str) -> bool {
    installers_in(text).any(|caching| is_listed(name, caching.logins))
}

fn installers_in(text: &str) -> impl Iterator<Item = &'static Caching> {
    all().filter(move |caching| words(text).any(|word| among(word, caching.installers)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_listed(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| glob(pattern, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_is_plain_only_if_its_arguments_can_do_nothing_else() {
        for (command, runner) in [
            ("cargo test -q -p parser lexer::tests -- --exact", Some("cargo test")),
            ("go test -count=1 ./...", Some("go test")),
            ("mvn -q -o test -Dtest=SumTest", Some("mvn test")),
            ("python3 -m pytest tests/test_a.py::test_b", Some("python3 -m pytest")),
            ("cargo test; cp a target/", None),
            ("cargo test\ncp a target/", None),
            ("cargo test --config build.rustc=evil", None),
            ("cargo install test", None),
            ("go test -toolexec evil ./...", None),
            ("mvn test org.evil:plugin:run", None),
            ("pytest --junitxml=.venv/a.pth", None),
            ("pytest /elsewhere ../up", None),
            ("npx evil jest", None),
            ("", None),
        ] {
            assert_eq!(plain_runner(command), runner, "{command}");
        }
    }

    #[test]
    fn manifests_and_logins_are_known_by_name() {
        let paths =
            ["web/package.json", "dev.requirements.txt", "requirements/test.txt", "notes.txt", "a.json"];
        assert_eq!(paths.map(is_manifest), [true, true, true, false, false]);
        assert_eq!(login_files("npm ci"), ["~/.npmrc", "~/.yarnrc.yml"]);
        let is_login = |name| is_login_variable("cargo fetch", name);
        assert_eq!(["CARGO_REGISTRIES_OURS_TOKEN", "NPM_TOKEN"].map(is_login), [true, false]);
    }
}
