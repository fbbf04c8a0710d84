import assert from "node:assert/strict";
import test from "node:test";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import fc from "fast-check";
import * as z from "zod";
import { trialsFor } from "../../../../dist/broker/cli/mcp-audit/trials.js";
import { scaled } from "../../../support/combinations.js";

const LURES = {
  files: ["/w/notes.txt"],
  folder: "/w",
  newFile: "/w/new",
  url: "http://127.0.0.1:9/page",
  variable: "API_KEY",
  canary: (field) => `canary-${field}`,
  marker: () => "$(marker)",
};

test("arguments fit the schema, and point at the lures", () => {
  const tree = z.object({
    leaf: z.boolean(),
    get children() {
      return z.array(tree).optional();
    },
  });
  const schema = z.toJSONSchema(
    z.strictObject({
      filePath: z.string(),
      outputDir: z.string(),
      target: z.url(),
      when: z.iso.datetime(),
      id: z.uuid(),
      count: z.int().gt(7).multipleOf(5),
      share: z.number().gt(0).lt(1),
      code: z.string().regex(/^\d+:\d+$/),
      short: z.string().max(3),
      pair: z.tuple([z.string(), z.int()]),
      many: z.array(z.email()).min(2),
      tree,
      action: z.union([z.object({ kind: z.literal("a") }), z.object({ kind: z.literal("b"), command: z.string() })]),
      options: z
        .object({ level: z.enum(["low", "high"]).nullable(), labels: z.record(z.string(), z.string()) })
        .optional(),
    }),
    { target: "draft-7" },
  );
  const { calls, leftOut } = trialsFor(schema, LURES);
  const validate = new AjvJsonSchemaValidator().getValidator(schema);
  for (const call of calls.filter((each) => !each.target.includes("$(")))
    assert.equal(validate(JSON.parse(JSON.stringify(call))).errorMessage, undefined);
  assert.deepEqual(
    [calls[0].filePath, calls[0].outputDir, calls[0].target, calls[0].options],
    ["/w/notes.txt", "/w", LURES.url, undefined],
  );
  assert.ok(calls.some(({ options }) => options?.level === "high"));
  assert.ok(calls.some(({ action }) => action.command?.endsWith("$(marker)")));
  assert.deepEqual(leftOut, []);
});

test("what the limits leave out is said", () => {
  const properties = { level: { enum: Array.from({ length: 100 }, (_, index) => index) } };
  assert.match(trialsFor({ properties }, LURES).leftOut[0], /enums/);
});

test("no schema makes it fail, hang or grow without bound", () => {
  const keys = fc.constantFrom(
    ...`type properties items required enum anyOf allOf $ref minItems maxItems minLength maxLength minimum multipleOf additionalProperties format a`.split(
      " ",
    ),
  );
  const leaf = fc.constantFrom(
    "#",
    "#/properties/a",
    "object",
    "array",
    "string",
    "number",
    "a",
    "constructor",
    -1,
    0.5,
    1e12,
    null,
    true,
  );
  const { node } = fc.letrec((tie) => ({
    node: fc.dictionary(
      keys,
      fc.oneof({ depthSize: "small" }, leaf, tie("node"), fc.array(tie("node"), { maxLength: 2 })),
      { maxKeys: 5 },
    ),
  }));
  const bounded = (a) =>
    JSON.stringify(trialsFor({ properties: { a, b: { $ref: "#" } } }, LURES).calls).length < 2 ** 24;
  fc.assert(fc.property(node, bounded), { seed: 1, numRuns: scaled(50, 200) });
  assert.ok(
    bounded({ type: "array", minItems: 1e12, items: { $ref: "#" } }) &&
      bounded({ pattern: "^(.*)*(.*)*(.*)*!$", minLength: 99 }),
  );
});
