//! Chooses the extras, groups and requirements that the tests need, and the command that installs them.

use std::collections::BTreeSet;

use counterfoil_syntax::path::try_join;
use counterfoil_syntax::words::{among, starts_with_any};

use super::manifest::{Lists, Manifest, lines, package_name, strings};
use super::tox::Tox;
use crate::repository::{Setup, arguments, distinct, is_literal, option_values};

const TEST_NAMES: &str = "test tests testing";
const DEV_NAMES: &str = "dev develop development";
/// Development tools, which no test imports.
const TOOLS: &str = "autopep8 bandit black build codecov coverage coveralls flake8 flit hatch isort mypy nox pip \
                     pdm pip-tools pipenv poetry pre-commit pycodestyle pydocstyle pyflakes pylint pyright ruff \
                     setuptools sphinx tox tox-uv twine uv wheel";

pub(super) struct Install<'m> {
    manifest: &'m Manifest<'m>,
    /// `uv`, `poetry`, `pdm`, `pipenv` or `pip`.
    manager: &'static str,
    all_extras: Lists,
    all_groups: Lists,
    extras: BTreeSet<String>,
    groups: BTreeSet<String>,
    files: BTreeSet<String>,
    packages: BTreeSet<String>,
}

impl<'m> Install<'m> {
    /// `ci` contains the commands of the jobs that run tests.
    pub fn choose(manifest: &'m Manifest<'m>, tox: &Tox, ci: &[&[String]]) -> Self {
        let manager = manager(manifest);
        let mut all_groups = manifest.groups();
        for (name, group) in manifest.groups_of(if manager == "pip" { "uv" } else { manager }) {
            all_groups.entry(name).or_default().extend(group);
        }
        let [extras, groups, files, packages] = Default::default();
        let all_extras = manifest.extras();
        let mut install = Self { manifest, manager, all_extras, all_groups, extras, groups, files, packages };

        tox.extras.iter().for_each(|name| install.add_extra(name));
        tox.groups.iter().for_each(|name| install.add_group(name));
        tox.deps.iter().for_each(|line| install.add_requirement(line));
        if install.is_empty() {
            ci.iter().for_each(|words| install.add_from_command(words));
            install.add_named(TEST_NAMES);
            manifest.test_requirements().iter().for_each(|line| install.add_requirement(line));
        }
        // uv installs the `dev` group by default, and its users rely on that.
        let has_dev_group = install.all_groups.contains_key("dev");
        if install.is_empty() || has_dev_group && tox.commands.is_empty() && !install.includes("pytest") {
            install.add_named(DEV_NAMES);
        }
        if manager == "pip" {
            install.add_file("requirements.txt");
        }
        install
    }

    fn is_empty(&self) -> bool {
        [&self.extras, &self.groups, &self.packages].iter().all(|names| names.is_empty())
            && self.files.iter().all(|file| file == "requirements.txt")
    }

    fn add_extra(&mut self, name: &str) {
        self.extras.extend(self.all_extras.contains_key(name).then(|| name.to_owned()));
    }

    fn add_group(&mut self, name: &str) {
        self.groups.extend(self.all_groups.contains_key(name).then(|| name.to_owned()));
    }

    fn add_file(&mut self, path: &str) {
        if self.manifest.folder.has(path) && self.listed_in(path).iter().any(|line| !is_tool(line)) {
            self.files.insert(path.trim_start_matches("./").to_owned());
        }
    }

    /// A line as pip reads it.
    fn add_requirement(&mut self, line: &str) {
        let local = line.trim_start_matches("-e").trim_start();
        if let Some(path) = included_file(line) {
            self.add_file(path);
        } else if let Some(extras) = local.strip_prefix(".[") {
            extras.trim_end_matches(']').split(',').for_each(|name| self.add_extra(name.trim()));
        } else if line.starts_with(char::is_alphanumeric) && is_literal(line) && !is_tool(line) {
            self.packages.insert(line.to_owned());
        }
    }

    /// Adds whatever one CI command installs.
    fn add_from_command(&mut self, words: &[String]) {
        let Some(verb) = words.iter().position(|word| among(word, "install sync run")) else { return };
        if !words[..verb].iter().any(|word| among(word, "pip pip3 uv poetry pdm")) {
            return;
        }
        let values = |names: &[&str]| -> Vec<&str> {
            option_values(words, names).into_iter().flat_map(|value| value.split([',', ' '])).collect()
        };
        values(&["-r", "--requirement"]).into_iter().for_each(|path| self.add_file(path));
        values(&["--extra", "--extras", "-E"]).into_iter().for_each(|name| self.add_extra(name));
        values(&["--group", "--with", "-G"]).into_iter().for_each(|name| self.add_group(name));
        if words.iter().any(|word| word == "--all-extras") {
            self.extras.extend(self.all_extras.keys().cloned());
        }
        if words[verb] == "install" && self.manager == "pip" {
            for pair in words[verb..].windows(2) {
                let is_value = pair[0].starts_with('-')
                    && !among(&pair[0], "-e --editable -U --upgrade -q --quiet --user --system");
                let is_own = pair[1].starts_with(".[");
                let is_path = pair[1].contains(['/', '*']) || self.manifest.folder.exists(&pair[1]);
                if is_own || !(is_value || is_path) {
                    self.add_requirement(&pair[1]);
                }
            }
        }
    }

