import type { Trap } from "../../../../cell-launcher/plan/spec.js";
import { kernelFeatures } from "../../../../cell-launcher/spawn/features.js";
import { callNumber } from "../../../../native/binding/filter.js";
import type { AgentCell } from "../../commands/place-exec.js";
import { CellFiles } from "../../files/calls/cell-files.js";
import { loopbackRoleOf } from "../../network/loopback/role.js";
import { after } from "../../pipeline.js";
import { needsExecCheck } from "../../programs/exec.js";
import { isListed } from "../../requests.js";
import type { Gate } from "../gate.js";
import { CONTINUE, type Call, type Handler } from "./call.js";
import { FILE_CALLS, type TrappedCalls } from "./calls.js";
import { Interrupted } from "./interrupted.js";
import { beforeBind, beforeConnect, listen } from "./loopback.js";
import { checkProgram, execIn, noteAddress, noteMessage, noteProgram, placeProgram, type Exec } from "./programs.js";
import { SyscallServer } from "./serve.js";
import { bind, connect } from "./sockets.js";

export const syscallGate: Gate = (cell, request) => {
  const { kind, observe, commands } = request;
  const { landlockGuardsUnixSockets, waitKillable } = kernelFeatures();
  const checks = kind === "work" && needsExecCheck(cell);
  const connects = kind === "work" && !landlockGuardsUnixSockets;
  const sharesLoopback = loopbackRoleOf(cell, request) !== undefined;
  const onConnect: Handler = connects ? connect : () => CONTINUE;
  let agent: AgentCell | undefined;
  const onExec = (call: Call, exec: Exec): ReturnType<Handler> => {
    if (observe) noteProgram(call, exec);
    const runHere = (): ReturnType<Handler> => (checks ? checkProgram(call, exec) : CONTINUE);
    if (!agent) return runHere();
    // A command is decided when its stand-in hands it over.
    return after(placeProgram(call, agent, exec), (isOwn) => (isOwn ? runHere() : CONTINUE));
  };
  const onAddress =
    (index: number, next: Handler): Handler =>
    (call) => {
      if (observe) noteAddress(call, index);
      return next(call);
    };

  const trapped: TrappedCalls = {
    ...(kind === "work" && FILE_CALLS),
    ...((checks || observe || commands) && {
      execve: { handle: (call) => onExec(call, execIn(call, call.name(0), 1)) },
      execveat: { handle: (call) => onExec(call, execIn(call, call.nameAt(0), 2)) },
    }),
    ...((connects || observe || sharesLoopback) && {
      connect: { handle: onAddress(1, sharesLoopback ? beforeConnect(onConnect) : onConnect) },
    }),
    ...(sharesLoopback && {
      bind: { handle: beforeBind(kind === "work" ? bind : () => CONTINUE) },
      listen: { handle: listen },
    }),
    ...(observe && {
      sendto: { handle: onAddress(4, () => CONTINUE) },
      sendmsg: { handle: noteMessage },
      sendmmsg: { handle: noteMessage },
    }),
  };
  const entries = Object.entries(trapped);
  const unlisted = entries.find(([name]) => !isListed("systemCall", name));
  if (unlisted) throw new Error(`${unlisted[0]} is not in the table of requests`);
  return {
    traps: entries.flatMap(([call, { when }]): Trap[] => when?.map((one) => ({ call, when: one })) ?? [{ call }]),
    serve(spawned, _listeners, env) {
      const { notifications } = spawned;
      agent = commands && { setup: commands, spawned, env };
      if (!notifications) return { [Symbol.dispose]: () => undefined };
      const handlers = new Map(entries.map(([name, { handle }]) => [callNumber(name) ?? NaN, handle]));
      const files = new CellFiles(cell, spawned, request.runsUsersTools === true);
      return new SyscallServer(cell, files, notifications, handlers, waitKillable ? undefined : new Interrupted());
    },
  };
};
