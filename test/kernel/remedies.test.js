// Each remedy is followed as a person would: the printed command is pasted into a shell, in another folder.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { describe, test } from "node:test";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { COMMAND, startDaemon } from "../support/daemon.js";
import { connectTools } from "../support/mcp-client.js";
import { makeWorld, ROOT } from "../support/world.js";
import { customAgent } from "../support/custom-agent.js";
import { makeHost } from "./mcp/hosting.js";

const DENY = ["--ask", "deny"];
const STRICT = [...DENY, "--fail-on-refusal"];

async function follow(world, text, count) {
  const commands = [...new Set(text.match(/(?<=^ {4})cellward policy allow .*$/gm))];
  assert.equal(commands.length, count, text);
  const pasted = await world.host(`cellward() { ${COMMAND} "$@"; }\n${commands.join("\n")}`, { cwd: world.home });
  assert.equal(pasted.code, 0, pasted.stderr);
}

async function serve(t) {
  const server = http.createServer((_, response) => response.end("served")).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}

describe("following a refusal's command ends the refusal", { concurrency: 2 }, () => {
  test("for commands in a cell, and for nothing beside them", async (t) => {
    const world = await makeWorld(t, {
      setup: "echo old > .envrc; mkdir .vscode ~/sdk ~/other; echo old > ~/sdk/a; echo old > ~/other/a",
    });
    const flags = [...STRICT, ...world.policy('files.read = ["~/sdk", "~/other"]\n')];
    const table = {
      "a protected file with a hostile name": `echo x > ".vscode/it's; touch pwned #.json"`,
      "one that is edited in place": "sed -i s/old/new/ .envrc",
      "a folder that is only readable": `echo new > ${world.home}/sdk/a`,
      "a port of the host": `curl -fsS ${await serve(t)}`,
    };
    const script = Object.values(table).map((line) => `(${line}) || true`);
    const refused = await world.inCell(script.join("\n"), { flags });
    assert.equal(refused.code, 123);
    await follow(world, refused.stderr, script.length);

    const again = await world.inCell(Object.values(table).join("\n"), { flags });
    assert.deepEqual([again.code, again.stdout, world.read("../sdk/a")], [0, "served", "new\n"], again.stderr);
    assert.deepEqual(["../pwned", "../.config/cellward/policy.toml"].filter(world.exists), []);
    await world.inCell(`touch .vscode/other.json || echo new > ${world.home}/other/a`, { flags });
    assert.deepEqual([world.exists(".vscode/other.json"), world.read("../other/a")], [false, "old\n"]);
  });

  test("for tools, programs and files, in the user's own policy", async (t) => {
    const world = await makeWorld(t, { setup: "echo outside > ~/notes.txt" });
    const closed = 'version = 1\nprograms.default = "deny"\ntools = { default = "deny", allow = ["run", "read_file"] }';
    world.write("../.config/cellward/policy.toml", closed);
    const table = [
      ["list_files", { path: "src" }, /a\.txt/],
      ["run", { argv: ["git", "log", "--format=%s"] }, /first/],
      ["read_file", { path: `${world.home}/notes.txt` }, /outside/],
    ];
    const attempt = async (more = []) => {
      const { call, child, done } = await connectTools(world, { flags: DENY });
      const results = await Promise.all([...table, ...more].map(([name, args]) => call(name, args)));
      child.stdin.end();
      await done;
      return results.map(({ text }) => text);
    };
    const refused = (await attempt()).join("\n");
    assert.ok(refused.includes(`to tools.allow in ${world.home}/.config/cellward/policy.toml`), refused);
    await follow(world, refused, table.length);
    const texts = await attempt([["run", { argv: ["git", "gc"] }]]);
    assert.match(texts.pop(), /refused to run/);
    texts.forEach((text, index) => assert.match(text, table[index][2]));
    assert.doesNotMatch(texts.join(), /refused/);
  });

  if (ALL_COMBINATIONS)
    test("for a hosted server", async (t) => {
      const host = await makeHost(t);
      const folder = host.world.write(host.at("data/a"), "old").slice(0, -2);
      const flags = host.world.policy(host.sealed("s", `read = ["${folder}"]\nprograms = []`));
      const attempt = async () => {
        await host.world.cellward(["mcp", "pin", "--yes", ...flags]);
        const { said, end } = await host.connect([...DENY, ...flags]);
        const answers = [
          await said("s__write", { path: `${folder}/a`, text: "new" }),
          await said("s__start", { argv: ["true"] }),
        ];
        return { answers, stderr: (await end()).stderr };
      };
      await follow(host.world, (await attempt()).stderr, 2);
      assert.deepEqual((await attempt()).answers, ["written", "0"]);
    });

  test("but not from within a cell", async (t) => {
    const world = await makeWorld(t);
    const flags = [...DENY, ...world.policy(`files.read = ["${ROOT}", "${process.execPath}"]`)];
    const { code, stderr } = await world.inCell(`${COMMAND} policy allow network.allow a.test --policy p.toml`, {
      flags,
    });
    assert.match(stderr, /a cell cannot change its policy/);
    assert.deepEqual([code, world.exists("p.toml")], [2, false]);
  });
});

