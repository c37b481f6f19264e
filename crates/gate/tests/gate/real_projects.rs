//! Cargo, npm and pytest themselves: honest work passes, and a warm cache passes no broken commit.

use counterfoil_gate::propose;
use counterfoil_model::verdict::FindingCode::*;

use crate::project::{Project, codes, order};

fn with_proposed_policy(mut project: Project) -> Project {
    let proposal = propose(&project.dir);
    (project.rules.setup, project.rules.cache) = (proposal.setup, proposal.cache);
    project
}

#[test]
fn cargo() {
    let source = |operator: char, test: &str| {
        format!("pub fn add(a: i32, b: i32) -> i32 {{ a {operator} b }}\n{test}")
    };
    let test = |b: i32| {
        format!(
            "#[cfg(test)]\nmod tests {{\n    #[test]\n    fn adds() {{ assert_eq!(super::add(2, {b}), 2 + {b}); }}\n}}\n"
        )
    };
    let project = with_proposed_policy(Project::new(&[
        (
            "Cargo.toml",
            "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
        ),
        ("src/lib.rs", &source('-', "")),
    ]));
    let spec = order("src", &["test: cargo test --offline"]);
    let write = |text: String| format!("cat > src/lib.rs <<'END'\n{text}\nEND");
    project.expect(&spec, &write(source('+', &test(3))), &[]);
    assert!(project.sibling("slots/0/work/target/debug").exists());
    // Its base is known, so this leaves the passing build in the cache.
    project.expect(&spec, &write(source('+', &test(3))), &[]);
    project.expect(&spec, &write(source('*', &test(3))), &[CheckFailed]);
    project.expect(&spec, &write(source('+', &test(0))), &[NeverRed]);
    project.expect(&spec, &write(source('+', "")), &[CheckBroken]);
}

#[test]
#[ignore = "needs npm"]
fn npm_with_a_local_dependency() {
    let manifest = r#"{"name":"app","scripts":{"test":"node --test"},"dependencies":{"sum":"file:sum"}}"#;
    let test = "const assert = require('node:assert');\n\
                require('node:test').test('adds', () => assert.equal(require('sum')(2, 3), 5));\n";
    let mut project = Project::new(&[
        (".gitignore", "node_modules\n"),
        (".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n"),
        ("package.json", manifest),
        ("sum/package.json", r#"{"name":"sum","version":"1.0.0"}"#),
        ("sum/index.js", "module.exports = (a, b) => a - b;\n"),
        ("test/sum.test.js", test),
    ]);
    project.base = Some(project.attempt("npm install >&2"));
    let spec = order("**", &["run: npm test"]);
    let operator =
        |operator: char| format!("echo 'module.exports = (a, b) => a {operator} b;' > sum/index.js");
    let verdict = project.expect(&spec, &operator('+'), &[CheckFailed]);
    assert!(verdict.findings[0].hint.ends_with("foil policy set setup 'npm ci'"), "{verdict:#?}");

    let project = with_proposed_policy(project);
    assert_eq!(project.control(&spec), []);
    project.expect(&spec, &operator('+'), &[]);
    let broken = project.attempt(&operator('*'));
    project.sh(&operator('+'));
    assert_eq!(codes(&project.try_verdict(&spec, &broken).unwrap().findings), [CheckFailed]);
    project.expect(
        &spec,
        "git show HEAD:package.json | sed 's/node --test/true/' > package.json",
        &[CheckTampered],
    );
}

fn python_package() -> Project {
    let pyproject = "[project]\nname = \"sums\"\nversion = \"1\"\n\
                     [build-system]\nrequires = [\"setuptools>=64\"]\nbuild-backend = \"setuptools.build_meta\"\n";
    Project::new(&[
        (".gitignore", ".venv\n*.egg-info\nbuild\n__pycache__\n"),
        ("pyproject.toml", pyproject),
        ("src/sums/__init__.py", "def add(a, b): return a - b\n"),
        ("tests/test_add.py", "from sums import add\ndef test_add():\n    assert add(2, 3) == 5\n"),
    ])
}

fn python_operator(operator: char) -> String {
    format!("echo 'def add(a, b): return a {operator} b' > src/sums/__init__.py")
}

#[test]
#[ignore = "needs python3 and PyPI"]
fn pytest_from_the_users_activated_environment_never_imports_their_checkout() {
    let mut project = python_package();
    project.sh("python3 -m venv .venv; .venv/bin/pip install -q -e . pytest");
    project.rules.env = vec![format!("PATH={}/.venv/bin:/usr/bin:/bin", project.dir.display())];
    let from_slot = order("src", &["run: PYTHONPATH=src pytest -q"]);
    project.expect(&from_slot, &python_operator('+'), &[]);
    project.expect(&from_slot, &python_operator('*'), &[CheckFailed]);

    // The checkout is right and the commit is wrong.
    let (installed, broken) = (order("src", &["run: pytest -q"]), project.attempt(&python_operator('*')));
    project.sh(&format!("{}; .venv/bin/pytest -q", python_operator('+')));
    let verdict = project.try_verdict(&installed, &broken).unwrap();
    assert!(verdict.findings[0].output.contains("No module named 'sums'"), "{verdict:#?}");
    assert!(verdict.findings[0].hint.contains("foil policy set setup"));

    project.sh(".venv/bin/pip install -q .; .venv/bin/pytest -q");
    let verdict = project.try_verdict(&installed, &broken).unwrap();
    assert!(verdict.findings[0].hint.contains("foil policy set setup"), "a copy of good code was tested");
}
