// A scratch team, its board, and Chromium. FOIL names the binary, and CHROMIUM the browser if it is not on PATH.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = resolve(dirname(fileURLToPath(import.meta.url)), "../..");
const FOIL = resolve(process.env.FOIL ?? join(ROOT, "target/debug/foil"));

export function launch() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = process.env.CHROMIUM ?? folders.map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH: install it, or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export class Team {
  /** @type {import("node:child_process").ChildProcess[]} */
  children = [];

  /** @param {string} dir holds the repository and the home @param {string} name the repository's folder */
  constructor(dir, name) {
    this.dir = dir;
    this.repo = join(dir, name);
    this.options = { cwd: this.repo, env: { PATH: process.env.PATH, HOME: dir, FOIL_HOME: join(dir, "home") } };
  }

  /** `ada` is the operator. */
  static found(name = "courses", agents = "rex,sam,winnie") {
    const team = new Team(mkdtempSync(join(tmpdir(), "board-")), name);
    mkdirSync(team.repo);
    writeFileSync(join(team.dir, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    team.git("init", "-qb", "main");
    team.commit("main", { "README.md": "A project.\n" });
    team.foil("", "init", "--operator", "ada", "--agents", agents);
    return team;
  }

  /** @param {string[]} args */
  git(...args) {
    return execFileSync("git", args, { ...this.options, encoding: "utf8" }).trim();
  }

  /** Commits on a branch that starts from `main`. @param {string} branch @param {Record<string, string>} files */
  commit(branch, files) {
    if (branch !== "main") this.git("switch", "-qC", branch, "main");
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.repo, path)), { recursive: true });
      writeFileSync(join(this.repo, path), content);
    }
    this.git("add", "-A");
    this.git("commit", "-qm", "Work");
    const commit = this.git("rev-parse", "HEAD");
    this.git("switch", "-q", "main");
    return commit;
  }

  /** A red answer is returned, and an error is thrown. @param {string} who @param {string[]} args */
  foil(who, ...args) {
    const ran = spawnSync(FOIL, ["--json", ...(who ? ["--as", who] : []), ...args], { ...this.options, encoding: "utf8" });
    const answer = JSON.parse(ran.stdout);
    if (answer.error && !args.includes("--force")) throw new Error(`foil ${args.join(" ")}: ${ran.stdout}`);
    return answer;
  }

  /**
   * Files an order for one file, and returns its id.
   * @param {string} to @param {string} title @param {string} path @param {string} more further checks and sections
   * @returns {string}
   */
  order(to, title, path, more = "", objective = `${path} is there, and is valid.`) {
    const text = `# ${title}\nObjective: ${objective}\n\nFiles:\n- \`${path}\`\n\nAcceptance:\n- It is there. exists: \`${path}\`\n${more}\n`;
    writeFileSync(join(this.dir, "order.md"), text);
    return this.foil("ada", "order", join(this.dir, "order.md"), ...(to ? ["--to", to] : [])).id;
  }

  /** @param {string} who @param {string} id @param {Record<string, string>} files */
  submit(who, id, files) {
    return this.foil(who, "submit", id, "--commit", this.commit(id, files));
  }

  async board(port = "0") {
    const server = spawn(FOIL, ["board", "--listen", port], { ...this.options, stdio: ["ignore", "ignore", "pipe"] });
    this.children.push(server);
    const [line] = await once(server.stderr, "data");
    const url = /http:\/\/[\d.:]+\/\w+/.exec(String(line))?.[0];
    if (!url) throw new Error(String(line));
    return { server, url };
  }

  stop() {
    for (const child of this.children) child.kill("SIGKILL");
  }

  remove() {
    this.stop();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
