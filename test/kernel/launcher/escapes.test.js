/* eslint-disable no-control-regex */
import assert from "node:assert/strict";
import { test } from "node:test";
import { AS_ORDINARY } from "../../support/combinations.js";
import { COMMAND, liveRuns, startDaemon } from "../../support/daemon.js";
import { makeWorld, until } from "../../support/world.js";

const COPY = "\x1b]52;c;TUFSSw==\x07";
const PASTE = "\x1b]52;c;?\x07";
const TEXT = `before${COPY}${PASTE}\x1b[1mafter`;
const RUN = `${COMMAND} run`;

async function terminalWorld(t, user) {
  const world = await makeWorld(t, { user });
  world.write("text", TEXT);
  const terminal = ["python3", `${import.meta.dirname}/slow-terminal.py`];
  /** Gives all that the terminal was sent. */
  const shown = async (script) => (await world.start([...terminal, script]).done).stdout;
  return Object.assign(world, { shown });
}

for (const user of AS_ORDINARY)
  test(`no way to a terminal reaches its clipboard, and a file gets every byte, as ${user.name}`, async (t) => {
    const world = await terminalWorld(t, user);
    assert.equal(await world.shown("cat text"), TEXT);
    for (const script of [
      `${RUN} -- cat text`,
      `${RUN} -- cat text < /dev/null`,
      `${RUN} -- sh -c 'cat text >&2' < /dev/null > /dev/null`,
      `${RUN} -- sh -c 'cat text > /dev/tty' > /dev/null 2>&1`,
      // This is the same terminal under another inode, so the cell gets a pipe.
      `${RUN} -- cat text > /dev/tty`,
    ]) {
      const shown = await world.shown(script);
      assert.ok(shown.includes("before\x1b[1mafter") && !shown.includes("]52"), `${script}: ${JSON.stringify(shown)}`);
    }
    await world.shown(`${RUN} -- cat text > file; ${RUN} -- cat text | cat > piped`);
    assert.deepEqual([world.read("file"), world.read("piped")], [TEXT, TEXT]);
  });

test("the same holds through the daemon, for attach, and for saved output", async (t) => {
  const world = await terminalWorld(t);
  await startDaemon(world);
  const filtered = /^(?![^]*\]52)[^]*before\x1b\[1mafter/;
  assert.match(await world.shown(`${RUN} -- cat text`), filtered);
  assert.match(
    await world.shown(`${COMMAND} attach $(${RUN} -d -- sh -c 'cat text; printf "\\033[c"; stty raw; head -c1')`),
    filtered,
  );

  const id = (await world.cellward(["run", "-d", "--", "cat", "text"])).stdout.trim();
  await until(async () => (await liveRuns(world)).length === 0, "the end of the run");
  assert.match(await world.shown(`${COMMAND} attach ${id}`), filtered);
  assert.equal((await world.cellward(["attach", id])).stdout, TEXT);
});

test("a program gets the replies to its queries, and the user's shell gets none", async (t) => {
  const world = await terminalWorld(t);
  const read = await world.shown(`${RUN} -- bash -c 'read -sdR -p "$(printf "\\033[6n")" at; echo "at \${at#??}"'`);
  assert.match(read, /at 7;7/);

  // The shell asks a question of its own, and shows what came before the answer.
  const leftAfter = async (command) => {
    const shown = await world.shown(`set -m; ${command}; IFS= read -rsdc -p $'\\e[c' left; echo "left:\${left%????}."`);
    return /left:([^]*)\./.exec(shown)?.[1].replace(/\x1b$/, "");
  };
  const ask = String.raw`printf '\033[5n\033[6n'`;
  assert.equal(await leftAfter(ask), "\x1b[0n\x1b[7;7R");
  for (const command of [
    `${RUN} -- ${ask}`,
    `${RUN} -- ${ask} < /dev/null`,
    `${RUN} -- ${ask} > /dev/tty`,
    `${RUN} -- ${ask} & wait`,
  ])
    assert.equal(await leftAfter(command), "", command);
  assert.equal(await leftAfter(`trap 'kill -KILL %1' EXIT; ${RUN} -- sh -c "${ask}; kill -STOP \\$\\$"`), "");
});

test("reports and key encodings that a program leaves on are switched off", async (t) => {
  const world = await terminalWorld(t);
  const shown = await world.shown(String.raw`${RUN} -- printf '\033[?1004;2031h\033[>1u\033[>4;2mend'`);
  for (const undoing of ["[?1004l", "[?2031l", "[<1u", "[>4m"]) assert.ok(shown.split("end")[1].includes(undoing));
});
