//! JavaScript and TypeScript.

mod config;
mod interference;
mod lockfiles;
mod project;

use std::io;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};
use crate::recording::{Hooks, Recording};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JavaScript",
    languages: &[Language::JavaScript],
    looks_for: "a test script in package.json, or test files for Vitest, Jest, Mocha, Bun or node:test",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: lockfiles::ALL,
    find_interference: interference::find_interference,
    recording: Recording { prepare, ..Recording::NONE },
    caching: Caching {
        manifests: "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock \
                bun.lock bun.lockb .npmrc .yarnrc .yarnrc.yml .nvmrc",
        runners: "npm test, pnpm test, yarn test, npx jest, npx vitest run, npx mocha",
        options: "-- -t --silent",
        compilers: "",
        installers: "npm npx pnpm yarn bun",
        logins: "~/.npmrc ~/.yarnrc.yml NPM_TOKEN NODE_AUTH_TOKEN NPM_CONFIG_REGISTRY YARN_NPM_AUTH_*",
    },
};

/// Records Jest, Vitest, Mocha and node:test, through a module that every Node of the run preloads.
fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    hooks.write("javascript/record.cjs", include_str!("hooks/record.cjs"))?;
    hooks.write("javascript/jest.cjs", include_str!("hooks/jest.cjs"))?;
    hooks.write("javascript/mocha.cjs", include_str!("hooks/mocha.cjs"))?;
    hooks.write("javascript/node.cjs", include_str!("hooks/node.cjs"))?;
    hooks.write("javascript/vitest.cjs", include_str!("hooks/vitest.cjs"))?;
    let preload = hooks.write("javascript/preload.cjs", include_str!("hooks/preload.cjs"))?;
    hooks.prepend("NODE_OPTIONS", format!("--require \"{}\"", preload.display()), " ");
    // A script such as `NODE_OPTIONS=--experimental-vm-modules jest` replaces the variable.
    hooks.shim("javascript", &["node"], include_str!("hooks/node.bash"))
}
