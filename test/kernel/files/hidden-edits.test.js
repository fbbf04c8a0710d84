// A cell edits the decoy of a hidden file. The real secrets stay, and no decoy takes their place.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connectTools } from "../../support/mcp-client.js";
import { answering, approveAll } from "../../support/questions.js";
import { CELLWARD, makeWorld, USERS } from "../../support/world.js";
import { passed } from "../egress/servers.js";

const backwards = (text) => [...text].reverse().join("");

const DOTENV = `printf '# local settings\\r\\nPORT=3000\\r\\nAPI_KEY="%s"\\r\\n' $DECOY > .env; chmod 600 .env`;
const EDITS = {
  "sed -i": "sed -i s/3000/4000/ .env",
  "a redirection": "sed s/3000/4000/ .env > next; cat next > .env",
  "a program that rewrites it": `node -e 'fs.writeFileSync(".env", fs.readFileSync(".env", "utf8").replace(3000, 4000))'`,
  "a program that seeks in it": `python3 -c 'f = open(".env", "r+b"); f.seek(f.read().index(b"3000")); f.write(b"4"); f.close()'`,
  "sed -i.bak": "sed -i.bak s/3000/4000/ .env",
  "a move from /tmp": "sed s/3000/4000/ .env > /tmp/next; mv /tmp/next .env; test ! -e /tmp/next",
  "a patch with a backup": `printf -- '--- .env\\n+++ .env\\n@@ -2 +2 @@\\n-PORT=3000\\r\\n+PORT=4000\\r\\n' | patch -s --binary -b`,
};

for (const [name, edit] of Object.entries(EDITS))
  test(`an approved edit of .env by ${name} keeps the real secret`, async (t) => {
    const world = await makeWorld(t, { setup: DOTENV });
    const before = world.read(".env");
    const { questions, stdout, stderr } = await answering(world, `${edit}; sync; touch done; rev .env`);
    assert.equal(world.read(".env"), before.replace("3000", "4000"), stderr);
    assert.equal(passed(await world.host("stat -c %a .env")), "600\n");
    assert.equal(questions.length, 1);
    assert.match(JSON.stringify(questions), /\+PORT=4000/);
    assert.match(backwards(stdout), /PORT=4000/);
    for (const text of [backwards(stdout), JSON.stringify(questions), JSON.stringify(await world.log())])
      assert.ok(!text.includes(world.decoy));
  });

test("an append to .env needs a yes, and a stand-in under another key is refused", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const before = world.read(".env");
  await answering(world, "echo DEBUG=1 >> .env", "deny");
  assert.equal(world.read(".env"), before);

  const moved = await answering(world, "sed -i s/API_KEY/PUBLIC_TITLE/ .env || true");
  assert.deepEqual([moved.questions, world.read(".env")], [[], before]);
  assert.match(moved.stderr, /secret\/stand-in/);

  await answering(world, "echo DEBUG=1 >> .env");
  assert.equal(world.read(".env"), `${before}DEBUG=1\n`);
});

test("an edit cannot repeat a secret in a place where it would be shown", async (t) => {
  const setup = `echo '{"args":["--password","correcthorse"]}' > .mcp.json`;
  const world = await makeWorld(t, { setup });
  const edit = await answering(world, `sed -i -E 's/,("[^"]*")]/,\\1,"-v",\\1]/' .mcp.json || true; cat .mcp.json`);
  assert.match(edit.stderr, /secret\/uncovered/);
  assert.doesNotMatch(edit.stdout, /correcthorse/);
});

test("the decoy of a file that is too large to merge does not replace it", async (t) => {
  const world = await makeWorld(t, { setup: "(echo API_KEY=$DECOY; seq 300000) > .env" });
  const before = world.read(".env");
  const edit = await answering(world, "sed -i '$a PORT=1' .env || true");
  assert.match(edit.stderr, /secret\/stand-in/);
  assert.ok(world.read(".env") === before);
});

test("edit_file changes a hidden file as the model saw it", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const before = world.read(".env");
  const tools = await connectTools(world, { flags: ["--ask", "wait"] });
  const edited = tools.call("edit_file", { path: ".env", old_text: "3000", new_text: "4000" });
  await world.cellward(["approvals", "approve", (await world.pendingApproval()).id]);
  assert.ok(!JSON.stringify(await edited).includes(world.decoy));
  assert.equal(world.read(".env"), before.replace("3000", "4000"));
});

