import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import fc from "fast-check";
import { readOnly } from "../../../dist/policy/decide/narrow.js";
import { parseSignedObject } from "../../../dist/policy/git/signed-object.js";
import { splitCommand } from "../../../dist/policy/git/split-command.js";
import { statementsOf } from "../../../dist/policy/tooling/statements.js";
import { makeSite } from "../../support/policy.js";
import { makeWorld } from "../../support/world.js";

const isTaken = (text) => !("cause" in parseSignedObject(text));
const textOf = (units, maxLength = 8) => fc.string({ unit: fc.constantFrom(...units), maxLength });
const hash = (length) =>
  fc.string({ unit: fc.constantFrom(..."0123456789abcdef"), minLength: length, maxLength: length });
const email = textOf(["a", "@", ".", "\xe9"]);
const ident = (address) =>
  fc
    .tuple(textOf(["A", " ", "\xe9", "'"]), fc.nat(), fc.constantFrom("+0000", "-0930"))
    .map(([name, time, zone]) => `N${name} <${address}> ${time} ${zone}`);
const message = textOf(["\n", " ", "x", "\xff", "\r", "tree a\n", "gpgsig x\n", "committer E <e> 1 +0000\n"]);

/** `lines` are the headers that every such object has, and `more` those that may follow. */
const objects = fc.tuple(fc.constantFrom(40, 64), email).chain(([length, address]) => {
  const tag = fc
    .tuple(hash(length), ident(address))
    .map(([object, tagger]) => [`object ${object}`, "type commit", "tag v1.0/\xe9", `tagger ${tagger}`]);
  const commit = fc
    .tuple(hash(length), fc.array(hash(length), { maxLength: 3 }), email.chain(ident), ident(address))
    .map(([tree, parents, author, committer]) => [
      `tree ${tree}`,
      ...parents.map((parent) => `parent ${parent}`),
      `author ${author}`,
      `committer ${committer}`,
    ]);
  const more = tag.chain((lines) =>
    fc.subarray(["encoding ISO-8859-1", `mergetag ${[...lines, "", "text"].join("\n ")}`, "change-id kxyz"]),
  );
  const common = { email: fc.constant(address), message };
  return fc.oneof(
    fc.record({ ...common, type: fc.constant("tag"), lines: tag, more: fc.constant([]) }),
    fc.record({ ...common, type: fc.constant("commit"), lines: commit, more }),
  );
});
const written = ({ lines, more, message }) => `${[...lines, ...more].join("\n")}\n\n${message}`;

test("every commit and tag that git writes is taken, with the address of its committer or tagger", () => {
  const isRead = (object) => {
    const { type, email } = parseSignedObject(written(object));
    assert.deepEqual({ type, email }, { type: object.type, email: object.email });
  };
  fc.assert(fc.property(objects, isRead), { seed: 1, numRuns: 300 });
});

test("no object is taken with a header missing, repeated, moved or added to", () => {
  const isRefused = (object, number) => {
    const fixed = object.lines.filter((line) => !line.startsWith("parent "));
    const line = fixed[number % fixed.length];
    const others = object.lines.filter((one) => one !== line);
    const changed = (text) => object.lines.map((one) => (one === line ? text : one));
    const damaged = [
      others,
      [...object.lines, line],
      line === object.lines[0] ? [...others, line] : [line, ...others],
      [...object.lines, "gpgsig x"],
      [...object.lines, "mergetag text"],
      [...object.lines, "no-value"],
      ["", ...object.lines],
      ...[" x", "\r", "\0", "\n x"].map((suffix) => changed(line + suffix)),
    ];
    for (const lines of damaged) assert.ok(!isTaken(written({ ...object, lines })), JSON.stringify(lines));
    assert.ok(!isTaken(`${written(object)}\0`));
  };
  fc.assert(fc.property(objects, fc.nat(), isRefused), { seed: 2, numRuns: 200 });
  const mixed = `tree ${"a".repeat(40)}\nparent ${"a".repeat(64)}\nauthor A <a> 1 +0000\ncommitter A <a> 1 +0000\n\n`;
  assert.match(parseSignedObject(mixed).cause, /parent/);
  assert.match(parseSignedObject("certificate version 0.1\npusher x\n\n").cause, /push certificate/);
});

test("a command is split into the words that git makes of it", async (t) => {
  const world = await makeWorld(t);
  const agrees = (tail) => {
    const command = `rev-parse --sq-quote x${tail}x`;
    const git = (...args) => spawnSync("git", args, { cwd: world.root, env: world.env, encoding: "utf8" });
    const words = splitCommand(command);
    const { status, stdout } = git("-c", `alias.split=${command}`, "split");
    assert.equal(words && git(...words).stdout, status === 0 ? stdout : undefined);
  };
  fc.assert(fc.property(textOf(["a", " ", "\t", "'", '"', "\\", "$", "|"]), agrees), { seed: 3, numRuns: 60 });
});

test("the user's policy can allow signing, within the admin's ceiling, and a workspace's can only tighten it", async (t) => {
  const set = (action) => ({ signing: { action } });
  const effect = async (layers) => (await makeSite(t).load(layers)).signing.effect;
  assert.equal(await effect({}), "ask");
  assert.equal(await effect({ workspace: set("allow") }), "ask");
  assert.equal(await effect({ user: set("allow"), workspace: set("deny") }), "deny");
  assert.equal(await effect({ user: set("allow"), admin: set("deny") }), "deny");
  assert.equal(await effect({ user: set("allow"), admin: { ceiling: set("allow") } }), "allow");
  assert.equal(await effect({ admin: { ceiling: set("allow") } }), "ask");
  const bounded = await makeSite(t).load({ user: set("allow"), admin: {} });
  assert.deepEqual([bounded.signing.effect, /ceiling/.test(bounded.signing.rule.remedy)], ["ask", true]);

  const allowed = await makeSite(t).load({ user: set("allow") });
  assert.equal(allowed.signing.effect, "allow");
  assert.equal(readOnly(allowed).signing.effect, "deny");
  assert.match(statementsOf(allowed).find(({ key }) => key === "signing.action").text, /allow/);
});
