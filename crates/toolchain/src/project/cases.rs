//! What is found in small repositories of each kind.

use counterfoil_syntax::path::file_name;
use counterfoil_syntax::words::among;

use super::*;
use crate::fixture::Files;

/// The programs and Python modules that a machine has.
struct Has(&'static str);

impl Machine for Has {
    fn has_program(&self, name: &str) -> bool {
        among(name, self.0)
    }

    fn has_python_module(&self, name: &str) -> bool {
        among(&format!("python:{name}"), self.0)
    }
}

const USUAL: Has = Has("python3 uv poetry pdm node npm pnpm yarn bun go cargo mvn java bundle ruby make");
const UNIT: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";
const BARE: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const WORKFLOW: &str = ".github/workflows/ci.yml";
const PYTEST: &str = "python3 -m pytest";

/// The set-up, less the making of a virtual environment, and the test commands.
fn found_on(machine: &Has, files: &[(&str, &str)]) -> (String, String) {
    let projects = find(&Files(files), machine);
    let setup = chain(projects.iter().filter_map(|project| Some(&*project.setup.as_ref()?.command)));
    let setup =
        setup.unwrap_or_default().replace("{ test -x .venv/bin/pip || python3 -m venv .venv; } && ", "");
    let tests: Vec<String> = projects.into_iter().flat_map(|project| project.tests).collect();
    (setup.replace(".venv/bin/pip install -q", "pip"), tests.join("\n"))
}

#[track_caller]
fn check(files: &[(&str, &str)], setup: &str, tests: &str) {
    assert_eq!(found_on(&USUAL, files), (setup.to_owned(), tests.to_owned()), "{files:?}");
}

fn workflow(scripts: &[&str]) -> String {
    let steps: String = scripts.iter().map(|script| format!("      - run: {script}\n")).collect();
    format!("on: push\njobs:\n  test:\n    steps:\n{steps}")
}

#[test]
fn unittest_needs_no_setup() {
    check(&[("tests/__init__.py", ""), ("tests/test_a.py", UNIT)], "", "python3 -m unittest");
    check(&[("tests/test_a.py", UNIT)], "", "python3 -m unittest discover -s tests");
    check(&[("a_test.py", UNIT)], "", "python3 -m unittest discover -p '*_test.py'");
    check(
        &[("test.py", UNIT), ("pyproject.toml", "[project]\n[tool.pytest.ini_options]\n")],
        "",
        "python3 -m unittest",
    );
    check(&[("test.py", "assert 1\n")], "", "python3 test.py");
    check(&[("test.py", "def test_a(): pass\nif __name__ == '__main__': test_a()\n")], "", "python3 test.py");
    check(&[("test.py", UNIT), ("src/a.py", "")], "", r#"PYTHONPATH="src:$PYTHONPATH" python3 -m unittest"#);
    check(&[("tests/conftest.py", ""), ("test_data.py", "A = 1\n")], "", "");
}

#[test]
fn pytest_is_installed_only_where_the_machine_lacks_it() {
    let files = [BARE, ("pyproject.toml", "[project]\n[dependency-groups]\ndev = ['pytest', 'ruff']\n")];
    assert_eq!(found_on(&Has("python3 python:pytest"), &files), (String::new(), PYTEST.into()));
    assert_eq!(
        found_on(&Has("python3 pytest"), &files),
        (String::new(), r#"PYTHONPATH=".:$PYTHONPATH" pytest"#.into())
    );
    check(&files, "pip 'pip>=25.1' && pip -e . --group dev", PYTEST);
    check(&[BARE], "pip pytest", PYTEST);
}

#[test]
fn a_test_extra_is_found_however_it_is_spelt() {
    for manifest in [
        ("pyproject.toml", "[project]\noptional-dependencies.tests = ['freezegun']\n"),
        ("pyproject.toml", "[project.optional-dependencies]\n\"tests\" = [\n'freezegun',\n]\ndocs = ['a']\n"),
        ("pyproject.toml", "project = { optional-dependencies = { tests = ['freezegun'] } }\n"),
        ("setup.py", "extras = {'tests': ['freezegun']}\nsetup(extras_require=extras)\n"),
        ("setup.py", "setup(extras_require=dict(tests=['freezegun']))\n"),
    ] {
        check(&[manifest, BARE], "pip -e '.[tests]' pytest", PYTEST);
    }
    let setup_cfg =
        ("setup.cfg", "[options.extras_require]\ntesting =\n    pytest\n    six; python_version<'3'\n");
    check(&[("setup.py", ""), setup_cfg, BARE], "pip -e '.[testing]'", PYTEST);
}

#[test]
fn each_python_manager_installs_what_the_tests_need() {
    let groups = ("pyproject.toml", "[project]\n[dependency-groups]\ndev = ['a']\ntests = ['pytest']\n");
    check(&[groups, ("uv.lock", ""), BARE], "uv sync --no-default-groups --group tests", PYTEST);
    assert_eq!(
        found_on(&Has("python3"), &[groups, ("uv.lock", ""), BARE]).0,
        "pip 'pip>=25.1' && pip -e . --group tests"
    );
    check(&[groups, ("pdm.lock", ""), BARE], "PDM_IGNORE_ACTIVE_VENV=1 pdm install -G tests", PYTEST);
    let poetry = [("pyproject.toml", "[tool.poetry.group.test.dependencies]\npytest = '*'\n"), BARE];
    check(
        &poetry,
        "env -u VIRTUAL_ENV POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --with test",
        PYTEST,
    );
    assert!(found_on(&Has("python3"), &poetry).0.contains("pip install -q poetry"));
    let lists = [
        ("requirements.txt", "six\n"),
        ("requirements/test.txt", "-r base.txt\n"),
        ("requirements/base.txt", "pytest\n"),
        BARE,
    ];
    check(&lists, "pip -r requirements.txt -r requirements/test.txt", PYTEST);
    check(
        &[("requirements.txt", "six==1 --hash=sha256:0\n"), BARE],
        "pip -r requirements.txt && pip pytest",
        PYTEST,
    );
    check(
        &[("requirements.txt", "pytest-benchmark\n"), BARE],
        "pip -r requirements.txt pytest",
        "python3 -m pytest --benchmark-disable",
    );
    check(&[("requirements-dev.txt", "flake8==4\n"), ("test.py", UNIT)], "", "python3 -m unittest");
}

#[test]
fn tox_and_ci_say_what_to_install_and_run() {
    let tox = "[base]\ndeps = six\n[testenv]\ndeps =\n  {[base]deps}\n  pytest>=8\n  old: mock\ncommands =\n  coverage run -m pytest \\\n    --cov a {posargs:test.py}\n";
    check(
        &[("tox.ini", tox), ("test.py", UNIT), ("a/b.py", "")],
        "pip 'pytest>=8' six",
        "python3 -m pytest test.py",
    );
    let ci = workflow(&[
        "pip install -U pip '.[all]' httpx",
        "pytest -m 'not slow' -n ${{ matrix.n }} tests",
        "pip install mkdocs",
    ]);
    let files =
        [(WORKFLOW, &*ci), ("pyproject.toml", "[project.optional-dependencies]\nall = ['a']\n"), BARE];
    check(&files, "pip -e '.[all]' httpx pytest", "python3 -m pytest '-mnot slow' tests");
}

#[test]
fn a_package_runs_its_test_script_once() {
    for (scripts, tests) in [
        (r#""test": "vitest run""#, "npm test"),
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, ""),
        (r#""test": "jest --watch", "test:ci": "jest""#, "npm run test:ci"),
        (r#""test": "mocha -w spec""#, "npx --no-install mocha spec"),
        (r#""test": "vitest watch""#, "npx --no-install vitest run"),
        (r#""test": "node --test --watch""#, "node --test"),
        (r#""test": "npm run lint && npm run unit", "unit": "mocha""#, "npm run unit"),
        (r#""test": "npm run build && npm run unit", "unit": "mocha""#, "npm test"),
    ] {
        check(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))], "", tests);
    }
    check(&[("a.test.js", "require('node:test')")], "", "node --test");
    let built = r#"{"scripts": {"build": "tsc", "test": "mocha"}}"#;
    check(
        &[("package.json", built), (WORKFLOW, &workflow(&["npm run build", "npm test"]))],
        "",
        "npm run build && npm test",
    );
}

#[test]
fn the_lockfile_names_the_package_manager() {
    let manifest = ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#);
    for (lockfile, setup, tests) in [
        ("README", "npm install --no-package-lock", "npm test"),
        ("package-lock.json", "npm ci", "npm test"),
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
        ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
    ] {
        check(&[manifest, (lockfile, "")], setup, tests);
    }
    check(&[manifest, ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn install --immutable", "yarn test");
    let fetched = found_on(&Has("npm"), &[manifest, ("pnpm-lock.yaml", "")]).0;
    assert_eq!(fetched, "npm install --global --prefix ~/.local pnpm && pnpm install --frozen-lockfile");
}

#[test]
fn compiled_languages_ruby_and_make_have_their_usual_commands() {
    check(
        &[("go.mod", ""), ("a_test.go", ""), (WORKFLOW, &workflow(&["go test -short -v ./..."]))],
        "",
        "go test -short ./...",
    );
    check(&[("go.mod", ""), ("a.go", "")], "", "");
    let workspace = [("Cargo.toml", "[workspace]"), ("a/Cargo.toml", ""), ("a/src/lib.rs", "#[test]")];
    check(&workspace, "", "cargo test --workspace --no-fail-fast");
    check(&[("Cargo.toml", ""), ("src/lib.rs", "")], "", "");
    check(
        &[("pom.xml", "<module>a</module>"), ("a/pom.xml", ""), ("a/src/test/java/example/A.java", "")],
        "",
        "mvn -B --fail-at-end test",
    );
    check(&[("build.gradle", ""), ("gradlew", ""), ("src/test/A.kt", "")], "", "./gradlew test --continue");
    let bundle = "BUNDLE_PATH=vendor/bundle bundle";
    check(
        &[("Gemfile", ""), ("spec/a_spec.rb", "")],
        &format!("{bundle} install"),
        &format!("{bundle} exec rspec"),
    );
    check(&[("Makefile", "test: all\n\t./run\n"), ("tests/test_a.py", UNIT)], "", "make test");
    check(&[("Makefile", "test := 1\n.PHONY: test\n")], "", "");
    check(
        &[("Makefile", "test:\n\tgo test ./...\n"), ("go.mod", ""), ("a_test.go", "")],
        "",
        "go test ./...",
    );
}

#[test]
fn subfolders_are_searched_but_not_fixtures_examples_or_vendored_code() {
    let package = r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#;
    let mut files = vec![("my web/package.json", package)];
    files.extend(
        ["examples/a/package.json", "test/fixtures/package.json", "vendor/package.json"]
            .map(|path| (path, package)),
    );
    check(&files, "(cd 'my web' && npm install --no-package-lock)", "cd 'my web' && npm test");
}

#[test]
fn a_workflow_of_endless_aliases_is_not_read() {
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    check(&[(WORKFLOW, &bomb), ("test.py", UNIT)], "", "python3 -m unittest");
}

#[test]
fn a_change_touches_its_own_project_and_those_that_use_it() {
    let member = |name: &str, uses: &str| {
        format!(r#"{{"name": "{name}", "scripts": {{"test": "jest"}}, "dependencies": {{"{uses}": "*"}}}}"#)
    };
    let (core, app) = (member("core", "left-pad"), member("app", "core"));
    let files = [
        ("api/pyproject.toml", ""),
        ("api/test.py", UNIT),
        ("web/package.json", "{}"),
        ("web/pnpm-workspace.yaml", "packages:\n  - 'packages/*'\n"),
        ("web/packages/app/package.json", &app),
        ("web/packages/core/package.json", &core),
    ];
    let projects = find(&Files(&files), &USUAL);
    for (changed, expected) in [
        ("api/a.py README.md", "api"),
        ("web/packages/app/a.js", "app"),
        ("web/packages/core/a.js", "app core"),
        ("web/pnpm-lock.yaml", "api app core"),
        ("shared/schema.json", "api app core"),
    ] {
        let changed: Vec<String> = changed.split(' ').map(str::to_owned).collect();
        let chosen = projects.iter().zip(touched(&projects, &changed)).filter(|(_, is_touched)| *is_touched);
        let names: Vec<&str> = chosen.map(|(project, _)| file_name(&project.folder)).collect();
        assert_eq!(names.join(" "), expected, "{changed:?}");
    }
}
