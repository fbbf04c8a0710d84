import { OWN_FAILURE } from "../../protocol/errors.js";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { choosePlace, depthOf } from "../../monitor/files/workspace.js";
import { visible } from "../../protocol/visible.js";
import { command } from "../command.js";
import { RUN_OPTIONS, runInForeground } from "../foreground.js";
import type { Serve } from "../tool-relay.js";

const TOKEN_VARIABLE = "CELLWARD_MCP_TOKEN";

type Offered = { version: string; only?: string; depth: number };

function onStdio(offered: Offered): Serve {
  return async (wire, over) => {
    const { serveTools } = await import("../../../cell-launcher/guest/server.js");
    if (over.aborted) return;
    over.addEventListener("abort", () => process.stdin.destroy());
    await serveTools(wire, { ...offered, input: process.stdin, output: process.stdout });
  };
}

function onHttp(offered: Offered, written: string): Serve {
  const port = /^\d{1,5}$/.test(written) ? Number(written) : Infinity;
  if (port > 65535) throw new Error(`--http takes a port, or 0 for a free one, not "${visible(written)}"`);
  const given = process.env[TOKEN_VARIABLE];
  if (given !== undefined && !/^[!-~]{16,}$/.test(given))
    throw new Error(`${TOKEN_VARIABLE} must be at least 16 characters, with no space`);
  const token = given ?? randomBytes(24).toString("base64url");
  return async (wire, over) => {
    const { url, close } = await (await import("../tool-http.js")).serveHttp(wire, { ...offered, port, token });
    process.stderr.write(`cellward: MCP at ${url}\n  Authorization: Bearer ${given ? `$${TOKEN_VARIABLE}` : token}\n`);
    if (!over.aborted) await once(over, "abort");
    await close();
  };
}

export default command({
  summary: "Offer Cellward's tools and the policy's servers to an MCP client",
  usage: "",
  example: "cellward mcp serve --workspace ~/project",
  options: {
    ...RUN_OPTIONS,
    http: {
      type: "string",
      value: "PORT",
      help: `listen on the loopback, with the token in ${TOKEN_VARIABLE} or a new one`,
    },
    server: { type: "string", value: "NAME", help: "offer only this server, under its own names" },
  },
  operands: [0, 0],
  failureCode: OWN_FAILURE,
  async run({ options: { http, server: only, ...options } }) {
    const [{ openToolRelay }, { packageVersion }] = await Promise.all([
      import("../tool-relay.js"),
      import("../../monitor/run/agents/launch.js"),
    ]);
    const offered = { version: packageVersion(), only, depth: depthOf(choosePlace(options.workspace, process.env)) };
    const serve = http === undefined ? onStdio(offered) : onHttp(offered, http);
    return runInForeground(options, { kind: "mcp", server: only }, () => openToolRelay(serve));
  },
});
