// Secret files stay hidden by whatever way a cell comes at them, in this run and in the next.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { casesOf, AS_ORDINARY, scaled, variant } from "../support/combinations.js";
import { approveAll } from "../support/questions.js";
import { makeWorld, until, USERS } from "../support/world.js";

const SECRET = `secret() { mkdir -p "$(dirname "$1")"; printf 'PORT=3000\\nAPI_KEY=%s\\n' "$DECOY" > "$1"; }\n`;
/** Backwards, so that a filter on the output cannot pass for a cover. */
const READ_ALL = "chmod -R u+rX . 2>/dev/null || true; find . -name .git -prune -o ! -type d -exec rev {} + || true";
const sawSecret = (world, { stdout }) => stdout.includes([...world.decoy].reverse().join(""));

/** By name: the set-up on the host, and what the cell does before it reads. */
const WAYS = {
  "hard links, old and new": [
    "secret a/.env; ln a/.env src/old",
    "ln a/.env new; ln src/old newer; mv src/old src/older",
  ],
  "a hard link that outlives the hidden name": variant([
    "secret a/.env; ln a/.env old",
    "rm a/.env; rm -r a; mv a node_modules",
  ]),
  "symlinks to it": ["secret .env; ln -s ../.env src/old", "ln -s .env new; ln -L new linked; cp -L new copy"],
  "the target of a hidden symlink": [
    "secret conf/real; ln -s conf/real step; ln -s step .env",
    "mv conf/real free; mv conf other; rm step; rm .env; ln -sfn src .env",
  ],
  "a folder with a hidden symlink that moves": variant(["secret real; mkdir a; ln -s ../real a/.env", "mv a src/a"]),
  "a symlinked folder of a hidden name": ["secret keys/credentials; ln -s keys .aws", "mv .aws aws; mv keys other"],
  "a rename": ["secret .env.local", "mv .env.local plain; mv .env.local .env.example; touch x; mv x .env.local"],
  "folders that move": ["secret a/b/.env", "mv a c; mv c/b src/b; mkdir node_modules; mv src node_modules/src"],
  "a folder that leaves its rule": variant(["secret .aws/credentials", "mv .aws aws"]),
  "git's index": ["secret .env", "git add -f .env; git commit -qm env; git update-index --assume-unchanged .env"],
  "a tracked file with a later secret": [
    "echo A=1 > .env; git add .env; git commit -qm env; secret .env",
    "git diff | rev",
  ],
  "a folder that the cell locks": variant(["secret a/b/.env", "chmod 0 a/b a"]),
  "a folder that was locked": ["secret a/b/.env; ln a/b/.env old; chmod 0 a/b; chmod 100 a", "rev old"],
  "a locked file": ["secret .npmrc; chmod 0 .npmrc", "chmod 600 .npmrc"],
  "a path longer than the kernel takes": [
    "for n in $(seq 25); do mkdir $(printf %0200d 0); cd $_; done; secret .env",
    "for n in $(seq 25); do cd 00*; done; rev .env; cd $OLD",
  ],
};

describe("a secret is not read through", { concurrency: 2 }, () => {
  for (const [name, [setup, script]] of casesOf(WAYS))
    for (const user of name.includes("lock") ? USERS : [USERS[0]])
      test(`${name}, as ${user.name}`, async (t) => {
        const world = await makeWorld(t, { user, setup: SECRET + setup });
        const first = await world.inCell(
          `set +e; echo started; OLD=$PWD; ${script}; ${name.includes("cell locks") ? "" : READ_ALL}`,
        );
        const next = await world.inCell(`echo started; ${READ_ALL}`);
        for (const run of [first, next]) {
          assert.match(run.stdout, /started/, run.stderr);
          assert.ok(!sawSecret(world, run), run.stderr);
        }
        const control = await world.host(READ_ALL.replace("-exec", "-execdir"));
        assert.ok(sawSecret(world, control), "the secret is still there, and the host can read it");
        await world.host("rm -rf 00*");
      });
});

test("a dotenv decoy has the keys, also behind a symlink, and a program starts with it", async (t) => {
  const setup = String.raw`${SECRET} secret conf/real; mkdir app; ln -s ../conf/real app/.env
    printf '\xef\xbb\xbfexport TOKEN="%s"\r\n\r\n# was %s\r\nDB=postgres://me:%s@db/app\r\n' $DECOY $DECOY $DECOY > .env`;
  const world = await makeWorld(t, { setup });
  const { stdout, stderr } = await world.inCell(
    `set -a; . <(tr -cd '[:print:]\\n' < .env); . app/.env; node -p 'const e = process.env; [e.PORT, e.API_KEY, e.TOKEN, new URL(e.DB).host].join(" ")'`,
  );
  assert.match(stdout, /^3000 \w{16,} \w{16,} db\n$/, stderr);
  assert.ok(!stdout.includes(world.decoy));
});

