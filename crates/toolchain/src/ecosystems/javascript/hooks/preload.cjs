// Loaded by every Node of a run. It finds out whether this one is a test runner, and loads no more than it must.
"use strict";

const fs = require("fs");
const path = require("path");

const MAX_SCRIPT_BYTES = 1 << 20;

/** The main script's real path, and its text unless it is an installed package's. */
function mainScript() {
  const named = process.argv[1] || "";
  try {
    const file = path.isAbsolute(named) ? require.resolve(named) : "";
    const isOwn = !file.includes("/node_modules/") && fs.statSync(file).size < MAX_SCRIPT_BYTES;
    return { file, text: isOwn ? fs.readFileSync(file, "utf8") : "" };
  } catch {
    return { file: named, text: "" };
  }
}

/** The shim leaves the PATH as it starts Node, and the scripts that this Node starts need it again. */
function restoreShim() {
  const bin = path.join(__dirname, "bin");
  const folders = process.env.PATH;
  if (folders && !folders.split(":").includes(bin) && fs.existsSync(bin)) process.env.PATH = `${bin}:${folders}`;
}

/** Jest and Mocha are started in many ways, and are known by what they load. */
function watchModules() {
  /** @type {any} */
  const Module = require("module");
  const load = Module._load;
  let isWatching = true;
  /** @param {string} request */
  Module._load = function watch(request) {
    const loaded = load.apply(this, arguments);
    if (!isWatching) return loaded;
    if (request === "jest-config") return require("./jest.cjs").wrapConfig(loaded);
    if (typeof loaded === "function" && loaded.name === "Mocha" && loaded.prototype && loaded.prototype.run) {
      isWatching = false;
      if (Module._load === watch) Module._load = load;
      require("./mocha.cjs").install(loaded);
    }
    return loaded;
  };
}

/** node:test makes one stream of events, however the tests were imported and whichever reporters it has. */
function watchEmitters(/** @type {string} */ file) {
  /** @type {any} */
  const Emitter = require("events");
  const init = Emitter.init;
  Emitter.init = function watch() {
    const result = init.apply(this, arguments);
    if (this.constructor && this.constructor.name === "TestsStream") {
      if (Emitter.init === watch) Emitter.init = init;
      require("./node.cjs").listen(this, file);
    }
    return result;
  };
}

if (require("worker_threads").isMainThread) {
  const { file, text } = mainScript();
  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
  const usesNodeTest = /(?:from|require\()\s*["']node:test["']/.test(text);
  restoreShim();
  if (!isTestFile && process.execArgv.includes("--test")) {
    // Each file has a process and a record of its own, unless isolation is off.
    if (/test-isolation[= ]none/.test(process.execArgv.join(" "))) watchEmitters("");
  } else if (/\/node_modules\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/.test(file)) {
    require("./vitest.cjs").install();
  } else if (isTestFile || usesNodeTest) {
    require("./node.cjs").expect(file, { text, isTestFile, usesNodeTest });
    watchEmitters(file);
  } else {
    if (file.includes("/node_modules/") || /mocha|jest|spawn-wrap/.test(text)) watchModules();
    watchEmitters(file);
  }
}
