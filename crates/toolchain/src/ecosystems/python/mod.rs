//! Python.

mod config;
mod conftest;
mod project;

use std::{fs, io};

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};
use crate::recording::{Hooks, Recording};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Python",
    languages: &[Language::Python],
    looks_for: "test*.py or *_test.py files, with or without pyproject.toml, setup.py, tox.ini or requirements",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: conftest::find_interference,
    recording: Recording { prepare, ..Recording::NONE },
    caching: Caching {
        manifests: "pyproject.toml setup.py setup.cfg *requirements*.txt constraints*.txt uv.lock poetry.lock \
                pdm.lock pylock*.toml Pipfile Pipfile.lock environment.yml .python-version",
        runners: "pytest, python -m pytest, python3 -m pytest, python -m unittest, \
                  python3 -m unittest, uv run pytest",
        options: "-q -qq -v -vv -x -k",
        compilers: "",
        installers: "pip pip3 uv poetry pdm pipenv",
        logins: "~/.config/pip/pip.conf ~/.pip/pip.conf ~/.config/uv/uv.toml ~/.config/pypoetry/auth.toml ~/.netrc \
             PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_* \
             POETRY_HTTP_BASIC_*",
    },
};

/// A command such as `PYTHONPATH=src pytest` overwrites the variable. A shim around these programs restores the
/// hook.
const LAUNCHERS: &[&str] =
    &["python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "hatch", "tox", "nox"];

/// Records pytest and unittest, through a `sitecustomize` that every Python of the run loads.
fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    hooks.write("python/sitecustomize.py", include_str!("hooks/sitecustomize.py"))?;
    hooks.write("python/_foil_imports.py", include_str!("hooks/_foil_imports.py"))?;
    hooks.write("python/_foil_record.py", include_str!("hooks/_foil_record.py"))?;
    hooks.write("python/_foil_pytest.py", include_str!("hooks/_foil_pytest.py"))?;
    hooks.write("python/_foil_unittest.py", include_str!("hooks/_foil_unittest.py"))?;
    let folder = hooks.folder.join("python");
    hooks.prepend("PYTHONPATH", &folder, ":");
    hooks.shim("python", LAUNCHERS, include_str!("hooks/python.bash"))?;
    // The checkout's own Python may be started by its path, with neither the variable nor a shim.
    let quoted = serde_json::to_string(&folder.to_string_lossy())?;
    let line = format!(
        "import os, sys; d = {quoted}; os.path.dirname(d) + '/' in os.environ.get('PATH', '') and d not in sys.path \
         and sys.path.insert(0, d)\n"
    );
    for venv in [".venv", "venv"] {
        for python in fs::read_dir(hooks.root.join(venv).join("lib")).into_iter().flatten().flatten() {
            hooks.inject(python.path().join("site-packages/_foil.pth"), &line);
        }
    }
    Ok(())
}
