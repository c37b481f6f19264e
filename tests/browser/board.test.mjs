// The board in a real browser: `npm install --no-package-lock --prefix tests/browser && node --test tests/browser/board.test.mjs`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { play } from "./scene.mjs";
import { Team, launch } from "./stage.mjs";

/** @typedef {import("playwright-core").Page} Page @typedef {import("node:test").TestContext} Test */

const browser = await launch();
const scene = await play();
const { url } = await scene.team.board();
after(async () => {
  scene.team.remove();
  await browser.close();
});

/**
 * Opens a page, and collects its errors, breaches of its policy, and requests that leave its origin.
 * @param {Test} t @param {string} address @param {import("playwright-core").BrowserContextOptions} options
 */
async function visit(t, address, options = {}) {
  const page = await browser.newPage(options);
  t.after(() => page.close());
  /** @type {string[]} */
  const complaints = [];
  page.setDefaultTimeout(60_000);
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  const own = address.startsWith("file:") ? address : new URL(address).origin;
  page.on("request", (request) => request.url().startsWith(own) || complaints.push(request.url()));
  await page.goto(address);
  return { page, complaints };
}

/** @param {Test} t @param {string} [name] */
function found(t, name) {
  const team = Team.found(name);
  t.after(() => team.remove());
  return team;
}

/** @param {Team} team */
function exported(team) {
  team.foil("", "board", "--export", join(team.dir, "board.html"));
  return pathToFileURL(join(team.dir, "board.html")).href;
}

/** @param {Page} page */
const focused = (page) => page.evaluate(() => document.activeElement?.textContent ?? "");

/** What sticks out of the window sideways, whether it scrolls or is clipped. @param {Page} page */
const overhangs = (page) =>
  page.evaluate(() =>
    Array.from(document.querySelectorAll("main *:not(svg *), nav a, .clock"))
      .filter((element) => element.checkVisibility() && element.getBoundingClientRect().right > document.documentElement.clientWidth)
      .map((element) => element.outerHTML.slice(0, 100)),
  );

test("an update keeps focus, selection, scroll and folds", async (t) => {
  const team = found(t);
  const ids = Array.from({ length: 7 }, (_, n) => team.order("rex", `Page ${n}`, `${n}.md`));
  team.foil("rex", "claim", ids[0]);
  const { page, complaints } = await visit(t, (await team.board()).url, { viewport: { width: 800, height: 300 } });
  await page.click("#state-claimed summary");
  await page.click("#latest summary");
  await page.focus(`#row-${ids[2]} a`);
  await page.locator(`#row-${ids[2]} code`).evaluate((code) => getSelection()?.selectAllChildren(code));
  await page.locator(`#row-${ids[2]}`).evaluate((row) => scrollBy(0, row.getBoundingClientRect().top - 100));
  const top = async () => (await page.locator(`#row-${ids[2]}`).boundingBox())?.y ?? NaN;
  const before = await top();

  team.foil("sam", "ask", "-m", "May I deploy?");
  team.order("rex", "A newcomer", "new.md");
  await page.waitForSelector("#work >> text=A newcomer");
  assert.match(await page.title(), /^1 alarm/);
  assert.ok(Math.abs((await top()) - before) <= 1, `the row moved from ${before} to ${await top()}`);
  assert.equal(await focused(page), "Page 2");
  assert.equal(await page.evaluate(() => String(getSelection())), ids[2].slice(0, 10));
  assert.equal(await page.getAttribute("#state-claimed", "open"), null);
  assert.equal(await page.getAttribute("#latest", "open"), "");

  team.foil("rex", "refuse", ids[2], "-m", "Not mine");
  await page.waitForSelector(`#state-halted #row-${ids[2]}`);
  assert.equal(await focused(page), "Page 2", "the focus follows an order to its new state");
  team.foil("ada", "cancel", ids[2], "-m", "Dropped");
  await page.waitForSelector("#state-cancelled");
  assert.match(await focused(page), /^○cancelled/, "and stops at a fold that hides it");
  assert.deepEqual(complaints, []);
});