    /// Adds the extra, the group and the requirements files that have one of these names.
    fn add_named(&mut self, names: &str) {
        for name in names.split(' ') {
            self.add_extra(name);
            self.add_group(name);
            for separator in ['-', '_', '.', '/'] {
                self.add_file(&format!("requirements{separator}{name}.txt"));
                self.add_file(&format!("{name}{separator}requirements.txt"));
            }
        }
    }

    /// The lines of a requirements file, and of those that it includes directly.
    fn listed_in(&self, path: &str) -> Vec<String> {
        let read = |path: &str| -> Vec<String> {
            let lines = lines(Some(self.manifest.folder.text(path))).into_iter();
            lines.filter(|line| !line.starts_with('#')).collect()
        };
        let included = |line: &str| try_join(path, &format!("../{}", included_file(line)?));
        let expand = |line: String| included(&line).map_or(vec![line], |other| read(&other));
        read(path).into_iter().flat_map(expand).collect()
    }

    fn requirements(&self) -> Vec<String> {
        let extras = self.extras.iter().filter_map(|name| self.all_extras.get(name));
        let groups = self.groups.iter().filter_map(|name| self.all_groups.get(name));
        let listed = self.files.iter().flat_map(|path| self.listed_in(path));
        extras.chain(groups).flatten().chain(&self.packages).cloned().chain(listed).collect()
    }

    pub fn includes(&self, package: &str) -> bool {
        self.requirements().iter().any(|line| package_name(line) == package)
    }

    /// Whether the tests need more than their runner.
    pub fn has_libraries(&self) -> bool {
        let measures_coverage = || self.manifest.pytest_settings().is_some_and(|text| text.contains("--cov"));
        let is_library = |line: &String| match &*package_name(line) {
            "pytest" => false,
            "pytest-cov" => measures_coverage(),
            _ => !is_tool(line),
        };
        self.manifest.has_dependencies()
            || self.manager == "pipenv"
            || self.requirements().iter().any(is_library)
    }

    /// Many projects test with pytest, or set options of its plugins, and declare neither.
    pub fn add_pytest(&mut self) {
        let settings = self.manifest.pytest_settings().unwrap_or_default();
        let plugins = [
            ("--cov", "pytest-cov"),
            ("asyncio_mode", "pytest-asyncio"),
            ("--numprocesses", "pytest-xdist"),
            ("-n auto", "pytest-xdist"),
        ];
        let plugins =
            plugins.into_iter().filter(|(option, _)| settings.contains(option)).map(|(_, plugin)| plugin);
        let missing: Vec<&str> =
            ["pytest"].into_iter().chain(plugins).filter(|name| !self.includes(name)).collect();
        self.packages.extend(missing.into_iter().map(str::to_owned));
    }

    /// Fills `.venv` in the project's folder.
    pub fn setup(&self) -> Setup {
        let folder = self.manifest.folder;
        let flagged = |flag: &str, names: &BTreeSet<String>| {
            arguments(names.iter().flat_map(|name| [flag, name.as_str()]))
        };
        // If one requirement has a hash, pip requires hashes for everything else in the same command.
        let has_hashes = |path: &String| self.listed_in(path).iter().any(|line| line.contains("--hash"));
        let (hashed, plain) = self.files.iter().cloned().partition(has_hashes);
        let (hashed, further) = (flagged("-r", &hashed), flagged("-r", &plain) + &arguments(&self.packages));
        let (extras, groups) = (&self.extras, &self.groups);
        let mut steps = Vec::new();
        let mut tool = self.manager.to_owned();
        if self.manager != "pip" && folder.repository.missing(self.manager).is_some() {
            let home = format!("\"$TMPDIR\"/{tool}");
            steps.push(format!("python3 -m venv {home} && {home}/bin/pip install -q {tool}"));
            tool = format!("{home}/bin/{tool}");
        }
        steps.push(match self.manager {
            "uv" => {
                // A workspace's members would otherwise share the environment at its root.
                let venv = if folder.path.is_empty() { "" } else { "UV_PROJECT_ENVIRONMENT=\"$PWD/.venv\" " };
                let only = if groups.is_empty() { "" } else { " --no-default-groups" };
                format!("{venv}{tool} sync{only}{}{}", flagged("--group", groups), flagged("--extra", extras))
            }
            "poetry" => {
                let options = flagged("--with", groups) + &flagged("--extras", extras);
                format!("env -u VIRTUAL_ENV POETRY_VIRTUALENVS_IN_PROJECT=true {tool} install{options}")
            }
            "pdm" => {
                let options = flagged("-G", groups) + &flagged("-G", extras);
                format!("PDM_IGNORE_ACTIVE_VENV=1 {tool} install{options}")
            }
            "pipenv" => format!("PIPENV_IGNORE_VIRTUALENVS=1 PIPENV_VENV_IN_PROJECT=1 {tool} install --dev"),
            _ => self.with_pip(&hashed, &further),
        });
        let add = match self.manager {
            "uv" => &format!("{tool} pip install -q --python .venv"),
            _ => ".venv/bin/python -m ensurepip && .venv/bin/python -m pip install -q",
        };
        let added =
            [hashed, further].into_iter().filter(|wanted| self.manager != "pip" && !wanted.is_empty());
        steps.extend(added.map(|wanted| format!("{add}{wanted}")));
        let manifest = folder
            .first(&["pyproject.toml", "setup.py", "Pipfile"])
            .filter(|_| self.manager != "pip" || self.manifest.is_package());
        folder.setup(&steps.join(" && "), self.files.iter().map(String::as_str).chain(manifest))
    }

