// An agent with its own tools that is a Python script, since Python can make terminals and pass descriptors.
const PRELUDE = `
import json, os, pty, signal, socket, struct, subprocess, sys, time
from subprocess import PIPE, STDOUT, Popen
seen = {}

def run(argv, **options):
    argv = ["bash", "-c", argv] if isinstance(argv, str) else argv
    try:
        done = subprocess.run(argv, stdout=options.pop("stdout", PIPE), stderr=PIPE, text=True, **options)
        return [done.returncode, done.stdout, done.stderr]
    except OSError as error:
        return type(error).__name__

def attempt(action):
    try:
        return action()
    except OSError as error:
        return error.strerror

def until(condition):
    while not condition(): time.sleep(0.01)
`;

/** `body` fills the table `seen`. `agent` goes on in the agent's table, and `policy` comes before it. */
export function pythonAgent(world, body, { policy = "", agent = "", runtime = [] } = {}) {
  const script = world.write(`${world.root}/agent.py`, `${PRELUDE}\n${body}\nprint(json.dumps(seen))\n`);
  const flags = world.policy(`${policy}
    [agents.mine]
    command = ["/usr/bin/python3", "${script}"]
    runtime = ${JSON.stringify([script, ...runtime])}
    own_tools.shared = ["~/.mine/shell"]
    ${agent}`);
  const seenBy = async ({ done }) => {
    const { code, stdout, stderr } = await done;
    if (code !== 0) throw new Error(`the agent ended with ${code}: ${stderr}`);
    return { ...JSON.parse(stdout), stderr };
  };
  return {
    /** The promise also has the `output` so far. */
    inside(more = ["--ask", "deny"], options) {
      const started = world.startCellward(["agent", "mine", ...flags, ...more], options);
      return Object.assign(seenBy(started), { output: started.output });
    },
    outside: (options) => seenBy(world.start(["/usr/bin/python3", script], options)),
  };
}
