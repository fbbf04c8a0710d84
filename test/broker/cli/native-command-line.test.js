// What a monitor makes of a native client's message.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { requestOfCommandLine } from "../../../dist/broker/cli/monitor-main.js";
import { environmentOf, readOffer } from "../../../dist/broker/monitor/control/native-offer.js";
import { Channel } from "../../../dist/cell-launcher/spawn/channel.js";
import { memoryFile } from "../../../dist/native/binding/open.js";
import { Owner } from "../../../dist/native/binding/owner.js";
import { socketPair } from "../../../dist/native/binding/pipe.js";

const RUNS = { seed: 20, numRuns: 300 };
const bytes = fc.string({ unit: fc.integer({ min: 1, max: 255 }).map((code) => String.fromCharCode(code)) });
const OPTIONS = ["--env", "A=secret", "--ask", "deny", "-d", "--no-daemon", "-h", "--workspace", "/usr", "--socket"];
const word = fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...OPTIONS) }, bytes);

test("the environment is the one that Node would have", () => {
  const entries = ["B=1", "A=x=y", "B=2", "bare", "=z", "__proto__=p", "E=", "U=\xc3\xa9\xff"];
  const program = `import ctypes, sys
array = lambda words: (ctypes.c_char_p * (len(words) + 1))(*[word.encode("latin1") for word in words], None)
ctypes.CDLL(None).execve(sys.argv[1].encode(), array(["node", "-p", "JSON.stringify(process.env)"]), array(sys.argv[2:]))`;
  const nodes = execFileSync("python3", ["-X", "utf8", "-c", program, process.execPath, ...entries], {
    encoding: "utf8",
  });
  assert.equal(JSON.stringify(environmentOf(entries)), nodes.trim());
});

test("an offer is declined, or gives just the command that was sent, and no descriptor stays open", async () => {
  const offers = fc.record({
    options: fc.oneof(fc.constant([]), fc.array(word, { maxLength: 3 })),
    command: fc.array(word, { maxLength: 3 }),
    env: fc.array(bytes, { maxLength: 3 }),
    cut: fc.option(fc.nat(60), { freq: 2 }),
    descriptors: fc.oneof(fc.constant(6), fc.nat(6)),
  });
  let taken = 0;
  async function check({ options, command, env, cut, descriptors }) {
    const argv = ["cellward", "run", ...options, "--", ...command];
    const text = `${["cellward", process.cwd(), 18, argv.length, ...argv, "HOME=/usr", ...env].join("\0")}\0`;
    const owner = new Owner();
    const [client, monitor] = socketPair().map((end) => owner.own(new Channel(end)));
    const description = owner.own(memoryFile(Buffer.from(text.slice(0, cut ?? Infinity), "latin1")));
    for (let count = 0; count < 6; count++) client.send("descriptor", 0, count < descriptors ? [description] : []);
    const offer = await readOffer(monitor, process.pid, requestOfCommandLine, owner);
    owner[Symbol.dispose]();
    const isWhole = cut === null && descriptors === 6;
    if (isWhole && options.length === 0 && command.length > 0) assert.ok(offer);
    if (!offer) return;
    taken++;
    assert.equal(descriptors, 6);
    assert.ok(!options.some((one) => ["-d", "-h", "--no-daemon"].includes(one)));
    assert.deepEqual(offer.request.job.argv, argv.slice(argv.indexOf("--") + 1));
    assert.deepEqual([offer.request.umask, offer.request.job.cwd], [18, process.cwd()]);
  }
  const open = () => fs.readdirSync("/proc/self/fd").length;
  await check({ options: [], command: ["true"], env: [], cut: null, descriptors: 6 });
  const before = open();
  await fc.assert(fc.asyncProperty(offers, check), RUNS);
  assert.ok(taken > 10, `only ${taken} were taken`);
  assert.equal(open(), before);
});
