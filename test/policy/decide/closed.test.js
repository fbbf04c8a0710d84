import assert from "node:assert/strict";
import test from "node:test";
import { canBeOpened, isAgentsNews } from "../../../dist/policy/decide/closed.js";
import { groupFor } from "../../../dist/policy/decide/group-for.js";
import { forServer, readOnly, withModelRoute } from "../../../dist/policy/decide/narrow.js";
import { makeSite } from "../../support/policy.js";

/** `request` is as "GET https://a.test/x" or "tcp://a.test:5432". */
function factsOf(request) {
  const [url, method = "GET"] = request.split(" ").reverse();
  const [, scheme, host, port = 443, path = "/"] = /^(\w+):\/\/\[?(.*?)\]?(?::(\d+))?(\/.*)?$/.exec(url);
  return { scheme, host, port: Number(port), ...(scheme !== "tcp" && { method, path }) };
}
const openable = ({ network }, requests) => requests.filter((request) => canBeOpened(network, factsOf(request)));

test("a person may open a name or an ordinary address, and no special one", async (t) => {
  const policy = await makeSite(t).load();
  const ordinary = [
    "https://a.test",
    "tcp://a.test:5432",
    "http://127.0.0.1:80",
    "http://[::1]:80",
    "https://10.0.0.1",
  ];
  const special = [
    "169.254.169.254",
    "169.254.1.1",
    "100.100.100.200",
    "168.63.129.16",
    "[fd00:ec2::254]",
    "[fe80::1]",
  ];
  const others = [...special, "0.0.0.0", "127.0.0.2", "224.0.0.1", "a.localhost"].map((host) => `http://${host}:80`);
  assert.deepEqual(openable(policy, [...ordinary, ...others, "tcp://a.test:443"]), ordinary);
});

test("no rule that denies or narrows is opened, in any layer", async (t) => {
  const policy = await makeSite(t).load({
    user: 'network.allow = ["GET reads.test/docs"]\nnetwork.deny = ["*.no.test", "part.test/admin", "127.0.0.1:81"]',
    workspace: 'network.deny = ["theirs.test"]',
  });
  const open = ["https://reads.test:8443", "https://part.test/public", "https://a.test"];
  const shut = [
    ...["POST https://reads.test/docs", "https://reads.test/other", "https://x.no.test", "https://theirs.test"],
    ...["https://part.test/admin", "tcp://part.test:8443", "http://127.0.0.1:81", "http://[::1]:81"],
  ];
  assert.deepEqual(openable(policy, [...open, ...shut]), open);
});

test("under a ceiling, only the very requests and addresses that it allows are opened", async (t) => {
  const site = makeSite(t);
  const admin = 'ceiling.network.allow = ["GET a.test", "b.test:8443", "*:9000", "127.0.0.1:5432"]';
  const within = ["https://a.test", "tcp://b.test:8443", "http://c.test:9000", "tcp://127.0.0.1:5432"];
  const beyond = ["POST https://a.test", "https://b.test", "http://127.0.0.1:9000", "http://10.0.0.1:9000"];
  assert.deepEqual(openable(await site.load({ admin }), [...within, ...beyond]), within);
  const leftOpen = await site.load({ admin: 'ceiling.open = ["network"]\nnetwork.deny = ["b.test"]' });
  assert.deepEqual(openable(leftOpen, ["https://a.test", "https://b.test"]), ["https://a.test"]);
});

test("nothing is opened for a cell that only reads, a hosted server, or the model's host", async (t) => {
  const policy = await makeSite(t).load({ user: 'mcp.servers.one.command = ["true"]' });
  const requests = ["https://a.test", "https://model.test/files"];
  assert.deepEqual(openable(readOnly(policy), requests), []);
  for (const stage of ["running", "installing"])
    assert.deepEqual(openable(forServer(policy, policy.mcp[0], stage), requests), []);
  const agent = withModelRoute(policy, { url: "https://model.test", paths: ["POST /v1"] });
  assert.deepEqual(openable(agent, requests), ["https://a.test"]);
});

test("a decision lists every rule that asks, also across layers", async (t) => {
  const { network } = await makeSite(t).load({
    user: 'network.ask = ["a.test"]',
    workspace: 'network.ask = ["*.test"]',
  });
  const { asking } = network.decide(factsOf("POST https://a.test/r.git/git-receive-pack"));
  assert.deepEqual(asking.map(({ layer }) => layer).sort(), ["defaults", "user", "workspace"]);
});

test("the group that is offered opens the request", () => {
  const groups = {
    "https://registry.npmjs.org/left-pad": "npm",
    "https://github.com/rust-lang/crates.io-index/info/refs": "github",
    "POST https://api.github.com/graphql": "github",
    "PUT https://registry.npmjs.org/left-pad": undefined,
    "https://storage.googleapis.com/another-bucket": undefined,
    "https://registry.npmjs.org.a.test": undefined,
  };
  for (const [request, group] of Object.entries(groups)) assert.equal(groupFor(factsOf(request)), group, request);
});

test("an agent's news is one address", () => {
  const base = "https://raw.githubusercontent.com/openai/codex/main";
  assert.ok(isAgentsNews(factsOf(`${base}/announcement_tip.toml`)));
  assert.ok(!isAgentsNews(factsOf(`${base}/README.md`)));
});
