// A small project and a scripted model, with a way to start an agent there: through Cellward, or outside any cell.
import { randomInt } from "node:crypto";
import fs from "node:fs";
import { CELLWARD, makeWorld } from "../../support/world.js";
import { AGENTS, pathWithAgents } from "../agents.js";
import { startModel } from "../scripted-model.js";
import { openTerminal } from "../terminal.js";

export const PICTURE =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const KEY = "made-up-0123456789abcdefghijklmn";

/** It ends by itself, in case a test fails before it is stopped. */
const SERVER = `
const server = require("http").createServer((_, reply) => reply.end("MARK_SERVED"));
server.listen(0, "127.0.0.1", () => require("fs").writeFileSync("port", String(server.address().port)));
setTimeout(process.exit, 300_000);`;

const PROJECT = `
  echo MARK_MENTION > notes.txt; echo one > a.txt; echo port > .gitignore
  echo ${PICTURE} | base64 -d > dot.png
  cat > server.cjs <<'END'${SERVER}\nEND
  for folder in .claude/skills/greet .agents/skills/greet; do
    mkdir -p $folder; printf -- '---\\nname: greet\\ndescription: Greets\\n---\\nMARK_SKILL\\n' > $folder/SKILL.md
  done
  git add . && git commit -qm files`;

/** What a user sets up to reach the model with no questions, as Cellward's presets do. */
const OUTSIDE = {
  claude(world, url) {
    const state = { hasCompletedOnboarding: true, customApiKeyResponses: { approved: [KEY.slice(-20)] } };
    world.write("../.claude.json", JSON.stringify(state));
    world.write("../.claude/settings.json", '{"skipDangerousModePermissionPrompt":true}');
    return {
      flags: (args) => (args.includes("--permission-mode") ? [] : ["--dangerously-skip-permissions"]),
      env: { ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", IS_SANDBOX: "1" },
    };
  },
  codex(world, url) {
    const settings = [
      'model_provider = "own"',
      'approval_policy = "never"',
      'sandbox_mode = "danger-full-access"',
      "check_for_update_on_startup = false",
      "analytics.enabled = false",
      "features.daemon_auto_start = false",
      `model_providers.own = { name = "Own", base_url = "${url}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses" }`,
    ];
    world.write("../.codex/config.toml", settings.join("\n"));
    return { flags: () => [], env: {} };
  },
};

function commandLines() {
  return fs.readdirSync("/proc").flatMap((pid) => {
    try {
      return /^\d+$/.test(pid) ? [fs.readFileSync(`/proc/${pid}/cmdline`, "utf8")] : [];
    } catch {
      return [];
    }
  });
}

/** `tasksFor(place)` gives the model's script. */
export async function makePlace(t, name, inside, tasksFor) {
  const world = await makeWorld(t, { setup: PROJECT });
  const tasks = {};
  const model = await startModel(tasks);
  t.after(model.close);
  const own = inside ? undefined : OUTSIDE[name](world, model.url);
  // Outside, every other request goes to the model's port as to a proxy, which serves none. So nothing leaves loopback.
  const proxy = { HTTPS_PROXY: model.url, HTTP_PROXY: model.url, NO_PROXY: "127.0.0.1" };
  const env = {
    [AGENTS[name].key]: KEY,
    PATH: pathWithAgents(world),
    SHELL: "/bin/bash",
    ...(own && proxy),
    ...own?.env,
  };
  const url = name === "codex" ? `${model.url}/v1` : model.url;
  const command = (args, flags) =>
    own
      ? [name, ...own.flags(args), ...args]
      : [process.execPath, CELLWARD, "agent", name, "--model-url", url, ...flags, "--", ...args];

  const digits = String(randomInt(1e11, 1e12));
  const place = {
    world,
    model,
    inside,
    /** Commands that run until they are stopped. The digits tell their processes from any others on the host. */
    serve: `node server.cjs ${digits}`,
    hang: `touch hanging; sleep 300.${digits}`,
    isRunning: () => commandLines().some((line) => line.includes(digits)),
    /** `flags` are Cellward's. */
    open: (args = [], flags = []) => openTerminal(world, name, command(args, flags), env),
    headless: (args) => world.start(command(args, []), { env }).done,
    /** The latest request of a task, as text. */
    sent: (task) => JSON.stringify(model.tasks[task]?.body) ?? "",
    /** What the terminal showed after each step. */
    screens: {},
  };
  Object.assign(tasks, tasksFor(place));
  return place;
}
