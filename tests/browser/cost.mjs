// What the board costs on ledgers that `grow` made, and how soon it shows a change: `benches/run board`.
// Each argument is a folder with a `repo` and a `home`. It exits 1 if an update took more than 2 seconds.

import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Team, launch } from "./stage.mjs";

const [ROUNDS, UPDATES, IDLE_MS, AIM_MS] = [50, 30, 20_000, 2000];

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** @param {() => unknown} work */
async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The bytes of a page as a browser gets it. @param {string} url @returns {Promise<number>} */
function download(url) {
  return new Promise((done, fail) => {
    get(url, { headers: { "accept-encoding": "gzip" } }, async (reply) => {
      const bytes = Buffer.concat(await reply.toArray()).length;
      if (reply.statusCode === 200) done(bytes);
      else fail(new Error(`${url}: ${reply.statusCode}`));
    }).on("error", fail);
  });
}

/** @param {number | undefined} pid */
function usage(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  const peak = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return { cpuMs: (Number(fields[11]) + Number(fields[12])) * 10, peakMib: Number(peak) / 1024 };
}

const browser = await launch();
const teams = process.argv.slice(2).map((dir) => new Team(resolve(dir), "repo"));
/** @type {Record<string, number[]>} */
const table = {};
/** @param {string} row @param {number} value */
const note = (row, value) => (table[row] ??= []).push(Number(value.toFixed(1)));
try {
  const boards = await Promise.all(teams.map((team) => team.board()));
  const ids = teams.map((team) => team.foil("ada", "ready").items[0].id);
  /** @type {Record<string, (n: number) => unknown>} */
  const steps = {
    "front page, ms": (n) => download(boards[n].url),
    "an order's page, ms": (n) => download(`${boards[n].url}/order/${ids[n]}`),
    "foil status, ms": (n) => teams[n].foil("ada", "status"),
  };
  for (const [row, step] of Object.entries(steps)) {
    const times = teams.map(() => /** @type {number[]} */ ([]));
    for (let round = 0; round < ROUNDS; round++) for (const n of teams.keys()) times[n].push(await timed(() => step(n)));
    for (const list of times) note(row, median(list));
  }
  for (const [n, team] of teams.entries()) {
    const [{ url, server }, page, status] = [boards[n], await browser.newPage(), team.foil("ada", "status")];
    note("orders", Object.values(status.orders).reduce((sum, count) => sum + count, 0));
    note("alarms", status.alarms_total);
    note("front page as sent, KiB", (await download(url)) / 1024);
    note("load in Chromium, ms", await timed(() => page.goto(url)));
    const session = await page.context().newCDPSession(page);
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const busy = async () => (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN;
    const [before, busyBefore] = [usage(server.pid), await busy()];
    await sleep(IDLE_MS);
    note("server with one tab, % of a core", (100 * (usage(server.pid).cpuMs - before.cpuMs)) / IDLE_MS);
    note("the tab's main thread, % of a core", (100_000 * ((await busy()) - busyBefore)) / IDLE_MS);
    const delays = [];
    for (let update = 0; update < UPDATES; update++) {
      // The pauses spread the writes over the page's cycle.
      await sleep((update * 1000) / UPDATES);
      const start = performance.now();
      const { id } = team.foil("rex", "ask", "-m", "May I?");
      await page.waitForFunction((short) => document.getElementById("alarms")?.textContent?.includes(short), id.slice(0, 10), { polling: 10 });
      delays.push(performance.now() - start);
      team.foil("rex", "cancel", id, "-m", "No need");
    }
    note("update, median ms", median(delays));
    note("update, worst ms", Math.max(...delays));
    note("server's peak memory, MiB", usage(server.pid).peakMib);
    note("export, ms", await timed(() => note("export, KiB", team.foil("", "board", "--export", join(team.dir, "board.html")).bytes / 1024)));
    await page.close();
  }
} finally {
  await browser.close();
  for (const team of teams) team.stop();
}
console.table(table);
process.exitCode = table["update, worst ms"].every((worst) => worst <= AIM_MS) ? 0 : 1;
