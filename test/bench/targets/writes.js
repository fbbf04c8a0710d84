// Real programs that create and remove many files: in a work cell, outside, and under the floor in supervisor.c.
import fs from "node:fs";
import path from "node:path";
import { ROOT } from "../../support/world.js";
import { cellward, compare, execute, innerTime, makeTree } from "../measure.js";

const CELL = cellward("run", "--");
const PACKAGES = ["eslint", "zod", "fastify"];
const UNPACK = "tar -xf files.tar --no-same-owner --no-same-permissions";
const GIT = "git -c user.name=a -c user.email=a@a -c gc.auto=0";

/** Three kinds of work on the files of `tree`. `before` brings the folder to the state in which `script` starts. */
function workOn(world, tree) {
  const top = `${tree}-work`;
  const [plain, repository] = [`${top}/plain`, `${top}/repository`];
  for (const folder of [plain, repository]) fs.mkdirSync(folder, { recursive: true });
  execute(world, ["tar", "-cf", `${plain}/files.tar`, "-C", path.dirname(tree), path.basename(tree)]);
  const commit = `git init -qb empty; ${GIT} commit -qm none --allow-empty; git switch -qc full
    tar -xf ../plain/files.tar; git add .; ${GIT} commit -qm all; git gc -q`;
  execute(world, ["sh", "-ec", commit], { cwd: repository });
  const count = Number(execute(world, ["sh", "-c", "git ls-files | wc -l"], { cwd: repository }));
  return {
    files: count.toLocaleString("en"),
    unpack: { cwd: plain, before: "rm -rf ./*/; sync", script: UNPACK },
    // No `sync` after the unpacking. Freeing blocks on the disk would slow only the peer, since undo keeps the files.
    remove: { cwd: plain, before: `rm -rf ./*/; sync; ${UNPACK}`, script: "rm -rf ./*/" },
    switch: { cwd: repository, before: "git switch -q empty; sync", script: "git switch -q full" },
  };
}

function installs(world) {
  const { env } = process;
  const flags = ["--cache", world.path("cache"), "--no-audit", "--no-fund", "--loglevel", "error"];
  execute(
    world,
    ["npm", "install", "--prefix", "0", ...flags, "--omit-lockfile-registry-resolved=false", ...PACKAGES],
    { env },
  );
  const registry = execute(world, ["npm", "config", "get", "registry"], { env }).trim();
  const install = `npm ci --offline --registry ${registry} ${flags.join(" ")}`;
  return (projects) => ({
    before: `rm -rf ./*/node_modules; for i in $(seq 1 ${projects - 1}); do mkdir -p $i; cp 0/package*.json $i; done; sync`,
    script: `for i in {0..${projects - 1}}; do (cd $i; ${install}); done`,
  });
}

export default async function* ({ newWorld, rounds, scaled }) {
  const world = await newWorld({ repository: false });
  const [supervisor, kept] = [`${world.home}/supervisor`, `${world.home}/kept`];
  execute(world, ["cc", "-O2", "-pthread", `${ROOT}/test/bench/supervisor.c`, "-lseccomp", "-o", supervisor]);
  const under =
    (prefix, { before, script, cwd }) =>
    () => {
      // Otherwise a later round would pay for removing what an earlier one has kept.
      execute(world, ["rm", "-rf", kept, `${world.home}/.local/state/cellward/journals`]);
      fs.mkdirSync(kept);
      execute(world, ["sh", "-ec", before], { cwd });
      return innerTime(world, prefix, script, { cwd });
    };
  async function* withFloor(work, most, job) {
    const contenders = { ours: under(CELL, job), theirs: under([], job), floor: under([supervisor, kept], job) };
    const { ours, theirs, floor } = await compare(rounds(5), contenders);
    yield { work, ours, against: "no sandbox", theirs, most };
    yield { work: "Its floor", ours: floor, against: "no sandbox", theirs };
  }

  execute(world, ["cp", "-R", "/usr/include", `${world.home}/headers`]);
  const headers = workOn(world, `${world.home}/headers`);
  const small = workOn(world, makeTree(world, "small", scaled(9000)));
  const install = installs(world);
  yield* withFloor(`Unpacking ${headers.files} header files`, 4, headers.unpack);
  yield* withFloor(`Unpacking ${small.files} small files`, 4, small.unpack);
  yield* withFloor("`rm -rf` of the header files", 3, headers.remove);
  yield* withFloor("`git switch` that writes them all", 2.5, headers.switch);
  const npm = await compare(rounds(5), { ours: under(CELL, install(1)), theirs: under([], install(1)) });
  yield { work: "`npm ci` from a warm cache", against: "no sandbox", most: 1.3, ...npm };

  const large = workOn(world, makeTree(world, "large", scaled(90_000)));
  for (const [work, against, tenfold, usual] of [
    [`Unpacking ${large.files} small files`, small.files, large.unpack, small.unpack],
    ["`rm -rf` of them", small.files, large.remove, small.remove],
    ["`git switch` that writes them", small.files, large.switch, small.switch],
    ["`npm ci` in ten projects, in one run", "one", install(10), install(1)],
  ]) {
    const figures = await compare(rounds(2), { ours: under(CELL, tenfold), theirs: under(CELL, usual) });
    yield { work, against, most: 12, ...figures };
  }
}
