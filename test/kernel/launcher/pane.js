// A user's terminal: a tmux pane with an interactive shell.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { until } from "../../support/world.js";

export async function openPane(t, world) {
  const options = { env: world.env, cwd: world.workspace, ...world.user.ids, encoding: "utf8" };
  const tmux = (...words) => execFileSync("tmux", ["-S", `${world.root}/tmux`, "-f", "/dev/null", ...words], options);
  const server = Number(tmux("new", "-dP", "-F#{pid}", "-x80", "-y24", "env", "PS1=ready>", "bash", "--norc"));
  t.after(() => process.kill(server));
  const pane = {
    tmux,
    screen: (...flags) => tmux("capture-pane", "-p", ...flags),
    state: (format) => tmux("display", "-p", format).trim(),
    press: (...keys) => tmux("send-keys", ...keys),
    enter: (line) => tmux("send-keys", "-l", `${line}\r`),
    shows: (pattern) =>
      until(() => pattern.test(pane.screen()), pattern).catch(() => assert.match(pane.screen(), pattern)),
    /** `line` is the command line around the cell, which is written as CELL. */
    run(script, line = "CELL", options = {}) {
      const json = JSON.stringify({ questions: "../question", ...options });
      world.write("script", script);
      pane.enter(`clear; ${line.replace("CELL", `$RELAYED '. ./script' '${json}'`)}`);
    },
    ask: (text) => fs.renameSync(world.write("../draft", text), world.path("../question")),
    async answer() {
      const answer = await until(
        () => world.exists("../question.answer") && world.read("../question.answer"),
        "an answer",
      );
      fs.rmSync(world.path("../question.answer"));
      return answer.trim();
    },
  };
  await pane.shows(/ready>/);
  return pane;
}
