// Knows the files that the user's own git would put into a repository by itself: those of their template, and the hooks
// of Git LFS. A cell may put the same bytes at the same name, where that replaces nothing.
import { baseName, beneath, joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { formatGitConfig } from "../../../policy/git/config-syntax.js";
import { isLfsHook, isLfsHookName } from "../../../policy/git/lfs.js";
import { namesOnPath } from "../../protocol/search-path.js";
import type { Cell, Run } from "../context.js";
import { MODE } from "../files/change/change.js";
import type { Touch } from "../files/change/touch.js";
import { readHostFile } from "../settings/host-file.js";
import { existsIn, gitDirsAbove } from "./places.js";
import type { UsersGitFile } from "./users-config.js";

const SYSTEM_TEMPLATE = "/usr/share/git-core/templates" as RawPath;
/** The part of a path that may be a symlink to the template's file. Git only reads or runs these. */
export const LINKED_TO_TEMPLATE = /(?<=^|\/)(?:hooks\/.+|info\/(?:exclude|attributes)|description)$/s;

/** A config that stands for the template's, where that holds a secret. */
export function configIncluding(template: RawPath): Buffer {
  return Buffer.from(formatGitConfig([{ key: "include.path", value: joinPath(template, "config") }]));
}

/** Each folder that the user's settings name as the template, under any condition. */
function templatesOf(run: Run): RawPath[] {
  const named = (items: UsersGitFile["items"]): string[] =>
    items.flatMap((item) =>
      "items" in item ? named(item.items) : item.key === "init.templatedir" ? (item.value ?? []) : [],
    );
  const written = [...named(run.usersGit.files), rawPath(run.callerEnv.GIT_TEMPLATE_DIR ?? "")].filter(Boolean);
  if (written.length === 0) return [SYSTEM_TEMPLATE];
  return written
    .map((path) => path.replace(/^~(?=\/)/, () => rawPath(run.folders.home)).replace(/(?<=[^/])\/+$/, "") as RawPath)
    .filter((path) => path.startsWith("/"));
}

/** A rename or a link that replaces a file is also judged as that file's removal. A write is not. */
function replacesNothing(cell: Cell, { path, content }: Touch): boolean {
  return content?.source !== undefined || !existsIn(cell.view)(path);
}

function isExecutable({ mode }: Touch): boolean | undefined {
  const bits = mode?.();
  return bits === undefined ? undefined : (bits & MODE.OWNER_EXECUTE) !== 0;
}

export function isLfsInstall(cell: Cell, name: RawPath, touch: Touch): boolean {
  const { content } = touch;
  if (!content || !isLfsHookName(baseName(name)) || !replacesNothing(cell, touch) || !isExecutable(touch)) return false;
  return isLfsHook(baseName(name), content.bytes) && namesOnPath("git-lfs", cell.run.callerEnv.PATH ?? "").length > 0;
}

/** `name` lies in the hooks folder of `gitDir`. The mode counts too, since it is what switches a hook on. */
export function isUsersHook(cell: Cell, gitDir: RawPath, name: RawPath, touch: Touch): boolean {
  const { content } = touch;
  const relative = beneath(gitDir, name);
  if (touch.type === "symlink") return isTemplateLink(cell, name, touch);
  if (!content || !relative || !replacesNothing(cell, touch)) return false;
  if (relative === `hooks/${baseName(name)}` && isLfsInstall(cell, name, touch)) return true;
  return templatesOf(cell.run).some((template) => {
    const own = readHostFile(cell.run.policy, joinPath(template, relative));
    return own.is === "file" && own.isExecutable === isExecutable(touch) && own.content.equals(content.bytes);
  });
}

/** A cell's copy of the template has such a link in the place of each file that it cannot be given as it is. */
export function isTemplateLink({ run }: Cell, name: RawPath, { target, exists }: Touch): boolean {
  const relative = LINKED_TO_TEMPLATE.exec(name.slice(Math.max(name.lastIndexOf("/hooks/"), 0)))?.[0];
  if (!relative || !target?.endsWith(`/${relative}`)) return false;
  // Anywhere else in a git directory, git may write through the link: `logs/refs/heads/hooks/pre-commit` is a reflog.
  // A submodule's git directory lies in `modules`, where the outer repository keeps nothing of its own.
  const places = Array.from(gitDirsAbove(name, exists), (gitDir) => beneath(gitDir, name));
  if (!places.every((place) => place === relative || place?.startsWith("modules/"))) return false;
  const isInTemplate = templatesOf(run).some((template) => target === joinPath(template, relative));
  return isInTemplate && ["file", "unusable"].includes(readHostFile(run.policy, target).is);
}

/** What the config of a new repository may start from. */
export function templateConfigs({ run }: Cell): Buffer[] {
  return templatesOf(run).flatMap((template) => {
    const own = readHostFile(run.policy, joinPath(template, "config"));
    return own.is === "file" ? [own.content, configIncluding(template)] : [];
  });
}
