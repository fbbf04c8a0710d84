// The user's terminal here is a tmux pane with an interactive shell.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { CELLWARD, until } from "../../support/world.js";
import { openPane } from "./pane.js";
import { forEachUser, launcherWorld, processesWith } from "./support.js";

forEachUser((open) => {
  test("a cell has its own terminal: name, size, Ctrl-Z, Ctrl-C, and modes given back", async (t) => {
    const world = await open(t);
    const pane = await openPane(t, world);
    const script = `stty -echo; trap 'stty size' WINCH; tty > /dev/tty; stty size > /dev/stderr
      while :; do read line && echo "got $line"; done`;
    pane.run(script, "stty -g > before; CELL");
    await pane.shows(/^\/dev\/console\n24 80$/m);
    pane.tmux("resize-window", "-x100", "-y30");
    // Bash runs the trap only after a line, and a line can overtake the signal.
    await until(() => /^30 100$/m.test(pane.screen()) || void pane.enter("one"), "the new size");
    await pane.shows(/^got one$/m);
    pane.press("C-z");
    await pane.shows(/Stopped[^]*ready>/);
    pane.enter("fg");
    await pane.shows(/fg\n.*RELAYED/);
    pane.enter("two");
    await pane.shows(/^got two$/m);
    pane.press("C-c");
    await pane.shows(/got two\s+ready>/);
    pane.enter('echo "status $?"; stty -g | cmp - before && echo restored');
    await pane.shows(/^status 130\nrestored$/m);
  });
});

test("a program that ignores a hang-up does not outlive the terminal", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  pane.run(`trap "" HUP; echo up; exec -a ${world.decoy} sleep 600`);
  await until(() => processesWith(world.decoy).length > 0);
  pane.tmux("new-window", "sleep", "600", ";", "kill-window", "-t0");
  await until(() => processesWith(world.decoy).length === 0, "the end of the cell");
});

test("in a pipeline or in the background, the terminal is left alone until the cell needs it", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  pane.run(`test -t 0 && ! test -t 1 && echo mixed; read line; echo "got $line"`, "CELL | tr a-z A-Z | cat");
  pane.enter("");
  await pane.shows(/^MIXED\nGOT$/m);
  pane.run(`echo up; sleep 600`, `CELL | { read first; echo $first; read line < /dev/tty; echo "host got $line"; }`);
  await pane.shows(/^up$/m);
  pane.enter("word");
  await pane.shows(/^host got word$/m);
  pane.press("C-c");
  await pane.shows(/host got word[^]*ready>/);
  pane.run(`cat; read -sn1 -p key: key < /dev/tty; echo "got $key"`, "echo piped | CELL");
  await pane.shows(/^piped\nkey:/m);
  pane.press("k");
  await pane.shows(/got k\s+ready>/);
  pane.run(`echo behind; read line; echo "got $line"`, "CELL &");
  await pane.shows(/behind/);
  pane.enter("jobs; fg");
  await pane.shows(/Running/);
  pane.enter("front");
  await pane.shows(/^got front$/m);
});

test("a question takes the terminal from a full-screen program, and gives it back", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  // It leaves text concealed, a narrow scroll region, mouse reports and an unfinished sequence, and goes on writing.
  pane.run(`stty raw -echo; draw() { printf '\\e[0m\\e[H\\e[2Jframe %s\\e[8m\\e[1;2r\\e[?1000h\\e]2;' $((++n)); }
    printf '\\e[?1049h'; trap draw WINCH; draw; while :; do read -rn1 -t0.05 key && exit 3; printf noise; done`);
  await pane.shows(/^frame 1/);
  pane.ask("first\nsecond\nthird \x1b[8m?");
  await pane.shows(/^first\nsecond\nthird \\x1b\[8m\?\n\nAllow this\? \[y\/N\] \(or .*\)\s*$/);
  assert.ok(!pane.screen("-e").includes("\x1b[8m"));
  assert.equal(pane.state("#{mouse_any_flag}"), "0");
  pane.tmux("send-keys", "-l", "\x1b[?1;1$y\x1b]ly\rrun\r\x1b\\r\rready\rq");
  await pane.shows(/\) q\s*$/);
  pane.press("BSpace", "y", "Enter");
  assert.equal(await pane.answer(), "true");
  await pane.shows(/^frame [23]\s*$/);
  assert.equal(pane.state("#{mouse_any_flag}#{alternate_on}"), "11");

  pane.ask(Array.from({ length: 50 }, (_, line) => `line ${line}`).join("\n"));
  await pane.shows(/^line 0\n[^]*Page 1 of 3/);
  pane.press("Space", "Enter");
  await pane.shows(/line 49\n\nPage 3 of 3/);
  pane.press("C-c");
  assert.equal(await pane.answer(), "false");

  // The last page says what a rule covers, so the first try only leads there.
  pane.ask(Array.from({ length: 50 }, (_, line) => `line ${line}`).join("\n"));
  await pane.shows(/Page 1 of 3/);
  pane.enter("run");
  await pane.shows(/Page 3 of 3/);
  pane.enter("workspace");
  assert.equal(await pane.answer(), "workspace");

  pane.ask("withdrawn");
  await pane.shows(/^withdrawn/);
  fs.rmSync(world.path("../question"));
  assert.equal(await pane.answer(), "undefined");
  await pane.shows(/^frame/);
  // Bash loses a key that comes just as its `read` times out.
  await until(() => /ready>/.test(pane.screen()) || void pane.press("x"), "the program's end");
  assert.equal(pane.state("#{mouse_any_flag}#{alternate_on}"), "00");
});