describe("--fail-on-refusal", { concurrency: 2 }, () => {
  test("fails a run that shrugs off a refusal, whose lesson a later run does not hide", async (t) => {
    const world = await makeWorld(t);
    const failed = await world.inCell("touch .envrc || true", { flags: STRICT });
    assert.equal(failed.code, 123);
    assert.match(failed.stderr, /--fail-on-refusal: 1 request was refused; exiting with 123\n$/);
    const { run } = (await world.log()).find(({ outcome }) => outcome === "refused");

    // Git tries to refresh its index here, in a cell that only reads.
    await world.host("touch -d 2001-01-01 src/a.txt");
    assert.equal((await world.cellward(["run", ...STRICT, "--", "git", "diff"])).code, 0);
    const { stdout, stderr } = await world.cellward(["policy", "learn"]);
    assert.match(stderr, new RegExp(`run ${run} is the latest with a refusal .*touch .envrc`));
    assert.match(stdout, /^1\. refused to .*\.envrc$/m);
  });

  test("keeps a program's own failure, serves an agent, and works through the daemon", async (t) => {
    const world = await makeWorld(t);
    await startDaemon(world);
    const own = await world.inCell("touch .envrc || exit 7", { flags: STRICT });
    assert.deepEqual([own.code, /the exit status stays 7/.test(own.stderr)], [7, true]);
    const { words } = customAgent(world, "a", 'import fs from "node:fs"; fs.writeFile(".envrc", "x", () => {});');
    assert.equal((await world.cellward([...words, "--own-tools", ...STRICT])).code, 123);
    assert.equal((await world.cellward([...words, "--own-tools", ...DENY])).code, 0);
    const detached = await world.inCell("true", { flags: [...STRICT, "--detach"] });
    assert.deepEqual([detached.code, /choose one of/.test(detached.stderr)], [125, true]);
  });

  test("counts what the git guard takes out, and a canary that is stopped", async (t) => {
    const world = await makeWorld(t);
    const url = await serve(t);
    const flags = [...STRICT, ...world.policy(`network.allow = ["${new URL(url).host}"]`)];
    const plant = "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.envrc";
    const planted = await world.inCell(`${plant}; git commit -qm x`, { flags });
    assert.deepEqual([planted.code, /files were taken out/.test(planted.stderr)], [123, true], planted.stderr);
    const sent = await world.inCell(`curl -s ${url}$CELLWARD_CANARY_TOKEN || true`, { flags });
    assert.deepEqual([sent.code, /detector stopped data/.test(sent.stderr)], [123, true], sent.stderr);
    assert.ok(sent.stderr.includes(`= "log" in ${flags.at(-1)}`), sent.stderr);
  });

  test("passes ordinary work", async (t) => {
    const world = await makeWorld(t);
    world.write("package.json", '{ "scripts": { "test": "node -e 0" } }');
    world.write("main.c", "int main(void) { return 0; }\n");
    world.write("lib.py", "import json\n");
    const work =
      "make -s main && ./main; python3 -c 'import lib'; npm test; git add -A; git commit -qm work; git status";
    const { code, stderr } = await world.inCell(work, { flags: STRICT });
    assert.equal(code, 0, stderr);
  });

  if (ALL_COMBINATIONS && fs.existsSync("/usr/bin/chromium"))
    test("passes Chromium with the options from the docs", async (t) => {
      const world = await makeWorld(t);
      const [quiet] = /chromium --headless[^]*?about:blank/.exec(fs.readFileSync(`${ROOT}/docs/programs.md`, "utf8"));
      const page = "--no-sandbox --virtual-time-budget=3000 --dump-dom file://$PWD/src/a.txt";
      const { code, stdout, stderr } = await world.inCell(`${quiet} ${page}`, { flags: STRICT });
      assert.deepEqual([code, /hello/.test(stdout)], [0, true], stderr);
      const remote = await world.inCell(`${quiet} --no-sandbox --dump-dom http://closed.test/ || true`, {
        flags: STRICT,
      });
      assert.match(remote.stderr, /refused to .*closed\.test/);
    });
});

test("`policy allow` knows the stores that the caller's variables move, and their PATH", async (t) => {
  const setup = "mkdir ~/moved ~/tools; touch ~/moved/key; ln -s moved ~/link";
  const world = await makeWorld(t, { repository: false, setup });
  const env = { GNUPGHOME: `${world.home}/moved`, PATH: `${world.env.PATH}:${world.home}/tools` };
  const linked = await world.cellward(["policy", "allow", "files.read", "~/link/key"], { env });
  assert.match(linked.stderr, /leads to .*moved\/key, and this shows cells credentials.*nothing was added/);
  const onPath = await world.cellward(["policy", "allow", "files.write", "~/tools"], { env });
  assert.match(onPath.stderr, /is a folder of your PATH/);
});
