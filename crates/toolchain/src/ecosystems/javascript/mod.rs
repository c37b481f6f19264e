//! JavaScript and TypeScript.

mod config;
mod interference;
mod lockfiles;
mod project;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JavaScript",
    languages: &[Language::JavaScript],
    looks_for: "a test script in package.json, or test files for Vitest, Jest, Mocha, Bun or node:test",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: lockfiles::ALL,
    find_interference: interference::find_interference,
    recording: results::RECORDING,
    caching: Caching {
        manifests: "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock \
                bun.lock bun.lockb .npmrc .yarnrc .yarnrc.yml .nvmrc",
        runners: &["npm test", "pnpm test", "yarn test", "npx jest", "npx vitest run", "npx mocha"],
        options: "-- -t --silent",
        compilers: "",
        installers: "npm npx pnpm yarn bun",
        logins: "~/.npmrc ~/.yarnrc.yml NPM_TOKEN NODE_AUTH_TOKEN NPM_CONFIG_REGISTRY YARN_NPM_AUTH_*",
    },
};