test("after many updates the page is the one that a fresh load gives", async (t) => {
  const team = found(t);
  const { url: own } = await team.board();
  const { page } = await visit(t, own);
  const fresh = await browser.newPage({ javaScriptEnabled: false });
  t.after(() => fresh.close());
  // Both pages get the same look, since ages and bars change from one to the next.
  let body = await (await fetch(own)).text();
  await page.route(page.url(), (route) => route.fulfill({ body, contentType: "text/html; charset=utf-8" }));
  /** @param {Page} of */
  const outline = (of) => of.$$eval("main, main *", (all) => all.map((one) => [one.localName, one.id, one.getAttribute("class"), one.textContent].join()));
  const id = team.order("rex", "One", "1.md");
  for (const [who, ...args] of [
    ["rex", "claim", id],
    ["rex", "send", "sam", "-m", "Which?"],
    ["rex", "halt", id, "-m", "Stuck"],
    ["ada", "resume", id],
    ["sam", "ask", "-m", "May I?"],
  ]) {
    team.foil(who, ...args);
    body = await (await fetch(own)).text();
    await fresh.setContent(body);
    // The page asks again only once it has shown the last answer.
    await page.waitForRequest(page.url());
    await page.waitForRequest(page.url());
    assert.deepEqual(await outline(page), await outline(fresh), args[0]);
  }
});

test("a server that ends or hangs never looks like health, and the page recovers from a hang", async (t) => {
  const team = found(t);
  const first = await team.board();
  const { page } = await visit(t, first.url);
  const isLive = async () => {
    await page.waitForSelector("[data-link=live]");
    assert.equal((await page.innerText("#alarms h1")).trim(), "✓Nothing is wrong");
    assert.ok((await page.isVisible("#standing")) && !(await page.isVisible("#lost")));
  };
  const isLost = async () => {
    await page.waitForSelector("[role=alert] >> text=/Not live.* state at 2.* UTC/");
    assert.equal(await page.innerText("#alarms h1"), "At the last update: Nothing is wrong");
    assert.match(await page.title(), /^NOT LIVE/);
    assert.ok(!(await page.isVisible("#standing")));
  };
  await isLive();
  first.server.kill("SIGSTOP");
  await isLost();
  first.server.kill("SIGCONT");
  await isLive();
  first.server.kill("SIGKILL");
  await once(first.server, "exit");
  await isLost();
  const second = await team.board(new URL(first.url).port);
  await page.waitForResponse((response) => response.status() === 403);
  await isLost();
  assert.match(await page.innerText("#lost"), /open the new address/);
  await page.goto(second.url);
  await isLive();
});

