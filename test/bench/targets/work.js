// Real programs that mostly read, in a work cell and outside, each by its own clock.
import fs from "node:fs";
import path from "node:path";
import { ROOT } from "../../support/world.js";
import { cellward, compare, execute, innerTime, makeTree } from "../measure.js";

const CELL = cellward("run", "--");

export default async function* ({ newWorld, rounds }) {
  const world = await newWorld({ repository: false });
  async function against(work, most, count, script, { before = "true", ...options } = {}) {
    const under = (prefix) => () => {
      execute(world, ["sh", "-ec", before], options);
      return innerTime(world, prefix, script, options);
    };
    const figures = await compare(rounds(count), { ours: under(CELL), theirs: under([]) });
    return { work, against: "no sandbox", most, ...figures };
  }

  const tree = { cwd: makeTree(world, "tree", 50_000) };
  execute(
    world,
    [
      "sh",
      "-ec",
      "git init -q; git add .; git -c user.name=a -c user.email=a@a -c gc.auto=0 commit -qm all; sleep 1; git status",
    ],
    tree,
  );
  yield await against("`git status`, 50,000 files", 1.05, 15, "git status", tree);
  yield await against("`rg`, 50,000 files", 1.05, 15, "rg -c VALUE_777 .", tree);

  fs.cpSync(`${ROOT}/native/addon`, world.path("c"), { recursive: true });
  const flags = `-O2 -D_GNU_SOURCE -I${path.resolve(process.execPath, "../../include/node")}`;
  const objects = fs
    .readdirSync(world.path("c"))
    .flatMap((name) => (name.endsWith(".c") ? [name.replace(/c$/, "o")] : []));
  const build = `make -s -C c -j2 CFLAGS='${flags}' ${objects.join(" ")} && ar rc c/all.a c/*.o`;
  yield await against("A C build", 1.1, 10, build, { before: "rm -f c/*.[oa]" });
}
