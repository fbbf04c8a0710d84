import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { PROXY_LIMITS } from "../../../../dist/broker/protocol/limits.js";
import { onlyReads } from "../../../../dist/broker/proxy/http/only-reads.js";
import { preview } from "../../../../dist/broker/proxy/http/preview.js";

const PUSH = "/r.git/git-receive-pack";
const [NONE, OLD, NEW] = ["0", "a", "b"].map((digit) => digit.repeat(40));
const packets = (lines) =>
  `${lines.map((line) => (line.length + 4).toString(16).padStart(4, "0") + line).join("")}0000`;
const shown = (path, body) => preview({ path }, Buffer.from(body), (text) => text.replaceAll("SECRET", "[redacted]"));

test("a push shows its ref updates and options, and no objects", () => {
  const commands = [
    `${NONE} ${NEW} refs/tags/SECRET\0 report-status`,
    `${OLD} ${NEW} refs/heads/a`,
    `${OLD} ${NONE} refs/heads/b`,
  ];
  assert.deepEqual(shown(PUSH, `${packets(commands)}${packets(["ci.skip"])}PACK\0\0\0`).split("\n"), [
    "delete refs/heads/b, now at aaaaaaaaaaaa",
    "update refs/heads/a from aaaaaaaaaaaa to bbbbbbbbbbbb",
    'option "ci.skip"',
    "create refs/tags/[redacted] at bbbbbbbbbbbb",
    "[and 7 bytes of git objects]",
  ]);
});

test("padding hides no deletion, and what does not fit is counted", () => {
  const tags = Array.from({ length: 500 }, (_, index) => `${NONE} ${NEW} refs/tags/${index}`);
  const text = shown(PUSH, packets([...tags, `${OLD} ${NONE} refs/heads/main`]));
  assert.match(text, /^delete refs\/heads\/main[^]*\[NOT SHOWN: 4\d\d × create\]$/);
  assert.match(shown(PUSH, "0fffcut"), /^\[its list of refs cannot be read\]/);
});

test("only a push of no commands is no push", () => {
  const reads = (body) => onlyReads("POST", PUSH, {}, Buffer.from(body));
  assert.deepEqual(["0000", "0000PACK", packets([`${OLD} ${NONE} refs/heads/a`]), ""].map(reads), [
    true,
    false,
    false,
    false,
  ]);
});

test("text is shown, with no piece of a secret at the cut, and binary data is not", () => {
  assert.equal(shown("/", "a\0bcdefghijklmnop"), "a\0bcdefghijklmnop");
  assert.equal(shown("/", Buffer.alloc(100, 0xff)), "[100 bytes that are not text, NOT SHOWN]");
  assert.doesNotMatch(shown("/", `${"x".repeat(PROXY_LIMITS.previewBytes - 3)}SECRET`), /SEC/);
});

test("any body gives a text that the monitor accepts", () => {
  const piece = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("0000", "0004", "SECRET".repeat(340), `${OLD} ${NEW} r`),
  );
  const body = fc.tuple(fc.array(piece), fc.boolean()).map(([all, framed]) => (framed ? packets(all) : all.join("")));
  const path = fc.constantFrom("/", PUSH, "/objects/batch");
  fc.assert(
    fc.property(path, body, (one, text) => shown(one, text).length <= PROXY_LIMITS.textCharacters),
    { seed: 1 },
  );
});
