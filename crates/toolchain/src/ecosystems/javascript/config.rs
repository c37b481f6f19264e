//! How JavaScript's test runners and package managers are configured.

use crate::tool::{Kind, Tool};

pub(super) const TOOLS: &[Tool] =
    &[JEST, VITEST, MOCHA, NODE, AVA, TAP, PLAYWRIGHT, CYPRESS, KARMA, BUN, COVERAGE, PACKAGE_MANAGER];

const USUAL_NAMES: (Kind, &str) = (Kind::Names, "*.{test,spec}.{js,jsx,ts,tsx,cjs,mjs,cts,mts}");

const JEST: Tool = Tool {
    name: "jest",
    programs: "jest react-scripts:test",
    verbs: "test",
    files: "jest.config.* package.json#jest",
    groups: "projects",
    options: &[
        (Kind::Off, "listTests showConfig version help u updateSnapshot o onlyChanged f onlyFailures"),
        (Kind::Off, "lastCommit"),
        (Kind::Filter, "t testNamePattern shard changedSince selectProjects ignoreProjects"),
        (Kind::Filter, "testFailureExitCode"),
        (Kind::Minimum, "coverageThreshold.*"),
        (Kind::Roots, "roots rootDir"),
        (Kind::Names, "testMatch"),
        (Kind::Matching, "testRegex testPathPattern testPathPatterns"),
        (Kind::SkipsMatching, "testPathIgnorePatterns modulePathIgnorePatterns"),
        (Kind::Loads, "setupFiles setupFilesAfterEnv globalSetup globalTeardown testRunner runner"),
        (Kind::Loads, "testEnvironment env testSequencer testResultsProcessor filter resolver reporters"),
        (Kind::Loads, "preset transform.* moduleNameMapper.*"),
        (Kind::File, "c config"),
        (Kind::Other, "w maxWorkers testTimeout coverageDirectory"),
    ],
    operands: Kind::Matching,
    defaults: &[(
        Kind::Names,
        "**/__tests__/**/*.{js,jsx,ts,tsx,cjs,mjs} {*.,}{test,spec}.{js,jsx,ts,tsx,cjs,mjs}",
    )],
    ..Tool::DEFAULT
};

const VITEST: Tool = Tool {
    name: "vitest",
    programs: "vitest",
    verbs: "run watch dev",
    files: "vitest.config.*#test vite.config.*#test vitest.workspace.*#test",
    groups: "projects workspace test",
    options: &[
        (Kind::Off, "version help u update changed dangerouslyIgnoreUnhandledErrors"),
        (Kind::On, "coverage.thresholds.100"),
        (Kind::Filter, "t testNamePattern shard project"),
        (Kind::Minimum, "coverage.thresholds.*"),
        (Kind::Roots, "dir"),
        (Kind::Names, "include"),
        (Kind::Skips, "exclude"),
        (Kind::Loads, "setupFiles globalSetup runner environment reporters reporter"),
        (Kind::File, "c config"),
        (Kind::Other, "pool mode testTimeout"),
    ],
    operands: Kind::Matching,
    defaults: &[USUAL_NAMES],
    ..Tool::DEFAULT
};

const MOCHA: Tool = Tool {
    name: "mocha",
    programs: "mocha _mocha",
    files: ".mocharc.* package.json#mocha test/mocha.opts",
    variables: "MOCHA_OPTIONS",
    options: &[
        (Kind::Off, "version V help h dry-run pass-on-failing-test-suite i invert no-config"),
        (Kind::Filter, "g grep f fgrep"),
        (Kind::Recursive, "recursive"),
        (Kind::Roots, "spec"),
        (Kind::Skips, "ignore exclude"),
        (Kind::Loads, "r require file import loader R reporter u ui"),
        (Kind::File, "config opts"),
        (Kind::Other, "t timeout s slow extension retries j jobs"),
    ],
    operands: Kind::Roots,
    defaults: &[(Kind::Roots, "test"), (Kind::Names, "*.{js,cjs,mjs,jsx,ts,tsx}")],
    ..Tool::DEFAULT
};

const NODE: Tool = Tool {
    name: "node",
    programs: "node:--test tsx:--test",
    variables: "NODE_OPTIONS",
    options: &[
        (Kind::Off, "test-only test-update-snapshots"),
        (Kind::Filter, "test-name-pattern test-skip-pattern test-shard"),
        (Kind::Minimum, "test-coverage-lines test-coverage-branches test-coverage-functions"),
        (Kind::Loads, "r require import loader test-global-setup test-reporter"),
    ],
    operands: Kind::Roots,
    defaults: &[(
        Kind::Names,
        "**/test/**/*.{js,cjs,mjs,ts} {test,test-*,*.test,*-test,*_test,*.spec}.{js,cjs,mjs,ts}",
    )],
    ..Tool::DEFAULT
};

