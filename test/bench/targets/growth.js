// Each row sets a cost at ten times the usual size against the usual.
import { randomBytes } from "node:crypto";
import { startDaemon } from "../../support/daemon.js";
import { CLIENT } from "../../support/world.js";
import { webServer } from "../../kernel/egress/servers.js";
import { cellward, compare, execute, innerTime, makeTree, wholeTime } from "../measure.js";

const times = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");
const WRITES = "for i in {1..2000}; do : > src/f$i; done";

/** As a service has it: three secrets of different kinds among plain settings. */
const dotenv = (index) => `# Settings of service ${index}
PORT=3000
LOG_LEVEL=debug
API_KEY=${randomBytes(20).toString("hex")}
SESSION_SECRET=${randomBytes(24).toString("base64")}
DATABASE_URL=postgres://app:${randomBytes(9).toString("base64url")}@localhost:5432/app${index}
`;

/** Against an empty workspace. A daemon keeps a monitor for one workspace, so each has a world of its own. */
async function* amongHiddenFiles(newWorld, rounds) {
  const [empty, repeated, services] = [await newWorld(), await newWorld(), await newWorld()];
  const tree = makeTree(repeated, "tree", 1000, (index) => `${index}.env`);
  for (let index = 0; index < 1000; index++) services.write(`services/${index}/.env`, dotenv(index));
  for (const how of ["no daemon", "daemon"]) {
    if (how === "daemon") for (const world of [empty, repeated, services]) await startDaemon(world);
    const argv = [CLIENT, "run", "--", "true"];
    const figures = await compare(rounds(9), {
      empty: wholeTime(empty, argv),
      repeated: wholeTime(repeated, argv, { cwd: tree }),
      services: wholeTime(services, argv),
    });
    const against = { against: "an empty workspace", theirs: figures.empty, most: 2 };
    yield { work: `Start among 1,000 hidden files, ${how}`, ours: figures.repeated, ...against };
    yield { work: "The same, with a `.env` in each of 1,000 folders", ours: figures.services, ...against };
  }
}

export default async function* ({ t, newWorld, rounds }) {
  async function tenfold(what, usual, prepare) {
    const [ours, theirs] = [await prepare(usual * 10, await newWorld()), await prepare(usual, await newWorld())];
    const [more, fewer] = [usual * 10, usual].map((count) => count.toLocaleString("en"));
    return { work: what.replace("N", more), against: fewer, ...(await compare(rounds(5), { ours, theirs })) };
  }
  const start = (world, flags = [], options) => wholeTime(world, cellward("run", ...flags, "--", "true"), options);
  const writes =
    (world, flags = []) =>
    () =>
      innerTime(world, cellward("run", ...flags, "--"), WRITES);
  const rules = (world, count) => world.policy(`[files]\nask = [${times(count, (index) => `"area${index}/**",`)}]`);

  yield await tenfold("Start among N files", 10_000, (count, world) =>
    start(world, [], { cwd: makeTree(world, "tree", count) }),
  );
  yield await tenfold("Start among N hidden files", 100, (count, world) =>
    start(world, [], { cwd: makeTree(world, "tree", count, (index) => `${index}.env`) }),
  );
  yield* amongHiddenFiles(newWorld, rounds);
  yield await tenfold("Start under N rules", 100, (count, world) => start(world, rules(world, count)));
  yield await tenfold("2,000 writes under N rules", 100, (count, world) => writes(world, rules(world, count)));
  yield await tenfold("Start with N secrets", 100, (count, world) => {
    world.write(
      ".env",
      times(count, (index) => `KEY_${index}=${randomBytes(20).toString("hex")}`),
    );
    return start(world);
  });
  yield await tenfold("Start after N logged requests", 10_000, (count, world) => {
    execute(
      world,
      cellward("run", "--", "bash", "-c", `for i in {1..${count}}; do : > src/f$((i % 5000)); done; rm src/f*`),
    );
    return start(world);
  });

  const world = await newWorld({ setup: "echo TOKEN=$DECOY > .env; mkdir ~/other; cp .env ~/other" });
  const block = randomBytes(1 << 20);
  async function answer({ url }, response) {
    server.seen.length = 0;
    if (url === "/upload") return response.end();
    while (!response.destroyed) await new Promise((resolve) => response.write(block, resolve));
  }
  const server = await webServer(t, { answer });
  const flags = [...world.policy(`[network]\nallow = ["${server.authority}"]`), "--workspace", `${world.home}/other`];
  await startDaemon(world);
  const clocked = async () => {
    const { stdout } = await world.inCell(`start=$EPOCHREALTIME; ${WRITES}; echo $start $EPOCHREALTIME`);
    return stdout.split(" ").reduce((start, end) => (end - start) * 1000);
  };
  async function beside(script) {
    const busy = world.startCellward(["run", ...flags, "--", "bash", "-c", `echo up; ${script}`]);
    await new Promise((resolve) => busy.child.stdout.once("data", resolve));
    return clocked().finally(() => (busy.child.kill(), busy.done));
  }
  const { download, upload, quiet } = await compare(rounds(5), {
    download: () => beside(`curl -s -m 60 -o /dev/null ${server.url}`),
    upload: () =>
      beside(
        `head -c 700000 /dev/urandom | base64 > /tmp/b; while ((SECONDS < 60)); do curl -s --data-binary @/tmp/b ${server.url}/upload; done`,
      ),
    quiet: clocked,
  });
  yield { work: "2,000 writes beside another run's download", ours: download, against: "alone", theirs: quiet };
  yield { work: "2,000 writes beside another run's scanned uploads", ours: upload, against: "alone", theirs: quiet };
}
