// A person's sessions with Claude Code.
import assert from "node:assert/strict";
import { AGENTS } from "../agents.js";
import { commonTasks, FETCH, stepsOf } from "./steps.js";

const agent = AGENTS.claude;
const BUSY = /esc to interrupt/;

export const tasks = ({ world, serve, hang }) => ({
  ...commonTasks(agent),
  edit: [agent.read(world.path("a.txt")), agent.edit(world.path("a.txt"), "one", "two")],
  delegate: [["Agent", { description: "Help", prompt: "TASK_helper" }]],
  skill: [["Skill", { skill: "greet" }]],
  image: [agent.read(world.path("dot.png"))],
  server: [
    ["Bash", { command: serve, run_in_background: true }],
    agent.shell(FETCH),
    ["ToolSearch", { query: "select:TaskStop" }],
    ([started]) => ["TaskStop", { task_id: /ID: (\w+)/.exec(started)?.[1] }],
  ],
  hang: [agent.shell(hang)],
  change: [["Write", { file_path: world.path("planned.txt"), content: "x\n" }]],
  worktree: [agent.shell("echo x > made.txt && git add made.txt && git commit -qm made && git branch --show-current")],
});

export async function session(place) {
  const { sent, screens } = place;
  const terminal = await place.open();
  const { capture, keys, press, shows, type } = terminal;
  const steps = stepsOf(place, terminal, BUSY);
  await terminal.ready();

  await steps.ask("mention", "Explain @notes.txt ");
  assert.match(sent("mention"), /MARK_MENTION/);

  await steps.ask("edit");
  assert.match(screens.edit, /Update\(a\.txt\)[^]*1 -one\s+1 \+two/);
  await steps.holds("a.txt", "two\n");

  await type("/diff");
  await shows(/1 file changed \+1 -1[^]*│ 1 \+two/);
  await type("/diff");
  await shows(/Diff panel hidden/);

  await type("/rewind");
  await shows(/a\.txt \+1 -1/);
  await press("Up", /❯ TASK_edit\s+a\.txt/);
  await press("Enter", /❯ 1\. Restore code and conversation/);
  await press("Enter", /─\n❯\sTASK_edit/);
  await steps.holds("a.txt", "one\n");
  screens.rewind = await capture();
  await keys("C-u");

  await steps.subagent();
  await shows(/Agent "Help" finished/);
  assert.doesNotMatch(sent("delegate"), /TASK_edit/);

  await steps.ask("skill");
  assert.match(sent("skill"), /MARK_SKILL/);

  await steps.image();
  await steps.server();
  await steps.interrupt(async () => {
    await keys("C-c");
    await shows(/Interrupted/);
  });
  await steps.approval();

  await type("/plan");
  await shows(/plan mode on/);
  await steps.ask("plan");
  assert.match(sent("plan"), /Plan mode is active/);
  await steps.quit();
}

/** It gets a prompt on its command line, which it sends at the first moment, when its tools may not be connected. */
export async function resume(place, task, flags) {
  const terminal = await place.open(["--continue", `TASK_${task}`], flags);
  const steps = stepsOf(place, terminal, BUSY);
  await terminal.trustUntil(new RegExp(`Finished ${task}`));
  await steps.finished(task);
  await steps.quit();
}

async function planFromTheStart(place) {
  const terminal = await place.open(["--permission-mode", "plan"]);
  await terminal.trustUntil(/plan mode on/);
  await terminal.type("TASK_change");
  await terminal.waitFor(
    async () => /Finished change|1\. Yes/.test(await terminal.capture()),
    "a refusal or a question",
  );
  assert.match(place.sent("change"), /Plan mode is active/);
  assert.equal(place.world.exists("planned.txt"), false);
}

async function worktree({ world, model, headless }) {
  await world.host(`mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; echo notes > CLAUDE.md
    git add . && git commit -qm protected; echo {} > .claude/settings.local.json`);
  const { code, stderr } = await headless(["-w", "side", "-p", "TASK_worktree"]);
  assert.equal(code, 0, stderr);
  // Nobody can be asked here, so a question would be a refusal.
  assert.doesNotMatch(stderr, /refused/);
  assert.equal(world.read(".claude/worktrees/side/CLAUDE.md"), "notes\n");
  assert.match(model.tasks.worktree.results.join(), /worktree-side/);
  assert.equal((await world.host("git show worktree-side:made.txt")).stdout, "x\n");
  assert.equal(world.exists("made.txt"), false);
}

/** Each starts in a new project. */
export const more = {
  "Claude Code that starts in plan mode changes no file": planFromTheStart,
  "claude -w commits in a worktree of its own": worktree,
};
