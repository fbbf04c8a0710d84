// Serves a cell's socket for signing: one request and one reply on each connection.
import { createServer, type Socket } from "node:net";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { messageOf } from "../../../protocol/errors.js";
import { readFrames } from "../../../protocol/framing.js";
import { SIGNING_LIMITS } from "../../../protocol/limits.js";
import { visible } from "../../../protocol/visible.js";
import type { Cell } from "../../context.js";
import { Refusal } from "../../refusal.js";
import { answer, type Reply, tooLarge } from "./requests.js";

const FAILED = 2;
const BUSY = {
  code: FAILED,
  text: `cellward: ${SIGNING_LIMITS.connectionsPerCell} requests to sign are waiting already\n`,
};

const encode = ({ code, text = "" }: Reply): Buffer => Buffer.concat([Buffer.of(code), Buffer.from(text)]);

/** Settles when the request has been dealt with and the connection is closed. */
async function serveConnection(cell: Cell, socket: Socket): Promise<void> {
  const closing = new AbortController();
  const closed = new Promise((resolve) => socket.on("close", resolve));
  const request = new Promise<Buffer | undefined>((resolve, reject) => {
    const feed = readFrames((message) => {
      socket.off("data", onData);
      resolve(message);
    }, SIGNING_LIMITS.objectBytes + SIGNING_LIMITS.fieldBytes);
    const onData = (chunk: Buffer): void => {
      try {
        feed(chunk);
      } catch {
        socket.off("data", onData);
        reject(tooLarge());
      }
    };
    socket.on("data", onData).on("error", () => undefined);
    // A git that is killed takes its question, or its call of the user's program, with it.
    socket.on("close", () => {
      closing.abort();
      resolve(undefined);
    });
  });

  try {
    const message = await request;
    if (message) socket.end(encode(await answer(cell, message, closing.signal)));
  } catch (error) {
    // The cell's owner shows a refusal whole.
    const cause = error instanceof Refusal ? error.message.split("\n", 1).join("") : visible(messageOf(error));
    socket.end(encode({ code: FAILED, text: `cellward: ${cell.run.witness.scrub(cause)}\n` }));
  }
  await closed;
}

/** Whoever connects is `cell`, because the socket exists only there. */
export function serveListener(cell: Cell, listener: Descriptor): Disposable {
  // A request that waits for its turn counts until then, even if its caller has gone: it still holds its object.
  const served = new Set<Socket>();
  const server = createServer((socket) => {
    if (served.size >= SIGNING_LIMITS.connectionsPerCell) {
      socket.on("error", () => undefined).end(encode(BUSY), () => socket.destroy());
      return;
    }
    served.add(socket);
    void serveConnection(cell, socket).then(() => served.delete(socket));
  });
  server.on("error", (error) => cell.run.abort(error));
  server.listen({ fd: listener.release() });
  return {
    [Symbol.dispose]: () => {
      server.close();
      for (const socket of served) socket.destroy();
    },
  };
}