test("a message waits while a program paints, and a full screen shows its headline", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  world.write(
    "paint",
    `exec 2>/dev/null; printf '\\e[?1049h\\e[2Hframe'; touch .envrc; read -sn1; printf '\\e[?1049l'; read -sn1
    printf '\\e[?25linline'; touch .bashrc; printf ' end'; read -sn1; kill -KILL $$`,
  );
  pane.enter(`clear; ${process.execPath} ${CELLWARD} run --ask deny -- bash paint`);
  await pane.shows(/^cellward: refused to write .*\nframe\s*$/);
  assert.equal(pane.state("#{cursor_x},#{cursor_y}"), "5,1");
  pane.press("x");
  await pane.shows(/^cellward: refused to write [^]*\n {2}rule [^]*--ask wait/);
  pane.press("x");
  await pane.shows(/^inline end\s*$/m);
  assert.doesNotMatch(pane.screen("-J"), /bashrc/);
  pane.press("x");
  await pane.shows(/ready>/);
  assert.match(pane.screen("-J"), /refused to write .*\.bashrc\n {2}rule /);
});

test("a message outlasts a program that redraws in place, and one that clears the screen", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  // It leaves the cursor visible, and erases from its frame's first line at each redraw.
  world.write(
    "paint",
    `exec 2>/dev/null; touch .envrc; read -sn1; stty -icanon -echo; printf '\\e[H\\e[2J\\e[3J\\n\\nframe 1\\n'; read -n1
    touch .bashrc; read -n1; printf '\\e[A\\e[Jframe 2\\n'; read -n1`,
  );
  pane.tmux("set", "-g", "bell-action", "any", ";", "set-hook", "-g", "alert-bell", "set -g @rang yes");
  pane.enter(`clear; ${process.execPath} ${CELLWARD} run --ask deny -- bash paint`);
  await pane.shows(/refused to write [^]*--ask wait/);
  pane.press("x");
  await pane.shows(/^\s*frame 1\s*$/);
  assert.equal(pane.state("#{@rang}"), "");
  pane.press("x");
  await pane.shows(/^cellward: refused to write .*\n\nframe 1\s*$/);
  assert.equal(pane.state("#{@rang} #{cursor_y}"), "yes 3");
  pane.press("x");
  await pane.shows(/\n\nframe 2\s*$/);
  pane.press("x");
  await pane.shows(/ready>/);
  assert.match(pane.screen("-J", "-S-"), /frame 2\ncellward: again.*\n.*\.envrc\n {2}rule [^]*\.bashrc\n {2}rule /);
});

test("a rule is added in the run's terminal, also one that is attached, and in `approvals watch`", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  const flags = world.policy('[programs]\nask = ["uname"]');
  const cellward = `${process.execPath} ${CELLWARD}`;
  const scopes = async () =>
    JSON.parse((await world.cellward(["approvals", "rules", "--json"])).stdout).map(({ scope }) => scope);

  world.write(
    "work",
    "after() { until [ -e $1 ] || ((SECONDS > 120)); do sleep 0.05; done; }; after go; uname -s; uname -s; echo done; after end",
  );
  const id = (await world.cellward(["run", "--detach", ...flags, "--", "bash", "work"])).stdout.trim();
  pane.enter(`clear; ${cellward} attach ${id}`);
  await pane.shows(/attached/);
  world.write("go", "");
  await pane.shows(/would allow running \S+uname -s in [^]*"run" or "workspace"/);
  pane.enter("run");
  await pane.shows(/Linux\s[^]*Linux\s[^]*done/);
  assert.deepEqual(await scopes(), ["run"]);
  world.write("end", "");
  await pane.shows(/done[^]*ready>/);

  pane.enter(`clear; ${cellward} approvals watch`);
  await pane.shows(/waiting for requests/);
  const short = world.cellward(["run", ...flags, "--", "uname", "-s"]);
  await pane.shows(/\[y\/n\] \(or "run"/);
  pane.enter("workspace");
  assert.equal((await short).stdout, "Linux\n");
  assert.deepEqual(await scopes(), ["workspace"]);

  world.write("long", `${Array.from({ length: 40 }, (_, n) => `line ${n}`).join("\n")}\n`);
  const long = world.cellward(["run", "--", "mv", "long", ".envrc"]);
  await pane.shows(/\+line 0\n[^]*Page 1 of 3/);
  pane.press("Space");
  await pane.shows(/Page 2 of 3/);
  pane.enter("y");
  assert.equal((await long).code, 0);
  await pane.shows(/waiting for requests[^]*approved[^]*approved/);
  pane.press("C-c");
  await pane.shows(/approved[^]*ready>/);
});

test("a refusal that the person has just given is not printed back", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  world.write("work", "exec 2>/dev/null; touch .envrc; touch /etc/new");
  pane.enter(`clear; ${process.execPath} ${CELLWARD} run -- bash work`);
  await pane.shows(/Allow this/);
  pane.enter("n");
  await pane.shows(/refused +2:[^]*ready>/);
  // `touch` has closed its file before the question, so the person is told why it is killed.
  assert.deepEqual(pane.screen("-J").match(/(?<=refused to \w+ )\S+/g), ["touch", "/etc/new"]);
});

test("what was typed before a question appears does not answer it", async (t) => {
  const world = await launcherWorld(t);
  const pane = await openPane(t, world);
  // So long a quiet that no stall of the machine between two keys can pass for it.
  pane.run("echo working; sleep 600", "CELL", { relayLimits: { quietKeyboardMs: 4000 } });
  await pane.shows(/^working/);
  pane.ask("question");
  const typing = setInterval(() => pane.enter("y"), 10);
  await until(() => pane.state("#{alternate_on}") === "1", "the question's screen");
  pane.enter("y");
  clearInterval(typing);
  await pane.shows(/^question/);
  pane.enter("n");
  assert.equal(await pane.answer(), "false");
  await pane.shows(/^working/);
});
