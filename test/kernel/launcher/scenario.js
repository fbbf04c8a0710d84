// The inside of `asUser`: runs a test's function in this process, and prints what it returns.
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { openPipe } from "../../../dist/native/binding/pipe.js";
import { connectOn } from "../../../dist/native/binding/tcp.js";
import { until } from "../../support/world.js";
import { cellFor } from "./cell.js";

/** A cell that runs `script` once started. `type` feeds its input; `result` gives its exit and all its output. */
async function shell(script, options) {
  const [input, output] = [openPipe(), openPipe()];
  const stdio = { streams: [input.read, output.write, output.write] };
  const close = (...ends) => ends.forEach((end) => end[Symbol.dispose]());
  const cell = await cellFor(["/bin/bash", "-c", script], { stdio, ...options })
    .catch((error) => (close(input.write, output.read), Promise.reject(error)))
    .finally(() => close(...stdio.streams));
  const reader = new net.Socket({ fd: output.read.release(), writable: false });
  const closed = once(reader, "close");
  const made = {
    cell,
    output: "",
    type: (line) => fs.writeSync(input.write.fd, `${line}\n`),
    shows: (text) => until(() => made.output.includes(text), text),
    async result() {
      cell.start();
      const [exit] = await Promise.all([cell.exited, closed]);
      close(cell, input.write);
      return { ...exit, output: made.output };
    },
  };
  reader.setEncoding("utf8").on("data", (text) => (made.output += text));
  return made;
}

const scenario = (0, eval)(`(${process.argv[2]})`);
console.log(JSON.stringify(await scenario({ shell, until, once, fs, net, connectOn })));
