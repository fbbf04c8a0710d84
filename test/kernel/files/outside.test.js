// A file outside the grants that a tool names is a question, where a person can be reached.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { OPENING_LIMITS } from "../../../dist/broker/protocol/limits.js";
import { AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, until, USERS } from "../../support/world.js";
import { webServer } from "../egress/servers.js";

async function tools(t, { user, setup, toml = "", ask = "wait", env, world: known } = {}) {
  const world = known ?? (await makeWorld(t, { user, setup }));
  const flags = [...world.policy(toml), "--ask", ask];
  const { call, output, child, done } = await connectTools(world, { flags, env: env?.(world) });
  const announced = () => output.stderr.match(/approvals approve \w+/g)?.length ?? 0;
  const named = ({ path, ...rest }) => ({ ...rest, path: path.replace(/^~/, world.home) });

  /** Gives the tool's result, and fails if there is a question. */
  async function unasked(tool, args) {
    const before = announced();
    let result;
    void call(tool, named(args)).then((given) => (result = given));
    await until(() => result ?? announced() > before, "a result");
    assert.ok(result, `${tool} ${args.path} was offered`);
    return result;
  }

  /** Gives the result with its `question`. `meanwhile` is a script that the host runs before the answer. */
  async function answered(tool, args, answer = "approve", meanwhile) {
    const before = announced();
    let result;
    const calling = call(tool, named(args)).then((given) => (result = given));
    await until(() => result ?? announced() > before, "a question");
    assert.equal(result?.text, undefined, `${tool} ${args.path} asked nothing`);
    const [question] = JSON.parse((await world.cellward(["approvals", "list", "--json"])).stdout);
    if (meanwhile) assert.equal((await world.host(meanwhile)).code, 0);
    const [verb, ...options] = answer.split(" ");
    assert.equal((await world.cellward(["approvals", verb, question.id, ...options])).code, 0);
    return { ...(await calling), question };
  }
  return { world, call, unasked, answered, end: () => (child.stdin.end(), done) };
}

