// How a change is described to the log and to a person.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { Subject } from "../../subject.js";
import type { Change } from "./change.js";

const VERBS: Record<Change["kind"], string> = {
  open: "write",
  write: "write",
  truncate: "write",
  mkdir: "create",
  mknod: "create",
  bind: "create",
  symlink: "link",
  link: "link",
  rename: "move",
  remove: "remove",
  reserve: "make a placeholder for",
  release: "remove the placeholder of",
  chmod: "change the mode of",
  chown: "change the owner of",
  times: "change the times of",
  setxattr: "change an attribute of",
  removexattr: "change an attribute of",
};

/** `path` is the one that settled the decision. */
export function subjectOf(change: Change, path: RawPath): Subject {
  const from = "from" in change ? change.from : undefined;
  const { reachedAs } = from?.path === path ? from : change.file;
  return {
    kind: "file",
    verb: VERBS[change.kind],
    object: visiblePath(path),
    reachedAs: reachedAs === path ? undefined : visiblePath(reachedAs),
    facts: { path, access: "write", from: from?.path },
  };
}
