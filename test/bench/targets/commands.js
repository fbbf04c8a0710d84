import { pythonAgent } from "../../kernel/commands/agent.js";
import { compare } from "../measure.js";

// The agent times its own commands, as it would wait for them.
const AGENT = `
def milliseconds(argv, count):
    start = time.perf_counter()
    for _ in range(count): assert run(argv)[0] == 0
    return (time.perf_counter() - start) * 1000 / count
seen["first"] = milliseconds("true", 1)
seen["shell"] = milliseconds("true", 100)
# Codex puts this much before each command.
seen["wrapped"] = milliseconds('if [ -n "$A" ]; then export A="$B"; else unset A; fi\\n' * 300 + "true", 100)
milliseconds(["git", "rev-parse", "HEAD"], 1)
seen["reading"] = milliseconds(["git", "rev-parse", "HEAD"], 100)`;

const ROWS = {
  shell: "An agent's `bash -c true`",
  wrapped: "The same after 16 KB of shell text",
  reading: "An agent's `git rev-parse`",
  first: "An agent's first command, which starts the command cell",
};

export default async function* ({ newWorld, rounds }) {
  const agent = pythonAgent(await newWorld(), AGENT);
  for (const [name, work] of Object.entries(ROWS)) {
    const { ours, theirs } = await compare(rounds(7), {
      ours: async () => (await agent.inside())[name],
      theirs: async () => (await agent.outside())[name],
    });
    yield { work, against: "no sandbox", ours, theirs };
    const added = { median: ours.median - theirs.median, spread: ours.spread };
    yield { work: "What handing it over adds", ours: added, most: 20 };
  }
}
