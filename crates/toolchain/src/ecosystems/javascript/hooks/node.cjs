// Records node:test in the process that runs the tests, since `node --test` takes any file that exits 0 for a pass.
"use strict";

const path = require("path");
const record = require("./record.cjs");

/** @typedef {{ name: string, children: Entry[], data?: any, hasFailed?: boolean }} Entry */

let isExpected = false;
let hasTests = false;
let hasSummary = false;
let hasRed = false;
/** @type {string | undefined} */
let crash;

/**
 * @param {Entry} entry
 * @param {string} file
 * @param {string[]} groups
 * @param {string[]} parents the tests of which this is a subtest
 * @returns {import("./record.cjs").Test[]}
 */
function testsOf({ name, children, data, hasFailed }, file, groups, parents) {
  const { error, type } = data.details || {};
  const cause = error ? record.describe(error.cause === undefined ? error : error.cause) : "";
  const inner = (/** @type {string[]} */ outer, /** @type {string[]} */ above) =>
    children.filter((child) => child.data).flatMap((child) => testsOf(child, file, outer, above));
  if (type === "suite") {
    const tests = parents.length > 0 ? inner(groups, [...parents, name]) : inner([...groups, name], []);
    if (hasFailed && !data.todo && error.failureType !== "subtestsFailed") {
      // The suite's own code or hook failed, which stands for the tests that it serves.
      if (tests.length === 0) record.loadError(file, cause);
      hasRed = true;
      return tests.map((test) => (test.status === "Skipped" ? test : { ...test, status: "Failed", message: cause }));
    }
    return tests;
  }
  const reason = [data.skip, data.todo, data.expectFailure && !hasFailed].find((one) => one || one === "");
  const status = reason !== undefined ? "Skipped" : hasFailed ? "Failed" : "Passed";
  hasRed = hasRed || status === "Failed";
  const [title, ...subtest] = [...parents, name];
  const message = typeof reason === "string" ? reason : cause;
  const own = { file, groups, name: title, case: subtest.join("/") || undefined, message };
  return [{ ...own, status }, ...inner(groups, [...parents, name])];
}

/**
 * @param {string} file
 * @param {(code: number) => void} [withoutTests] what to record when node:test never started
 */
function watchExit(file, withoutTests) {
  process.on("uncaughtExceptionMonitor", (error) => {
    crash = record.describe(error);
  });
  process.on("exit", (code) => {
    if (!hasTests && withoutTests) return withoutTests(code);
    const hasCrashed = code !== 0 && !hasRed && crash !== undefined;
    if (hasCrashed) record.loadError(file, String(crash));
    if (hasSummary || hasCrashed) record.end({ has_other_failure: code !== 0 && !hasRed && !hasCrashed });
  });
}

/**
 * Opens the run before the main script imports anything.
 * @param {string} file
 * @param {{ text: string, isTestFile: boolean, usesNodeTest: boolean }} script
 */
function expect(file, { text, isTestFile, usesNodeTest }) {
  // A script may call `run()`, whose processes keep the records.
  if (!isTestFile && /\brun\b[^;"']*["']node:test|\btest\.run\(/.test(text)) return;
  isExpected = record.start();
  record.hideHooks();
  let hasEnded = false;
  process.on("beforeExit", () => {
    hasEnded = true;
  });
  watchExit(file, (code) => {
    const frames = String(new Error().stack).split("\n");
    const caller = frames[frames.findIndex((frame) => frame.includes("process.exit ")) + 1];
    if (code === 0 && !hasEnded && !caller.includes(`${file}:`)) return;
    const message = crash || (code === 0 ? "" : `exit status ${code}`);
    if (!usesNodeTest && /assert|throw|expect|exit/.test(text)) {
      // A plain script is one test, which fails by throwing.
      record.tests([{ file, groups: [], name: path.basename(file), status: code === 0 ? "Passed" : "Failed", message }]);
    } else if (code !== 0) {
      record.loadError(file, message);
    }
    if (isTestFile || code !== 0) record.end();
    else record.cancel();
  });
}

/**
 * @param {import("events").EventEmitter} stream
 * @param {string} main the main script, unless `node --test` runs all files in this process
 */
function listen(stream, main) {
  const isStartingFiles = Boolean(main) && String(new Error().stack).includes("test_runner/runner");
  if (!isExpected) {
    if (isStartingFiles || !record.start()) return;
    record.hideHooks();
    watchExit(main);
  } else if (isStartingFiles) {
    return;
  }
  hasTests = true;
  /** @type {Entry[]} */
  const open = [];
  const flush = (/** @type {Entry} */ top) => {
    const declared = String(top.data.file || "");
    const named = declared.startsWith("file:") ? require("url").fileURLToPath(declared) : declared;
    const file = process.env.NODE_TEST_CONTEXT || !named || named.includes("/node_modules/") ? main : named;
    // With isolation off, a file that has no test or cannot be loaded is reported as a test.
    if (main || path.resolve(top.name) !== file) record.tests(testsOf(top, file, [], []));
    else if (top.hasFailed) record.loadError(file, record.describe(top.data.details.error.cause));
  };
  stream.on("test:start", ({ name, nesting }) => {
    open.length = nesting;
    open.push({ name, children: [] });
    if (open[nesting - 1]) open[nesting - 1].children.push(open[nesting]);
  });
  for (const hasFailed of [false, true]) {
    stream.on(hasFailed ? "test:fail" : "test:pass", (data) => {
      const entry = Object.assign(open[data.nesting] || { name: data.name, children: [] }, { data, hasFailed });
      if (data.nesting === 0) flush(entry);
    });
  }
  stream.on("test:plan", ({ nesting }) => {
    hasSummary = hasSummary || nesting === 0;
  });
}

module.exports = { expect, listen };
