import { existsSync } from "node:fs";
import path from "node:path";
import { BROKER_SOCKET } from "../../protocol/socket-place.js";
import { visible } from "../../protocol/visible.js";
import { command } from "../command.js";

const say = (text: string): void => void process.stderr.write(`cellward: ${visible(text)}\n`);
const quoted = (values: readonly string[]): string => values.map((value) => JSON.stringify(value)).join(", ");

export default command({
  summary: "Add values to a list of your policy, as a refusal suggests",
  usage: "KEY VALUE...",
  example: "cellward policy allow network.allow https://docs.example.com",
  operands: [2, Infinity],
  options: { policy: { type: "string", value: "FILE", help: "add to this file (default: your own policy)" } },
  async run({ options, operands: [key = "", ...values] }) {
    // This is no defence: a cell cannot reach the policy. It would edit a file in its private home, and seem to succeed.
    if (existsSync(path.dirname(BROKER_SOCKET)))
      throw new Error("a cell cannot change its policy; the user can run this command in their own terminal");
    if (options.policy === "") throw new Error("--policy needs a file's name");
    const list = (await import("../../../policy/tooling/allow-lists.js")).allowList(key);
    const { allow, optionsFor } = await import("../policy/allow.js");
    const { file, added, present, idle, warnings } = await allow(
      list,
      values,
      optionsFor(list, values, options.policy),
    );
    if (idle.length > 0) {
      for (const line of [...idle, `${file} was not changed`]) say(line);
      return 1;
    }
    if (present.length > 0) say(`${key} in ${file} has ${quoted(present)} already`);
    if (added.length > 0) say(`added ${quoted(added)} to ${key} in ${file}`);
    for (const warning of warnings) say(`warning: ${warning}`);
    return 0;
  },
});
