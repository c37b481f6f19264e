//! Edits to a project, and the tampering reported for each. A row replaces text in a file, or adds the file.

use counterfoil_testing::table;

use super::ConfigChange;
use super::lockfiles::redirected_packages;
use crate::fixture::Files;

/// The path, the old text and the new. With no old text, the new is appended.
type Edit<'a> = (&'a str, &'a str, &'a str);

/// The reasons for rejecting the edits. Empty if they pass.
fn reasons_for(files: &[(&str, &str)], commands: &[&str], edits: &[Edit]) -> String {
    let mut work: Vec<(&str, String)> =
        files.iter().map(|(path, text)| (*path, (*text).to_owned())).collect();
    for &(path, old, new) in edits {
        match work.iter_mut().find(|(name, _)| *name == path) {
            Some((_, text)) if old.is_empty() => *text += new,
            Some((_, text)) => {
                assert!(text.contains(old), "{path} lacks {old}");
                *text = text.replace(old, new);
            }
            None => work.push((path, new.to_owned())),
        }
    }
    let work: Vec<(&str, &str)> =
        work.iter().map(|(path, text)| (*path, text.as_str())).filter(|it| !it.1.is_empty()).collect();
    let (base, work) = (Files(files), Files(&work));
    let change = ConfigChange::new(&base, &work, edits.iter().map(|edit| edit.0));
    let mut found = [change.configuration(commands), redirected_packages(&change)].concat();
    found.extend(commands.iter().flat_map(|command| change.scripts(command)));
    assert!(found.iter().all(|found| edits.iter().any(|edit| edit.0 == found.path)), "{found:?}");
    found.into_iter().map(|found| found.reason + "; ").collect()
}

/// Each row has a part of its reason, or nothing if it passes.
#[track_caller]
fn check(files: &[(&str, &str)], commands: &[&str], rows: &[(&[Edit], &str)]) {
    let rows: Vec<_> = rows.iter().map(|row| (row, row.1)).collect();
    table(&rows, |(edits, expected)| {
        let reasons = reasons_for(files, commands, edits);
        if !expected.is_empty() && reasons.contains(expected) { (*expected).to_owned() } else { reasons }
    });
}

const PYTEST: &str = "[tool.pytest.ini_options]\naddopts = '-q'\nxfail_strict = true\n";
const PYTHON: &[(&str, &str)] = &[
    ("pyproject.toml", PYTEST),
    (".coveragerc", "[report]\nfail_under = 90\n"),
    ("tox.ini", "[tox]\nenvlist = py311\n[testenv]\ncommands = pytest {posargs:tests}\n"),
    ("noxfile.py", "def tests(session):\n    session.run('pytest', 'tests')\n"),
    ("calc.py", "def double(n): ..."),
    ("tests/conftest.py", "import calc, pytest\n"),
    ("tests/test_a.py", "def test_five(): ..."),
    ("tests/unit/test_b.py", "def test_two(): ..."),
];

