import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import { Scrubber } from "../../../../dist/broker/monitor/audit/scrubber.js";
import { Detector } from "../../../../dist/broker/proxy/detector/detector.js";
import { COMPRESSED_FORMS, seededBytes, seededKey, TEXT_FORMS } from "../../../support/forms.js";

const KEY = seededKey("scrubber");

function watching(values, watcher = new Scrubber()) {
  for (const [name, value] of Object.entries(values)) watcher.watch({ kind: "secret", name, value });
  return watcher;
}

test("a value gives way to the marker of its first name, and the text around it stays", () => {
  const url = `postgres://app:${seededKey(1, 9)}%40x@db.example/main`;
  const scrubber = watching({ "A KEY": KEY, SECOND: KEY, URL: url, BYTES: Buffer.from(`!${seededKey(2)}==`) });
  assert.equal(scrubber.scrub(`/é/${KEY}/${KEY}`), "/é/[redacted:A_KEY]/[redacted:A_KEY]");
  assert.equal(scrubber.scrub(`(${url}) !${seededKey(2)}==.`), "([redacted:URL]) [redacted:BYTES].");
  assert.equal(scrubber.scrub(`-p ${seededKey(1, 9)}@x db.example`), "-p [redacted:URL] db.example");
  assert.equal(
    scrubber.scrub(`${KEY.slice(5, 17)} ?? ${KEY.slice(25, 36)}`),
    `[redacted:A_KEY] ?? ${KEY.slice(25, 36)}`,
  );
  watching({ LATE: seededKey(3) }, scrubber);
  assert.equal(scrubber.scrub(seededKey(3).toUpperCase()), "[redacted:LATE]");
});

test("a weak value counts only as written and standing alone", () => {
  const scrubber = watching({ SHORT: "hunter2", LONG: "summer-house" });
  assert.equal(scrubber.scrub("a=hunter2, summer-house"), "a=[redacted:SHORT], [redacted:LONG]");
  assert.match(scrubber.scrub(btoa("administrator:hunter2")), /^YWRtaW5pc3RyYXRvcj\w?\[redacted:SHORT\]$/);
  const others = "hunter22 Hunter2 summer-houses Summer House";
  assert.equal(scrubber.scrub(others), others);
});

test("paths, hashes and prose stay as they are", () => {
  const values = Array.from({ length: 500 }, (_, index) => [index, `sk-ant-api03-${seededKey(index)}`]);
  const scrubber = watching({ ...Object.fromEntries(values), URL: "postgres://postgres:postgres@localhost/app" });
  const texts = ["/home/me/src/MyHTTPApp/node_modules/a%20b.js", "Keys begin with sk-ant-api03-.", "psql -U postgres"];
  for (let seed = 0; seed < 2000; seed++)
    texts.push(
      createHash("sha256")
        .update(String(seed))
        .digest(seed % 2 ? "hex" : "base64"),
    );
  for (const text of texts) assert.equal(scrubber.scrub(text), text);
});

test("an encoded run of compressed data is masked whole, once anything is watched", () => {
  const long = Buffer.from(`${seededKey(4, 900)} ${KEY}`);
  const blocks = [deflateSync(KEY, { level: 0 }), deflateSync(KEY, { level: 9 }), deflateSync(long, { level: 1 })];
  for (const data of [...blocks, COMPRESSED_FORMS.gzip(long), COMPRESSED_FORMS.zip(long)]) {
    const text = `GET ?d=${data.toString("base64url")} failed`;
    assert.equal(watching({ KEY }).scrub(text), "GET ?d=[redacted:compressed] failed");
    assert.equal(watching({}).scrub(text), text);
  }
});

test("the detector finds nothing in a scrubbed text, in any form or pair of forms but headerless compression", () => {
  const values = { KEY, HEX: seededBytes(5, 20).toString("hex"), PREFIXED: `ghp_${seededKey(6, 36)}` };
  const scrubber = watching(values);
  const detector = watching(values, new Detector());
  const missed = new Set();
  let found = 0;
  for (const value of [...Object.values(values), KEY.slice(9, 25)])
    for (const [inner, first] of Object.entries({ ...TEXT_FORMS, ...COMPRESSED_FORMS }))
      for (const second of Object.values(TEXT_FORMS)) {
        const text = `GET /find?q=${second(first(Buffer.from(value)))} failed`;
        if (detector.find(text).length === 0) continue;
        found++;
        if (detector.find(scrubber.scrub(text)).length > 0) missed.add(inner);
      }
  assert.ok(found > 1000, `the detector found only ${found}`);
  assert.deepEqual([...missed].sort(), ["brotli", "deflate"]);
});

test("megabytes that repeat a repetitive value are scrubbed in one pass", () => {
  const scrubber = watching({ SAME: "a".repeat(16_000), PERIODIC: KEY.repeat(400) });
  assert.match(scrubber.scrub(`${"a".repeat(1 << 19)} ${KEY.repeat(1 << 13)}`), /^(\[redacted:\w+\] ?)+$/);
});

test("no value is lost while the index grows, in whatever batches the values come", () => {
  const scrubber = new Scrubber();
  const keys = [];
  for (const count of [1, 1, 30, 2, 700, 1, 1, 1500]) {
    const batch = Array.from({ length: count }, (_, index) =>
      seededKey(`batch ${keys.length + index}`, 16 + (index % 40)),
    );
    for (const key of batch) watching({ [keys.push(key) - 1]: key, [`short${count}`]: `p${count}!` }, scrubber);
    for (const index of [0, keys.length >> 1, keys.length - count, keys.length - 1])
      for (const text of [keys[index], Buffer.from(keys[index]).toString("hex")])
        assert.equal(scrubber.scrub(`<${text}>`), `<[redacted:${index}]>`);
  }
});
