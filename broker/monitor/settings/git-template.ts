// The folder that `git init` and `git clone` copy in a cell. What they copy stays in the user's repository, so it must
// hold neither a secret nor a canary. A file that a cell gets only masked is replaced by a pointer to the user's own.
import { beneath, joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import { visiblePath } from "../../protocol/visible.js";
import { configIncluding, LINKED_TO_TEMPLATE } from "../git/users-installs.js";
import type { Copies } from "./copies.js";

/** Builds it at `at`. `copy` is the masked copy of `template`, to which the host's path leads in a cell. */
export function buildTemplate(copies: Copies, template: RawPath, copy: RawPath, at: RawPath): RawPath {
  // Git skips this name, and warns of a template that is absent.
  copies.put(joinPath(at, ".keep"), "");
  for (const entry of [...copies.files.values(), ...copies.links.values()]) {
    const relative = beneath(copy, entry.at);
    if (!relative || /(?:^|\/)\./.test(relative)) continue;
    const [name, place] = [joinPath(template, relative), joinPath(at, relative)];
    const own = copies.read(name);
    if (own.is === "absent") continue;
    if ("content" in entry && own.is === "file" && own.content.equals(Buffer.from(entry.content)))
      copies.put(place, entry.content, entry.executable);
    else if (relative === "config") copies.put(place, configIncluding(template));
    else if (LINKED_TO_TEMPLATE.exec(relative)?.index === 0) copies.link(place, name);
    else copies.run.tell(`a repository that is made in a cell does not get ${visiblePath(copies.shortName(name))}`);
  }
  return at;
}
