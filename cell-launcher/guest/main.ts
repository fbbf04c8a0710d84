// The tool server as an agent starts it, inside the agent's own cell. The monitor does not trust it.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import * as z from "zod";
import { WireClient } from "../../broker/protocol/wire-client.js";
import { serveTools } from "./server.js";

/** Time for an agent to take in the list of tools that it has been sent. */
const READY_AFTER_MS = 250;

const { values, positionals } = parseArgs({
  options: {
    "hosted-only": { type: "boolean" },
    "no-guidance": { type: "boolean" },
    depth: { type: "string", default: "0" },
    "json-bytes": { type: "string" },
    "ready-file": { type: "string" },
  },
  allowPositionals: true,
});
const { "hosted-only": hostedOnly, "ready-file": readyFile } = values;
const jsonBytes = z.coerce.number("--json-bytes takes a number").int().min(1000).optional().parse(values["json-bytes"]);

using broker = await WireClient.connect();
await serveTools(broker, {
  input: process.stdin,
  output: process.stdout,
  version: positionals[0] ?? "0",
  hostedOnly,
  noGuidance: values["no-guidance"],
  depth: Number(values.depth),
  paging: hostedOnly ? undefined : { jsonBytes },
  onListed: readyFile ? () => setTimeout(writeFileSync, READY_AFTER_MS, readyFile, "") : undefined,
});
