//! Records pytest and unittest, through a `sitecustomize` that every Python of the run loads.

use std::{fs, io};

use crate::recording::{Hooks, Recording};

pub(super) const RECORDING: Recording = Recording { prepare, ..Recording::NONE };

const MODULES: [(&str, &str); 5] = [
    ("python/sitecustomize.py", include_str!("hooks/sitecustomize.py")),
    ("python/_foil_imports.py", include_str!("hooks/_foil_imports.py")),
    ("python/_foil_record.py", include_str!("hooks/_foil_record.py")),
    ("python/_foil_pytest.py", include_str!("hooks/_foil_pytest.py")),
    ("python/_foil_unittest.py", include_str!("hooks/_foil_unittest.py")),
];

/// A command such as `PYTHONPATH=src pytest` replaces the variable. In front of these, a shim adds to it again.
const LAUNCHERS: &[&str] =
    &["python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "hatch", "tox", "nox"];

fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    for (place, text) in MODULES {
        hooks.write(place, text)?;
    }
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
            hooks.plant(python.path().join("site-packages/_foil.pth"), &line);
        }
    }
    Ok(())
}
