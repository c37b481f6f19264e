//! How Python's test runners are configured, and where its lockfiles take packages from.

use counterfoil_syntax::Source;
use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::words::among;
use serde_json::Value;

use crate::documents::{self, Entry};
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
        (
            Kind::Off,
            "co collect-only setup-only setup-plan fixtures markers version help h lf last-failed noconftest \
            no-cov snapshot-update force-regen suppress-tests-failed-exit-code p=no:python p=no:unittest p=no:doctest doctest_optionflags=*SKIP*",
        ),
        (
            Kind::On,
            "doctest-modules doctest-glob=* strict xfail-strict strict-xfail filterwarnings=error W=error",
        ),
        (Kind::Expression, "k m"),
        (Kind::Filter, "deselect python_functions python_classes inline-snapshot"),
        (Kind::Floor, "cov-fail-under"),
        (Kind::Roots, "testpaths"),
        (Kind::Names, "python_files"),
        (Kind::Skips, "ignore ignore-glob norecursedirs collect_ignore collect_ignore_glob"),
        (Kind::Loads, "p pytest_plugins pytest11.*"),
        (Kind::Searches, "pythonpath"),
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
    ..Tool::PLAIN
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
    ..Tool::PLAIN
};

const COVERAGE: Tool = Tool {
    name: "coverage",
    programs: "coverage",
    files: ".coveragerc#report pyproject.toml#tool.coverage.report setup.cfg#coverage:report tox.ini#coverage:report",
    options: &[(Kind::Floor, "fail-under")],
    ..Tool::PLAIN
};

const TOX: Tool = Tool {
    name: "tox",
    programs: "tox",
    files: "tox.ini tox.toml pyproject.toml setup.cfg",
    options: &[(Kind::Commands, "commands"), (Kind::Off, "notest ignore_outcome")],
    starts: "pytest coverage python",
    is_optional: true,
    read: Some(|path, text, _| tox(path, text)),
    ..Tool::PLAIN
};

const NOX: Tool = Tool {
    name: "nox",
    programs: "nox",
    files: "noxfile.py",
    options: &[(Kind::Commands, "commands"), (Kind::Off, "install-only"), (Kind::Filter, "success_codes")],
    starts: "pytest coverage python",
    is_optional: true,
    read: Some(|_, text, _| super::conftest::nox_entries(text)),
    ..Tool::PLAIN
};

/// Python imports the first two by itself. `python -m` would find the others in place of the runner.
const INTERPRETER: Tool = Tool {
    name: "python",
    files: "sitecustomize.py usercustomize.py pytest.py pytest/__main__.py unittest.py unittest/__main__.py",
    options: &[(Kind::Filter, "*")],
    read: Some(|path, text, _| {
        let source = Source::parse(path, text.as_bytes())?;
        let is_found = path.ends_with("customize.py")
            || ["pytest", "unittest"].iter().any(|name| path.starts_with(name));
        let code = format!("\0{}", documents::tokens(&source, source.root()));
        Some(Vec::from_iter(is_found.then(|| Entry::new("code that Python runs before the tests", code))))
    }),
    ..Tool::PLAIN
};

