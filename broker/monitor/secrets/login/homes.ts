// The login files that lie in agents' homes. A cell may have put anything there.
import { readdirSync, unlinkSync } from "node:fs";
import path from "node:path";
import { unless } from "../../../../native/binding/errno.js";
import { O, openBeneath, openTrusted, readContent } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { rawPath } from "../../../../native/binding/raw-path.js";
import { statusOf } from "../../../../native/binding/status.js";
import type { LoginFile } from "../../../../policy/model/policy.js";
import type { Folders } from "../../../protocol/folders.js";
import type { Fields } from "../../../protocol/json-rpc.js";
import { LOGIN_LIMITS } from "../../../protocol/limits.js";
import { heldPlaceholder } from "../../../protocol/proxy/login.js";
import type { Run } from "../../context.js";
import { replyInFile } from "./agent-file.js";
import { accountOf, grantOf } from "./grant.js";
import type { HeldLogin } from "./held-login.js";

interface FoundLogin {
  readonly reply: Fields;
  readonly isPlaceholder: boolean;
  remove(): void;
}

/** Follows no symlink, which could lead to the user's own login. */
function findLogin(owner: Owner, home: string, file: LoginFile): FoundLogin | undefined {
  const { dir, base } = path.parse(file.path.slice("~/".length));
  return unless(["ENOENT", "ENOTDIR", "ELOOP", "EACCES"], () => {
    const top = owner.own(openTrusted(rawPath(home), O.PATH | O.DIRECTORY | O.NOFOLLOW));
    const folder = owner.own(openBeneath(top, rawPath(dir), O.PATH | O.DIRECTORY));
    const held = owner.own(openBeneath(folder, rawPath(base), O.PATH));
    const { type, size } = statusOf(held);
    if (type !== "file" || size > LOGIN_LIMITS.messageBytes) return undefined;
    const reply = replyInFile(file, parsed(readContent(held)));
    const { access_token: token } = reply;
    if (typeof token !== "string" || !/^[!-~]+$/.test(token)) return undefined;
    return {
      reply,
      isPlaceholder: heldPlaceholder(token) !== undefined,
      remove: () => unless(["ENOENT"], () => unlinkSync(`${folder.magicLink}/${base}`)),
    };
  });
}

function parsed(content: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(content));
  } catch {
    return undefined;
  }
}

/** For when no login is stored. An agent that still had placeholders would not offer to sign in. */
export function removePlaceholders(folders: Folders, agent: string, file: LoginFile): void {
  const homes = path.join(folders.state, "homes");
  for (const name of unless(["ENOENT"], () => readdirSync(homes)) ?? []) {
    using owner = new Owner();
    const found = name.includes(`-${agent}`) ? findLogin(owner, path.join(homes, name), file) : undefined;
    if (found?.isPlaceholder) unless(["EACCES"], found.remove);
  }
}

/**
 * Moves a login of the first release out of the sealed agent's home. An agent can write to that home, so this happens
 * only before the first start by a release that has the store: a file that appears later could be anyone's.
 */
export async function migrateLogin(run: Run, agent: string, login: HeldLogin): Promise<void> {
  const { store, definition } = login;
  const { file, tokenUrl } = definition;
  if (!file) return;
  using owner = new Owner();
  const found = findLogin(owner, path.join(run.folders.state, "homes", `agent-${agent}`), file);
  const old = found?.isPlaceholder ? undefined : found;
  if (!store.exists) {
    using _lock = await store.lock(run.ended);
    const grant = old && grantOf(definition, old.reply);
    if (!store.exists) store.write(grant ? { tokenUrl, account: accountOf(definition, grant), grant } : {});
  }
  // Also after a crash that came between storing and removing.
  if (old && old.reply.access_token === login.grant()?.tokens.access_token) {
    old.remove();
    run.tell(`the login of ${agent} is now kept by Cellward, for every workspace`);
  }
}