const AVA: Tool = Tool {
    name: "ava",
    programs: "ava",
    files: "ava.config.* package.json#ava",
    options: &[
        (Kind::Off, "u update-snapshots"),
        (Kind::Filter, "m match"),
        (Kind::Roots, "files"),
        (Kind::Loads, "require"),
        (Kind::File, "config"),
    ],
    operands: Kind::Roots,
    defaults: &[(
        Kind::Names,
        "**/{test,tests,__tests__}/**/*.{js,cjs,mjs,ts} {test,test-*,*.test,*.spec}.{js,cjs,mjs,ts}",
    )],
    ..Tool::DEFAULT
};

const TAP: Tool = Tool {
    name: "tap",
    programs: "tap",
    verbs: "run",
    files: ".taprc package.json#tap",
    options: &[
        (Kind::Off, "O only i invert"),
        (Kind::Filter, "g grep"),
        (Kind::Minimum, "lines branches functions statements"),
        (Kind::Roots, "files include"),
        (Kind::Skips, "exclude"),
        (Kind::Loads, "before after"),
    ],
    ..AVA
};

const PLAYWRIGHT: Tool = Tool {
    name: "playwright",
    programs: "playwright:test",
    verbs: "test",
    files: "playwright.config.*",
    groups: "projects",
    options: &[
        (Kind::Off, "list u update-snapshots ignoreSnapshots last-failed"),
        (Kind::Filter, "g grep grepInvert shard testIgnore"),
        (Kind::Roots, "testDir"),
        (Kind::Loads, "globalSetup globalTeardown"),
        (Kind::File, "c config"),
    ],
    operands: Kind::Matching,
    defaults: &[USUAL_NAMES],
    ..Tool::DEFAULT
};

const CYPRESS: Tool = Tool {
    name: "cypress",
    programs: "cypress:run",
    files: "cypress.config.*",
    groups: "e2e component",
    options: &[(Kind::Roots, "s spec specPattern"), (Kind::Skips, "excludeSpecPattern")],
    defaults: &[(Kind::Names, "*.cy.*")],
    ..Tool::DEFAULT
};

const KARMA: Tool = Tool {
    name: "karma",
    programs: "karma",
    files: "karma.conf.*",
    groups: "pattern",
    options: &[(Kind::Off, "failOnFailingTestSuite=false"), (Kind::Roots, "files"), (Kind::Skips, "exclude")],
    defaults: &[USUAL_NAMES],
    ..Tool::DEFAULT
};

const BUN: Tool = Tool {
    name: "bun",
    programs: "bun:test",
    verbs: "test",
    files: "bunfig.toml",
    groups: "test",
    options: &[
        (Kind::Off, "u update-snapshots"),
        (Kind::Filter, "t test-name-pattern"),
        (Kind::Minimum, "coverageThreshold*"),
        (Kind::Roots, "root"),
        (Kind::Skips, "pathIgnorePatterns"),
        (Kind::Loads, "preload"),
    ],
    operands: Kind::Matching,
    defaults: &[USUAL_NAMES],
    ..Tool::DEFAULT
};

const COVERAGE: Tool = Tool {
    name: "c8",
    programs: "c8 nyc",
    files: "package.json#c8 package.json#nyc .c8rc .c8rc.json .nycrc .nycrc.* nyc.config.*",
    options: &[
        (Kind::On, "check-coverage 100"),
        (Kind::Minimum, "lines branches functions statements"),
        (Kind::Loads, "i require"),
    ],
    ..Tool::DEFAULT
};

/// Its settings can name the shell that runs scripts, and code that every `node` loads.
const PACKAGE_MANAGER: Tool = Tool {
    name: "npm",
    programs: "npm pnpm yarn npx",
    files: ".npmrc",
    variables: "NODE_OPTIONS",
    options: &[
        (Kind::Other, "script-shell=*sh registry=https://registry.npmjs.org*"),
        (Kind::Filter, "script-shell registry"),
        (Kind::Arguments, "node-options"),
        (Kind::Loads, "require import loader"),
    ],
    ..Tool::DEFAULT
};
