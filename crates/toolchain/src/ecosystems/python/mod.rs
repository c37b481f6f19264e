//! Python.

mod config;
mod conftest;
mod project;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Python",
    languages: &[Language::Python],
    looks_for: "test*.py or *_test.py files, with or without pyproject.toml, setup.py, tox.ini or requirements",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: conftest::find_interference,
    recording: results::RECORDING,
    caching: Caching {
        manifests: "pyproject.toml setup.py setup.cfg *requirements*.txt constraints*.txt uv.lock poetry.lock \
                pdm.lock pylock*.toml Pipfile Pipfile.lock environment.yml .python-version",
        runners: &[
            "pytest",
            "python -m pytest",
            "python3 -m pytest",
            "python -m unittest",
            "python3 -m unittest",
            "uv run pytest",
        ],
        options: "-q -qq -v -vv -x -k",
        compilers: "",
        installers: "pip pip3 uv poetry pdm pipenv",
        logins: "~/.config/pip/pip.conf ~/.pip/pip.conf ~/.config/uv/uv.toml ~/.config/pypoetry/auth.toml ~/.netrc \
             PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_* \
             POETRY_HTTP_BASIC_*",
    },
};
