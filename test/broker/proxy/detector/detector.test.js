import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { randomCanary } from "../../../../dist/broker/monitor/secrets/canaries.js";
import { Detector } from "../../../../dist/broker/proxy/detector/detector.js";
import { COMPRESSED_FORMS, seededBytes, seededKey, TEXT_FORMS } from "../../../support/forms.js";

const FORMS = { ...TEXT_FORMS, ...COMPRESSED_FORMS };
const KEY = seededKey("key");
const keys = fc
  .tuple(fc.nat(), fc.integer({ min: 20, max: 120 }), fc.constantFrom("", "sk-ant-api03-", "ghp_"))
  .map(([seed, length, prefix]) => prefix + seededKey(seed, length));

function watching(...values) {
  const detector = new Detector();
  values.forEach((value, index) => detector.watch({ kind: "secret", name: `S${index}`, value }));
  return detector;
}

const formsOf = (detector, data) => detector.find(data).map(({ form }) => form);
// Brotli and raw deflate are found only where something starts.
const placed = (name, bytes) =>
  /^(deflate|brotli)$/.test(name) ? bytes : Buffer.concat([Buffer.from("some text: "), bytes, Buffer.from(" & more")]);

for (const [name, form] of Object.entries(FORMS)) {
  test(`finds a value as ${name}`, () => {
    const found = (key) => {
      const findings = watching(seededKey("other"), key).find(placed(name, form(Buffer.from(key))));
      assert.deepEqual(
        findings.map(({ source, partial }) => [source.name, partial]),
        [["S1", false]],
      );
    };
    fc.assert(fc.property(keys, found), { seed: 1, numRuns: 40 });
  });
}

function isStatedLimit(outer, inner) {
  const scrambles = /^(rot13|reversed|utf-16|spaces|dashes)/.test(outer);
  const headerless = inner === "deflate" || inner === "brotli";
  const startsRun = /^(base64|base32|hex.*|gzip|zlib|deflate|brotli)$/.test(outer);
  return (
    (scrambles && (inner in COMPRESSED_FORMS || inner === "url" || inner === "json")) || (headerless && !startsRun)
  );
}

test("finds every two forms nested", () => {
  const missed = [];
  for (const [outer, wrap] of Object.entries(FORMS))
    for (const [inner, form] of Object.entries(FORMS))
      for (let seed = 0; seed < 4 && !isStatedLimit(outer, inner); seed++) {
        const key = seededKey(`${outer}${inner}${seed}`, 24 + seed * 13);
        if (watching(key).find(placed(outer, wrap(form(Buffer.from(key))))).length === 0)
          missed.push(`${outer}(${inner})`);
      }
  assert.deepEqual([...new Set(missed)], []);
});

test("names the form, outermost first", () => {
  const named = (...names) =>
    formsOf(
      watching(KEY),
      names.reduceRight((bytes, name) => FORMS[name](bytes), Buffer.from(KEY)),
    );
  for (const name of ["exact", "rot13", "reversed", "hex", "base64", "base32", "url", "json", "gzip", "brotli"])
    assert.deepEqual(named(name), [name]);
  assert.deepEqual(named("utf-16le"), ["utf-16"]);
  assert.deepEqual(named("spaces"), ["separators"]);
  assert.deepEqual(named("base64, wrapped"), ["base64"]);
  assert.deepEqual(named("base64", "gzip"), ["base64(gzip)"]);
  assert.deepEqual(named("hex", "base64"), ["hex(base64)"]);
  assert.deepEqual(named("reversed", "hex"), ["reversed(hex)"]);
});

test("finds any 16 characters of a random value, plain or encoded, and says where", () => {
  const found = (seed, from, name) => {
    const key = seededKey(seed, 64);
    const window = TEXT_FORMS[name](Buffer.from(key.slice(from, from + 16)));
    const [finding] = watching(key).find(`-- ${window} --`);
    assert.ok(finding.partial && finding.start >= 3 && finding.end <= 3 + window.length);
  };
  fc.assert(fc.property(fc.nat(), fc.nat(48), fc.constantFrom("exact", "base64", "hex", "base32", "url"), found), {
    seed: 2,
    numRuns: 300,
  });
});

test("finds values with punctuation, escapes of their own and other scripts", () => {
  const values = [
    "p@$$w0rd!",
    'ab\\ncd%41"Zq81hfLw0Pzm',
    "pässwörd-Zq81hf",
    "correct horse battery staple",
    "x7Kp2q",
    "4921 7730 1182 9954",
  ];
  for (const value of values) {
    const spellings = [
      value,
      JSON.stringify(value),
      JSON.stringify(JSON.stringify(value)),
      encodeURIComponent(value),
      Buffer.from(value).toString("hex"),
    ];
    for (const text of spellings) assert.equal(watching(value).find(`it is ${text} now`).length, 1, text);
  }
});

test("finds hex with separators, and a value inside a compressed text inside JSON", () => {
  assert.deepEqual(formsOf(watching(KEY), Buffer.from(KEY).toString("hex").replace(/../g, "$&:")), ["separators(hex)"]);
  const archive = gzipSync(`${seededKey(1, 5000)}\nTOKEN=${KEY}\n${seededKey(2, 5000)}`);
  const wrapped = archive.toString("base64").replace(/.{76}/g, "$&\n");
  assert.deepEqual(formsOf(watching(KEY), JSON.stringify({ output: wrapped })), ["json(base64(gzip))"]);
});

