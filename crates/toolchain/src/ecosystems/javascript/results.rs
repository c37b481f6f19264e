//! Records Jest, Vitest, Mocha and node:test, through a module that every Node of the run preloads.

use std::io;

use crate::recording::{Hooks, Recording};

pub(super) const RECORDING: Recording = Recording { prepare, ..Recording::NONE };

const MODULES: [(&str, &str); 5] = [
    ("javascript/record.cjs", include_str!("hooks/record.cjs")),
    ("javascript/jest.cjs", include_str!("hooks/jest.cjs")),
    ("javascript/mocha.cjs", include_str!("hooks/mocha.cjs")),
    ("javascript/node.cjs", include_str!("hooks/node.cjs")),
    ("javascript/vitest.cjs", include_str!("hooks/vitest.cjs")),
];

fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    for (place, text) in MODULES {
        hooks.write(place, text)?;
    }
    let preload = hooks.write("javascript/preload.cjs", include_str!("hooks/preload.cjs"))?;
    hooks.prepend("NODE_OPTIONS", format!("--require \"{}\"", preload.display()), " ");
    // A script such as `NODE_OPTIONS=--experimental-vm-modules jest` replaces the variable.
    hooks.shim("javascript", &["node"], include_str!("hooks/node.bash"))
}
