import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { revealingTexts, withStandIns } from "../../../../../dist/broker/monitor/files/masking/lent-values.js";
import { unmaskText } from "../../../../../dist/broker/monitor/files/masking/mask.js";
import { servicesOf } from "../../../../../dist/broker/monitor/files/masking/services.js";
import { hiding } from "../../../../support/decoys.js";
import { seededKey, witnessWith } from "../../../../support/forms.js";

/** A file's lines, and the services of its last line's secret. */
const SERVICES = [
  ["DATABASE_URL=postgres://app:pw@localhost:5433/app", "127.0.0.1:5433"],
  ["DATABASE_URL=postgresql://app:p@w@[::1]/app", "[::1]:5432"],
  ["DATABASE_URL=postgres://app:pw@/app?host=/no/such/folder", "/no/such/folder"],
  ["DATABASE_URL=postgres://app:pw@db.example.test:5432/app", ""],
  ["DATABASE_URL=postgres://localhost:5432@db.example.test/app", ""],
  ["DSN=app:pw@tcp(127.0.0.1:3307)/app", "127.0.0.1:3307"],
  ["CONNECTION=Host=localhost;Port=5434;Password=pw", "127.0.0.1:5434"],
  ["DB_PORT=5433 DB_HOST=localhost DB_PASSWORD=pw", "127.0.0.1:5433"],
  ["DB_HOST=db.example.test DB_PORT=5432 DB_PASSWORD=pw", ""],
  ["DB_PORT=5433 DB_TEST_PORT=5434 DB_TEST_PASSWORD=pw", "127.0.0.1:5434"],
  ["PGPORT=5433 PGPASSWORD=pw", "127.0.0.1:5433"],
  ["REDIS_PASSWORD=pw", "127.0.0.1:6379"],
  ["P=5433 URL=postgres://app:${SECRET_WORD}@localhost:${P}/app SECRET_WORD=pw", "127.0.0.1:5433"],
  ["PORT=3000 DB_PORT=5432 STRIPE_KEY=pw", ""],
  ["HTTPS_PROXY=http://me:pw@127.0.0.1:3128", ""],
];

test("a secret belongs to the local service that its URL or its neighbours name", () => {
  for (const [lines, expected] of SERVICES)
    for (const text of [lines.replaceAll(" ", "\n"), `\ufeff${lines.replaceAll(" ", "\r\n\r\n")}\r\n`]) {
      const { mask } = hiding("/w/.env", text);
      assert.equal((servicesOf(mask).get(mask.fields.at(-1)) ?? []).join(), expected, lines);
    }
});

test("a weak value is found alone or after its key, and code that resembles it is left alone", () => {
  const file =
    "A_PASSWORD=swordfish\nDB_PASSWORD=password\nPIN='12'\nTHEME_X=midnight\nDB_URL=mysql://root:root@db/app";
  const { mask } = hiding("/w/.env", file);
  const { witness, log } = witnessWith({});
  for (const value of mask.fields.flatMap((field) => revealingTexts(field, mask)))
    log.watch({ kind: "secret", name: "lent", value, wholeOnly: true });
  const found = [...file.split("\n"), "it is swordfish.", btoa("a:swordfish"), "DB_PASSWORD: 'password'", "PIN=12"];
  const missed = ["swordfishes", "dbPassword = password", "DB_PASSWORD", "PIN=123", "at midnight", "root"];
  assert.deepEqual(
    [...found, ...missed].filter((text) => witness.scrub(text) !== text),
    found,
  );
});

test("a served value passes to its service in a login, and takes no other along", () => {
  const [own, other] = [seededKey("own"), seededKey("other")];
  const { witness, log } = witnessWith({ own, other, url: `redis://app:${own}@localhost/1` });
  log.serve("/w/.env", [{ service: "127.0.0.1:6379", values: [own] }]);
  const sink = { kind: "egress", name: "127.0.0.1:6379", cell: "run", part: "headers" };
  witness.checkName(sink, `AUTH app ${own} local`);
  for (const send of [
    () => witness.checkName(sink, btoa(own + other)),
    () => witness.checkText(sink, own),
    () => witness.checkName({ ...sink, name: "127.0.0.1:63790" }, own),
    () => witness.checkName({ ...sink, kind: "model-request" }, own),
  ])
    assert.throws(send, { code: "witnessed" });
});

test("any real text becomes its decoy, and an edit of it comes back whole", () => {
  const piece = fc.constantFrom(
    "A_KEY=",
    "DB_URL=",
    "PORT=",
    "x://u:",
    "@localhost",
    ":1",
    "${PORT}",
    "pw",
    '"',
    "# ",
    "\n",
    "\n",
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 14 }), (pieces) => {
      const real = pieces.join("");
      const { mask } = hiding("/w/.env", real);
      assert.equal(withStandIns(mask, real), mask.shown);
      const edited = withStandIns(mask, `DEBUG=1\n${real}`);
      assert.equal(edited, `DEBUG=1\n${mask.shown}`);
      if (!real.includes('"')) assert.equal(unmaskText(mask, edited).text, `DEBUG=1\n${real}`);
      for (const service of [...servicesOf(mask).values()].flat()) assert.match(service, /^127\.0\.0\.1:\d+$/);
    }),
    { seed: 1, numRuns: 300 },
  );
});
