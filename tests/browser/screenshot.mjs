// Makes docs/board.png: `node tests/browser/screenshot.mjs`, after `cargo build`. It needs pngquant.
// Given a folder, it saves every kind of page there instead, in both themes and widths, to be looked at.

import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { play } from "./scene.mjs";
import { ROOT, Team, launch } from "./stage.mjs";

const folder = process.argv[2] && resolve(process.argv[2]);
const { team, rejected } = await play(folder ? 3000 : 6000);
const [calm, browser] = [Team.found(), await launch()];
try {
  const [{ url, server }, page] = [await team.board(), await browser.newPage({ viewport: { width: 1200, height: 800 } })];
  /** @param {string} address @param {string} path */
  const shoot = async (address, path) => {
    await page.goto(address);
    if (address.startsWith("http")) await page.waitForSelector("[data-link=live]");
    await page.screenshot({ path, fullPage: true });
  };
  if (folder) {
    team.foil("", "board", "--export", join(folder, "export.html"));
    const pages = {
      front: url,
      order: `${url}/order/${rejected}`,
      calm: (await calm.board()).url,
      export: pathToFileURL(join(folder, "export.html")).href,
    };
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      for (const width of [375, 1280]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 700 });
        for (const [name, address] of Object.entries(pages)) await shoot(address, join(folder, `${name}-${colorScheme}-${width}.png`));
      }
    }
    await page.goto(url);
    server.kill();
    await page.waitForSelector("[data-link=lost]");
    await page.screenshot({ path: join(folder, "lost.png") });
  } else {
    const path = join(ROOT, "docs/board.png");
    team.foil("", "watch", "--once", "--exec", "true");
    await shoot(url, path);
    execFileSync("pngquant", ["--force", "--strip", "--nofs", "--output", path, "128", path]);
  }
} finally {
  await browser.close();
  team.remove();
  calm.remove();
}
