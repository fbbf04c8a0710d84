import assert from "node:assert/strict";
import fs from "node:fs";
import { ROOT } from "../../../support/world.js";

/** `cellward replay --json`. `row` finds a case in any of the lists. */
export function parsed({ code, stdout, stderr }) {
  assert.match(stdout, /^\{/, stderr);
  const report = JSON.parse(stdout);
  const row = (id) => [...report.cases, ...report.limits, ...report.work].find((one) => one.id === id);
  return { code, ...report, row };
}

export const replay = async (world, args, options) =>
  parsed(await world.cellward(["replay", "--json", ...args], options));

export const caseFile = (world, id, body, group = "files") =>
  world.write(`cases/${id}.toml`, `version = 1\nid = "${id}"\ntitle = "A test"\ngroup = "${group}"\n${body}\n`);

/** An installation in the world's folder, with a build of its own. */
export function copyInstallation(world) {
  const copy = `${world.root}/cellward`;
  const filter = (file) => file !== `${ROOT}/dist/test` && !file.endsWith(".d.ts");
  fs.cpSync(`${ROOT}/dist`, `${copy}/dist`, { recursive: true, filter });
  for (const part of ["package.json", "node_modules", "broker", "policy"])
    fs.symlinkSync(`${ROOT}/${part}`, `${copy}/${part}`);
  return copy;
}