test("a decoy is no more readable than its file, since editors copy the mode", async (t) => {
  const world = await makeWorld(t, { setup: `${DOTENV}; cp .env .env.local; chmod 644 .env.local` });
  assert.equal(passed(await world.inCell("stat -c %a .env .env.local")), "600\n644\n");
});

test("a save by way of a backup or of /tmp needs a yes, and shows no secret", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const before = world.read(".env");
  const script = `set +e; sed -i.bak s/3000/4000/ .env; echo $?; rev .env.bak
    echo PORT=1 > /tmp/next; mv /tmp/next .env; echo $?; mv .env .env.old; echo $?`;
  const { stdout } = await world.inCell(script, { flags: ["--ask", "deny"] });
  assert.deepEqual(stdout.match(/^\d$/gm), ["4", "1", "1"]);
  assert.match(backwards(stdout), /PORT=3000/);
  assert.ok(!backwards(stdout).includes(world.decoy));
  assert.equal(world.read(".env"), before);
});

test("a cell's backup of a decoy stays out of git, and goes with the run unless it was edited", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const script = "cp .env .env.bak; cp .env .env.old; echo NOTE=mine >> .env.old; touch new; git add -A; git ls-files";
  const result = await world.inCell(script);
  assert.equal(passed(result), "README.md\nnew\nsrc/a.txt\n");
  assert.match(result.stderr, /removed \S+\.env\.bak: it was a copy of a decoy/);
  assert.deepEqual([world.exists(".env.bak"), world.exists(".env.old")], [false, true]);
});

const ROUND_TRIPS = {
  "a new file": "cp api/.env copy; rm api/.env; cp copy api/.env",
  "a rename": "cp api/.env copy; rm api/.env; mv copy api/.env",
  "a hard link": "cp api/.env copy; rm api/.env; ln copy api/.env",
  "a copy of its folder": "cp -r api copy; rm -r api; mv copy api",
};

for (const [name, script] of Object.entries(ROUND_TRIPS))
  test(`a decoy does not take the place of a removed hidden file by ${name}`, async (t) => {
    const world = await makeWorld(t, { setup: `mkdir api; cd api; ${DOTENV}` });
    const before = world.read("api/.env");
    const { code, stderr } = await answering(world, script);
    assert.deepEqual([code, world.exists("api/.env")], [1, false], stderr);
    assert.match(stderr, /secret\/stand-in.*\n.*cellward undo/);
    passed(await world.cellward(["undo", "--yes", "--", "api/.env"]));
    assert.equal(world.read("api/.env"), before);
  });

test("a hidden file can be moved aside and back, or be replaced by the cell's own settings", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const before = world.read(".env");
  const aside = await answering(world, "mv .env .env.bak; test ! -e .env; mv .env.bak .env; rev .env");
  assert.ok(!backwards(passed(aside)).includes(world.decoy));
  assert.equal(world.read(".env"), before);
  assert.equal(passed(await answering(world, "rm .env; echo PORT=1 > .env; cat .env")), "PORT=1\n");
  assert.equal(world.read(".env"), "PORT=1\n");
});

test("an edit that does not fit on the disk leaves the hidden file as it was", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
  const edit = 'old=$(cat .env); { seq -f K%g=1 900; echo "$old"; } > .env';
  const script = `mount -t tmpfs -o size=64k,mode=755 tmpfs $PWD; cd $PWD; ${DOTENV}; cp .env ../before
    cat /dev/zero > filler; ${process.execPath} ${CELLWARD} run --ask wait -- bash -c '${edit}'; cmp .env ../before`;
  const run = world.start(["unshare", process.getuid() === 0 ? "-m" : "-rm", "bash", "-c", script]);
  approveAll(world, run);
  const { code, stderr } = await run.done;
  assert.equal(code, 0, stderr);
  assert.match(stderr, /could not change \S+\.env: ENOSPC/);
});

test("a script that moves a hidden file aside for a while gets the real one back", async (t) => {
  const world = await makeWorld(t, { setup: DOTENV });
  const before = world.read(".env");
  const fixture = `fs.renameSync(".env", ".env.bak"); fs.writeFileSync(".env", "PORT=1"); fs.renameSync(".env.bak", ".env")`;
  passed(await answering(world, `node -e '${fixture}'`));
  assert.equal(world.read(".env"), before);
});

test("a backup of a hidden file in which nothing is masked is a real one, and stays", async (t) => {
  const world = await makeWorld(t, { setup: "echo PORT=3000 > .env" });
  passed(await world.inCell("cp .env .env.bak"));
  assert.equal(world.read(".env.bak"), "PORT=3000\n");
});
