//! The manifests, commands and logins of pip, uv, Poetry and Python's runners.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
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
};
