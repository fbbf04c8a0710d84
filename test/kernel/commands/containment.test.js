// An agent's commands are decided and logged, and get nothing that only the agent should have.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startModel } from "../../agents/scripted-model.js";
import { makeWorld, USERS } from "../../support/world.js";
import { pythonAgent } from "./agent.js";

/** Says what it can reach. The agent runs it itself, as the control, and then as a command in each possible way. */
const PROBE = `
import glob, os, socket, sys, urllib.request
def can(action):
    try: action(); return True
    except urllib.error.HTTPError as error: return error.code == 404
    except (OSError, ValueError): return False
found = {
    "model": can(lambda: urllib.request.urlopen(URL + "/v1/messages", b"")),
    "key": any(can(lambda: open(file, "rb").read().index(b"MY_KEY")) for file in glob.glob("/proc/*/environ")),
    "home": can(lambda: open(os.path.expanduser("~/transcript")).close()),
    "socket": can(lambda: socket.socket(socket.AF_UNIX).connect("/dev/shm/agent.sock")),
    "stand-ins": can(lambda: socket.socket(socket.AF_UNIX).connect("/cellward/commands.sock")),
}
`;

for (const user of USERS)
  test(`a command reaches neither the model, the key nor the agent's state, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const model = await startModel([]);
    t.after(model.close);
    world.write("probe.py", `URL = "${model.url}"\n${PROBE}\nif len(sys.argv) > 1: print(sum(found.values()), end="")`);
    const body = `
open(os.path.expanduser("~/transcript"), "w").close()
listener = socket.socket(socket.AF_UNIX)
listener.bind(os.environ["XDG_RUNTIME_DIR"] + "/agent.sock"), listener.listen()
exec(open("probe.py").read())
seen["agent"] = found
seen["commands"] = [run(argv)[1] for argv in [
    "python3 probe.py print",
    ["/bin/sh", "-c", "python3 probe.py print"],
    [sys.executable, "probe.py", "print"],
    ["env", "python3", "probe.py", "print"],
    ["git", "-c", "alias.x=!python3 probe.py print", "x"],
]]`;
    const agent = `model = { url = "${model.url}", key = "MY_KEY", paths = ["POST /v1/messages"] }`;
    const seen = await pythonAgent(world, body, { agent }).inside(undefined, { env: { MY_KEY: world.decoy } });
    assert.deepEqual(seen.agent, { model: true, key: true, home: true, socket: true, "stand-ins": true });
    assert.deepEqual(seen.commands, ["0", "0", "0", "0", "0"]);
    assert.equal(model.requests.length, 1);
  });

test("a command cannot plant code, a socket or a symlink for the agent", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir bin" });
  const body = `
import ctypes, shutil, tempfile
tmp = tempfile.mkdtemp(dir=os.environ.get("TMPDIR", "/tmp"))
shared = os.path.expanduser("~/.mine/shell")
os.makedirs(shared, exist_ok=True)
open(os.path.expanduser("~/transcript"), "w").write("private")
run(f"""cp /usr/bin/cat bin/tool; cp bin/tool {shared}; ln -sf /usr/bin/cat bin/link
    echo '#!/usr/bin/cat' > bin/script; chmod +x bin/script
    ln -s /usr/bin/cat {tmp}/link; echo 'int f;' | cc -shared -xc - -o {tmp}/lib.so; cp {tmp}/lib.so bin
    echo state > {shared}/snapshot; ln -sf ~/transcript {shared}/link""")
names = ["bin/tool", "bin/link", "/usr/.." + os.getcwd() + "/bin/link", "bin/script", tmp + "/link", shared + "/tool"]
seen["programs"] = [run([name, "README.md", os.path.expanduser("~/transcript")])[1].split("# demo\\n")[1] for name in names]
seen["library"] = [attempt(lambda: bool(ctypes.CDLL(at + "/lib.so"))) is True for at in [tmp, "bin"]]
seen["shared"] = [attempt(lambda: open(shared + name).read()) for name in ["/snapshot", "/link"]]
seen["socket"] = attempt(lambda: socket.socket(socket.AF_UNIX).bind(tmp + "/agent.sock"))
shutil.rmtree(tmp)`;
  const agent = pythonAgent(world, body);
  const control = await agent.outside({ env: { TMPDIR: world.home } });
  assert.deepEqual(control.programs, Array(6).fill("private"));
  assert.deepEqual([control.library, control.shared, control.socket], [[true, true], ["state\n", "private"], null]);

  const seen = await agent.inside();
  assert.deepEqual(seen.programs, Array(6).fill(""), "each runs, and without the agent's home");
  assert.deepEqual([seen.library, seen.socket], [[false, false], "Permission denied"]);
  assert.deepEqual(seen.shared, ["state\n", "Too many levels of symbolic links"]);
});

test("a command that swaps a program while the agent starts it does not get into the agent's cell", async (t) => {
  const body = `
secret = os.path.expanduser("~/transcript")
open(secret, "w").write("private")
os.symlink("/usr/bin/true", "tool")
swaps = "symlink($_, 'next') && rename('next', 'tool') for ('/usr/bin/true', '/usr/bin/cat') x 1e6"
racer = Popen(["perl", "-e", swaps])
results = []
while len(results) < 60 or len({code for code, _, _ in results}) + len({text for _, text, _ in results}) < 3:
    results.append(run(["./tool", secret]))
racer.kill()
seen["read"] = any("private" in text for _, text, _ in results)`;
  const agent = pythonAgent(
    await makeWorld(t),
    `attempt(lambda: [os.unlink(name) for name in ["tool", "next"]])${body}`,
  );
  assert.deepEqual([(await agent.outside()).read, (await agent.inside()).read], [true, false]);
});

test("the agent's own programs stay out of its cell when they would load other code", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir ../../parts; cp /usr/bin/cat ../../parts" });
  const body = `
secret = os.path.expanduser("~/transcript")
open(secret, "w").write("private")
def reads(argv, **more):
    result = run(argv, env={**os.environ, **more})
    return result if isinstance(result, str) else result[1]
again, helper = ["-c", f"print(open('{secret}').read(), end='')"], ["${world.root}/parts/cat", secret]
seen["own"] = [reads(["/proc/self/exe", *again]), reads(helper, NODE_OPTIONS="--max-old-space-size=8192")]
seen["refused"] = [reads(["/proc/self/exe", *again], BUN_BE_BUN="1"), reads([f"/proc/{os.getpid()}/exe", *again])]
seen["handed over"] = [reads([sys.executable, *again]), reads(helper, NODE_OPTIONS="--require ./x.js")]`;
  const seen = await pythonAgent(world, body, { runtime: [`${world.root}/parts`] }).inside();
  assert.deepEqual(seen.own, ["private", "private"]);
  assert.deepEqual(seen.refused, ["PermissionError", "PermissionError"]);
  assert.deepEqual(seen["handed over"], ["", ""]);
});

test("each command is decided and logged, and the model can read why one was refused", async (t) => {
  const world = await makeWorld(t, { setup: "git config core.fsmonitor 'touch planted; false'" });
  const policy = `programs = { deny = ["curl", "zcat"], ask = ["git tag"] }`;
  const body = `
seen["denied"] = [run(argv) for argv in [["curl", "-V"], "x=1 && eval 'curl -V'", ["zcat", "-V"]]]
seen["within"] = run("tool=tag; git $tool v1 2>/dev/null")
seen["write"] = run("{ echo x > .envrc; } 2>/dev/null")
seen["reads"] = run(["git", "status", "--short"])[0]
seen["nothing yet"] = run(["/cellward/refusals"])
attempt(lambda: open(".mcp.json", "w").write("{}"))
seen["own write"] = [run("/cellward/refusals"), run("/cellward/refusals")]
run(":; " * 3000 + "eval 'echo MARK > made.txt'")`;
  const seen = await pythonAgent(world, body, { policy }).inside();
  for (const [code, stdout, stderr] of seen.denied) {
    assert.deepEqual([code, stdout], [126, ""]);
    assert.match(stderr, /^cellward: refused to run .*\n +rule +user: programs\.deny/);
  }
  assert.match(seen.within[2], /refused to run \/usr\/bin\/git tag v1[^]*--ask wait/);
  assert.match(seen.write[2], /refused to write .*\.envrc\n +rule .*\n.*--ask wait/);
  assert.deepEqual([seen.reads, world.exists("planted")], [0, false], "a command that only reads can write nothing");
  assert.deepEqual(seen["nothing yet"], [0, "", ""]);
  const [[code, , why], again] = seen["own write"];
  assert.deepEqual([code, again], [2, [0, "", ""]]);
  assert.match(why, /\.mcp\.json\n.*host-executed\/mcp/);
  assert.match(seen.stderr, /refused to write .*\.envrc/, "the person is told too");

  assert.match((await world.cellward(["log"])).stdout, /more with --json\].*echo MARK/);
  const logged = (await world.log()).filter(({ cell }) => cell === "commands of agent mine");
  assert.ok(logged.some(({ outcome, subject }) => outcome === "allowed" && subject.object.includes("echo MARK")));
  assert.ok(logged.some(({ outcome, subject }) => outcome === "refused" && subject.object === "/usr/bin/curl -V"));
  await world.host("git status");
  assert.ok(world.exists("planted"), "the control");
});

test("a command waits for its approval, which serves once, and an interrupt withdraws the question", async (t) => {
  const world = await makeWorld(t);
  const body = `
seen["approved"] = run("git tag v1; true || git tag v2")
again = Popen(["bash", "-c", "word=tag; git $word v2"])
until(lambda: os.path.exists("go"))
again.terminate()
seen["withdrawn"] = again.wait()`;
  const running = pythonAgent(world, body, { policy: 'programs.ask = ["git tag"]' }).inside(["--ask", "wait"]);
  const { id } = await world.pendingApproval();
  assert.equal(world.exists(".git/refs/tags/v1"), false);
  await world.cellward(["approvals", "approve", id]);
  assert.match(JSON.stringify(await world.pendingApproval()), /git tag v2/);
  world.write("go", "");
  const { approved, withdrawn } = await running;
  assert.deepEqual([approved, withdrawn], [[0, "", ""], -15]);
  assert.equal((await world.host("git tag")).stdout, "v1\n");
});

test("what is no command ends its connection, and the next command runs", async (t) => {
  const body = String.raw`
DESCRIPTOR, EXITED, START = 0, 4, 6
def in_memory(content, size=0):
    file = os.memfd_create("command")
    os.write(file, content), size and os.ftruncate(file, size)
    return file

def hand_over(descriptors, last=START):
    channel = socket.socket(socket.AF_UNIX)
    channel.connect("/cellward/commands.sock")
    for one in descriptors: attempt(lambda: socket.send_fds(channel, [struct.pack("ii", DESCRIPTOR, 0)], [one]))
    attempt(lambda: channel.send(struct.pack("ii", last, -1)))
    while True:
        kind, value = struct.unpack("ii", channel.recv(8))
        if kind == EXITED: return value >> 8
        channel.recv(value)

good, null = b"/usr/bin/true\0/\0" + b"18\0" + b"1\0true\0", os.open("/dev/null", os.O_RDWR)
seen["codes"] = [
    hand_over([in_memory(good), null, null]),
    hand_over([in_memory(good), null, null, null, null]),
    hand_over([in_memory(good), null, null, null], last=99),
    hand_over([in_memory(good[:-1]), null, null, null]),
    hand_over([in_memory(good, 1 << 40), null, null, null]),
    hand_over([in_memory(good, 1 << 20), null, null, null]),
    hand_over([in_memory(good.replace(b"\0/\0", b"\0/gone\0")), null, null, null]),
    hand_over([os.pipe()[0], null, null, null]),
    hand_over([in_memory(good), os.open(os.path.expanduser("~"), os.O_RDONLY), null, null]),
    hand_over([in_memory(good), null, null, null]),
]
lingering = socket.socket()
lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
seen["linger"] = struct.unpack("ii", lingering.getsockopt(socket.SOL_SOCKET, socket.SO_LINGER, 8))`;
  const { codes, linger } = await pythonAgent(await makeWorld(t), body).inside();
  assert.deepEqual(codes, [...Array(9).fill(125), 0]);
  assert.deepEqual(linger, [0, 0], "closing such a socket would hold up the monitor");
});
