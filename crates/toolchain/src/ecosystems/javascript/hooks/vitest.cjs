// Records Vitest, as one more reporter beside those that the project has.
"use strict";

const record = require("./record.cjs");

/**
 * @param {any} task a file, a suite or a test
 * @returns {string | undefined}
 */
function errorOf(task) {
  const { errors = [], state } = task.result || {};
  return state === "fail" && errors.length > 0 ? record.describe(errors[0]) : undefined;
}

/**
 * @param {any} suite
 * @param {string} file
 * @param {string[]} groups
 * @param {string} [outerError] of a hook, which fails the tests that it serves
 * @returns {import("./record.cjs").Test[]}
 */
function testsOf(suite, file, groups, outerError) {
  const error = errorOf(suite) || outerError;
  if (error && suite.tasks.length === 0) record.loadError(file, error);
  return suite.tasks.flatMap((/** @type {any} */ task) => {
    if (task.tasks) return testsOf(task, file, [...groups, task.name], error);
    const { state } = task.result || {};
    const isFailed = state === "fail" || (error !== undefined && task.mode !== "todo");
    const status = isFailed ? "Failed" : state === "pass" && !task.fails ? "Passed" : "Skipped";
    return [{ file, groups, name: task.name, status, message: errorOf(task) || error || "" }];
  });
}

let isRunning = false;

function begin() {
  isRunning = isRunning || record.start();
}

/**
 * @param {any[]} files
 * @param {unknown[]} errors that no test caught
 */
function finish(files = [], errors = []) {
  if (!isRunning) return;
  isRunning = false;
  for (const file of files) record.tests(testsOf(file, file.filepath, file.projectName ? [file.projectName] : []));
  record.end({ has_other_failure: errors.length > 0 });
}

// Vitest 3 calls both generations of these methods.
const reporter = {
  onInit() {
    Reflect.deleteProperty(Object.prototype, "changed");
    record.hideHooks();
  },
  onPathsCollected: begin,
  onTestRunStart: begin,
  onFinished: finish,
  onTestRunEnd: (/** @type {any[]} */ modules, /** @type {unknown[]} */ errors) =>
    finish(modules.map((one) => one.task), errors),
};

/**
 * `--reporter` would replace the project's reporters, and Vitest has no variable for one more. But as soon as it
 * has settled them, it looks up the option `changed`. That is not set, so the look-up reaches the prototype.
 */
function install() {
  if (["list", "bench", "init"].includes(process.argv[2])) return;
  Reflect.defineProperty(Object.prototype, "changed", {
    configurable: true,
    /** @this {any} */
    get() {
      const isResolving = Array.isArray(this.reporters) && /resolve\w*Config/.test(String(new Error().stack).split("\n")[2]);
      if (isResolving && !this.reporters.includes(reporter)) {
        Object.assign(this, { reporters: [...this.reporters, reporter], bail: 0 });
      }
      return undefined;
    },
    set(value) {
      Object.defineProperty(this, "changed", { value, configurable: true, enumerable: true, writable: true });
    },
  });
}

module.exports = { install };
