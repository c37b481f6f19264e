// Records Jest, as one more reporter beside those that the project has.
"use strict";

const record = require("./record.cjs");

class Reporter {
  onRunStart() {
    this.isOutermost = record.start();
  }

  /**
   * @param {any} test
   * @param {any} result
   */
  onTestResult(test, result) {
    if (!this.isOutermost) return;
    const file = result.testFilePath || test.path;
    const project = test.context.config.displayName;
    const groups = project ? [project.name || project] : [];
    if (result.testExecError) record.loadError(file, result.testExecError.message || result.failureMessage || "");
    // Before Jest 27, a `describe` that throws becomes a test of this title.
    const isMadeUp = (/** @type {any} */ one) => one.title === "encountered a declaration exception";
    for (const one of result.testResults.filter(isMadeUp)) record.loadError(file, one.failureMessages[0]);
    record.tests(
      result.testResults.filter((/** @type {any} */ one) => !isMadeUp(one)).map((/** @type {any} */ one) => ({
        file,
        groups: [...groups, ...one.ancestorTitles],
        name: one.title,
        status: one.status === "failed" ? "Failed" : one.status === "passed" && !one.failing ? "Passed" : "Skipped",
        message: String((one.failureMessages || [])[0] || ""),
      })),
    );
  }

  /**
   * @param {unknown} _contexts
   * @param {any} all
   */
  onRunComplete(_contexts, all) {
    if (this.isOutermost) record.end({ has_other_failure: Boolean(all.runExecError) });
  }

  getLastError() {}

  /** @param {any} exported the package `jest-config` */
  static wrapConfig(exported) {
    if (!exported.readConfigs) return exported;
    /** @param {any} read */
    const addReporter = (read) => {
      record.hideHooks();
      const reporters = [...(read.globalConfig.reporters || [["default", {}]]), [__filename, {}]];
      return { ...read, globalConfig: Object.freeze({ ...read.globalConfig, bail: 0, reporters }) };
    };
    const readConfigs = (/** @type {unknown[]} */ ...args) => {
      const read = exported.readConfigs(...args);
      return read.then ? read.then(addReporter) : addReporter(read);
    };
    return Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(exported), readConfigs: { value: readConfigs, enumerable: true } });
  }
}

module.exports = Reporter;