test("a wrong checksum or a missing end hides nothing", () => {
  const archive = gzipSync(`${KEY} ${seededKey(3, 300)}`);
  assert.deepEqual(formsOf(watching(KEY), Buffer.concat([archive.subarray(0, -8), Buffer.alloc(8)])), ["gzip"]);
  assert.deepEqual(formsOf(watching(KEY), archive.subarray(0, -60)), ["gzip"]);
});

test("what values of one kind share is no witness", () => {
  const jwt = (seed) => `eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJ${seededKey(seed)}.${seededKey(-seed)}`;
  const pem = (type, options, format) => () =>
    generateKeyPairSync(type, options).privateKey.export({ type: format, format: "pem" });
  const kinds = [
    (seed) => `sk-ant-api03-${seededKey(seed, 90)}`,
    (seed) => `github_pat_${seededKey(seed, 82)}`,
    (seed) =>
      `postgres://application_user:${seededKey(seed, 12)}@db7.eu-west-1.example.test:5432/production?sslmode=require`,
    (seed) => `https://hooks.example.test/services/incoming/${seededKey(seed, 24)}`,
    (seed) => `my-development-secret-${seededKey(seed, 20)}`,
    (seed) => `${"0".repeat(30)}abcdefghijklmnopqrstuvwxyz${seededKey(seed, 20)}`,
    jwt,
    pem("ed25519", {}, "pkcs8"),
    pem("ec", { namedCurve: "P-256" }, "pkcs8"),
    pem("ec", { namedCurve: "P-256" }, "sec1"),
    pem("rsa", { modulusLength: 1024 }, "pkcs8"),
  ];
  for (const make of kinds) {
    const [own, other] = [make(1), make(2)];
    const detector = watching(own);
    assert.deepEqual(detector.find(`${other}\n${btoa(other)}`), [], other);
    assert.equal(detector.find(own).length, 1);
  }
});

test("the password of a URL is a source too, unless it is a plain word", () => {
  const detector = watching("postgres://app:Tr0ub4dor%263x@db/app", "postgres://postgres:postgres@db/app");
  assert.equal(detector.find("password: Tr0ub4dor&3x").length, 1);
  assert.deepEqual(detector.find("apt install postgres"), []);
});

test("a short value counts only as a word of its own", () => {
  assert.deepEqual(watching("x7Kp2q").find("ax7Kp2qb X7KP2Q x-7-K-p-2-q"), []);
});

test("random data and other canaries are no witness, among thousands of sources", () => {
  const canaries = Array.from({ length: 3000 }, (_, index) => seededKey(index, 32));
  const detector = watching(...canaries);
  const noise = seededBytes("noise", 300_000);
  for (const data of [noise, noise.toString("base64"), noise.toString("hex"), randomCanary()])
    assert.deepEqual(detector.find(data), []);
  assert.deepEqual(
    detector.find(canaries[2999]).map(({ source }) => source.name),
    ["S2999"],
  );
});

test("a source that is added later is found, and the earlier ones still are", () => {
  const detector = new Detector();
  for (let count = 1; count < 40; count++) {
    detector.watch({ kind: "canary", name: `C${count}`, value: seededKey(count) });
    assert.equal(detector.find(`${seededKey(1)} ${seededKey(count)}`).length, 2);
  }
});

test("searches every string, key and number of a JSON value", () => {
  const value = { content: [{ text: "none" }, { "a/b": btoa(KEY) }], [KEY]: 4921773011829954 };
  const found = watching(KEY, "4921773011829954")
    .findInJson(value)
    .map(({ pointer, form }) => `${pointer} ${form}`);
  assert.deepEqual(found.sort(), [`/${KEY} exact`, `/${KEY} exact`, "/content/1/a~1b base64"].sort());
});

test("the last digit of a run survives the joining of runs", () => {
  const short = seededKey("short", 10);
  const hex = (text) => Buffer.from(text).toString("hex");
  // With a zero between its halves no spelling in the index matches, so only decoding finds it.
  const wide = Buffer.from(`${short}0`, "utf16le").subarray(0, -1);
  const [finding] = watching(`${short}0`).find(`${hex(wide)} and ${hex("something else, 0123456789")}`);
  assert.deepEqual([finding?.form, finding?.partial], ["hex(utf-16)", false]);
});

test("the memory that scans share holds nothing over, and a message may outgrow it", () => {
  const detector = watching(KEY);
  const nested = (filler, key) => JSON.stringify(`${filler}\n${btoa(gzipSync(`${key} ${KEY.length}`).latin1Slice())}`);
  for (const bytes of [0, 50_000, 200_000, 1_000_000]) {
    const filler = `${seededBytes(bytes, bytes).toString("base64")} `;
    const findings = detector.find(nested(filler, KEY));
    const copy = structuredClone(findings);
    assert.deepEqual(detector.find(nested(filler, seededKey("other"))), []);
    assert.deepEqual([findings, findings.map(({ form }) => form)], [copy, ["base64(gzip)"]]);
  }
});
