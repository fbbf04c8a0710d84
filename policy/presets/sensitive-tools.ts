// Hosted tools that ask unless a rule allows them. Only the name counts: a server's annotations are its own word.
import { builtIn, type Decision } from "../model/decision.js";
import { remedyToAdd } from "../model/remedy.js";

const KINDS = {
  deploy: ["It may deploy or publish.", "deploy redeploy publish release rollout rollback promote"],
  message: ["It may send a message.", "send post reply forward tweet broadcast notify email mail sms comment"],
  access: [
    "It may change who has access.",
    "grant revoke invite share unshare permission role acl collaborator member password credential token",
  ],
  export: ["It may take out data in bulk.", "export dump backup"],
} as const;
/** A name that starts with one of these reads what the other words name. */
const READING = "get list read search find fetch describe show view query check count lookup download".split(" ");

const DECISIONS = new Map(
  Object.entries(KINDS).flatMap(([kind, [reason, words]]) => {
    const decision = builtIn("ask", `tools/${kind}`, reason, remedyToAdd("tools.allow"));
    return words.split(" ").map((word) => [word, decision] as const);
  }),
);

export function sensitiveTool(name: string): Decision | undefined {
  const words = (name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).map((word) => word.toLowerCase());
  for (const [index, word] of words.entries()) {
    const decision = DECISIONS.get(word) ?? DECISIONS.get(word.replace(/s$/, ""));
    // In get_and_send, the word after "and" is a verb again.
    const isRead = words.slice(words.lastIndexOf("and", index) + 1, index).some((verb) => READING.includes(verb));
    if (decision && (!isRead || decision.rule.name === "tools/export")) return decision;
  }
  return undefined;
}