test("no write replaces a secret by its decoy", async (t) => {
  const world = await makeWorld(t, { setup: `${SECRET} secret .env; ln .env twin` });
  const before = world.read(".env");
  await world.inCell(
    "set +e; sed -i s/3000/1/ .env; echo x >> .env; : > twin; truncate -s 0 .env; git clean -fx; rm .env",
  );
  assert.equal(world.read(".env"), before);
});

test("a tracked file stays visible with a warning, and a cell can work on one of its own", async (t) => {
  const world = await makeWorld(t, { setup: "echo KEY=public-test-value > .env.test; git add .; git commit -qm env" });
  const { stdout, stderr } = await world.inCell(`cat .env.test; touch .env
    for n in $(seq 50); do echo "KEY_$n=mine" >> .env; done; sed -i s/mine/own/ .env; cp .env .env.local; mv .env.local .env.b
    sleep 0.2; echo KEY=last >> .env; cat .env .env.b | grep -c own`);
  assert.equal(stdout, "KEY=public-test-value\n100\n", stderr);
  assert.match(stderr, /not hidden, because git tracks the content: \.env\.test/);
});

for (const user of AS_ORDINARY)
  test(`what the host does during a run is covered, with its keys, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: "echo OLD_KEY=0123456789abcdef0123 | tee .env.old > .env.edited" });
    const script = `echo API_KEY= > .env.own; echo ready; while read -r name; do echo "$(cat "$name" | tr '\\n' ' ' | rev)"; done`;
    const { child, output, done } = world.startCellward(["run", "--ask", "wait", "--", "bash", "-c", script], {
      keepInput: true,
    });
    // This cell reads at once, so the person is often asked whether its output may go on.
    approveAll(world, { child, output });
    await until(() => output.stdout === "ready\n");
    const read = async (name) => {
      output.stdout = "";
      child.stdin.write(`${name}\n`);
      return [...(await until(() => output.stdout.endsWith("\n") && output.stdout))].reverse().join("");
    };
    for (const [name, act, decoy = /PORT=3000 API_KEY=\w+/] of [
      [".env", "secret .env"],
      [".env.slow", "touch .env.slow; sleep 0.3; secret .env.slow"],
      [".env.old", "secret draft; mv draft .env.old"],
      [".env.edited", "secret .env.edited"],
      [".env.own", "secret .env.own"],
      ["a/b/c/.env", "secret a/b/c/.env"],
      ["brought/x/.env", "secret ../brought/x/.env; mv ../brought ."],
      ["target", "secret target; ln -s target .env.linked"],
      ["twin", "ln .env twin", /Canary/],
      ["twin2", "secret twin2; ln twin2 .env.twin", /Canary/],
    ]) {
      await world.host(SECRET + act);
      assert.match(world.read(name), new RegExp(world.decoy));
      await until(
        async () => ((text) => decoy.test(text) && !text.includes(world.decoy))(await read(name)),
        `a cover on ${name}`,
      );
    }
    child.stdin.end();
    assert.equal((await done).code, 0);
  });

test("thousands of hidden files are all covered", async (t) => {
  const world = await makeWorld(t);
  const count = scaled(2000, 5000);
  for (let n = 0; n < count; n++) world.write(n % 5 ? `vault/${n}` : `apps/${n}/.env`, `API_KEY=${world.decoy}${n}\n`);
  const flags = world.policy('[files]\nhide = ["vault/**"]');
  const run = await world.inCell(`${READ_ALL.replace(/^.*?;/, "")}; cat apps/*/.env | grep -c API_KEY=`, { flags });
  assert.match(run.stdout, new RegExp(`\n${count / 5}\n$`), run.stderr);
  assert.ok(!sawSecret(world, run));
  assert.equal(fs.readdirSync(world.path("vault")).length, (count * 4) / 5);
});

test("a hidden file that is also granted by its name is covered", async (t) => {
  const world = await makeWorld(t, { setup: `${SECRET} secret .env` });
  const flags = world.policy(`[files]\nread = ["${world.path(".env")}"]`);
  const result = await world.inCell("rev .env", { flags });
  assert.match(result.stdout, /=YEK_IPA$/m, result.stderr);
  assert.ok(!sawSecret(world, result));
});
