//! How Python's test runners are configured, and where its lockfiles take packages from.

use counterfoil_model::text::shell_word;
use counterfoil_syntax::Source;
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::words::{among, ends_with_any, starts_with_any};
use serde_json::Value;

use crate::documents::{self, Entry};
use crate::json_items;
use crate::lockfile::{Lockfile, Origin, Package};
use crate::tool::{Kind, Tool};

pub(super) const TOOLS: &[Tool] = &[PYTEST, UNITTEST, COVERAGE, TOX, NOX, INTERPRETER];
pub(super) const LOCKFILES: &[Lockfile] = &[
    Lockfile { names: "uv.lock poetry.lock pdm.lock", manifests: "pyproject.toml uv.toml", packages: locked },
    Lockfile { names: "Pipfile.lock", manifests: "Pipfile", packages: pipfile },
];

const PYTEST: Tool = Tool {
    name: "pytest",
    programs: "pytest py.test",
    files: "pytest.ini#pytest .pytest.ini#pytest pytest.toml#pytest .pytest.toml#pytest pyproject.toml#tool.pytest \
        pyproject.toml#project.entry-points tox.ini#pytest setup.cfg#tool:pytest conftest.py",
    groups: "inioptions",
    variables: "PYTEST_ADDOPTS",
    options: &[
        (Kind::Off, "co collect-only setup-only setup-plan fixtures markers version help h lf last-failed"),
        (Kind::Off, "noconftest no-cov snapshot-update force-regen suppress-tests-failed-exit-code"),
        (Kind::Off, "p=no:python p=no:unittest p=no:doctest doctest_optionflags=*SKIP*"),
        (Kind::On, "doctest-modules doctest-glob=* strict xfail-strict strict-xfail"),
        (Kind::On, "filterwarnings=error W=error"),
        (Kind::Expression, "k m"),
        (Kind::Filter, "deselect python_functions python_classes inline-snapshot"),
        (Kind::Minimum, "cov-fail-under"),
        (Kind::Roots, "testpaths"),
        (Kind::Names, "python_files"),
        (Kind::Skips, "ignore ignore-glob norecursedirs collect_ignore collect_ignore_glob"),
        (Kind::Loads, "p pytest_plugins pytest11.*"),
        (Kind::SearchPath, "pythonpath"),
        (Kind::File, "c config-file"),
        (Kind::Arguments, "addopts"),
        (Kind::Override, "o override-ini"),
        (Kind::Other, "n r tb maxfail durations basetemp rootdir junitxml cov-report cov-config import-mode"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Names, "test_*.py *_test.py")],
    starts: "coverage python",
    read: Some(|path, text, _| match file_name(path) {
        "conftest.py" => super::conftest::entries(text),
        _ => documents::entries(path, text).map(without_usual_names),
    }),
    ..Tool::DEFAULT
};

const UNITTEST: Tool = Tool {
    name: "unittest",
    programs: "unittest",
    verbs: "discover",
    options: &[
        (Kind::Filter, "k"),
        (Kind::Names, "p pattern"),
        (Kind::Roots, "s start-directory"),
        (Kind::Other, "t top-level-directory"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Names, "test*.py")],
    starts: "python",
    ..Tool::DEFAULT
};

const COVERAGE: Tool = Tool {
    name: "coverage",
    programs: "coverage",
    files: ".coveragerc#report pyproject.toml#tool.coverage.report setup.cfg#coverage:report tox.ini#coverage:report",
    options: &[(Kind::Minimum, "fail-under")],
    ..Tool::DEFAULT
};

const TOX: Tool = Tool {
    name: "tox",
    programs: "tox",
    files: "tox.ini tox.toml pyproject.toml setup.cfg",
    options: &[(Kind::Commands, "commands"), (Kind::Off, "notest ignore_outcome")],
    starts: "pytest coverage python",
    is_optional: true,
    read: Some(|path, text, _| tox(path, text)),
    ..Tool::DEFAULT
};

const NOX: Tool = Tool {
    name: "nox",
    programs: "nox",
    files: "noxfile.py",
    options: &[(Kind::Commands, "commands"), (Kind::Off, "install-only"), (Kind::Filter, "success_codes")],
    starts: "pytest coverage python",
    is_optional: true,
    read: Some(|_, text, _| super::conftest::nox_entries(text)),
    ..Tool::DEFAULT
};

/// Python imports the first two automatically. `python -m` would import the others instead of the runner.
const INTERPRETER: Tool = Tool {
    name: "python",
    files: "sitecustomize.py usercustomize.py pytest.py pytest/__main__.py unittest.py unittest/__main__.py",
    options: &[(Kind::Filter, "*")],
    read: Some(|path, text, _| {
        let source = Source::parse(path, text.as_bytes())?;
        let is_found = path.ends_with("customize.py") || starts_with_any(path, &["pytest", "unittest"]);
        let code = format!("\0{}", documents::tokens(&source, source.root()));
        Some(Vec::from_iter(is_found.then(|| Entry::new("code that Python runs before the tests", code))))
    }),
    ..Tool::DEFAULT
};

/// Drops name patterns that include the default, such as `python_functions = test_* check_*`.
fn without_usual_names(mut entries: Vec<Entry>) -> Vec<Entry> {
    let is_usual = |entry: &Entry| {
        ends_with_any(&entry.key, &["python_functions", "python_classes"])
            && entry.value.split_whitespace().any(|name| among(name, "test test* test_ test_* Test Test* *"))
    };
    let wide: Vec<String> =
        entries.iter().filter(|entry| is_usual(entry)).map(|entry| entry.key.clone()).collect();
    entries.retain(|entry| !wide.contains(&entry.key));
    entries
}

