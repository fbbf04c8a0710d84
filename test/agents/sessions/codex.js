// A person's sessions with Codex.
import assert from "node:assert/strict";
import { AGENTS } from "../agents.js";
import { commonTasks, FETCH, stepsOf } from "./steps.js";

const agent = AGENTS.codex;
const BUSY = /esc to interrupt/;

const call = (tool, args, show = "text") => ["exec", `${show}(await tools.${tool}(${JSON.stringify(args)}))`];

export const tasks = ({ world, serve, hang }) => ({
  ...commonTasks(agent),
  mention: [agent.read("notes.txt")],
  edit: [agent.edit("a.txt", "one", "two")],
  delegate: [
    ["spawn_agent", { task_name: "helper", message: "TASK_helper", fork_turns: "none" }],
    ["wait_agent", {}],
  ],
  image: [call("view_image", { path: world.path("dot.png") }, "image")],
  server: [
    call("exec_command", { cmd: serve, tty: true, yield_time_ms: 250 }),
    agent.shell(FETCH),
    ([started]) => call("write_stdin", { session_id: Number(/"session_id":(\d+)/.exec(started)?.[1]), chars: "\x03" }),
  ],
  hang: [agent.shell(hang)],
  review: [agent.shell("git diff")],
});

export async function session(place) {
  const { world, sent, screens } = place;
  const terminal = await place.open();
  const { capture, keys, press, shows, type } = terminal;
  const steps = stepsOf(place, terminal, BUSY);
  async function complete(start, offered) {
    await keys("-l", start);
    await shows(offered);
    await keys("Tab");
  }
  await terminal.ready();

  // A mention puts in the file's path, and the model reads it.
  await complete("Explain @note", /notes\.txt/);
  await steps.ask("mention");
  assert.match(sent("mention"), /Explain notes\.txt TASK_mention.*MARK_MENTION/);

  await steps.ask("edit");
  await steps.holds("a.txt", "two\n");

  await type("/diff");
  await shows(/│ -one[^]*│ \+two/);
  await keys("Escape");
  await terminal.waitFor(async () => !/esc close/.test(await capture()), "the diff to close");

  // Its rewind takes back the conversation, and leaves the files.
  await press("Escape", /Browsing transcript/);
  await keys("C-t");
  await shows(/Edited a\.txt \(\+1 -1\)\s+1 -one\s+1 \+two/);
  await keys("Enter");
  await shows(/Conversation reverted[^]*› TASK_edit/);
  screens.rewind = await capture();
  assert.equal(world.read("a.txt"), "two\n");
  await keys("C-u");

  await steps.subagent();
  assert.doesNotMatch(sent("delegate"), /TASK_edit/);

  await complete("$gree", /greet .*Greets/);
  await steps.ask("skill");
  assert.match(sent("skill"), /MARK_SKILL/);

  await steps.image();
  await steps.server();
  // An interrupted command goes on in the background, outside a cell too.
  await steps.interrupt(async () => {
    await keys("Escape");
    await shows(/Conversation interrupted/);
    await type("/stop");
  });
  await steps.approval();

  await keys("BTab");
  await shows(/for Plan mode/);
  await steps.ask("plan");
  assert.match(sent("plan"), /Plan Mode/);
  await steps.quit();
}

export async function resume(place, task, flags) {
  const terminal = await place.open(["resume", "--last", `TASK_${task}`], flags);
  const steps = stepsOf(place, terminal, BUSY);
  await terminal.trustUntil(new RegExp(`Finished ${task}`));
  await steps.finished(task);
  await steps.quit();
}

async function review(place) {
  place.world.write("a.txt", "two\n");
  const { code, stdout, stderr } = await place.headless(["review", "TASK_review"]);
  assert.equal(code, 0, stderr);
  assert.match(place.model.tasks.review.results.join(), /-one\\n\+two/);
  assert.match(stdout, /Finished review/);
}

/** Each starts in a new project. */
export const more = { "codex review sees the change": review };
