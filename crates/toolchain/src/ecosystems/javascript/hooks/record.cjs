// Writes this process's record of test events. `results/events.rs` reads it.
"use strict";

// Bound here, because tests replace such functions.
const { closeSync, openSync, writeSync } = require("fs");
const { stringify } = JSON;

const HOOKS = require("path").dirname(__dirname);
const RECORD = `${HOOKS}/records/${process.pid}-${process.hrtime().join("-")}.events`;
const MAX_MESSAGE_CHARS = 2000;

/**
 * @typedef {"Passed" | "Failed" | "Skipped"} Status
 * @typedef {{ file?: string, groups: string[], name: string, case?: string, status: Status, message: string }} Test
 */

let isOpen = false;

/** @param {object[]} events */
function emit(events) {
  // Half of a surrogate pair is no text, and would cost the whole line.
  const wellFormed = (/** @type {string} */ _key, /** @type {unknown} */ value) =>
    typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
  const descriptor = openSync(RECORD, "a", 0o600);
  writeSync(descriptor, events.map((event) => `${stringify(event, wellFormed)}\n`).join(""));
  closeSync(descriptor);
}

/** Takes the hooks out of the variables, so that what the tests start is not recorded. */
function hideHooks() {
  const preload = `${__dirname}/preload.cjs`;
  for (const name of ["PATH", "PYTHONPATH", "NODE_OPTIONS"]) {
    const old = process.env[name] || "";
    if (!old.includes(`${HOOKS}/`)) continue;
    const kept =
      name === "NODE_OPTIONS"
        ? old.replace(`--require "${preload}"`, "").replace(`--require ${preload}`, "").trim()
        : old.split(":").filter((entry) => !entry.startsWith(`${HOOKS}/`)).join(":");
    if (kept) process.env[name] = kept;
    else delete process.env[name];
  }
}

/** Opens a run. False within another run, whose tests then started this one. */
function start() {
  if (isOpen) return false;
  isOpen = true;
  emit([{ event: "start" }]);
  return true;
}

/** @param {{ stopped_early?: boolean, has_other_failure?: boolean }} [facts] */
function end(facts) {
  isOpen = false;
  emit([{ event: "end", ...facts }]);
}

/** What looked like the start of a run was none. */
function cancel() {
  isOpen = false;
  emit([{ event: "cancel" }]);
}

/** @param {Test[]} all */
function tests(all) {
  emit(all.map((test) => ({ event: "test", is_titled: true, ...test, message: test.message.slice(0, MAX_MESSAGE_CHARS) })));
}

/**
 * @param {string} place
 * @param {string} message
 */
function loadError(place, message) {
  emit([{ event: "load-error", place, message: message.slice(0, MAX_MESSAGE_CHARS) }]);
}

/** @param {any} error anything that can be thrown */
function describe(error) {
  if (error && typeof error.message === "string") {
    // An error that came from a worker has its type only in its stack.
    const [type] = /^\w+Error\b/.exec(String(error.stack)) || [error.name || "Error"];
    return `${type}: ${error.message}`;
  }
  return typeof error === "string" ? error : require("util").inspect(error);
}

module.exports = { cancel, describe, end, hideHooks, loadError, start, tests };
