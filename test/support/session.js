import { makeWorld, until } from "./world.js";

/** A shell in a work cell that runs what it is sent, while the test changes its policy. */
export async function session(t, toml, { user, setup, ask = "deny" } = {}) {
  const world = await makeWorld(t, { user, setup });
  const { child, output, done } = world.startCellward(["run", ...world.policy(toml), "--ask", ask, "--", "bash"], {
    keepInput: true,
  });
  let count = 0;
  async function shell(script) {
    const [start, mark] = [output.stdout.length, `<${count++}>`];
    child.stdin.write(`{ ${script}; } 2>/dev/null; echo "${mark}"\n`);
    await until(() => output.stdout.includes(mark), script);
    return output.stdout.slice(start).split(mark)[0].trim();
  }
  async function save(next) {
    const start = output.stderr.length;
    world.policy(next);
    await until(() => /was reloaded|BROKEN/.test(output.stderr.slice(start)), "a reload");
    return output.stderr.slice(start);
  }
  await shell("true");
  const send = (script) => child.stdin.write(`${script}\n`);
  return { world, shell, send, save, output, end: () => (child.stdin.end(), done) };
}
