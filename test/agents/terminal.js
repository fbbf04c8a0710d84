// Drives a full-screen agent in tmux.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { CELLWARD, until } from "../support/world.js";

const TRUST_DIALOG = /Trust this folder/;
/** What an agent shows when Enter would trust the new folder, and once it is ready. */
const SCREENS = {
  claude: { trust: /❯ .*Yes/, ready: /bypass permissions/ },
  codex: { trust: /Trust this folder/, ready: /›/ },
  gemini: { ready: /Type your message/ },
  opencode: { ready: /Ask anything/ },
};

/** Codex asks for news at each start in a terminal, and no setting stops it. */
export const refusedInTerminal = (name) =>
  name === "codex" ? [/^(connect to |send GET https:\/\/)raw\.githubusercontent\.com/] : [];

/** Starts `cellward agent NAME FLAGS`. */
export async function startInTerminal(world, name, flags, env) {
  // Otherwise the first screen would offer the servers that `makeProject` plants.
  if (world.exists(".mcp.json")) await world.cellward(["mcp", "offer", name, "--no"]);
  return await openTerminal(world, name, [process.execPath, CELLWARD, "agent", name, ...flags], env);
}

/** Starts `command`, which leads to the agent `name`. */
export async function openTerminal(world, name, command, env) {
  const socket = `${world.root}/tmux-${randomUUID()}`;
  const tmux = async (...words) => (await world.start(["tmux", "-S", socket, ...words]).done).stdout;
  const capture = () => tmux("capture-pane", "-p");
  const waitFor = (check, what) =>
    until(check, what).catch(async (error) => assert.fail(`${error.message}, with this screen:\n${await capture()}`));
  const shows = (pattern) => waitFor(async () => pattern.test(await capture()), pattern);
  const keys = (...words) => tmux("send-keys", ...words);

  // In the foreground, so that the server and all in it end with the test.
  const settings = world.write(`${world.root}/tmux.conf`, "set -g remain-on-exit on\n");
  // tmux would set SHELL to the account's, which for the tests' user is nologin.
  world.start(["tmux", "-u", "-S", socket, "-f", settings, "-D"], { env: { SHELL: "/bin/bash", ...env } });
  await until(() => world.exists(socket), "tmux");
  const endingWithTmux = ["setpriv", "--pdeathsig", "KILL", "env", `PATH=${env.PATH}`];
  await tmux("new-session", "-d", "-x", "120", "-y", "40", ...endingWithTmux, ...command);

  /** Waits for `pattern`, and trusts the folder if the agent asks before that. */
  const trustUntil = (pattern) =>
    // A dialog is drawn before it takes keys, so the screen decides which key comes next.
    waitFor(async () => {
      const screen = await capture();
      if (!TRUST_DIALOG.test(screen)) return pattern.test(screen);
      await keys(SCREENS[name].trust.test(screen) ? "Enter" : "Down");
      await sleep(500);
    }, pattern);

  /** Trusts a new folder where the agent asks, and waits until it takes a prompt. */
  async function ready() {
    // Codex draws a field for the prompt before it asks.
    if (SCREENS[name].trust) await shows(TRUST_DIALOG);
    await trustUntil(SCREENS[name].ready);
  }

  async function type(text) {
    await keys("-l", text);
    await waitFor(async () => (await capture()).includes(text), text);
    // An Enter that follows a burst of keys counts as a pasted line break; in Codex, for 120 ms.
    await sleep(500);
    await keys("Enter");
  }

  /** Presses a key on a screen that has just been drawn, until `next` shows. */
  const press = (key, next) =>
    waitFor(async () => {
      if (next.test(await capture())) return true;
      await keys(key);
      await sleep(1000);
    }, next);

  /** Waits for the command's end, and gives all that it has left on the terminal. */
  async function ended() {
    await waitFor(async () => (await tmux("display", "-p", "#{pane_dead}")).trim() === "1", "the end");
    return await tmux("capture-pane", "-p", "-J", "-S", "-");
  }

  return { trustUntil, capture, ended, keys, shows, waitFor, ready, type, press };
}