/// The commands of the environments that tox runs for each version of Python.
fn tox(path: &str, text: &str) -> Option<Vec<Entry>> {
    let (entries, commands): (Vec<Entry>, Vec<String>) = if extension(path) == "toml" {
        let document = documents::toml(text)?;
        let tox = if file_name(path) == "tox.toml" { &document } else { &document["tool"]["tox"] };
        if let Some(ini) = tox["legacy_tox_ini"].as_str() {
            return self::tox("tox.ini", ini);
        }
        let word = |word: &Value| match word.as_str() {
            Some("-") => "!".to_owned(),
            Some(word) => shell_word(word),
            None => documents::flatten(&word["default"]).into_iter().map(|it| it.value + " ").collect(),
        };
        let line = |command: &Value| Some(command.as_array()?.iter().map(word).collect::<Vec<_>>().join(" "));
        let commands = json_items(&tox["env_run_base"]["commands"]).filter_map(line);
        (documents::flatten(&tox["env_run_base"]), commands.collect())
    } else {
        let entries = documents::entries(path, text)?.into_iter();
        let entries: Vec<Entry> =
            entries.filter_map(|it| Some(Entry::new(it.key.strip_prefix("testenv.")?, it.value))).collect();
        let lines = entries.iter().filter(|entry| entry.key == "commands");
        let commands = lines.map(|entry| tox_line(&entry.value)).collect();
        (entries, commands)
    };
    let added = entries.iter().find_map(|entry| match entry.key.ends_with("PYTEST_ADDOPTS") {
        true => Some(&*entry.value),
        false => entry.value.strip_prefix("PYTEST_ADDOPTS")?.trim_start().strip_prefix('='),
    });
    let export = format!("export PYTEST_ADDOPTS={}", shell_word(added.unwrap_or_default()));
    let script = Entry::new("commands", format!("set -e; {export}\n{}", commands.join("\n")));
    Some(entries.iter().filter(|entry| entry.key == "ignore_outcome").cloned().chain([script]).collect())
}

/// A line of `commands` as shell text: without its condition, and with the defaults of its substitutions.
fn tox_line(line: &str) -> String {
    let condition = line.split_once(": ").filter(|(factors, _)| !factors.contains([' ', '{']));
    let line = condition.map_or(line, |(_, rest)| rest);
    let mut text = line.strip_prefix('-').map_or(line.to_owned(), |rest| format!("! {rest}"));
    while let Some(start) = text.rfind('{')
        && let Some(end) = text[start..].find('}').map(|at| start + at)
    {
        let value = match &text[start + 1..end] {
            "envpython" | "env_python" => "python",
            "toxinidir" | "tox_root" => ".",
            "posargs" => "",
            other => other.strip_prefix("posargs:").unwrap_or("$UNKNOWN"),
        };
        text = format!("{}{value}{}", &text[..start], &text[end + 1..]);
    }
    text
}

const PUBLIC: &str = "pypi.org pypi.python.org files.pythonhosted.org";

/// The formats of uv, Poetry and PDM. A package is listed once for its source, and once for each of its files'
/// origins.
fn locked(text: &str) -> Option<Vec<Package>> {
    let lock = documents::toml(text)?;
    let mut packages = Vec::new();
    for package in json_items(&lock["package"]) {
        let (name, source) = (package["name"].as_str()?, &package["source"]);
        let index =
            source["registry"].as_str().or(source["url"].as_str().filter(|_| source["type"] == "legacy"));
        let keys = ["git", "url", "path", "directory", "editable", "virtual"];
        let direct = keys.iter().find_map(|key| source[key].as_str().or(package[key].as_str()));
        let mut origins = vec![match (index, direct) {
            (Some(index), _) => Origin::registry(index, PUBLIC),
            // The project itself is `.`, whether or not it is installed.
            (None, Some(direct)) if direct != "." => Origin::direct(direct),
            _ => Origin::Public,
        }];
        let files = ["wheels", "files"].iter().filter_map(|key| package[key].as_array()).flatten();
        for address in files.chain([&package["sdist"]]).filter_map(|file| file["url"].as_str()) {
            let plain = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
            let (file, prefix) = (plain(file_name(address)), plain(name) + "-");
            let version = file.strip_prefix(&prefix).unwrap_or_default();
            let matches_name = version.starts_with(|c: char| c.is_ascii_digit() || c == 'v');
            let host = address.split('/').nth(2).unwrap_or(address);
            origins.push(if matches_name { Origin::registry(host, PUBLIC) } else { Origin::direct(address) });
        }
        origins.dedup();
        packages.extend(origins.into_iter().map(|origin| Package::new(name, origin)));
    }
    Some(packages)
}

fn pipfile(text: &str) -> Option<Vec<Package>> {
    let lock: Value = serde_json::from_str(text).ok()?;
    let sources = json_items(&lock["_meta"]["sources"]).filter_map(|it| it["url"].as_str());
    let mut packages: Vec<Package> =
        sources.map(|index| Package::new("packages", Origin::registry(index, PUBLIC))).collect();
    for (name, package) in ["default", "develop"].iter().flat_map(|it| lock[it].as_object()).flatten() {
        let direct = ["git", "file", "path"].iter().find_map(|key| package[key].as_str());
        packages.push(Package::new(name, direct.map_or(Origin::Public, Origin::direct)));
    }
    Some(packages)
}
