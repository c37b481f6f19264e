//! What `pyproject.toml`, `setup.cfg` and `setup.py` declare.

use std::collections::BTreeMap;

use configparser::ini::Ini;
use counterfoil_syntax::words::{among, contains_any};
use counterfoil_syntax::{Source, walk};
use serde_json::Value;
use tree_sitter::Node;

use crate::repository::Folder;
use crate::{json_items, json_members, json_strings};

/// Named lists of requirements.
pub(super) type Lists = BTreeMap<String, Vec<String>>;

pub(super) struct Manifest<'a> {
    pub folder: Folder<'a>,
    pyproject: Value,
    pub setup_cfg: Ini,
    setup_py: String,
}

impl<'a> Manifest<'a> {
    pub fn read(folder: Folder<'a>) -> Self {
        let (pyproject, setup_py) = (folder.toml("pyproject.toml"), folder.text("setup.py"));
        Self { folder, pyproject, setup_cfg: ini(folder.text("setup.cfg")), setup_py }
    }

    /// Null if `pyproject.toml` has no such key.
    pub fn get(&self, key: &str) -> &Value {
        key.split('.').fold(&self.pyproject, |table, name| &table[name])
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    pub fn name(&self) -> Option<&str> {
        self.get("project.name").as_str().or(self.get("tool.poetry.name").as_str())
    }

    /// Whether pip can install it.
    pub fn is_package(&self) -> bool {
        self.folder.has("setup.py")
            || ["project", "build-system", "tool.poetry"].iter().any(|it| self.has(it))
    }

    /// An application has no build backend, and setuptools may refuse to guess its packages.
    pub fn has_backend(&self) -> bool {
        self.folder.has("setup.py") || self.has("build-system")
    }

    pub fn has_dependencies(&self) -> bool {
        let setup_py = self.setup_py.replace([' ', '\n'], "").replace("install_requires=[]", "");
        !strings(self.get("project.dependencies")).is_empty()
            || keys(self.get("tool.poetry.dependencies")).iter().any(|name| name != "python")
            || !lines(self.setup_cfg.get("options", "install_requires")).is_empty()
            || setup_py.contains("install_requires")
            || strings(self.get("project.dynamic")).iter().any(|key| key == "dependencies")
    }

    /// Whether the source is incomplete until a build has compiled or generated something.
    pub fn needs_build(&self) -> bool {
        const BUILDERS: &str = "maturin cython scikit-build scikit-build-core meson-python setuptools-rust pybind11 cffi \
                                hatch-vcs setuptools-scm";
        strings(self.get("build-system.requires")).iter().any(|line| among(&package_name(line), BUILDERS))
            || contains_any(&self.setup_py, &["ext_modules", "use_scm_version", "cffi_modules", "pytest11"])
            || self.has("project.entry-points")
            || self.has("tool.setuptools.ext-modules")
    }

    pub fn has_scripts(&self) -> bool {
        self.has("project.scripts")
            || self.has("tool.poetry.scripts")
            || self.setup_py.contains("console_scripts")
            || self.setup_cfg.get("options.entry_points", "console_scripts").is_some()
    }

    pub fn extras(&self) -> Lists {
        let mut extras = lists(self.get("project.optional-dependencies"), strings);
        extras.extend(lists(self.get("tool.poetry.extras"), strings));
        let section = self.setup_cfg.get_map_ref().get("options.extras_require").into_iter().flatten();
        extras.extend(section.map(|(name, value)| (name.clone(), lines(value.clone()))));
        if self.setup_py.contains("extras_require") {
            let named = self.setup_py_lists().into_iter();
            extras.extend(named.filter(|(name, _)| among(name, "test tests testing dev")));
        }
        extras
    }

    /// The standard dependency groups, each with those that it includes.
    pub fn groups(&self) -> Lists {
        let table = self.get("dependency-groups");
        lists(table, |group| {
            let included = json_items(group).filter_map(|entry| table.get(entry["include-group"].as_str()?));
            [group].into_iter().chain(included).flat_map(strings).collect()
        })
    }

    /// The groups that only this package manager reads.
    pub fn groups_of(&self, manager: &str) -> Lists {
        let mut groups = match manager {
            "poetry" => lists(self.get("tool.poetry.group"), |it| keys(&it["dependencies"])),
            "pdm" => lists(self.get("tool.pdm.dev-dependencies"), strings),
            _ => Lists::new(),
        };
        let dev = match manager {
            "poetry" => keys(self.get("tool.poetry.dev-dependencies")),
            "uv" => strings(self.get("tool.uv.dev-dependencies")),
            _ => Vec::new(),
        };
        if !dev.is_empty() {
            groups.entry("dev".into()).or_default().extend(dev);
        }
        groups
    }

    /// Test requirements that no installer reads automatically.
    pub fn test_requirements(&self) -> Vec<String> {
        let mut found = self.setup_py_lists().remove("tests_require").unwrap_or_default();
        found.extend(lines(self.setup_cfg.get("options", "tests_require")));
        let hatch =
            ["hatch-test", "test", "default"].iter().find_map(|name| self.get("tool.hatch.envs").get(name));
        for key in ["dependencies", "extra-dependencies"] {
            found.extend(hatch.into_iter().flat_map(|env| strings(&env[key])));
        }
        found
    }

    /// pytest's settings as text, if it has a section anywhere.
    pub fn pytest_settings(&self) -> Option<String> {
        let section =
            |ini: &Ini, name: &str| ini.get_map_ref().get(name).map(|section| format!("{section:?}"));
        let own_file = self.folder.first(&["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"]);
        (own_file.map(|name| self.folder.text(name)))
            .or_else(|| self.has("tool.pytest").then(|| self.get("tool.pytest").to_string()))
            .or_else(|| section(&ini(self.folder.text("tox.ini")), "pytest"))
            .or_else(|| section(&self.setup_cfg, "tool:pytest"))
    }

    /// The strings under each keyword, key and variable of `setup.py`.
    fn setup_py_lists(&self) -> Lists {
        let mut found = Lists::new();
        let Some(source) = Source::parse("setup.py", self.setup_py.as_bytes()) else { return found };
        let strings_in = |value: Node| {
            let mut texts = Vec::new();
            walk(value, |node| {
                texts.extend((node.kind() == "string_content").then(|| source.text(node).to_owned()));
                // The arguments of a call are file names, not requirements.
                node.kind() != "call"
            });
            texts
        };
        walk(source.root(), |node| {
            let fields = match node.kind() {
                "pair" => ("key", "value"),
                "keyword_argument" => ("name", "value"),
                "assignment" => ("left", "right"),
                _ => return true,
            };
            if let Some(value) = node.child_by_field_name(fields.1) {
                let name = source.field(node, fields.0).trim_matches(['"', '\'']);
                let named = found.get(source.text(value)).cloned().unwrap_or_else(|| strings_in(value));
                found.insert(name.to_owned(), named);
            }
            true
        });
        found
    }
}

/// Empty if the text does not parse.
pub(super) fn ini(text: String) -> Ini {
    let mut ini = Ini::new_cs();
    ini.set_multiline(true);
    // A requirement's marker follows a semicolon.
    ini.set_inline_comment_symbols(Some(&['#']));
    ini.read(text).map_or_else(|_| Ini::new_cs(), |_| ini)
}

pub(super) fn lines(value: Option<String>) -> Vec<String> {
    let lines = value.iter().flat_map(|value| value.lines()).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

pub(super) fn strings(list: &Value) -> Vec<String> {
    json_strings(list).map(str::to_owned).collect()
}

fn keys(table: &Value) -> Vec<String> {
    json_members(table).map(|(name, _)| name.clone()).collect()
}

fn lists(table: &Value, read: impl Fn(&Value) -> Vec<String>) -> Lists {
    json_members(table).map(|(name, value)| (name.clone(), read(value))).collect()
}

/// The normalised name in a requirement such as `Pytest_Cov[toml]>=4`.
pub(super) fn package_name(requirement: &str) -> String {
    let name = requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}
