// A command that an agent hands over behaves as one that it starts itself. The same agent outside any cell says how.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeWorld, USERS } from "../../support/world.js";
import { pythonAgent } from "./agent.js";

const COMMANDS = String.raw`
seen["streams"] = run("cat; echo out; echo err >&2; exit 3", input="in\n")
seen["large"] = len(run("head -c 3000000 /dev/zero | tr '\\0' x")[1])
seen["killed"] = run("kill -USR1 $$")[0]
seen["folder"] = run("pwd; umask", cwd="src", umask=0o027)
seen["arguments"] = run([b"printf", b"%q|", b"", b"a b", b"\xff", b"\n"])
seen["name"] = run(["-own-name", "-c", "echo $0"], executable="/bin/sh", env={"PATH": "/usr/bin:/bin"})[1]
seen["variables"] = run("echo $ADDED $LANG.", env={"ADDED": "é", "PATH": os.environ["PATH"], "HOME": os.environ["HOME"]})
seen["script"] = run(["zcat", "-f"], input="plain")
seen["missing"] = run(["no-such-program"])
seen["unreadable"] = run(["/etc/passwd"])
with open("log.txt", "w") as log: run("echo into a file; echo more >> /dev/stdout", stdout=log)
seen["file"] = open("log.txt").read()

reader = Popen(["yes"], stdout=PIPE)
reader.stdout.read(2), reader.stdout.close()
seen["broken pipe"] = reader.wait()

def waiting(script, **options):
    command = Popen(["bash", "-c", script], stdout=PIPE, text=True, start_new_session=True, **options)
    command.stdout.readline()
    return command

command = waiting("trap 'echo caught; exit 7' TERM; sleep 60 >/dev/null & echo; wait")
os.killpg(command.pid, signal.SIGTERM)
seen["signal"] = [command.stdout.read(), command.wait()]

# Its output ends only when the process in the background has gone too.
command = waiting("sleep 600 & echo; wait")
os.killpg(command.pid, signal.SIGKILL)
seen["timeout"] = [command.stdout.read(), command.wait()]

# An agent stops each process of a command, also one in another group. In a cell it sees only the first.
command = waiting("timeout 600 sleep 600 & until pgrep -P $! >/dev/null; do :; done; echo; wait")
for pid in [command.pid, *run(["pgrep", "-s", str(command.pid)])[1].split()]: attempt(lambda: os.kill(int(pid), signal.SIGTERM))
seen["tree"] = [command.stdout.read(), command.wait()]

server = """import socket
s = socket.create_server(("127.0.0.1", 0))
open("port", "w").write(str(s.getsockname()[1]))
while True: s.accept()[0].send(b"served")"""
pid = run("rm -f port; python3 -c '%s' >/dev/null 2>&1 & echo $!" % server)[1].strip()
until(lambda: attempt(lambda: open("port").read()).isdigit())
seen["server"] = [run("cat < /dev/tcp/127.0.0.1/$(cat port)"), run("kill " + pid)]

def in_terminal(script, act):
    child, terminal = pty.fork()
    if child == 0: os.execvp("bash", ["bash", "-c", script])
    text = b""
    while b"ready\r\n" not in text: text += os.read(terminal, 99)
    act(terminal)
    while isinstance(more := attempt(lambda: os.read(terminal, 99)), bytes) and more: text += more
    return [text.decode(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]

import fcntl, termios
resize = lambda terminal: fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 11, 77, 0, 0))
seen["typed"] = in_terminal("echo ready; read -r a < /dev/tty; echo $a > /dev/tty; echo $a > /dev/stderr", lambda t: os.write(t, b"keys\n"))
seen["resized"] = in_terminal("trap 'stty size; exit' WINCH; echo ready; while :; do sleep 0.02; done", resize)
seen["interrupted"] = in_terminal("stty -echo; echo ready; exec sleep 60", lambda t: os.write(t, b"\x03"))
seen["hung up"] = in_terminal("echo ready; exec sleep 60", os.close)
`;

for (const user of USERS)
  test(`streams, exit codes, signals, terminals and background jobs are as outside, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const agent = pythonAgent(world, COMMANDS);
    const expected = await agent.outside();
    assert.deepEqual([expected.streams, expected.server[0][1]], [[3, "in\nout\n", "err\n"], "served"]);
    assert.deepEqual({ ...(await agent.inside()), stderr: "" }, expected);
  });

test("commands go on after one has stopped or killed everything in their cell", async (t) => {
  const body = `
run("kill -STOP $(pgrep -o cell-spawn)")
seen["after a stop"] = run("echo yes")[1]
seen["killer"] = run("kill -KILL -1; sleep 60")[0]
until(lambda: run("echo yes")[1] == "yes\\n")
seen["many"] = [one.wait() for one in [Popen(["sh", "-c", "exit %d" % code]) for code in range(40)]]`;
  const seen = await pythonAgent(await makeWorld(t), body).inside();
  assert.deepEqual([seen["after a stop"], seen.killer, seen.many], ["yes\n", -9, [...Array(40).keys()]]);
});
