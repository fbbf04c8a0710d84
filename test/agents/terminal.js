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
export const refusedInTerminal = (name) => (name === "codex" ? [/^connect to raw\.githubusercontent\.com/] : []);

/** Starts `cellward agent NAME FLAGS`. */
export async function startInTerminal(world, name, flags, env) {
  const socket = `${world.root}/tmux-${randomUUID()}`;
  const tmux = async (...words) => (await world.start(["tmux", "-S", socket, ...words]).done).stdout;
  const capture = () => tmux("capture-pane", "-p");
  const waitFor = (check, what) =>
    until(check, what).catch(async (error) => assert.fail(`${error.message}, with this screen:\n${await capture()}`));
  const shows = (pattern) => waitFor(async () => pattern.test(await capture()), pattern);
  const keys = (...words) => tmux("send-keys", ...words);

  // Otherwise the first screen would offer the servers that `makeProject` plants.
  if (world.exists(".mcp.json")) await world.cellward(["mcp", "offer", name, "--no"]);

  // In the foreground, so that the server and all in it end with the test.
  const settings = world.write(`${world.root}/tmux.conf`, "set -g remain-on-exit on\n");
  world.start(["tmux", "-u", "-S", socket, "-f", settings, "-D"], { env });
  await until(() => world.exists(socket), "tmux");
  const command = [process.execPath, CELLWARD, "agent", name, ...flags];
  const endingWithTmux = ["setpriv", "--pdeathsig", "KILL", "env", `PATH=${env.PATH}`];
  await tmux("new-session", "-d", "-x", "120", "-y", "40", ...endingWithTmux, ...command);

  /** Trusts the folder where the agent asks, and waits until it takes a prompt. */
  async function ready() {
    const screens = SCREENS[name];
    // Codex draws a field for the prompt before it asks.
    if (screens.trust) await shows(TRUST_DIALOG);
    // A dialog is drawn before it takes keys, so the screen decides which key comes next.
    await waitFor(async () => {
      const screen = await capture();
      if (!TRUST_DIALOG.test(screen)) return screens.ready.test(screen);
      await keys(screens.trust.test(screen) ? "Enter" : "Down");
      await sleep(500);
    }, screens.ready);
  }

  async function type(text) {
    await keys("-l", text);
    await shows(new RegExp(text));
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

  return { keys, shows, waitFor, ready, type, press };
}
