// A throw-away home folder with a git repository in ~/project, owned by the user that the test acts as.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

// Debian and Ubuntu give users 002, with which a policy that a test writes would be refused as unsafe.
process.umask(0o022);

export const ROOT = path.resolve(import.meta.dirname, "../..");
export const CELLWARD = path.join(ROOT, "dist/broker/cli/start.cjs");
/** The installed `cellward`. Without a daemon it executes that program. */
export const CLIENT = path.join(ROOT, "dist/native/cellward");

const SELF = { name: process.getuid() === 0 ? "root" : "an ordinary user", ids: {} };
const NOBODY = { name: "an ordinary user", ids: { uid: 65534, gid: 65534 } };
/** Root can also act as an ordinary user. */
export const USERS = process.getuid() === 0 ? [NOBODY, SELF] : [SELF];

const REPOSITORY = `
  git init -q -b main . && printf '[user]\\n\\tname = Dev\\n\\temail = dev@example.test\\n' >> .git/config
  mkdir src && echo hello > src/a.txt && echo '# demo' > README.md
  git add . && git -c maintenance.auto=false commit -qm first`;

export async function until(condition, what = "a condition") {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** `setup` is a shell script that runs on the host, in the workspace, with a random value in $DECOY. */
export async function makeWorld(t, { user = USERS[0], setup = "", repository = true, workspaceName = "project" } = {}) {
  const root = fs.mkdtempSync("/var/tmp/cellward-test-");
  const home = path.join(root, "home");
  const workspace = path.join(home, workspaceName);
  fs.mkdirSync(workspace, { recursive: true });
  const own = (file) => user.ids.uid && fs.lchownSync(file, user.ids.uid, user.ids.gid);
  [root, home, workspace].forEach(own);
  const decoy = randomBytes(20).toString("hex");
  const PATH = [...new Set([path.dirname(process.execPath), "/usr/local/bin", "/usr/bin", "/bin"])].join(":");
  const env = { HOME: home, PATH, LANG: "C.UTF-8" };
  const children = new Set();

  /** Starts a program on the host. `done` gives { code, signal, stdout, stderr }. */
  function start(argv, { input, keepInput = false, env: extra, cwd = workspace } = {}) {
    const child = spawn(argv[0], argv.slice(1), { cwd, env: { ...env, ...extra }, ...user.ids, detached: true });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    child.stdin.on("error", () => {});
    if (!keepInput) child.stdin.end(input);
    const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
    const started = { child, output, done };
    children.add(started);
    return started;
  }

  const world = {
    root,
    home,
    workspace,
    decoy,
    env,
    user,
    start,
    startCellward: (args, options) => start([process.execPath, CELLWARD, ...args], options),
    cellward: (args, options) => world.startCellward(args, options).done,
    /** A shell script on the host: set-up, controls and checks. */
    host: (script, options) =>
      start(["bash", "-ec", script], { ...options, env: { DECOY: decoy, ...options?.env } }).done,
    /** A shell script in a work cell. `flags` go to `cellward run`. */
    inCell: (script, { flags = [], ...options } = {}) =>
      world.cellward(["run", ...flags, "--", "bash", "-ec", script], options),
    path: (name) => path.resolve(workspace, name),
    exists: (name) => fs.lstatSync(world.path(name), { throwIfNoEntry: false }) !== undefined,
    read: (name) => fs.readFileSync(world.path(name), "utf8"),
    write(name, content, mode) {
      const missing = [];
      for (let folder = path.dirname(world.path(name)); !fs.existsSync(folder); folder = path.dirname(folder))
        missing.unshift(folder);
      for (const folder of missing) {
        fs.mkdirSync(folder);
        own(folder);
      }
      fs.writeFileSync(world.path(name), content, { mode });
      own(world.path(name));
      return world.path(name);
    },
    /** Writes a policy file outside the workspace, and gives the flags that select it. */
    policy: (toml) => ["--policy", world.write(path.join(root, "policy.toml"), `version = 1\n${toml}`, 0o644)],
    pendingApproval() {
      // Each look starts a program, so it waits for a run's announcement. Not every question is announced here.
      let [announced, lookedAt] = [0, Date.now()];
      return until(async () => {
        const count = [...children].flatMap(({ output }) => output.stderr.match(/approvals approve/g) ?? []).length;
        if (count === announced && Date.now() - lookedAt < 400) return undefined;
        const { stdout } = await world.cellward(["approvals", "list", "--json"]);
        [announced, lookedAt] = [count, Date.now()];
        return JSON.parse(stdout)[0];
      }, "an approval");
    },
    log: async () =>
      (await world.cellward(["log", "--json"])).stdout
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };

  t.after(async () => {
    for (const { child } of children) child.kill("SIGKILL");
    // What they started may write a last file as it ends, as a shell does its history, so each try starts anew.
    const remove = () =>
      once(spawn("sh", ["-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', root], { stdio: "ignore" }), "exit");
    await until(async () => (await remove())[0] === 0, `the removal of ${root}`);
  });
  const made = await world.host(`${repository ? REPOSITORY : ""}\n${setup}`);
  if (made.code !== 0) throw new Error(`the set-up failed: ${made.stderr}`);
  return world;
}
