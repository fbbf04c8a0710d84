// All that a page with a session may ask.
import * as z from "zod";
import { answer } from "../monitor/approvals/queue.js";
import { revokeRule } from "../monitor/approvals/rules.js";
import type { Store } from "../monitor/audit/store.js";
import { controlRun } from "../monitor/control/live-runs.js";
import { SCOPES } from "../protocol/choice.js";
import { CellwardError } from "../protocol/errors.js";
import type { Folders } from "../protocol/folders.js";
import { changesOf, patchOf, undoRun } from "./changes.js";
import { approvalDetail, approvalViews, noLongerWaiting, ruleViews, runView, runViews, runWithId } from "./overview.js";
import { acceptPin, pinViews } from "./pins.js";
import { timelineOf, witnessesOf } from "./timeline.js";
import type { Overview } from "./views.js";

export interface Place {
  readonly store: Store;
  readonly folders: Folders;
}
type Call = (place: Place, body: unknown) => unknown;

function call<Shape extends z.ZodRawShape>(
  shape: Shape,
  handle: (place: Place, asked: z.output<z.ZodObject<Shape>>) => unknown,
): Call {
  const schema = z.strictObject(shape);
  return (place, body) => handle(place, schema.parse(body));
}

const id = z.string();
const position = z.int().min(0);

export const CALLS: Readonly<Record<string, Call>> = {
  overview: call({}, async ({ store, folders }): Promise<Overview> => {
    const runs = await runViews(store, folders);
    return {
      runs,
      approvals: approvalViews(store),
      rules: ruleViews(store),
      pins: pinViews(folders).map((pin) => ({ ...pin, lines: undefined })),
    };
  }),

  approval: call({ id }, ({ store }, asked) => approvalDetail(store, asked.id)),
  answer: call({ id, approve: z.union([z.boolean(), z.enum(SCOPES)]) }, ({ store }, asked) => {
    if (!answer(store, asked.id, asked.approve)) throw noLongerWaiting();
  }),
  revoke: call({ id }, ({ store }, asked) => {
    if (!revokeRule(store, asked.id)) throw new CellwardError("invalid", "that rule has ended, or was taken back");
  }),

  run: call({ id }, ({ store }, asked) => runView(runWithId(store, asked.id))),
  control: call({ id, order: z.enum(["pause", "resume", "stop"]) }, ({ folders }, asked) =>
    controlRun(folders, asked.id, asked.order),
  ),
  timeline: call(
    { id, words: z.string(), outcome: z.string(), from: z.string().regex(/^\d+\.\d+$/) },
    ({ store }, asked) => timelineOf(store, asked.id, asked),
  ),
  witnesses: call({ id }, ({ store }, asked) => witnessesOf(store, asked.id)),

  changes: call({ id, from: position }, ({ store, folders }, asked) =>
    changesOf(folders, runWithId(store, asked.id), asked.from),
  ),
  patch: call({ id, at: position }, ({ store, folders }, asked) =>
    patchOf(folders, runWithId(store, asked.id), asked.at),
  ),
  undo: call({ id, force: z.boolean() }, ({ store, folders }, asked) =>
    undoRun(folders, runWithId(store, asked.id), asked.force),
  ),

  pins: call({}, ({ folders }) => pinViews(folders)),
  accept: call({ id, digest: z.string() }, ({ folders }, asked) => acceptPin(folders, asked.id, asked.digest)),
};
