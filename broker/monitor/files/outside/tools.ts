// The file tools on a file outside the grants, which a person has to approve. Until they have, the cell learns nothing
// of the host: a file that is missing asks like one that is there, and an error waits for the answer.
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { Owner } from "../../../../native/binding/owner.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { NOT_READABLE, NOT_WRITABLE } from "../../../../policy/decide/file-rules.js";
import { CellwardError } from "../../../protocol/errors.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { Cell } from "../../context.js";
import type { Operation } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import type { RuleTarget } from "../../subject.js";
import { contentOf } from "../content.js";
import { entriesOf, type FileTool, type FileToolRequest, type FileToolResult } from "../file-tools.js";
import { readForCell } from "../read-held.js";
import { lookUp, type HeldFile } from "../resolve.js";
import { describeFile, OUTSIDE, stateOf, type Offered } from "./question.js";
import { holdOutside, offerOf } from "./offer.js";
import { writingOutside } from "./write.js";

type Access = "read" | "list" | "write";
const ACCESSES: Record<FileTool, readonly Access[]> = {
  read: ["read"],
  list: ["list"],
  write: ["write"],
  // Whether an edit applies tells what the file holds.
  edit: ["read", "write"],
};
const LABELS: Record<Access, string> = { read: "reading", list: "listing", write: "changing" };

type Tools = {
  readonly [Tool in FileTool]: (request: FileToolRequest[Tool]) => Operation<Offered, Disposable, FileToolResult[Tool]>;
};

const TOOLS: Tools = {
  read: () =>
    reading("read", (cell, held) => {
      const { path } = held.file;
      cell.run.flows.took(cell.policy, { kind: "file", path });
      return { path, content: readForCell(cell, held) };
    }),
  list: () => reading("list", (_cell, held) => entriesOf(held)),
  write: ({ content }) => writingOutside("write", () => content),
  edit: ({ edit }) => writingOutside("edit", (file) => edit(contentOf(file))),
};

function reading<Result>(
  verb: "read" | "list",
  perform: Operation<Offered, Offered, Result>["perform"],
): Operation<Offered, Offered, Result> {
  return {
    resolve: (_cell, offered) => offered,
    decide: () => OUTSIDE,
    describe: (_cell, { file }) => describeFile(verb, file),
    question: (_cell, { file }) => ({ binding: stateOf(file), detail: summaryOf(file) }),
    targets: (_cell, { targets }) => targets,
    // It is the held object itself that is read.
    unchanged: () => true,
    perform(cell, held, how) {
      if (held.file.object) return perform(cell, held, how);
      // This throws if a folder on the way is closed to the user. What has appeared since was not approved.
      lookUp(cell.survey.host, held.file.path)?.[Symbol.dispose]();
      throw new SystemError("ENOENT");
    },
  };
}

function summaryOf({ status }: HeldFile): string {
  if (!status) return "it does not exist, or you cannot reach it; the cell learns that only if you approve";
  return status.type === "file" ? `a file of ${status.size} bytes` : "a folder: a listing gives its names and sizes";
}

interface Asking {
  /** The path that the name led to in the cell's view, and that name. */
  readonly name: Pick<HeldFile, "path" | "reachedAs">;
  readonly mayAsk: boolean;
  readonly signal: AbortSignal;
}

/** Undefined where there is no question: the request is then refused like any other outside the grants. */
export function askAboutFile<Tool extends FileTool>(
  cell: Cell,
  tool: Tool,
  request: FileToolRequest[Tool],
  asking: Asking,
): Promise<FileToolResult[Tool]> | undefined {
  const offered = withoutCapabilities(() => holdOffered(cell, tool, asking));
  if (!offered) return undefined;
  const submitted = async (): Promise<FileToolResult[Tool]> =>
    submit(cell, TOOLS[tool](request), offered, asking.signal);
  return submitted().catch((error: unknown) => {
    throw error instanceof Refusal ? withNameOnly(error, asking.name.path) : error;
  });
}

function holdOffered(cell: Cell, tool: FileTool, { name, mayAsk }: Asking): Offered | undefined {
  const { approvals } = cell.run;
  const canAsk = mayAsk && approvals.canAsk();
  // Without a person or a rule the answer is known, and a name from a cell is not looked up on the host for nothing.
  if (!canAsk && !approvals.hasRuleForOutsideFile()) return undefined;
  using owner = new Owner();
  const found = holdOutside(cell, name.path);
  if (!found) return undefined;
  const file = owner.own(found.file);
  file.reachedAs = name.reachedAs;
  const targetFor = (access: Access, rule = (access === "write" ? NOT_WRITABLE : NOT_READABLE).rule): RuleTarget => ({
    kind: "file",
    key: `${access} ${file.path}`,
    label: `${LABELS[access]} ${visiblePath(file.path)}`,
    rule,
  });
  const own = ACCESSES[tool].map((access) => targetFor(access));
  const isAnswerable = (targets: readonly RuleTarget[]): boolean =>
    targets.every((target) => approvals.ruleFor(target)) ||
    (canAsk && (own.some((target) => approvals.refusalOf(target)) || approvals.budget.hasRoom()));
  const offer = isAnswerable(own) ? offerOf(cell, found, ACCESSES[tool].includes("write")) : undefined;
  const targets = [...own, ...(offer?.asking ?? []).map(({ rule }) => targetFor("write", rule))];
  if (!offer || !isAnswerable(targets)) return undefined;
  const kept = owner.move();
  return { ...offer, file, name: name.path, targets, [Symbol.dispose]: () => kept[Symbol.dispose]() };
}

/** A refusal's first line has the true path, which would tell the cell where the host's symlinks lead. */
function withNameOnly({ code, subject, message }: Refusal, name: RawPath): CellwardError {
  const [, ...rest] = message.split("\n");
  return new CellwardError(code, [`refused to ${subject.verb} ${visiblePath(name)}`, ...rest].join("\n"));
}
