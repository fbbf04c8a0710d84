import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { withValues } from "../../../../dist/broker/monitor/files/masking/mask.js";
import { secretSpans } from "../../../../dist/broker/monitor/files/masking/secret-values.js";
import { netrcFields } from "../../../../dist/broker/monitor/settings/netrc.js";
import { SecretValues } from "../../../../dist/broker/monitor/settings/secret-values.js";

const RUNS = { seed: 18, numRuns: 300 };
const wordOf = (signs) => fc.string({ unit: fc.constantFrom(...signs), minLength: 1, maxLength: 10 });

const find = (text) => secretSpans(text, true);

function makeValues() {
  const offered = [];
  const offerLogin = ({ url, value }) => `P${offered.push([url.href, value])}`;
  const witness = { watch() {}, plant: () => "CANARY" };
  return { offered, values: new SecretValues({ secrets: { offerLogin }, witness }, "file") };
}

test("a login in a URL is offered for that URL, and nothing of it stays", () => {
  fc.assert(
    fc.property(
      wordOf("aZ9@:/#%é !"),
      fc.constantFrom("", "x=", "a,"),
      fc.constantFrom("", ",direct"),
      (password, before, after) => {
        const { offered, values } = makeValues();
        const text = `${before}https://dev:${encodeURIComponent(password)}@r.test/py/simple/${after}`;
        assert.equal(values.masked("key", text, find), `${before}https://dev:P1@r.test/py/simple/${after}`);
        assert.deepEqual(offered, [["https://r.test/py/", password]]);
      },
    ),
    RUNS,
  );
});

test("each URL of a list has a login of its own", () => {
  const { offered, values } = makeValues();
  const text =
    "https://a:one@x.test/p,https://b:two@y.test|https://z.test/@scope https://ghp_tokenAsUser0123456789@w.test/";
  assert.equal(
    values.masked("key", text, find),
    "https://a:P1@x.test/p,https://b:P2@y.test|https://z.test/@scope https://P3@w.test/",
  );
  assert.deepEqual(
    offered.map(([url]) => url),
    ["https://x.test/p", "https://y.test/", "https://w.test/"],
  );
});

test("a .netrc keeps its machines' logins, in any layout, and nothing else", () => {
  const space = fc.constantFrom(" ", "\t", "\n", "\r\n", "\n\n  ");
  const word = fc.oneof(
    wordOf("ab9#=\xe9").map((text) => `w${text}`),
    fc.constantFrom("default", "machine", "macdef", "#x"),
  );
  const item = fc.record({ host: fc.option(wordOf("ab.")), login: word, password: word, account: word, space });
  fc.assert(
    fc.property(fc.array(item, { maxLength: 4 }), (items) => {
      const text = items
        .map(({ host, login, password, account, space }) =>
          [...(host ? ["machine", host] : ["default"]), "login", login, "account", account, "password", password].join(
            space,
          ),
        )
        .join("\n# password old\n");
      const blanked = netrcFields(text).map((field) => ({ field, value: field.kind === "comment" ? "" : field.value }));
      const kept = items.flatMap(({ host, login, password }) =>
        host ? ["machine", host, "login", login, "password", password] : [],
      );
      assert.deepEqual(withValues(text, blanked).match(/\S+/g) ?? [], kept);
    }),
    RUNS,
  );
});