    fn with_pip(&self, hashed: &str, further: &str) -> String {
        let manifest = self.manifest;
        let mut wanted: Vec<String> = Vec::new();
        let is_application = !manifest.has_backend() && !self.has_plain_layout();
        if manifest.is_package() && is_application {
            wanted.extend(strings(manifest.get("project.dependencies")));
            wanted.extend(self.extras.iter().filter_map(|name| self.all_extras.get(name)).flatten().cloned());
        } else if manifest.is_package() {
            let extras: Vec<&str> = self.extras.iter().map(String::as_str).collect();
            let target = if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
            wanted.extend(["-e".into(), target]);
        }
        let standard = manifest.groups();
        let groups: Vec<&String> = self.groups.iter().filter(|name| standard.contains_key(*name)).collect();
        wanted.extend(groups.iter().flat_map(|name| ["--group".into(), (*name).clone()]));
        let uv_groups = manifest.groups_of("uv").into_iter().filter(|(name, _)| self.groups.contains(name));
        wanted.extend(uv_groups.flat_map(|(_, group)| group));
        let pip = ".venv/bin/pip install -q";
        let mut steps = vec!["{ test -x .venv/bin/pip || python3 -m venv .venv; }".to_owned()];
        steps.extend((!hashed.is_empty()).then(|| format!("{pip}{hashed}")));
        // The first pip that reads dependency groups.
        steps.extend((!groups.is_empty()).then(|| format!("{pip} 'pip>=25.1'")));
        let wanted = arguments(&wanted) + further;
        steps.extend((!wanted.is_empty()).then(|| format!("{pip}{wanted}")));
        steps.join(" && ")
    }

    /// Whether setuptools can find the packages by itself: it refuses several at the top.
    fn has_plain_layout(&self) -> bool {
        let folder = self.manifest.folder;
        let tops = folder.own_files().filter_map(|path| path.split_once('/').map(|(top, _)| top));
        let packages =
            distinct(tops.filter(|top| !among(top, "test tests doc docs scripts tools bin ci benchmarks")));
        let modules = folder.own_files().filter(|path| !path.contains('/') && path.ends_with(".py"));
        let modules = modules.filter(|path| !among(path, "conftest.py noxfile.py test.py tests.py"));
        folder.exists("src")
            || self.manifest.has("tool.setuptools")
            || packages.len() == 1
            || (packages.is_empty() && modules.count() <= 1)
    }
}

fn manager(manifest: &Manifest) -> &'static str {
    let folder = manifest.folder;
    let is_locked_by_uv = folder.has("uv.lock") || folder.ancestors().any(|outer| outer.has("uv.lock"));
    // pip reads all that uv does but its sources, so uv is fetched only for those.
    let can_use_uv = folder.repository.missing("uv").is_none() || manifest.has("tool.uv.sources");
    let has_poetry_tables = manifest.has("tool.poetry.dependencies") || manifest.has("tool.poetry.group");
    let wants_uv = is_locked_by_uv || manifest.has("tool.uv");
    if manifest.has("project") && wants_uv && can_use_uv {
        "uv"
    } else if folder.has("poetry.lock") || has_poetry_tables {
        "poetry"
    } else if folder.has("pdm.lock") || manifest.has("tool.pdm.dev-dependencies") {
        "pdm"
    } else if folder.has("Pipfile") && !manifest.is_package() {
        "pipenv"
    } else {
        "pip"
    }
}

fn included_file(line: &str) -> Option<&str> {
    Some(line.strip_prefix("--requirement").or(line.strip_prefix("-r"))?.trim_start_matches([' ', '=']))
}

fn is_tool(requirement: &str) -> bool {
    let name = package_name(requirement);
    among(&name, TOOLS) || starts_with_any(&name, &["flake8-", "types-", "sphinx-"])
}