describe("an outside file", { concurrency: 4 }, () => {
  test("shares the bound on refused questions with closed hosts", async (t) => {
    const { world, unasked, answered, call } = await tools(t, { toml: '[files]\nask = ["~/asks"]' });
    const fetching = call("fetch", { url: (await webServer(t)).url });
    await world.cellward(["approvals", "deny", (await world.pendingApproval()).id]);
    await fetching;
    // The "no" is to the file, although another rule asks too.
    await answered("write_file", { path: "~/asks", content: "one" }, "deny");
    assert.match((await unasked("write_file", { path: "~/asks", content: "two" })).text, /a person refused it/);
    for (let n = 2; n < OPENING_LIMITS.unapproved; n++) await answered("read_file", { path: `~/${n}` }, "deny");
    assert.match((await unasked("read_file", { path: "~/last" })).text, /policy allow files.read/);
  });

  for (const user of AS_SELF)
    test(`is read and listed after a yes to its true path, once, as ${user.name}`, async (t) => {
      const setup = `mkdir -p ~/real/inner; echo API_TOKEN=$DECOY > .env; echo "MARK $DECOY" > ~/real/a
        ln -s real ~/link; ln -s ../link/a shortcut`;
      const { world, answered } = await tools(t, { user, setup });
      const swap = "mv ~/real/a ~/real/b; echo SWAPPED > ~/real/a";
      const { question, text } = await answered("read_file", { path: "shortcut" }, "approve", swap);
      assert.deepEqual([question.object, question.reachedAs], [`${world.home}/real/a`, world.path("shortcut")]);
      assert.match(text, /^MARK \[redacted:/);

      const listed = await answered("list_files", { path: "~/link", depth: 2 });
      assert.match(listed.text, /^a\t8\nb\t\d+\ninner\/\tnot listed: refused/);
      assert.match((await answered("read_file", { path: "~/real/a" }, "deny")).text, /a person refused it/);
    });

  for (const user of AS_ORDINARY)
    test(`is written after a yes to its diff, and undone, as ${user.name}`, async (t) => {
      const setup =
        "mkdir ~/notes ~/dotfiles; echo old > ~/notes/a; echo one > ~/dotfiles/rc; ln -s dotfiles/rc ~/.bashrc";
      const { world, answered, end } = await tools(t, { user, setup });
      const written = await answered("write_file", { path: "~/notes/a", content: "new\n" });
      assert.match(written.question.detail, /^-old\n\+new$/m);
      assert.doesNotMatch(written.question.detail, /EXECUTE/);
      const made = await answered("write_file", { path: "~/other/.vscode/extensions.json", content: "{}\n" });
      assert.match(made.question.detail, /makes the folder \S+other\n[^]*HOST WOULD EXECUTE THIS FILE: Your editor/);
      const edited = await answered("edit_file", { path: "~/dotfiles/rc", old_text: "one", new_text: "two" });
      assert.match(edited.question.detail, /^-one\n\+two\n[^]*HOST WOULD EXECUTE THIS FILE.*\.bashrc/m);
      const read = () => ["../notes/a", "../.bashrc"].map(world.read);
      assert.deepEqual([...read(), world.read("../other/.vscode/extensions.json")], ["new\n", "two\n", "{}\n"]);

      await end();
      assert.equal((await world.cellward(["undo", "--yes"])).code, 0);
      assert.deepEqual([...read(), world.exists("../other")], ["old\n", "one\n", false]);
    });

  for (const user of USERS) {
    test(`is never offered if it may hold a secret, is ruled out or is no plain file, as ${user.name}`, async (t) => {
      const setup = `cd ~; mkdir -p .ssh .aws .config/cellward dotfiles/gh moved backup/.ssh closed kept fixed other/.git shared
        put() { for file; do echo $DECOY > $file; done; }
        put .ssh/notes dotfiles/{aws,gh/state,history} moved/state backup/.ssh/notes .python_history .netrc.bak
        put other/.env other/.git/HEAD shared/values closed/a kept/a fixed/a plain .config/cellward/notes
        ln -s ../dotfiles/aws .aws/login; ln -s ../dotfiles/gh .config/gh; ln -s dotfiles/history .bash_history
        ln -s .ssh/notes link; ln -s .ssh folder; ln .ssh/notes hard; ln -s loop loop; mkfifo fifo
        ln -s /proc/self/cwd/../plain by-proc; ln -s project/plan inward; put project/plan
        ln -s ../shared/values project/.env`;
      const toml = '[files]\ndeny = ["~/closed"]\nhide = ["~/kept", "plan"]\nreadonly = ["~/fixed"]';
      const env = ({ home }) => ({ GNUPGHOME: `${home}/moved` });
      const { world, unasked, answered } = await tools(t, { user, setup, toml, env });
      const names = `~/.ssh/notes ~/.ssh/absent ~/link ~/folder/notes ~/hard ~/dotfiles/aws ~/dotfiles/gh/state
        ~/dotfiles/history ~/moved/state ~/backup/.ssh/notes ~/.python_history ~/.netrc.bak ~/other/.env ~/shared/values
        ~/closed/a ~/kept/a ~/.config/cellward/notes ~/.local/state/cellward/absent ~/fifo ~/loop ~/by-proc ~/inward
        /proc/self/status /sys/kernel/uevent_seqnum /dev/null`.split(/\s+/);
      const reasons = new Set();
      for (const path of names) {
        const { isError, text } = await unasked("read_file", { path });
        assert.ok(isError && text.startsWith(`cellward: refused to read ${path.replace("~", world.home)}\n`), text);
        reasons.add(text.split("\n")[1]);
      }
      assert.equal(reasons.size, 1, "the rule says nothing of what is there");
      for (const path of [...names.filter((name) => name.startsWith("~")), "~/fixed/a", "~/other/.git/HEAD"])
        assert.match((await unasked("write_file", { path, content: "x" })).text, /^cellward: refused to write/);
      for (const path of ["~/.ssh", "~/folder", "~/dotfiles/gh", "~/closed"])
        assert.match((await unasked("list_files", { path })).text, /^cellward: refused to list/);
      assert.equal(world.read("../.ssh/notes"), `${world.decoy}\n`);
      assert.equal((await answered("read_file", { path: "~/fixed/a" })).isError, false);
    });
  }

  for (const user of AS_ORDINARY)
    test(`tells the cell nothing before a yes, as ${user.name}`, async (t) => {
      const setup = `mkdir ~/target ~/locked; for name in target/a b c; do echo text > ~/$name; done
        ln -s target/a ~/link; chmod 0 ~/locked`;
      const first = await tools(t, { user, setup });
      let { answered } = first;
      const edit = (old_text) => ({ old_text, new_text: "x" });
      const denied = async (tool, name, more) =>
        (await answered(tool, { path: `~/${name}`, ...more }, "deny")).text.replace(`/${name}\n`, "/NAME\n");
      const reads = [];
      for (const name of ["link", "absent/x", "locked/x"]) reads.push(await denied("read_file", name));
      assert.equal(new Set(reads).size, 1, reads.join("\n"));
      assert.equal(await denied("edit_file", "b", edit("text")), await denied("edit_file", "c", edit("other")));
      // A run has no room for further questions.
      ({ answered } = await tools(t, { world: first.world }));
      assert.match(await denied("write_file", "locked/y/config", { content: "" }), /a person refused it/);

      const missing = await answered("read_file", { path: "~/late" }, "approve", "echo LATE > ~/late");
      assert.match(missing.question.detail, /does not exist/);
      assert.match(missing.text, /ENOENT|no such file/i);
      const unmatched = await answered("edit_file", { path: "~/late", ...edit("other") });
      assert.match(unmatched.question.detail, /writes nothing/);
      assert.match(unmatched.text, /old_text is not in the file/);
    });

  for (const user of AS_SELF)
    test(`is not written if it was swapped or changed after the question, as ${user.name}`, async (t) => {
      const { world, answered } = await tools(t, { user, setup: "mkdir ~/d ~/second; echo a | tee ~/{a,b,second/a}" });
      for (const [path, meanwhile] of [
        ["~/a", "ln -sf second/a ~/a"],
        ["~/b", "echo more >> ~/b"],
        ["~/d/new", "rmdir ~/d; ln -s second ~/d"],
      ])
        assert.match((await answered("write_file", { path, content: "x" }, "approve", meanwhile)).text, /it changed/);
      assert.deepEqual(["../second/a", "../b"].map(world.read), ["a\n", "a\nmore\n"]);
      assert.deepEqual(fs.readdirSync(`${world.home}/second`), ["a"]);
    });

  for (const user of AS_ORDINARY)
    test(`can get a rule, which reaches no other access and no second object, as ${user.name}`, async (t) => {
      const setup = "echo FIRST > ~/a; echo SECOND > ~/second; echo THIRD > ~/third";
      const { world, unasked, answered, end } = await tools(t, { user, setup });
      await answered("read_file", { path: "~/a" }, "approve --for workspace");
      assert.match((await unasked("read_file", { path: "~/a" })).text, /FIRST/);
      await answered("write_file", { path: "~/a", content: "ONE\n" }, "approve --for run");
      assert.equal((await unasked("edit_file", { path: "~/a", old_text: "ONE", new_text: "TWO" })).isError, false);
      assert.equal(world.read("../a"), "TWO\n");

      await world.host("ln -sf second ~/a");
      assert.equal((await answered("read_file", { path: "~/a" }, "deny")).question.object, `${world.home}/second`);
      assert.match((await unasked("read_file", { path: "~/second" })).text, /refused it for this run/);
      await answered("write_file", { path: "~/a", content: "x" }, "deny");
      await world.host("ln -f ~/third ~/a");
      assert.match((await unasked("read_file", { path: "~/a" })).text, /^cellward: refused/);
      assert.match((await unasked("write_file", { path: "~/a", content: "x" })).text, /^cellward: refused/);
      assert.deepEqual(["../second", "../third"].map(world.read), ["SECOND\n", "THIRD\n"]);
      await end();

      // With nobody to ask, only the rule for the workspace is left.
      await world.host("rm ~/a; echo AGAIN > ~/a");
      const alone = await tools(t, { world, ask: "deny" });
      assert.match((await alone.unasked("read_file", { path: "~/a" })).text, /AGAIN/);
      assert.match((await alone.unasked("write_file", { path: "~/a", content: "x" })).text, /files\/outside\. Only/);
      const [there, absent] = await Promise.all(
        ["second", "absent"].map(async (name) =>
          (await alone.unasked("read_file", { path: `~/${name}` })).text.replaceAll(name, "NAME"),
        ),
      );
      assert.equal(there, absent);
      assert.match(there, /files\/outside\. Only[^]*cellward policy allow/);
    });
});
