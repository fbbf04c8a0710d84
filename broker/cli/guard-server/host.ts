// The run behind `cellward mcp guard`. This process is always its monitor, since two of the tools use the run directly.
import { OWN_FAILURE } from "../../protocol/errors.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { RunState } from "../../library/connection.js";
import { errorForEnding, type Stream } from "../../library/ending.js";
import { hostRun } from "../../monitor/control/host.js";
import type { LiveRun } from "../../monitor/control/live-run.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import { visibleLines } from "../../protocol/visible.js";
import type { WireClient } from "../../protocol/wire-client.js";
import { withRelay } from "../../terminal/relay.js";
import { openToolRelay } from "../tool-relay.js";
import { guardServer } from "./server.js";

function stateOf(live: LiveRun): RunState {
  const { run } = live;
  let overflowed: Stream | undefined;
  return {
    printed(stream, bytes) {
      run.meter.printed(bytes);
      if (run.meter.outputBytes <= (run.policy.limits.outputBytes ?? Infinity)) return;
      overflowed ??= stream;
      live.check();
    },
    async afterCommand() {
      live.check();
      if (live.ending) throw errorForEnding(live.ending, overflowed);
      run.ended.throwIfAborted();
      return { warnings: run.policy.warnings.map(visibleLines) };
    },
  };
}

/** Serves MCP on standard input and output, until the client has gone or `over` is aborted. */
async function serve(live: LiveRun, wire: WireClient, over: AbortSignal): Promise<void> {
  using cell = live.run.openCell({ label: "guard" });
  const { server, answered } = guardServer({ cell, wire, run: stateOf(live), over });
  try {
    await server.connect(new StdioServerTransport());
    await new Promise((resolve) => {
      process.stdin.on("end", () => resolve(answered()));
      process.stdout.on("error", resolve);
      over.addEventListener("abort", resolve);
      if (over.aborted) resolve(undefined);
    });
  } finally {
    process.stdin.destroy();
  }
}

/** Gives the exit code. */
export async function hostGuardServer(request: RunRequest): Promise<number> {
  let live: LiveRun;
  function onOpen(opened: LiveRun): void {
    live = opened;
  }
  const connection = openToolRelay((wire, over) => serve(live, wire, over));
  return withRelay(connection, async (relay) => {
    const code = await hostRun(request, relay, { kind: "process", onOpen });
    return live.ending?.limit ? OWN_FAILURE : code;
  });
}
