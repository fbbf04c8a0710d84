// A minimal `cellward run`: node relayed.js SCRIPT [OPTIONS]. A file named by `questions` is asked when it appears.
import fs from "node:fs";
import { RELAY_LIMITS } from "../../../dist/broker/protocol/limits.js";
import { openRelay } from "../../../dist/broker/terminal/relay.js";
import { cellFor } from "./cell.js";

const { questions, relayLimits, ...options } = JSON.parse(process.argv[3] ?? "{}");
Object.assign(RELAY_LIMITS, relayLimits);
const relay = openRelay();

function askWhenTold() {
  if (!fs.existsSync(questions)) return setTimeout(askWhenTold, 20).unref();
  const asking = new AbortController();
  const withdrawn = setInterval(() => fs.existsSync(questions) || asking.abort(), 20);
  void relay.prompt(fs.readFileSync(questions, "utf8"), asking.signal, true).then((answer) => {
    clearInterval(withdrawn);
    fs.rmSync(questions, { force: true });
    fs.writeFileSync(`${questions}.answer`, `${answer}\n`);
    askWhenTold();
  });
}

try {
  const cell = await cellFor(["/bin/bash", "-c", process.argv[2]], { stdio: relay.stdio, ...options });
  relay.attach(cell);
  cell.start();
  if (questions) askWhenTold();
  process.exitCode = (await cell.exited).code;
  cell[Symbol.dispose]();
  await relay.finish();
} catch (error) {
  console.error(error.message);
  process.exit(125);
}
