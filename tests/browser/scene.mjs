// A team in the middle of its work, with something in every part of the board. All of it is done by real commands.

import { setTimeout as sleep } from "node:timers/promises";
import { Team } from "./stage.mjs";

/** @param {string} path */
const checks = (path) => `- It uses the new template. run: \`grep -H template ${path}; grep -q 'template: v2' ${path}\`\n- Nothing else broke. keep: \`test -s README.md\`\n`;

/** @param {number} pauseMs between steps, to spread them over the timeline */
export async function play(pauseMs = 0) {
  const team = Team.found("courses", "rex,sam,winnie,otto");
  /** @param {string} who @param {string} title @param {string} path */
  const begin = async (who, title, path, more = "") => {
    const id = team.order(who, title, path, checks(path) + more);
    team.foil(who, "claim", id);
    await sleep(pauseMs);
    return id;
  };
  const revoked = "echo 'API Error: 401 invalid x-api-key' >&2; exit 1";
  const working = "echo 'template: v2' > glossary.md; echo 'Rebuilt the glossary.'";
  team.foil("", "engine", "add", "hosted", "--credential", "team-key", "--command", revoked);
  team.foil("", "engine", "add", "local", "--credential", "on-site", "--command", working);
  team.foil("", "engine", "assign", "otto", "hosted", "local");

  const landed = await begin("rex", "Regenerate course 935", "courses/935.md");
  const forced = await begin("sam", "Move the quizzes to the new format", "quizzes.md");
  const reviewed = await begin("winnie", "Rewrite the enrolment page", "enrol.md", "\nReview: rex");
  team.submit("rex", landed, { "courses/935.md": "template: v2\n" });
  team.foil("rex", "land", landed);
  const rejected = await begin("rex", "Regenerate course 936", "courses/936.md");
  team.submit("sam", forced, { "quizzes.md": "template: v1\n" });
  await sleep(pauseMs);
  const attempted = team.order("otto", "Rebuild the glossary", "glossary.md", checks("glossary.md"));
  team.foil("", "run", "--once", "--land");
  team.submit("winnie", reviewed, { "enrol.md": "template: v2\n" });
  team.foil("sam", "submit", forced, "--commit", forced, "--force", "the check is probably flaky");
  const claimed = await begin("winnie", "Fix the links in the catalogue", "catalogue.md");
  team.submit("rex", rejected, { "courses/936.md": "template: v1\n", "courses/938.md": "Stray.\n" });
  team.order("sam", "Publish the spring term", "spring.md", `${checks("spring.md")}\nAfter: ${rejected}`);
  await sleep(pauseMs);
  return { team, forced, rejected, attempted, claimed };
}
