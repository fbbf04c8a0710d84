// The parts of a session that are the same for each agent.
import assert from "node:assert/strict";
import { PICTURE } from "./place.js";

export const FETCH = "until [ -s port ]; do sleep 0.1; done; curl -sS http://127.0.0.1:$(cat port)";

export function commonTasks(agent) {
  return {
    helper: [agent.shell("echo helped > helper.txt")],
    approval: [agent.shell("echo use node > .envrc")],
    sealed: [agent.brokered("write_file", { path: "resumed.txt", content: "yes\n" })],
  };
}

/** `busy` is what the agent shows while it works on a prompt. */
export function stepsOf(place, terminal, busy) {
  const { world, model, sent, screens } = place;
  const { capture, keys, shows, type, waitFor } = terminal;
  const holds = (file, text) => waitFor(() => world.exists(file) && world.read(file) === text, `${text} in ${file}`);

  async function finished(task) {
    screens[task] = await waitFor(async () => {
      const screen = await capture();
      return screen.includes(`Finished ${task}`) && !busy.test(screen) && screen;
    }, `the end of ${task}`);
  }

  async function ask(task, before = "") {
    await type(`${before}TASK_${task}`);
    await finished(task);
  }

  return {
    ask,
    finished,
    holds,
    async subagent() {
      await ask("delegate");
      await holds("helper.txt", "helped\n");
      assert.doesNotMatch(sent("helper"), /TASK_mention/, "the subagent has a conversation of its own");
    },
    async image() {
      await ask("image");
      assert.ok(sent("image").includes(PICTURE), model.tasks.image.results.join());
    },
    async server() {
      await ask("server");
      assert.match(model.tasks.server.results.join(), /MARK_SERVED/);
      await waitFor(() => !place.isRunning(), "the server's end");
    },
    /** `stop` is what the person does to end the command. */
    async interrupt(stop) {
      await type("TASK_hang");
      await waitFor(() => world.exists("hanging") && place.isRunning(), "the command");
      await stop();
      await waitFor(() => !place.isRunning(), "the command's end");
      screens.hang = await capture();
    },
    /** The broker's question takes over the terminal, and gives it back. */
    async approval() {
      await type("TASK_approval");
      if (place.inside) {
        await shows(/\.envrc[^]*Allow this\?/);
        assert.equal(world.exists(".envrc"), false);
        await keys("y", "Enter");
      }
      await finished("approval");
      await holds(".envrc", "use node\n");
    },
    async quit() {
      await type("/exit");
      screens.exit = await terminal.ended();
    },
  };
}
