import { setTimeout as sleep } from "node:timers/promises";
import { startDaemon } from "../../support/daemon.js";
import { CLIENT } from "../../support/world.js";
import { compare, makeTree, wholeTime } from "../measure.js";

const IN_A_ROW = 20;
/** Long enough for an idle monitor to give memory back, as it does between a person's commands. */
const PAUSE_MS = 5000;

export default async function* ({ newWorld, peers, rounds }) {
  const world = await newWorld();
  const settings = {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
  };
  const srtSettings = world.write("../srt.json", JSON.stringify(settings));
  const srt = (...command) => [process.execPath, peers.srt, "-s", srtSettings, "--", ...command];
  const codex = (...command) => [peers.codex, "sandbox", "-P", ":workspace", "--", ...command];
  const alone = [CLIENT, "run", "--no-daemon", "--", "true"];
  const served = [CLIENT, "run", "--", "true"];
  // `true` is known to only read, and gets a cell with less in it.
  const writing = ["sh", "-c", "echo > f"];
  const large = { cwd: makeTree(world, "large", 100_000) };
  await startDaemon(world);

  const small = await compare(rounds(30), {
    alone: wholeTime(world, alone),
    served: wholeTime(world, served),
    srt: wholeTime(world, srt("true")),
    codex: wholeTime(world, codex("true")),
    node: wholeTime(world, [process.execPath, "-e", "0"]),
  });
  yield {
    work: "`run -- true`, no daemon",
    ours: small.alone,
    against: "sandbox-runtime",
    theirs: small.srt,
    most: 0.3,
  };
  yield { work: "`run -- true`, daemon", ours: small.served, against: "Codex sandbox", theirs: small.codex, most: 0.6 };
  yield { work: "Node alone", ours: small.node, against: "Codex sandbox", theirs: small.codex };

  const writes = await compare(rounds(15), {
    alone: wholeTime(world, [CLIENT, "run", "--no-daemon", "--", ...writing]),
    served: wholeTime(world, [CLIENT, "run", "--", ...writing]),
    srt: wholeTime(world, srt(...writing)),
    codex: wholeTime(world, codex(...writing)),
  });
  yield {
    work: "A command that writes, no daemon",
    ours: writes.alone,
    against: "sandbox-runtime",
    theirs: writes.srt,
  };
  yield { work: "A command that writes, daemon", ours: writes.served, against: "Codex sandbox", theirs: writes.codex };

  const inARow = (argv) => async () => {
    const loop = `for n in $(seq ${IN_A_ROW}); do "$@"; done`;
    return (await wholeTime(world, ["sh", "-ec", loop, "sh", ...argv])()) / IN_A_ROW;
  };
  const row = await compare(rounds(5), { served: inARow(served), codex: inARow(codex("true")) });
  yield {
    work: `\`run -- true\`, each of ${IN_A_ROW} back to back, daemon`,
    ours: row.served,
    against: "Codex sandbox",
    theirs: row.codex,
    most: 0.6,
  };

  const afterPause = (argv) => () => sleep(PAUSE_MS).then(wholeTime(world, argv));
  const paused = await compare(rounds(5), { served: afterPause(served), codex: afterPause(codex("true")) });
  yield {
    work: "`run -- true` after a pause, daemon",
    ours: paused.served,
    against: "Codex sandbox",
    theirs: paused.codex,
  };

  const big = await compare(rounds(15), {
    served: wholeTime(world, served, large),
    empty: wholeTime(world, served),
    alone: async () => (await wholeTime(world, alone, large)()) - (await wholeTime(world, alone)()),
    rg: wholeTime(world, ["sh", "-c", "exec rg --files -uuu > /dev/null"], large),
  });
  yield {
    work: "Start among 100,000 files, daemon",
    ours: big.served,
    against: "empty workspace",
    theirs: big.empty,
    most: 1.5,
  };
  yield {
    work: "The same, no daemon, less an empty start",
    ours: big.alone,
    against: "`rg --files -uuu`",
    theirs: big.rg,
    most: 2,
  };
}