test("the token opens the board, and reaches no other server on this host", async (t) => {
  const { page } = await visit(t, url);
  await page.waitForSelector("[data-link=live]");
  const neighbour = createServer((request, response) => response.end(JSON.stringify([request.url, request.headers])));
  await once(neighbour.listen(0, "127.0.0.1"), "listening");
  t.after(() => neighbour.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (neighbour.address());
  await page.evaluate((address) => location.assign(address), `http://127.0.0.1:${port}/`);
  await page.waitForSelector("text=user-agent");
  assert.doesNotMatch(await page.innerText("body"), new RegExp(`referer|cookie|${new URL(url).pathname.slice(1)}`));
  await page.goto(new URL(url).origin);
  assert.match(await page.innerText("body"), /^This board needs its token/);
});

test("hostile text stays text, served and exported, and stays in its place on a phone", async (t) => {
  const markup = `"'><img src=x onerror=alert(1)></title></style></svg><script>alert(2)</script>`;
  const nasty = `${markup} \u202egnp \u001b[31m ${"W".repeat(300)}`;
  const team = found(t, "<b id=planted>&amp;");
  const { url: own } = await team.board();
  const { page, complaints } = await visit(t, own, { viewport: { width: 320, height: 640 } });
  const path = "<i onclick=alert(3)>.md";
  const id = team.order("rex", `\`${markup}\``, path, `- \`${markup}\` run: \`cat ./*.md; false\``, `\`${markup}\` ${"W".repeat(300)}`);
  team.foil("rex", "claim", id);
  team.submit("rex", id, { [path]: nasty, [`${"W".repeat(200)}\u202e.txt`]: "x" });
  team.foil("rex", "halt", id, "-m", nasty);
  team.foil("sam", "send", "rex", "--subject", nasty, "-m", nasty);
  team.foil("sam", "ask", "-m", nasty, "--command", markup);
  team.foil("", "engine", "add", "odd", "--command", "cat", "--credential", markup);
  await page.waitForSelector("#engines >> text=odd");

  /** @param {Page} shown */
  const isInert = async (shown) => {
    const text = await shown.innerText("main");
    assert.ok(text.includes("<img src=x onerror=alert(1)>"), text);
    assert.ok(!text.includes("\u202e") && !text.includes("\u001b"));
    assert.equal(await shown.locator("img, i, body script, body style, #planted, [onerror], [onclick]").count(), 0);
    assert.deepEqual(await overhangs(shown), []);
  };
  await isInert(page);
  assert.match(await page.title(), /<b id=planted>&amp;/);
  await page.goto(`${own}/order/${id}`);
  await isInert(page);
  const file = await visit(t, exported(team), { viewport: { width: 320, height: 640 } });
  await isInert(file.page);
  await file.page.click(`#row-${id} a`);
  await isInert(file.page);
  assert.deepEqual([...complaints, ...file.complaints], []);
});

test("the policy would stop markup that got through", async (t) => {
  for (const address of [url, exported(scene.team)]) {
    const { page, complaints } = await visit(t, address);
    const outcome = await page.evaluate(async (elsewhere) => {
      const [script, style] = [document.createElement("script"), document.createElement("style")];
      script.append("document.body.dataset.ran = 'yes'");
      style.append("body { display: none }");
      document.body.append(script, style);
      const fetched = await fetch(elsewhere, { mode: "no-cors" }).then(() => true, () => false);
      return [document.body.dataset.ran, getComputedStyle(document.body).display, fetched];
    }, url.replace("127.0.0.1", "localhost"));
    assert.deepEqual(outcome, [undefined, "block", false], address);
    assert.match(complaints.join(), /Content Security Policy/);
  }
});

test("a site whose name leads to the board is refused, and localhost is not", async (t) => {
  // Chromium itself sends every name under localhost to loopback, so nothing is looked up.
  const { page } = await visit(t, url.replace("127.0.0.1", "other.localhost"));
  assert.match(await page.innerText("body"), /^This board answers only to/);
  await page.goto(url.replace("127.0.0.1", "localhost"));
  assert.match(await page.innerText("h1"), /alarms need someone/);
});

test("the keyboard reaches every control, copies a command, and opens an order", async (t) => {
  const { page, complaints } = await visit(t, url, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.keyboard.press("Tab");
  assert.equal(await focused(page), "Skip to the content");
  await page.keyboard.press("Enter");
  const controls = await page.locator("main :is(a, button, summary):not(svg a):visible").count();
  assert.ok(controls > 15);
  for (let n = 0; n < controls; n++) {
    await page.keyboard.press("Tab");
    const seen = await page.locator("main :is(a, button, summary):not(svg a):visible").nth(n).evaluate((control) => [
      control === document.activeElement,
      getComputedStyle(control).outlineStyle,
      control.getBoundingClientRect().top >= (document.querySelector(".pinned")?.clientHeight ?? Infinity),
    ]);
    assert.deepEqual(seen, [true, "solid", true], `control ${n} has the focus, shows it, and is clear of the bar`);
  }
  await page.locator("#alarms button").first().press("Enter");
  await page.waitForSelector("#said >> text=Copied");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `foil approve ${scene.forced.slice(0, 10)}`);
  await page.press("#state-landed summary", "Enter");
  await page.press(`#row-${scene.attempted} a`, "Enter");
  await page.waitForSelector("h1 >> text=Rebuild the glossary");
  assert.match(await page.innerText("main"), /otto worked on hosted[^]*auth[^]*otto worked on local/);
  assert.deepEqual(complaints, []);
});

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  for (const width of [320, 1280]) {
    test(`${colorScheme} at ${width}px: it fits, passes axe, and no state rests on colour`, async (t) => {
      const { page, complaints } = await visit(t, url, { colorScheme, viewport: { width, height: 700 } });
      for (const path of ["/", `/order/${scene.rejected}`, "/orders/landed/1"]) {
        await page.goto(url + path);
        await page.waitForSelector("[data-link=live]");
        assert.deepEqual(await overhangs(page), [], path);
        const red = await page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)));
        assert.equal(red < 128, colorScheme === "dark");
        for (const badge of await page.locator(".badge:visible").allTextContents()) assert.match(badge, /^[✕!▸✓○]\w/);
        await page.evaluate(axe.source);
        const { violations } = /** @type {import("axe-core").AxeResults} */ (await page.evaluate("axe.run({ preload: false })"));
        assert.deepEqual(violations.map(({ id, nodes }) => `${path} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
      }
      assert.deepEqual(complaints, []);
    });
  }
}

test("the export needs no server and no script, and shows one page at a time", async (t) => {
  const { page, complaints } = await visit(t, exported(scene.team), { javaScriptEnabled: false, offline: true });
  const headings = () => page.locator("h1:visible").allInnerTexts();
  assert.match(await page.innerText(".notice"), /snapshot of 2.*does not update/);
  assert.deepEqual(await headings(), ["✕2 alarms need someone"]);
  await page.click(`#row-${scene.rejected} a`);
  assert.deepEqual(await headings(), ["Regenerate course 936"]);
  assert.match(await page.innerText("main"), /out-of-scope[^]*courses\/938.md\s+\+1 −0/);
  await page.click("nav >> text=Agents");
  assert.deepEqual(await headings(), ["✕2 alarms need someone"]);
  assert.deepEqual(complaints, []);
});