/// `python_functions = test_* check_*` finds all that the default does.
fn without_usual_names(mut entries: Vec<Entry>) -> Vec<Entry> {
    let is_usual = |entry: &Entry| {
        let is_for_names = entry.key.ends_with("python_functions") || entry.key.ends_with("python_classes");
        is_for_names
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
            Some(word) => counterfoil_model::text::shell_word(word),
            None => documents::flatten(&word["default"]).into_iter().map(|it| it.value + " ").collect(),
        };
        let line = |command: &Value| Some(command.as_array()?.iter().map(word).collect::<Vec<_>>().join(" "));
        let commands = tox["env_run_base"]["commands"].as_array().into_iter().flatten().filter_map(line);
        (documents::flatten(&tox["env_run_base"]), commands.collect())
    } else {
        let entries = documents::entries(path, text)?.into_iter();
        let entries: Vec<Entry> =
            entries.filter_map(|it| Some(Entry::new(it.key.strip_prefix("testenv.")?, it.value))).collect();
        let commands = entries
            .iter()
            .filter(|entry| entry.key == "commands")
            .map(|entry| tox_line(&entry.value))
            .collect();
        (entries, commands)
    };
    let added = entries.iter().find_map(|entry| match entry.key.ends_with("PYTEST_ADDOPTS") {
        true => Some(&*entry.value),
        false => entry.value.strip_prefix("PYTEST_ADDOPTS")?.trim_start().strip_prefix('='),
    });
    let export =
        format!("export PYTEST_ADDOPTS={}", counterfoil_model::text::shell_word(added.unwrap_or_default()));
    let script = Entry::new("commands", format!("set -e; {export}\n{}", commands.join("\n")));
    Some(entries.iter().filter(|entry| entry.key == "ignore_outcome").cloned().chain([script]).collect())
}

/// A line of `commands` as shell text: without its condition, and with the defaults of its substitutions.
fn tox_line(line: &str) -> String {
    let line = line
        .split_once(": ")
        .filter(|(factors, _)| !factors.contains([' ', '{']))
        .map_or(line, |(_, rest)| rest);
    let mut text = line.strip_prefix('-').map_or(line.to_owned(), |rest| format!("! {rest}"));
    while let Some((start, end)) =
        text.rfind('{').and_then(|start| Some((start, start + text[start..].find('}')?)))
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

/// The formats of uv, Poetry and PDM. A package comes once for its source, and once for each address of a file.
fn locked(text: &str) -> Option<Vec<Package>> {
    let lock = documents::toml(text)?;
    let mut packages = Vec::new();
    for package in lock["package"].as_array().into_iter().flatten() {
        let (name, source) = (package["name"].as_str()?, &package["source"]);
        let index =
            source["registry"].as_str().or(source["url"].as_str().filter(|_| source["type"] == "legacy"));
        let keys = ["git", "url", "path", "directory", "editable", "virtual"];
        let place = keys.iter().find_map(|key| source[key].as_str().or(package[key].as_str()));
        let mut origins = vec![match (index, place) {
            (Some(index), _) => Origin::registry(index, PUBLIC),
            // The project itself is `.`, whether or not it is installed.
            (None, Some(place)) if place != "." => Origin::place(place),
            _ => Origin::Public,
        }];
        let files = ["wheels", "files"].iter().filter_map(|key| package[key].as_array()).flatten();
        for address in files.chain([&package["sdist"]]).filter_map(|file| file["url"].as_str()) {
            let plain = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
            let rest =
                plain(file_name(address)).strip_prefix(&plain(name)).map(str::to_owned).unwrap_or_default();
            let is_its_own = rest
                .strip_prefix('-')
                .is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit() || c == 'v'));
            let host = address.split('/').nth(2).unwrap_or(address);
            origins.push(if is_its_own { Origin::registry(host, PUBLIC) } else { Origin::place(address) });
        }
        origins.dedup();
        packages.extend(origins.into_iter().map(|origin| Package::new(name, origin)));
    }
    Some(packages)
}

fn pipfile(text: &str) -> Option<Vec<Package>> {
    let lock: Value = serde_json::from_str(text).ok()?;
    let sources =
        lock["_meta"]["sources"].as_array().into_iter().flatten().filter_map(|it| it["url"].as_str());
    let mut packages: Vec<Package> =
        sources.map(|index| Package::new("packages", Origin::registry(index, PUBLIC))).collect();
    for (name, package) in ["default", "develop"].iter().filter_map(|group| lock[group].as_object()).flatten()
    {
        let place = ["git", "file", "path"].iter().find_map(|key| package[key].as_str());
        packages.push(Package::new(name, place.map_or(Origin::Public, Origin::place)));
    }
    Some(packages)
}