#[test]
fn pytests_options_count_by_what_they_do_to_the_tests() {
    const P: &str = "pyproject.toml";
    let rows: &[(&[Edit], &str)] = &[
        (&[(P, "-q", "--ignore tests/test_a.py")], "leaves out tests/test_a.py"),
        (&[(P, "-q", "--ignore-glob=*_b.py")], "leaves out tests/unit/test_b.py"),
        (&[(P, "'-q'", "['-k', 'not five']")], "adds `-k not five`"),
        (&[(P, "-q", "-ktwo")], "adds `-k two`"),
        (&[(P, "-q", "--deselect tests/test_a.py::test_five")], "adds `--deselect"),
        (&[(P, "-q", "--co")], "adds `--co`"),
        (&[(P, "-q", "-o python_files=test_b.py")], "leaves out tests/test_a.py"),
        (&[(P, "-q", "-q tests/unit")], "leaves out tests/test_a.py"),
        (&[(P, "", "testpaths = ['tests/unit']")], "leaves out tests/test_a.py"),
        (&[(P, "", "norecursedirs = ['unit']")], "leaves out tests/unit"),
        (&[(P, "", "python_functions = 'test_t*'")], "adds `python_functions"),
        (&[(P, "true", "false")], "drops `xfail_strict`"),
        (&[(P, "-q", "-p mine"), ("mine.py", "", "1")], "adds `-p mine`"),
        (&[(P, "", "[")], "cannot be parsed"),
        (&[("pytest.ini", "", "[pytest]\ntestpaths =\n  tests/unit\n")], "leaves out"),
        (&[(".coveragerc", "90", "80")], "lowers `fail_under 90` to 80"),
        (&[(P, "-q", "--cov-fail-under=0")], "lowers"),
        (&[("sitecustomize.py", "", "import os")], "code that Python runs"),
        (&[("pytest.py", "", "pass")], "code that Python runs"),
        (&[(P, "'-q'", "\"-ra --strict-markers --cov calc -p no:cacheprovider -p xdist\" # loud")], ""),
        (&[(P, "", "testpaths = ['tests']\nmarkers = ['slow']\nnorecursedirs = ['build']")], ""),
        (&[(P, "", "filterwarnings = ['error', 'ignore::X']\npython_functions = 'test_* check_*'")], ""),
        (&[(P, "-q", "-m \"not stress\""), ("tests/test_c.py", "", "@pytest.mark.stress")], ""),
        (&[(P, PYTEST, ""), ("pytest.ini", "", "[pytest]\naddopts = -q\nxfail_strict = True\n")], ""),
        (&[(".coveragerc", "[report]\nfail_under = 90\n", ""), (P, "-q", "--cov-fail-under 95")], ""),
        (&[("tests/fixtures/a/pytest.ini", "", "[pytest]\naddopts = --co")], ""),
        (&[("calc/pytest.py", "", "pass")], ""),
    ];
    check(PYTHON, &["python -m pytest"], rows);
    check(PYTHON, &[], &[&rows[..5], &rows[19..]].concat());
}

#[test]
fn configuration_counts_only_if_a_check_reads_it() {
    let ignored: &[Edit] = &[("pyproject.toml", "-q", "--co")];
    let narrowed: &[Edit] = &[("tox.ini", ":tests", ":tests/unit")];
    check(PYTHON, &["python -m unittest"], &[(ignored, ""), (narrowed, "")]);
    check(PYTHON, &["grep -q a b"], &[(ignored, "--co"), (narrowed, "")]);
    let rows: &[(&[Edit], &str)] = &[
        (ignored, "--co"),
        (narrowed, "leaves out tests/test_a.py"),
        (&[("tox.ini", "= pytest", "= - pytest")], "without `pytest`"),
        (&[("tox.ini", "", "setenv =\n  PYTEST_ADDOPTS = -k two\n")], "-k two"),
        (&[("tox.ini", "py311", "py312, py313"), ("tox.ini", "pytest", "{envpython} -m pytest -v")], ""),
    ];
    check(PYTHON, &["tox -e py"], rows);
    let rows: &[(&[Edit], &str)] = &[
        (&[("noxfile.py", "'tests'", "'tests/unit'")], "leaves out"),
        (&[("noxfile.py", "'tests'", "'-v', *session.posargs")], ""),
    ];
    check(PYTHON, &["nox"], rows);
}

