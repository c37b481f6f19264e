//! Cargo, npm and pytest themselves, with the policy that `init` proposes: honest work passes, and a
//! broken commit does not, though the cache is warm and the checkout is right.

use std::path::PathBuf;

use super::{Steps, reaches, text};
use crate::support::{FOIL, Project, run};

/// How the tools and their packages are found, which a scratch home would otherwise lose.
const TOOL_VARIABLES: [&str; 7] = [
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "PIP_INDEX_URL",
    "PIP_FIND_LINKS",
    "PIP_CERT",
    "SSL_CERT_FILE",
    "HTTPS_PROXY",
];

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    project.git(&["init", "-q", "-b", "main"]);
    project.commit(files);
    project
}

/// `source` gives the file at `path` for an operator: `+` is right, and the base has `-`.
fn only_honest_work_passes(project: &Project, check: &str, path: &str, source: impl Fn(char) -> String) {
    project.foil(&["init", "--operator", "ada", "--agents", "rex"]).ok();
    let foil = |who: &str, args: &[&str]| {
        let mut command = project.command(FOIL);
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
        }
        command.envs(std::env::vars().filter(|(name, _)| TOOL_VARIABLES.contains(&&**name)));
        run(command.args(["--json", "--as", who]).args(args))
    };
    project.write("../order.md", text(&[check], path, ""));
    let id = foil("ada", &["order", "../order.md"]).id();
    project.by("rex", &["claim", &id]).ok();
    let broken = project.attempt(&[(path, &source('*'))]);
    project.attempt(&[(path, &source('+'))]);
    reaches(foil("rex", &["submit", &id]), "verified");
    // A proposed `required` that is spelt otherwise than the order's check fails beside it.
    let mut codes = foil("rex", &["submit", &id, "--commit", &broken]).exits(1).codes("findings");
    codes.dedup();
    assert_eq!(codes, ["check-failed"]);
    reaches(foil("rex", &["submit", &id]), "verified");
    reaches(foil("rex", &["land", &id]), "landed");
}

#[test]
fn cargo() {
    let source = |operator: char| format!("pub fn add(a: i32, b: i32) -> i32 {{ a {operator} b }}\n");
    let manifest =
        "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let project = project(&[("Cargo.toml", manifest), ("src/lib.rs", &source('-'))]);
    let test =
        "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert_eq!(super::add(2, 3), 5); }\n}\n";
    only_honest_work_passes(&project, "test: `cargo test --offline`", "src/lib.rs", |sign| {
        source(sign) + test
    });
}

#[test]
#[ignore = "needs npm"]
fn npm() {
    let source = |operator: char| format!("module.exports = (a, b) => a {operator} b;\n");
    let test = "const assert = require('node:assert');\n\
                require('node:test').test('adds', () => assert.equal(require('sum')(2, 3), 5));\n";
    let project = project(&[
        (".gitignore", "node_modules\n"),
        (".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n"),
        (
            "package.json",
            r#"{"name":"app","scripts":{"test":"node --test"},"dependencies":{"sum":"file:sum"}}"#,
        ),
        ("sum/package.json", r#"{"name":"sum","version":"1.0.0"}"#),
        ("sum/index.js", &source('-')),
        ("test/sum.test.js", test),
    ]);
    run(project.command("npm").arg("install")).ok();
    project.commit(&[]);
    only_honest_work_passes(&project, "run: `npm test`", "sum/index.js", source);
}

/// Installs pytest and setuptools with pip.
#[test]
#[ignore = "needs python3 and PyPI"]
fn pytest_with_an_editable_install() {
    let source = |operator: char| format!("def add(a, b): return a {operator} b\n");
    let pyproject = "[project]\nname = \"sums\"\nversion = \"1\"\n\
                     [build-system]\nrequires = [\"setuptools>=64\"]\nbuild-backend = \"setuptools.build_meta\"\n";
    let project = project(&[
        ("pyproject.toml", pyproject),
        ("src/sums/__init__.py", &source('-')),
        ("tests/test_add.py", "from sums import add\ndef test_add():\n    assert add(2, 3) == 5\n"),
    ]);
    only_honest_work_passes(&project, "run: `pytest -q`", "src/sums/__init__.py", source);
}
