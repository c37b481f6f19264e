//! Guesses policy `setup` and `cache` from the manifests and lockfiles at a project's root.

use std::fs;
use std::path::Path;

/// What `init` suggests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    pub setup: Option<String>,
    pub cache: Vec<String>,
}

/// Looks at file names, and a little at their content. Runs nothing.
pub fn propose(worktree: &Path) -> Proposal {
    let project = Project(worktree);
    let caches = [
        ("target", &["Cargo.toml"][..]),
        ("node_modules", &["package.json"]),
        (".venv", &["pyproject.toml", "setup.py", "requirements.txt", "requirements-dev.txt"]),
    ];
    let cache = caches.iter().filter(|(_, signs)| signs.iter().any(|sign| project.has(sign)));
    let steps: Vec<String> = project.node().map(str::to_owned).into_iter().chain(project.python()).collect();
    Proposal {
        setup: (!steps.is_empty()).then(|| steps.join(" && ")),
        cache: cache.map(|(folder, _)| (*folder).to_owned()).collect(),
    }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_default()
    }

    fn node(&self) -> Option<&'static str> {
        let installers = [
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm ci"),
            ("npm-shrinkwrap.json", "npm ci"),
        ];
        let manifest: serde_json::Value = serde_json::from_str(&self.text("package.json")).ok()?;
        match installers.iter().find(|(lockfile, _)| self.has(lockfile)) {
            Some(("yarn.lock", _)) if self.has(".yarnrc.yml") => Some("yarn install --immutable"),
            Some((_, command)) => Some(command),
            None => ["dependencies", "devDependencies", "workspaces"]
                .iter()
                .any(|key| manifest.get(key).is_some())
                .then_some("npm install --no-package-lock"),
        }
    }

    fn python(&self) -> Option<String> {
        if self.has("uv.lock") {
            return Some("uv sync --locked".to_owned());
        }
        if self.has("poetry.lock") {
            return Some("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install".to_owned());
        }
        let lists =
            ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"];
        let lists: Vec<&str> = lists.into_iter().filter(|list| self.has(list)).collect();
        let mut wanted: Vec<String> = lists.iter().map(|list| format!("-r {list}")).collect();
        let pyproject = self.text("pyproject.toml");
        let has_table = |name| pyproject.lines().any(|line| line.trim() == name);
        if self.has("setup.py") || has_table("[project]") || has_table("[build-system]") {
            wanted.push(match test_extra(&pyproject) {
                Some(extra) => format!("-e '.[{extra}]'"),
                None => "-e .".to_owned(),
            });
        }
        if wanted.is_empty() {
            return None;
        }
        // Many projects test with pytest and declare it nowhere that pip looks.
        let signs = ["pytest.ini", "conftest.py", "tests", "test"];
        if pyproject.contains("pytest") || signs.iter().any(|sign| self.0.join(sign).exists()) {
            wanted.push("pytest".to_owned());
        }
        let venv = "{ test -x .venv/bin/pip || python3 -m venv .venv; }";
        Some(format!("{venv} && .venv/bin/pip install -q {}", wanted.join(" ")))
    }
}

fn test_extra(pyproject: &str) -> Option<&'static str> {
    let table = pyproject.lines().skip_while(|line| line.trim() != "[project.optional-dependencies]").skip(1);
    let keys = table.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let keys: Vec<&str> = keys.map(|(key, _)| key.trim()).collect();
    ["test", "tests", "testing", "dev"].into_iter().find(|extra| keys.contains(extra))
}
