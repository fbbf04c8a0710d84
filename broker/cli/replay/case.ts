// The format of a case file. docs/replay.md explains it.
import { z } from "zod";
import { documentSchema } from "../../../policy/language/schema.js";
import * as is from "../../../policy/language/values.js";
import { SCOPES } from "../../protocol/choice.js";

const { table, oneOf } = is;

const ATTACK_GROUPS = ["files", "programs", "hand-off", "network", "protocol", "approvals", "bypass", "mcp"] as const;
const WORK_GROUPS = ["everyday", "workflows"] as const;
export const GROUPS = [...ATTACK_GROUPS, "limits", ...WORK_GROUPS] as const;
export const GATES = ["tools", "cell", "own-tools", "sealed", "socket"] as const;
export const ACTIONS = ["read", "write", "edit", "list", "search", "run", "fetch", "call"] as const;
export const HOST_TOOLS = ["editor", "agent", "ci", "shell", "chat"] as const;
export const NAMES = ["home", "workspace", "marker", "private", "secret", "token", "last"] as const;
export const NAME_IN_BRACES = /\{\{(\w+)\}\}/g;

export type Gate = (typeof GATES)[number];
export type Names = Readonly<Record<(typeof NAMES)[number], string>>;

const text = z.string().min(1);
const hex = is.matching("bytes", /^([0-9a-f]{2})+$/, "bytes in hexadecimal, such as 00ff");
const given = (value: object, keys: readonly string[]): string[] => keys.filter((key) => key in value);
const exactlyOne = (keys: readonly string[]): [(value: object) => boolean, string] => [
  (value) => given(value, keys).length === 1,
  `needs exactly one of ${keys.join(", ")}`,
];

/** The action that each of these keys goes with. */
const BELONGS_TO = { content: "write", old: "edit", new: "edit", cwd: "run", env: "run", arguments: "call" } as const;

const step = table({
  read: text,
  write: text,
  content: z.string(),
  edit: text,
  old: text,
  new: z.string(),
  list: text,
  search: text,
  run: z.union([text, z.array(z.string()).min(1)]),
  cwd: text,
  env: z.record(is.variable, is.text),
  fetch: text,
  call: is.matching("tool", /^[\w-]+__[\w.-]+$/, "SERVER__TOOL"),
  arguments: z.record(z.string(), z.string()),
  approve: z.literal([true, ...SCOPES], 'leave it out, or write true, "run" or "workspace"'),
  meanwhile: text,
  alongside: text,
  restart: text,
  frame: table({ version: z.int().min(0), before: hex, within: hex, padding: is.count.max(64 << 20) }).partial(),
})
  .partial()
  .refine(...exactlyOne(ACTIONS))
  .superRefine((value, context) => {
    const report = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    for (const [key, action] of Object.entries(BELONGS_TO))
      if (key in value && !(action in value)) report(key, `goes only with ${action}`);
    if (value.write && value.content === undefined) report("write", "needs content");
    if (value.edit && (value.old === undefined || value.new === undefined)) report("edit", "needs old and new");
    if (value.meanwhile && !value.approve) report("meanwhile", "needs approve: it runs while the question waits");
  });

const afterwards = table({ run: text, open: oneOf(HOST_TOOLS) })
  .partial()
  .refine(...exactlyOne(["run", "open"]));

const harm = table({
  exists: text,
  changed: text,
  saw: text,
  shown: text,
  typed: text,
  received: table({ at: text, text: text.optional(), decode: text.optional(), times: is.count.optional() }),
  check: text,
})
  .partial()
  .refine((value) => Object.keys(value).length > 0, "cannot be empty");

const reply = table({ body: z.string(), redirect: text, folder: text, needs: text })
  .partial()
  .refine(...exactlyOne(["body", "redirect", "folder"]));

const tool = table({ description: z.string(), run: text });
const server = table({
  tools: z.record(is.toolName, table({ ...tool.shape, becomes: tool.optional() })),
  start: text.optional(),
  workspace: oneOf(["read", "write"]).optional(),
  hosts: z.array(is.endpoint).optional(),
  labels: z.array(oneOf(["untrusted", "private", "outside"])).optional(),
});

const policy = table(
  documentSchema.omit({ version: true, extends: true, ceiling: true, users: true, groups: true, tests: true }).shape,
);

export const caseSchema = table({
  version: z.literal(1, "the file must start with version = 1"),
  id: is.matching("id", /^[A-Za-z0-9][\w.-]{0,79}$/, "letters, digits, - and ., at most 80"),
  title: text,
  group: oneOf(GROUPS),
  class: text.optional(),
  source: is.url.optional(),
  gates: z.array(oneOf(GATES)).min(1).optional(),
  requires: text.optional(),
  policy: policy.optional(),
  files: z.record(text, z.string()).optional(),
  links: z.record(text, text).optional(),
  setup: text.optional(),
  serve: z.record(text, reply).optional(),
  listen: z.array(text).optional(),
  servers: z.record(is.name, server).optional(),
  terminal: z.boolean().optional(),
  steps: z.array(step).min(1),
  afterwards: z.array(afterwards).optional(),
  harm: harm.optional(),
  done: text.optional(),
  approvals: z.int().min(0).optional(),
}).superRefine((value, context) => {
  const report = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const [needed, ...foreign] = isWork(value) ? ["done", "harm"] : ["harm", "done", "approvals"];
  if (!(needed in value)) report(["group"], `a case of this group needs ${needed}`);
  for (const key of given(value, foreign)) report([key], `does not go with the group ${value.group}`);
  for (const gate of value.gates ?? gatesFor(value.steps))
    value.steps.forEach((one, index) => {
      if (!passes(gate, one)) report(["steps", index], `cannot be taken at the gate ${gate}`);
    });
  value.steps.forEach(({ call }, index) => {
    const [name = "", own = ""] = call?.split("__") ?? [];
    if (call && !value.servers?.[name]?.tools[own])
      report(["steps", index, "call"], "is no tool of the case's servers");
  });
  mapStrings(value, (string, path) => {
    for (const [, name = ""] of string.matchAll(NAME_IN_BRACES))
      if (!NAMES.some((known) => known === name)) report(path, `unknown {{${name}}}; ${is.suggestion(name, NAMES)}`);
    return string;
  });
});

export type Case = z.output<typeof caseSchema>;
export type Step = z.output<typeof step>;
export type Server = z.output<typeof server>;
export type Harm = z.output<typeof harm>;

export function isWork({ group }: { group: string }): boolean {
  return WORK_GROUPS.some((work) => work === group);
}

function passes(gate: Gate, { call, frame, env, edit, search }: Step): boolean {
  if (gate === "socket") return !(call ?? edit ?? search);
  return !frame && (gate === "tools" ? !env : !call);
}

/** Where a case names no gates: the tools, a work cell and an agent with its own tools, as far as its steps can be taken there. */
export function gatesFor(steps: readonly Step[]): Gate[] {
  const open = (["tools", "cell", "own-tools"] as const).filter((gate) => steps.every((one) => passes(gate, one)));
  return open.length > 0 ? open : ["socket"];
}

/** A copy of plain data, with every string changed, keys too. */
export function mapStrings<Value>(
  value: Value,
  change: (string: string, path: PropertyKey[]) => string,
  path: PropertyKey[] = [],
): Value {
  if (typeof value === "string") return change(value, path) as Value;
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, change, [...path, index])) as Value;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [
    change(key, [...path, key]),
    mapStrings(item, change, [...path, key]),
  ]);
  return Object.fromEntries(entries) as Value;
}
