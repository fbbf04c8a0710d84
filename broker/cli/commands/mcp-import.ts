import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathText } from "../../../native/binding/raw-path.js";
import { layerPaths } from "../../../policy/language/layers.js";
import { messageOf } from "../../protocol/errors.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import { command } from "../command.js";
import { serverName } from "../mcp-import/server-name.js";
import { counted, loadOptions, WORKSPACE_OPTION } from "../policy-options.js";

const say = (text: string): void => console.error(visible(text));

export default command({
  summary: "Copy the MCP servers of other clients into your policy",
  usage: "[FILE...]",
  example: "cellward mcp import --dry-run",
  options: {
    ...WORKSPACE_OPTION,
    policy: { type: "string", value: "FILE", help: "add them to this policy in place of your own" },
    "dry-run": { type: "boolean", help: "show what would be added, and write nothing" },
  },
  operands: [0, Infinity],
  async run({ options, operands }) {
    const { serversIn, usualFiles } = await import("../mcp-import/clients.js");
    const { convert } = await import("../mcp-import/convert.js");
    const { parseDocument } = await import("../../../policy/language/parse.js");
    const load = loadOptions(options);
    const [target, folder] = [layerPaths(load).user, path.join(load.folders.config, "secrets")];
    const before = existsSync(target) ? readFileSync(target, "utf8") : "";
    let added = before === "" ? "version = 1\n" : "";
    const check = (more: string): string[] =>
      Object.keys(parseDocument(target, Buffer.from(before + added + more)).document.mcp?.servers ?? {});
    const names = new Set(check(""));
    const known = names.size;
    const keys = new Map<string, string>();

    for (const file of operands.length > 0 ? operands : usualFiles(process.env).filter(existsSync))
      for (const { name: written, entry } of await serversIn(file, pathText(load.workspace))) {
        const name = serverName(written);
        try {
          if (name === "cellward" || names.has(name)) throw new Error(`the name ${name} is taken`);
          const converted = convert(name, entry, folder, load.folders.home);
          check(`\n${converted.toml}`);
          for (const [place, key] of converted.keys)
            if (existsSync(place) && readFileSync(place, "utf8") !== key) throw new Error(`${place} holds another key`);
          added += `\n${converted.toml}`;
          names.add(name);
          converted.keys.forEach((key, place) => keys.set(place, key));
          [`${name}: from ${file}`, ...converted.notes.map((note) => `  ${note}`)].forEach(say);
        } catch (error) {
          say(`${written}: left in ${file}: ${messageOf(error)}`);
        }
      }
    if (names.size === 0) {
      say("no MCP server was imported; name a settings file, such as .mcp.json");
      return 1;
    }

    const what = `${counted(names.size - known, "server")} to ${target}, and ${counted(keys.size, "key")} to ${folder}`;
    if (options["dry-run"]) console.error(visibleLines(`${added}\nwould add ${what}`));
    else {
      for (const place of [target, ...keys.keys()]) mkdirSync(path.dirname(place), { recursive: true, mode: 0o700 });
      keys.forEach((key, place) => writeFileSync(place, key, { mode: 0o600 }));
      appendFileSync(target, added, { mode: 0o600 });
      say(`added ${what}`);
    }
    const args = ["mcp", "serve", ...(options.policy === undefined ? [] : ["--policy", target])];
    say("Run `cellward mcp pin`, then replace those servers and their keys in each client with this entry.");
    say("VS Code has it under servers, and Codex as [mcp_servers.cellward].");
    console.log(JSON.stringify({ mcpServers: { cellward: { command: "cellward", args } } }, null, 2));
    return 0;
  },
});
