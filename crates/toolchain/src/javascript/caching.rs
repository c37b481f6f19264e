//! The manifests, commands and logins of npm, its like and JavaScript's runners.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
    manifests: "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock \
                bun.lock bun.lockb .npmrc .yarnrc .yarnrc.yml .nvmrc",
    runners: &["npm test", "pnpm test", "yarn test", "npx jest", "npx vitest run", "npx mocha"],
    options: "-- -t --silent",
    compilers: "",
    installers: "npm npx pnpm yarn bun",
    logins: "~/.npmrc ~/.yarnrc.yml NPM_TOKEN NODE_AUTH_TOKEN NPM_CONFIG_REGISTRY YARN_NPM_AUTH_*",
};