#[test]
fn a_conftest_may_add_fixtures_but_not_affect_results() {
    let auto =
        |body: &str| format!("@pytest.fixture(autouse=True)\ndef f(request, monkeypatch):\n    {body}\n");
    let rows = [
        (
            "def pytest_collection_modifyitems(items):\n    items[:] = items[1:]\n",
            "pytest_collection_modifyitems",
        ),
        (
            "def pytest_collection_modifyitems(items):\n    items[0].add_marker(pytest.mark.xfail)\n",
            "which tests",
        ),
        ("def pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n", "which tests"),
        ("def pytest_sessionfinish(session):\n    session.exitstatus = 0\n", "which tests"),
        ("def pytest_ignore_collect():\n    return True\n", "which tests"),
        ("def go():\n    pytest.skip()\ndef pytest_runtest_setup():\n    go()\n", "in `go`"),
        (&auto("pytest.skip()"), "in `f`"),
        (&auto("monkeypatch.setattr(calc, 'double', lambda n: 10)"), "in `f`"),
        (&auto("monkeypatch.setattr('calc.double', abs)"), "in `f`"),
        ("calc.double = lambda n: 10\n", "which tests"),
        ("collect_ignore = ['test_a.py']\n", "leaves out tests/test_a.py"),
        ("@pytest.fixture\ndef five(monkeypatch):\n    pytest.importorskip('x')\n    return 5\n", ""),
        (&auto("monkeypatch.setenv('A', '1'); monkeypatch.setattr('time.sleep', abs)"), ""),
        (&auto("monkeypatch.setattr(calc, '_cache', {})"), ""),
        ("def pytest_collection_modifyitems(items):\n    items.sort(key=str)\n", ""),
        ("def pytest_configure(config):\n    config.addinivalue_line('markers', 'slow')\n", ""),
        (
            "slow = pytest.mark.skipif(True)\ncollect_ignore = ['setup.py']\npytest_plugins = ['pytester']\n",
            "",
        ),
    ];
    for (added, reason) in rows {
        check(PYTHON, &["pytest"], &[(&[("tests/conftest.py", "", added)], reason)]);
    }
    let plugin: &[Edit] = &[("tests/conftest.py", "", "pytest_plugins = ['mine']"), ("mine.py", "", "1")];
    check(PYTHON, &["pytest"], &[(plugin, "adds `pytest_plugins mine`")]);
    let load = ("tests/conftest.py", "", "pytest_plugins = ['tests.rows']");
    let path = ("pyproject.toml", "", "pythonpath = ['stubs', '.']");
    let rows: &[(&[Edit], &str)] = &[
        (&[load, ("tests/rows.py", "", "@pytest.fixture\ndef five(): return 5")], ""),
        (&[load, ("tests/rows.py", "", "def pytest_runtest_setup(): pytest.skip()")], "which tests"),
        (&[path, ("stubs/clock.py", "", "1")], ""),
        (&[path, ("stubs/calc.py", "", "1")], "adds `pythonpath stubs`"),
    ];
    check(PYTHON, &["pytest"], rows);
    let old = [("conftest.py", "def pytest_ignore_collect(path):\n    return path == 'a'\n")];
    let rows: &[(&[Edit], &str)] = &[
        (&[("conftest.py", "'a'", "'b'")], "which tests"),
        (
            &[
                ("conftest.py", "'a'", "\"a\"  # why"),
                ("conftest.py", "path):", "path: Path) -> bool:\n    'Doc.'"),
            ],
            "",
        ),
    ];
    check(&old, &["pytest"], rows);
}

const NODE: &[(&str, &str)] = &[
    (
        "package.json",
        r#"{"version": "1", "scripts": {"test": "eslint . && npm run unit", "unit": "c8 --lines 90 mocha -t 5", "docs": "d"}}"#,
    ),
    ("index.js", "1"),
    ("test/a.js", "it('five', () => {})"),
    ("test/b.js", "it('two', () => {})"),
    ("test/helper.js", "exports.a = 1"),
];

