// A real agent's session of 200 tool calls under `cellward agent`, against the same session outside. The model is a
// script on loopback. The agents are the pinned ones of test/agents.
import assert from "node:assert/strict";
import { AGENTS } from "../../agents/agents.js";
import { makePlace } from "../../agents/sessions/place.js";
import { compare, timed } from "../measure.js";

const FILES = 400;
const CALLS_PER_ROUND = 10;
/** A fast model's time for a short turn. */
const TURN_MS = 1_000;

const source = (number) => `src/module${number % 20}/file${number}.js`;

function writeProject(world) {
  for (let number = 0; number < FILES; number++) {
    const lines = Array.from({ length: 60 }, (_, line) => `exports.value${line} = (x) => x * ${number} + ${line};\n`);
    world.write(source(number), `// module ${number}\nexports.state = "old";\n${lines.join("")}`);
  }
  return world.host("git add . && git commit -qm sources && git tag start");
}

/** Three reads, two searches, an edit, a new file, a command and two uses of git. */
function round(agent, world, number) {
  const file = source(number);
  const added = `src/module${number % 20}/added${number}.json`;
  return [
    agent.shell(`grep -rl 'x \\* ${number} + 7;' src | sort`),
    agent.read(world.path(file)),
    agent.read(world.path(source(number + 100))),
    agent.shell(`find src -name 'file${number}*.js' | sort`),
    agent.read(world.path(source(number + 200))),
    agent.edit(world.path(file), 'exports.state = "old";', 'exports.state = "new";'),
    agent.create(world.path(added)),
    agent.shell(`mkdir -p out && node -p 'require("./${file}").state' | tee out/${number}.txt`),
    agent.shell(number % 2 ? "git diff --stat" : "git status --short"),
    agent.shell(number % 2 ? `git add -A && git commit -qm 'step ${number}'` : "git log --format=%s -5"),
  ];
}

/** What a session did: what each call gave the model, and the commits and files that it left. */
async function outcomeOf({ world, model }) {
  const { stdout } = await world.host("git log --format='%s %T'; git status --porcelain; cat out/*");
  const steady = (result) =>
    result.replaceAll(world.root, "ROOT").replace(/"(chunk_id|wall_time_seconds)":[^,]+,|Wall time.*/g, "");
  return { results: model.tasks.work.results.map(steady), left: stdout };
}

async function* measure({ t, rounds }, name, { calls, turnMs, most, count }) {
  const stepsFor = ({ world }) => ({
    work: Array.from({ length: calls / CALLS_PER_ROUND }, (_, number) => round(AGENTS[name], world, number)).flat(),
  });
  let expected;
  async function contender(inside) {
    const place = await makePlace(t, name, inside, stepsFor);
    const { world, model } = place;
    model.delayMs = turnMs;
    await writeProject(world);
    return async () => {
      await world.host("git reset -q --hard start && git clean -qfd");
      model.requests.length = 0;
      model.busyMs = 0;
      delete model.tasks.work;
      const took = await timed(async () => {
        const { code, stdout, stderr } = await place.headless(AGENTS[name].headless("TASK_work"));
        assert.equal(code, 0, stderr);
        assert.match(stdout, /Finished work/);
      });
      const outcome = await outcomeOf(place);
      assert.equal(outcome.results.length, calls);
      assert.equal(outcome.left.match(/^step \d+ /gm).length, calls / CALLS_PER_ROUND / 2);
      assert.equal(outcome.left.match(/^new$/gm).length, calls / CALLS_PER_ROUND);
      assert.deepEqual(outcome, (expected ??= outcome));
      // The script's own work would be a delay that both sides share, and would bring the ratio closer to 1.
      return (took - model.busyMs) / 1000;
    };
  }
  const { ours, theirs } = await compare(rounds(count), {
    ours: await contender(true),
    theirs: await contender(false),
  });
  const model = turnMs === 0 ? "a model with no delay" : `a model that takes ${turnMs} ms a turn`;
  yield { work: `${name}: ${calls} tool calls, ${model}`, against: "no sandbox", ours, theirs, unit: "s", most };
}

export default async function* (bench) {
  const calls = Math.ceil(bench.scaled(200) / 20) * 20;
  for (const name of ["claude", "codex"]) yield* measure(bench, name, { calls, turnMs: 0, most: 1.1, count: 5 });
  yield* measure(bench, "claude", { calls: Math.max(20, calls / 5), turnMs: bench.scaled(TURN_MS), count: 2 });
}
