// Records Mocha, by listening to its runner. A file that cannot be loaded fails the run, and the others still run.
"use strict";

const path = require("path");
const record = require("./record.cjs");

/** @type {any} The instance that is recorded. Any other was made by a test. */
let outermost;
let brokenFiles = 0;

/** @param {any} mocha */
function claim(mocha) {
  if (record.start()) {
    [outermost, brokenFiles] = [mocha, 0];
    record.hideHooks();
    mocha.bail(false);
  }
  return mocha === outermost;
}

/**
 * Makes `file` the only one to load, and returns what to do if that fails.
 * @param {any} mocha
 * @param {string} file
 */
function select(mocha, file) {
  const { suites, tests } = mocha.suite;
  const before = [suites.length, tests.length];
  mocha.files = [file];
  return (/** @type {unknown} */ error) => {
    brokenFiles += 1;
    console.error(error);
    record.loadError(path.resolve(file), record.describe(error));
    [suites.length, tests.length] = before;
    // An interface that was left within a `describe` would nest all later files in it.
    mocha.ui(mocha.options.ui || "bdd");
  };
}

/**
 * Mocha has `titlePath` from version 4 on, and a test from a parallel worker has nothing else.
 * @param {any} test
 * @returns {string[]}
 */
function groupsOf(test) {
  if (test.titlePath) return test.titlePath().slice(0, -1);
  return test.parent && !test.parent.root ? [...groupsOf(test.parent), test.parent.title] : [];
}

/** @param {any} runner */
function listen(runner) {
  /** @type {Map<any, import("./record.cjs").Test>} */
  const seen = new Map();
  let hasOtherFailure = false;
  /**
   * @param {any} test
   * @param {import("./record.cjs").Status} status
   */
  const note = (test, status, message = "") => {
    const groups = groupsOf(test);
    if (status === "Failed" || !seen.has(test)) seen.set(test, { file: test.file, groups, name: test.title, status, message });
  };
  runner.on("pass", (/** @type {any} */ test) => note(test, "Passed"));
  runner.on("pending", (/** @type {any} */ test) => note(test, "Skipped"));
  runner.on("fail", (/** @type {any} */ failed, /** @type {unknown} */ error) => {
    const message = record.describe(error);
    if (failed.type === "test" || (failed.type !== "hook" && failed.file && failed.parent && !failed.parent.root)) {
      note(failed, "Failed", message);
      return;
    }
    // A hook that fails stands for the tests that it keeps from running.
    /** @type {any[]} */
    const unrun = [];
    if (failed.type === "hook" && failed.parent && failed.parent.eachTest) {
      failed.parent.eachTest((/** @type {any} */ test) => seen.has(test) || test.isPending() || unrun.push(test));
    }
    for (const test of unrun) note(test, "Failed", message);
    if (unrun.length === 0) hasOtherFailure = true;
  });
  const flush = () => record.tests([...seen.values()]);
  process.once("exit", flush);
  runner.once("end", () => {
    process.removeListener("exit", flush);
    flush();
    record.end({ stopped_early: Boolean(runner._abort), has_other_failure: hasOtherFailure });
  });
}

/** @param {any} Mocha */
function install(Mocha) {
  const { loadFiles, loadFilesAsync, run } = Mocha.prototype;
  Mocha.prototype.loadFiles = function (/** @type {(() => void) | undefined} */ done) {
    if (!claim(this)) return loadFiles.call(this, done);
    const { files } = this;
    for (const file of files) {
      const fail = select(this, file);
      try {
        loadFiles.call(this);
      } catch (error) {
        fail(error);
      }
    }
    this.files = files;
    return done && done();
  };
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...args) {
      const { files } = this;
      if (!claim(this) || files.length === 0) return loadFilesAsync.apply(this, args);
      for (const file of files) {
        const fail = select(this, file);
        await loadFilesAsync.apply(this, args).catch(fail);
      }
      this.files = files;
    };
  }
  Mocha.prototype.run = function (/** @type {((failures: number) => void) | undefined} */ done) {
    if (!claim(this)) return run.call(this, done);
    const runner = run.call(this, done && ((/** @type {number} */ failures) => done(failures + brokenFiles)));
    listen(runner);
    return runner;
  };
}

module.exports = { install };