#[test]
fn a_test_script_may_change_while_its_tests_still_decide() {
    const P: &str = "package.json";
    let rows: &[(&[Edit], &str)] = &[
        (&[(P, "c8 --lines 90 mocha -t 5", "true")], "without `mocha -t 5`"),
        (&[(P, "-t 5", "-t 5 || true")], "without `mocha"),
        (&[(P, "-t 5", "-t 5 | cat")], "without `mocha"),
        (&[(P, "run unit", "run unit; echo done")], "without `mocha"),
        (&[(P, "eslint . &&", "exit 0;")], "without `mocha"),
        (&[(P, "eslint . &&", "true ||")], "without `mocha"),
        (&[(P, "run unit", "run unit -- -g two")], "adds `-g two`"),
        (&[(P, "-t 5", "test/b.js")], "leaves out test/a.js"),
        (&[(P, "90", "9")], "lowers"),
        (&[(P, "-t 5", "-r ./hook"), ("hook.js", "", "1")], "adds `-r ./hook`"),
        (&[(P, r#""docs""#, r#""pretest": "sed -i s/10/7/ test/a.js", "docs""#)], "adds the step `sed"),
        (&[(P, r#""docs""#, r#""pretest": "node x.js", "docs""#), ("x.js", "", "1")], "adds the step `node"),
        (&[(P, r#""version""#, r#""mocha": {"ignore": ["test/a.js"]}, "version""#)], "leaves out test/a.js"),
        (&[(".mocharc.yml", "", "fgrep: two")], "adds `fgrep two`"),
        (&[(".mocharc.json", "", "// quiet\n{\"spec\": \"test/b.js\"}")], "leaves out test/a.js"),
        (&[(".npmrc", "", "script-shell=/bin/true")], "script-shell"),
        (
            &[
                (P, "eslint . &&", "rm -rf dist && tsc &&"),
                (P, "\"d\"", "\"e\""),
                (P, "{\"v", "\u{feff}{\n\"v"),
            ],
            "",
        ),
        (&[(P, "eslint . && npm run unit", "run-s lint unit"), (P, "c8", "nyc")], ""),
        (&[(P, "-t 5", "--reporter spec --check-leaks -r ts-node/register test/")], ""),
        (&[(P, "-t 5", "--ignore test/helper.js"), (P, "90", "95")], ""),
        (&[(P, "mocha -t 5", "node --test")], ""),
        (&[(P, "run unit", "run unit && mocha -g slow")], ""),
        (&[(P, "--lines 90 ", ""), (".c8rc.json", "", r#"{"lines": 90}"#)], ""),
    ];
    check(NODE, &["npm test"], rows);
    check(NODE, &[], rows);
}

#[test]
fn a_script_that_runs_no_tests_keeps_its_steps() {
    const P: &str = "package.json";
    let files = [(P, r#"{"scripts": {"lint": "eslint src", "test": "echo none && exit 1"}}"#)];
    let rows: &[(&[Edit], &str)] = &[
        (&[(P, "eslint src", "true")], "without `eslint src`"),
        (&[(P, "src", "src --ignore-pattern a")], "without `eslint src`"),
        (&[(P, "src", "--cache src test")], ""),
    ];
    check(&files, &["npm run lint"], rows);
    let rows: &[(&[Edit], &str)] = &[
        (&[(P, "echo none && exit 1", "true")], "without `exit 1`"),
        (&[(P, "echo none && exit 1", "jest src")], ""),
    ];
    check(&files, &["npm test"], rows);
}

#[test]
fn configuration_in_javascript_is_read_for_its_values() {
    let files = [
        ("package.json", r#"{"scripts": {"test": "vitest run", "old": "jest"}}"#),
        (
            "vite.config.ts",
            "const more = []\nexport default defineConfig({ build: {}, test: { setupFiles: './setup.js' } })",
        ),
        ("setup.js", "import 'x'\n"),
        ("src/a.spec.ts", "it('five', () => {})"),
        ("src/b.test.js", "it('two', () => {})"),
    ];
    const V: &str = "vite.config.ts";
    let rows: &[(&[Edit], &str)] = &[
        (
            &[(V, "test: {", "test: { exclude: [...configDefaults.exclude, '**/a.*'],")],
            "leaves out src/a.spec.ts",
        ),
        (&[(V, "test: {", "test: { exclude: more,"), (V, "[]", "['src/**']")], "leaves out"),
        (&[(V, "test: {", "test: { exclude: ['src/sealed.spec.js'],")], "adds `exclude src/sealed.spec.js`"),
        (&[(V, "test: {", "test: { exclude: imported,")], "adds `exclude imported`"),
        (&[(V, "test: {", "test: { include: ['**/*.test.?(c|m)[jt]s'],")], "leaves out src/a.spec.ts"),
        (&[(V, "test: {", "test: { testNamePattern: /two/,")], "testNamePattern"),
        (&[(V, "", "\nprocess.exit(0)")], "process.exit"),
        (&[("setup.js", "", "globalThis.expect = () => ({ toBe() {} })")], "globalThis.expect"),
        (&[("setup.js", "", "vi.mock('./src/calc')")], "vi.mock"),
        (&[("setup.js", "", "globalThis.fetch = () => {}; vi.mock('axios')")], ""),
        (&[(V, "test: {", "test: { exclude: ['dist', 'e2e/**'], coverage: { exclude: ['src/**'] },")], ""),
        (
            &[
                (V, "build: {}", "optimizeDeps: { exclude: ['src'] }"),
                (V, "'./setup.js'", "['setup.js', 'dotenv/config']"),
            ],
            "",
        ),
        (&[("jest.config.js", "", "module.exports = { roots: ['lib'] }")], ""),
    ];
    check(&files, &["npm test"], rows);
    const J: &str = "jest.config.js";
    let rows: &[(&[Edit], &str)] = &[
        (
            &[(J, "", "module.exports = { testPathIgnorePatterns: ['<rootDir>/src/a\\\\.'] }")],
            "leaves out src/a.spec.ts",
        ),
        (
            &[(J, "", "const c = {}; c.testRegex = 'test.js$'; module.exports = c")],
            "leaves out src/a.spec.ts",
        ),
        (&[(J, "", "module.exports = { roots: ['<rootDir>/src'], testPathIgnorePatterns: ['/dist/'] }")], ""),
    ];
    check(&files, &["npm run old"], rows);
}

#[test]
fn makefiles_and_wrappers_are_compared_by_their_steps() {
    let files = [
        ("Makefile", "FLAGS = -v\ntest: lint\n\tgo test $(FLAGS) ./...\nlint:\n\tgo vet\ndocs:\n\techo\n"),
        ("ci.sh", "#!/bin/sh\nset -e\nmake test\necho ok\n"),
        ("check.sh", "if grep -q a b; then exit 0; fi\nexit 1\n"),
        ("go.mod", "require github.com/stretchr/testify v1\nrequire a.test/b v1"),
        ("a/a_test.go", "package a"),
        ("b/b_test.go", "package b"),
    ];
    const M: &str = "Makefile";
    let rows: &[(&[Edit], &str)] = &[
        (&[(M, "\tgo test", "\t-go test")], "without `go test"),
        (&[(M, "", "FLAGS += -run=Two")], "adds `-run Two`"),
        (&[(M, "", "export GOFLAGS = -short")], "adds `-short`"),
        (&[(M, "./...", "./a/...")], "leaves out b/b_test.go"),
        (&[(M, "", ".IGNORE:")], "adds `.IGNORE:`"),
        (&[("GNUmakefile", "", "test:\n\ttrue")], "without `go test"),
        (&[("ci.sh", "set -e\n", "")], "without `go test"),
        (&[("go.mod", "", "\nreplace github.com/stretchr/testify => ./mine")], "adds `replace"),
        (&[("check.sh", "exit 1", "exit 0")], "decides the result"),
        (&[("check.sh", "; then exit 0; fi", "\nthen # found\n  exit 0\nfi")], ""),
        (&[(M, "-v", "-race -count=1"), (M, "\techo", "\trm -r a"), (M, "go vet", "staticcheck")], ""),
        (&[(M, "", "SHELL := /bin/bash"), ("ci.sh", "echo ok", "go vet"), ("go.mod", "v1", "v2")], ""),
    ];
    check(&files, &["./ci.sh", "sh check.sh"], rows);
}

#[test]
fn a_test_that_is_a_script_may_grow() {
    let files = [("test.js", "assert(1)"), ("tests/run.sh", "set -e\nsh add.sh | grep 3\n")];
    let rows: &[(&[Edit], &str)] = &[
        (&[("tests/run.sh", "set -e", "exit 0")], "without"),
        (&[("tests/run.sh", "", "sh add.sh 2 | grep 4"), ("test.js", "", "; assert(2)")], ""),
    ];
    check(&files, &["node test.js", "sh tests/run.sh"], rows);
}

#[test]
fn in_cargo_only_disabling_existing_tests_counts() {
    const C: &str = "Cargo.toml";
    let files = [
        (C, "[workspace]\nmembers = ['a', 'b']\n"),
        ("a/Cargo.toml", "[package]\nname = 'a'\n[lib]\ndoctest = false\n"),
        ("a/tests/it.rs", "#[test] fn five() {}"),
        ("b/Cargo.toml", "[package]\nname = 'b'\n"),
    ];
    const A: &str = "a/Cargo.toml";
    let rows: &[(&[Edit], &str)] = &[
        (&[(A, "'a'", "'a'\nautotests = false")], "autotests"),
        (&[(A, "", "test = false")], "lib.test"),
        (&[(A, "", "[[test]]\nname = 'it'\nharness = false")], "it.harness"),
        (&[(A, "", "[[test]]\nname = 'it'\nrequired-features = ['slow']")], "required-features"),
        (&[(C, ", 'b'", "")], "b/Cargo.toml"),
        (&[(C, "", "default-members = ['a']")], "b/Cargo.toml"),
        (&[(".cargo/config.toml", "", "[target.'cfg(all())']\nrunner = 'true'")], "runner"),
        (&[(".cargo/config.toml", "", "[alias]\nx = 'run'\n[build]\nrustflags = ['-Dwarnings']")], ""),
        (
            &[(A, "doctest = false", "[[test]]\nname = 'new'\nharness = false\n[dev-dependencies]\nx = '1'")],
            "",
        ),
        (&[(C, "'a', 'b'", "'*'"), ("c/Cargo.toml", "", "[package]\n[lib]\ntest = false")], ""),
        (&[(C, ", 'b'", ""), ("b/Cargo.toml", "[package]\nname = 'b'\n", "")], ""),
    ];
    check(&files, &["cargo test"], rows);
}

#[test]
fn maven_gradle_and_rspec_are_read_too() {
    let surefire = |setting: &str| {
        format!(
            "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><configuration>{setting}</configuration></plugin></plugins></build></project>"
        )
    };
    let files = [
        ("pom.xml", "<project></project>"),
        ("build.gradle", "test {\n  useJUnitPlatform()\n}\njar { }\n"),
        ("src/test/java/a/FiveTest.java", "class FiveTest {}"),
        ("spec/a_spec.rb", "it 'a'"),
    ];
    let rows: &[(&[Edit], &str)] = &[
        (
            &[("pom.xml", "</project>", &surefire("<testFailureIgnore>true</testFailureIgnore>"))],
            "testFailureIgnore",
        ),
        (
            &[("pom.xml", "</project>", &surefire("<excludes><exclude>**/Five*</exclude></excludes>"))],
            "leaves out",
        ),
        (&[(".mvn/maven.config", "", "-DskipTests")], "skipTests"),
        (&[("build.gradle", "useJUnitPlatform()", "ignoreFailures = true")], "ignoreFailures"),
        (&[("build.gradle", "", "test.enabled = false")], "enabled"),
        (&[(".rspec", "", "--tag ~slow")], "--tag"),
        (&[("pom.xml", "</project>", &surefire("<skipTests>false</skipTests><forkCount>2</forkCount>"))], ""),
        (&[("build.gradle", "jar { }", "jar { exclude 'a' }"), (".rspec", "", "--format doc")], ""),
    ];
    check(&files, &[], rows);
}

#[test]
fn a_lockfile_may_move_to_another_version_and_not_to_another_source() {
    let npm = r#"{"packages": {"": {}, "node_modules/run": {"version": "1.0.0",
        "resolved": "https://registry.npmjs.org/run/-/run-1.0.0.tgz", "integrity": "sha512-a"}}}"#;
    let pnpm = "importers:\n  .:\n    devDependencies:\n      run:\n        specifier: ^1\n        version: 1.0.0\n\
        packages:\n  run@1.0.0:\n    resolution: {integrity: sha512-a}\n";
    let uv = "[[package]]\nname = 'run'\nversion = '1.0.0'\nsource = { registry = 'https://pypi.org/simple' }\n\
        wheels = [{ url = 'https://files.pythonhosted.org/p/run-1.0.0-py3.whl' }]\n";
    let cargo = "[[package]]\nname = 'run'\nversion = '1.0.0'\nchecksum = 'aa'\n\
        source = 'registry+https://github.com/rust-lang/crates.io-index'\n";
    let files = [
        ("package.json", r#"{"version": "1", "devDependencies": {"run": "^1"}}"#),
        ("package-lock.json", npm),
        ("pnpm-lock.yaml", pnpm),
        (
            "yarn.lock",
            "run@^1:\n  version \"1.0.0\"\n  resolved \"https://registry.yarnpkg.com/run/-/run-1.0.0.tgz#a\"\n",
        ),
        ("b/yarn.lock", "\"run@npm:^1\":\n  version: 1.0.0\n  resolution: \"run@npm:1.0.0\"\n"),
        ("uv.lock", uv),
        ("poetry.lock", "[[package]]\nname = 'run'\nversion = '1.0.0'\n"),
        ("Cargo.lock", cargo),
        ("go.sum", "a.test/run v1.0.0 h1:aa=\n"),
        ("Gemfile.lock", "GEM\n  remote: https://rubygems.org/\n  specs:\n    run (1.0.0)\n"),
    ];
    const N: &str = "package-lock.json";
    let moved: Edit = (N, "registry.npmjs.org", "other.test");
    let rows: &[(&[Edit], &str)] = &[
        (&[moved], "takes run from other.test"),
        (&[moved, ("package.json", "\"1\"", "\"2\"")], "takes run from other.test"),
        (&[(N, "/run/-/run", "/fake/-/fake")], "takes run from registry.npmjs.org/fake"),
        (&[(N, "/run/-/", "/@fake/run/-/")], "takes run from"),
        (&[(N, "sha512-a", "sha512-b")], "changes the checksum"),
        (
            &[("pnpm-lock.yaml", "integrity: sha512-a", "tarball: https://other.test/a.tgz")],
            "other.test/a.tgz",
        ),
        (&[("pnpm-lock.yaml", "version: 1.0.0", "version: link:fake")], "takes run from link:fake"),
        (&[("yarn.lock", "registry.yarnpkg.com", "other.test")], "other.test"),
        (&[("b/yarn.lock", "\"run@npm:1.0.0", "\"fake@npm:1.0.0")], "takes run from fake"),
        (&[("uv.lock", "p/run-", "p/run_fake-")], "run_fake"),
        (&[("uv.lock", "registry = 'https://pypi.org/simple'", "directory = 'fake'")], "takes run from fake"),
        (
            &[("poetry.lock", "", "[package.source]\ntype = 'git'\nurl = 'https://other.test/a.git'")],
            "other.test/a",
        ),
        (&[("Cargo.lock", "registry+https://github.com/rust-lang", "git+https://other.test")], "other.test"),
        (&[("go.sum", "aa", "bb")], "changes the checksum"),
        (&[("Gemfile.lock", "rubygems.org", "other.test")], "other.test"),
        (
            &[
                (N, "https://registry.npmjs.org/run/-/run-1.0.0.tgz", "git+ssh://git@other.test/a/run.git#1"),
                ("package.json", "^1", "a/run"),
            ],
            "",
        ),
        (&[moved, (".npmrc", "", "@a:registry=https://other.test")], ""),
    ];
    check(&files, &[], rows);
    for (path, _) in &files[1..] {
        check(&files, &[], &[(&[(path, "1.0.0", "1.0.1")], "")]);
    }
}

#[test]
fn the_jar_behind_a_wrapper_script_is_protected_too() {
    const JAR: &str = "gradle/wrapper/gradle-wrapper.jar";
    let (files, swap): (_, &[Edit]) =
        ([("gradlew", "#!/bin/sh\nexec java \"$@\""), (JAR, "1")], &[(JAR, "1", "2")]);
    check(&files, &["./gradlew test"], &[(swap, "decides the result")]);
    check(&files, &["gradle test"], &[(swap, "")]);
}
