// Every agent shortens a long result, and names a file in its home that a sealed one cannot read.
import assert from "node:assert/strict";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { FIXTURE } from "../kernel/mcp/hosting.js";
import { makeWorld } from "../support/world.js";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { AGENTS, pathWithAgents } from "./agents.js";
import { startVendors } from "./mock-vendor.js";

const numbered = (tag, count, line) =>
  Array.from({ length: count }, (_none, index) => line(`#${tag}${index}#`)).join("\n");

for (const [name, agent] of Object.entries(AGENTS).slice(0, ALL_COMBINATIONS ? undefined : 1))
  test(`sealed ${name} gets all of a long result`, async (t) => {
    const world = await makeWorld(t);
    const script = world.write(`${world.root}/code/server.cjs`, FIXTURE);
    const hosted = (file, text) => agent.brokered("hosted__read", { path: world.write(`../data/${file}`, text) });
    const words = numbered("a", 3000, (number) => number.padEnd(19, " word"));
    const quotes = numbered("b", 5000, (number) => number.padEnd(25, '"'));
    const wide = numbered("c", 1000, (number) => `${number}${"字".repeat(21)}`);
    world.write("wide.txt", wide);
    const calls = [hosted("60kB", words), hosted("130kB", quotes), agent.brokered("read_file", { path: "wide.txt" })];

    // The model follows each remark that names a further page, and otherwise makes the next call.
    const nextPage = (result = "") => /go on with read_result, result (\d+) and page (\d+)/.exec(result);
    // Each result is kept as it first came, since Gemini CLI shortens old ones as the conversation grows.
    const seen = [];
    function step(results) {
      seen.push(...results.slice(seen.length));
      const [, result, page] = nextPage(seen.at(-1)) ?? [];
      if (page) return agent.brokered("read_result", { result: Number(result), page: Number(page) });
      return calls[seen.filter((one) => !nextPage(one)).length];
    }

    const schemas = { read: { type: "object", properties: { path: { type: "string" } } } };
    const says = world.write("../data/says.json", JSON.stringify({ schemas }));
    const server = `[mcp.servers.hosted]\ncommand = ["node", "${script}"]\nread = ["~/data"]\nenv.SAYS = "${says}"`;
    const vendors = await startVendors(t, world, Array(30).fill(step), server);

    const command = ["agent", name, "--sealed", ...vendors.flags, "--", ...agent.headless("Read them")];
    const run = await world.cellward(command, { env: { [agent.key]: vendors.key, PATH: pathWithAgents(world) } });
    await vendors.assertRefusals();
    assert.match(passed(run), /All done/);

    const pagesWith = (tag) => seen.filter((result) => new RegExp(`#${tag}\\d+#`).test(result));
    const numbersIn = (pages) => new Set(pages.join().match(/#\w\d+#/g)).size;
    assert.deepEqual(["a", "b", "c"].map(pagesWith).map(numbersIn), [3000, 5000, 1000]);
    if (name !== "codex") assert.equal(pagesWith("a").length, 1, "60 kB come at once");
    for (const page of pagesWith("b")) assert.match(page, /<(untrusted-\w+) from=\\?"hosted__read[^]*<\/\1>/);
    for (const page of pagesWith("c")) assert.doesNotMatch(page, /<untrusted-\w+ from=\\?"read_/);
  });
