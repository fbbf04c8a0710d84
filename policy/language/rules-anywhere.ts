// What a file's name says about it, wherever it lies. A policy's own rules have the default protections only within
// its write grants, and so say nothing of a file outside them.
import { ANY_DEPTH, type Pattern } from "../../broker/protocol/patterns/automaton.js";
import { fileRules, restriction } from "../decide/file-rules.js";
import { builtIn } from "../model/decision.js";
import type { FileRules } from "../model/files.js";
import { CREDENTIAL_PATTERNS, CREDENTIAL_STORES } from "../presets/credential-stores.js";
import { patternsIn, protections, withCopies, type Placed } from "./compile-files.js";

/** A session's sockets and tokens, and what Cellward keeps for other users. */
const SESSION_STORES = "/run/user /run/cellward /var/lib/cellward";

let rules: FileRules | undefined;

/** `hide` is set for a secret's name and in a credential store. `writeLimits` names what the host would execute. */
export function rulesAnywhere(): FileRules {
  return (rules ??= fileRules([], [...closedPlaces(), { prefix: [ANY_DEPTH], members: protections() }], ""));
}

/** A store counts in any folder: in another user's home, and in a backup of one. */
function closedPlaces(): Placed[] {
  const names = [...CREDENTIAL_STORES, ...`${CREDENTIAL_PATTERNS} ${SESSION_STORES}`.split(" ")];
  return names.flatMap((name) => {
    const start: Pattern = name.startsWith("/") ? [] : [ANY_DEPTH];
    const reason = `this shows cells credentials in ${name.startsWith("/") ? "" : "a "}${name}`;
    const closed = restriction("deny", builtIn("deny", "files/credential-store", reason).rule);
    return patternsIn(name.replace(/^\//, ""))
      .flatMap(withCopies)
      .map((pattern): Placed => [[...start, ...pattern, ANY_DEPTH], closed]);
  });
}
